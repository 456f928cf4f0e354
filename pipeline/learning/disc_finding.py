"""Find a disc: look at the whole photograph, zoom in on each likely spot, and outline the most convincing one."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.imaging.colours import BLACK, even_lighting
from pipeline.imaging.discs import enclosing_circle, largest_blob
from pipeline.imaging.windows import Circle, Window, brightest, cut, lit_window, paste
from pipeline.learning.compute import Compute
from pipeline.learning.inference import outline_logits
from pipeline.learning.networks import Segmenter
from pipeline.learning.procedures import procedure_of

ZOOM = 1.5  # the half-side of a close view, in disc radii
FIRST_ZOOM = 1.9  # wider, while the disc's place is still rough
MOST_CANDIDATES = 3
SMALLEST_FIRST_RADIUS = 0.06  # of the lit field's width
SMALLEST_RADIUS = 0.015
SMALLEST_SECOND_RADIUS = 0.03
DOUBTFUL_RADIUS = 0.045  # at a field of 45°, a disc's is about 0.07
LEAST_ROUNDNESS = 0.5  # the share of its enclosing circle that an outline fills
NO_DISC = -20  # a logit

# The axes to flip a view along. The mean over mirror images cancels the network's leaning to one corner.
Mirrors = tuple[tuple[int, ...], ...]
AS_IT_IS: Mirrors = ((),)
HALF_TURN: Mirrors = ((), (0, 1))
EVERY_MIRROR: Mirrors = ((), (0,), (1,), (0, 1))


@dataclass(frozen=True)
class Outline:
    """A segmenter's answer for one window, which can be drawn at any resolution."""

    logits: Floats
    window: Window
    frame: tuple[int, ...]
    agreement: float | None = None  # from 0 to 1, among the network's looks at this disc; None after a single look

    def mask(self, shape: tuple[int, ...]) -> Flags:
        return largest_blob(paste(self.logits, self.window, self.frame, shape, outside=NO_DISC) > 0)

    def circle(self) -> Circle | None:
        inside = enclosing_circle(self.logits > 0)
        if inside is None:
            return None
        step = self.window.side / len(self.logits)
        return Circle(self.window.left + inside.x * step, self.window.top + inside.y * step, inside.radius * step)

    def iou_with(self, other: "Outline") -> float:
        side = len(self.logits)
        moved = Window(other.window.left - self.window.left, other.window.top - self.window.top, other.window.side)
        theirs = paste(other.logits, moved, (self.window.side,) * 2, (side, side), NO_DISC) > 0
        disc = largest_blob(self.logits > 0)
        return float((disc & theirs).sum() / max(1, (disc | largest_blob(theirs)).sum()))

    def evidence(self) -> float:
        """The summed logit of the largest region. Exudates can be outlined as large as a disc, but less surely."""
        return float(self.logits[largest_blob(self.logits > 0)].sum())


# It asks for windows to be looked at, is sent their outlines, and ends with the disc.
Search = Generator[tuple[list[Window], Mirrors], list[Outline], Outline | None]


def find_discs(
    network: Segmenter, photographs: Sequence[tuple[Pixels, bool]], compute: Compute, careful: bool = True
) -> list[Outline | None]:
    """Each photograph comes with whether it is a crop already. None where nothing looks like a disc.

    A search that is not `careful` is good enough to crop by, in little more than half the time. Where it finds
    nothing, or something oddly small, it is made again with the lighting evened out, which shows a disc through haze.
    """
    pictures = [pixels for pixels, _ in photographs]
    if not procedure_of(network.recipe).zooms:
        return _side_by_side(network, pictures, list(map(_one_pass, pictures)), compute)
    found = _side_by_side(
        network, pictures, [_search(*photograph, careful, SMALLEST_RADIUS) for photograph in photographs], compute
    )
    doubtful = [
        index
        for index, (pixels, cropped) in enumerate(photographs)
        if not cropped and _is_doubtful(found[index], pixels)
    ]
    evened = [even_lighting(pictures[index]) for index in doubtful]
    searches = [_search(pictures[index], False, careful, SMALLEST_SECOND_RADIUS) for index in doubtful]
    for index, second in zip(doubtful, _side_by_side(network, evened, searches, compute), strict=True):
        found[index] = max(filter(None, (found[index], second)), key=Outline.evidence, default=None)
    return found


