"""A cohort's photographs: those of a manifest or of a folder, with what their names and a sheet add."""

import os
from dataclasses import replace
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem, counted
from pipeline.core.vocabulary import LABELS, PICTURE_SUFFIXES
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import read_tags
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.visits import with_visit_heading
from pipeline.intake.dicom_exports import tags_by_image, viewers_pictures, warn_of_tags, without_other_kinds
from pipeline.intake.label_sheets import with_labels
from pipeline.intake.manifests import COLUMNS, DISCS_MASKS, DISCS_TABLE, Catalogue
from pipeline.intake.patterns import with_pattern
from pipeline.tables import spellings
from pipeline.tables.cells import as_word
from pipeline.tables.reading import Table
from pipeline.tables.sheets import TableSource, location_of

_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")  # of JPEG, PNG and TIFF


def add_photographs(
    catalogue: Catalogue, source: TableSource, task: str, dialect: CohortDialect, findings: Findings
) -> None:
    cohort, place = dialect.cohort, location_of(source)
    folder = source if isinstance(source, Path) and source.is_dir() else None
    if folder:
        table, place = folder_table(folder, findings), folder / "folder"
    else:
        table = dialect.read(source, ["image"], COLUMNS)
    tags = tags_by_image(table, place, dialect)
    table = without_other_kinds(table, tags, dialect, findings)
    tags = {image: tags[image] for image in table.columns["image"] if image in tags}
    warn_of_tags(dialect.name, tags, findings)
    if folder and not cohort.labels and "{label}" not in (cohort.pattern or ""):
        table = _labelled_by_folder(table, findings)
    if cohort.pattern:
        table = with_visit_heading(with_pattern(table, cohort.pattern, findings))
    by_sheet = False
    if cohort.labels and any(table.text("label")):
        findings.warn(
            f"{Path(table.file).name} has labels of its own, so it takes none from {Path(cohort.labels.file).name}.",
            kind=Kind.HOW_READ,
        )
    elif cohort.labels and not findings.errors:
        table, by_sheet = with_labels(table, tags, dialect.table_path(cohort.labels.file), dialect, findings), True
    catalogue.add_table(table, place, task, dialect, tags, by_sheet)


def folder_table(folder: Path, findings: Findings) -> Table:
    images = [file.relative_to(folder.absolute()).as_posix() for file in _pictures_in(folder, findings)]
    return Table(str(folder), list(range(1, len(images) + 1)), {"image": images}, {}, decimal_commas=False)


def _labelled_by_folder(table: Table, findings: Findings) -> Table:
    """Only where every photograph lies under one that names a label, and both labels are there."""
    words = {word: label for word, label in spellings.OF_COLUMN["label"].items() if len(word) > 5}
    named = (
        [words[word] for word in map(as_word, image.split("/")[:-1]) if word in words]
        for image in table.columns["image"]
    )
    labels = [found_labels[-1] if found_labels else "" for found_labels in named]
    if not all(labels) or not set(LABELS) <= set(labels):
        return table
    findings.warn("The labels are taken from the names of the folders.", kind=Kind.HOW_READ)
    return replace(table, columns=table.columns | {"label": labels})


def _pictures_in(folder: Path, findings: Findings) -> list[Path]:
    """The pictures and DICOM files in the folder and its subfolders, in the order of their paths.

    Hidden files, such as macOS's `._` ones, and the masks that `discs` wrote are passed over.
    """
    files: list[Path] = []
    for parent, subfolders, names in os.walk(folder.absolute()):
        masks = DISCS_MASKS if DISCS_TABLE in names else None
        subfolders[:] = [name for name in subfolders if name[0] != "." and name != masks]
        files += filter(Path.is_file, (Path(parent, name) for name in names if name[0] != "."))
    dicom = set(filter(read_tags, files))
    plain = [file for file in files if file not in dicom and _is_picture(file)]
    of_viewers = viewers_pictures(plain, files, dicom, folder.absolute())
    if of_viewers:
        findings.warn(
            f"Skipped beside DICOM files, as a viewer's or as previews: {counted(len(of_viewers), 'other picture')}. "
            "To read them, list them in a manifest.",
            sorted(file.relative_to(folder.absolute()).as_posix() for file in of_viewers),
            kind=Kind.HOW_READ,
        )
    if not dicom and not plain:
        raise InputError(
            Problem(str(folder), "it holds no photograph", "Name a folder of JPEG, PNG, TIFF or DICOM files")
        )
    return sorted(dicom.union(plain) - of_viewers)


def _is_picture(file: Path) -> bool:
    """By its suffix, or by its first bytes if it has none. What follows a dot in 1.2.840.5 is no suffix."""
    if file.suffix and not file.suffix[1:].isdigit():
        return file.suffix.casefold() in PICTURE_SUFFIXES
    try:
        with file.open("rb") as content:
            return content.read(4).startswith(_SIGNATURES)
    except OSError:
        return True  # It could be a photograph, and opening it as one will say what is wrong.
