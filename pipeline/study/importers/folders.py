"""Any photographs under folders named glaucoma and normal."""

from collections.abc import Iterator

from pipeline.cells import as_word
from pipeline.imaging.dicom import is_dicom
from pipeline.imaging.reading import SUFFIXES
from pipeline.problems import counted
from pipeline.study import spellings
from pipeline.study.importers.dataset import Dataset, Entry
from pipeline.study.importers.download import Download

# A folder named 0 or 1 could as well be a patient or a visit.
_LABELS = {word: label for word, label in spellings.OF_COLUMN["label"].items() if len(word) > 5}


def read(download: Download) -> Iterator[Entry]:
    strays = []
    for file in download.files:
        if file.suffix.casefold() in SUFFIXES or is_dicom(file):
            words = [as_word(folder) for folder in download.folders_of(file)[1:]]
            labels = [_LABELS[word] for word in words if word in _LABELS]
            splits = [spellings.SPLIT[word] for word in words if word in spellings.SPLIT]
            if labels:
                yield Entry(file, labels[-1], columns={"published_split": splits[-1] if splits else ""})
            else:
                strays.append(file.relative_to(download.root))
    if strays:
        download.findings.warn(
            f"Not imported: {counted(len(strays), 'picture')} in no folder named after a label.", strays
        )


DATASET = Dataset(
    "",
    read,
    looks_for="photographs in folders named glaucoma and normal",
    published={},
    credit="",
    terms="",
    advice="Unless the files are DICOM, add a patient column, or one person may lie in both training and test.",
)
