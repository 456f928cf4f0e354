"""Manifests, merged into one record per photograph however many of them list it."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import get_args

from pipeline.config.study_file import ManifestColumn, StudyFile
from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, counted
from pipeline.core.vocabulary import PICTURE_SUFFIXES, SUSPECT
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import Tags
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.gradability import gradability
from pipeline.intake.columns.labels import read_labels
from pipeline.intake.columns.sampling import PROBABILITY, STRATUM, probabilities_of, strata_of
from pipeline.intake.columns.visits import VISIT, visits_of
from pipeline.study.patient_ids import is_placeholder, patient_ids
from pipeline.study.photographs import Photograph, Use, shareable_path, short_id
from pipeline.tables.both_eyes import side_of
from pipeline.tables.cells import as_word
from pipeline.tables.paths import is_file
from pipeline.tables.reading import Table

COLUMNS: tuple[str, ...] = get_args(ManifestColumn)
DISCS_TABLE, DISCS_MASKS = "discs.csv", "masks"  # what `discs` writes
MODEL_LABELLED = "model-labelled"  # in that table's mask_origin and cup_origin
CUP_ORIGIN = "cup_origin"
MEASURED_COLUMNS = ("vertical_cdr", "rim_to_disc", "cup_doubtful", CUP_ORIGIN)  # of that table; they are no attributes
_COLUMN_OF_FIELD = {
    "given_source": "source",
    "patient": "patient",
    "label": "label",
    "eye": "eye",
    "given_view": "view",
    "disc_mask": "disc_mask",
    "cup_mask": "cup_mask",
    VISIT: VISIT,
    PROBABILITY: PROBABILITY,
    STRATUM: STRATUM,
}


class Catalogue:
    def __init__(self, study_file: Path, findings: Findings, *scope: str) -> None:
        """`scope` keeps these photographs' ids apart from those of another study with the same file names."""
        self._scope = scope
        self._synthetic = False
        self.photographs: dict[str, Photograph] = {}
        self._uses: dict[tuple[str, str, str], Use] = {}
        self._tags: dict[str, Tags] = {}  # by image id, until they are filled in
        self._folder = study_file.parent.resolve()
        self._resolved = cache(Path.resolve)
        self._findings = findings

    @property
    def uses(self) -> list[Use]:
        return list(self._uses.values())

    def marked(self, file: StudyFile) -> StudyFile:
        """The study file, marked as synthetic if any table is."""
        return file.model_copy(update={"synthetic": True}) if self._synthetic else file

    def id_of(self, file: Path) -> str:
        """Stays the same from run to run, and when the study's folder moves."""
        return short_id(*self._scope, self._relative(file))

    def fill_from_tags(self) -> None:
        """Give DICOM photographs the patient, eye, visit and camera that none of their tables gave."""
        for image_id, tags in self._tags.items():
            photograph = self.photographs[image_id]
            if tags.patient and is_placeholder(photograph.patient or ""):
                photograph.patient, photograph.patient_from_tag = tags.patient, True
            photograph.eye, photograph.visit = photograph.eye or tags.eye, photograph.visit or tags.visit
            photograph.burned_in = tags.burned_in
            if tags.camera:
                photograph.attributes.setdefault("camera", tags.camera)
        self._tags.clear()

    def add_table(
        self,
        table: Table,
        manifest: Path,
        task: str,
        dialect: CohortDialect,
        tags: Mapping[str, Tags] = {},
        by_sheet: bool = False,
    ) -> None:
        """`manifest` is the place that its paths are relative to, and `tags` are those of its DICOM files, by name.

        Labels `by_sheet` are in our words already.
        """
        patients = patient_ids(table, self._findings, dialect.naming("patient"))
        eyes = dialect.eyes(table)
        tagged_eyes = (tags[image].eye if image in tags else None for image in table.columns["image"])
        labelled_eyes = [eye or tagged for eye, tagged in zip(eyes, tagged_eyes, strict=True)]
        labels = (
            [cell or None for cell in table.text("label")]
            if by_sheet
            else read_labels(table, labelled_eyes, dialect, self._findings)
        )
        views, splits = (dialect.choices(table, column) for column in ("view", "split"))
        gradable = gradability(table, dialect, self._findings)
        text = {column: table.text(column) for column in COLUMNS} | {"source": table.names("source")}
        visits, strata, probabilities = visits_of(table), strata_of(table), probabilities_of(table, self._findings)
        attributes = table.attributes([*COLUMNS, *(MEASURED_COLUMNS if CUP_ORIGIN in table.columns else ())])
        self._synthetic |= table.synthetic
        self._warn_of_unread_photographs(manifest, attributes, dialect)
        mask_origins, cup_origins = table.text("mask_origin"), table.text(CUP_ORIGIN)
        for index, image in enumerate(table.filled("image", self._findings)):
            if not image:
                continue
            file = dialect.photograph_path(manifest, image)
            disc, cup = text["disc_mask"][index], text["cup_mask"][index]
            if as_word(cup_origins[index]) == as_word(MODEL_LABELLED):  # Only an expert's cup is of any use.
                cup = ""
            suspect = labels[index] == SUSPECT
            photograph = Photograph(
                id=self.id_of(file),
                file=file,
                path=shareable_path(image),
                name=self._name(file, image),
                listed_in=table.file,
                row=table.rows[index],
                cohort=dialect.name,
                given_source=text["source"][index] or None,
                patient=patients[index] or None,
                label=dialect.cohort.suspects if suspect else labels[index],
                suspect=suspect,
                eye=eyes[index],
                given_view=views[index],
                gradable=gradable[index],
                visit=visits[index],
                stratum=strata[index],
                sampling_probability=probabilities[index],
                disc_mask=dialect.picture_path(manifest, disc) if disc else None,
                model_labelled_mask=bool(disc) and as_word(mask_origins[index]) == as_word(MODEL_LABELLED),
                cup_mask=dialect.picture_path(manifest, cup) if cup else None,
                attributes={name: cells[index] for name, cells in attributes.items() if cells[index]},
            )
            self._merge(photograph)
            if image in tags:
                self._tags[photograph.id] = tags[image]
            self._use(Use(task, dialect.name, photograph.id, splits[index]), photograph)

    def _warn_of_unread_photographs(
        self, manifest: Path, attributes: dict[str, list[str]], dialect: CohortDialect
    ) -> None:
        for name, cells in attributes.items():
            first = next(filter(None, cells), "")
            plausible = first.casefold().endswith(PICTURE_SUFFIXES) or side_of(name)
            if plausible and is_file(dialect.picture_path(manifest, first)):
                self._findings.warn(
                    f"The column {name} of {manifest.name} names {counted(sum(map(bool, cells)), 'more picture')}, "
                    "which are not read. If they are fundus photographs, list both headings "
                    f"{dialect.naming('image')}. If not, add it to ignore_columns.",
                    kind=Kind.LEFT_OUT,
                )

    def _relative(self, file: Path) -> str:
        # Only the folder is resolved: a link to a photograph is listed under its own name.
        return relative_path(self._resolved(file.parent) / file.name, self._folder)

    def _name(self, file: Path, given: str) -> str:
        relative = self._relative(file)
        outside = relative.startswith("../") or shareable_path(relative) != relative  # as on another drive
        return shareable_path(given) if outside else relative

    def _merge(self, new: Photograph) -> None:
        known = self.photographs.setdefault(new.id, new)
        for field, column in _COLUMN_OF_FIELD.items():
            old, value = getattr(known, field), getattr(new, field)
            if old is None:
                setattr(known, field, value)
            elif value is not None and not _same(old, value):
                what = f"{new.path} has the {column} '{value}', but '{old}' in {known.listed_in}, row {known.row}"
                self._findings.error(new.listed_in, what, "Make the two agree", new.row)
        known.suspect |= new.suspect
        known.model_labelled_mask |= new.model_labelled_mask
        if new.gradable is not None and known.gradable is not False:
            known.gradable = new.gradable
        known.attributes = new.attributes | known.attributes

    def _use(self, use: Use, photograph: Photograph) -> None:
        if self._uses.setdefault((use.task, use.cohort, use.image_id), use) is not use:
            what = f"{photograph.path} is listed twice in one cohort"
            self._findings.error(photograph.listed_in, what, "Remove one of the rows", photograph.row)


def _same(a: object, b: object) -> bool:
    return a == b or (isinstance(a, Path) and isinstance(b, Path) and a.resolve() == b.resolve())
