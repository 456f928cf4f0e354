"""Hidden folders for work in progress. One that a killed process left behind is deleted by the next."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

PREFIX = ".draft-"
_PATTERN = f"{PREFIX}{'[0-9]' * 8}-{'[0-9]' * 6}-{'[0-9]' * 6}"


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A folder for a run that is being written. Its name ends in the time, so that names sort by age, even within one
    second.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for name in {
        entry.name.removesuffix(".lock") for ending in ("", ".lock") for entry in parent.glob(_PATTERN + ending)
    }:
        with suppress(Timeout, PermissionError), _owned(parent / name):
            pass
    folder = parent / f"{PREFIX}{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    with _owned(folder):
        folder.mkdir()
        yield folder


@contextmanager
def _owned(folder: Path) -> Iterator[None]:
    """Deletes it at the end. The system frees the lock of a process that is killed."""
    lock_file = folder.with_name(f"{folder.name}.lock")
    lock = FileLock(lock_file)
    lock.acquire(blocking=False)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            lock_file.unlink()
