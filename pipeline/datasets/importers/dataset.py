"""The contract that every importer meets."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.core.arrays import Flags
from pipeline.datasets.importers.download import Download

Masks = tuple[Path | Flags | None, Path | Flags | None]  # disc and cup: a file fit for use, or pixels to save


@dataclass(frozen=True)
class Entry:
    image: Path
    label: str | None = None  # glaucoma, normal or suspect
    masks: Callable[[], Masks] = lambda: (None, None)  # called once, when the entry is written
    columns: Mapping[str, str] = field(default_factory=dict)
    grades: Mapping[str, str] = field(default_factory=dict)  # by reader


@dataclass(frozen=True)
class Dataset:
    source: str
    read: Callable[[Download], Iterable[Entry]]
    looks_for: str
    published: Mapping[str, int]
    credit: str
    terms: str
    advice: str = ""
    labels_in: str = ""  # the files that the labels and masks come from, to name when some are lacking
    masks_in: str = ""
