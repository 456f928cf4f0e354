"""What the forms that a model comes in have in common."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats, Pixels
from pipeline.core.problems import one_of

FEWEST_FEATURES = 16


class Unusable(Exception):
    """Its arguments are what is wrong, and the cure."""


@dataclass(frozen=True)
class Outputs:
    values: Floats  # by picture and output
    features: Floats | None = None
    maps: Floats | None = None  # what each cell adds along the direction that was asked for


class Form(ABC):
    kind: str
    sha256: str
    batch: int | None = None  # where the model takes only so many at once
    least_batch = 1
    concurrent = False  # whether it is fastest with a picture on each core
    raw = False  # whether it takes the pixels as they are, from 0 to 255
    # What decides its scores beside the files that `sha256` is of; None until that is known.
    hidden_state: str | None = ""
    sizes: Callable[[Pixels], Pixels] | None = None  # its makers' own way to bring a picture to size

    def declared(self) -> dict[str, Any]:
        """What is certain of it, as keys of a model file."""
        return {}

    def usual(self) -> dict[str, Any]:
        """What its architecture or its makers' configuration has, for a model file to override."""
        return {}

    def classes(self) -> list[str]:
        return []

    def files_read(self) -> list[Path]:
        """Those that it has read so far, if it chooses them itself."""
        return []

    @abstractmethod
    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        """With a `direction` in the space of its outputs, a form that has gradients also gives maps."""


def declared_by_shape(shape: list[Any]) -> dict[str, Any]:
    """A free dimension is anything but a positive number."""
    sizes = [each if isinstance(each, int) and each > 0 else None for each in shape]
    if len(sizes) != 4:
        raise Unusable(f"it wants an input of the shape {shape}", "Give a model that takes a batch of pictures")
    first = sizes[1] in (1, 3) or sizes[3] not in (1, 3)
    channels, height, width = sizes[1:] if first else (sizes[3], *sizes[1:3])
    if channels not in (1, 3, None):
        raise Unusable(f"it wants an input of the shape {shape}", "Give a model that takes one or three channels")
    found = {"layout": "nchw" if first else "nhwc"} if channels else {}
    return (
        found
        | ({"size": (height, width)} if height and width else {})
        | ({"channels": "grey"} if channels == 1 else {})
    )


def chosen_outputs(outputs: Mapping[str, Any], name: str | None) -> Outputs:
    """Of several: the one that is named, or else the only one that is narrow enough to be scores."""
    arrays = {key: np.atleast_1d(each) for key, each in outputs.items() if np.asarray(each).dtype.kind == "f"}
    arrays = {key: each.reshape(len(each), -1) for key, each in arrays.items()}
    narrow = [key for key, each in arrays.items() if each.shape[1] < FEWEST_FEATURES or len(arrays) == 1]
    if not arrays:
        raise Unusable(
            "none of its outputs is a score", "Give a model that outputs logits or probabilities, not a class"
        )
    if name not in arrays and (name or len(narrow) != 1):
        what = f"it has no output {name!r}" if name else "it has several outputs that could be its scores"
        raise Unusable(what, f"Set output_name to {one_of([repr(key) for key in arrays])}")
    wide = [each for key, each in arrays.items() if key not in (name, *narrow) and np.ndim(outputs[key]) == 2]
    return Outputs(arrays[name or narrow[0]].astype(float), wide[0].astype(np.float32) if len(wide) == 1 else None)


def sha256_of(*files: Path) -> str:
    """Of one file, its own; of several, that of their contents joined."""
    hashed = hashlib.sha256()
    for file in files:
        with file.open("rb") as opened:
            while part := opened.read(1 << 20):
                hashed.update(part)
    return hashed.hexdigest()
