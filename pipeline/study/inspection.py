"""Open every photograph and mask once, so that no file fails hours into a run."""

import hashlib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from pipeline.cache import digest, file_digest
from pipeline.imaging.dicom import Tags, is_dicom, read_tags
from pipeline.imaging.reading import PictureError, read_mask, read_photograph
from pipeline.imaging.vessels import Pattern, vessel_pattern
from pipeline.problems import Problem
from pipeline.study.photographs import Photograph
from pipeline.threads import in_threads


@dataclass
class Inspection:
    fingerprint: str = ""  # of the pixels, whatever the file around them
    pattern: Pattern | None = None
    shape: tuple[int, ...] = (0, 0)
    tags: Tags | None = None
    problems: list[Problem] = field(default_factory=list)


def inspect_files(
    photographs: Collection[Photograph], tick: Callable[[], None], known: dict[str, Inspection]
) -> dict[str, Inspection]:
    """By image id. Also fills in each photograph's size, and from DICOM tags whatever its manifest left empty.

    `known` holds sound files' inspections by digest, and is left with those of these photographs.
    """

    def inspect(photograph: Photograph) -> Inspection:
        with suppress(OSError, ValueError):  # `_inspect` says what is wrong with the file.
            files = photograph.file, photograph.disc_mask, photograph.cup_mask
            photograph.digest = digest([file and file_digest(file) for file in files])
        return known.get(photograph.digest) or _inspect(photograph)

    inspections = {}
    for photograph, inspection in zip(photographs, in_threads(inspect, photographs), strict=True):
        inspections[photograph.id] = inspection
        photograph.height, photograph.width = inspection.shape
        if tags := inspection.tags:
            photograph.patient, photograph.eye = photograph.patient or tags.patient, photograph.eye or tags.eye
            if tags.camera:
                photograph.attributes.setdefault("camera", tags.camera)
        tick()
    known.clear()
    known.update({each.digest: inspections[each.id] for each in photographs if not inspections[each.id].problems})
    return inspections


def _inspect(photograph: Photograph) -> Inspection:
    def problem(subject: str, error: PictureError) -> Problem:
        return Problem(photograph.listed_in, f"{subject} {error.what}", error.cure, photograph.row)

    try:
        pixels = read_photograph(photograph.file)
    except PictureError as error:
        return Inspection(problems=[problem(f"the photograph {photograph.file}", error)])
    inspection = Inspection(
        f"{pixels.shape}{hashlib.sha256(pixels.data).hexdigest()}",
        vessel_pattern(pixels),
        pixels.shape[:2],
        read_tags(photograph.file) if is_dicom(photograph.file) else None,
    )
    for column, file in (("disc_mask", photograph.disc_mask), ("cup_mask", photograph.cup_mask)):
        try:
            # An eye can lack a cup, but not a disc.
            if file is not None and not read_mask(file, photograph.file).any() and column == "disc_mask":
                raise PictureError("marks nothing", "Draw the disc in it, or leave the cell empty")
        except PictureError as error:
            inspection.problems.append(problem(f"the {column} {file}", error))
    return inspection