def _is_doubtful(outline: Outline | None, photograph: Pixels) -> bool:
    disc = outline.circle() if outline else None
    return disc is None or disc.radius < DOUBTFUL_RADIUS * lit_window(photograph).side


def _side_by_side(
    network: Segmenter, photographs: Sequence[Pixels], searches: Sequence[Search], compute: Compute
) -> list[Outline | None]:
    """The network takes a batch of views much faster than each alone."""
    size, zooms = network.recipe.size, procedure_of(network.recipe).zooms
    asked = dict(enumerate(map(next, searches)))
    found: dict[int, Outline | None] = {}
    while asked:
        views = {
            index: [cut(photographs[index], window, size) for window in windows]
            for index, (windows, _) in asked.items()
        }
        mirrored = [np.flip(view, axes) for index in asked for view in views[index] for axes in asked[index][1]]
        answers = iter(outline_logits(network, np.stack(mirrored), compute)[:, 0])
        for index, (windows, mirrors) in list(asked.items()):
            outlines = []
            for window, view in zip(windows, views[index], strict=True):
                looks = np.stack([np.flip(next(answers), axes) for axes in mirrors])
                if zooms:  # The black corners of an unfamiliar camera can draw a confident outline.
                    looks[:, brightest(view) <= BLACK] = NO_DISC
                outlines.append(Outline(looks.mean(axis=0), window, photographs[index].shape, _agreement(looks)))
            try:
                asked[index] = searches[index].send(outlines)
            except StopIteration as ended:
                found[index] = ended.value
                del asked[index]
    return [found[index] for index in range(len(photographs))]


def _agreement(looks: Floats) -> float | None:
    """The looks' intersection over their union, in probabilities, so that a look which is unsure agrees with none."""
    if len(looks) < 2:
        return None
    least, most = expit(looks.min(axis=0)), expit(looks.max(axis=0))
    return float(least[least > 0.5].sum() / max(1, most[most > 0.5].size))


def _one_pass(photograph: Pixels) -> Search:
    """The published way: one look at the whole photograph."""
    (outline,) = yield [Window.whole(photograph.shape)], AS_IT_IS
    return outline if outline.circle() else None


def _search(photograph: Pixels, cropped: bool, careful: bool, smallest: float) -> Search:
    field = Window.whole(photograph.shape) if cropped else lit_window(photograph)

    def close_view(disc: Circle, zoom: float = ZOOM) -> Window:
        return disc.window(zoom) if 2 * zoom * disc.radius < field.side else field

    def refined(outline: Outline) -> Search:
        first = outline
        for mirrors in (AS_IT_IS, EVERY_MIRROR) if careful else (HALF_TURN,):
            disc = outline.circle()
            if disc is None or disc.radius < smallest * field.side:
                return None
            (outline,) = yield [close_view(disc)], mirrors
        if not _is_round(outline.logits > 0):
            return None
        return replace(outline, agreement=min(outline.agreement or 0, outline.iou_with(first)))

    if cropped:
        return (yield from refined((yield [field], AS_IT_IS)[0]))
    for windows in ([field], _quarters(field)):
        overviews = yield windows, AS_IT_IS
        spots = [spot for overview in overviews for spot in _likely_spots(overview)]
        candidates = yield [close_view(spot, FIRST_ZOOM) for spot in spots], AS_IT_IS
        if found := (yield from refined(max(candidates, key=Outline.evidence))):
            return found
    return None


def _quarters(field: Window) -> list[Window]:
    """Overlapping, for a second look at a disc too small or too faint to be seen in the whole field."""
    x, y = field.centre
    step = 0.2 * field.side
    return [Window.around(x + across, y + down, 0.3 * field.side) for across in (-step, step) for down in (-step, step)]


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
