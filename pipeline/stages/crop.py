"""Crop every photograph to its disc, and keep a display-sized copy."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Flags, Pixels
from pipeline.imaging.discs import crop_window, enclosing_circle, largest_blob, resize_mask
from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.imaging.windows import Window, cut, cut_mask, lit_window, shrink
from pipeline.learning.disc_finding import find_disc
from pipeline.problems import counted, some_of
from pipeline.stages.segment import Cropper
from pipeline.stages.workshop import Workshop
from pipeline.stats.overlap import overlap
from pipeline.store.blobs import jpeg, png
from pipeline.study.photographs import Photograph
from pipeline.vocabulary import SEGMENTATION, TEST, VALIDATION, DiscOrigin, Framing

DISPLAY_SIDE = 640
DISPLAY_CROP_SIDE = 256


@dataclass(frozen=True)
class Crop:
    pixels: Pixels  # at the classifier's input size
    disc: Flags | None  # None where there is no disc to trust
    framing: Framing


def crop(shop: Workshop, cropper: Cropper | None) -> dict[str, Crop]:
    trusted = _trust(shop, cropper) if cropper else {}
    size = shop.study.settings.classification.size
    used = {use.image_id for use in shop.study.splits}
    readable = [photograph for photograph in shop.study.photographs.values() if photograph.readable]
    crops = {}
    lost: list[Photograph] = []
    with shop.progress.task("Cropping to the disc", len(readable)) as tick:
        for photograph in readable:
            pixels = read_photograph(photograph.file)
            given = read_mask(photograph.disc_mask, photograph.file) if photograph.disc_mask else None
            picture = {
                "photograph": jpeg(shrink(pixels, DISPLAY_SIDE)),
                "disc_mask": None if given is None else png(given),
            }
            shop.results.add("pictures", [{"image_id": photograph.id} | picture])
            if photograph.id in used:
                mask, origin = _disc(shop, photograph, pixels, given, cropper)
                window, framing = _frame(shop, photograph, pixels, mask)
                if origin == DiscOrigin.PREDICTED and not trusted[photograph.cropped]:
                    mask, origin = None, DiscOrigin.UNTRUSTED
                if origin == DiscOrigin.NOT_FOUND:
                    lost.append(photograph)
                disc = None if mask is None else cut_mask(mask, window, size)
                crops[photograph.id] = Crop(cut(pixels, window, size), disc, framing)
                row = {"image_id": photograph.id, "framing": framing.value, "disc_origin": origin.value}
                shown = {
                    "picture": jpeg(cut(pixels, window, DISPLAY_CROP_SIDE)),
                    "disc": None if disc is None else png(disc),
                }
                shop.results.add("crops", [row | {"x": window.left, "y": window.top, "side": window.side} | shown])
            tick()
    _warn_of_lost_discs(shop, lost)
    return crops


def _disc(
    shop: Workshop, photograph: Photograph, pixels: Pixels, given: Flags | None, cropper: Cropper | None
) -> tuple[Flags | None, DiscOrigin]:
    if given is not None:
        return largest_blob(resize_mask(given, pixels.shape)), DiscOrigin.GIVEN
    if cropper is None:
        return None, DiscOrigin.NO_SEGMENTER
    outline = find_disc(cropper.network, pixels, shop.compute, photograph.cropped)
    if outline is None or not (mask := outline.mask(pixels.shape)).any():
        return None, DiscOrigin.NOT_FOUND
    return mask, DiscOrigin.PREDICTED


def _frame(shop: Workshop, photograph: Photograph, pixels: Pixels, mask: Flags | None) -> tuple[Window, Framing]:
    if photograph.cropped:
        return Window.whole(pixels.shape), Framing.AS_GIVEN
    disc = None if mask is None else enclosing_circle(mask)
    if disc is None:
        return lit_window(pixels), Framing.WHOLE
    return crop_window(disc, shop.study.settings.crop), Framing.DISC


def _trust(shop: Workshop, cropper: Cropper) -> dict[bool, bool]:
    """Whether the cropper's discs are good enough to judge attention by, on whole photographs and on crops.

    Validation photographs decide. The test photographs' crops are scored too, but only to be reported.
    """
    study = shop.study
    ious = {
        split: [_crop_iou(shop, cropper, member) for member in study.members(SEGMENTATION, splits=(split,))]
        for split in (VALIDATION, TEST)
    }
    on_crops = float(np.mean(ious[VALIDATION]))
    shop.results.note(cropper=cropper.model, cropper_validation_iou=cropper.validation_iou, cropper_crop_iou=on_crops)
    trusted = {}
    for cropped, kind, iou in ((False, "whole photographs", cropper.validation_iou), (True, "crops", on_crops)):
        trusted[cropped] = iou >= study.settings.crop.trusted_iou
        relied_on = any(each.cropped == cropped and not each.disc_mask for each in study.photographs.values())
        if relied_on and not trusted[cropped]:
            shop.results.warn(
                f"The best segmenter, {cropper.model}, reaches a validation IoU of only {iou:.2f} on {kind}, so its "
                f"discs there give no attention measures{'' if cropped else ', and its crops may be poor'}."
            )
    return trusted


def _crop_iou(shop: Workshop, cropper: Cropper, member: Photograph) -> float:
    """Crop by the true mask, and hand the segmenter that crop alone, as if it had arrived so."""
    assert member.disc_mask is not None
    pixels = read_photograph(member.file)
    mask = resize_mask(read_mask(member.disc_mask, member.file), pixels.shape)
    window, _ = _frame(shop, member, pixels, mask)
    truth = cut_mask(mask, window, window.side)
    outline = find_disc(cropper.network, cut(pixels, window, window.side), shop.compute, cropped=True)
    iou = 0.0 if outline is None else overlap(truth, outline.mask(truth.shape)).iou
    shop.results.add("crop_checks", [{"model": cropper.model, "image_id": member.id, "iou": iou}])
    return iou


def _warn_of_lost_discs(shop: Workshop, lost: list[Photograph]) -> None:
    for cropped, fate in ((False, "They are classified whole"), (True, "They are classified as they arrived")):
        if counts := Counter(photograph.source for photograph in lost if photograph.cropped == cropped):
            sources = some_of(f"{source} {count:,}" for source, count in sorted(counts.items()))
            what = counted(counts.total(), "crop" if cropped else "photograph")
            shop.results.warn(f"No disc was found on {what} ({sources}). {fate}, and have no attention measures.")
