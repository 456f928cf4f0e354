"""Random changes to a batch of pictures (RGB from 0 to 1), each picture its own."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.settings import Recipe


def as_published(pictures: Tensor, recipe: Recipe) -> Tensor:
    """Horizontal flips, quarter turns and shifts, each only if the recipe has it."""
    if recipe.flips:
        pictures = torch.where(_uniform(pictures, 0, 1) < 0.5, pictures.flip(3), pictures)
    for quarters in (1, 2) if recipe.quarter_turns else ():
        pictures = torch.where(_uniform(pictures, 0, 1) < 0.5, pictures.rot90(quarters, (2, 3)), pictures)
    return shift(pictures, recipe.shift_px) if recipe.shifts else pictures


def shift(pictures: Tensor, most: int) -> Tensor:
    """By whole pixels along both axes, with black moving in."""
    count, _, side, _ = pictures.shape
    padded = functional.pad(pictures.permute(0, 2, 3, 1), (0, 0, most, most, most, most))
    steps = torch.arange(side, device=pictures.device)
    rows, columns = torch.randint(2 * most + 1, (2, count, 1), device=pictures.device) + steps
    picture_index = torch.arange(count, device=pictures.device)[:, None, None]
    return padded[picture_index, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)


def degrade(pictures: Tensor, recipe: Recipe) -> Tensor:
    if recipe.colour_jitter:
        pictures = recolour(pictures, recipe.colour_jitter)
    return spoil(pictures) if recipe.spoil else pictures


def turn_and_mirror(pictures: Tensor) -> Tensor:
    """One of the eight symmetries of a square. Stack a mask as a further channel to move it along."""
    for change in (lambda x: x.flip(2), lambda x: x.flip(3), lambda x: x.transpose(2, 3)):
        pictures = torch.where(_uniform(pictures, 0, 1) < 0.5, change(pictures), pictures)
    return pictures


def reframe(pictures: Tensor) -> Tensor:
    """What another eye or a less exact crop would give: a mirror image, a tilt, a zoom and a shift.

    There is no quarter turn, because glaucoma thins the rim above and below first.
    """
    angle = _uniform(pictures, -math.pi / 9, math.pi / 9).flatten()
    zoom = _uniform(pictures, -0.2, 0.12).exp().flatten()
    mirror = _uniform(pictures, -1, 1).sign().flatten()
    across, down = _uniform(pictures, -0.12, 0.12, channels=2).flatten(1).T
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    affine = torch.stack([mirror * cos, -sin, across, mirror * sin, cos, down], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(affine, list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)


def recolour(pictures: Tensor, strength: float) -> Tensor:
    grey = pictures.mean(dim=1, keepdim=True)
    pictures = (grey + (pictures - grey) * (1 + strength * _uniform(pictures, -0.6, 0.3))).clamp(0, 1)
    gain = _uniform(pictures, -0.6, 0.6) + _uniform(pictures, -0.25, 0.25, channels=3)
    gamma = _uniform(pictures, -0.6, 0.4)
    return (pictures ** (strength * gamma).exp() * (strength * gain).exp()).clamp(0, 1)


def spoil(pictures: Tensor) -> Tensor:
    """The faults of routine photographs: uneven light, glare at the rim, reflections, blur and noise."""
    lit = (pictures.amax(dim=1, keepdim=True) * 20 - 0.6).clamp(0, 1)
    shading = _uniform(pictures, -0.7, 0.3, side=3)
    pictures = pictures * (_sometimes(pictures, 0.5) * _enlarge(shading, pictures)).exp()

    rim = ((_distance_from(pictures, reach=0.25) - _uniform(pictures, 0.6, 0.9)) / 0.35).clamp(0, 1) ** 2
    spot = (-((_distance_from(pictures, reach=0.9) / _uniform(pictures, 0.03, 0.4)) ** 2)).exp()
    veil = (_sometimes(pictures, 0.3) * rim + _sometimes(pictures, 0.3) * spot * 0.7).clamp(0, 1)
    light = _uniform(pictures, 0.6, 1.0, channels=3)
    light[:, 1] *= 0.9
    light[:, 2] *= 0.7
    pictures = torch.lerp(pictures, light, veil * lit * _uniform(pictures, 0.4, 1.0))

    blurred = _enlarge(functional.avg_pool2d(pictures, 4), pictures)
    pictures = torch.lerp(pictures, blurred, _sometimes(pictures, 0.3) * _uniform(pictures, 0.3, 1.0))
    noise = torch.randn(pictures.permute(0, 2, 3, 1).shape, device=pictures.device)  # Only so is it vectorised.
    return (pictures + noise.permute(0, 3, 1, 2) * _uniform(pictures, 0, 0.008)).clamp(0, 1)


def _uniform(pictures: Tensor, low: float, high: float, channels: int = 1, side: int = 1) -> Tensor:
    return pictures.new_empty(len(pictures), channels, side, side).uniform_(low, high)


def _sometimes(pictures: Tensor, chance: float) -> Tensor:
    return (_uniform(pictures, 0, 1) < chance).float()


def _enlarge(small: Tensor, pictures: Tensor) -> Tensor:
    return functional.interpolate(small, pictures.shape[2:], mode="bilinear")


def _distance_from(pictures: Tensor, reach: float) -> Tensor:
    """Each pixel's distance, in half-sides, from a random point within `reach` of the middle."""
    axis = torch.linspace(-1, 1, pictures.shape[2], device=pictures.device)
    return torch.hypot(axis - _uniform(pictures, -reach, reach), axis[:, None] - _uniform(pictures, -reach, reach))
