"""Make each remedied model, from training and validation photographs alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.cache import is_intact, load, store
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, VALIDATION
from pipeline.imaging.colours import prepared
from pipeline.learning.heads import Head
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.predictor import Picture, cup_ratios, stacked
from pipeline.learning.weights import (
    ClassifierWeights,
    backbone_digest,
    classifier_weights,
    load_classifier,
    save_weights,
)
from pipeline.remedies import Needs, Outputs, Plan, Remedy, Target
from pipeline.remedies.model import RemediedClassifier
from pipeline.remedies.planning import RemedyPlan, identity, without_exit
from pipeline.stats.blends import distributed_like
from pipeline.steps.classification import training_data
from pipeline.steps.context import PICTURES_AT_ONCE, RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.last_layers import on_the_folds_scale, shared_features, with_last_layer
from pipeline.steps.prediction import Predictions, features_of, glaucoma_of, logits_of
from pipeline.steps.training import Trainer, TrainingRequest
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

REMEDIED = "remedied"


def reference_photographs(study: Study, remedy: RemedyPlan) -> list[Photograph]:
    """The target's training photographs or, without a target, the model's own validation photographs."""
    if remedy.target:
        return study.members(CLASSIFICATION, [remedy.target], (TRAIN,))
    return study.members(CLASSIFICATION, list(remedy.plan.cohorts), (VALIDATION,))


@dataclass(frozen=True)
class RemedyFitter:
    context: RunContext
    trainer: Trainer
    study: Study
    crops: Mapping[str, Crop]
    _refits: dict[object, ClassifierWeights] = field(default_factory=dict)  # Several remedies can share a part.

    def fit(
        self, remedy: RemedyPlan, parent: Plan, parent_weights: ClassifierWeights, start: Path
    ) -> tuple[RemediedClassifier, Tables]:
        """The remedied model, and the rows of its training if it was trained. `start` are the weights that the remedy's
        plan starts from.
        """
        plan, trials = remedy.plan, Tables()
        if plan == parent:
            weights = parent_weights
        elif plan.recipe.frozen:
            weights = with_last_layer(self.context, self.study, self.crops, plan, start)
        else:
            data = training_data(self.study, list(plan.cohorts), self.crops, plan.recipe.size, start)
            request = TrainingRequest(plan.recipe, data, plan.cohorts[0] if len(plan.cohorts) == 1 else remedy.parent)
            winners, trials = self.trainer.train(CLASSIFICATION, {remedy.name: request}, f"Training {remedy.name}")
            trained = classifier_weights(winners[remedy.name].weights)
            weights = on_the_folds_scale(self.context, self.study, self.crops, plan, trained)
        with without_exit(remedy.remedy):
            model = self._with_parts_applied(remedy, weights)
        return self._on_parents_scale(model, remedy, parent_weights) if remedy.keeps_referrals else model, trials

    def _on_parents_scale(
        self, model: RemediedClassifier, remedy: RemedyPlan, parent_weights: ClassifierWeights
    ) -> RemediedClassifier:
        parent, members = self._model(remedy.parent, parent_weights), reference_photographs(self.study, remedy)
        if model.network.digest == parent.network.digest or not members:  # Its blends keep the network's scale.
            return model
        blend = distributed_like(self._outputs(parent, members, False).logits, self._outputs(model, members, False))
        return replace(model, blends=(*model.blends, blend))

    def _with_parts_applied(self, remedy: RemedyPlan, weights: ClassifierWeights) -> RemediedClassifier:
        for part in remedy.parts:
            if part.has("adapt"):
                weights = self._adapted(self._model(remedy.name, weights), part, remedy)
            if part.has("refit_last_layer"):
                model = self._model(remedy.name, weights)
                key = model.digest, model.network.recipe.model_dump_json(), type(part), repr(part), remedy.target
                if key not in self._refits:
                    self._refits[key] = self._refitted(model, part, remedy)
                weights = self._refits[key]
        model = self._model(remedy.name, weights)
        for part in (part for part in remedy.parts if part.has("blend")):
            validation = self._outputs(model, self._members(remedy.plan.cohorts, VALIDATION), labelled=True)
            local = self._local(part, remedy)
            target = self._outputs(model, local, part.needs == Needs.LABELS) if local else None
            model = replace(model, blends=(*model.blends, part.blend(validation, target)))
        return model

    def predict(self, model: RemediedClassifier, members: list[Photograph]) -> Predictions:
        pictures = self._pictures(members)
        shared_features(self.context, model.network.weights, pictures)
        chunks = (pictures[start : start + PICTURES_AT_ONCE] for start in range(0, len(pictures), PICTURES_AT_ONCE))
        return {
            picture.id: prediction
            for chunk in chunks
            for picture, prediction in zip(chunk, model.predict(chunk), strict=True)
        }

    @cached_property
    def _by_id(self) -> dict[str, Picture]:
        return {picture.id: picture for picture in pictures_of(self.study.members(CLASSIFICATION), self.crops)}

    def _pictures(self, members: list[Photograph]) -> list[Picture]:
        return [self._by_id[member.id] for member in members]

    def _model(self, name: str, weights: ClassifierWeights) -> RemediedClassifier:
        return RemediedClassifier(name, TrainedClassifier(name, weights, self.context.runtime))

    def _members(self, cohorts: tuple[str, ...], split: str) -> list[Photograph]:
        return self.study.members(CLASSIFICATION, list(cohorts), (split,))

    def _local(self, part: Remedy, remedy: RemedyPlan) -> list[Photograph]:
        """A remedy gets no more of its target than it says that it needs."""
        return self._members((remedy.target,), TRAIN) if remedy.target and part.needs != Needs.NOTHING else []

    def _features(self, model: RemediedClassifier, members: list[Photograph]) -> Floats:
        return features_of(self.predict(model, members), members)

    def _refitted(self, model: RemediedClassifier, part: Remedy, remedy: RemedyPlan) -> ClassifierWeights:
        """A feature that the last layer does not read stays unread."""
        network, local = model.network, self._local(part, remedy)
        if not local or not (used := network.head.weights != 0).any():
            return network.weights
        target = self._outputs(model, local, part.needs == Needs.LABELS)
        fitted = part.refit_last_layer(self._features(model, local)[:, used], target)
        return replace(network.weights, head=Head.on_some(len(used), used, *fitted)) if fitted else network.weights

    def _adapted(self, model: RemediedClassifier, part: Remedy, remedy: RemedyPlan) -> ClassifierWeights:
        """Where only the last layer changed, that alone is kept."""
        runtime, before, local = self.context.runtime, model.network.weights, self._local(part, remedy)
        compute, pictures, seed = runtime.compute, self._pictures(local), self.context.seed(remedy.name)
        labels = glaucoma_of(local) if part.needs == Needs.LABELS else None
        inputs = model.digest, identity(part), [picture.digest for picture in pictures], labels, seed, str(compute)
        whole, head = (self.context.cache.place(REMEDIED, kind, *inputs) for kind in ("whole", "head"))
        if not is_intact(whole) and not is_intact(head):
            network, target = load_classifier(before), None
            compute.place(network)
            compute.seed(seed)
            if local:
                crops = prepared(stacked(pictures, model.view, model.size), before.recipe)
                target = Target(crops, labels, compute, lambda: self._features(model, local))
            self.context.progress.say(f"  Adapting {remedy.name}")
            part.adapt(network, target)
            if backbone_digest(network.state_dict()) == runtime.backbone(before.file):
                store(head, Head.of_layer(network.head.weight, network.head.bias))
            else:
                save_weights(network.state_dict(), whole, before.recipe)
        return replace(before, head=load(head)) if is_intact(head) else ClassifierWeights(whole, before.recipe)

    def _outputs(self, model: RemediedClassifier, members: list[Photograph], labelled: bool) -> Outputs:
        return Outputs(
            logits_of(self.predict(model, members), members),
            cup_ratios(self._pictures(members)),
            glaucoma_of(members) if labelled else None,
            np.array([1 / (member.sampling_probability or 1) for member in members]),
        )
