"""Fit and test each remedied model, and recommend one where it helps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.problems import some_of
from pipeline.core.vocabulary import CLASSIFICATION, POOLED, TEST, VALIDATION, beats_parent
from pipeline.learning.predictor import Predictor
from pipeline.remedies import Needs
from pipeline.remedies.planning import Remedies, RemedyPlan
from pipeline.stats.auroc import auroc
from pipeline.steps.classification import Classification
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.cups import Cups, seen_by_segmenters
from pipeline.steps.prediction import Predictions, glaucoma_of, logits_of, predict, score_rows
from pipeline.steps.records import ModelRecord, classifier_kind
from pipeline.steps.remedy_fitting import RemedyFitter
from pipeline.steps.remedy_plans import parent_plans, planned
from pipeline.steps.training import Trainer
from pipeline.store.tables import Tables, warnings
from pipeline.study.study import Study


@dataclass(frozen=True)
class Remedied:
    models: dict[str, Predictor]
    records: list[ModelRecord]
    tables: Tables


def fit_and_test_remedies(
    context: RunContext,
    trainer: Trainer,
    study: Study,
    remedies: Remedies,
    starts: Mapping[str, Path],
    crops: Mapping[str, Crop],
    parents: Classification,
    cups: Cups,
) -> Remedied:
    """`starts` are the weights of each remedy that has any."""
    recipes = {name: model.recipe for name, model in parents.models.items()}  # those that won their searches
    fitter, plans = RemedyFitter(context, trainer, study, crops, cups.model), parent_plans(study, recipes)
    models: dict[str, Predictor] = {}
    records, parts, rows = [], [], []
    for each in (each for each in planned(study, remedies, recipes) if each.remedy in starts):
        model, trials = fitter.fit(each, plans[each.parent], parents.models[each.parent].weights, starts[each.remedy])
        models[each.name], trained_on, kind = model, list(each.plan.cohorts), classifier_kind(each.plan)
        records.append(
            ModelRecord(CLASSIFICATION, each.name, model.network.weights, trained_on, kind, each.parent, model.blends)
        )
        cohorts, notes = _testable_cohorts(study, each)
        held_out = study.members(CLASSIFICATION, cohorts, (VALIDATION, TEST))
        predictions = predict(context, model, pictures_of(held_out, crops))
        parts += [trials, notes, score_rows(each.name, predictions, held_out)]
        others = [name for name in cohorts if each.parent == POOLED or name not in plans[each.parent].cohorts]
        for target in [each.target] if each.target else others or cohorts:
            validation = pictures_of(study.members(CLASSIFICATION, [target], (VALIDATION,)), crops)
            own = predictions if target in cohorts else predict(context, model, validation)
            rows.append(_on_validation(study, each, target, own, parents.predictions[each.parent], cups))
    return Remedied(models, records, Tables.joined([*parts, Tables(remedies=with_recommendation(rows))]))


def with_recommendation(rows: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """For each parent and target, the best on the target's validation set of those that need no local label.

    Where none is better there than the parent, none is recommended.
    """
    best: dict[tuple[str, str], dict[str, Any]] = {}
    for row in rows:
        if row["needs"] != Needs.LABELS and beats_parent(row):
            place = row["parent"], row["target_cohort"]
            if row["validation_auroc"] > best.setdefault(place, row)["validation_auroc"]:
                best[place] = row
    return (row | {"recommended": best.get((row["parent"], row["target_cohort"])) is row} for row in rows)


def _on_validation(
    study: Study, remedy: RemedyPlan, target: str, own: Predictions, of_parent: Predictions, cups: Cups
) -> dict[str, Any]:
    validation = study.members(CLASSIFICATION, [target], (VALIDATION,))
    after, before = (
        auroc(glaucoma_of(validation), logits_of(each, validation), np.arange(len(validation))).value
        for each in (own, of_parent)
    )
    local_labels = target in remedy.plan.cohorts or (remedy.uses_cup_ratio and target in cups.trained_on)
    return {
        "model": remedy.name,
        "parent": remedy.parent,
        "target_cohort": target,
        "needs": (Needs.LABELS if local_labels else remedy.needs).value,
        "validation_auroc": after,
        "parent_validation_auroc": before,
        "validation_patients": len({study.groups[member.id] for member in validation}),
        "description": remedy.description,
    }


def _testable_cohorts(study: Study, remedy: RemedyPlan) -> tuple[list[str], Tables]:
    """A model with the cup segmenter in it is not tested where that has trained on held-out patients."""
    held_out = {
        cohort: {study.groups[member.id] for member in study.members(CLASSIFICATION, [cohort], (VALIDATION, TEST))}
        for cohort in study.cohorts(CLASSIFICATION)
    }
    seen = seen_by_segmenters(study) if remedy.uses_cup_ratio else set()
    barred: list[str] = []
    while found := [cohort for cohort, own in held_out.items() if cohort not in barred and own & seen]:
        barred += found
        seen = seen.union(*(held_out[cohort] for cohort in found))  # Or it would be tested on a part of one.
    note = (
        f"Models with the cup-to-disc ratio are not tested on {some_of(barred)}, "
        "because the cup segmenter trained on some of those patients."
    )
    return [cohort for cohort in held_out if cohort not in barred], warnings(note) if barred else Tables()
