"""Train one network to find a disc on a whole photograph and to outline it on a zoomed window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from pipeline.arrays import Flags, Pixels
from pipeline.imaging.discs import enclosing_circle, resize_mask
from pipeline.imaging.windows import Circle, Window, cut, lit_window, shrink
from pipeline.learning.augmentation import recolour, spoil, turn_and_mirror
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Segmenter
from pipeline.learning.training import History, Tick, endless, fit, seeded
from pipeline.learning.weights import Pretrained
from pipeline.settings import SegmenterRecipe

WORKING_SIDE_IN_INPUTS = 6
WHOLE_SHARE = 0.3
ELSEWHERE_SHARE = 0.04
ZOOM_RADII = (1.2, 2.4)


@dataclass(frozen=True)
class Example:
    layers: Pixels  # red, green, blue and the mask
    field: Window
    disc: Circle

    @classmethod
    def of(cls, photograph: Pixels, mask: Flags, size: int) -> Self:
        full = resize_mask(mask, photograph.shape)
        layers = shrink(np.dstack([photograph, full.astype(np.uint8) * 255]), WORKING_SIDE_IN_INPUTS * size)
        disc = enclosing_circle(layers[..., 3] > 0)
        assert disc is not None, "the check refuses empty masks"
        return cls(layers, lit_window(layers[..., :3]), disc)


def train_segmenter(
    examples: Sequence[Example],
    recipe: SegmenterRecipe,
    pretrained: Pretrained,
    compute: Compute,
    seed: int,
    tick: Tick,
) -> tuple[Segmenter, History]:
    random = seeded(seed)
    network = Segmenter(recipe)
    if pretrained.segmenter is None:
        network.backbone.load_state_dict(pretrained.backbone)
    else:
        network.load_state_dict(network.state_dict() | pretrained.segmenter)
    compute.place(network)
    order = endless(np.arange(len(examples)), random)

    def next_loss() -> torch.Tensor:
        chosen = [examples[next(order)] for _ in range(recipe.batch_size)]
        views = np.stack([cut(example.layers, _draw_window(example, random), recipe.size) for example in chosen])
        layers = turn_and_mirror(compute.batch(views))
        pictures = spoil(recolour(layers[:, :3], recipe.colour_jitter))
        with compute.autocast():
            logits = network(pictures.contiguous(memory_format=torch.channels_last))
        return _cross_entropy_plus_dice(logits, layers[:, 3])

    return network, fit(network, next_loss, recipe, tick)


def _draw_window(example: Example, random: np.random.Generator) -> Window:
    """The whole field, a close view of the disc, or a close view of somewhere else, to learn what is no disc."""
    kind = random.random()
    disc, field = example.disc, example.field
    if kind < WHOLE_SHARE:
        x, y = field.centre + random.uniform(-0.2, 0.2, 2) * field.side
        return Window.around(x, y, field.side / 2 * np.exp(random.uniform(-0.55, 0.45)))
    if kind < WHOLE_SHARE + ELSEWHERE_SHARE:
        x, y = field.centre + random.uniform(-0.45, 0.45, 2) * field.side
    else:
        x, y = (disc.x, disc.y) + random.normal(0, 0.32, 2) * disc.radius
    return Window.around(x, y, disc.radius * np.exp(random.uniform(*np.log(ZOOM_RADII))))


def _cross_entropy_plus_dice(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    # Dice is taken per picture, so that a disc of a few pixels weighs as much as a zoomed one.
    chances = logits.sigmoid()
    smoothing = 0.001 * masks[0].numel()
    dice = (2 * (chances * masks).sum((1, 2)) + smoothing) / ((chances + masks).sum((1, 2)) + smoothing)
    return functional.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()
