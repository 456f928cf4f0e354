"""Square windows on a photograph, and the one that frames a disc."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Flags, Floats, Pixels


@dataclass(frozen=True)
class Window:
    """A square in a photograph's pixels. It may reach past the frame, where the photograph counts as black."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, x: float, y: float, half_side: float) -> Self:
        side = max(2, round(2 * half_side))
        return cls(round(x - side / 2), round(y - side / 2), side)

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Self:
        return cls.around(shape[1] / 2, shape[0] / 2, max(shape[:2]) / 2)

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.side / 2, self.top + self.side / 2


@dataclass(frozen=True)
class Circle:
    """Coordinates run from the frame's corner, so the middle of the first pixel is (0.5, 0.5)."""

    x: float
    y: float
    radius: float

    def window(self, half_side_in_radii: float) -> Window:
        return Window.around(self.x, self.y, self.radius * half_side_in_radii)


def cut(picture: NDArray[Any], window: Window, size: int) -> NDArray[Any]:
    """The window's content at `size` × `size`."""
    top, left = max(window.top, 0), max(window.left, 0)
    inside = picture[top : max(window.top + window.side, 0), left : max(window.left + window.side, 0)]
    if inside.shape[:2] == (window.side, window.side):
        return resized(inside, size)
    square = np.zeros((window.side, window.side, *picture.shape[2:]), picture.dtype)
    row, column = top - window.top, left - window.left
    square[row : row + inside.shape[0], column : column + inside.shape[1]] = inside
    return resized(square, size)


def resized(square: NDArray[Any], size: int) -> NDArray[Any]:
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA if len(square) > size else cv2.INTER_LINEAR)


def cut_mask(mask: Flags, window: Window, size: int) -> Flags:
    return cut(mask.astype(np.uint8) * 255, window, size) > 127


def paste(values: Floats, window: Window, frame: tuple[int, ...], shape: tuple[int, ...], outside: float) -> Floats:
    """Undo `cut`: lay a window's values back on its frame, sampled at `shape`."""
    step = window.side / values.shape[0]
    across, down = shape[1] / frame[1], shape[0] / frame[0]
    to_shape = np.array(
        [
            [step * across, 0, (window.left + step / 2) * across - 0.5],
            [0, step * down, (window.top + step / 2) * down - 0.5],
        ]
    )
    pasted = cv2.warpAffine(values.astype(np.float32), to_shape, (shape[1], shape[0]), borderValue=(outside,))
    return np.asarray(pasted, np.float32)


def lit_window(photograph: Pixels) -> Window:
    """The square around the lit field, without the black margins that cameras add."""
    stride = max(1, max(photograph.shape) // 256)
    brightness = brightest(photograph[::stride, ::stride])
    lit = (brightness > max(12, int(0.1 * _percentile(brightness, 90)))).view(np.uint8)
    rows, columns = (
        np.flatnonzero(cv2.reduce(lit, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) / lit.shape[axis] > 0.05)
        for axis in (1, 0)
    )
    if len(rows) < 8 or len(columns) < 8:
        return Window.whole(photograph.shape)
    top, bottom, left, right = (stride * int(edge) for edge in (rows[0], rows[-1] + 1, columns[0], columns[-1] + 1))
    return Window.around((left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top) / 2)


def _percentile(levels: Pixels, percent: float) -> float:
    """As NumPy's, from a histogram, which is several times faster than its partition."""
    reached = cv2.calcHist([levels], [0], None, [256], [0, 256]).cumsum()
    rank, fraction = divmod(percent / 100 * (levels.size - 1), 1)
    below, above = np.searchsorted(reached, [rank, rank + 1], side="right")
    return float(below + fraction * (above - below))


def brightest(picture: Pixels) -> Pixels:
    """Each pixel's brightest channel. NumPy's `max` along so short an axis is ten times slower."""
    return np.maximum(np.maximum(picture[..., 0], picture[..., 1]), picture[..., 2])


def shrink(picture: Pixels, longest_side: int) -> Pixels:
    if longest_side >= max(picture.shape[:2]):
        return picture
    return np.asarray(cv2.resize(picture, _fitted(picture, longest_side), interpolation=cv2.INTER_AREA), np.uint8)


def shrink_quickly(picture: Pixels, longest_side: int) -> Pixels:
    """For showing, and not for a network: OpenCV halves a picture many times faster than it averages other areas."""
    if longest_side >= max(picture.shape[:2]):
        return picture
    size = _fitted(picture, longest_side)
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def _fitted(picture: Pixels, longest_side: int) -> tuple[int, int]:
    """The width and height at which its longer side has that length."""
    scale = longest_side / max(picture.shape[:2])
    return max(1, round(picture.shape[1] * scale)), max(1, round(picture.shape[0] * scale))
