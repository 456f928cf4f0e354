"""What a study knows about each photograph, and where it uses it."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from pipeline.core.screening_terms import SUSPECTS_DIAGNOSIS
from pipeline.tables.cells import folded

_ABSOLUTE = re.compile(r"[A-Za-z]:[/\\]|[/\\]+[^/\\]+[/\\]")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")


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
    gradable: bool | None = None  # as its table says
    visit: str | None = None
    stratum: str | None = None
    sampling_probability: float | None = None
    disc_mask: Path | None = None
    model_labelled_mask: bool = False
    cup_mask: Path | None = None
    mask_ratio: float | None = None  # the vertical cup-to-disc ratio of its two masks
    attributes: dict[str, str] = field(default_factory=dict)
    width: int = 0
    height: int = 0
    suspect: bool = False
    why_no_label: str | None = None  # if it was graded: one of GRADED_WITHOUT_LABEL
    patient_from_tag: bool = False
    burned_in: bool | None = None  # whether its DICOM tag says that text in the picture identifies the patient
    id_scope: str | None = None  # of the cohorts that the study file says share patients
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
        """Patient ids are scoped to their source by default. With no id, a photograph is its own patient."""
        if self.patient is None:
            return (self.id,)
        scope = ("", self.id_scope) if self.id_scope else (self.source.casefold(),)
        return (*scope, comparable_id(self.patient))

    @property
    def why_left_out(self) -> str | None:
        """Why the photograph is in no split of classification. One that was never graded stays in."""
        if not self.readable:
            return "an unreadable file"
        if self.label is None and self.suspect:
            return SUSPECTS_DIAGNOSIS
        return self.why_no_label if self.label is None else None


@dataclass(frozen=True)
class Use:
    """One photograph serving one task in one cohort."""

    task: str
    cohort: str
    image_id: str
    given_split: str | None = None


@dataclass(frozen=True)
class Copies:
    """Files that hold one photograph."""

    photographs: list[Photograph]
    identical: bool  # pixel for pixel

    @property
    def labels_differ(self) -> bool:
        return len({copy.label for copy in self.photographs} - {None}) > 1

    @property
    def patients_differ(self) -> bool:
        return len({copy.patient_key for copy in self.photographs if copy.patient is not None}) > 1


@lru_cache(maxsize=2**18)
def comparable_id(patient: str) -> str:
    """A spelling that is the same for ids that differ only in letter case or leading zeros, as exports can."""
    return _LEADING_ZEROS.sub("", folded(patient))


def short_id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def shareable_path(path: str) -> str:
    """An absolute path tells of the machine and its users, so results keep only the file's name."""
    return PureWindowsPath(path).name if _ABSOLUTE.match(path) else path
