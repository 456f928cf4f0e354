"""A remedy may change a classifier's training, its network or its output. It never gets a test photograph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pipeline.config.settings import ClassifierRecipe, Section
from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.stats.blends import Blend, Outputs

if TYPE_CHECKING:  # A study is checked without torch.
    from pipeline.learning.compute import Compute
    from pipeline.learning.networks import Classifier


class Needs(StrEnum):
    """From the cohort that is to be helped, the least first."""

    NOTHING = "nothing"
    PHOTOGRAPHS = "photographs"
    LABELS = "labels"


@dataclass(frozen=True)
class Plan:
    cohorts: tuple[str, ...]  # whose labelled training photographs it learns from
    recipe: ClassifierRecipe
    weights: str | None = None  # to start from, where the recipe has another backbone

    def with_recipe(self, **values: Any) -> Self:
        return replace(self, recipe=self.recipe.changed(**values))


@dataclass(frozen=True)
class Target:
    """The training photographs of the cohort that is to be helped."""

    crops: Pixels  # as the network takes them
    glaucoma: Flags | None  # only for a remedy that needs labels
    compute: "Compute"
    features: Callable[[], Floats]  # the last layer's inputs for them, before the network is changed


class Remedy(Section):
    """Its fields are its options in a study file, and its docstring's first line describes it on the dashboard."""

    needs: ClassVar[Needs] = Needs.NOTHING
    uses_cup_ratio: ClassVar[bool] = False
    # Whether its scores get the distribution of the parent's on the target, so that any threshold refers as many.
    keeps_referrals: ClassVar[bool] = False

    def targets(self, plan: Plan, training_cohorts: Sequence[str]) -> Sequence[str] | None:
        """The cohorts that each get a model of their own; None if one model serves all."""
        return None if self.needs == Needs.NOTHING else [name for name in training_cohorts if name not in plan.cohorts]

    def plan(self, plan: Plan, target: str | None) -> Plan | None:
        """Before training. An unchanged plan keeps the parent's network; None means that the remedy does not apply."""
        return plan

    def adapt(self, network: "Classifier", target: Target | None) -> None:
        """After training: change the network in place."""

    def refit_last_layer(self, features: Floats, target: Outputs) -> tuple[Floats, float] | None:
        """A new last layer's weights and intercept, from its inputs for the target's training photographs."""
        return None

    def blend(self, own: Outputs, target: Outputs | None) -> Blend:
        """Last. `own` is of the model's own validation photographs, and `target` of the target's training ones."""
        return Blend()

    def has(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Remedy, hook)
