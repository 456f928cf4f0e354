"""Classifiers and their remedies, made anew in each fold. A study without folds has one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, TEST, VALIDATION
from pipeline.learning.predictor import Prediction
from pipeline.remedies.planning import Remedies
from pipeline.steps.classification import Classification, train_and_test_classifiers
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop
from pipeline.steps.early_scores import can_score_early, early_scores
from pipeline.steps.label_draws import draw_local_labels, mean_over_folds
from pipeline.steps.last_layers import cells_for_maps
from pipeline.steps.out_of_fold import FoldScores, out_of_fold_rows
from pipeline.steps.prediction import Predictions, score_rows, unseen_rows
from pipeline.steps.pretrained import StartingWeights
from pipeline.steps.recommending import recommended, with_recommendation
from pipeline.steps.records import ModelRecord
from pipeline.steps.remedies import Remedied, fit_and_test_remedies
from pipeline.steps.training import Trainer
from pipeline.store.tables import Tables
from pipeline.study.study import Study


@dataclass(frozen=True)
class Classifiers:
    """The models of the first fold, which a run stores, and the rows of all folds."""

    parents: Classification
    records: list[ModelRecord]
    tables: Tables


@dataclass(frozen=True)
class _Fold:
    study: Study
    predictions: dict[str, Predictions]  # by model, on every photograph, without features
    choices: Sequence[Row]
    score_quantiles: Sequence[Row]
    label_draws: Sequence[Row]
    cams: Sequence[Row]


def cross_validate(
    context: RunContext,
    trainer: Trainer,
    study: Study,
    remedies: Remedies,
    starts: StartingWeights,
    crops: Mapping[str, Crop],
    mapped: bool = True,
    announce: Callable[[Tables], None] | None = None,
) -> Classifiers:
    """`announce` is given the test scores that exist before all folds are done, if any do."""

    def in_fold(number: int) -> tuple[Classification, Remedied, _Fold]:
        fold_study, stored = study.in_fold(number), number == FIRST_FOLD
        if study.folds:
            context.progress.say(f"Fold {number} of {len(study.fold_numbers)}", "bold")
        if not stored and not context.settings.classification.frozen:
            context.runtime.measured.clear()  # No later fold has those networks.
        with context.progress.stage("Classification"):
            parents = train_and_test_classifiers(context, trainer, fold_study, starts.classifier, crops, stored, mapped)
        with context.progress.stage("Remedies"):
            remedied = fit_and_test_remedies(context, trainer, study, number, remedies, starts.remedies, crops, parents)
            predictions, choices = parents.predictions | remedied.predictions, remedied.tables["remedy_choices"]
            draws = draw_local_labels(context, fold_study, predictions, choices)
        scores = {
            name: {key: Prediction(prediction.score, prediction.logit) for key, prediction in found.items()}
            for name, found in predictions.items()
        }
        quantiles = remedied.tables["score_quantiles"]
        return parents, remedied, _Fold(fold_study, scores, choices, quantiles, draws, parents.tables["cams"])

    with cells_for_maps(context, study, crops, starts.classifier) if mapped else nullcontext():
        if announce and can_score_early(study):
            with context.progress.stage("Classification"):
                for rows in early_scores(context, study, starts.classifier, crops):
                    announce(rows)
        parents, remedied, first = in_fold(FIRST_FOLD)
        folds = [first, *(in_fold(number)[2] for number in study.fold_numbers[1:])]
    choices = [row for fold in folds for row in fold.choices]
    advice = recommended(choices)
    used = study.models(CLASSIFICATION) | remedied.used
    tested_on = dict.fromkeys(parents.models, study.cohorts(CLASSIFICATION)) | remedied.tested_on
    parts = [
        parents.tables.without("cams"),
        Tables(cams=(row for fold in folds for row in fold.cams)),
        remedied.tables.without("remedies", "remedy_choices", "score_quantiles"),
        Tables(score_quantiles=(row for fold in folds for row in fold.score_quantiles)),
        Tables(remedies=with_recommendation(remedied.tables["remedies"], advice), remedy_choices=choices),
        Tables(label_draws=mean_over_folds([fold.label_draws for fold in folds], advice)),
    ]
    for model, cohorts in tested_on.items():
        if study.folds:
            scores = [FoldScores(fold.study, fold.predictions[model]) for fold in folds]
            parts += out_of_fold_rows(scores, model, cohorts, used[model], model in remedied.used)
        else:  # A score on a training photograph would mean nothing.
            held_out = study.members(CLASSIFICATION, cohorts, (VALIDATION, TEST))
            chosen_on = [cohort for (_, cohort), name in advice.items() if name == model]
            parts += [
                score_rows(model, first.predictions[model], held_out),
                unseen_rows(study, model, first.predictions[model], cohorts, used[model] + chosen_on),
            ]
    return Classifiers(parents, [*parents.records.values(), *remedied.records], Tables.joined(parts))
