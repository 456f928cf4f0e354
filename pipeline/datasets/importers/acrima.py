"""ACRIMA: disc crops, with the label in the file's name."""

from collections.abc import Iterator

from pipeline.core.vocabulary import GLAUCOMA, NORMAL
from pipeline.datasets.importers.dataset import Dataset, Entry
from pipeline.datasets.importers.download import PICTURE, Download


def read(download: Download) -> Iterator[Entry]:
    for stem, image in download.by_stem(rf"im\d+(_g)?_acrima{PICTURE}").items():
        yield Entry(image, GLAUCOMA if "_g_" in stem else NORMAL, columns={"view": "crop"})


DATASET = Dataset(
    "ACRIMA",
    read,
    looks_for="files such as Im001_ACRIMA.jpg",
    published={"photographs": 705, GLAUCOMA: 396, NORMAL: 309},
    credit="Diaz-Pinto et al., doi:10.1186/s12938-019-0649-y",
    terms="CC BY 4.0, according to one catalogue",
    advice="Picture size alone predicts its label, so a high score on it proves little.",
)
