"""Work that is done already, under a hash of all that went into it: inputs, settings, code and libraries."""

import hashlib
import io
import json
import os
import pickle
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from enum import Enum
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

Kept = TypeVar("Kept")

FOLDER = ".cache"
LOCK = "lock"
TRAININGS = "trainings"
CHECKSUM = ".sha256"

_DIGEST = "[0-9a-f]" * 24  # as a glob
_PACKAGE = Path(__file__).parents[1]
_TRAINING_MODULE = "pipeline.learning.trials"
_TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "opencv-python-headless")
_OTHER_LIBRARIES = ("pillow", "pydicom", "imagecodecs", "scipy", "scikit-learn", "POT", "pandas")
_ARRAY_PARTS = {"dtype", "ndarray", "scalar", "_reconstruct", "_frombuffer"}


@dataclass(frozen=True)
class Usage:
    kind: str
    entries: int
    size: int


class Cache:
    """No file in it is changed in place, and one that fails its checksum counts as absent."""

    def __init__(self, study_folder: Path) -> None:
        self.folder = study_folder.absolute() / FOLDER

    def place(self, kind: str, *inputs: object) -> Path:
        return self.folder / kind / digest(_code(training=kind == TRAININGS), *inputs)

    def keep(self, kind: str, inputs: object, make: Callable[[], Kept]) -> Kept:
        place = self.place(kind, inputs)
        if not is_intact(place):
            store(place, make())
        kept: Kept = load(place)
        return kept

    def usage(self) -> list[Usage]:
        return [
            Usage(
                kind.name,
                sum(entry.suffix != CHECKSUM for entry in kind.iterdir()),
                sum(file.stat().st_size for file in _files(kind)),
            )
            for kind in self._kinds()
        ]

    def clear(self) -> None:
        for kind in self._kinds():
            shutil.rmtree(kind)

    def exists(self) -> bool:
        """Other programs have a .cache too. On Windows, the lock's file is there only while it is held."""
        signs = (LOCK, f"*/{_DIGEST}{CHECKSUM}", f"{TRAININGS}/{_DIGEST}")
        return any(next(self.folder.glob(sign), None) for sign in signs)

    def _kinds(self) -> list[Path]:
        """The folders that hold our entries."""
        entries = (*self.folder.glob(f"*/{_DIGEST}"), *self.folder.glob(f"*/{_DIGEST}.*"))
        return sorted({entry.parent for entry in entries})

    @contextmanager
    def held(self, if_busy: Callable[[], None]) -> Iterator[None]:
        """Lock the cache, for one process at a time. The system frees the lock of a process that is killed."""
        from filelock import FileLock, Timeout  # `learning` must not need it.

        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if_busy()
            lock.acquire()
        try:
            for part in self.folder.rglob("*.part"):
                part.unlink(missing_ok=True)
            yield
        finally:
            lock.release()


class NoCache(Cache):
    def keep(self, kind: str, inputs: object, make: Callable[[], Kept]) -> Kept:
        return make()


def find_caches(folder: Path) -> list[Cache]:
    """`folder` is one study's results or a folder of them."""
    return [found for found in map(Cache, (folder, *sorted(folder.glob("*/")))) if found.exists()]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def folder_digest(folder: Path) -> str:
    return digest([(file.relative_to(folder).parts, file_digest(file)) for file in sorted(_files(folder))])


def is_intact(path: Path) -> bool:
    """Whether the file is there, as `write_whole` left it."""
    try:
        return _checksum_file(path).read_bytes() == file_digest(path).encode()
    except OSError:
        return False


def write_whole(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}.part")
    try:
        with part.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        checksum = file_digest(part)
        part.replace(path)
        part.write_text(checksum, encoding="ascii")
        part.replace(_checksum_file(path))
    finally:
        part.unlink(missing_ok=True)


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    _checksum_file(path).unlink(missing_ok=True)


def _checksum_file(path: Path) -> Path:
    return path.with_name(path.name + CHECKSUM)


def store(path: Path, value: object) -> None:
    write_whole(path, pickle.dumps(value))


def load(path: Path) -> Any:
    return _DataOnly(io.BytesIO(path.read_bytes())).load()


class _DataOnly(pickle.Unpickler):
    """Results folders pass between people, so a cache may hold arrays and our own records, but no code."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _ARRAY_PARTS:
            return super().find_class(module, name)
        found = getattr(sys.modules.get(module), name, None) if package == "pipeline" else None
        if isinstance(found, type) and (is_dataclass(found) or issubclass(found, Enum)):
            return found
        raise pickle.UnpicklingError(f"the cache holds a {module}.{name}")


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, Path):
        parts = value.parts[::-1]  # Only paths within the cache are hashed: they hold hashes, and the cache may move.
        return parts[: parts.index(FOLDER)]
    return vars(value)


@cache
def _code(training: bool) -> str:
    """Trainings are too dear to be lost to a change in, say, the statistics."""
    files = source_files(_TRAINING_MODULE) if training else _PACKAGE.rglob("*.py")
    sources = [file.read_bytes() for file in sorted(files)]
    libraries = _TRAINING_LIBRARIES + (() if training else _OTHER_LIBRARIES)
    finder = [] if training else [file.read_bytes() for file in _PACKAGE.rglob("*.safetensors")]
    return digest(sources, finder, [metadata.version(name) for name in libraries])


def source_files(module: str) -> set[Path]:
    """A module's file, and the file of every module of ours that it imports, however indirectly."""
    root, found, waiting = _PACKAGE.parent, set(), [module]
    while waiting:
        place = root.joinpath(*waiting.pop().split("."))
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        if file.is_file() and file not in found:
            found.add(file)
            for package, names in re.findall(r"from (pipeline[\w.]*) import (\([^)]*|.*)", file.read_text("utf-8")):
                waiting += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return found


def _files(folder: Path) -> Iterator[Path]:
    return (file for file in folder.rglob("*") if file.is_file())
