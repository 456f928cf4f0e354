"""Features of the untuned network, and a t-SNE map for every feature space."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from pipeline.arrays import Floats, Pixels
from pipeline.cache import file_digest
from pipeline.imaging.windows import cut, lit_window
from pipeline.learning.inference import classify, finished
from pipeline.learning.networks import Classifier
from pipeline.learning.weights import classifier_from
from pipeline.settings import ClassifierRecipe
from pipeline.stages.crop import Crop
from pipeline.stages.workshop import CROPS_AT_ONCE, Workshop
from pipeline.stats.shift import tsne
from pipeline.store.results import Row
from pipeline.store.schema import WEIGHTS
from pipeline.study.files import photograph_of
from pipeline.study.photographs import Photograph
from pipeline.threads import in_threads
from pipeline.vocabulary import CLASSIFICATION, Framing

UNTUNED_WEIGHTS = f"{WEIGHTS}/untuned.safetensors"


def untuned_features(
    shop: Workshop, start: Path, members: Mapping[str, Sequence[Photograph]], crops: Mapping[str, Crop]
) -> Iterator[tuple[Row, dict[str, Floats]]]:
    """`members` is by task. Whole photographs and crops never share a space: framing would drown all else."""
    size, weights = shop.settings.shift.whole_size, file_digest(start)

    @cache
    def network() -> Classifier:
        return finished(classifier_from(ClassifierRecipe(standardise=False), load_file(start)), shop.compute)

    def features(view: Callable[[Photograph], Pixels], chunk: Sequence[Photograph]) -> list[Floats]:
        return list(classify(network(), np.stack(list(in_threads(view, chunk))), shop.compute).features)

    def whole(member: Photograph) -> Pixels:
        pixels = photograph_of(member)
        return cut(pixels, lit_window(pixels), size)

    def cropped(member: Photograph) -> Pixels:
        return crops[member.id].pixels

    title = "Untuned network, disc crops"
    close = [member for member in members[CLASSIFICATION] if crops[member.id].framing != Framing.WHOLE]
    found = shop.each(title, "features", close, weights, partial(features, cropped), cropped, CROPS_AT_ONCE)
    yield {"space": "untuned:crop", "task": CLASSIFICATION, "title": title}, {each.id: row for each, row in found}
    for task, own in members.items():
        title = f"Untuned network, whole photographs ({task})"
        full = [member for member in own if not member.cropped]
        found = shop.each(title, "features", full, (weights, size), partial(features, whole))
        yield {"space": f"untuned:whole:{task}", "task": task, "title": title}, {each.id: row for each, row in found}


def add_space(shop: Workshop, space: Row, vectors: Mapping[str, Floats]) -> None:
    if not vectors:
        return
    ids = sorted(vectors)
    inputs = np.stack([vectors[key] for key in ids]), shop.settings.shift.perplexity, shop.seed("tsne", space["space"])
    plane = shop.cache.keep("maps", inputs, partial(tsne, *inputs))
    points = np.full((len(ids), 2), np.nan) if plane is None else plane
    shop.results.add("spaces", [space])
    shop.results.add(
        "embeddings",
        (
            {"space": space["space"], "image_id": key, "vector": vectors[key], "x": x, "y": y}
            for key, (x, y) in zip(ids, points, strict=True)
        ),
    )
