"""What a model would gain from a threshold or a last layer that is fitted to the cohort, where nothing is trained.

Such a cohort has only test photographs. So its patients are dealt into folds, and each fold is scored by what was
fitted to the others.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from pipeline.analysis.comparisons import with_holm
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Flags, Floats, Integers, Row
from pipeline.core.vocabulary import CLASSIFICATION, VALIDATION, Update, rule_in_use
from pipeline.stats.auroc import auroc, has_enough_of_each
from pipeline.stats.calibration import logits_of
from pipeline.stats.calls import call_metrics
from pipeline.stats.comparisons import paired_auroc, paired_calls
from pipeline.stats.curves import youden_threshold
from pipeline.stats.design import (
    Patients,
    lacking,
    weights_of,
)
from pipeline.stats.estimate import count
from pipeline.stats.folds import LARGEST_FACTOR, dealt_into_folds, on_one_scale, widened_difference
from pipeline.stats.refitting import local_correction, self_trained
from pipeline.store.tables import Tables

if TYPE_CHECKING:  # That module loads torch, which `evaluate` does without.
    from pipeline.analysis.shift import Features

FOLDS = 5
SELF_TRAINING_ROUNDS = 2
MOST_MODELS = 30
_OF_CALLS = ("balanced_accuracy", "sensitivity", "specificity")


def move_thresholds(observed: Observations, samples: Samples, thresholds: Thresholds) -> Tables:
    """On each cohort that is not the model's own and has no validation set to choose a threshold on.

    Cross-validated scores come from several models, so a threshold on them all need not suit the stored one.
    """
    photographs, trained_on = observed.photographs(CLASSIFICATION), observed.trained_on(CLASSIFICATION)
    validated = set(photographs.loc[photographs["split"] == VALIDATION, "cohort"])
    models = [name for name in trained_on if name not in observed.parents][:MOST_MODELS]
    rows = (
        {**update_of(model, cohort, sample, Update.THRESHOLD), **row}
        for (model, cohort), sample in samples.items()
        if model in models and cohort not in {*validated, *trained_on[model]} and not sample.cross_validated
        if (rule := rule_in_use(thresholds[model]))
        for row in with_local_threshold(sample.glaucoma, sample.scores, sample.patients, thresholds[model][rule])
    )
    return Tables(local_updates=with_holm(rows, lambda row: f"{row['metric']}: all local thresholds"))


def refit_last_layers(observed: Observations, spaces: Iterable["Features"]) -> Tables:
    """For each of the user's own models that gives features, on the photographs that have them."""
    supplied = {row["model"] for row in observed.rows("models") if not row.get("weights")}
    vectors = {
        features.space["model"]: features.vectors for features in spaces if features.space.get("model") in supplied
    }
    if not vectors:
        return Tables()
    samples, ids = observed.samples(CLASSIFICATION, "predictions", ["score"]), observed.frame("images")["image_id"]
    rows = []
    for (model, cohort), whole in samples.items():
        if model not in vectors or cohort in observed.trained_on(CLASSIFICATION)[model]:
            continue
        sample = whole.where(ids.iloc[whole.columns["image_row"]].isin(vectors[model]).to_numpy())
        if len(sample) and has_enough_of_each(sample.glaucoma, sample.patients):
            features = np.stack([vectors[model][key] for key in ids.iloc[sample.columns["image_row"]]])
            logits = logits_of(sample.scores) if model in observed.probabilities else sample.scores
            rows += [
                update_of(model, cohort, sample, change) | row for change, row in _refitted(sample, features, logits)
            ]
    return Tables(local_updates=with_holm(rows, lambda _: "auroc: all refitted last layers"))


def update_of(model: str, cohort: str, sample: Sample, change: Update) -> dict[str, object]:
    sizes = {"n_images": len(sample), "n_patients": count(sample.patients)}
    return {"model": model, "test_cohort": cohort, "change": change.value, **sizes}


def _out_of_fold(folds: Integers, fitted_on: Callable[[Flags], Floats]) -> Floats:
    """`fitted_on` some photographs gives a value for each of them all."""
    values = np.empty(len(folds))
    for fold in np.unique(folds):
        values[folds == fold] = fitted_on(folds != fold)[folds == fold]
    return values


def with_local_threshold(glaucoma: Flags, scores: Floats, patients: Patients, in_use: float) -> Iterator[Row]:
    """A row for each metric. `threshold` is the one from all of the cohort, for use on later patients."""
    weights = weights_of(patients)
    if not has_enough_of_each(glaucoma, patients) or (final := youden_threshold(glaucoma, scores, weights)) is None:
        return

    def chosen_on(others: Flags) -> Floats:
        found = youden_threshold(glaucoma[others], scores[others], weights[others])
        return np.full(len(scores), in_use if found is None else found)

    old, new = scores >= in_use, scores >= _out_of_fold(dealt_into_folds(glaucoma, patients, FOLDS), chosen_on)
    before, after = (call_metrics(glaucoma, positive, patients) for positive in (old, new))
    changes = paired_calls(glaucoma, new, old, patients)
    for name in _OF_CALLS:
        values = {
            "metric": name,
            "threshold": None if lacking(patients) else final,
            "before": before[name].value,
            "after": after[name].value,
        }
        yield values | widened_difference(changes[name], LARGEST_FACTOR).row()


def _refitted(sample: Sample, features: Floats, logits: Floats) -> Iterator[tuple[Update, dict[str, object]]]:
    glaucoma, patients = sample.glaucoma, sample.patients

    def without_labels(others: Flags) -> Floats:
        fitted = self_trained(features[others], logits[others], SELF_TRAINING_ROUNDS)
        return features @ fitted[0] + fitted[1] if fitted else logits

    def with_labels(others: Flags) -> Floats:
        return local_correction(features, logits, glaucoma & others, others)(others)

    folds = dealt_into_folds(glaucoma, patients, FOLDS)
    old = on_one_scale(glaucoma, sample.scores, folds, sample.weights)
    for change, fitted_on in ((Update.SELF_TRAINING, without_labels), (Update.LAST_LAYER, with_labels)):
        new = on_one_scale(glaucoma, _out_of_fold(folds, fitted_on), folds, sample.weights)
        before, after = (auroc(glaucoma, values, patients).value for values in (old, new))
        gain = widened_difference(paired_auroc(glaucoma, new, old, patients), LARGEST_FACTOR)
        yield change, {"metric": "auroc", "before": before, "after": after} | gain.row()
