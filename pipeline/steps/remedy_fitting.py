"""Make each remedied model. Everything here reads training and validation photographs alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.cache import is_intact, load, store
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, VALIDATION
from pipeline.imaging.colours import prepared
from pipeline.learning.heads import Head
from pipeline.learning.models import CupSegmenter, TrainedClassifier
from pipeline.learning.predictor import stacked
from pipeline.learning.weights import (
    ClassifierWeights,
    backbone_digest,
    classifier_weights,
    load_classifier,
    save_weights,
)
from pipeline.remedies import Needs, Outputs, Plan, Remedy, Target
from pipeline.remedies.model import RemediedClassifier
from pipeline.remedies.planning import RemedyPlan, identity
from pipeline.steps.classification import training_data
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.last_layers import frozen_features, with_last_layer
from pipeline.steps.prediction import features_of, glaucoma_of, logits_of, predict
from pipeline.steps.training import Trainer, TrainingRequest
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

REMEDIED = "remedied"


@dataclass(frozen=True)
class RemedyFitter:
    context: RunContext
    trainer: Trainer
    study: Study
    crops: Mapping[str, Crop]
    cups: CupSegmenter | None

    def fit(
        self, remedy: RemedyPlan, parent: Plan, parent_weights: ClassifierWeights, start: Path
    ) -> tuple[RemediedClassifier, Tables]:
        """With the rows of its training, if it has one. `start` are the weights that the remedy's plan starts from."""
        plan, trials = remedy.plan, Tables()
        if plan == parent:
            weights = parent_weights
        elif plan.frozen:
            seen = frozen_features(self.context, self.study, self.crops, plan, start)
            weights = with_last_layer(self.context, self.study, plan, start, seen)
        else:
            data = training_data(self.study, list(plan.cohorts), self.crops, plan.recipe.size, start)
            request = TrainingRequest(plan.recipe, data, plan.cohorts[0] if len(plan.cohorts) == 1 else remedy.parent)
            winners, trials = self.trainer.train(CLASSIFICATION, {remedy.name: request}, f"Training {remedy.name}")
            weights = classifier_weights(winners[remedy.name].weights)
        for part in (part for part in remedy.parts if part.has("adapt")):
            weights = self._adapted(self._model(remedy.name, weights), part, remedy)
        model = self._model(remedy.name, weights)
        for part in (part for part in remedy.parts if part.has("blend")):
            own = self._outputs(model, part, self._members(plan.cohorts, VALIDATION), labelled=True)
            local = self._local(part, remedy)
            target = self._outputs(model, part, local, part.needs == Needs.LABELS) if local else None
            model = replace(model, blends=(*model.blends, part.blend(own, target)))
        return model, trials

    def _model(self, name: str, weights: ClassifierWeights) -> RemediedClassifier:
        return RemediedClassifier(name, TrainedClassifier(name, weights, self.context.runtime), cups=self.cups)

    def _members(self, cohorts: tuple[str, ...], split: str) -> list[Photograph]:
        return self.study.members(CLASSIFICATION, list(cohorts), (split,))

    def _local(self, part: Remedy, remedy: RemedyPlan) -> list[Photograph]:
        """A remedy gets no more of its target than it says that it needs."""
        return self._members((remedy.target,), TRAIN) if remedy.target and part.needs != Needs.NOTHING else []

    def _features(self, model: RemediedClassifier, members: list[Photograph]) -> Floats:
        return features_of(predict(self.context, model, pictures_of(members, self.crops)), members)

    def _adapted(self, model: RemediedClassifier, part: Remedy, remedy: RemedyPlan) -> ClassifierWeights:
        """Where only the last layer changed, that alone is kept."""
        runtime, before, local = self.context.runtime, model.network.weights, self._local(part, remedy)
        compute, pictures, seed = runtime.compute, pictures_of(local, self.crops), self.context.seed(remedy.name)
        labels = glaucoma_of(local) if part.needs == Needs.LABELS else None
        inputs = model.digest, identity(part), [each.digest for each in pictures], labels, seed, str(compute)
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

    def _outputs(self, model: RemediedClassifier, part: Remedy, members: list[Photograph], labelled: bool) -> Outputs:
        pictures = pictures_of(members, self.crops)
        return Outputs(
            logits_of(predict(self.context, model, pictures), members),
            self.cups.ratios(pictures) if self.cups and part.uses_cup_ratio else np.full(len(members), np.nan),
            glaucoma_of(members) if labelled else None,
        )
