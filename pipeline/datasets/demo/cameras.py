"""Two invented cameras."""

from dataclasses import dataclass
from functools import cache
from math import cos, sin

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.datasets.demo.anatomy import SIDE, Eye
from pipeline.imaging.textures import texture


@dataclass(frozen=True)
class Camera:
    name: str
    width: int
    height: int
    field: float  # the lit circle's radius, on the retina's scale
    aim: float  # how far from the disc towards the fovea it points
    tint: tuple[float, float, float]
    blur: tuple[float, float]
    haze: tuple[float, float]
    glare: float


STUDIO = Camera("Studio camera", 480, 416, 0.62, 0.12, (1.0, 1.0, 0.95), (0.3, 0.7), (0.0, 0.05), 0.0)
CLINIC = Camera("Clinic camera", 448, 448, 0.7, 0.24, (0.9, 0.88, 1.05), (0.6, 2.0), (0.1, 0.45), 0.55)


@dataclass(frozen=True)
class Shot:
    pixels: Pixels
    disc: Flags
    cup: Flags
    quality: float  # from 1 to 10


def photograph(eye: Eye, left: bool, camera: Camera, random: np.random.Generator) -> Shot:
    size, radius = (camera.width, camera.height), 0.485 * camera.width
    aim = (np.array([-camera.aim, 0]) + random.uniform(-0.045, 0.045, 2) + 1) * SIDE / 2
    view = cv2.getRotationMatrix2D(tuple(aim), random.normal(0, 4), radius / (camera.field * SIDE / 2))
    view[:, 2] += np.array(size) / 2 - aim
    if left:
        view[0] = -view[0] + (0, 0, camera.width - 1)
    picture = np.asarray(cv2.warpAffine(eye.retina, view, size, borderMode=cv2.BORDER_REFLECT), np.float32)

    x, y, light, edge = _optics(camera)
    murk = random.beta(1.5, 2.5)
    blur, haze = (low + murk * (high - low) for low, high in (camera.blur, camera.haze))
    tint = np.array(camera.tint) * random.uniform(0.88, 1.06)
    through_haze = np.c_[np.diag((1 - haze) * tint), haze * tint * (0.66, 0.42, 0.28)]
    planes = cv2.split(cv2.transform(cv2.GaussianBlur(picture, (0, 0), blur), through_haze))
    light = light + 0.05 * texture(random, 3, max(size))[: camera.height, : camera.width]
    towards, glare = random.uniform(0, 2 * np.pi), camera.glare * random.random() ** 2
    flare = (
        glare * (x * x + y * y).clip(0, 1) ** 4 * (0.5 + 0.5 * (x * cos(towards) + y * sin(towards))).clip(0, 1) ** 2
    )
    noise = 0.005 * random.standard_normal(x.shape, np.float32)
    lit = [(plane * light + flare * warm + noise) * edge for plane, warm in zip(planes, (1, 0.95, 0.8), strict=True)]
    pixels = (255 * cv2.merge(lit).clip(0, 1)).astype(np.uint8)

    disc, cup = (cv2.warpAffine(mask.astype(np.uint8) * 255, view, size) > 127 for mask in (eye.disc, eye.cup))
    return Shot(pixels, disc, cup, round(10 - 3 * blur - 6 * haze, 1))


@cache
def _optics(camera: Camera) -> tuple[Floats, Floats, Floats, Floats]:
    """Each pixel's place, in radii of the lit circle; how much light it gets; and whether it lies in that circle."""
    radius, (rows, columns) = 0.485 * camera.width, np.indices((camera.height, camera.width), np.float32)
    x, y = (columns - camera.width / 2) / radius, (rows - camera.height / 2) / radius
    reach = np.hypot(x, y)
    return x, y, 1 - 0.42 * reach**2.5, ((1 - reach) * radius / 1.5).clip(0, 1)
