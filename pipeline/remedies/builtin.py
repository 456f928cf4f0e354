"""The remedies that a study file can name without more ado."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from pipeline.config.settings import DINOV2, Share, is_weights_file
from pipeline.core.arrays import Floats
from pipeline.remedies.interface import Needs, Plan, Remedy, Target
from pipeline.stats.blends import RATIO_SHARE, Blend, Outputs, with_cup_ratio
from pipeline.stats.refitting import platt, self_trained

if TYPE_CHECKING:
    from pipeline.learning.networks import Classifier

_DINOV2 = {f"facebook/dinov2-{size}": f"vit_{size}_patch14_dinov2" for size in ("small", "base", "large")}


class Augment(Remedy):
    """Trained with strong changes of colour, and with uneven light, glare, blur and noise."""

    colour_jitter: Share = 1.0

    def plan(self, plan: Plan, target: str | None) -> Plan | None:
        return None if plan.recipe.frozen else plan.with_recipe(colour_jitter=self.colour_jitter, spoil=True)


class Normalise(Remedy):
    """Every crop's colour, shading and contrast are evened out, in training and in use."""

    def plan(self, plan: Plan, target: str | None) -> Plan:
        return plan.with_recipe(even_colour=True)


class Regularise(Remedy):
    """It has a stronger penalty and fewer features, so that it relies less on its own cohort's details."""

    penalty: float = Field(default=2.5, gt=0)
    class_tokens: bool = True

    def plan(self, plan: Plan, target: str | None) -> Plan | None:
        return plan.with_recipe(penalty=self.penalty, class_tokens=self.class_tokens) if plan.recipe.frozen else None


class Balance(Remedy):
    """Pooled so that each source weighs the same within each label."""

    def plan(self, plan: Plan, target: str | None) -> Plan | None:
        return plan.with_recipe(balance_sources=True) if len(plan.cohorts) > 1 else None


class LeaveOut(Remedy):
    """Pooled from every cohort but the one that it is to help."""

    def targets(self, plan: Plan, training_cohorts: Sequence[str]) -> Sequence[str]:
        return plan.cohorts if len(plan.cohorts) > 1 else []

    def plan(self, plan: Plan, target: str | None) -> Plan:
        return replace(plan, cohorts=tuple(name for name in plan.cohorts if name != target))


class Backbone(Remedy):
    """Another pretrained network in place of ResNet-50."""

    weights: str
    architecture: str | None = None
    size: int = Field(default=224, ge=64, le=1024)
    frozen: bool = True
    learning_rate: float = Field(default=3e-5, gt=0)

    @model_validator(mode="after")
    def _know_the_architecture(self) -> Self:
        if not self.architecture and is_weights_file(self.weights):
            raise ValueError('With local weights, give timm\'s name for their network, as in architecture = "resnet18"')
        return self

    def plan(self, plan: Plan, target: str | None) -> Plan:
        architecture = self.architecture or _DINOV2.get(self.weights, self.weights.rpartition("/")[2])
        tuning = {"learning_rate": self.learning_rate, "head_boost": 30, "gradient_limit": 1}
        plan = plan.with_recipe(backbone=architecture, size=self.size, standardise=True, frozen=self.frozen, **tuning)
        return replace(plan, weights=self.weights)


class DinoV2(Backbone):
    """The features of DINOv2, in place of ResNet-50's."""

    weights: str = DINOV2
    size: int = Field(default=112, ge=64, le=1024)


class BatchNorm(Remedy):
    """Its batch normalisation is measured anew on the cohort's unlabelled training photographs."""

    needs: ClassVar[Needs] = Needs.PHOTOGRAPHS
    keeps_referrals: ClassVar[bool] = True

    def adapt(self, network: "Classifier", target: Target | None) -> None:
        from pipeline.learning.adaptation import adapt_batch_norm

        assert target is not None
        adapt_batch_norm(network, target.crops, target.compute)


class SelfTraining(Remedy):
    """It learns again from its own scores on the cohort's unlabelled training photographs."""

    needs: ClassVar[Needs] = Needs.PHOTOGRAPHS
    keeps_referrals: ClassVar[bool] = True

    rounds: int = Field(default=2, ge=1, le=100)
    prevalence: float | None = Field(default=None, gt=0, lt=1)  # among those photographs

    def refit_last_layer(self, features: Floats, target: Outputs) -> tuple[Floats, float] | None:
        return self_trained(features, target.logits, self.rounds, self.prevalence)


class CupRatio(Remedy):
    """Its score is combined with the measured vertical cup-to-disc ratio."""

    needs: ClassVar[Needs] = Needs.PHOTOGRAPHS
    uses_cup_ratio: ClassVar[bool] = True
    keeps_referrals: ClassVar[bool] = True

    share: Share = RATIO_SHARE

    def targets(self, plan: Plan, training_cohorts: Sequence[str]) -> Sequence[str] | None:
        """Where no other cohort has training photographs, the model's own validation photographs stand in."""
        return super().targets(plan, training_cohorts) or None

    def blend(self, own: Outputs, target: Outputs | None) -> Blend:
        return with_cup_ratio(target or own, self.share)


class Recalibrate(Remedy):
    """Its scores are rescaled to the cohort's labelled training photographs. The ranking cannot change."""

    needs: ClassVar[Needs] = Needs.LABELS

    def blend(self, own: Outputs, target: Outputs | None) -> Blend:
        assert target is not None and target.glaucoma is not None
        return Blend(*platt(target.glaucoma, target.logits, balanced=False))


BUILTIN: dict[str, type[Remedy]] = {
    "augment": Augment,
    "normalise": Normalise,
    "regularise": Regularise,
    "balance": Balance,
    "leave_out": LeaveOut,
    "backbone": Backbone,
    "dinov2": DinoV2,
    "batch_norm": BatchNorm,
    "self_training": SelfTraining,
    "cup_ratio": CupRatio,
    "recalibrate": Recalibrate,
}
