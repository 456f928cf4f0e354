"""Score photographs that have masks twice: cropped by the true disc, and by the predicted one."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pipeline.analysis.why.evidence import PREDICTED_DISC, TRUE_DISC
from pipeline.core.arrays import Pixels, Row
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST, TRAIN, VALIDATION, Cause
from pipeline.learning.predictor import Predictor
from pipeline.steps.cause_examples import example
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crops_of
from pipeline.steps.probes import probe_rows
from pipeline.steps.segmentation import Cropper
from pipeline.store.tables import Tables
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

EXAMPLES = 2


def held_out_from_segmenters(study: Study) -> list[Photograph]:
    """The validation and test photographs, of either task, whose patients no segmenter trained on."""
    seen = {study.groups[member.id] for member in study.members(SEGMENTATION, splits=(TRAIN,))}
    tasks = CLASSIFICATION, SEGMENTATION
    held_out = {member.id: member for task in tasks for member in study.members(task, splits=(VALIDATION, TEST))}
    return [member for member in held_out.values() if study.groups[member.id] not in seen]


def probe_cropping(
    context: RunContext,
    models: Mapping[str, Predictor],
    cropper: Cropper | None,
    members: Sequence[Photograph],
    has_trained_on: Callable[[str, str], bool],
) -> Tables:
    """No segmenter has trained on `members`. `has_trained_on` says of a classifier and an image id whether it has."""
    if not cropper or not models:
        return Tables()
    segmenter, settings = cropper.model, context.settings

    def both_crops(chunk: Sequence[Photograph]) -> list[tuple[Pixels, Pixels]]:
        pixels, masks = (
            {member.id: photograph_of(member) for member in chunk},
            {member.id: disc_of(member) for member in chunk},
        )
        true, predicted = (crops_of(context, chunk, pixels, given, segmenter) for given in (masks, {}))
        return [(true[member.id].pixels, predicted[member.id].pixels) for member in chunk]

    whole = sorted(
        (member for member in members if member.disc_mask and not member.cropped), key=lambda member: member.id
    )
    by_cohort = [
        [member for member in whole if member.cohort == cohort]
        for cohort in sorted({member.cohort for member in whole})
    ]
    sample = [member for group in by_cohort for member in group[: settings.why.most_photographs]]
    inputs = segmenter.digest, settings.crop, settings.classification.size
    pairs = {
        member.id: pair
        for member, pair in context.in_chunks(
            "Cropping both ways", "both crops", sample, inputs, both_crops, side_by_side=True
        )
    }
    probes: list[Row] = []
    examples: list[Row] = []
    for name, model in models.items():
        unseen = {key: pair for key, pair in pairs.items() if not has_trained_on(name, key)}
        true, predicted = (
            probe_rows(context, model, kind, {key: pair[side] for key, pair in unseen.items()})
            for side, kind in enumerate((TRUE_DISC, PREDICTED_DISC))
        )
        probes += [*true, *predicted]
        for cohort_members in filter(None, by_cohort):
            place = {"model": name, "cause": Cause.CROPPING.value, "cohort": cohort_members[0].cohort}
            examples += (
                place | row for row in _most_changed(true, predicted, {member.id for member in cohort_members}, pairs)
            )
    return Tables(probes=probes, cause_examples=examples)


def _most_changed(
    true: Sequence[Row], predicted: Sequence[Row], among: set[str], crops: Mapping[str, tuple[Pixels, Pixels]]
) -> Iterator[dict[str, object]]:
    before, after = ({row["image_id"]: row["score"] for row in rows} for rows in (true, predicted))
    both = sorted(among & before.keys() & after.keys(), key=lambda key: (-abs(before[key] - after[key]), key))
    for key in both[:EXAMPLES]:
        yield example(TRUE_DISC, key, before[key], crops[key][0])
        yield example(PREDICTED_DISC, key, after[key], crops[key][1])
