"""PAPILA: both eyes of each patient, two experts' contours, and a spreadsheet for each eye."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.core.vocabulary import GLAUCOMA, NORMAL, SUSPECT
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import PICTURE, Download, sheet_rows
from pipeline.datasets.importers.outlines import consensus, filled_polygon
from pipeline.imaging.reading import read_photograph

_DIAGNOSES = {"0": NORMAL, "1": GLAUCOMA, "2": SUSPECT}
_EYES = {"od": "right", "os": "left"}
_WIDTH = 13


def read(download: Download) -> Iterator[Entry]:
    contours = download.by_stem(r"ret\d+o[ds]_(disc|cup)_exp[12]\.txt")
    records = {
        (int(number[1]), eye): cells + [""] * _WIDTH
        for eye in _EYES
        for file in download.matching(rf"patient_data_{eye}\.xlsx")
        for cells in sheet_rows(file)
        if cells and (number := re.fullmatch(r"#(\d+)", cells[0]))
    }
    for stem, image in download.by_stem(rf"ret\d+o[ds]{PICTURE}", without="helpcode").items():
        patient, eye = stem[3:-2], stem[-2:]
        cells = records.get((int(patient), eye), [""] * _WIDTH)
        columns = {
            "patient": patient,
            "eye": _EYES[eye],
            "age": cells[1],
            "sex": {"0": "male", "1": "female"}.get(cells[2], ""),
            "lens": {"0": "phakic", "1": "pseudophakic"}.get(cells[7], ""),
            "axial_length": cells[11],
        }
        yield Entry(image, _DIAGNOSES.get(cells[3]), partial(_masks, contours, stem, image), columns)


def _masks(contours: dict[str, Path], stem: str, image: Path) -> Masks:
    shape = read_photograph(image).shape
    disc, cup = (
        consensus(
            [
                filled_polygon(np.loadtxt(file), shape)
                for expert in "12"
                if (file := contours.get(f"{stem}_{part}_exp{expert}"))
            ]
        )
        for part in ("disc", "cup")
    )
    return disc, cup


DATASET = Dataset(
    "PAPILA",
    read,
    looks_for="files such as FundusImages/RET002OD.jpg",
    published={"photographs": 488, GLAUCOMA: 87, NORMAL: 333, SUSPECT: 68, "patients": 244, "disc masks": 488},
    credit="PAPILA, figshare 14798004",
    terms="GPL 3.0 or later in one source, CC BY 4.0 in another",
    advice="A mask is where both experts' contours agree.",
    labels_in="patient_data_od.xlsx and patient_data_os.xlsx",
    masks_in="Contours/RET002OD_disc_exp1.txt",
)
