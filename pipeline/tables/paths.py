"""Paths as they were written on another computer."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from pipeline.core.problems import Findings
from pipeline.core.vocabulary import PICTURE_SUFFIXES


class Locator:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._listings: dict[Path, dict[str, list[str]]] = {}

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
                    "Some paths are another computer's, and were matched by their endings to files beside their table."
                )
                return found
        return Path(text)

    def _in_any_case(self, folder: Path, parts: tuple[str, ...]) -> Path | None:
        for part in parts:
            names = [part] if _exists(folder / part) else self._listing(folder).get(_folded(part), [])
            if len(names) > 1:
                self._findings.warn("Some names fit several files. Write them out, with their suffix and letter case.")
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


def is_file(path: Path) -> bool:
    return _exists(path) and path.is_file()


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
