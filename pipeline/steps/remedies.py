"""Fit and test each remedied model of one fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.problems import some_of
from pipeline.core.remedy_names import remedy_name
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, POOLED, VALIDATION
from pipeline.core.warning_kinds import Kind
from pipeline.remedies import Needs
from pipeline.remedies.planning import Remedies, RemedyPlan
from pipeline.stats.auroc import auroc
from pipeline.stats.blends import FEWEST_RATIOS, mostly_measured
from pipeline.stats.design import drawn_independently
from pipeline.steps.classification import Classification
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop
from pipeline.steps.prediction import Predictions, glaucoma_of, logits_of
from pipeline.steps.recommending import choose_remedies
from pipeline.steps.records import ModelRecord, classifier_kind
from pipeline.steps.remedy_fitting import RemedyFitter, reference_photographs
from pipeline.steps.remedy_plans import parent_plans, planned
from pipeline.steps.training import Trainer
from pipeline.store.tables import Tables, warnings
from pipeline.study.study import Study

_NO_EFFECT = (
    "Once {remedy}, the model {parent} gives the same scores, so that gain of 0 says nothing of what the remedy could "
    "do. The fast profile reads no setting of training and has DINOv2 already, and a vision transformer has no batch "
    "normalisation."
)
_TOO_FEW_RATIOS = (
    "Combining a model with the cup-to-disc ratio was not tried on {cohorts}, where too few photographs have a ratio. "
    "Photographs that the cup segmenter learnt from count as having none."
)


@dataclass(frozen=True)
class Remedied:
    """The mappings are by the model's name."""

    records: list[ModelRecord]
    predictions: dict[str, Predictions]  # on every photograph
    used: dict[str, list[str]]  # the cohorts whose photographs it learnt from, labelled or not
    tested_on: dict[str, list[str]]
    tables: Tables


def fit_and_test_remedies(
    context: RunContext,
    trainer: Trainer,
    whole: Study,
    fold: int,
    remedies: Remedies,
    starts: Mapping[str, Path],
    crops: Mapping[str, Crop],
    parents: Classification,
) -> Remedied:
    """`starts` are the weights of each remedy that has any."""
    study = whole.in_fold(fold)
    recipes = {name: model.recipe for name, model in parents.models.items()}  # those that won their searches
    fitter, plans = RemedyFitter(context, trainer, study, crops), parent_plans(study, recipes)
    records, parts, rows, predictions, used, tested_on = [], [], [], {}, {}, {}
    wanted = [candidate for candidate in planned(study, remedies, recipes) if candidate.remedy in starts]
    with_ratios = _cohorts_with_ratios(whole, crops)
    possible = [plan for plan in wanted if not plan.uses_cup_ratio or _can_combine(whole, plan, with_ratios, crops)]
    for remedy_plan in possible:
        model, trials = fitter.fit(
            remedy_plan,
            plans[remedy_plan.parent],
            parents.models[remedy_plan.parent].weights,
            starts[remedy_plan.remedy],
        )
        name, trained_on, kind = remedy_plan.name, list(remedy_plan.plan.cohorts), classifier_kind(remedy_plan.plan)
        record = ModelRecord(CLASSIFICATION, name, model.network.weights, trained_on, kind, remedy_plan.parent)
        records.append(replace(record, blends=model.blends, on_parents_scale=remedy_plan.keeps_referrals))
        predictions[name] = fitter.predict(model, study.members(CLASSIFICATION))
        used[name] = trained_on + (
            [remedy_plan.target] if remedy_plan.target and remedy_plan.needs != Needs.NOTHING else []
        )
        tested_on[name] = with_ratios if remedy_plan.uses_cup_ratio else whole.cohorts(CLASSIFICATION)
        parts.append(trials)
        if fold == FIRST_FOLD and _same_scores(predictions[name], parents.predictions[remedy_plan.parent]):
            note = _NO_EFFECT.format(remedy=remedy_name(name, remedy_plan.parent), parent=remedy_plan.parent)
            parts.append(warnings(note, kind=Kind.REMEDY_NOT_TESTED))
        others = [
            cohort
            for cohort in tested_on[name]
            if remedy_plan.parent == POOLED or cohort not in plans[remedy_plan.parent].cohorts
        ]
        targets = [remedy_plan.target] if remedy_plan.target else others or tested_on[name]
        for target in targets:
            rows.append(
                _on_validation(study, remedy_plan, target, predictions[name], parents.predictions[remedy_plan.parent])
            )
    combined = {plan.name for plan in possible if plan.uses_cup_ratio}
    parts.append(choose_remedies(study, fold, rows, parents.predictions | predictions, combined))
    left_out = {plan.target for plan in wanted if plan not in possible}
    untried = [cohort for cohort in whole.cohorts(CLASSIFICATION) if cohort in left_out or cohort not in with_ratios]
    if untried and any(plan.uses_cup_ratio for plan in wanted):
        parts.append(warnings(_TOO_FEW_RATIOS.format(cohorts=some_of(untried)), kind=Kind.REMEDY_NOT_TESTED))
    return Remedied(records, predictions, used, tested_on, Tables.joined(parts))


def _cohorts_with_ratios(study: Study, crops: Mapping[str, Crop]) -> list[str]:
    """The cohorts on which a model with the ratio is tested. None shares a photograph with a cohort that is left out,
    or the model would be tested on a part of that one.
    """
    ids = {
        name: {member.id for member in study.members(CLASSIFICATION, [name])} for name in study.cohorts(CLASSIFICATION)
    }
    left_out = {name for name in ids if not mostly_measured(np.array([crops[key].cup_ratio for key in ids[name]]))}
    while sharing := {name for name in ids.keys() - left_out if any(ids[name] & ids[other] for other in left_out)}:
        left_out |= sharing
    return [name for name in ids if name not in left_out]


def _can_combine(study: Study, remedy: RemedyPlan, with_ratios: list[str], crops: Mapping[str, Crop]) -> bool:
    """The first fold decides, so that every fold has the same models."""
    ratios = [crops[member.id].cup_ratio for member in reference_photographs(study.in_fold(), remedy)]
    is_tested = remedy.target in with_ratios if remedy.target else bool(with_ratios)
    return is_tested and bool(np.isfinite(ratios).sum() >= FEWEST_RATIOS)


def _same_scores(own: Predictions, of_parent: Predictions) -> bool:
    shared = [key for key in own if key in of_parent]
    return bool(np.allclose([own[key].score for key in shared], [of_parent[key].score for key in shared], 1e-6, 0))


def _on_validation(
    study: Study, remedy: RemedyPlan, target: str, own: Predictions, of_parent: Predictions
) -> dict[str, Any]:
    validation = study.members(CLASSIFICATION, [target], (VALIDATION,))
    drawn = drawn_independently(np.arange(len(validation)), (member.sampling_probability for member in validation))
    after, before = (
        auroc(glaucoma_of(validation), logits_of(predictions, validation), drawn).value
        for predictions in (own, of_parent)
    )
    local_labels = target in remedy.plan.cohorts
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
