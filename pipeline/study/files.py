"""A photograph's files, as they were when the study was checked. Work on them is cached under that digest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pipeline.core.arrays import Flags, Pixels
from pipeline.core.cache import digest, file_digest
from pipeline.core.problems import InputError, Problem
from pipeline.imaging.reading import read_mask, read_photograph, read_reduced
from pipeline.study.photographs import Photograph


def files_digest(photograph: Photograph) -> str:
    """The digest of a photograph's file and masks; empty where one of them cannot be read."""
    try:
        files = photograph.file, photograph.disc_mask, photograph.cup_mask
        return digest([file and file_digest(file) for file in files])
    except (OSError, ValueError):
        return ""


@contextmanager
def unchanged(photograph: Photograph) -> Iterator[None]:
    """Checked after the reading, which covers a change during it, and whatever error that change caused."""
    try:
        yield
    finally:
        if files_digest(photograph) != photograph.digest:
            what = f"{photograph.name} or its mask was changed or removed after the study was checked"
            fix = "Give the command again, and leave the files as they are until it ends"
            raise InputError(Problem(photograph.listed_in, what, fix, photograph.row))


@dataclass
class _DecodedOnce(Photograph):
    pixels: Pixels | None = None


def decoded_once(photograph: Photograph) -> Photograph:
    """A copy that keeps its pixels from their first reading until it is dropped."""
    return _DecodedOnce(**vars(photograph))


def photograph_of(photograph: Photograph) -> Pixels:
    if isinstance(photograph, _DecodedOnce) and photograph.pixels is not None:
        return photograph.pixels
    with unchanged(photograph):
        pixels = read_photograph(photograph.file)
    if isinstance(photograph, _DecodedOnce):
        photograph.pixels = pixels
    return pixels


def reduced_photograph_of(photograph: Photograph, least_side: int) -> Pixels:
    with unchanged(photograph):
        return read_reduced(photograph.file, least_side)[0]


def disc_of(photograph: Photograph) -> Flags:
    assert photograph.disc_mask is not None
    with unchanged(photograph):
        return read_mask(photograph.disc_mask, photograph.file)
