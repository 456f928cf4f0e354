"""Any classifier's scores, remedied or not. Models that share a backbone share its pass."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.arrays import Floats
from pipeline.stages.classify import classify_chunk
from pipeline.stages.crop import Crop
from pipeline.stages.cups import cup_ratios
from pipeline.stages.workshop import CROPS_AT_ONCE, Model, Workshop
from pipeline.study.photographs import Photograph


def features_of(shop: Workshop, model: Model, members: Sequence[Photograph], crops: Mapping[str, Crop]) -> Floats:
    def work(chunk: Sequence[Photograph]) -> list[Floats]:
        return list(classify_chunk(shop, model, chunk, crops).features)

    known = shop.measured.setdefault(model.body, {})
    new = [member for member in members if member.id not in known]
    title = f"Testing classifier {model.name}"
    found = shop.each(title, "features", new, model.body, work, lambda each: crops[each.id].identity, CROPS_AT_ONCE)
    known.update((member.id, features) for member, features in found)
    return np.stack([known[member.id] for member in members])


def logits_of(
    shop: Workshop, model: Model, members: Sequence[Photograph], crops: Mapping[str, Crop], cups: Model | None
) -> Floats:
    weights, intercept = model.head
    logits: Floats = features_of(shop, model, members, crops) @ weights + intercept
    measured = cups and any(blend.cup_slope for blend in model.blends)
    ratios = cup_ratios(shop, cups, members, crops) if cups and measured else np.full(len(members), np.nan)
    for blend in model.blends:
        logits = blend(logits, ratios)
    return logits
