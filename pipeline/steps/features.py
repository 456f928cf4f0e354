"""Features of the pretrained network, which has seen no fundus, to measure shift in."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pipeline.analysis.shift import Features
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.learning.models import UntunedNetwork
from pipeline.learning.predictor import View
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import predict, vectors_of
from pipeline.study.photographs import Photograph


def untuned_features(
    context: RunContext, weights: Path, members: Mapping[str, Sequence[Photograph]], crops: Mapping[str, Crop]
) -> Iterator[Features]:
    """`members` is by task. Whole photographs and crops never share a space: framing would drown all else."""
    settings = context.settings
    on_crops, on_fields = (
        UntunedNetwork(f"the untuned network on {kind}", weights, context.runtime, view, size)
        for kind, view, size in (
            ("crops", View.CROP, settings.classification.size),
            ("whole photographs", View.FIELD, settings.shift.whole_size),
        )
    )
    close = [each for each in pictures_of(members[CLASSIFICATION], crops) if each.cropped]
    space = {"space": "untuned:crop", "task": CLASSIFICATION, "title": "Untuned network, disc crops"}
    yield Features(space, vectors_of(predict(context, on_crops, close)))
    for task, own in members.items():
        whole = pictures_of((member for member in own if not member.cropped), crops)
        space = {
            "space": f"untuned:whole:{task}",
            "task": task,
            "title": f"Untuned network, whole photographs ({task})",
        }
        yield Features(space, vectors_of(predict(context, on_fields, whole)))
