"""RIGA: six readers' outlines, drawn in pen on copies of each photograph, or as masks in the RIGA+ package."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import PICTURE, Download
from pipeline.datasets.importers.outlines import consensus, grey_levels, pen_outlines
from pipeline.imaging.reading import read_photograph

_COLLECTIONS = {"binrushed": "BinRushed", "magrabi": "Magrabia", "messidor": "MESSIDOR"}


def read(download: Download) -> Iterator[Entry]:
    """Numbers restart in every folder, so a photograph is known by its folder and its number."""
    repackaged = bool(download.matching(rf"image\d+-\d{PICTURE}", within="riga-mask"))
    if repackaged:
        yield from _read_repackaged(download)
        return
    copies = defaultdict(list)
    # One of reader 1's copies lacks its -1.
    for file in download.matching(rf"image\d+(-\d)?{PICTURE}"):
        copies[file.parent, _number(file)].append(file)
    for image in download.matching(rf"image\d+prime{PICTURE}"):
        yield Entry(
            image, None, partial(_from_pen, image, copies[image.parent, _number(image)]), _about(download, image)
        )


def _read_repackaged(download: Download) -> Iterator[Entry]:
    masks = defaultdict(list)
    for file in download.matching(rf"image\d+-\d{PICTURE}", within="riga-mask"):
        masks[_place(file)].append(file)
    for image in download.matching(rf"image\d+{PICTURE}", without="unlabeled|riga-mask"):
        yield Entry(image, None, partial(_from_masks, masks[_place(image)]), _about(download, image) | {"view": "crop"})


def _number(file: Path) -> str:
    return re.findall(r"\d+", file.stem)[0]


def _place(file: Path) -> tuple[str, str, str]:
    return file.parent.parent.name.casefold(), file.parent.name.casefold(), _number(file)


def _about(download: Download, image: Path) -> dict[str, str]:
    folders = download.folders_of(image)
    named = (name for folder in reversed(folders) for start, name in _COLLECTIONS.items() if folder.startswith(start))
    return {"collection": next(named, "")}


def _from_pen(image: Path, copies: list[Path]) -> Masks:
    clean = read_photograph(image)
    drawn = [pen_outlines(clean, read_photograph(copy)) for copy in copies]
    return consensus([disc for disc, _ in drawn if disc is not None]), consensus(
        [cup for _, cup in drawn if cup is not None]
    )


def _from_masks(files: list[Path]) -> Masks:
    levels = [grey_levels(file) for file in files]  # The background is black, the rim white and the cup grey.
    return consensus([grey_levels > 64 for grey_levels in levels]), consensus(
        [(grey_levels > 64) & (grey_levels < 192) for grey_levels in levels]
    )


DATASET = Dataset(
    "RIGA",
    read,
    looks_for="files such as MESSIDOR/image1prime.tif, or RIGA+'s RIGA-mask folder",
    published={"photographs": 750, "disc masks": 750},
    credit="RIGA, doi:10.7302/Z23R0R29",
    terms="CC BY-NC 4.0",
    advice="It has no glaucoma labels. A mask is where most of its readers agree. RIGA+ has 744 of the photographs.",
)
