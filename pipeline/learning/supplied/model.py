"""A user's model as a `Predictor`: fed as its model file says, whatever its form."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from PIL import Image
from scipy.special import expit, logit, logsumexp

from pipeline.config.model_file import ModelFile
from pipeline.config.settings import CropSettings
from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.core.cache import digest, file_digest
from pipeline.core.problems import InputError, Notice, Problem
from pipeline.core.threads import in_threads
from pipeline.imaging.discs import resize_mask
from pipeline.imaging.regions import Region, enhanced, sized
from pipeline.imaging.textures import texture
from pipeline.learning.compute import GpuOutOfMemory, is_out_of_memory
from pipeline.learning.models import DiscSegmenter
from pipeline.learning.predictor import Picture, Prediction, View
from pipeline.learning.supplied.forms.form import Form, Outputs, Unusable
from pipeline.learning.supplied.forms.function import REFUSED

FEWER_WITH_MAPS = 2  # A pass that keeps what gradients need takes about 0.1 GB a picture.
NEAR_ZERO = 1e-15
ROUNDING = 2e-3  # by which a sum of probabilities can pass 1, in float16
QUANTISATION = 0.02  # the same, in 8 bits
SAMPLE_SIDE = 256
AS_GIVEN = ("probabilities", "scores")  # the outputs that pass through no sigmoid or softmax
LARGEST_USUAL_LOGIT = 20
_LEVELS = np.arange(256, dtype=np.float32)[:, None]


class ModelExited(InputError):
    """Its code called `sys.exit`, which ends the command whichever picture it had."""


@dataclass(frozen=True)
class SuppliedModel:
    path: Path  # of its model file
    file: ModelFile
    form: Form
    width: int = 1  # its number of outputs
    test_outputs: Floats = field(default_factory=lambda: np.empty((0, 1)))  # on the test patterns
    output_assumed: bool = False  # whether `file.output` is a default or a guess
    failures: list[str] = field(default_factory=list)  # what it raised on altered pictures
    mapped: bool = False  # whether it has the gradients for Grad-CAM
    notices: tuple[Notice, ...] = ()
    segmenter: DiscSegmenter | None = None  # that crops for it, where the run's crops are not the ones it expects

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def view(self) -> View:
        return View(self.file.view)

    @property
    def size(self) -> int:
        return max(self.file.size or (0,))

    @property
    def digest(self) -> str:
        """The key of its cached scores. Until `note_hidden_state` is called, a function's is new every time."""
        state = uuid4().hex if self.form.hidden_state is None else self.form.hidden_state
        return digest(self.form.sha256, self.file.feeding(), self.form.device, self.test_outputs, state)

    def note_hidden_state(self, pictures: Sequence[Picture]) -> None:
        """A function's weights can be anywhere, so it is known by the files that it reads and by fresh scores.

        Those are of the test patterns and of `pictures`. Where they tell nothing, it is never known.
        """
        if self.form.hidden_state is not None or not pictures:
            return
        scores = [prediction.score for prediction in self.predict(pictures)]
        of_patterns = self.test_outputs[~self.refused(self.test_outputs)]
        telling = len(np.unique(of_patterns, axis=0)) > 1 and not np.isnan(scores).all()
        files = [file_digest(file) for file in self.form.files_read() if os.access(file, os.R_OK)]
        self.form.hidden_state = digest(scores, files) if telling else uuid4().hex

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        """Score the pictures, decoding the next batch while the model works on one."""
        step, found = max(self.form.at_once, self.form.batch or 0), []
        received = in_threads(self.received, pictures, ahead=2 * step)
        while regions := list(islice(received, step)):
            inputs = [region.pixels for region in regions]
            found += self.predict_altered(inputs) if regions[0].sized else self.predict_pixels(inputs, self.mapped)
        return found

    def predict_altered(self, inputs: Sequence[Pixels]) -> list[Prediction]:
        """Score altered pictures. One that the model fails on counts as refused, and stops nothing."""
        try:
            return self.predict_pixels(inputs)
        except (ModelExited, GpuOutOfMemory):
            raise
        except InputError as error:
            if len(inputs) > 1:
                return [self.predict_altered([pixels])[0] for pixels in inputs]
            self.failures.append(error.problems[0].what)
            return [Prediction(np.nan, np.nan)]

    def predict_pixels(self, inputs: Sequence[Pixels], with_maps: bool = False) -> list[Prediction]:
        with explained(self.path, "the model fails on a photograph", "Correct the model, and run the command again"):
            outputs = self.outputs(inputs, with_maps)
        scores, logits = self.scores(outputs.values), self.logits(outputs.values)
        if (np.isnan(scores) != self.refused(outputs.values)).any():
            fix = "Look for blank photographs, and check mean, std and scale against its developer's code"
            raise InputError(Problem(str(self.path), "the model gives NaN or an infinite score for a photograph", fix))
        nothing, maps = [None] * len(inputs), outputs.maps
        of_call = (
            nothing
            if maps is None
            else list((np.where((scores >= 0.5) | (self.file.output == "scores"), 1, -1)[:, None, None] * maps).clip(0))
        )
        features = nothing if outputs.features is None else list(outputs.features)
        return list(map(Prediction, scores.tolist(), logits.tolist(), features, of_call))

    def received(self, picture: Picture) -> Region:
        """The pixels that the model is given, before they are scaled, with the disc in the same frame."""
        region = self.framed(picture)
        return replace(region, pixels=enhanced(region.pixels, self.file))

    def framed(self, picture: Picture) -> Region:
        """The picture at the model's size. It is not yet enhanced, since an alteration must come before that."""
        margins = self.file.model_dump(include={"margin", "margin_px"}, exclude_none=True)
        region = picture.region(self.view, CropSettings(**margins) if margins else None)
        if region.sized:
            return region
        pixels, disc = self.sized(region.pixels), region.disc
        if disc is not None:
            disc = resize_mask(self.sized(np.dstack([disc * np.uint8(255)] * 3))[..., 0] > 127, pixels.shape)
        return Region(pixels, disc if disc is not None and disc.any() else None, region.close)

    def sized(self, pixels: Pixels) -> Pixels:
        stated = self.file.size or self.file.resize or self.file.interpolation
        return self.form.sizes(pixels) if self.form.sizes and not stated else sized(pixels, self.file)

    def outputs(self, inputs: Sequence[Pixels], with_maps: bool = False) -> Outputs:
        at_once = self.form.at_once // (FEWER_WITH_MAPS if with_maps else 1)
        step = self.form.batch or (1 if self.form.concurrent else at_once)
        direction = self._direction() if with_maps else None

        def run(start: int) -> list[Floats | None]:
            part = list(inputs[start : start + step])
            # A fixed batch is filled up with repeats. An exported program may refuse a batch of one.
            filled = part + part[-1:] * ((self.form.batch or self.form.least_batch) - len(part))
            found = self.form.run(self._as_numbers(filled), direction)
            if len(found.values) != len(filled):
                what = f"the model gives {len(found.values)} results for {len(filled)} pictures"
                raise Unusable(what, "It must give one for each")
            return [None if array is None else array[: len(part)] for array in vars(found).values()]

        starts = range(0, len(inputs), step)
        parts = list(in_threads(run, starts) if self.form.concurrent else map(run, starts))
        return Outputs(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*parts, strict=True)))  # type: ignore[arg-type]

    def refused(self, values: Floats) -> Flags:
        return np.asarray((values == REFUSED).all(axis=1))

    def scores(self, values: Floats) -> Floats:
        """The probability of glaucoma, or its score on another scale; NaN where there is none."""
        if self.file.output == "scores":
            scores = self.logits(values)
        elif self.file.output == "probabilities":
            given = values[:, self.file.positive or [0]].sum(axis=1)
            slack = ROUNDING if self.file.function else QUANTISATION
            given = np.where(np.abs(given - given.clip(0, 1)) <= slack, given.clip(0, 1), given)
            scores = 1 - given if self.file.invert else given
        else:
            scores = expit(self.logits(values))
        return np.where(np.isfinite(values).all(axis=1) & ~self.refused(values), scores, np.nan)

    def logits(self, values: Floats) -> Floats:
        if self.file.output == "probabilities":
            return np.asarray(logit(self.scores(values).clip(NEAR_ZERO, 1 - NEAR_ZERO)))
        positive = np.isin(np.arange(values.shape[1]), self.file.positive or [0])
        if self.file.output == "scores":
            found = values[:, positive].sum(axis=1)
        elif positive.all() or self.file.output == "multi-label logits":
            found = values[:, positive].max(axis=1)
        else:
            found = logsumexp(values[:, positive], axis=1) - logsumexp(values[:, ~positive], axis=1)
        return np.asarray(-found if self.file.invert else found)

    def _direction(self) -> Floats:
        """The direction towards glaucoma, in the space of the model's outputs."""
        positive = np.isin(np.arange(self.width), self.file.positive or [0])
        against = ~positive / max(1, (~positive).sum()) * (self.file.output == "logits")
        return np.asarray((positive / positive.sum() - against) * (-1 if self.file.invert else 1))

    def _as_numbers(self, inputs: Sequence[Pixels]) -> Any:
        file = self.file
        if file.channels == "grey":
            inputs = [np.asarray(Image.fromarray(pixels).convert("L"))[..., None] for pixels in inputs]
        elif file.channels == "bgr":
            inputs = [pixels[..., ::-1] for pixels in inputs]
        if file.size is None and self.form.raw:
            return [np.array(pixels) for pixels in inputs]
        batch: np.ndarray = np.stack(inputs)
        if self.form.raw:
            return np.ascontiguousarray(batch if file.layout == "nhwc" else batch.transpose(0, 3, 1, 2))
        channels = batch.shape[3]
        mean, std = (np.array(values[:channels], np.float32) for values in (file.mean or [0], file.std or [1]))
        # Looking each level up gives the same numbers as computing them, in a fraction of the time.
        levels = np.broadcast_to((_LEVELS / 255 - mean) / std * file.scale, (256, channels))
        planes = [levels[:, channel].take(batch[..., channel]) for channel in range(channels)]
        return np.stack(planes, axis=3 if file.layout == "nhwc" else 1)


