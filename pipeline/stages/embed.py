"""Features of the untuned network, and a t-SNE map for every feature space."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from pipeline.arrays import Floats, Pixels
from pipeline.imaging.reading import read_photograph
from pipeline.imaging.windows import cut, lit_window
from pipeline.learning.inference import BATCH_SIZE, pooled_features, untuned_backbone
from pipeline.stages.crop import Crop
from pipeline.stages.workshop import Workshop
from pipeline.stats.shift import tsne
from pipeline.study.photographs import Photograph
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION, Framing


def embed_untuned(shop: Workshop, crops: Mapping[str, Crop]) -> None:
    """Whole photographs and crops never share a space: the framing would drown every other difference."""
    backbone = untuned_backbone(shop.pretrained, shop.compute)

    def whole(member: Photograph) -> Pixels:
        pixels = read_photograph(member.file)
        return cut(pixels, lit_window(pixels), shop.study.settings.shift.whole_size)

    def cropped(member: Photograph) -> Pixels:
        return crops[member.id].pixels

    def embed(
        space: str, task: str, title: str, members: list[Photograph], view: Callable[[Photograph], Pixels]
    ) -> None:
        if members:
            stacks = (
                np.stack([view(member) for member in batch]) for batch in batches(shop, title, members, BATCH_SIZE)
            )
            features = np.concatenate([pooled_features(backbone, stack, shop.compute) for stack in stacks])
            add_space(shop, {"space": space, "task": task, "title": title}, members, features)

    close = [member for member in shop.study.members(CLASSIFICATION) if crops[member.id].framing != Framing.WHOLE]
    embed("untuned:crop", CLASSIFICATION, "Untuned network, disc crops", close, cropped)
    for task in (CLASSIFICATION, SEGMENTATION):
        full = [member for member in shop.study.members(task) if not member.cropped]
        embed(f"untuned:whole:{task}", task, f"Untuned network, whole photographs ({task})", full, whole)


def add_space(shop: Workshop, space: dict[str, str], members: Sequence[Photograph], features: Floats) -> None:
    plane = tsne(features, shop.study.settings.shift.perplexity, shop.seed("tsne", space["space"]))
    points = np.full((len(members), 2), np.nan) if plane is None else plane
    shop.results.add("spaces", [space])
    shop.results.add(
        "embeddings",
        (
            {"space": space["space"], "image_id": member.id, "vector": vector, "x": x, "y": y}
            for member, vector, (x, y) in zip(members, features, points, strict=True)
        ),
    )


def batches(shop: Workshop, name: str, members: Sequence[Photograph], size: int) -> Iterator[Sequence[Photograph]]:
    starts = range(0, len(members), size)
    with shop.progress.task(name, len(starts)) as tick:
        for start in starts:
            yield members[start : start + size]
            tick()
