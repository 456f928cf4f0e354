"""Open every photograph and mask once, so that no file fails hours into a run."""

import hashlib
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pipeline.imaging.dicom import is_dicom, read_tags
from pipeline.imaging.reading import PictureError, read_mask, read_photograph
from pipeline.imaging.vessels import Pattern, vessel_pattern
from pipeline.problems import Problem
from pipeline.study.photographs import Photograph

MOST_THREADS = 8


@dataclass
class Inspection:
    fingerprint: str = ""  # of the pixels, whatever the file around them
    pattern: Pattern | None = None
    problems: list[Problem] = field(default_factory=list)


def inspect_files(photographs: Collection[Photograph], tick: Callable[[], None]) -> dict[str, Inspection]:
    """By image id. Also fills in each photograph's size, and from DICOM tags whatever its manifest left empty."""
    inspections = {}
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        for photograph, inspection in zip(photographs, pool.map(_inspect, photographs), strict=True):
            inspections[photograph.id] = inspection
            tick()
    return inspections


def _inspect(photograph: Photograph) -> Inspection:
    def problem(subject: str, error: PictureError) -> Problem:
        return Problem(photograph.listed_in, f"{subject} {error.what}", error.cure, photograph.row)

    try:
        pixels = read_photograph(photograph.file)
    except PictureError as error:
        return Inspection(problems=[problem(f"the photograph {photograph.file}", error)])
    photograph.height, photograph.width = pixels.shape[:2]
    if is_dicom(photograph.file):
        tags = read_tags(photograph.file)
        photograph.patient, photograph.eye = photograph.patient or tags.patient, photograph.eye or tags.eye
        if tags.camera:
            photograph.attributes.setdefault("camera", tags.camera)
    inspection = Inspection(f"{pixels.shape}{hashlib.sha256(pixels.data).hexdigest()}", vessel_pattern(pixels))
    for column, file in (("disc_mask", photograph.disc_mask), ("cup_mask", photograph.cup_mask)):
        try:
            # An eye can lack a cup, but not a disc.
            if file is not None and not read_mask(file, photograph.file).any() and column == "disc_mask":
                raise PictureError("marks nothing", "Draw the disc in it, or leave the cell empty")
        except PictureError as error:
            inspection.problems.append(problem(f"the {column} {file}", error))
    return inspection
