"""Where a run's photographs lie, for `sample` to find them at full resolution. No export holds this file."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

PHOTOGRAPH_FILES = "photograph_files.json"


def note_photograph_files(files: Mapping[str, Path], run: Path) -> None:
    """By image id, and relative to the run's folder. Those on another drive are left out."""
    folder_from_run = cache(lambda folder: relative_path(folder.resolve(), run))
    noted = {
        image_id: f"{folder}/{file.name}"
        for image_id, file in files.items()
        if (folder := folder_from_run(file.parent))
    }
    if noted:
        (run / PHOTOGRAPH_FILES).write_text(json.dumps(noted), encoding="utf-8")


def noted_photograph_files(run: Path) -> dict[str, Path]:
    file, start = run / PHOTOGRAPH_FILES, run.resolve()
    noted = json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    return {image_id: Path(os.path.normpath(start / path)) for image_id, path in noted.items()}


def relative_path(path: Path, start: Path) -> str | None:
    """None where Windows has the two on different drives."""
    try:
        return Path(os.path.relpath(path, start.resolve())).as_posix()
    except ValueError:
        return None
