"""An invented eye, painted as a right eye on a square of retina from −1 to 1 with the disc at its middle."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.imaging.textures import texture

SIDE = 512
FOVEA = (-0.52, 0.04)
STEP, MOST_STEPS, THINNEST = 0.012, 140, 0.0022  # of a vessel
_Y, _X = (np.indices((SIDE, SIDE), np.float32) + 0.5) / (SIDE / 2) - 1
_NEAR_DISC = np.s_[..., 13 * SIDE // 32 : 19 * SIDE // 32, 13 * SIDE // 32 : 19 * SIDE // 32]
_FROM_FOVEA = np.hypot(_X - FOVEA[0], _Y - FOVEA[1])
_MACULA = 0.3 * np.exp(-((_FROM_FOVEA / 0.2) ** 2)) + 0.32 * np.exp(-((_FROM_FOVEA / 0.06) ** 2))
_ARCADES = 0.16 * np.exp(-(((np.abs(_Y) - 0.4 * np.sqrt(np.abs(_X))) / 0.12) ** 2) - 5 * _X**2)
_AROUND_DISC = np.exp(-((np.hypot(_X, _Y) / 0.4) ** 4)) * 0.8 + 0.2
_PERIPHERY = np.hypot(_X - FOVEA[0] / 2, _Y).clip(0, 1)
_TRAVELLED = STEP * np.arange(MOST_STEPS)
_TURNING, _WINDING_MEMORY = 0.035 * 0.965 ** np.arange(MOST_STEPS), 0.62 ** np.arange(12)

Vessel = tuple[Floats, Floats]  # its points, and its width at each


@dataclass(frozen=True)
class Eye:
    retina: Floats  # RGB from 0 to 1
    disc: Flags
    cup: Flags


def paint_eye(
    cup_ratio: float, glaucoma: bool, pigment: float, random: np.random.Generator, tessellation: float = 0
) -> Eye:
    """`tessellation`, from 0 to 1, is how plainly the choroid's vessels show around the disc."""
    radius, x, y = random.uniform(0.085, 0.108), _X[_NEAR_DISC], _Y[_NEAR_DISC]
    wobble = 1 + 0.02 * texture(random, 5, len(x))
    disc = np.hypot(x / (radius * random.uniform(0.88, 0.99)), y / radius) * wobble
    # Glaucoma thins the rim above and below, so its cup is upright and often sits low.
    upright, low = (random.uniform(0.82, 0.95), random.uniform(0, 0.1)) if glaucoma else (random.uniform(1.0, 1.12), 0)
    cup_radius = radius * cup_ratio
    cup = np.hypot((x + 0.06 * radius) / (cup_radius * upright * 0.94), (y - low * radius) / cup_radius) * wobble

    retina = _background(pigment, random)
    if tessellation:
        between_vessels = 1 - np.exp(-5 * texture(random, 80, SIDE) ** 2)
        _wash(retina, (0.4, 0.15, 0.08), 0.5 * tessellation * between_vessels * _AROUND_DISC)
    near = retina[_NEAR_DISC]
    crescent = np.hypot((x + 0.22 * radius) / radius, y / radius) * (1 + 0.05 * texture(random, 11, len(x)))
    _wash(near, (0.82, 0.56, 0.34), _inside(crescent / 1.08, 0.12) * random.uniform(0, 0.55))
    _wash(near, (0.35, 0.14, 0.07), _inside(disc / 1.07, 0.06) * random.uniform(0.05, 0.3))
    rim = np.array([0.97, 0.57, 0.31]) + random.uniform(-0.03, 0.06) * np.array([0.2, 1, 1])
    _wash(near, tuple(rim), _inside(disc, 0.07) * (0.93 - 0.07 * x / radius).clip(0, 1))
    _wash(near, (1.0, 0.88, 0.62), _inside(cup, 0.22) * _inside(disc / 0.96, 0.05) * random.uniform(0.7, 0.95))
    retina *= 1 + 0.014 * texture(random, 192, SIDE)
    _paint_vessels(retina, radius, cup_ratio, random)
    masks = np.zeros((2, SIDE, SIDE), bool)
    masks[_NEAR_DISC] = disc < 1, (cup < 1) & (disc < 1)
    return Eye(np.asarray(cv2.merge(list(retina)), np.float32), *masks)


