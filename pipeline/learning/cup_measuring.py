"""The cup segmenter that ships in the package. docs/cup-segmenter.md is its model card, and scripts/cups made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.cups import rim_to_disc_ratio, vertical_ratio, without_black, without_specks
from pipeline.imaging.windows import Circle, Window, cut
from pipeline.learning.compute import Compute
from pipeline.learning.disc_finding import Outline
from pipeline.learning.inference import outline_logits
from pipeline.learning.networks import Segmenter

CUP_SEGMENTER_FILE = Path(__file__).with_name("cup_segmenter.safetensors")
CUP_ZOOM = 1.3  # the half-side of the network's view, in disc radii
SMALLEST_DISC = 0.25  # as a share of the circle that the disc was said to fill
EDGE_LOGIT = 1.1  # a probability of 0.75; its negative is one of 0.25
MOST_UNCERTAINTY = 0.08


@dataclass(frozen=True)
class CupMeasurement:
    """Model-labelled outlines of one disc and its cup, and the ratios between them."""

    disc: Outline
    cup: Outline
    vertical_ratio: float
    rim_to_disc: float
    uncertainty: float  # of the vertical ratio: how far it moves between mirror images, or across the cup's soft edge

    @property
    def doubtful(self) -> bool:
        return self.uncertainty > MOST_UNCERTAINTY


def measure_cups(
    network: Segmenter, photographs: Sequence[tuple[Pixels, Circle]], compute: Compute
) -> list[CupMeasurement | None]:
    """Each photograph or crop comes with the circle around its disc. None where the network sees no disc there."""
    if not photographs:
        return []
    windows = [disc.window(CUP_ZOOM) for _, disc in photographs]
    size = network.recipe.size
    views = np.stack(
        [without_black(cut(pixels, window, size)) for (pixels, _), window in zip(photographs, windows, strict=True)]
    )
    as_it_is = outline_logits(network, views, compute)
    mirrored = outline_logits(network, views[:, :, ::-1], compute)[..., ::-1]
    return [
        _measurement(looks, window, pixels.shape)
        for looks, window, (pixels, _) in zip(np.stack([as_it_is, mirrored], axis=1), windows, photographs, strict=True)
    ]


def _measurement(looks: Floats, window: Window, frame: tuple[int, ...]) -> CupMeasurement | None:
    """`looks` holds logits by mirror image, output, row and column."""
    logits = looks.mean(axis=0)
    disc, cup = _disc_and_cup(*logits)
    if (disc > 0).mean() < SMALLEST_DISC * np.pi / (2 * CUP_ZOOM) ** 2:
        return None
    between_looks = np.ptp([vertical_ratio(*_disc_and_cup(*look)) for look in looks])
    across_edge = np.ptp([vertical_ratio(*_disc_and_cup(disc, logits[1] + way * EDGE_LOGIT)) for way in (-1, 1)])
    return CupMeasurement(
        Outline(disc, window, frame),
        Outline(cup, window, frame),
        vertical_ratio(disc, cup),
        rim_to_disc_ratio(disc, cup),
        float(max(between_looks, across_edge)),
    )


def _disc_and_cup(disc: Floats, cup: Floats) -> tuple[Floats, Floats]:
    """One disc, and one cup that lies within it."""
    disc = without_specks(disc)
    return disc, without_specks(np.minimum(cup, disc))
