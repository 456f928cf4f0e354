"""A cohort's photographs: those of a manifest or of a folder, with what their names and a sheet add."""

from dataclasses import replace
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.vocabulary import LABELS, PICTURE_SUFFIXES
from pipeline.imaging.dicom import is_dicom, is_without_picture
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.visits import with_visit_heading
from pipeline.intake.label_sheets import with_labels
from pipeline.intake.manifests import COLUMNS, DISCS_MASKS, DISCS_TABLE, Catalogue
from pipeline.intake.patterns import with_pattern
from pipeline.tables import spellings
from pipeline.tables.cells import as_word
from pipeline.tables.reading import Table
from pipeline.tables.sheets import TableSource, location_of


def add_photographs(
    catalogue: Catalogue, source: TableSource, task: str, dialect: CohortDialect, findings: Findings
) -> None:
    cohort, place = dialect.cohort, location_of(source)
    if isinstance(source, Path) and source.is_dir():
        table, place = folder_table(source), source / "folder"
        table = table if cohort.labels or "{label}" in (cohort.pattern or "") else _labelled_by_folder(table, findings)
    else:
        table = dialect.read(source, ["image"], COLUMNS)
    if cohort.pattern:
        table = with_visit_heading(with_pattern(table, cohort.pattern, findings))
    by_sheet = False
    if cohort.labels and any(table.text("label")):
        findings.warn(
            f"{Path(table.file).name} has labels of its own, so it takes none from {Path(cohort.labels.file).name}."
        )
    elif cohort.labels and not findings.errors:
        table, by_sheet = with_labels(table, dialect.table_path(cohort.labels.file), dialect, findings), True
    catalogue.add_table(table, place, task, dialect, by_sheet)


def folder_table(folder: Path) -> Table:
    images = [file.relative_to(folder.absolute()).as_posix() for file in pictures_in(folder)]
    return Table(str(folder), list(range(1, len(images) + 1)), {"image": images}, {}, decimal_commas=False)


def _labelled_by_folder(table: Table, findings: Findings) -> Table:
    """Only where every photograph lies under one that names a label, and both labels are there."""
    words = {word: label for word, label in spellings.OF_COLUMN["label"].items() if len(word) > 5}
    named = (
        [words[word] for word in map(as_word, image.split("/")[:-1]) if word in words]
        for image in table.columns["image"]
    )
    labels = [own[-1] if own else "" for own in named]
    if not all(labels) or not set(LABELS) <= set(labels):
        return table
    findings.warn("The labels are taken from the names of the folders.")
    return replace(table, columns=table.columns | {"label": labels})


def pictures_in(folder: Path) -> list[Path]:
    """In its subfolders too, in the order of their paths.

    Hidden files, such as macOS's `._` ones, and the masks that `discs` wrote are passed over.
    """
    found = sorted(folder.absolute().rglob("*"))
    of_masks = {file.with_name(DISCS_MASKS) for file in found if file.name == DISCS_TABLE}
    files = (file for file in found if file.is_file() and file.parent not in of_masks)
    shown = (file for file in files if not any(part[0] == "." for part in file.relative_to(folder.absolute()).parts))
    pictures = [
        file
        for file in shown
        if (not is_without_picture(file) if is_dicom(file) else file.suffix.casefold() in PICTURE_SUFFIXES)
    ]
    if not pictures:
        raise InputError(
            Problem(str(folder), "it holds no photograph", "Name a folder of JPEG, PNG, TIFF or DICOM files")
        )
    return pictures
