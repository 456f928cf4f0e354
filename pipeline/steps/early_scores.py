"""Last layers' test scores, cohort by cohort as the backbone reaches them, so that their AUROCs need not wait.

The features and the fits are kept, and `cross_validate` finds them again.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.weights import ClassifierWeights
from pipeline.remedies import Plan
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.last_layers import shared_features, with_last_layer
from pipeline.steps.out_of_fold import FoldScores, out_of_fold_rows
from pipeline.steps.prediction import score_rows
from pipeline.steps.remedy_plans import parent_plans
from pipeline.store.tables import Tables
from pipeline.study.study import Study


def can_score_early(study: Study) -> bool:
    """The weights of a partly graded cohort depend on every model's scores."""
    fully_graded = all(member.label for member in study.members(CLASSIFICATION))
    sampled = any(photograph.sampling_probability for photograph in study.photographs.values())
    return study.settings.classification.frozen and fully_graded and not sampled


def early_scores(context: RunContext, study: Study, start: Path, crops: Mapping[str, Crop]) -> Iterator[Tables]:
    """The rows of one model on the cohorts that are new to it, each time that there are any."""
    waiting, reached = parent_plans(study), []
    ready: dict[str, list[tuple[Study, ClassifierWeights]]] = {}
    backbone = ClassifierWeights(start, context.settings.classification)
    for cohort in study.cohorts(CLASSIFICATION) if waiting else []:
        shared_features(context, backbone, pictures_of(study.members(CLASSIFICATION, [cohort]), crops))
        reached.append(cohort)
        for name, fitted in ready.items():
            yield _rows(context, name, fitted, [cohort], study.models(CLASSIFICATION)[name], crops)
        for name in [name for name, plan in waiting.items() if set(plan.cohorts) <= set(reached)]:
            ready[name] = _in_each_fold(context, study, waiting.pop(name), start, crops)
            yield _rows(context, name, ready[name], reached, study.models(CLASSIFICATION)[name], crops)


def _in_each_fold(
    context: RunContext, study: Study, plan: Plan, start: Path, crops: Mapping[str, Crop]
) -> list[tuple[Study, ClassifierWeights]]:
    folds = map(study.in_fold, study.fold_numbers)
    return [(fold, with_last_layer(context, fold, crops, plan, start)) for fold in folds]


def _rows(
    context: RunContext,
    name: str,
    fitted: list[tuple[Study, ClassifierWeights]],
    cohorts: list[str],
    trained_on: list[str],
    crops: Mapping[str, Crop],
) -> Tables:
    first_fold = fitted[0][0]
    pictures, folds = pictures_of(first_fold.members(CLASSIFICATION, cohorts), crops), []
    for fold, weights in fitted:
        found = TrainedClassifier(name, weights, context.runtime).predict(pictures)
        folds.append(FoldScores(fold, dict(zip((picture.id for picture in pictures), found, strict=True))))
    model = Tables(models=[{"task": CLASSIFICATION, "model": name, "trained_on": trained_on, "probabilities": True}])
    if not first_fold.folds:
        return model + score_rows(name, folds[0].predictions, first_fold.members(CLASSIFICATION, cohorts, (TEST,)))
    return Tables.joined([model, *out_of_fold_rows(folds, name, cohorts, trained_on)])
