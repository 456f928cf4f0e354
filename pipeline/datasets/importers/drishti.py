"""Drishti-GS1: soft maps from four experts, and a spreadsheet with patients and five readers' diagnoses."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from pipeline.core.vocabulary import GLAUCOMA, LABELS, NORMAL, TEST, TRAIN
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import PICTURE, Download, sheet_rows
from pipeline.datasets.importers.outlines import grey_levels
from pipeline.tables.cells import as_number

THREE_OF_FOUR = 191
READERS = 5


def read(download: Download) -> Iterator[Entry]:
    maps = download.by_stem(r"drishtigs_\d+_(od|cup)segsoftmap\.png")
    ratios = download.by_stem(r"drishtigs_\d+_cdrvalues\.txt")
    diagnoses, decisions = _diagnoses(download), dict(_decisions(download))
    for stem, image in download.by_stem(rf"drishtigs_\d+{PICTURE}").items():
        folders = download.folders_of(image)
        patient, *marks, total = diagnoses.get(stem, [""] * (READERS + 2))
        label = {"glaucomatous": GLAUCOMA, "normal": NORMAL}.get(total.casefold())
        calls = {f"reader{number}": {"1": GLAUCOMA, "-1": NORMAL}.get(mark) for number, mark in enumerate(marks, 1)}
        columns = {
            "patient": patient,
            "expert_cdr": _mean_ratio(ratios.get(f"{stem}_cdrvalues")),
            "published_split": TRAIN if "training" in folders else TEST if "test" in folders else "",
        }
        label = label or decisions.get(int(stem.rpartition("_")[2])) or (folders[-1] if folders[-1] in LABELS else None)
        grades = {reader: call for reader, call in calls.items() if call}
        yield Entry(image, label, partial(_masks, maps, stem), columns, grades)


def _diagnoses(download: Download) -> dict[str, list[str]]:
    """What follows each file's name: the patient, the five marks and their total. Edited copies shift the table."""
    diagnoses = {}
    for cells in (cells for file in download.matching(r"drishti.*diagnosis.*\.xlsx") for cells in sheet_rows(file)):
        for column, cell in enumerate(cells):
            if name := re.fullmatch(r"(drishtigs_\d+)'?", cell.casefold()):
                diagnoses[name[1]] = (cells[column + 1 :] + [""] * (READERS + 2))[: READERS + 2]
    return diagnoses


def _decisions(download: Download) -> Iterator[tuple[int, str]]:
    """Each image number's label, from the workbook on notching that comes with the ground truth."""
    for file in download.matching(r".*level.decisions.*\.xlsx?"):
        column = None
        for cells in sheet_rows(file):
            if column is None:
                column = next((place for place, cell in enumerate(cells) if "glaucoma" in cell.casefold()), None)
            elif (number := re.search(r"\d+", next(filter(None, cells), ""))) and (
                label := {"g": GLAUCOMA, "n": NORMAL}.get("".join(cells[column : column + 1])[:1].casefold())
            ):
                yield int(number[0]), label


def _mean_ratio(file: Path | None) -> str:
    words = file.read_text(encoding="utf-8-sig", errors="replace").split() if file else []
    values = [value for word in words if (value := as_number(word)) is not None]
    return f"{fmean(values):.4f}" if values else ""


def _masks(maps: dict[str, Path], stem: str) -> Masks:
    disc, cup = (maps.get(f"{stem}_{part}segsoftmap") for part in ("od", "cup"))
    return disc and grey_levels(disc) >= THREE_OF_FOUR, cup and grey_levels(cup) >= THREE_OF_FOUR


DATASET = Dataset(
    "Drishti-GS",
    read,
    looks_for="files such as Training/Images/drishtiGS_002.png",
    published={"photographs": 101, GLAUCOMA: 70, NORMAL: 31, "patients": 68, "disc masks": 101},
    credit="Sivaswamy et al., ISBI 2014",
    terms="free to use, with citation",
    advice="Its labels are its readers' majority: set labels_from_readers. Its published split divides 18 patients.",
    labels_in="Drishti-GS1_diagnosis.xlsx, or else Notching_&_Image__level_decisions.xlsx",
    masks_in="GT and Test_GT, as SoftMap/drishtiGS_002_ODsegSoftmap.png",
)
