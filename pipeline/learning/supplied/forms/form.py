"""The interface that every form of a user's model implements."""

import hashlib
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.config.model_file import ModelFile
from pipeline.core.arrays import Floats, Pixels
from pipeline.core.problems import one_of
from pipeline.learning.compute import Compute
from pipeline.learning.supplied.pixel_scales import input_range

FEWEST_FEATURES = 16
LARGEST_RANGE_RATIO = 1.8  # between what a quantised input holds and what it is fed

Keys = dict[str, Any]  # of a model file, with their values


class Unusable(Exception):
    """A model cannot be used. The arguments are what is wrong, and the fix."""

    @classmethod
    def damaged(cls, file: Path, evidence: str) -> Self:
        return cls(f"{file.name} is damaged: {evidence}", "Download or copy it again")

    @classmethod
    def without_package(cls, kind: str, package: str) -> Self:
        return cls(
            f"it is {kind}, and the library for those is not installed", f"Install it with: pip install {package}"
        )


class DraftLine(NamedTuple):
    """A line of a drafted model file."""

    key: str
    value: Any
    check: str = ""  # what the user must check, if the value is a guess


@dataclass(frozen=True)
class Source:
    """What a form is opened from."""

    given: ModelFile
    folder: Path  # of the model file, whose paths are relative to it
    compute: Compute

    @property
    def file(self) -> Path:
        return self.path_of(self.given.file or "")

    def path_of(self, relative: str) -> Path:
        return self.folder / relative.replace("\\", "/")


@dataclass(frozen=True)
class Outputs:
    values: Floats  # by picture and output
    features: Floats | None = None
    maps: Floats | None = None  # what each cell adds along the direction that was asked for


class Form(ABC):
    key = "file"  # the key of a model file that names a model in this form
    kind: str
    sha256: str
    device: str | None = "cpu"  # where it runs; None for a model that chooses for itself
    why_not_on_gpu = ""  # a sentence for the user, where it runs on the processor though a GPU is in use
    batch: int | None = None  # where the model takes only so many pictures at once
    least_batch = 1
    concurrent = False  # whether it is fastest with a picture on each core
    thread_safe = False  # whether several threads may run it at once, each with its share of the cores
    raw = False  # whether it takes the pixels as they are, from 0 to 255
    input_range: Floats | None = None  # the lowest and highest number that a quantised input can hold
    takes_architecture = False  # whether its file may hold weights alone
    ends_in_logits = False  # whether its last layer is known to be linear
    has_gradients = False  # whether Grad-CAM is worth trying
    # What decides its scores beside the files that `sha256` is of; None until that is known.
    hidden_state: str | None = ""
    sizes: Callable[[Pixels], Pixels] | None = None  # the developer's way to bring a picture to size

    @property
    def at_once(self) -> int:
        """The pictures in a batch, where the model takes any number."""
        return 32 if (self.device or "").startswith("cuda") else 8

    @abstractmethod
    def __init__(self, source: Source) -> None:
        """Load the model, or raise `Unusable`."""

    @abstractmethod
    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        """Run a batch. With a `direction` in the space of its outputs, a form that has gradients also gives maps."""

    @classmethod
    def recognises(cls, file: Path) -> bool:
        """Whether a file is in this form, judged without loading it."""
        return False

    @classmethod
    def lines_to_open(cls, file: Path, folder: Path) -> list[DraftLine]:
        """The lines, beside `file`, without which a model file in `folder` cannot open the model."""
        return []

    def declared(self) -> Keys:
        """The keys that the model itself fixes."""
        return {}

    def usual(self) -> Keys:
        """The defaults of its architecture or configuration, which a model file overrides."""
        return {}

    def likely(self) -> Keys:
        """How such a model is mostly fed. These are only drafted, and marked as guesses."""
        return {}

    def other_ways_to_open(self) -> dict[str, list[str]]:
        """By key, the other values under which its file loads too."""
        return {}

    def takes_range(self, keys: Keys) -> bool:
        """Whether its input can hold the numbers that the mean, std and scale in `keys` give."""
        if self.input_range is None:
            return True
        ratio = np.ptp(input_range(keys)) / np.ptp(self.input_range)
        return bool(1 / LARGEST_RANGE_RATIO < ratio < LARGEST_RANGE_RATIO)

    def classes(self) -> list[str]:
        """The names of its outputs, if the model has them."""
        return []

    def files_read(self) -> list[Path]:
        """The files that the model has read so far, if it chooses them itself."""
        return []


def declared_by_shape(shape: list[Any]) -> Keys:
    """The layout, size and channels that an input's shape fixes. Anything but a positive number is a free dimension."""
    lengths = [length if isinstance(length, int) and length > 0 else None for length in shape]
    if len(lengths) != 4:
        raise Unusable(f"it wants an input of the shape {shape}", "Give a model that takes a batch of pictures")
    channels_first = lengths[1] in (1, 3) or lengths[3] not in (1, 3)
    channels, height, width = lengths[1:] if channels_first else (lengths[3], *lengths[1:3])
    if channels not in (1, 3, None):
        raise Unusable(f"it wants an input of the shape {shape}", "Give a model that takes one or three channels")
    keys: Keys = {}
    if channels:
        keys["layout"] = "nchw" if channels_first else "nhwc"
    if height and width:
        keys["size"] = height, width
    if channels == 1:
        keys["channels"] = "grey"
    return keys


def chosen_outputs(outputs: Mapping[str, Any], name: str | None) -> Outputs:
    """Choose the scores among a model's outputs: the output that is named, or the only one that is narrow enough."""
    arrays = {key: np.atleast_1d(output) for key, output in outputs.items() if np.asarray(output).dtype.kind == "f"}
    maps = {key: array.shape for key, array in arrays.items() if sum(length > 1 for length in array.shape[1:]) > 1}
    if name in maps or (maps and len(maps) == len(arrays)):
        shape = " × ".join(map(str, maps.get(name or "", next(iter(maps.values())))[1:]))
        raise Unusable(
            f"it is no classifier: it gives {shape} numbers for a picture, as a segmenter or a detector does",
            "Give a model that outputs a score for each class, or a Python function that computes one from this",
        )
    arrays = {key: array.reshape(len(array), -1) for key, array in arrays.items() if key not in maps}
    narrow = [key for key, array in arrays.items() if array.shape[1] < FEWEST_FEATURES or len(arrays) == 1]
    if not arrays:
        raise Unusable(
            "none of its outputs is a score", "Give a model that outputs logits or probabilities, not a class"
        )
    if name not in arrays and (name or len(narrow) != 1):
        what = f"it has no output {name!r}" if name else "it has several outputs that could be its scores"
        raise Unusable(what, f"Set output_name to {one_of([repr(key) for key in arrays])}")
    wide = [array for key, array in arrays.items() if key not in (name, *narrow) and np.ndim(outputs[key]) == 2]
    return Outputs(arrays[name or narrow[0]].astype(float), wide[0].astype(np.float32) if len(wide) == 1 else None)


def first_bytes(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(256)


def names_in_archive(file: Path) -> set[str]:
    """The names of the files in a zip archive, without their folders. Empty if the file is no such archive."""
    if not zipfile.is_zipfile(file):
        return set()
    with zipfile.ZipFile(file) as archive:
        return {Path(name).name for name in archive.namelist()}


def sha256_of(*files: Path) -> str:
    """The SHA-256 of the files' contents, joined."""
    hashed = hashlib.sha256()
    for file in files:
        with file.open("rb") as opened:
            while part := opened.read(1 << 20):
                hashed.update(part)
    return hashed.hexdigest()
