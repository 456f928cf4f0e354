"""Any photographs under folders named glaucoma and normal."""

from collections.abc import Iterator
from pathlib import Path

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
    pictures = [file for file in download.files if file.suffix.casefold() in SUFFIXES or is_dicom(file)]
    labelled = {file: [each for each in file.relative_to(download.root).parents if _label(each)] for file in pictures}
    # In glaucoma/normal, the outer folder names the project and labels nothing.
    outer = {each for folders in labelled.values() for each in folders[1:] if _label(each) != _label(folders[0])}
    strays: list[Path] = []
    inheriting: dict[Path, None] = {}
    for file, folders in labelled.items():
        if not folders or folders[0] in outer:
            strays.append(file.relative_to(download.root))
            continue
        words = map(as_word, download.folders_of(file)[1:])
        splits = [spellings.SPLIT[word] for word in words if word in spellings.SPLIT]
        if file.parent != download.root / folders[0]:
            inheriting[file.parent.relative_to(download.root)] = None
        yield Entry(file, _label(folders[0]), columns={"published_split": splits[-1] if splits else ""})
    if strays:
        download.findings.warn(
            f"Not imported: {counted(len(strays), 'picture')} in no folder named after a label.", strays
        )
    if inheriting:
        download.findings.warn(f"Labelled by a folder further up: {counted(len(inheriting), 'subfolder')}.", inheriting)


def _label(folder: Path) -> str | None:
    word = as_word(folder.name)
    return _LABELS.get(word) or _LABELS.get(word.removesuffix("s"))


DATASET = Dataset(
    "",
    read,
    looks_for="photographs in folders named glaucoma and normal",
    published={},
    credit="",
    terms="",
    advice="Unless the files are DICOM, add a patient column, or one person may lie in both training and test.",
)