def sample_pictures() -> list[np.ndarray]:
    """The test patterns: orange and mottled, since a flat picture cannot be standardised."""
    random = np.random.default_rng(0)
    mottling = (np.dstack([texture(random, 12, SAMPLE_SIDE) for _ in range(3)]) for _ in range(3))
    return [
        (np.array([170, 90, 50]) * (0.5 + 0.25 * number + 0.15 * mottles)).clip(0, 255).astype(np.uint8)
        for number, mottles in enumerate(mottling)
    ]


def are_percentages(values: Floats) -> bool:
    """Whether several outputs add up to 100, or a single one is never negative and too large for a logit."""
    if values.shape[1] > 1:
        return bool(values.min() >= 0 and np.allclose(values.sum(axis=1), 100, rtol=ROUNDING))
    return bool(values.min() >= 0 and values.max() > LARGEST_USUAL_LOGIT)


@contextmanager
def explained(path: Path, what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Unusable as error:
        raise InputError(Problem(str(path), *error.args)) from None
    except SystemExit as error:
        fix = "Take that call out. A script's own code, such as argparse's, belongs under if __name__ == '__main__'"
        raise ModelExited(Problem(str(path), f"{what} (it called sys.exit({error.code!r}))", fix)) from None
    except Exception as error:  # A user's model can raise anything.
        if is_out_of_memory(error):
            raise GpuOutOfMemory.on_device() from None
        raise InputError(Problem(str(path), f"{what} ({in_one_line(error)})", fix)) from None


def in_one_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    message = lines[-1] if "TorchScript" in lines[0] else " ".join(lines)
    return f"{type(error).__name__}: {message[:300].rstrip('.')}"
