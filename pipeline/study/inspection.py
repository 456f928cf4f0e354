"""Open every photograph and mask once, so that no file fails hours into a run."""

import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from pipeline.imaging.reading import PictureError, read_mask, read_photograph
from pipeline.problems import Findings, Problem
from pipeline.study.photographs import Photograph

MOST_THREADS = 8


def inspect_files(photographs: Iterable[Photograph], findings: Findings, tick: Callable[[], None]) -> None:
    """Fills in each photograph's size and the fingerprint of its pixels."""
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        for problems in pool.map(_inspect, photographs):
            findings.errors.extend(problems)
            tick()


def _inspect(photograph: Photograph) -> list[Problem]:
    def problem(subject: str, error: PictureError) -> Problem:
        return Problem(photograph.listed_in, f"{subject} {error.what}", error.cure, photograph.row)

    try:
        pixels = read_photograph(photograph.file)
    except PictureError as error:
        return [problem(f"the photograph {photograph.file}", error)]
    photograph.height, photograph.width = pixels.shape[:2]
    photograph.fingerprint = f"{pixels.shape}{hashlib.sha256(pixels.tobytes()).hexdigest()}"
    problems = []
    for column, file in (("disc_mask", photograph.disc_mask), ("cup_mask", photograph.cup_mask)):
        try:
            # An eye can lack a cup, but not a disc.
            if file is not None and not read_mask(file, photograph.file).any() and column == "disc_mask":
                raise PictureError("marks nothing", "Draw the disc in it, or leave the cell empty")
        except PictureError as error:
            problems.append(problem(f"the {column} {file}", error))
    return problems
