"""The folder that `fundusgap sample` writes. docs/i-have-an-archive.md describes it.

It is users' stored data: new fields may be added with defaults, and anything else needs a new SAMPLE_FORMAT and a
migration. `sample.csv` beside the description is for people, and is never read back.
"""

import json
import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pipeline.core.cache import file_digest
from pipeline.core.problems import InputError, Problem
from pipeline.core.threads import in_threads
from pipeline.tables.paths import is_file

SAMPLE_FORMAT = 1
DESCRIPTION = "sample.json"
SAMPLE_TABLE = "sample.csv"
BLANK_SHEET = "blank_sheet.csv"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Stratum(_Record):
    name: str  # its number and what defines it
    cohort: str  # several joined by " + ", for patients who are in several
    patients: list[str]  # all of them, in the random order in which they are drawn
    drawn: int  # that many from the start of `patients`

    @property
    def probability(self) -> float:
        return self.drawn / len(self.patients)


class DrawnPhotograph(_Record):
    image_id: str  # as in the run
    image: str  # its name in the user's table
    cohort: str
    patient_group: str  # the patient as the run counts them: unique across cohorts
    patient: str | None = None  # the user's own id
    eye: str | None = None
    visit: str | None = None
    stratum: str
    batch: int  # from 1. Each batch is a random part of the sample, and holds whole patients.
    file: str | None = None  # from the sample's folder; None where the photographs' place is unknown
    digest: str | None = None  # `file_digest` when it was drawn
    disc_window: tuple[int, int, int] | None = None  # left, top and side of a square around the disc, in its pixels


class GradingSample(_Record):
    format: int = SAMPLE_FORMAT
    folder: Path = Field(exclude=True)
    study: str
    run: str
    scores_digest: str  # of the photographs, patients and scores that it was drawn from
    synthetic: bool
    seed: int
    cohorts: list[str]
    models: list[str]
    photograph_folder: str | None = None  # as `--photographs` gave it, from the sample's folder
    strata: list[Stratum]
    photographs: list[DrawnPhotograph]  # by batch, with patients in random order

    @property
    def n_patients(self) -> int:
        return sum(stratum.drawn for stratum in self.strata)

    def file_of(self, photograph: DrawnPhotograph) -> Path | None:
        return None if photograph.file is None else Path(os.path.normpath(self.folder.resolve() / photograph.file))

    def missing_photographs(self) -> list[DrawnPhotograph]:
        """The photographs whose file is unknown, or is no longer where it was."""
        return [drawn for drawn in self.photographs if (file := self.file_of(drawn)) is None or not is_file(file)]

    def require_unchanged(self) -> None:
        """Raises InputError for each file that is there, but differs from the one that was drawn."""

        def problem(photograph: DrawnPhotograph) -> Problem | None:
            file = self.file_of(photograph)
            if file is None or not is_file(file):
                return None
            try:
                if file_digest(file) == photograph.digest:
                    return None
            except OSError as error:
                return Problem(
                    str(file), f"it cannot be read ({error.strerror})", "Give yourself permission to read it"
                )
            fix = "Put the original file back. If the change was meant, score the archive again and draw a new sample"
            return Problem(str(self.folder), f"{photograph.image} has changed since it was drawn", fix)

        if problems := list(filter(None, in_threads(problem, self.photographs))):
            raise InputError(*problems)


def read_sample(folder: Path) -> GradingSample:
    file = folder / DESCRIPTION
    if not file.is_file():
        raise InputError(
            Problem(str(folder), "it holds no sample", "Name a folder that `fundusgap sample` has written")
        )
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] != SAMPLE_FORMAT:
            what = f"its format is {stored['format']}, and this fundusgap reads {SAMPLE_FORMAT}"
            raise InputError(Problem(str(file), what, "Upgrade fundusgap"))
        return GradingSample.model_validate(stored | {"folder": folder})
    except (OSError, ValueError, ValidationError, KeyError, TypeError):
        raise InputError(Problem(str(file), "it is damaged or unreadable", "Restore it from a backup")) from None


def write_sample(sample: GradingSample, tables: dict[str, bytes]) -> None:
    """`tables` are by file name. Each file is replaced whole, the description last, and no other file is touched."""
    sample.folder.mkdir(parents=True, exist_ok=True)
    for name, content in (tables | {DESCRIPTION: sample.model_dump_json(indent=1).encode()}).items():
        part = sample.folder / f".{name}.part"
        with part.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        part.replace(sample.folder / name)
