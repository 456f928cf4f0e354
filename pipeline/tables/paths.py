"""Paths as they were written on another computer."""

import os
import re
import unicodedata
from pathlib import Path, PureWindowsPath

from pipeline.core.problems import Findings
from pipeline.core.vocabulary import PICTURE_SUFFIXES
from pipeline.core.warning_kinds import Kind

MASK_NAME = re.compile(r"mask|seg|^(disc|cup|gt)$")  # of a column or a folder, in lower case


class Locator:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._trees: dict[Path, dict[str, list[Path]]] = {}

    def locate(self, folder: Path, text: str) -> Path:
        """The file that `text` means from `folder`, in either kind of slash and, failing that, any letter case.

        A picture's name may lack its suffix. Another computer's absolute path is matched by its longest
        ending that exists under `folder`.
        """
        text = text.replace("\\", "/")
        if _exists(folder / text):
            return folder / text
        written = PureWindowsPath(text)
        if not written.anchor:
            return self._in_any_case(folder, written.parts) or folder / text
        for start in range(1, len(written.parts)):
            if found := self._in_any_case(folder, written.parts[start:]):
                self._findings.warn(
                    "Some paths are another computer's, and were matched by their endings to files beside their table.",
                    kind=Kind.HOW_READ,
                )
                return found
        return Path(text)

    def in_subfolders(self, folder: Path, text: str) -> list[Path]:
        """The files at any depth below `folder` whose path ends in `text`, which may lack a picture's suffix.

        Hidden folders and folders of masks are passed over.
        """
        *parents, name = [_folded(part) for part in PureWindowsPath(text).parts] or [""]
        return [
            file
            for file in self._tree(folder).get(name, [])
            if not parents or list(map(_folded, file.parts[-len(parents) - 1 : -1])) == parents
        ]

    def _tree(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._trees:
            tree = self._trees[folder] = {}
            for parent, subfolders, names in os.walk(folder):
                subfolders[:] = sorted(
                    name for name in subfolders if name[0] != "." and not MASK_NAME.search(_folded(name))
                )
                for file in (Path(parent, name) for name in sorted(names)):
                    tree.setdefault(_folded(file.name), []).append(file)
                    if file.suffix.casefold() in PICTURE_SUFFIXES:
                        tree.setdefault(_folded(file.stem), []).append(file)
        return self._trees[folder]

    def _in_any_case(self, folder: Path, parts: tuple[str, ...]) -> Path | None:
        for part in parts:
            names = [part] if _exists(folder / part) else self._listing(folder).get(_folded(part), [])
            if len(names) > 1:
                self._findings.warn(
                    "Some names fit several files. Write them out, with their suffix and letter case.",
                    kind=Kind.HOW_READ,
                )
            if len(names) != 1:
                return None
            folder /= names[0]
        return folder

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            by_stem: dict[str, list[str]] = {}
            for entry in folder.glob("*"):
                listing.setdefault(_folded(entry.name), []).append(entry.name)
                if entry.suffix.casefold() in PICTURE_SUFFIXES:
                    by_stem.setdefault(_folded(entry.stem), []).append(entry.name)
            listing |= by_stem | listing
        return self._listings[folder]


def one_spelling(path: str) -> str:
    """One spelling for a path in either kind of slash, with or without a leading dot."""
    return path.replace("\\", "/").removeprefix("./")


def is_file(path: Path) -> bool:
    return _exists(path) and path.is_file()


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
