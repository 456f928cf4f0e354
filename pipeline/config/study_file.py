"""The study file: which manifests make up which cohorts, and any settings."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from pipeline.config.profiles import DEFAULT_PROFILE, PROFILES, idle_keys, resolve_settings
from pipeline.config.screening import ScreeningSettings
from pipeline.config.settings import CUP_STEPS, MOST_FOLDS, Section, Settings
from pipeline.core.dicom_kinds import DicomKind
from pipeline.core.problems import Findings, InputError, Problem, one_of
from pipeline.core.vocabulary import POOLED
from pipeline.core.warning_kinds import Kind
from pipeline.tables import spellings
from pipeline.tables.cells import as_word
from pipeline.tables.sheets import read_text

LONGEST_NAME = 60
_SEARCHED_BYTES = 2**16
_COHORTS_KEY = re.compile(rb"^[^\w#,;\n]*(\[\s*cohorts\s*[.\]]|cohorts(\.[^=,;\n]+)?\s*=)", re.MULTILINE)
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Texts = Annotated[list[str], _AS_LIST]
ManifestColumn = Literal[
    "image",
    "label",
    "patient",
    "eye",
    "source",
    "disc_mask",
    "cup_mask",
    "view",
    "split",
    "visit",
    "sampling_probability",
    "stratum",
]
Column = Literal[ManifestColumn, "gradable", "reader", "grade"]


class Terms(Section):
    """A user's own headings and values."""

    columns: Mapping[Any, list[str]] = Field(default_factory=dict)
    ignore_columns: Texts = Field(default_factory=list)
    values: dict[str, dict[str, Annotated[list[str | int], _AS_LIST]]] = Field(default_factory=dict)
    icd_labels: bool = False

    @field_validator("values")
    @classmethod
    def _known_meanings(cls, values: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for column, meanings in values.items():
            if column not in spellings.OF_COLUMN:
                raise ValueError(f"Values can be given for {one_of(list(spellings.OF_COLUMN))}")
            known = list(dict.fromkeys(spellings.OF_COLUMN[column].values()))
            if any(as_word(meaning) not in known for meaning in meanings):
                raise ValueError(f'Write each as {known[0]} = ["your value"], for {one_of(known)}')
        return values


class LabelSheet(Section):
    """A table with a row for each patient, and its headings."""

    file: str
    patient: str | None = None
    right: str | None = None
    left: str | None = None
    label: str | None = None
    eye: str | None = None

    @model_validator(mode="after")
    def _by_eye_or_in_one_column(self) -> Self:
        if bool(self.right) != bool(self.left) or (self.right and (self.label or self.eye)):
            raise ValueError("Name right and left, or else label")
        return self


class Cohort(Terms):
    segmentation: Texts = Field(default_factory=list)
    classification: Texts = Field(default_factory=list)
    readings: Texts = Field(default_factory=list)
    test_only: bool = False
    labels_from_readers: bool = False
    folder: str | None = None
    pattern: str | None = None
    keep_dicom: Annotated[list[DicomKind], _AS_LIST] = Field(default_factory=list)
    labels: Annotated[
        LabelSheet | None, BeforeValidator(lambda sheet: {"file": sheet} if isinstance(sheet, str) else sheet)
    ] = None
    columns: Mapping[Column, Annotated[Texts, Field(min_length=1)]] = Field(default_factory=dict)
    suspects: Literal["glaucoma", "normal"] | None = None
    shares_patients_with: Texts | None = None  # None where the user has not said

    @field_validator("columns")
    @classmethod
    def _one_heading_or_one_a_photograph(cls, columns: dict[str, list[str]]) -> dict[str, list[str]]:
        photographs = len(columns.get("image", ["image"]))
        if any(len(headings) not in (1, photographs) for headings in columns.values()):
            raise ValueError("Give each column one heading, or as many as image has")
        return columns


class StudyFile(Section):
    name: str = ""
    seed: int = 0
    profile: str = DEFAULT_PROFILE
    folds: int | None = Field(default=None, ge=1, le=MOST_FOLDS)
    synthetic: bool = False
    leave_out_unreadable: bool = False
    splits: str | None = None
    models: Texts = Field(default_factory=list)
    cohorts: dict[str, Cohort] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    screening: ScreeningSettings = Field(default_factory=ScreeningSettings)

    @field_validator("screening", mode="before")
    @classmethod
    def _one_name_or_several(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        lists = [key for key, default in vars(ScreeningSettings()).items() if default == []]
        return section | {key: [section[key]] for key in lists if isinstance(section.get(key), str)}


def read_study_file(
    path: Path, profile: str | None, findings: Findings, must_train: bool = True, drafted: dict[str, Any] | None = None
) -> tuple[StudyFile, Settings]:
    """A faulty entry is reported and passed over, so that the manifests are still checked.

    `drafted` stands in for the file's content, where `path` is a manifest or a folder.
    """
    content = drafted or parse_toml(path)
    while True:
        try:
            study = StudyFile.model_validate(content)
            break
        except ValidationError as error:
            report_faults(error, (), path, findings)
            for fault in error.errors():
                _remove(content, fault["loc"])
    study = study.model_copy(update={"name": study.name or path.stem, "profile": profile or study.profile})
    _check_names(study, str(path), findings, must_train)
    for key, what, fix in study.screening.faults():
        findings.error(f"{path}, screening.{key}", what, fix)
    if study.profile not in PROFILES:
        place = "--profile" if profile else str(path)
        findings.error(place, f"there is no profile {study.profile!r}", f"Use {one_of(list(PROFILES))}")
        return study, Settings()
    try:
        settings = resolve_settings(study.profile, study.settings | ({"folds": study.folds} if study.folds else {}))
    except ValidationError as error:
        report_faults(error, ("settings",), path, findings)
        return study, Settings()
    if CUP_STEPS in study.settings.get("why", {}):
        unused = f"settings.why.{CUP_STEPS} has no effect, since the cup segmenter is built in. You can remove it."
        findings.warn(unused, kind=Kind.SETTING_UNUSED)
    for key in idle_keys(settings, study.settings):
        fix = "Remove it: the quick procedure counts steps, and the paper profile's counts epochs"
        findings.error(str(path), f"{key} has no effect with the {study.profile} profile", fix)
    return study, settings


def is_study_file(path: Path) -> bool:
    """By its suffix or, under a name such as study.toml.txt, by its table of cohorts."""
    if path.suffix.lower() == ".toml":
        return True
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(_COHORTS_KEY.search(file.read(_SEARCHED_BYTES).replace(b"\0", b"")))  # UTF-16 has zeros.
    except OSError:
        return False


def parse_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        problem = Problem(str(path), f"it cannot be read ({error.strerror})", "Name a .toml file that is there")
    except tomllib.TOMLDecodeError as error:
        fix = "Mend that line: text goes in straight quotes, and paths take forward slashes"
        problem = Problem(str(path), f"it is not valid TOML: {error}", fix)
    raise InputError(problem)


def report_faults(error: ValidationError, within: tuple[str, ...], path: Path, findings: Findings) -> None:
    for fault in error.errors():
        key = ".".join(map(str, (*within, *fault["loc"]))).removesuffix(".[key]")
        if not key or fault["type"] == "missing":
            what = f"{key} is missing" if key else "its keys do not go together"
            findings.error(str(path), what, fault["msg"].removeprefix("Value error, ") if not key else "Add it")
        elif fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            findings.error(str(path), f"{key} is not a known key", "Correct its spelling, or remove it")
        else:
            fix = fault["msg"].removeprefix("Value error, ").replace("Input should", "It should")
            found = "cannot be used" if isinstance(fault["input"], dict) else f"is {fault['input']!r}"
            findings.error(str(path), f"{key} {found}", fix)


def _remove(content: dict[str, Any], location: tuple[int | str, ...]) -> None:
    key = str(location[0])
    if len(location) > 1 and isinstance(content.get(key), dict) and location[1] in content[key]:
        _remove(content[key], location[1:])
    else:
        content.pop(key, None)


def check_cohort_name(name: str, file: str, findings: Findings) -> None:
    if name.casefold() == POOLED or "+" in name or not name.strip() or len(name) > LONGEST_NAME:
        fix = f"Models are named after cohorts: use up to {LONGEST_NAME} characters, with no + and not {POOLED!r}"
        findings.error(file, f"a cohort cannot be named {name!r}", fix)


def _check_names(study: StudyFile, file: str, findings: Findings, must_train: bool) -> None:
    if re.search(r'[/\\:*?"<>|\x00-\x1f]|^\.', study.name) or len(study.name) > LONGEST_NAME:
        fix = f"Use up to {LONGEST_NAME} letters, digits, spaces and dashes"
        findings.error(file, f"the name {study.name!r} cannot be a folder's", fix)
    if not study.cohorts:
        findings.error(file, "it has no cohort", 'Add [cohorts.clinic] with classification = ["manifest.csv"]')
    elif must_train and all(cohort.test_only for cohort in study.cohorts.values()):
        findings.error(
            file,
            "every cohort is test_only, so nothing can be trained",
            "Add a cohort to train on, or use `fundusgap validate`",
        )
    for name, cohort in study.cohorts.items():
        check_cohort_name(name, file, findings)
        if not cohort.segmentation and not cohort.classification:
            findings.error(file, f"cohort {name!r} lists no manifest", "Add segmentation or classification")
        if cohort.labels_from_readers and not cohort.readings:
            findings.error(file, f"cohort {name!r} has labels_from_readers but no readings", "Add its readings")
        if must_train:  # A cohort that is to be scored names the run's cohorts instead.
            check_sharing(cohort, list(study.cohorts), file, findings)


def check_sharing(cohort: Cohort, names: list[str], file: str, findings: Findings) -> None:
    for name in (name for name in cohort.shares_patients_with or () if name not in names):
        findings.error(file, f"shares_patients_with names {name!r}, which is no cohort", f"Name {one_of(names)}")
