"""Which patients the user's own models learnt from, as the user's tables tell it."""

from collections import defaultdict
from collections.abc import Iterable

from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.study.seen_in_training import Seen
from pipeline.study.study import Study
from pipeline.study.supplied_scores import SuppliedScores


def seen_by_outside_models(study: Study, tested: Iterable[str]) -> Seen:
    """The `tested` image ids whose patient each model learnt from.

    A model learnt from the rows marked train or validation in its training cohorts, or in all if it names none.
    """
    scores = study.scores or SuppliedScores(0)
    marked = [use for use in study.uses if use.given_split not in (None, TEST)]
    folds_of_patient = defaultdict(set)
    for image_id, fold in scores.folds.items():
        folds_of_patient[study.groups[image_id]].add(fold)
    # A patient who is tested in one fold was trained on in their other.
    across_folds = [image_id for image_id in scores.folds if len(folds_of_patient[study.groups[image_id]]) > 1]
    models_of_patient = defaultdict(set)
    for model, cohorts in study.trained_elsewhere.items():
        if cohorts:
            learnt = [use.image_id for use in marked if use.cohort in cohorts]
        elif model in scores.with_trained_on:  # Its training cohorts are not in the table.
            learnt = [use.image_id for use in marked if use.image_id in scores.by_model[model]]
        else:
            learnt = [use.image_id for use in marked]
        learnt += [
            image_id for image_id in across_folds if not cohorts or study.photographs[image_id].cohort in cohorts
        ]
        for image_id in learnt:
            models_of_patient[study.groups[image_id]].add(model)
    for model, image_id in scores.marked_seen:
        models_of_patient[study.groups[image_id]].add(model)
    return {
        (CLASSIFICATION, model, image_id)
        for image_id in tested
        for model in models_of_patient.get(study.groups[image_id], ())
    }
