"""The copies of a sample's photographs that readers are shown. They hold pixels only, and can be made again."""

import json
from dataclasses import dataclass
from pathlib import Path

from pipeline.core.cache import is_intact, write_whole

PICTURES_FOLDER = ".pictures"


@dataclass(frozen=True)
class GradingPicture:
    jpeg: bytes
    disc_view: tuple[float, float, float]  # the centre and the side of the enlarged view, in the JPEG's pixels


def has_picture(folder: Path, digest: str) -> bool:
    return all(map(is_intact, _files(folder, digest)))


def read_picture(folder: Path, digest: str) -> GradingPicture:
    jpeg, view = _files(folder, digest)
    return GradingPicture(jpeg.read_bytes(), tuple(json.loads(view.read_bytes())))


def write_picture(folder: Path, digest: str, picture: GradingPicture) -> None:
    jpeg, view = _files(folder, digest)
    write_whole(jpeg, picture.jpeg)
    write_whole(view, json.dumps(picture.disc_view).encode())


def _files(folder: Path, digest: str) -> tuple[Path, Path]:
    """Named by the original's digest, so that a copy can only ever stand for that photograph."""
    return folder / PICTURES_FOLDER / f"{digest}.jpg", folder / PICTURES_FOLDER / f"{digest}.json"
