"""Where a run's photographs lie, for `sample` to find them at full resolution. No export holds this file."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pipeline.core.paths import relative_path

PHOTOGRAPH_FILES = "photograph_files.json"


def note_photograph_files(files: Mapping[str, Path], run: Path) -> None:
    """By image id, and relative to the run's folder unless they are on another drive."""
    folder_from_run = cache(lambda folder: relative_path(folder.resolve(), run.resolve()))
    noted = {image_id: f"{folder_from_run(file.parent).rstrip('/')}/{file.name}" for image_id, file in files.items()}
    if noted:
        (run / PHOTOGRAPH_FILES).write_text(json.dumps(noted), encoding="utf-8")


def noted_photograph_files(run: Path) -> dict[str, Path]:
    file, start = run / PHOTOGRAPH_FILES, run.resolve()
    noted = json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    return {image_id: Path(os.path.normpath(start / path)) for image_id, path in noted.items()}
