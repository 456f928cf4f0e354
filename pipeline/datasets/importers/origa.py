"""ORIGA, as the Kaggle bundle or its mirror ships it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from pipeline.core.vocabulary import GLAUCOMA, NORMAL, TEST, TRAIN
from pipeline.datasets.importers.dataset import Dataset, Entry, Masks
from pipeline.datasets.importers.download import MASK_FOLDERS, Download
from pipeline.datasets.importers.outlines import disc_and_cup
from pipeline.imaging.reading import read_photograph


def read(download: Download) -> Iterator[Entry]:
    records = download.records(r"(origalist|glaucoma)\.csv", ["filename", "glaucoma"])
    pictures, matrices = download.by_stem(r"\d{3}\.png", within=MASK_FOLDERS), download.by_stem(r"\d{3}\.mat")
    for stem, image in download.by_stem(r"\d{3}\.jpe?g", within="images").items():
        record = records.get(stem, {})
        columns = {
            "eye": {"OD": "right", "OS": "left"}.get(record.get("eye", ""), ""),
            "expert_cdr": record.get("expcdr", ""),
            "published_split": {"A": TRAIN, "B": TEST}.get(record.get("set", ""), ""),
        }
        label = {"1": GLAUCOMA, "0": NORMAL}.get(record.get("glaucoma", ""))
        yield Entry(image, label, partial(_masks, pictures.get(stem), matrices.get(stem), image), columns)


def _masks(picture: Path | None, matrix: Path | None, image: Path) -> Masks:
    if picture is not None:
        return disc_and_cup(picture)
    if matrix is None:
        return None, None
    try:
        levels = loadmat(matrix)["mask"]
    except (MatReadError, KeyError, OSError) as error:
        raise ValueError(matrix) from error
    # The bundle's photographs were trimmed and its .mat files were not: resizing one would misplace the disc.
    return (levels > 0, levels > 1) if levels.shape == read_photograph(image).shape[:2] else (None, None)


DATASET = Dataset(
    "ORIGA",
    read,
    looks_for="OrigaList.csv and files such as Images/001.jpg",
    published={"photographs": 650, GLAUCOMA: 168, NORMAL: 482, "disc masks": 650},
    credit="ORIGA, by way of the Kaggle bundle arnavjain1/glaucoma-datasets",
    terms="research use on request; no open licence",
    labels_in="OrigaList.csv or glaucoma.csv",
    masks_in="Masks/001.png, or a 001.mat of the photograph's size",
)
