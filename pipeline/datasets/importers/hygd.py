"""The Hillel Yaffe Glaucoma Dataset: Images/ and Labels.csv."""

from collections.abc import Iterator

from pipeline.core.vocabulary import GLAUCOMA, NORMAL
from pipeline.datasets.importers.dataset import Dataset, Entry
from pipeline.datasets.importers.download import PICTURE, Download


def read(download: Download) -> Iterator[Entry]:
    records = download.records(r"labels\.csv", ["image_name", "patient", "label"])
    for stem, image in download.by_stem(rf"\d+_\d+{PICTURE}").items():
        record = records.get(stem, {})
        label = {"GON+": GLAUCOMA, "GON-": NORMAL}.get(record.get("label", "").upper())
        patient = record.get("patient") or stem.partition("_")[0]
        yield Entry(image, label, columns={"patient": patient, "quality_score": record.get("quality_score", "")})


DATASET = Dataset(
    "HYGD",
    read,
    looks_for="Labels.csv and files such as Images/0_0.jpg",
    published={"photographs": 747, GLAUCOMA: 548, NORMAL: 199, "patients": 288},
    credit="Hillel Yaffe Glaucoma Dataset, PhysioNet",
    terms="Open Data Commons Attribution 1.0",
    advice="It holds copies of a photograph under different patient ids. `fundusgap check` finds them.",
    labels_in="Labels.csv",
)
