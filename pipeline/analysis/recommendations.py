"""What following the choice of remedy gained on test photographs, and how many local labels would do as well."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pipeline.analysis.comparisons import paired_ranking
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Floats, Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, SIGNIFICANT, Basis, rule_in_use
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import holm, undecided
from pipeline.stats.design import (
    lacking,
)
from pipeline.stats.estimate import Difference
from pipeline.store.tables import Tables

NEAR_LOCAL = 0.02  # in AUROC
WIDEST_LOCAL_INTERVAL = 0.1
LEAST_GAIN_FOR_A_SHARE = 0.02


def measure_recommendations(
    observed: Observations, samples: Samples, thresholds: Thresholds, statistics: Tables
) -> Tables:
    """`statistics` has the metrics and the gaps."""
    choices = defaultdict(list)
    for row in observed.rows("remedy_choices"):
        if (row["parent"], row["target_cohort"]) in samples:
            choices[row["parent"], row["target_cohort"]].append(row)
    recommended = {
        (row["parent"], row["target_cohort"]): row["model"] for row in observed.rows("remedies") if row["recommended"]
    }
    gains = [_gain(samples, *place, choices[place]) for place in choices]
    rows = []
    for (parent, cohort), gain, p_holm in zip(choices, gains, holm([gain.test.p_value for gain in gains]), strict=True):
        gaps = [
            row
            for row in statistics["gaps"]
            if (row["task"], row["metric"], row["model"], row["other_cohort"])
            == (CLASSIFICATION, "auroc", parent, cohort)
        ]
        model = recommended.get((parent, cohort))
        row = {"parent": parent, "target_cohort": cohort, "model": model, "p_holm": p_holm, **gain.columns}
        if len(gaps) == 1:  # A pooled model has several.
            row |= {"gap": gaps[0]["difference"], "gap_ci_low": gaps[0]["ci_low"], "gap_ci_high": gaps[0]["ci_high"]}
            row["share"] = share_of_gap(gain.test.difference, p_holm, gaps[0])
        if model:
            row |= _errors(observed, samples, thresholds, parent, model, cohort)
        rows.append(row)
    return Tables(recommendations=rows, label_needs=_label_needs(observed, statistics))


def share_of_gap(gain: float | None, p_holm: float | None, gap: Row) -> float | None:
    """None unless the gain and the gap are both significant after adjustment, and both are large enough to matter."""
    if gain is None or p_holm is None or gap["p_holm"] is None:
        return None
    clear = max(p_holm, gap["p_holm"]) < SIGNIFICANT and min(gain, gap["difference"]) >= LEAST_GAIN_FOR_A_SHARE
    return gain / gap["difference"] if clear else None


def matched_threshold(threshold: float, parent_quantiles: Sequence[float], quantiles: Sequence[float]) -> float:
    """The remedied model's threshold that refers the same share of photographs as `threshold` does for its parent."""
    ranks = np.linspace(0, 1, len(quantiles))
    above = int(np.searchsorted(parent_quantiles, threshold))  # The first quantile that is referred, if it is tied too.
    around = slice(max(above - 1, 0), above + 1)
    return float(np.interp(np.interp(threshold, parent_quantiles[around], ranks[around]), ranks, quantiles))


def _errors(
    observed: Observations, samples: Samples, thresholds: Thresholds, parent: str, model: str, cohort: str
) -> dict[str, object]:
    """Missed cases and false referrals among test photographs: at each model's threshold in use, and at a matched one.

    A higher AUROC can come with scores that have moved, so that the threshold in use misses more.
    In a sampled cohort, the numbers are weighted.
    """
    before, after = samples[parent, cohort], samples[model, cohort]
    parent_threshold, threshold = (
        thresholds[name].get(rule_in_use(thresholds[name]) or "") for name in (parent, model)
    )
    if parent_threshold is None or threshold is None or lacking(after.patients):
        return {}
    columns = {"n_glaucoma": round(after.weights[after.glaucoma].sum())}
    columns |= _errors_at(before, parent_threshold, "parent_") | _errors_at(after, threshold, "")
    quantiles = {
        (row["model"], row["fold"]): row["quantiles"]
        for row in observed.rows("score_quantiles")
        if row["target_cohort"] == cohort
    }
    folds = after.columns["fold"]
    if any((model, fold) not in quantiles for fold in {FIRST_FOLD, *folds}):
        return columns
    matched = {
        fold: matched_threshold(parent_threshold, quantiles[parent, fold], quantiles[model, fold])
        for fold in {FIRST_FOLD, *folds}
    }
    by_photograph = np.array([matched[fold] for fold in folds])
    return columns | _errors_at(after, by_photograph, "matched_") | {"matched_threshold": matched[FIRST_FOLD]}


