"""G1020, as the Kaggle bundle ships it: a LabelMe file beside each photograph."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.core.vocabulary import GLAUCOMA, NORMAL
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import MASK_FOLDERS, Download
from pipeline.datasets.importers.outlines import disc_and_cup, filled_polygon
from pipeline.imaging.reading import read_photograph

_DERIVED = r".*_(cropped|square)|nerveremoved.*"


def read(download: Download) -> Iterator[Entry]:
    records = download.records(r"g1020\.csv", ["imageid", "binarylabels"])
    drawings = download.by_stem(r"image_\d+\.json", without=_DERIVED)
    renderings = download.by_stem(r"image_\d+\.png", within=MASK_FOLDERS, without=_DERIVED)
    for stem, image in download.by_stem(r"image_\d+\.jpe?g", without=_DERIVED).items():
        label = {"1": GLAUCOMA, "0": NORMAL}.get(records.get(stem, {}).get("binarylabels", ""))
        yield Entry(image, label, partial(_masks, drawings.get(stem), renderings.get(stem), image))


def _masks(drawing: Path | None, rendering: Path | None, image: Path) -> Masks:
    """A few photographs have two discs drawn. The one that holds more of the cup is kept, or else the larger."""
    if drawing is None:
        return disc_and_cup(rendering) if rendering else (None, None)
    shapes, frame = json.loads(drawing.read_bytes()).get("shapes", []), read_photograph(image).shape
    discs, cups = (
        [filled_polygon(shape["points"], frame) for shape in shapes if shape["label"] == part]
        for part in ("disc", "cup")
    )
    cup = max(cups, key=lambda mask: int(mask.sum()), default=None)
    disc = max(discs, key=lambda mask: (0 if cup is None else int((mask & cup).sum()), int(mask.sum())), default=None)
    return disc, cup


DATASET = Dataset(
    "G1020",
    read,
    looks_for="G1020.csv and files such as Images/image_0.jpg",
    published={"photographs": 1020, GLAUCOMA: 296, NORMAL: 724, "cup masks": 791},
    credit="G1020 (DFKI), by way of the Kaggle bundle arnavjain1/glaucoma-datasets",
    terms="research use; no standard licence",
    labels_in="G1020.csv",
    masks_in="Images/image_0.json or Masks/image_0.png",
)
