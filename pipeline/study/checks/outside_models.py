"""Models that were trained elsewhere: whether anything is left to test them on, and what their scores allow."""

from collections import defaultdict

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, TEST, VALIDATION
from pipeline.core.warning_kinds import Kind
from pipeline.study.study import Study


def refuse_external_validation(study: Study, findings: Findings) -> None:
    """A cohort that is all "validation" may be a tuning set or an outside test. Only the first is a training cohort."""
    training_cohorts = set().union(*study.trained_elsewhere.values())
    labelled = defaultdict(list)
    for use in study.uses:
        if use.given_split == VALIDATION or study.photographs[use.image_id].label:
            labelled[use.cohort].append(use)
    for cohort, uses in labelled.items():
        if cohort not in training_cohorts and all(use.given_split == VALIDATION for use in uses):
            first = study.photographs[uses[0].image_id]
            what = (
                f"every row of the cohort {cohort} has the split validation, which here means tuning, but no model is "
                "trained_on it, so its rows would serve neither a test nor a threshold"
            )
            fix = f"For external validation, write test. If a model was tuned on them, name {cohort} in its trained_on"
            findings.error(first.listed_in, what, fix, first.row)


def require_unseen_patients(study: Study, findings: Findings) -> None:
    test_set = {use.image_id for use, split in study.splits.items() if split == TEST} if study.seen else set()
    for model in study.trained_elsewhere:
        tested = test_set & study.scores.by_model[model].keys() if study.scores else test_set
        if tested and all((CLASSIFICATION, model, image_id) in study.seen for image_id in tested):
            what = f"{model} was trained or tuned on every patient whom it is tested on, so none is left to test it"
            fix = (
                "Keep each patient in one split or fold, and give different people different ids. "
                "If the model never saw these patients, remove the split column"
            )
            findings.error(str(study.path), what, fix)


def warn_of_folds_with_one_label(study: Study, findings: Findings) -> None:
    assert study.scores
    cohorts = study.scores.folded_cohorts(study.photographs)
    if pooled := [cohort for cohort, ranked_apart in cohorts.items() if not ranked_apart]:
        findings.warn(
            f"Most folds of {some_of(pooled)} lack one of the labels, so its scores are ranked as if one model "
            "gave them all, which tends to lower the AUROC.",
            kind=Kind.FOLDS_POOLED,
        )


def warn_of_score_scales(study: Study, findings: Findings) -> None:
    assert study.scores
    for model, scores in study.scores.by_model.items():
        if not study.scores.are_probabilities(model):
            reason = "are cup-to-disc ratios" if model == CUP_RATIO else "reach outside 0 to 1"
            findings.warn(
                f"The scores of {model} {reason}, so it has no calibration and no metrics at 0.5.",
                kind=Kind.CALIBRATION,
            )
        elif certain := sum(score in (0, 1) for score in scores.values()):
            findings.warn(
                f"{model} has {counted(certain, 'score')} of exactly 0 or 1, whose logits are unknown, so its "
                "calibration slope and intercept are rough. Give scores unrounded.",
                kind=Kind.CALIBRATION,
            )
