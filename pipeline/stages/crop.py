"""Crop every photograph to its disc, and keep a display-sized copy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.arrays import Flags, Pixels
from pipeline.imaging.discs import crop_window, enclosing_circle, largest_blob, resize_mask
from pipeline.imaging.quality import measure_quality
from pipeline.imaging.windows import Window, cut, cut_mask, lit_window, resized, shrink
from pipeline.learning.disc_finding import find_discs
from pipeline.problems import counted, some_of
from pipeline.stages.segment import Cropper
from pipeline.stages.workshop import Model, Workshop
from pipeline.stats.overlap import overlap
from pipeline.store.blobs import jpeg, mask_of, pixels_of, png
from pipeline.store.results import Row
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.threads import in_threads
from pipeline.vocabulary import SEGMENTATION, TEST, VALIDATION, DiscOrigin, Framing

DISPLAY_SIDE = 640
DISPLAY_CROP_SIDE = 256
PICTURES_AT_ONCE = 256


@dataclass(frozen=True)
class Crop:
    pixels: Pixels  # at the classifier's input size
    picture: bytes  # as it is shown
    disc_png: bytes | None  # None where there is no disc to trust
    framing: Framing
    origin: DiscOrigin
    window: Window
    field_of_view: float | None  # in disc diameters
    photograph_digest: str

    @property
    def disc(self) -> Flags | None:
        return None if self.disc_png is None else mask_of(self.disc_png)

    @property
    def identity(self) -> object:
        return self.photograph_digest, self.window

    @classmethod
    def stored(cls, row: Row) -> Self:
        """From an earlier run's `crops` table."""
        window, about = (
            Window(row["x"], row["y"], row["side"]),
            (Framing(row["framing"]), DiscOrigin(row["disc_origin"])),
        )
        return cls(np.empty((0, 0, 3), np.uint8), row["picture"], row["disc"], *about, window, None, "")

    def shown(self, size: int) -> Pixels:
        """From the display JPEG, which is for measuring quality and colour, and not for a network."""
        return resized(pixels_of(self.picture), size)

    def row(self, image_id: str) -> Row:
        about = {"image_id": image_id, "framing": self.framing.value, "disc_origin": self.origin.value}
        window = {"x": self.window.left, "y": self.window.top, "side": self.window.side}
        return about | window | {"picture": self.picture, "disc": self.disc_png}

    def quality(self, image_id: str) -> Row:
        """A whole field is nothing like a crop, so it is not measured, and a crop does not show its field."""
        measured = {} if self.framing == Framing.WHOLE else vars(measure_quality(pixels_of(self.picture)))
        return {
            "image_id": image_id,
            "field_of_view": self.field_of_view if self.framing == Framing.DISC else None,
        } | measured


def crops_at(size: int, members: Sequence[Photograph], crops: Mapping[str, Crop]) -> list[Pixels]:
    """What a network of that input size is shown. For any size but the classifiers', it is cut from the file again."""

    def one(member: Photograph) -> Pixels:
        found = crops[member.id]
        return found.pixels if len(found.pixels) == size else cut(photograph_of(member), found.window, size)

    return list(in_threads(one, members))


def crop(shop: Workshop, study: Study, cropper: Cropper | None) -> dict[str, Crop]:
    if cropper:
        _check_on_crops(shop, study, cropper)
    used = {use.image_id for use in study.splits}
    readable = [each for each in study.photographs.values() if each.readable]
    model, trusted = cropper.model if cropper else None, trust(shop, study.photographs.values())
    crops = {member.id: found for member, found in crop_and_store(shop, readable, used, model, trusted)}
    warn_of_lost_discs(
        shop, (each for each in readable if each.id in crops and crops[each.id].origin == DiscOrigin.NOT_FOUND)
    )
    return crops


def crop_and_store(
    shop: Workshop, members: Sequence[Photograph], used: set[str], cropper: Model | None, trusted: Mapping[bool, bool]
) -> Iterator[tuple[Photograph, Crop]]:
    """Pictures go straight into the database. Only photographs that are `used` are cropped."""

    def work(chunk: Sequence[Photograph]) -> list[tuple[Row, Crop | None]]:
        ids = [member.id for member in chunk]
        pixels = dict(zip(ids, in_threads(photograph_of, chunk), strict=True))
        given = {member.id: disc_of(member) for member in chunk if member.disc_mask}
        crops = crops_of(shop, [member for member in chunk if member.id in used], pixels, given, cropper)

        def pictures(key: str) -> Row:
            mask = png(given[key]) if key in given else None
            return {"photograph": jpeg(shrink(pixels[key], DISPLAY_SIDE)), "disc_mask": mask}

        return list(zip(in_threads(pictures, ids), map(crops.get, ids), strict=True))

    def of_member(member: Photograph) -> object:
        by_cropper = cropper and not member.disc_mask and cropper.digest
        return member.digest, member.cropped, member.id in used, by_cropper

    inputs = shop.settings.crop, shop.settings.classification.size
    waiting: dict[str, list[Row]] = {"pictures": [], "crops": []}
    for member, (picture, found) in shop.each("Cropping to the disc", "crops", members, inputs, work, of_member):
        waiting["pictures"].append({"image_id": member.id, **picture})
        if found:
            if found.origin == DiscOrigin.PREDICTED and not trusted[member.cropped]:
                found = replace(found, disc_png=None, origin=DiscOrigin.UNTRUSTED)
            waiting["crops"].append(found.row(member.id))
            shop.results.add("quality", [found.quality(member.id)])
            yield member, found
        if len(waiting["pictures"]) == PICTURES_AT_ONCE:
            shop.draft.add(waiting)
            waiting = {table: [] for table in waiting}
    shop.draft.add(waiting)


