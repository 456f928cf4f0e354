"""Find a disc: look at the whole photograph, zoom in on each likely spot, and outline the most convincing one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from pipeline.arrays import Flags, Floats, Pixels
from pipeline.imaging.discs import enclosing_circle, largest_blob
from pipeline.imaging.windows import Circle, Window, cut, lit_window, paste
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Segmenter

ZOOM = 1.5  # the half-side of a close view, in disc radii
FIRST_ZOOM = 1.9  # wider, while the disc's place is still rough
MOST_CANDIDATES = 3
SMALLEST_FIRST_RADIUS = 0.06  # of the lit field's width
SMALLEST_RADIUS = 0.015
LEAST_ROUNDNESS = 0.5  # the share of its enclosing circle that an outline fills
BLACK = 20  # of 255; in the public sets, the middle of every disc is above 80
NO_DISC = -20  # a logit


@dataclass(frozen=True)
class Outline:
    """A segmenter's answer for one window, which can be drawn at any resolution."""

    logits: Floats
    window: Window
    frame: tuple[int, ...]

    def mask(self, shape: tuple[int, ...]) -> Flags:
        return largest_blob(paste(self.logits, self.window, self.frame, shape, outside=NO_DISC) > 0)

    def circle(self) -> Circle | None:
        inside = enclosing_circle(self.logits > 0)
        if inside is None:
            return None
        step = self.window.side / len(self.logits)
        return Circle(self.window.left + inside.x * step, self.window.top + inside.y * step, inside.radius * step)

    def conviction(self) -> float:
        """The summed logit of the largest region. Exudates can be outlined as large as a disc, but less surely."""
        return float(self.logits[largest_blob(self.logits > 0)].sum())


def find_disc(network: Segmenter, photograph: Pixels, compute: Compute, cropped: bool = False) -> Outline | None:
    """None when nothing on the photograph looks like a disc. A `cropped` photograph is already a close view."""

    def look(windows: Sequence[Window], mirrored: bool = False) -> list[Outline]:
        views = np.stack([cut(photograph, window, network.size) for window in windows])
        logits = _logits(network, views, compute, mirrored)
        # The black corners of an unfamiliar camera can draw a confident outline.
        logits[views.max(axis=3) <= BLACK] = NO_DISC
        return [Outline(values, window, photograph.shape) for values, window in zip(logits, windows, strict=True)]

    field = Window.whole(photograph.shape) if cropped else lit_window(photograph)

    def close_view(disc: Circle, zoom: float = ZOOM) -> Window:
        return disc.window(zoom) if 2 * zoom * disc.radius < field.side else field

    def refined(outline: Outline) -> Outline | None:
        for mirrored in (False, True):
            disc = outline.circle()
            if disc is None or disc.radius < SMALLEST_RADIUS * field.side:
                return None
            (outline,) = look([close_view(disc)], mirrored)
        return outline if _is_round(outline.logits > 0) else None

    if cropped:
        return refined(look([field])[0])
    for overviews in ([field], _quarters(field)):
        spots = [spot for overview in look(overviews) for spot in _likely_spots(overview)]
        if found := refined(max(look([close_view(spot, FIRST_ZOOM) for spot in spots]), key=Outline.conviction)):
            return found
    return None


def _quarters(field: Window) -> list[Window]:
    """Overlapping, for a second look at a disc too small or too faint to be seen in the whole field."""
    x, y = field.centre
    step = 0.2 * field.side
    return [Window.around(x + across, y + down, 0.3 * field.side) for across in (-step, step) for down in (-step, step)]


@torch.inference_mode()
def _logits(network: Segmenter, views: Pixels, compute: Compute, mirrored: bool) -> Floats:
    """With `mirrored`, the mean over four mirror images, which cancels the network's leaning to one corner."""
    pictures = compute.batch(views)
    mirrors = [(), (1,), (2,), (1, 2)] if mirrored else [()]
    stacked = torch.cat([pictures.flip([axis + 1 for axis in axes]) for axes in mirrors])
    with compute.autocast():
        answers = network(stacked.contiguous(memory_format=torch.channels_last)).chunk(len(mirrors))
    return torch.stack([answer.flip(axes) for answer, axes in zip(answers, mirrors, strict=True)]).mean(0).cpu().numpy()


def _likely_spots(overview: Outline) -> list[Circle]:
    """The highest peaks, however faint: a disc may be smaller than one cell of the network's output."""
    logits, window = overview.logits.copy(), overview.window
    step = window.side / len(logits)
    rows, columns = np.indices(logits.shape)
    highest = logits.max()
    spots: list[Circle] = []
    while len(spots) < MOST_CANDIDATES and logits.max() > min(highest, 0) - 3:
        row, column = np.unravel_index(logits.argmax(), logits.shape)
        region = enclosing_circle(logits > 0)
        if region is None or np.hypot(region.x - column, region.y - row) > region.radius + 1:
            region = Circle(float(column) + 0.5, float(row) + 0.5, 0)
        radius = max(region.radius, SMALLEST_FIRST_RADIUS * len(logits))
        spots.append(Circle(window.left + region.x * step, window.top + region.y * step, radius * step))
        logits[np.hypot(columns - region.x, rows - region.y) < 2.5 * radius] = -np.inf
    return spots


def _is_round(mask: Flags) -> bool:
    circle = enclosing_circle(mask)
    return circle is not None and largest_blob(mask).sum() >= LEAST_ROUNDNESS * np.pi * circle.radius**2
