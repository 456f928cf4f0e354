"""Which files a user's function reads, since its weights may be in any of them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

_noted: ContextVar[set[Path] | None] = ContextVar("files that are read", default=None)


@contextmanager
def noting_files(files: set[Path]) -> Iterator[None]:
    """Add to `files` every file that this thread opens for reading. What compiled code opens by itself is not seen."""
    _watch_openings()
    token = _noted.set(files)
    try:
        yield
    finally:
        _noted.reset(token)


@cache  # An audit hook cannot be removed, so there is one for all models.
def _watch_openings() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or (files := _noted.get()) is None:
            return
        name, _, flags = arguments
        if not isinstance(name, int) and not flags & os.O_WRONLY:
            files.add(Path(os.fsdecode(name)).absolute())

    sys.addaudithook(note)
