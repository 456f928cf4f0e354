"""What only a user's own model gets: the stress test, and warnings of scores that suggest it is fed wrongly."""

from collections.abc import Collection, Iterator

import pandas as pd
from scipy.special import logit

from pipeline.analysis.why.evidence import UNCHANGED, Evidence
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, STRESS
from pipeline.core.warning_kinds import Kind
from pipeline.core.wording import number
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import paired_auroc
from pipeline.stats.estimate import not_estimable
from pipeline.stats.means import proportion, rate
from pipeline.store.tables import Tables, warnings

GUESS_PROBE = "guess: "  # before the lines of a model file, in the name of a probe
LEAST_SPREAD = 1e-9
MOST_SATURATED = 0.2  # as a share of the scores
SATURATED_WITHIN = 0.005  # of 0 or 1. An 8-bit probability ends at 255 / 256.
FEWEST_TO_DOUBT = 10  # scores


def measure_stress(evidence: Evidence, probed: Tables, models: Collection[str]) -> Tables:
    """The effect of each alteration and of each other value of a guessed key, at the threshold in use."""
    probes = probed.frame("probes").astype({"score": float})
    rows: list[Row] = []
    for model in models:
        threshold = (evidence.threshold(model) or [None])[0]
        of_model = probes[probes["model"] == model]
        guesses = [kind for kind in of_model["probe"].unique() if kind.startswith(GUESS_PROBE)]
        scores = {
            kind: of_model.loc[of_model["probe"] == kind, ["image_id", "score"]]
            for kind in (UNCHANGED, *STRESS, *guesses)
        }
        for cohort in evidence.observed.cohorts:
            before = evidence.tested(cohort).merge(scores[UNCHANGED], on="image_id")
            for kind in (*STRESS, *guesses):
                both = before.merge(scores[kind], on="image_id", suffixes=("", "_after"))
                if both.empty:
                    continue
                change = kind.removeprefix(GUESS_PROBE)
                place = {"model": model, "test_cohort": cohort, "change": change, "threshold": threshold}
                rows += (place | row for row in _effects(evidence, both, threshold))
                if kind in guesses and threshold is not None:
                    rows += (place | row for row in _rates(evidence, both, threshold))
    return Tables(stress=rows)


def _rates(evidence: Evidence, both: pd.DataFrame, threshold: float) -> Iterator[dict[str, object]]:
    """Sensitivity and specificity by photograph, before and after."""
    labelled = both.dropna(subset=["label", "score_after"])
    if labelled.empty:
        return
    for suffix, column in (("_before", "score"), ("", "score_after")):
        glaucoma, scores, patients = evidence.arrays(labelled, column)
        correct = (scores >= threshold) == glaucoma
        for metric, among, label in (("sensitivity", glaucoma, GLAUCOMA), ("specificity", ~glaucoma, NORMAL)):
            estimate = rate(correct, among, patients, f"no photograph is labelled {label}")
            yield {"metric": metric + suffix} | estimate.row()


def _effects(evidence: Evidence, both: pd.DataFrame, threshold: float | None) -> Iterator[dict[str, object]]:
    """A photograph that is refused only after the change counts as a changed classification."""
    patients, labelled = evidence.listed_patients(both), both.dropna(subset=["label", "score_after"])
    refused = both["score_after"].isna().to_numpy()
    changed = not_estimable(patients, "the model has no threshold")
    if threshold is not None:
        crossed = ((both["score"] >= threshold) != (both["score_after"] >= threshold)).to_numpy()
        changed = proportion(crossed | refused, patients)
    yield {"metric": "calls_changed"} | changed.row()
    if refused.any():
        yield {"metric": "refused"} | proportion(refused, patients).row()
    if len(labelled):
        glaucoma, before, patients = evidence.arrays(labelled)
        after = auroc(*evidence.arrays(labelled, "score_after"))
        change = paired_auroc(glaucoma, labelled["score_after"].to_numpy(float), before, patients)
        yield {"metric": "auroc_before"} | auroc(glaucoma, before, patients).row()
        yield {"metric": "auroc"} | after.row()
        limits = {"value": change.difference, "ci_low": change.ci_low, "ci_high": change.ci_high, "std_error": None}
        yield {"metric": "auroc_change"} | after.row() | limits | {"method": change.method}


def doubt_scores(evidence: Evidence, models: Collection[str]) -> Tables:
    notes, predictions = [], evidence.observed.frame("predictions")
    for model in models:
        scores = predictions.loc[predictions["model"] == model, "score"]
        file = evidence.observed.description.supplied_models[model]
        if len(scores) > 1 and scores.max() - scores.min() <= LEAST_SPREAD * scores.abs().max():
            notes.append(
                f"{model} gives every photograph the same score, {number(scores.iloc[0])}. Constant scores mostly mean "
                "that a model is fed wrongly: check mean, std and scale."
            )
        elif len(scores) >= FEWEST_TO_DOUBT and _squashed_twice(file, scores):
            notes.append(
                f"Every output of {model} lies between 0 and 1, as a probability does, but is read as a logit, so its "
                f"scores lie between {number(scores.min())} and {number(scores.max())}. If it ends in a sigmoid, set "
                'output = "probabilities".'
            )
        elif len(scores) >= FEWEST_TO_DOUBT and (saturated := _saturated(scores)) > MOST_SATURATED * len(scores):
            notes.append(
                f"{saturated:,} of the {len(scores):,} scores of {model} are tied at 0 or 1. Ties cannot be ranked, "
                "which can lower its AUROC. Check mean, std and scale, and give its logits if you can."
            )
        if file["output"] != "scores" and (scores.min() < 0 or scores.max() > 1):
            notes.append(
                f"The scores of {model} lie outside 0 to 1, from {number(scores.min())} "
                f'to {number(scores.max())}, so it gets no calibration. Set output = "logits" if they are logits, and '
                'otherwise output = "scores".'
            )
    return warnings(*notes, kind=Kind.MODEL_FED_WRONGLY)


def _saturated(scores: pd.Series) -> int:
    """How many scores share the lowest or the highest value, where that is about 0 or 1."""
    ends = [end for end, limit in ((scores.min(), 0), (scores.max(), 1)) if abs(end - limit) <= SATURATED_WITHIN]
    return sum(count for end in ends if (count := int((scores == end).sum())) > 1)


def _squashed_twice(file: Row, scores: pd.Series) -> bool:
    """Whether outputs that are read as logits all lie between 0 and 1. `file` has the model file's keys."""
    if file["output"] in ("probabilities", "scores") or (file["output"] == "logits" and file.get("positive")):
        return False
    return bool((logit(scores) * (-1 if file.get("invert") else 1)).between(-1e-6, 1 + 1e-6).all())
