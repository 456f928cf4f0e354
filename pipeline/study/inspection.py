"""Open every photograph and mask once, so that no file fails hours into a run."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from pipeline.core.arrays import Flags, Pixels
from pipeline.core.cache import digest
from pipeline.core.problems import Findings, Problem, counted
from pipeline.core.threads import in_threads
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import read_tags
from pipeline.imaging.discs import largest_blob
from pipeline.imaging.plausibility import disc_fault, photograph_fault
from pipeline.imaging.reading import PictureError, read_mask, read_photograph, read_reduced
from pipeline.imaging.vessels import has_few_vessels, vessel_pattern
from pipeline.study.files import files_digest, unchanged
from pipeline.study.known_inspections import Inspection, KnownInspections
from pipeline.study.photographs import Photograph

MOST_NAMED = 20
LEAST_DECODED_SIDE = 256  # of a JPEG, of which no check needs more


def inspect_files(
    photographs: Collection[Photograph], tick: Callable[[], None], known: KnownInspections | None = None
) -> dict[str, Inspection]:
    """By image id. Also fills in each photograph's size, and the cup-to-disc ratio of its masks.

    Files in `known` are not decoded again, and new ones join it.
    """
    known = known or KnownInspections()

    def key(photograph: Photograph) -> str:
        return digest(photograph.digest, photograph.cropped)

    def inspect(photograph: Photograph) -> Inspection:
        photograph.digest = files_digest(photograph)
        if found := known.get(key(photograph)):
            return found
        with unchanged(photograph):
            return _inspect(photograph)

    inspections = {}
    for photograph, inspection in zip(photographs, in_threads(inspect, photographs), strict=True):
        inspections[photograph.id] = known.add(key(photograph), inspection)
        photograph.height, photograph.width = inspection.shape
        photograph.mask_ratio = inspection.mask_ratio
        tick()
    return inspections


def fingerprint(pixels: Pixels) -> str:
    return f"{pixels.shape}{hashlib.sha256(pixels.data).hexdigest()}"


def warn_of_implausible_files(
    photographs: Mapping[str, Photograph], inspections: Mapping[str, Inspection], findings: Findings
) -> None:
    odd_photographs, odd_discs = defaultdict(list), defaultdict(list)
    for image_id, inspection in inspections.items():
        photograph = photographs[image_id]
        if inspection.photograph_fault:
            odd_photographs[inspection.photograph_fault].append(photograph.name)
        if inspection.disc_fault and photograph.disc_mask:
            odd_discs[inspection.disc_fault].append(f"{photograph.disc_mask.name} (of {photograph.name})")
    if faint := [photographs[key].name for key, inspection in inspections.items() if inspection.few_vessels]:
        findings.warn(
            f"Too few vessels show on {counted(len(faint), 'photograph')} to match any but an exact copy.",
            faint,
            MOST_NAMED,
            kind=Kind.COPIES,
        )
    if grey := [photographs[image_id].name for image_id, found in inspections.items() if found.untagged_grey]:
        findings.warn(
            f"No colour in {counted(len(grey), 'DICOM file')} with the tags of a colour photograph. Each is used as it "
            "is: remove any that is an infrared, red-free or autofluorescence image.",
            grey,
            MOST_NAMED,
            kind=Kind.DOUBTFUL_FILES,
        )
    for faults, noun, what in ((odd_photographs, "photograph", "a fundus"), (odd_discs, "disc mask", "an optic disc")):
        for fault, names in faults.items():
            findings.warn(
                f"{counted(len(names), noun)} cannot show {what}, being {fault}. Each is used as it is, so look at it.",
                names,
                MOST_NAMED,
                kind=Kind.DOUBTFUL_FILES,
            )


def _inspect(photograph: Photograph) -> Inspection:
    def problem(subject: str, error: PictureError) -> Problem:
        return Problem(photograph.listed_in, f"{subject} {error.what}", error.cure, photograph.row)

    try:
        pixels, shape = read_reduced(photograph.file, LEAST_DECODED_SIDE)
        pattern = vessel_pattern(pixels)
        # Without vessels to match, only all its pixels can show that it is a copy of a file in another format.
        few_vessels, reduced = has_few_vessels(pattern), pixels.shape[:2] != shape
        compared = read_photograph(photograph.file) if few_vessels and reduced else pixels
    except PictureError as error:
        return Inspection(problems=[problem(f"the photograph {photograph.file}", error)])
    tags = read_tags(photograph.file)
    inspection = Inspection(
        f"{shape}{fingerprint(compared)}",
        pattern,
        shape,
        bool(tags and not tags.kind and (pixels[::4, ::4, 1:] == pixels[::4, ::4, :1]).all()),
        photograph_fault(pixels),
        few_vessels,
    )
    masks: dict[str, Flags] = {}
    for column, file in (("disc_mask", photograph.disc_mask), ("cup_mask", photograph.cup_mask)):
        try:
            if file is not None:
                masks[column] = read_mask(file, photograph.file)
                if column == "disc_mask" and not masks[column].any():  # An eye can lack a cup, but not a disc.
                    raise PictureError("marks nothing", "Draw the disc in it, or leave the cell empty")
        except PictureError as error:
            inspection.problems.append(problem(f"the {column} {file}", error))
    if "disc_mask" in masks and not inspection.problems:
        inspection.disc_fault = disc_fault(masks["disc_mask"], masks.get("cup_mask"), pixels, photograph.cropped)
        if "cup_mask" in masks and not inspection.disc_fault:
            inspection.mask_ratio = _vertical_ratio(masks["disc_mask"], masks["cup_mask"])
    return inspection


def _vertical_ratio(disc: Flags, cup: Flags) -> float | None:
    """None for a cup as high as its disc, as when one file with both outlines is named in both columns."""
    # As shares of each mask's height, since their scales may differ.
    disc_height, cup_height = (largest_blob(mask).any(axis=1).mean() for mask in (disc, cup))
    return float(cup_height / disc_height) if cup_height < disc_height else None