def _background(pigment: float, random: np.random.Generator) -> Floats:
    colour = np.array([0.86, 0.39, 0.17]) * (1 - pigment) + np.array([0.6, 0.25, 0.12]) * pigment
    mottling = 1 + 0.025 * texture(random, 7, SIDE) + 0.014 * texture(random, 40, SIDE)
    retina = colour.astype(np.float32)[:, None, None] * mottling
    choroid = np.exp(-8 * texture(random, 34, SIDE) ** 2) * _PERIPHERY
    _wash(retina, (0.92, 0.42, 0.2), choroid * random.uniform(0.03, 0.2))
    _wash(retina, (0.95, 0.62, 0.42), _ARCADES)
    _wash(retina, (0.38, 0.11, 0.05), _MACULA)
    return retina


def _paint_vessels(retina: Floats, disc_radius: float, cup_ratio: float, random: np.random.Generator) -> None:
    """Four arcades of each kind leave the nasal side of the cup, so a large cup pushes them aside."""
    root = np.array([disc_radius * (0.05 + 0.35 * cup_ratio), 0.0])
    for width, colour, depth in ((0.0125, (0.72, 0.17, 0.09), 0.7), (0.0175, (0.46, 0.08, 0.06), 0.8)):
        vessels: list[Vessel] = []
        for side in (1, -1):
            start = root + random.normal(0, 0.006, 2)
            vessels += _grown(start, side * random.uniform(1.45, 1.7), width, side * random.uniform(1.5, 1.8), random)
            vessels += _grown(start, side * random.uniform(0.6, 1.15), 0.68 * width, -side * 0.25, random)
            vessels += _grown(start, side * random.uniform(2.65, 2.95), 0.24 * width, 0, random)
        _wash(retina, colour, _drawn(vessels) * (depth / 255))


def _grown(start: Floats, heading: float, width: float, turn: float, random: np.random.Generator) -> list[Vessel]:
    """One vessel and its branches. It turns by `turn` in all, winds, thins, and ends short of the fovea."""
    winding = np.convolve(random.normal(0, 0.085, MOST_STEPS), _WINDING_MEMORY)[:MOST_STEPS]
    forks = (random.random(MOST_STEPS) < 0.07) & (math.hypot(start[0], start[1]) + _TRAVELLED > 0.15)
    headings = heading + (turn * _TURNING + 0.12 * winding).cumsum()
    moves = STEP * np.exp(1j * (headings + 1.7 * winding))
    path = complex(start[0], start[1]) + moves.cumsum() - moves
    widths = width * np.where(forks, 0.93, 0.995 if width > 0.005 else 0.975).cumprod()
    ended = (
        (widths < THINNEST) | (np.maximum(abs(path.real), abs(path.imag)) > 1) | (abs(path - complex(*FOVEA)) < 0.09)
    )
    length = int(ended.argmax()) if ended.any() else MOST_STEPS
    points = path[:length].view(float).reshape(-1, 2)
    vessels = [(points, widths[:length])]
    for place in forks[:length].nonzero()[0]:
        away, thinner = 1 - 2 * int(random.integers(2)), widths[place] * random.uniform(0.4, 0.7)
        if thinner > THINNEST:
            vessels += _grown(
                points[place], headings[place] + away * random.uniform(0.5, 1.1), thinner, -away * 0.3, random
            )
    return vessels


def _drawn(vessels: list[Vessel]) -> Floats:
    """At twice the size, and the thinnest first. Each pixel is from 0 to 255."""
    layer, stretches = np.zeros((2 * SIDE, 2 * SIDE), np.uint8), defaultdict(list)
    points, widths = (np.concatenate(part) for part in zip(*vessels, strict=True))
    pixels, fixed = np.maximum(1, (widths * SIDE).round()), ((points + 1) * SIDE * 16).round().astype(np.int32)
    starts = np.cumsum([0, *(len(vessel_widths) for _, vessel_widths in vessels)])
    ends, cuts = set(starts.tolist()), np.union1d(starts, np.flatnonzero(np.diff(pixels)) + 1).tolist()
    for first, last in pairwise(cuts):  # Within a vessel, a stretch of one thickness reaches the next.
        stretches[int(pixels[first])].append(fixed[first : last if last in ends else last + 1])
    for thickness, lines in sorted(stretches.items()):
        cv2.polylines(layer, lines, False, (min(255, 70 + 35 * thickness),), thickness, shift=4)
    small = cv2.GaussianBlur(cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    return small.astype(np.float32)


def _inside(distance: Floats, softness: float) -> Floats:
    """1 well within a distance of 1, and 0 well beyond it."""
    return (1 - np.tanh((distance - 1) / softness)) / 2


def _wash(retina: Floats, colour: tuple[float, ...], opacity: Floats) -> None:
    """The retina is painted channel by channel, which is several times faster than pixel by pixel."""
    for plane, level in zip(retina, colour, strict=True):
        cv2.accumulateProduct(np.asarray(opacity, np.float32), float(level) - plane, plane)
