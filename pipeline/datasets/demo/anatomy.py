"""An invented eye, painted as a right eye on a square of retina from −1 to 1 with the disc at its middle."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Floats

SIDE = 768
FOVEA = (-0.52, 0.04)
_Y, _X = (np.indices((SIDE, SIDE), np.float32) + 0.5) / (SIDE / 2) - 1


@dataclass(frozen=True)
class Eye:
    retina: Floats  # RGB from 0 to 1
    disc: Flags
    cup: Flags


def paint_eye(cup_ratio: float, glaucoma: bool, pigment: float, random: np.random.Generator) -> Eye:
    radius = random.uniform(0.085, 0.108)
    wobble = 1 + 0.02 * texture(random, 24)
    disc = np.hypot(_X / (radius * random.uniform(0.88, 0.99)), _Y / radius) * wobble
    # Glaucoma thins the rim above and below, so its cup is upright and often sits low.
    upright, low = (random.uniform(0.82, 0.95), random.uniform(0, 0.1)) if glaucoma else (random.uniform(1.0, 1.12), 0)
    cup_radius = radius * cup_ratio
    cup = np.hypot((_X + 0.06 * radius) / (cup_radius * upright * 0.94), (_Y - low * radius) / cup_radius) * wobble

    retina = _background(pigment, random)
    crescent = np.hypot((_X + 0.22 * radius) / radius, _Y / radius) * (1 + 0.05 * texture(random, 60))
    _wash(retina, (0.82, 0.56, 0.34), _inside(crescent / 1.08, 0.12) * random.uniform(0, 0.55))
    _wash(retina, (0.35, 0.14, 0.07), _inside(disc / 1.07, 0.06) * random.uniform(0.05, 0.3))
    rim = np.array([0.97, 0.57, 0.31]) + random.uniform(-0.03, 0.06) * np.array([0.2, 1, 1])
    _wash(retina, tuple(rim), _inside(disc, 0.07) * (0.93 - 0.07 * _X / radius).clip(0, 1))
    _wash(retina, (1.0, 0.88, 0.62), _inside(cup, 0.22) * _inside(disc / 0.96, 0.05) * random.uniform(0.7, 0.95))
    retina *= 1 + 0.014 * texture(random, 256)
    _paint_vessels(retina, radius, cup_ratio, random)
    return Eye(np.stack(list(retina), axis=2), disc < 1, (cup < 1) & (disc < 1))


def texture(random: np.random.Generator, cells: int, side: int = SIDE) -> Floats:
    """Smooth noise with about `cells` bumps across."""
    noise = random.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def _background(pigment: float, random: np.random.Generator) -> Floats:
    colour = np.array([0.86, 0.39, 0.17]) * (1 - pigment) + np.array([0.6, 0.25, 0.12]) * pigment
    mottling = 1 + 0.025 * texture(random, 7) + 0.014 * texture(random, 40)
    retina = np.stack([mottling * float(channel) for channel in colour])
    choroid = np.exp(-8 * texture(random, 34) ** 2) * np.hypot(_X - FOVEA[0] / 2, _Y).clip(0, 1)
    _wash(retina, (0.92, 0.42, 0.2), choroid * random.uniform(0.03, 0.2))
    arcades = np.exp(-(((np.abs(_Y) - 0.4 * np.sqrt(np.abs(_X))) / 0.12) ** 2) - 5 * _X**2)
    _wash(retina, (0.95, 0.62, 0.42), 0.16 * arcades)
    from_fovea = np.hypot(_X - FOVEA[0], _Y - FOVEA[1])
    _wash(
        retina,
        (0.38, 0.11, 0.05),
        0.3 * np.exp(-((from_fovea / 0.2) ** 2)) + 0.32 * np.exp(-((from_fovea / 0.06) ** 2)),
    )
    return retina


def _paint_vessels(retina: Floats, disc_radius: float, cup_ratio: float, random: np.random.Generator) -> None:
    """Four arcades of each kind leave the nasal side of the cup, so a large cup pushes them aside."""
    root = np.array([disc_radius * (0.05 + 0.35 * cup_ratio), 0.0])
    for width, colour, depth in ((0.0125, (0.72, 0.17, 0.09), 0.7), (0.0175, (0.46, 0.08, 0.06), 0.8)):
        layer = np.zeros((2 * SIDE, 2 * SIDE), np.uint8)
        for side in (1, -1):
            start = root + random.normal(0, 0.006, 2)
            _grow(layer, start, side * random.uniform(1.45, 1.7), width, side * random.uniform(1.5, 1.8), random)
            _grow(layer, start, side * random.uniform(0.6, 1.15), 0.68 * width, -side * 0.25, random)
            _grow(layer, start, side * random.uniform(2.65, 2.95), 0.24 * width, 0, random)
        shade = cv2.GaussianBlur(cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        _wash(retina, colour, shade.astype(np.float32) * (depth / 255))


def _grow(
    layer: np.ndarray, start: Floats, heading: float, width: float, turn: float, random: np.random.Generator
) -> None:
    """One vessel and its branches. It turns by `turn` in all, winds, thins, and ends short of the fovea."""
    step, winding = 0.012, 0.0
    x, y = start
    for taken in range(140):
        winding = 0.62 * winding + random.normal(0, 0.085)
        heading += turn * 0.035 * 0.965**taken + 0.12 * winding
        ahead = x + step * np.cos(heading + 1.7 * winding), y + step * np.sin(heading + 1.7 * winding)
        if width < 0.0016 or max(map(abs, ahead)) > 1 or np.hypot(ahead[0] - FOVEA[0], ahead[1] - FOVEA[1]) < 0.09:
            return
        ends = [(round((a + 1) * SIDE * 16), round((b + 1) * SIDE * 16)) for a, b in ((x, y), ahead)]
        shade = min(255.0, 70 + width * 18_000)
        cv2.line(layer, ends[0], ends[1], (shade,), max(1, round(width * SIDE)), cv2.LINE_AA, shift=4)
        x, y = ahead
        width *= 0.995 if width > 0.005 else 0.975
        if np.hypot(x, y) > 0.11 and random.random() < 0.075:
            away = random.choice([-1, 1])
            _grow(
                layer,
                np.array([x, y]),
                heading + away * random.uniform(0.5, 1.1),
                width * random.uniform(0.4, 0.7),
                -away * 0.3,
                random,
            )
            width *= 0.93
            heading -= away * 0.06


def _inside(distance: Floats, softness: float) -> Floats:
    """1 well within a distance of 1, and 0 well beyond it."""
    return (1 - np.tanh((distance - 1) / softness)) / 2


def _wash(retina: Floats, colour: tuple[float, ...], opacity: Floats) -> None:
    """The retina is painted channel by channel, which is several times faster than pixel by pixel."""
    for plane, level in zip(retina, colour, strict=True):
        plane += opacity * (float(level) - plane)
