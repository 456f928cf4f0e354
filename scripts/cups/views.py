"""Random views of an example, as other eyes and other cameras would give them."""

import cv2
import numpy as np

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.cups import without_black
from pipeline.imaging.myopia import with_myopia
from pipeline.imaging.textures import texture
from pipeline.imaging.windows import Circle
from pipeline.learning.cup_measuring import CUP_ZOOM
from scripts.cups.examples import ANGLES, RADIUS, SIDE, Example

WARPED_SHARE = 0.5
MYOPIC_SHARE = 0.15
CUT_OFF_SHARE = 0.15
WARPED_RATIOS = (0.33, 0.92)
MOST_TURN = 20  # degrees


def draw_view(example: Example, size: int, random: np.random.Generator) -> Pixels:
    """A view with the disc's and the cup's masks as its fourth and fifth channels."""
    radius = size / 2 / CUP_ZOOM * np.exp(random.uniform(-0.12, 0.1))
    disc = Circle(*(size / 2 + random.normal(0, 0.04 * radius, 2)), radius)
    x, y = _places_in_example(disc, size, random)
    if not example.drawn_cup and random.random() < WARPED_SHARE:
        view = _with_another_cup(example, x, y, random)
    else:
        view = np.dstack([cv2.remap(part, x, y, cv2.INTER_LINEAR) for part in (example.picture, example.masks)])
    if random.random() < MYOPIC_SHARE:
        view = _with_atrophy(view, disc, random)
    view[..., :3] = through_another_camera(view[..., :3].astype(np.float32) / 255, random)
    if random.random() < CUT_OFF_SHARE:
        view = _with_frame_edges(view, disc, random)
    view[..., :3] = without_black(view[..., :3].copy())
    return view


def through_another_camera(picture: Floats, random: np.random.Generator) -> Pixels:
    """Other colours, exposure, lighting, haze, sharpness and compression. `picture` is RGB from 0 to 1."""
    size, strength = len(picture), random.uniform(0.18, 0.7)
    mixing = np.eye(3) + strength * random.normal(0, 0.08, (3, 3)) * random.integers(2)
    saturation = 1 + strength * random.uniform(-0.6, 0.4)
    picture = cv2.transform(picture, (saturation * np.eye(3) + (1 - saturation) / 3) @ mixing).clip(1e-3, None)
    mean = np.array(cv2.mean(picture)[:3], np.float32)
    # The contrast changes around the mean colour, which then moves to that of another fundus.
    gamma = np.exp(strength * (random.uniform(-0.6, 0.5) + random.uniform(-0.25, 0.25, 3))).astype(np.float32)
    colour = mean
    if random.random() < 0.3:
        green = random.uniform(0.35, 0.85)
        colour = mean[0] * np.array([1, green, green * random.uniform(0.2, 0.95)], np.float32)
    colour = colour * random.uniform(0.4, 0.9) / colour.max() * np.exp(strength * random.uniform(-0.15, 0.15, 3))
    picture = np.exp(np.log(picture / mean) * gamma) * colour.astype(np.float32)
    if random.random() < 0.5:
        picture *= np.exp(random.uniform(0, 0.18) * strength * texture(random, 2, size))[..., None]
    if random.random() < 0.3:
        haze = colour.max() * np.array([1, random.uniform(0.6, 1), random.uniform(0.4, 1)], np.float32)
        picture += random.uniform(0, 0.45) * (haze - picture)
    pixels = (255 * picture.clip(0, 1)).astype(np.uint8)
    return _with_other_detail(pixels, random)


def _with_other_detail(pixels: Pixels, random: np.random.Generator) -> Pixels:
    size, kind = len(pixels), random.random()
    side = round(size * np.exp(random.uniform(np.log(0.3), 0))) if kind < 0.4 else size
    picture = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    if 0.4 <= kind < 0.55:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 1.2))
    elif 0.55 <= kind < 0.7:
        sharpening = random.uniform(0, 1.2)
        picture = cv2.addWeighted(picture, 1 + sharpening, cv2.GaussianBlur(picture, (0, 0), 1.2), -sharpening, 0)
    if random.random() < 0.4:
        noise = random.uniform(0, 4) * random.standard_normal(picture.shape, np.float32)
        picture = (picture + noise).clip(0, 255).astype(np.uint8)
    if random.random() < 0.35:
        _, encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 96))])
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return np.asarray(cv2.resize(picture, (size, size), interpolation=cv2.INTER_LINEAR), np.uint8)


