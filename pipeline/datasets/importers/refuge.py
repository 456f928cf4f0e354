"""REFUGE (2018), as the challenge ships it or as the Kaggle bundle does."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.core.problems import InputError, Problem
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, TEST, TRAIN, VALIDATION
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import MASK_FOLDERS, Download, sheet_rows
from pipeline.datasets.importers.outlines import disc_and_cup
from pipeline.tables.cells import as_column_name, as_number

_STEM = r"[gnvt]\d{4}"
_DERIVED = r".*(_cropped|_square|illustrations?)"
_PARTS = {"g": TRAIN, "n": TRAIN, "v": VALIDATION, "t": TEST}
_BY_LETTER = {"g": GLAUCOMA, "n": NORMAL}


def read(download: Download) -> Iterator[Entry]:
    masks = download.by_stem(rf"{_STEM}\.png", within=MASK_FOLDERS, without=_DERIVED)
    masks |= download.by_stem(rf"{_STEM}\.bmp", without=_DERIVED)
    marks = dict(_marks(download))
    for stem, image in download.by_stem(rf"{_STEM}\.jpe?g", without=_DERIVED).items():
        label = _BY_LETTER.get(stem[0]) or {1: GLAUCOMA, 0: NORMAL}.get(marks.get(stem, -1))
        if label is None and stem in masks:
            label = _BY_LETTER.get(masks[stem].parent.name.casefold())
        camera = "Zeiss Visucam 500" if _PARTS[stem[0]] == TRAIN else "Canon CR-2"
        columns = {"camera": camera, "published_split": _PARTS[stem[0]]}
        yield Entry(image, label, partial(_masks, masks.get(stem)), columns)


def _marks(download: Download) -> Iterator[tuple[str, int]]:
    """Each stem's 1 or 0. Several workbooks share these names, and not all of them hold labels."""
    records: list[dict[str, object]] = []
    for file in download.matching(r".*fovea_locations?\.xlsx"):
        heading, *rows = sheet_rows(file) or [[]]
        records += [dict(zip(heading, cells, strict=False)) for cells in rows]
    for file in download.matching(r"index\.json"):
        try:
            index = json.loads(file.read_bytes())
        except ValueError:
            raise InputError(Problem(str(file), "it is not JSON", "Download it again")) from None
        records += index.values() if isinstance(index, dict) else index
    for record in records:
        named = {as_column_name(key): str(value) for key, value in record.items()}
        for mark in (as_number(value) for key, value in named.items() if "label" in key):
            if mark is not None and "imgname" in named:
                yield Path(named["imgname"]).stem.casefold(), int(mark)


def _masks(file: Path | None) -> Masks:
    return disc_and_cup(file) if file else (None, None)


DATASET = Dataset(
    "REFUGE",
    read,
    looks_for="files such as Training400/Glaucoma/g0001.jpg",
    published={"photographs": 1200, GLAUCOMA: 120, NORMAL: 1080, "disc masks": 1200},
    credit="The REFUGE challenge, 2018",
    terms="the challenge's terms; research only",
    labels_in="Fovea_locations.xlsx, Glaucoma_label_and_Fovea_location.xlsx or index.json",
    masks_in="a .bmp of the photograph's name, or a .png in a folder of masks",
)
