"""Compare our scores with those of a model's developer, and where they differ, find the settings that would agree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any, get_args

import numpy as np

from pipeline.config.model_file import Interpolation, as_toml
from pipeline.core.arrays import Floats
from pipeline.core.problems import InputError, Problem, counted
from pipeline.learning.predictor import Picture
from pipeline.learning.supplied.model import SuppliedModel, explained
from pipeline.learning.supplied.pixel_scales import SCALES
from pipeline.steps.context import RunContext
from pipeline.steps.prediction import predict

MOST_TRIED = 6  # photographs, for each other setting
_LETTERS = {"rgb": "RGB, not BGR", "bgr": "BGR, not RGB"}

Change = tuple[str, dict[str, Any]]  # the mistake in words, and the keys that mend it


def check_reference(context: RunContext, model: SuppliedModel, pictures: Sequence[Picture], expected: Floats) -> float:
    """Returns the largest difference, or raises with its likely cause."""
    found = predict(context.quiet(), model, pictures)
    apart = np.nan_to_num(np.abs([found[picture.id].score for picture in pictures] - expected), nan=1)
    if apart.max() <= model.file.tolerance:
        return float(apart.max())
    context.progress.say(f"  The scores of {model.name} differ from its developer's. Looking for the cause")
    worst = np.argsort(-apart, kind="stable")[:MOST_TRIED]
    remembered = [replace(pictures[place], region=cache(pictures[place].region)) for place in worst]
    what = (
        f"our scores differ from those in {model.file.reference} by up to {apart.max():.3f}, on "
        f"{(apart > model.file.tolerance).sum():,} of {counted(len(apart), 'photograph')}"
    )
    with explained(model.path, what, "Check its preprocessing against its developer's code"):
        left, changes = _best_changes(model, remembered, expected[worst])
    causes, keys = (
        " and ".join(words for words, _ in changes),
        {key: value for _, settings in changes for key, value in settings.items()},
    )
    setting = ", ".join(f"{key} = {as_toml(value)}" for key, value in keys.items())
    if changes and left <= model.file.tolerance:
        fix = f"The likely cause is {causes}. They agree to {left:.4f} with {setting}"
    elif changes and left < apart.max() / 3:
        fix = f"One likely cause is {causes}: with {setting} they differ by {left:.3f}. Check the rest"
    else:
        fix = "No usual setting explains it. Check the model, the photographs and this file against its developer's own"
        fix += (
            ". If they cropped the discs themselves, list their crops, with a column view that says crop"
            if model.file.view == "crop"
            else ""
        )
    raise InputError(Problem(str(model.path), what, fix))


def _best_changes(model: SuppliedModel, pictures: Sequence[Picture], expected: Floats) -> tuple[float, list[Change]]:
    """The fewest changes that agree, or else those that come nearest, with the difference that is left."""
    tolerance = model.file.tolerance

    def changed(changes: Sequence[Change]) -> SuppliedModel:
        keys = {key: value for _, settings in changes for key, value in settings.items()}
        return replace(model, file=model.file.model_copy(update=keys))

    def tried(feeding: list[Change]) -> tuple[float, list[Change]]:
        fed = changed(feeding)
        values = fed.outputs([fed.received(picture).pixels for picture in pictures]).values
        candidates = (feeding + reading for reading in [[], *([change] for change in _readings(model))])
        gaps = [
            (np.nan_to_num(np.abs(changed(candidate).scores(values) - expected), nan=1).max(), candidate)
            for candidate in candidates
        ]
        return min(gaps, key=lambda pair: rank(*pair))

    def rank(gap: float, changes: list[Change]) -> tuple[bool, float, float]:
        return gap > tolerance, gap if gap > tolerance else len(changes), gap

    def best(candidates: Iterator[list[Change]], so_far: tuple[float, list[Change]]) -> tuple[float, list[Change]]:
        return min([so_far, *map(tried, candidates)], key=lambda pair: rank(*pair))

    found = tried([])
    if found[0] > tolerance:
        orders, scales = ([[], *([change] for change in changes_of(model))] for changes_of in (_orders, _scales))
        found = best((order + scale for order, scale in product(orders, scales) if order or scale), found)
    if found[0] > tolerance:
        kept = [change for change in found[1] if change not in _readings(model)]
        found = best(
            ([*start, change] for start in ([[], kept] if kept else [[]]) for change in _framings(model)), found
        )
    return found


def _orders(model: SuppliedModel) -> Iterator[Change]:
    if model.file.channels != "grey":
        other = "rgb" if model.file.channels == "bgr" else "bgr"
        yield f"the channel order ({_LETTERS[other]})", {"channels": other}
        if (mean := model.file.mean) and (std := model.file.std) and (mean, std) != (mean[::-1], std[::-1]):
            yield f"the channel order ({_LETTERS[other]})", {"channels": other, "mean": mean[::-1], "std": std[::-1]}


def _scales(model: SuppliedModel) -> Iterator[Change]:
    if not model.form.raw:
        yield from ((f"the scale ({words})", keys) for words, keys in SCALES.items())


def _framings(model: SuppliedModel) -> Iterator[Change]:
    file = model.file
    yield from ((f"the view ({view})", {"view": view}) for view in ("full", "field", "crop") if view != file.view)
    ways: list[Mapping[str, Any]] = [{"resize": way, "crop_share": 1} for way in ("stretch", "pad", "centre crop")]
    ways.append({"resize": "centre crop", "crop_share": 0.875})
    for way, method in product(ways if file.size else (), get_args(Interpolation)):
        same_way = (way["resize"], way["crop_share"]) == (file.resize or "stretch", file.crop_share)
        if same_way or method in ("bilinear", "bicubic", "opencv linear"):
            yield f"the resizing ({way['resize']}, {method})", {**({} if same_way else way), "interpolation": method}


def _readings(model: SuppliedModel) -> list[Change]:
    file, words = model.file, "the positive class"
    kinds = [kind for kind in ("logits", "probabilities", "multi-label logits") if kind != file.output]
    classes = [number for number in range(min(model.width, 100)) if model.width > 1 and [number] != file.positive]
    return [
        *((f"{words} (output {number})", {"positive": [number]}) for number in classes),
        *[(f"{words} (its one output is for the other class)", {"invert": not file.invert})]
        * (model.width == 1 or file.invert),
        *((f"the kind of output ({kind})", {"output": kind}) for kind in kinds),
    ]
