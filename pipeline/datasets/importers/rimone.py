"""RIM-ONE DL: disc crops in label folders, shipped twice over, with the masks in a second archive."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.core.vocabulary import GLAUCOMA, LABELS, NORMAL, TEST, TRAIN
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import PICTURE, Download

_PHOTOGRAPH = rf"r[123]_(?!.*-(disc|cup)-t).*{PICTURE}"


def read(download: Download) -> Iterator[Entry]:
    outlines = download.by_stem(r"r[123]_.*-(disc|cup)-t\.png")
    by_hospital = download.by_stem(_PHOTOGRAPH, within="partitioned_by_hospital")
    for stem, image in (download.by_stem(_PHOTOGRAPH) | by_hospital).items():
        folders = download.folders_of(image)
        side = re.match(r"r3_\w-\d+-([lr])", stem)
        split = TRAIN if "training_set" in folders else TEST if "test_set" in folders else ""
        columns = {
            "view": "crop",
            "eye": {"l": "left", "r": "right"}[side[1]] if side else "",
            "release": stem[:2],
            "published_split": split if stem in by_hospital or not by_hospital else "",
        }
        yield Entry(image, folders[-1] if folders[-1] in LABELS else None, partial(_masks, outlines, stem), columns)


def _masks(outlines: dict[str, Path], stem: str) -> Masks:
    return outlines.get(f"{stem}-1-disc-t"), outlines.get(f"{stem}-1-cup-t")


DATASET = Dataset(
    "RIM-ONE DL",
    read,
    looks_for="RIM-ONE_DL_images and, for masks, RIM-ONE_DL_reference_segmentations",
    published={"photographs": 485, GLAUCOMA: 172, NORMAL: 313, "disc masks": 485},
    labels_in="the folders glaucoma and normal",
    masks_in="RIM-ONE_DL_reference_segmentations",
    credit="RIM-ONE DL, github.com/miag-ull/rim-one-dl",
    terms="research and education only; copying and redistribution are forbidden",
)