def _errors_at(sample: Sample, threshold: float | Floats, prefix: str) -> dict[str, Any]:
    referred = sample.scores >= threshold
    return {
        f"{prefix}threshold": threshold,
        f"{prefix}missed": round(sample.weights[sample.glaucoma & ~referred].sum()),
        f"{prefix}false_referrals": round(sample.weights[~sample.glaucoma & referred].sum()),
    }


def as_chosen(samples: Samples, parent: str, cohort: str, choices: Sequence[Row]) -> Sample:
    """Each fold's photographs as scored by that fold's choice, so that no photograph helped to choose its own model."""
    before = samples[parent, cohort]
    ranking, factor = before.ranking.copy(), before.variance_factor
    for row in (row for row in choices if (row["model"], cohort) in samples):
        chosen, in_fold = samples[row["model"], cohort], before.columns["fold"] == row["fold"]
        ranking[in_fold], factor = chosen.ranking[in_fold], max(factor, chosen.variance_factor)
    return replace(before, columns=before.columns | {"ranking": ranking}, variance_factor=factor)


class _Gain(NamedTuple):
    test: Difference
    columns: dict[str, object]  # of `recommendations`


def _gain(samples: Samples, parent: str, cohort: str, choices: Sequence[Row]) -> _Gain:
    before, after = samples[parent, cohort], as_chosen(samples, parent, cohort, choices)
    old, new = (auroc(sample.glaucoma, sample.ranking, sample.patients) for sample in (before, after))
    with_remedy = sum(row["model"] is not None for row in choices)
    gain = (
        paired_ranking(after, before) if with_remedy else undecided("the model is kept as it is", 0.0, before.patients)
    )
    columns: dict[str, object] = {
        "parent_auroc": old.value,
        "auroc": new.value,
        "gain": gain.difference,
        "ci_low": gain.ci_low,
        "ci_high": gain.ci_high,
        "n_images": old.n_images,
        "n_patients": old.n_patients,
        "n_folds": len(choices),
        "folds_with_remedy": with_remedy,
        "folds_on_benchmark": sum(row.get("basis") == Basis.BENCHMARK for row in choices),
        "method": gain.method,
    }
    return _Gain(gain, columns)


def _label_needs(observed: Observations, statistics: Tables) -> Iterator[Row]:
    local = {
        row["model"]: row
        for row in statistics["metrics"]
        if (row["task"], row["metric"], row["model"]) == (CLASSIFICATION, "auroc", row["test_cohort"])
    }
    for (model, cohort), rows in observed.frame("label_draws").groupby(["model", "target_cohort"], sort=False):
        if local_metric := local.get(cohort):
            means = rows.groupby("patients")["auroc"].mean().to_dict()
            patients, finding = patients_needed(means, local_metric)
            if model in observed.parents and patients is not None:
                finding += " That does not count the labels that chose the remedy."
            details = {
                "local_auroc": local_metric["value"],
                "patients": patients,
                "most_tried": max(means),
                "finding": finding,
            }
            yield {"model": model, "target_cohort": cohort, **details}


def patients_needed(means: Mapping[int, float], local: Row) -> tuple[int | None, str]:
    """The fewest from which on the mean AUROC of the draws stays near the local model's, and that as a sentence."""
    cohort, sizes = local["test_cohort"], sorted(means)
    cannot_tell = "The study cannot tell how many labelled patients bring it"
    goal = f"within {NEAR_LOCAL} of the AUROC of the model trained on {cohort}"
    if local["ci_low"] is None or local["ci_high"] - local["ci_low"] > WIDEST_LOCAL_INTERVAL:
        tested = counted(local["n_patients"], "test patient")
        return (
            None,
            f"{cannot_tell} {goal}: {tested} are too few to measure that AUROC closely.",
        )
    goal += f" ({local['value']:.3f})"
    near = np.array([means[size] >= local["value"] - NEAR_LOCAL for size in sizes])
    if near[0]:
        beside = f"{means[0]:.3f}, against {local['value']:.3f} for the model trained on {cohort}"
        said, worst = f"It is {goal} without any labelled patient.", min(sizes, key=means.__getitem__)
        if means[0] > local["value"] + NEAR_LOCAL:
            said = f"Without any labelled patient, its AUROC is already {beside}."
        harm = f" Updating it with {counted(worst, 'labelled patient')} lowers that to {means[worst]:.3f}."
        return 0, said + (harm if not near.all() else "")
    if not near[-1]:
        most = f"{counted(sizes[-1], 'labelled patient')}, the most tried, give {means[sizes[-1]]:.3f}"
        return None, f"{cannot_tell} {goal}: {most}."
    needed = sizes[np.flatnonzero(~near)[-1] + 1]
    return needed, f"About {counted(needed, 'labelled patient')} bring it {goal}, to {means[needed]:.3f} on average."
