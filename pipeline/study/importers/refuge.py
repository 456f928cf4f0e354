"""REFUGE (2018), as the challenge ships it or as the Kaggle bundle does."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.cells import as_column_name, as_number
from pipeline.problems import InputError, Problem
from pipeline.study.importers.dataset import Dataset, Entry, Masks
from pipeline.study.importers.download import Download, sheet_rows
from pipeline.study.importers.outlines import grey_levels, numbered_regions
from pipeline.vocabulary import GLAUCOMA, NORMAL, TEST, TRAIN, VALIDATION

_STEM = r"[gnvt]\d{4}"
_DERIVED = r".*(_cropped|_square|illustrations?)"
_PARTS = {"g": TRAIN, "n": TRAIN, "v": VALIDATION, "t": TEST}
_BY_LETTER = {"g": GLAUCOMA, "n": NORMAL}


def read(download: Download) -> Iterator[Entry]:
    bitmaps = download.by_stem(rf"{_STEM}\.bmp", without=_DERIVED)
    numbered = download.by_stem(rf"{_STEM}\.png", within="masks", without=_DERIVED)
    marks = dict(_marks(download))
    for stem, image in download.by_stem(rf"{_STEM}\.jpe?g", without=_DERIVED).items():
        label = _BY_LETTER.get(stem[0]) or {1: GLAUCOMA, 0: NORMAL}.get(marks.get(stem, -1))
        if label is None and stem in bitmaps:
            label = _BY_LETTER.get(bitmaps[stem].parent.name.casefold())
        camera = "Zeiss Visucam 500" if _PARTS[stem[0]] == TRAIN else "Canon CR-2"
        masks = partial(_masks, bitmaps.get(stem), numbered.get(stem))
        yield Entry(image, label, masks, {"camera": camera, "published_split": _PARTS[stem[0]]})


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


def _masks(bitmap: Path | None, numbered: Path | None) -> Masks:
    if bitmap is None:
        return numbered_regions(numbered) if numbered else (None, None)
    levels = grey_levels(bitmap)  # The background is white, the rim grey and the cup black.
    return levels < 192, levels < 64


DATASET = Dataset(
    "REFUGE",
    read,
    looks_for="files such as Training400/Glaucoma/g0001.jpg",
    published={"photographs": 1200, GLAUCOMA: 120, NORMAL: 1080, "disc masks": 1200},
    credit="The REFUGE challenge, 2018",
    terms="the challenge's terms; research only",
)
