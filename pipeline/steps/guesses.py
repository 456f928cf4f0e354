"""The stress test's sample, scored again under other values of each key that a model file only guesses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

from pipeline.analysis.supplied import GUESS_PROBE
from pipeline.core.arrays import Row
from pipeline.core.threads import in_threads
from pipeline.learning.predictor import Picture
from pipeline.learning.supplied.guesses import under_other_guesses
from pipeline.learning.supplied.loading import loading
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.probes import probe_rows
from pipeline.steps.supplied import crops_for
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph

AT_ONCE = 8  # photographs, each held at its full size in every view


def vary_guesses(
    context: RunContext,
    models: Sequence[SuppliedModel],
    photographs: Collection[Photograph],
    crops: Mapping[str, Crop],
    stressed: Tables,
) -> Tables:
    """Score the photographs of the probes in `stressed`. No label is read, and no value is chosen."""
    rows: list[Row] = []
    for model in models:
        with loading(model.path):
            alternatives = dict(under_other_guesses(model, context.runtime.compute))
        if not alternatives:
            continue
        ids = {row["image_id"] for row in stressed["probes"] if row["model"] == model.name}
        members = [photograph for photograph in photographs if photograph.id in ids]
        pictures = pictures_of(members, crops_for(context, model, members, crops))
        starts = range(0, len(pictures), AT_ONCE)
        with context.progress.task(f"Varying the guesses of {model.name}", len(starts)) as tick:
            for start in starts:
                decoded = [
                    replace(picture, region=cache(picture.region)) for picture in pictures[start : start + AT_ONCE]
                ]
                for setting, alternative in alternatives.items():
                    rows += _scored(context, alternative, setting, decoded)
                tick()
    return Tables(probes=rows)


def _scored(context: RunContext, model: SuppliedModel, setting: str, pictures: Sequence[Picture]) -> list[Row]:
    regions = zip(pictures, in_threads(model.framed, pictures), strict=True)
    return probe_rows(context, model, GUESS_PROBE + setting, {picture.id: region.pixels for picture, region in regions})
