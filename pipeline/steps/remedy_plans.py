"""Which remedied models a study gets."""

from collections.abc import Mapping
from typing import Any

from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.remedies import Plan
from pipeline.remedies.planning import Remedies, RemedyPlan, remedy_plans
from pipeline.study.study import Study


def planned(study: Study, remedies: Remedies, recipes: Mapping[str, Any] | None = None) -> list[RemedyPlan]:
    """`recipes` are the parents' winning ones, once they are known: a remedy is not searched for anew."""
    return list(remedy_plans(remedies, parent_plans(study, recipes)))


def parent_plans(study: Study, recipes: Mapping[str, Any] | None = None) -> dict[str, Plan]:
    recipe = study.settings.classification
    weights = study.settings.weights.backbone if recipe.backbone else None
    return {
        name: Plan(tuple(cohorts), (recipes[name] if recipes else recipe).changed(trials=1, search={}), weights)
        for name, cohorts in study.models(CLASSIFICATION).items()
    }
