"""Paths that are written into files."""

import os
from pathlib import Path


def relative_path(path: Path, start: Path) -> str:
    """`path` from the folder `start`, with forward slashes.

    On Windows no relative path leads to another drive or a share, so the path is then absolute.
    """
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return os.fspath(path.absolute()).replace(os.sep, "/")
