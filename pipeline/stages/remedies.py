"""Which remedied models a study gets, how they test, and which is recommended."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from pipeline.learning.weights import pretrained_timm
from pipeline.problems import InputError, some_of
from pipeline.remedies import Needs, Plan
from pipeline.remedies.planning import Treatment, treatments
from pipeline.stages.classify import glaucoma_of
from pipeline.stages.cups import cup_examples, seen_by_segmenters
from pipeline.stages.remedy import Treater
from pipeline.stages.scoring import logits_of
from pipeline.stages.train import Trainer
from pipeline.stages.workshop import Model
from pipeline.stats.auroc import auroc
from pipeline.store.results import Results
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, POOLED, TEST, VALIDATION, beats_parent


@dataclass(frozen=True)
class Starts:
    """The weights that each remedy starts from. One whose weights could not be had is missing."""

    files: dict[str, Path]
    complete: bool


def planned(study: Study, recipes: Mapping[str, Any] | None = None) -> list[Treatment]:
    """`recipes` are the parents' winning ones, once they are known: a remedy is not searched for anew."""
    found = treatments(study.remedies, parent_plans(study, recipes))
    return [each for each in found if not each.uses_cup_ratio or cup_examples(study)]


def parent_plans(study: Study, recipes: Mapping[str, Any] | None) -> dict[str, Plan]:
    return {
        name: Plan(
            tuple(cohorts), (recipes[name] if recipes else study.settings.classification).changed(trials=1, search={})
        )
        for name, cohorts in study.models(CLASSIFICATION).items()
    }


def fetch_starts(study: Study, trainer: Trainer, resnet: Path, results: Results) -> Starts:
    """Before anything is trained. A remedy that the study file names must run; one of the profile's may be left out."""
    named, files, failed = "remedies" in study.file.settings, {}, set()
    for each in planned(study):
        if each.remedy in files or each.remedy in failed:
            continue
        try:
            other = each.plan.weights and pretrained_timm(each.plan.weights, each.plan.recipe, study.path)
        except InputError:
            if named:
                raise
            failed.add(each.remedy)
            results.warn(f"The remedy {each.remedy} is left out, because its weights could not be downloaded.")
        else:
            files[each.remedy] = trainer.starting_point(other) if other else resnet
            if other:
                results.note(**{f"weights_of_{each.remedy}": other.description})
    if named and (idle := [name for name in study.remedies if name not in files]):
        results.warn(
            f"No model comes of {some_of(idle)} in this study. Some remedies need a second cohort that trains, "
            "cup_ratio needs cup masks, and a frozen backbone cannot be augmented."
        )
    return Starts(files, not failed)


def apply_remedies(treater: Treater, parents: Mapping[str, Model], starts: Starts) -> dict[str, Model]:
    shop, study = treater.shop, treater.study
    recipes = {name: treater.trainer.winners[CLASSIFICATION, name].recipe for name in parents}
    plans, models = parent_plans(study, recipes), {}
    rows: list[dict[str, Any]] = []
    for each in (each for each in planned(study, recipes) if each.remedy in starts.files):
        model = models[each.name] = treater.treat(
            each, parents[each.parent], plans[each.parent], starts.files[each.remedy]
        )
        treater.trainer.enrol(CLASSIFICATION, model, each.parent)
        cohorts = _testable_cohorts(study, each, shop.results)
        if held_out := study.members(CLASSIFICATION, cohorts, (VALIDATION, TEST)):
            scores = expit(logits_of(shop, model, held_out, treater.crops, treater.cups))
            pairs = zip(held_out, scores.tolist(), strict=True)
            shop.results.add(
                "predictions", ({"model": each.name, "image_id": one.id, "score": score} for one, score in pairs)
            )
        rows += _rows(treater, each, model, parents[each.parent], cohorts)
    shop.results.add("remedies", with_recommendation(rows))
    return models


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


def _rows(
    treater: Treater, each: Treatment, model: Model, parent: Model, tested: list[str]
) -> Iterator[dict[str, Any]]:
    study = treater.study
    others = [name for name in tested if each.parent == POOLED or name not in parent.trained_on]
    for cohort in [each.target] if each.target else others or tested:
        local_masks = each.uses_cup_ratio and treater.cups and cohort in treater.cups.trained_on
        validation = study.members(CLASSIFICATION, [cohort], (VALIDATION,))
        own, before = (
            auroc(
                glaucoma_of(validation),
                logits_of(treater.shop, one, validation, treater.crops, treater.cups),
                np.arange(len(validation)),
            ).value
            if validation
            else None
            for one in (model, parent)
        )
        yield {
            "model": each.name,
            "parent": each.parent,
            "target_cohort": cohort,
            "needs": (Needs.LABELS if cohort in each.plan.cohorts or local_masks else each.needs).value,
            "validation_auroc": own,
            "parent_validation_auroc": before,
            "validation_patients": len({study.groups[member.id] for member in validation}),
            "description": each.description,
        }


def _testable_cohorts(study: Study, each: Treatment, results: Results) -> list[str]:
    """A model with the cup segmenter in it is not tested where that has trained on held-out patients."""
    held_out = {
        cohort: {study.groups[member.id] for member in study.members(CLASSIFICATION, [cohort], (VALIDATION, TEST))}
        for cohort in study.cohorts(CLASSIFICATION)
    }
    seen = seen_by_segmenters(study) if each.uses_cup_ratio else set()
    barred: list[str] = []
    while found := [cohort for cohort, own in held_out.items() if cohort not in barred and own & seen]:
        barred += found
        seen = seen.union(*(held_out[cohort] for cohort in found))  # Or it would be tested on a part of one.
    if barred:
        results.warn(
            f"Models with the cup-to-disc ratio are not tested on {some_of(barred)}, "
            "because the cup segmenter trained on some of those patients."
        )
    return [cohort for cohort in held_out if cohort not in barred]
