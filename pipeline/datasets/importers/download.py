"""A folder as it came out of an archive. Files are found by name, in any letter case and at any depth."""

import filecmp
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.tables.reading import read_table
from pipeline.tables.sheets import open_sheets

PICTURE = r"\.(jpe?g|png|tiff?|bmp)"
MASK_FOLDERS = r"(.*_)?masks?|gts?"
_LITTER = ("__macosx", "desktop.ini", "thumbs.db")


class Download:
    def __init__(self, root: Path, findings: Findings, without: Path, folder_labels: Mapping[str, str]) -> None:
        """`without` is the importer's own output, which may lie inside the download."""
        self.root, self.findings, self.folder_labels = root, findings, dict(folder_labels)
        self.files: list[Path] = []
        for folder, subfolders, names in os.walk(root, followlinks=True):
            subfolders[:] = sorted(name for name in subfolders if _wanted(name) and Path(folder, name) != without)
            self.files += [Path(folder, name) for name in sorted(names) if _wanted(name)]

    def folders_of(self, file: Path) -> list[str]:
        """In lower case, from the root's own name down."""
        return [part.casefold() for part in file.relative_to(self.root.parent).parts[:-1]]

    def matching(self, name: str, within: str = "", without: str = "") -> list[Path]:
        """Files whose whole name fits `name`, where a folder above them fits `within` and none fits `without`."""
        return [
            file
            for file in self.files
            if re.fullmatch(name, file.name, re.IGNORECASE)
            for folders in [self.folders_of(file)]
            if (not within or any(re.fullmatch(within, folder) for folder in folders))
            and not (without and any(re.fullmatch(without, folder) for folder in folders[1:]))
        ]

    def by_stem(self, name: str, within: str = "", without: str = "") -> dict[str, Path]:
        """By stem in lower case. A second copy of a file is passed over; a different file of that name is an error."""
        found: dict[str, Path] = {}
        for file in self.matching(name, within, without):
            first = found.setdefault(file.stem.casefold(), file)
            if first != file and not filecmp.cmp(first, file, shallow=False):
                fix = "Name the folder of one download alone"
                raise InputError(Problem(str(file), f"it has the name of {first}, but other content", fix))
        return found

    def records(self, name: str, required: Sequence[str]) -> dict[str, dict[str, str]]:
        """The rows of the tables of this name, by the stem of the file that the first required column names."""
        records = {}
        for file in self.matching(name):
            columns = read_table(file, required, self.findings).columns
            for cells in zip(*columns.values(), strict=True):
                record = dict(zip(columns, cells, strict=True))
                records[Path(record[required[0]]).stem.casefold()] = record
        return records


def sheet_rows(workbook: Path) -> list[list[str]]:
    """The first sheet's rows, for workbooks that must be read by position."""
    with open_sheets(workbook) as sheets:
        return [cells for _, cells in sheets[0].rows]


def _wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.casefold() not in _LITTER
