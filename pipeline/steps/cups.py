"""Measure the cup on photographs that are decoded already, and keep the segmenter that did it with the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from pipeline.core.arrays import Floats, Pixels
from pipeline.core.cache import digest
from pipeline.core.vocabulary import Disc, Framing
from pipeline.imaging.windows import Circle, cut, resized
from pipeline.learning.compute import Compute
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE, CupMeasurement, measure_cups
from pipeline.learning.finder import FINDER_FILE, built_in_finder
from pipeline.learning.inference import outline_logits
from pipeline.learning.models import DiscSegmenter, Runtime, StoredSegmenter
from pipeline.steps.crops import Crop, Cup, CupOutlines
from pipeline.steps.discs import DiscCheck, checked_outlines
from pipeline.store.blobs import png
from pipeline.store.tables import Tables
from pipeline.study.checks.training_data import CUP_SEGMENTERS_SETS, public_set_of
from pipeline.study.photographs import Photograph

OUTLINE_SIDE = 192  # of the stored masks


class Decoded(NamedTuple):
    photograph: Photograph
    pixels: Pixels
    crop: Crop


class CupMeasurer(Protocol):
    @property
    def digest(self) -> str: ...

    def measure(self, photographs: Sequence[Decoded], cropped_by: DiscSegmenter | None) -> list[Cup | None]:
        """None for a photograph that shows no disc. `cropped_by` found the discs of the crops that have no mask."""

    def learnt_from(self, photograph: Photograph) -> bool: ...


@dataclass(frozen=True)
class BuiltInCups:
    """The package's cup segmenter, on an expert's disc or else on the finder's.

    A study's own segmenter never places it, so that the ratio does not fail on the cameras where that one does.
    """

    segmenter: StoredSegmenter
    finder: DiscSegmenter

    @cached_property
    def digest(self) -> str:
        return digest(self.segmenter.digest, self.finder.digest)

    def learnt_from(self, photograph: Photograph) -> bool:
        return public_set_of(photograph, CUP_SEGMENTERS_SETS) is not None

    def measure(self, photographs: Sequence[Decoded], cropped_by: DiscSegmenter | None) -> list[Cup | None]:
        by_finder = cropped_by is not None and cropped_by.digest == self.finder.digest
        discs = {
            photograph.id: (crop.circle, crop.check)
            for photograph, _, crop in photographs
            if crop.check and (not photograph.model_labelled_mask if crop.check.disc == Disc.GIVEN else by_finder)
        }
        if others := [decoded for decoded in photographs if decoded.photograph.id not in discs]:
            pictures = [(decoded.pixels, decoded.photograph.cropped) for decoded in others]
            for decoded, (outline, check) in zip(others, checked_outlines(self.finder, pictures, False), strict=True):
                discs[decoded.photograph.id] = outline.circle() if outline else None, check
        located = [(pixels, *discs[photograph.id]) for photograph, pixels, _ in photographs]
        return [
            _cup(measured, check) if measured else None
            for measured, (_, _, check) in zip(self.measure_at(located), located, strict=True)
        ]

    def measure_at(self, located: Sequence[tuple[Pixels, Circle | None, DiscCheck]]) -> list[CupMeasurement | None]:
        """Each photograph comes with the circle around its disc, and the check of that disc."""
        with_disc = {
            index: (pixels, circle)
            for index, (pixels, circle, check) in enumerate(located)
            if circle and check.shows_disc
        }
        if not with_disc:
            return [None] * len(located)
        measured = measure_cups(self.segmenter.network(), list(with_disc.values()), self.segmenter.runtime.compute)
        by_index = dict(zip(with_disc, measured, strict=True))
        return [by_index.get(index) for index in range(len(located))]


def built_in_cups(compute: Compute, file: Path = CUP_SEGMENTER_FILE, finder: Path = FINDER_FILE) -> BuiltInCups:
    """The files are a run's own copies, where the run is to measure as it did."""
    runtime = Runtime(compute, most_loaded=2)  # In the run's, these would displace the segmenter that crops.
    return BuiltInCups(StoredSegmenter("the built-in cup segmenter", file, runtime), built_in_finder(runtime, finder))


def is_doubtful(measured: CupMeasurement, check: DiscCheck) -> bool:
    """A cup is also doubtful where its disc is, or where the photograph is judged ungradable."""
    return measured.doubtful or check.disc == Disc.DOUBTFUL or check.ungradable is not None


def _cup(measured: CupMeasurement, check: DiscCheck) -> Cup:
    masks = (png(resized(outline.logits, OUTLINE_SIDE) > 0) for outline in (measured.disc, measured.cup))
    return Cup(
        measured.vertical_ratio,
        measured.rim_to_disc,
        is_doubtful(measured, check),
        CupOutlines(measured.disc.window, *masks),
    )


class StudyTrainedCups(StoredSegmenter):
    """The cup segmenter that a run of an earlier release trained and stored. It reads the classifiers' crop."""

    def learnt_from(self, photograph: Photograph) -> bool:
        return False  # Its training patients are known to `score`, which stores no ratio for them.

    def measure(self, photographs: Sequence[Decoded], cropped_by: DiscSegmenter | None) -> list[Cup | None]:
        if not photographs:
            return []
        network = self.network()
        views = np.stack([cut(pixels, crop.window, network.recipe.size) for _, pixels, crop in photographs])
        ratios = _ratios_of_heights(outline_logits(network, views, self.runtime.compute))
        return [
            None if decoded.crop.framing == Framing.WHOLE or np.isnan(ratio) else Cup(float(ratio))
            for decoded, ratio in zip(photographs, ratios, strict=True)
        ]


def _ratios_of_heights(logits: Floats) -> Floats:
    """As those runs measured it, since their remedies were fitted to these very values."""
    disc, cup = expit(3 * logits).sum(axis=2).max(axis=2).T
    return np.where(disc > 0.1 * logits.shape[2], np.minimum(cup / np.maximum(disc, 1), 1), np.nan)


def cup_ratio_rows(members: Sequence[Photograph], crops: Mapping[str, Crop]) -> Tables:
    return Tables(
        cup_ratios=(
            {**cup.row(member.id), "mask_ratio": None if member.model_labelled_mask else member.mask_ratio}
            for member in members
            if member.id in crops and (cup := crops[member.id].cup)
        )
    )