def _places_in_example(disc: Circle, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Where each pixel of a view comes from, after mirroring, turning and squeezing."""
    rows, columns = np.indices((size, size), np.float32) + 0.5
    places = (columns - disc.x + 1j * (rows - disc.y)) * (RADIUS / disc.radius)
    axis = np.exp(1j * random.uniform(0, np.pi))
    along = places / axis
    places = (along.real * np.exp(abs(random.normal(0, 0.09))) + 1j * along.imag) * axis
    places *= np.exp(1j * np.radians(random.uniform(-MOST_TURN, MOST_TURN)))
    across, down = random.choice([-1, 1], 2)
    middle = (SIDE - 1) / 2
    return (middle + across * places.real).astype(np.float32), (middle + down * places.imag).astype(np.float32)


def _with_another_cup(example: Example, x: Floats, y: Floats, random: np.random.Generator) -> Pixels:
    """The vessels move less far than the cup. Otherwise, how pinched they look would give its size away."""
    warped_x, warped_y = _warped(example, x, y, random)
    share = np.float32(random.uniform(0.1, 0.8))
    ground, vessels = example.ground_and_vessels
    vessels = cv2.remap(vessels, x + share * (warped_x - x), y + share * (warped_y - y), cv2.INTER_LINEAR)
    picture = cv2.convertScaleAbs(cv2.remap(ground, warped_x, warped_y, cv2.INTER_LINEAR) * vessels, alpha=255)
    return np.dstack([picture, cv2.remap(example.masks, warped_x, warped_y, cv2.INTER_LINEAR)])


def _warped(example: Example, x: Floats, y: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Warp the disc's inside: the pixel at a share r of the way to its edge is taken from r to some power.

    Most cups with experts' masks are large, so the power aims at a ratio drawn evenly. It varies around the disc, which
    gives notches and cups off the centre.
    """
    x, y = x - example.cup_centre[0], y - example.cup_centre[1]
    distance, angle = cv2.cartToPolar(x, y)
    angles = np.linspace(0, 2 * np.pi, ANGLES, endpoint=False)
    power = np.log(np.clip(example.ratio, 0.1, 0.95)) / np.log(random.uniform(*WARPED_RATIOS))
    waves = sum(random.normal(0, 0.14 / n) * np.cos(n * angles + random.uniform(0, 2 * np.pi)) for n in (1, 2, 3))
    powers = np.clip(power, 0.42, 1.4) * np.exp(waves)
    edge, power = (np.interp(angle, angles, values, period=2 * np.pi) for values in (example.disc_radii, powers))
    stretch = ((distance / edge).clip(0.03, 1) ** (power - 1)).astype(np.float32)
    return example.cup_centre[0] + x * stretch, example.cup_centre[1] + y * stretch


def _with_atrophy(view: Pixels, disc: Circle, random: np.random.Generator) -> Pixels:
    """Myopic surroundings, around the disc as it was."""
    painted = with_myopia(view[..., :4], disc, random)[..., :3]
    on_disc = cv2.GaussianBlur(view[..., 3].astype(np.float32) / 255, (0, 0), 0.04 * disc.radius)
    return np.dstack([cv2.blendLinear(view[..., :3].copy(), painted.copy(), on_disc, 1 - on_disc), view[..., 3:]])


def _with_frame_edges(view: Pixels, disc: Circle, random: np.random.Generator) -> Pixels:
    """A tight crop, or a disc near the photograph's edge, leaves part of the view black."""
    left, top, right, bottom = disc.radius * random.uniform(0.98, 1.6, 4)
    view[:, : max(0, round(disc.x - left))] = view[: max(0, round(disc.y - top))] = 0
    view[:, round(disc.x + right) :] = view[round(disc.y + bottom) :] = 0
    return view
