"""Make each remedied model. Everything here reads training and validation photographs alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from pipeline.cache import digest, is_intact
from pipeline.imaging.colours import prepared
from pipeline.learning.adaptation import set_head
from pipeline.learning.weights import classifier_from, load_classifier, save_weights
from pipeline.remedies import Needs, Outputs, Plan, Remedy, Target
from pipeline.remedies.planning import Treatment, identity
from pipeline.stages.classify import glaucoma_of, lessons_of
from pipeline.stages.crop import Crop, crops_at
from pipeline.stages.cups import cup_ratios
from pipeline.stages.scoring import features_of, logits_of
from pipeline.stages.train import Order, Trainer
from pipeline.stages.workshop import Model, Workshop
from pipeline.stats.refitting import balancing, last_layer
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, TRAIN, VALIDATION

REMEDIED = "remedied"


@dataclass(frozen=True)
class Treater:
    shop: Workshop
    study: Study
    trainer: Trainer
    crops: Mapping[str, Crop]
    cups: Model | None

    def treat(self, treatment: Treatment, parent: Model, first: Plan, start: Path) -> Model:
        """`first` is the parent's plan, and `start` the weights that the treatment's plan starts from."""
        plan = treatment.plan
        if plan == first:
            model = replace(parent, name=treatment.name)
        elif plan.frozen:
            model = self._with_fitted_head(treatment.name, plan, start)
        else:
            lessons = lessons_of(self.study, list(plan.cohorts), self.crops, plan.recipe.size, start)
            seed_name = plan.cohorts[0] if len(plan.cohorts) == 1 else treatment.parent
            orders = {treatment.name: Order(plan.recipe, lessons, list(plan.cohorts), seed_name)}
            model = self.trainer.train(CLASSIFICATION, orders, f"Training {treatment.name}")[treatment.name]
        for part in (part for part in treatment.parts if part.has("adapt")):
            model = self._adapted(model, part, treatment)
        for part in (part for part in treatment.parts if part.has("blend")):
            own = self._outputs(model, part, self._members(plan.cohorts, VALIDATION), labelled=True)
            local = self._local(part, treatment)
            target = self._outputs(model, part, local, part.needs == Needs.LABELS) if local else None
            model = replace(model, blends=(*model.blends, part.blend(own, target)))
        return model

    def _members(self, cohorts: tuple[str, ...], split: str) -> list[Photograph]:
        return self.study.members(CLASSIFICATION, list(cohorts), (split,))

    def _local(self, part: Remedy, treatment: Treatment) -> list[Photograph]:
        """A remedy gets no more of its target than it says that it needs."""
        return self._members((treatment.target,), TRAIN) if treatment.target and part.needs != Needs.NOTHING else []

    def _with_fitted_head(self, name: str, plan: Plan, start: Path) -> Model:
        bare = self.shop.cache.place(REMEDIED, start, plan.recipe)
        if not is_intact(bare):
            save_weights(classifier_from(plan.recipe, load_file(start)).state_dict(), bare, plan.recipe)
        model = Model(name, bare, list(plan.cohorts))
        train, validation = (self._members(plan.cohorts, split) for split in (TRAIN, VALIDATION))
        weights = balancing(
            glaucoma_of(train), [each.source for each in train] if plan.recipe.balance_sources else None
        )
        features, held_out = (features_of(self.shop, model, members, self.crops) for members in (train, validation))
        inputs = features, glaucoma_of(train), weights, held_out, glaucoma_of(validation)
        fitted = self.shop.cache.place(REMEDIED, bare, digest(*inputs))
        if not is_intact(fitted):
            network = load_classifier(bare)
            set_head(network, *last_layer(*inputs))
            save_weights(network.state_dict(), fitted, plan.recipe)
        return replace(model, weights=fitted)

    def _adapted(self, model: Model, part: Remedy, treatment: Treatment) -> Model:
        compute, recipe, local = self.shop.compute, model.recipe, self._local(part, treatment)
        seen = [self.crops[each.id].identity for each in local]
        labels = glaucoma_of(local) if part.needs == Needs.LABELS else None
        seed = self.shop.seed(treatment.name)
        place = self.shop.cache.place(REMEDIED, model.digest, identity(part), seen, labels, seed, str(compute))
        if not is_intact(place):
            network, target = load_classifier(model.weights), None
            compute.place(network)
            compute.seed(seed)
            if local:
                crops = prepared(np.stack(crops_at(recipe.size, local, self.crops)), recipe)
                target = Target(crops, labels, compute, partial(features_of, self.shop, model, local, self.crops))
            self.shop.progress.say(f"  Adapting {treatment.name}")
            part.adapt(network, target)
            save_weights(network.state_dict(), place, recipe)
        return replace(model, weights=place)

    def _outputs(self, model: Model, part: Remedy, members: list[Photograph], labelled: bool) -> Outputs:
        cups = self.cups if part.uses_cup_ratio else None
        return Outputs(
            logits_of(self.shop, model, members, self.crops, self.cups),
            cup_ratios(self.shop, cups, members, self.crops) if cups else np.full(len(members), np.nan),
            glaucoma_of(members) if labelled else None,
        )
