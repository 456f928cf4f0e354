"""What a score table says of models that were trained elsewhere."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, FIRST_FOLD, LABELS, TEST
from pipeline.stats.folds import LARGEST_FACTOR
from pipeline.store.tables import Tables, meta
from pipeline.study.photographs import Photograph


@dataclass
class SuppliedScores:
    rows_read: int
    by_model: dict[str, dict[str, float]] = field(default_factory=dict)  # then by image id; NaN where it gave none
    refusals: list[tuple[str, str]] = field(default_factory=list)  # each a model and an image id
    trained_on: dict[str, list[str]] = field(default_factory=dict)  # by model, the cohorts that are in the table
    with_trained_on: set[str] = field(default_factory=set)  # the models that name training data, in the table or not
    marked_seen: list[tuple[str, str]] = field(default_factory=list)  # each a model and an image id
    folds: dict[str, str] = field(default_factory=dict)  # the fold's name, by the image id of a test photograph
    variance_factors: dict[tuple[str, str], float] = field(default_factory=dict)  # by model and cohort, where stated

    def given(self, model: str) -> dict[str, float]:
        """The model's scores by image id, without the photographs that it refused."""
        return {image_id: score for image_id, score in self.by_model[model].items() if not math.isnan(score)}

    def are_probabilities(self, model: str) -> bool:
        """A `cup_ratio`, as in the scores.csv that `validate` writes, lies within 0 to 1 but is no probability."""
        return model != CUP_RATIO and not any(score < 0 or score > 1 for score in self.by_model[model].values())

    def describe(self, held_out: Collection[str], photographs: Mapping[str, Photograph]) -> Tables:
        """The models, their folds, and their results on the `held_out` image ids."""
        models = (
            {"task": CLASSIFICATION, "model": model, "trained_on": cohorts}
            | {"probabilities": self.are_probabilities(model)}
            for model, cohorts in self.trained_on.items()
        )
        predictions = (
            {"model": model, "image_id": image_id, "score": score}
            for model in self.by_model
            for image_id, score in self.given(model).items()
            if image_id in held_out
        )
        refusals = ({"model": model, "image_id": image_id} for model, image_id in self.refusals if image_id in held_out)
        return Tables(models=models, predictions=predictions, refusals=refusals) + self._describe_folds(photographs)

    def folded_cohorts(self, photographs: Mapping[str, Photograph]) -> dict[str, bool]:
        """For each cohort with several folds, whether most of them have both labels, and so can be ranked apart."""
        labels: dict[str, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
        for image_id, name in self.folds.items():
            labels[photographs[image_id].cohort][name].add(photographs[image_id].label)
        return {
            cohort: 2 * sum(found >= set(LABELS) for found in by_fold.values()) > len(by_fold)
            for cohort, by_fold in labels.items()
            if len(by_fold) > 1
        }

    def _describe_folds(self, photographs: Mapping[str, Photograph]) -> Tables:
        """Where no factor is stated, a cohort that the model may have learnt from gets the largest possible."""
        cohorts = [cohort for cohort, ranked_apart in self.folded_cohorts(photographs).items() if ranked_apart]
        if not cohorts:
            return Tables()
        used = {image_id: name for image_id, name in self.folds.items() if photographs[image_id].cohort in cohorts}
        names = sorted(set(used.values()), key=lambda name: (len(name), name))
        numbers = {name: number for number, name in enumerate(names, FIRST_FOLD)}
        folds = (
            {"task": CLASSIFICATION, "cohort": photographs[image_id].cohort, "image_id": image_id}
            | {"fold": numbers[name], "first_fold_split": TEST}
            for image_id, name in used.items()
        )
        variances = (
            {"model": model, "cohort": cohort, "factor": self.variance_factors.get((model, cohort), assumed)}
            for model, training_cohorts in self.trained_on.items()
            for cohort in cohorts
            for assumed in [LARGEST_FACTOR if cohort in training_cohorts or not training_cohorts else 1]
        )
        return meta(folds=len(names)) + Tables(folds=folds, fold_variances=variances)
