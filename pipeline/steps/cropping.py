"""Crop every photograph to its disc, and keep a display-sized copy."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from pipeline.core.arrays import Flags, Pixels, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import DiscOrigin
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.discs import largest_blob, resize_mask
from pipeline.imaging.windows import shrink_quickly
from pipeline.learning.models import DiscSegmenter
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, cut_crop
from pipeline.steps.cups import CupMeasurer, Decoded, cup_ratio_rows
from pipeline.steps.discs import checked_outlines, doubts, given_disc
from pipeline.steps.segmentation import Cropper
from pipeline.store.blobs import jpeg, png
from pipeline.store.tables import Tables, warnings
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph

DISPLAY_SIDE = 640
WRITTEN_AT_ONCE = 256


def crop(
    context: RunContext,
    members: Sequence[Photograph],
    used: Collection[str],
    cropper: Cropper | None,
    write: Callable[[Tables], None],
    cups: CupMeasurer | None = None,
) -> tuple[dict[str, Crop], Tables]:
    """The crops of the members that are `used`, with their quality and, given `cups`, their cups.

    All pictures and outlines go to `write`, to spare memory.
    """
    segmenter = cropper.model if cropper else None

    def work(chunk: Sequence[Photograph]) -> list[tuple[Row, Crop | None]]:
        ids = [member.id for member in chunk]
        pixels = dict(zip(ids, in_threads(photograph_of, chunk), strict=True))
        given = {member.id: disc_of(member) for member in chunk if member.disc_mask}
        found = crops_of(context, [member for member in chunk if member.id in used], pixels, given, segmenter, cups)

        def shown(key: str) -> Row:
            mask = png(given[key]) if key in given else None
            return {"photograph": jpeg(shrink_quickly(pixels[key], DISPLAY_SIDE)), "disc_mask": mask}

        return list(zip(in_threads(shown, ids), map(found.get, ids), strict=True))

    def key(member: Photograph) -> object:
        by_segmenter = segmenter and not member.disc_mask and segmenter.digest
        return member.digest, member.cropped, member.model_labelled_mask, member.id in used, by_segmenter

    settings = context.settings
    crops: dict[str, Crop] = {}
    waiting: list[Tables] = []
    inputs = settings.crop, settings.classification.size, cups and cups.digest
    answers = context.in_chunks("Cropping to the disc", "crops", members, inputs, work, key, side_by_side=True)
    for member, (picture, found) in answers:
        if (
            found
            and cropper
            and found.origin == DiscOrigin.PREDICTED
            and not cropper.is_trusted(member.cropped, settings.crop)
        ):
            found = replace(found, disc_png=None, origin=DiscOrigin.UNTRUSTED)
        outlines = []
        if found and found.cup and cups:
            outlines = [found.cup.outlines.row(member.id)] if found.cup.outlines else []
            found = replace(found, cup=replace(found.cup, outlines=None, learnt_from=cups.learnt_from(member)))
        if found:
            crops[member.id] = found
        crop_rows = [found.row(member.id)] if found else []
        waiting.append(Tables(pictures=[{"image_id": member.id, **picture}], crops=crop_rows, cup_outlines=outlines))
        if len(waiting) == WRITTEN_AT_ONCE:
            write(Tables.joined(waiting))
            waiting = []
    write(Tables.joined(waiting))
    return crops, cup_ratio_rows(members, crops) + Tables(
        quality=in_threads(lambda image_id: crops[image_id].quality(image_id), crops),
        disc_checks=(crop.check.row(image_id) for image_id, crop in crops.items() if crop.check),
    )


def crops_of(
    context: RunContext,
    members: Sequence[Photograph],
    pixels: Mapping[str, Pixels],
    given: Mapping[str, Flags],
    segmenter: DiscSegmenter | None,
    cups: CupMeasurer | None = None,
) -> dict[str, Crop]:
    """By the given mask, and by the segmenter's disc where there is none."""
    unmasked = [member for member in members if member.id not in given] if segmenter else []
    photographs = [(pixels[member.id], member.cropped) for member in unmasked]
    outlined = checked_outlines(segmenter, photographs, careful=False) if segmenter and unmasked else []
    found = {member.id: pair for member, pair in zip(unmasked, outlined, strict=True)}

    def cropped(member: Photograph) -> Crop:
        photograph, (outline, check) = pixels[member.id], found.get(member.id, (None, None))
        mask = outline.mask(photograph.shape) if outline else None
        if member.id in given:
            mask = largest_blob(resize_mask(given[member.id], photograph.shape))
            check = given_disc(photograph, mask)
        return cut_crop(member, photograph, mask, check, context.settings)

    crops = list(in_threads(cropped, members))
    if cups:
        decoded = [Decoded(member, pixels[member.id], crop) for member, crop in zip(members, crops, strict=True)]
        crops = [replace(crop, cup=cup) for crop, cup in zip(crops, cups.measure(decoded, segmenter), strict=True)]
    return {member.id: crop for member, crop in zip(members, crops, strict=True)}


def crop_warnings(
    context: RunContext, members: Collection[Photograph], crops: Mapping[str, Crop], cropper: Cropper | None
) -> Tables:
    """Warnings of a segmenter that validated poorly, of discs that are doubtful or were not found, and of ungradable
    photographs.
    """
    notes = doubts(members, {key: crop.check for key, crop in crops.items() if crop.check})
    if cropper is None:
        return warnings(*notes, kind=Kind.CROPS)
    unmasked = [member for member in members if not member.disc_mask]
    for cropped, kind in ((False, "whole photographs"), (True, "crops")):
        if any(member.cropped == cropped for member in unmasked) and not cropper.is_trusted(
            cropped, context.settings.crop
        ):
            notes.append(
                f"The best segmenter, {cropper.model.name}, reaches a validation IoU of only "
                f"{cropper.iou(cropped):.2f} on {kind}, so its discs there give no attention measures"
                f"{'' if cropped else ', and its crops may be poor'}."
            )
    lost = Counter(
        (member.cropped, member.source)
        for member in unmasked
        if member.id in crops and crops[member.id].origin == DiscOrigin.NOT_FOUND
    )
    for cropped, fate in ((False, "They are classified whole"), (True, "They are classified as they arrived")):
        if by_source := {source: count for (arrived, source), count in sorted(lost.items()) if arrived == cropped}:
            sources = some_of(f"{source} {count:,}" for source, count in by_source.items())
            what = counted(sum(by_source.values()), "crop" if cropped else "photograph")
            notes.append(f"No disc was found on {what} ({sources}). {fate}, and have no attention measures.")
    return warnings(*notes, kind=Kind.CROPS)
