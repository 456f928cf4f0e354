"""The inspections that earlier commands made, and their vessel patterns, which are too large to hold for an archive."""

import weakref
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

import numpy as np

from pipeline.core.cache import digest, is_intact, load, store
from pipeline.core.problems import Problem
from pipeline.imaging.vessels import Pattern, PatternLike

SAVED_AT_ONCE = 256
MOST_PATTERN_BYTES_IN_MEMORY = 2**24


@dataclass
class Inspection:
    fingerprint: str = ""  # of the pixels as they were decoded, whatever the file around them
    pattern: PatternLike | None = None
    shape: tuple[int, ...] = (0, 0)
    untagged_grey: bool = False  # DICOM without colour, though its tags are a colour photograph's
    photograph_fault: str | None = None
    few_vessels: bool = False
    disc_fault: str | None = None
    mask_ratio: float | None = None
    problems: list[Problem] = field(default_factory=list)


class _PatternFile:
    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(MOST_PATTERN_BYTES_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, pattern: Pattern) -> "_StoredPattern":
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(pattern.tobytes())
        return _StoredPattern(self, offset, len(pattern))

    def read(self, offset: int, side: int) -> Pattern:
        with self._lock:
            self._file.seek(offset)
            return np.frombuffer(self._file.read(side * side), np.int8).reshape(side, side)


@dataclass(frozen=True, slots=True)
class _StoredPattern:
    file: _PatternFile
    offset: int
    side: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pattern:
        return np.array(self.file.read(self.offset, self.side), dtype)


class KnownInspections:
    """By a digest of the photograph. Those of sound files are kept in `folder` of a cache, if one is given.

    With `save_as_made`, a check that is killed loses only its last few.
    """

    def __init__(self, folder: Path | None = None, save_as_made: bool = False) -> None:
        self._folder, self._save_as_made = folder, save_as_made
        self._patterns, self._inspections, self._unsaved = _PatternFile(), dict[str, Inspection](), list[str]()
        for file in filter(is_intact, folder.glob("*") if folder else ()):
            self._inspections |= {key: self._with_stored_pattern(found) for key, found in load(file).items()}

    def get(self, key: str) -> Inspection | None:
        return self._inspections.get(key)

    def add(self, key: str, inspection: Inspection) -> Inspection:
        """Returns the inspection with its pattern out of memory."""
        inspection = self._with_stored_pattern(inspection)
        if not inspection.problems and key not in self._inspections:
            self._inspections[key] = inspection
            self._unsaved.append(key)
            if self._save_as_made and len(self._unsaved) == SAVED_AT_ONCE:
                self.save()
        return inspection

    def save(self) -> None:
        while self._folder and self._unsaved:
            keys, self._unsaved = self._unsaved[:SAVED_AT_ONCE], self._unsaved[SAVED_AT_ONCE:]
            batch = {key: self._inspections[key] for key in keys}
            with_patterns = {key: replace(found, pattern=np.asarray(found.pattern)) for key, found in batch.items()}
            store(self._folder / digest(keys), with_patterns)

    def _with_stored_pattern(self, inspection: Inspection) -> Inspection:
        if not isinstance(inspection.pattern, np.ndarray):
            return inspection
        return replace(inspection, pattern=self._patterns.add(inspection.pattern))