def crops_of(
    shop: Workshop,
    members: Sequence[Photograph],
    pixels: Mapping[str, Pixels],
    given: Mapping[str, Flags],
    cropper: Model | None,
) -> dict[str, Crop]:
    """By the given mask, and by the cropper's disc where there is none."""
    discs: dict[str, tuple[Flags | None, DiscOrigin]] = {
        key: (largest_blob(resize_mask(mask, pixels[key].shape)), DiscOrigin.GIVEN) for key, mask in given.items()
    }
    if cropper and (unmasked := [member for member in members if member.id not in given]):
        photographs = [(pixels[member.id], member.cropped) for member in unmasked]
        outlines = find_discs(shop.segmenter(cropper), photographs, shop.compute, careful=False)
        masks = in_threads(lambda found: found.mask(found.frame) if found else None, outlines)
        for member, mask in zip(unmasked, masks, strict=True):
            lost = mask is None or not mask.any()
            discs[member.id] = (None, DiscOrigin.NOT_FOUND) if lost else (mask, DiscOrigin.PREDICTED)
    nothing = None, DiscOrigin.NO_SEGMENTER
    crops = in_threads(lambda each: _cut(shop, each, pixels[each.id], *discs.get(each.id, nothing)), members)
    return {member.id: each for member, each in zip(members, crops, strict=True)}


def frame(shop: Workshop, photograph: Photograph, pixels: Pixels, mask: Flags | None) -> tuple[Window, Framing]:
    if photograph.cropped:
        return Window.whole(pixels.shape), Framing.AS_GIVEN
    disc = None if mask is None else enclosing_circle(mask)
    if disc is None:
        return lit_window(pixels), Framing.WHOLE
    return crop_window(disc, shop.settings.crop), Framing.DISC


def trust(shop: Workshop, photographs: Iterable[Photograph]) -> dict[bool, bool]:
    """Whether the cropper's discs are good enough to judge attention by, on whole photographs and on crops."""
    meta = shop.results.meta
    relied_on = {each.cropped for each in photographs if not each.disc_mask}
    trusted = {}
    for cropped, kind, key in (
        (False, "whole photographs", "cropper_validation_iou"),
        (True, "crops", "cropper_crop_iou"),
    ):
        trusted[cropped] = key in meta and float(meta[key]) >= shop.settings.crop.trusted_iou
        if key in meta and cropped in relied_on and not trusted[cropped]:
            shop.results.warn(
                f"The best segmenter, {meta['cropper']}, reaches a validation IoU of only {float(meta[key]):.2f} on "
                f"{kind}, so its discs there give no attention measures"
                f"{'' if cropped else ', and its crops may be poor'}."
            )
    return trusted


def disc_origins(crops: Mapping[str, Crop]) -> dict[str, DiscOrigin]:
    """Where each crop's window came from. That of a photograph which arrived cropped was given."""
    return {key: DiscOrigin.GIVEN if each.framing == Framing.AS_GIVEN else each.origin for key, each in crops.items()}


def warn_of_lost_discs(shop: Workshop, lost: Iterable[Photograph]) -> None:
    counts = Counter((photograph.cropped, photograph.source) for photograph in lost)
    for cropped, fate in ((False, "They are classified whole"), (True, "They are classified as they arrived")):
        if own := {source: count for (kind, source), count in sorted(counts.items()) if kind == cropped}:
            sources = some_of(f"{source} {count:,}" for source, count in own.items())
            what = counted(sum(own.values()), "crop" if cropped else "photograph")
            shop.results.warn(f"No disc was found on {what} ({sources}). {fate}, and have no attention measures.")


def _cut(shop: Workshop, photograph: Photograph, pixels: Pixels, mask: Flags | None, origin: DiscOrigin) -> Crop:
    size = shop.settings.classification.size
    window, framing = frame(shop, photograph, pixels, mask)
    disc = None if mask is None else enclosing_circle(mask)
    return Crop(
        cut(pixels, window, size),
        jpeg(cut(pixels, window, DISPLAY_CROP_SIDE)),
        None if mask is None else png(cut_mask(mask, window, size)),
        framing,
        origin,
        window,
        lit_window(pixels).side / (2 * disc.radius) if disc else None,
        photograph.digest,
    )


def _check_on_crops(shop: Workshop, study: Study, cropper: Cropper) -> None:
    """Crop by the true mask, and hand the segmenter that crop alone, as if it had arrived so.

    Validation photographs decide whether to trust it there. The test photographs' crops are only reported.
    """

    def work(chunk: Sequence[Photograph]) -> list[float]:
        views, truths = [], []
        for member in chunk:
            pixels = photograph_of(member)
            mask = resize_mask(disc_of(member), pixels.shape)
            window, _ = frame(shop, member, pixels, mask)
            views.append((cut(pixels, window, window.side), True))
            truths.append(cut_mask(mask, window, window.side))
        outlines = find_discs(shop.segmenter(cropper.model), views, shop.compute, careful=False)
        pairs = zip(truths, outlines, strict=True)
        return [overlap(truth, found.mask(truth.shape)).iou if found else 0.0 for truth, found in pairs]

    held_out, name = study.members(SEGMENTATION, splits=(VALIDATION, TEST)), cropper.model.name
    inputs = cropper.model.digest, shop.settings.crop
    ious = {member.id: iou for member, iou in shop.each("Testing on crops", "crop checks", held_out, inputs, work)}
    shop.results.add("crop_checks", ({"model": name, "image_id": key, "iou": iou} for key, iou in ious.items()))
    on_crops = float(np.mean([ious[member.id] for member in study.members(SEGMENTATION, splits=(VALIDATION,))]))
    shop.results.note(cropper=name, cropper_validation_iou=cropper.validation_iou, cropper_crop_iou=on_crops)
