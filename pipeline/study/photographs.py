"""What a study knows about each photograph, and where it uses it."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

_ABSOLUTE = re.compile(r"[A-Za-z]:[/\\]|[/\\]+[^/\\]+[/\\]")


@dataclass
class Photograph:
    id: str
    file: Path
    path: str  # as the manifest gave it
    name: str  # relative to the study file, so that it tells manifests apart
    listed_in: str
    row: int
    cohort: str  # the first that lists it
    given_source: str | None = None
    patient: str | None = None
    label: str | None = None
    eye: str | None = None
    given_view: str | None = None
    disc_mask: Path | None = None
    cup_mask: Path | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    width: int = 0
    height: int = 0
    suspect: bool = False
    readable: bool = True
    digest: str = ""  # of its file and its masks' files

    @property
    def source(self) -> str:
        return self.given_source or self.cohort

    @property
    def view(self) -> str:
        return self.given_view or "full"

    @property
    def cropped(self) -> bool:
        return self.view == "crop"

    @property
    def patient_key(self) -> tuple[str, ...]:
        """Patient ids are scoped to their source. With no id, a photograph is its own patient."""
        return (self.id,) if self.patient is None else (self.source.casefold(), self.patient)


@dataclass(frozen=True)
class Use:
    """One photograph serving one task in one cohort."""

    task: str
    cohort: str
    image_id: str
    given_split: str | None = None


def short_id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def shareable_path(path: str) -> str:
    """An absolute path tells of the machine and its users, so results keep only the file's name."""
    return PureWindowsPath(path).name if _ABSOLUTE.match(path) else path
