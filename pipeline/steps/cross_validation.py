"""Classifiers and their remedies, made anew in each fold. A study without folds has one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, PROTOCOL_THRESHOLD, TEST, TRAIN, VALIDATION, Rule
from pipeline.learning.predictor import Prediction
from pipeline.remedies.planning import Remedies
from pipeline.stats.folds import variance_factor
from pipeline.steps.classification import Classification, train_and_test_classifiers
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop
from pipeline.steps.label_draws import draw_local_labels, mean_over_folds
from pipeline.steps.last_layers import cells_for_maps
from pipeline.steps.prediction import Predictions, glaucoma_of, logits_of, score_rows, unseen_rows
from pipeline.steps.pretrained import StartingWeights
from pipeline.steps.recommending import recommended, with_recommendation
from pipeline.steps.records import ModelRecord
from pipeline.steps.remedies import Remedied, fit_and_test_remedies
from pipeline.steps.training import Trainer
from pipeline.store.tables import Tables
from pipeline.study.study import Study

CALIBRATED = "each fold's model is calibrated on its own validation photographs, with both labels weighed alike"
BEFORE_ADAPTING = ", before a remedy adapts it or rescales its scores"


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
) -> Classifiers:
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
            parts += _out_of_fold(study, folds, model, cohorts, used[model], model in remedied.used)
        else:  # A score on a training photograph would mean nothing.
            held_out = study.members(CLASSIFICATION, cohorts, (VALIDATION, TEST))
            chosen_on = [cohort for (_, cohort), name in advice.items() if name == model]
            parts += [
                score_rows(model, first.predictions[model], held_out),
                unseen_rows(study, model, first.predictions[model], cohorts, used[model] + chosen_on),
            ]
    return Classifiers(parents, [*parents.records.values(), *remedied.records], Tables.joined(parts))


def _out_of_fold(
    study: Study, folds: Sequence[_Fold], model: str, cohorts: list[str], used: list[str], remedied: bool
) -> Iterator[Tables]:
    """`used` are the cohorts whose training photographs the model learnt from."""
    for fold in folds:
        yield score_rows(model, fold.predictions[model], fold.study.members(CLASSIFICATION, cohorts, (TEST,)))
    rules = {Rule.PROTOCOL: "fixed", Rule.VALIDATION: CALIBRATED + BEFORE_ADAPTING * remedied}
    yield Tables(
        thresholds=(
            {"model": model, "rule": rule.value, "threshold": PROTOCOL_THRESHOLD, "method": how}
            for rule, how in rules.items()
        ),
        fold_variances=(
            {
                "model": model,
                "cohort": cohort,
                "factor": _variance_factor(study, folds, model, cohort) if cohort in used else 1,
            }
            for cohort in cohorts
            if not study.file.cohorts[cohort].test_only
        ),
    )


def _variance_factor(study: Study, folds: Sequence[_Fold], model: str, cohort: str) -> float:
    # A patient who is also in a test-only cohort is in the first fold alone.
    members = folds[-1].study.members(CLASSIFICATION, [cohort])
    ids = [member.id for member in members]
    tested, trained = (
        np.array(
            [
                np.isin(ids, [member.id for member in fold.study.members(CLASSIFICATION, [cohort], (split,))])
                for fold in folds
            ]
        )
        for split in (TEST, TRAIN)
    )
    logits = np.array([logits_of(fold.predictions[model], members) for fold in folds])
    return variance_factor(glaucoma_of(members), logits, tested, trained)
