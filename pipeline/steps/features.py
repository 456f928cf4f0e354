"""Features of the pretrained network, which has seen no fundus, to measure shift in."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pipeline.analysis.shift import Features
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.learning.models import Backbone
from pipeline.learning.predictor import View
from pipeline.learning.weights import UNTUNED, ClassifierWeights
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import predict, vectors_of
from pipeline.study.photographs import Photograph


def untuned_features(
    context: RunContext, weights: Path, members: Mapping[str, Sequence[Photograph]], crops: Mapping[str, Crop]
) -> Iterator[Features]:
    """`members` is by task. Whole photographs and crops never share a space: framing would drown all else."""
    settings = context.settings
    frozen = settings.classification.frozen
    recipe = settings.classification if frozen else UNTUNED.changed(size=settings.classification.size)
    on_crops, on_fields = (
        Backbone(f"the pretrained network on {kind}", ClassifierWeights(weights, view_recipe), context.runtime, view)
        for kind, view, view_recipe in (
            ("crops", View.CROP, recipe),
            ("whole photographs", View.FIELD, recipe if frozen else recipe.changed(size=settings.shift.whole_size)),
        )
    )
    close = [picture for picture in pictures_of(members[CLASSIFICATION], crops) if picture.cropped]
    space = {"space": "untuned:crop", "task": CLASSIFICATION, "title": "Pretrained network, disc crops"}
    yield Features(space, vectors_of(predict(context, on_crops, close)))
    for task, task_members in members.items():
        whole = pictures_of((member for member in task_members if not member.cropped), crops)
        space = {
            "space": f"untuned:whole:{task}",
            "task": task,
            "title": f"Pretrained network, whole photographs ({task})",
        }
        yield Features(space, vectors_of(predict(context, on_fields, whole)))
