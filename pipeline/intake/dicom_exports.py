"""A DICOM export as it comes from a camera or a PACS: leave out and count what is no colour fundus photograph."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.core.dicom_kinds import DicomKind, counted_kinds
from pipeline.core.problems import Findings, InputError, Problem, counted
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import Tags, read_tags
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.study.patient_ids import is_placeholder
from pipeline.tables.reading import Table

# A folder with one of these belongs to a viewer, or is the top of a disc on which every examination is DICOM.
_VIEWER_FILE = re.compile(r"dicomdir|autorun\.inf|.*\.(exe|dll|jar|html?)", re.IGNORECASE)
_VIEWER_FOLDER = re.compile(r".*viewer.*|ihe_pdi|thumb(nail)?s?|previews?|icons?|.*\.app", re.IGNORECASE)


def viewers_pictures(pictures: Sequence[Path], files: Sequence[Path], dicom: Collection[Path], top: Path) -> set[Path]:
    """The logos and previews among `pictures`, which are not DICOM. `files` are all that lie under `top`."""
    if not dicom:
        return set()
    of_viewers = {file.parent for file in files if _VIEWER_FILE.fullmatch(file.name)}
    previewed = {(file.parent, name) for file in dicom for name in (file.name, file.stem)}
    return {
        picture
        for picture in pictures
        if (picture.parent, picture.stem) in previewed
        or not of_viewers.isdisjoint(picture.parents)
        or any(map(_VIEWER_FOLDER.fullmatch, picture.relative_to(top).parts[:-1]))
    }


def tags_by_image(table: Table, place: Path, dialect: CohortDialect) -> dict[str, Tags]:
    """For each name in the table that is a DICOM file. `place` is what the names are relative to."""
    found = ((image, read_tags(dialect.photograph_path(place, image))) for image in table.columns["image"] if image)
    return {image: tags for image, tags in found if tags}


def without_other_kinds(table: Table, tags: Mapping[str, Tags], dialect: CohortDialect, findings: Findings) -> Table:
    """The table's rows but for DICOM files that are no colour fundus photograph, and that the cohort does not keep."""
    skipped = {
        image: file_tags.kind
        for image, file_tags in tags.items()
        if file_tags.kind and file_tags.kind not in dialect.cohort.keep_dicom
    }
    if not skipped:
        return table
    kept = [index for index, image in enumerate(table.columns["image"]) if image not in skipped]
    if not kept:
        what = f"it holds no colour fundus photograph, only {counted_kinds(skipped.values())}"
        kind = Counter(skipped.values()).most_common(1)[0][0]
        fix = f'To read them all the same, add keep_dicom = ["{kind}"] under [cohorts.{dialect.name}]'
        raise InputError(Problem(table.file, what, "Export the photographs" if kind == DicomKind.NO_PICTURE else fix))
    one_of_each = {kind: image for image, kind in reversed(skipped.items())}
    findings.warn(
        f"Skipped in {dialect.name}, as no colour fundus photograph: {counted_kinds(skipped.values())}.",
        (f"{one_of_each[kind]} ({kind})" for kind in DicomKind if kind in one_of_each),
        len(DicomKind),
        kind=Kind.HOW_READ,
    )
    columns = {name: [cells[index] for index in kept] for name, cells in table.columns.items()}
    return replace(table, rows=[table.rows[index] for index in kept], columns=columns)


def tagged_patient(tags: Tags | None) -> str | None:
    """The PatientID tag, unless it holds a word such as ANONYMOUS."""
    return tags.patient if tags and tags.patient and not is_placeholder(tags.patient) else None


def warn_of_tags(cohort: str, tags: Mapping[str, Tags], findings: Findings) -> None:
    """`tags` are by file name."""
    if burned_in := [image for image, file_tags in tags.items() if file_tags.burned_in]:
        findings.warn(
            f"In {cohort}, the tags of {counted(len(burned_in), 'photograph')} say that text in the picture identifies "
            "the patient. They are analysed, and no export shows them.",
            burned_in,
            kind=Kind.HOW_READ,
        )
    issuers = defaultdict(set)
    for file_tags in tags.values():
        if file_tags.issuer and (patient := tagged_patient(file_tags)):
            issuers[patient].add(file_tags.issuer.casefold())
    if shared := sorted(patient for patient, names in issuers.items() if len(names) > 1):
        findings.warn(
            f"In {cohort}, DICOM tags give {counted(len(shared), 'patient id')} under more than one issuer. Each is "
            "taken for one person. If sites number their patients apart, make each site's files a cohort.",
            shared,
            kind=Kind.MERGED_PATIENTS,
            cohort=cohort,
        )
