"""Any photographs under folders named after their labels."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pipeline.core.dicom_kinds import counted_kinds
from pipeline.core.problems import InputError, Problem, counted, some_of
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, PICTURE_SUFFIXES
from pipeline.datasets.importers.dataset import Dataset, Entry
from pipeline.datasets.importers.download import Download
from pipeline.imaging.dicom import read_tags
from pipeline.tables import spellings
from pipeline.tables.cells import as_word

LEFT_OUT = "none"

# A folder named 0 or 1 could as well be a patient or a visit.
_LABELS = (
    {word: label for word, label in spellings.OF_COLUMN["label"].items() if len(word) > 5}
    | dict.fromkeys(["glaucoma positive", "referable glaucoma"], GLAUCOMA)
    | dict.fromkeys(["glaucoma negative", "not glaucoma", "non glaucomatous", "no referable glaucoma"], NORMAL)
)
_REFERRALS = {"rg": GLAUCOMA, "nrg": NORMAL}  # Only as a pair: either alone could be a patient's initials.
_LIKE_A_LABEL = re.compile("glauc|normal|health|control|suspect|positive|negative")


def read(download: Download) -> Iterator[Entry]:
    pictures = [file.relative_to(download.root) for file in _pictures(download)]
    words = {as_word(part) for folder in {file.parent for file in pictures} for part in folder.parts}
    meanings = _LABELS | (_REFERRALS if _REFERRALS.keys() <= words else {}) | download.folder_labels

    def label(folder: Path) -> str | None:
        word = as_word(folder.name)
        return meanings.get(word) or meanings.get(word.removesuffix("s"))

    labelling = {file: [parent for parent in file.parents if label(parent)] for file in pictures}
    # In glaucoma/normal, the outer folder names the project and labels nothing.
    outer = {outer for folders in labelling.values() for outer in folders[1:] if label(outer) != label(folders[0])}
    nearest = {file: folders[0] for file, folders in labelling.items() if folders and folders[0] not in outer}
    _refuse_unclear_folders(download, pictures, nearest)
    kept = {file: folder for file, folder in nearest.items() if label(folder) != LEFT_OUT}
    for file, folder in kept.items():
        splits = [split for part in file.parent.parts if (split := spellings.SPLIT.get(as_word(part)))]
        yield Entry(download.root / file, label(folder), columns={"published_split": splits[-1] if splits else ""})
    if strays := [file for file in pictures if file not in kept]:
        download.findings.warn(
            f"Not imported: {counted(len(strays), 'picture')} in no folder named after a label.", strays
        )
    if inheriting := dict.fromkeys(file.parent for file, folder in kept.items() if file.parent != folder):
        download.findings.warn(f"Labelled by a folder further up: {counted(len(inheriting), 'subfolder')}.", inheriting)


def _pictures(download: Download) -> list[Path]:
    dicom = {file: tags for file in download.files if (tags := read_tags(file))}
    others = {file: tags.kind for file, tags in dicom.items() if tags.kind}
    if named := {file: kind for file, kind in others.items() if file.name.upper() != "DICOMDIR"}:
        message = f"Not imported, as no colour fundus photograph: {counted_kinds(named.values())}."
        download.findings.warn(message, (file.name for file in named))
    return [
        file
        for file in download.files
        if (file.suffix.casefold() in PICTURE_SUFFIXES or file in dicom) and file not in others
    ]


def _refuse_unclear_folders(download: Download, pictures: list[Path], nearest: Mapping[Path, Path]) -> None:
    """Where a folder that may name a label is not understood, its photographs would take another's, or be lost."""
    understood = {ancestor for folder in nearest.values() for ancestor in (folder, *folder.parents)}
    others = {parent for file in pictures for parent in file.parents if parent not in understood}
    labelled = {parent for file, folder in nearest.items() for parent in file.parents if folder in parent.parents}
    unclear = {folder for folder in others - labelled if _LIKE_A_LABEL.search(folder.name.casefold())}
    words = {as_word(folder.name) for folder in nearest.values()}
    if len(words) < 2 and not words & download.folder_labels.keys():
        unclear |= others  # With no second label beside it, a folder named glaucoma may be the project's.
    if unclear:
        names = sorted({folder.name for folder in unclear & {file.parent for file in pictures} or unclear})
        fix = (
            f"Say what each means with --label FOLDER=LABEL, where LABEL is glaucoma, normal, suspect, or {LEFT_OUT} "
            "to leave it out. A folder's label also holds for the folders in it"
        )
        raise InputError(Problem(str(download.root), f"no label is known for the folders {some_of(names, 20)}", fix))


DATASET = Dataset(
    "",
    read,
    looks_for="photographs in folders named glaucoma and normal",
    published={},
    credit="",
    terms="",
    advice="Unless the files are DICOM, add a patient column, or one person may be in both training and test.",
)
