"""Findings in words."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from dashboard.views.run_data import RunData
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, FEWEST_PATIENTS_IN_A_LEVEL, SEGMENTATION, SIGNIFICANT
from pipeline.core.wording import (
    HEADLINE_METRIC,
    interval,
    is_notable_fall,
    metric_name,
    number,
    p_value,
    threshold_name,
)

NOUN = {CLASSIFICATION: "classifier", SEGMENTATION: "segmenter"}


def main_task(data: RunData) -> str:
    return CLASSIFICATION if data.models(CLASSIFICATION) else SEGMENTATION


def largest_gap(data: RunData, task: str) -> Mapping[str, Any] | None:
    gaps = data.plain(data.table("gaps", task=task, metric=HEADLINE_METRIC[task])).dropna(subset="difference")
    return None if gaps.empty else gaps.loc[gaps["difference"].idxmax()]


def largest_fall_at_threshold(data: RunData) -> Mapping[str, Any] | None:
    """In sensitivity or specificity, at each model's threshold in use. One that is notable comes first."""
    falls = data.plain(data.threshold_gaps())
    falls = falls[falls["difference"] > 0]
    clear = falls.loc[[is_notable_fall(fall) for fall in falls.to_dict("records")]]
    return None if falls.empty else falls.loc[(clear if len(clear) else falls)["difference"].idxmax()]


def _is_clear_fall(gap: Mapping[str, Any] | None) -> bool:
    return gap is not None and gap["difference"] > 0 and gap["p_holm"] < SIGNIFICANT


def default_pair(data: RunData, task: str) -> tuple[str, str]:
    """The model and cohort that a page opens on: those of the finding."""
    gap, fall = largest_gap(data, task), largest_fall_at_threshold(data) if task == CLASSIFICATION else None
    leading = fall if fall is not None and is_notable_fall(fall) and not _is_clear_fall(gap) else gap
    if leading is not None:
        return leading["model"], leading["other_cohort"]
    first = data.table("metrics", task=task).iloc[0]
    return first["model"], first["test_cohort"]


def finding(data: RunData, task: str) -> tuple[str, str]:
    """A headline and its small print. A notable fall at the threshold in use is always in the headline."""
    if data.table("metrics", task=task).empty:
        scored = counted(data.table("predictions")["image_id"].nunique(), "photograph")
        return (
            f"{scored} were scored, and none has a label.",
            "Without labels there is no AUROC. The stress test needs none.",
        )
    headline, detail = _in_headline_metric(data, task)
    if task != CLASSIFICATION or (fall := largest_fall_at_threshold(data)) is None:
        return headline, detail
    sentence = (
        f"At {threshold_name(fall['rule'], fall['threshold'])}, the {fall['model']} classifier’s {fall['metric']} "
        f"{'falls' if _is_clear_fall(fall) else 'goes'} from {number(fall['own'])} on {fall['own_cohort']} to "
        f"{number(fall['other'])} on {fall['other_cohort']}{' (no interval)' * bool(pd.isna(fall['ci_low']))}."
    )
    evidence = _evidence(fall, data.plain(data.threshold_gaps()), fall["metric"])
    if not is_notable_fall(fall):
        return headline, f"{detail} {sentence} {evidence}"
    if _is_clear_fall(largest_gap(data, task)):
        return f"{headline} {sentence}", f"{detail} {evidence}"
    return sentence, f"{evidence} {headline} {detail}"


def _in_headline_metric(data: RunData, task: str) -> tuple[str, str]:
    metric = HEADLINE_METRIC[task]
    name = metric_name(metric)
    gap = largest_gap(data, task)
    if gap is None:
        model, cohort = default_pair(data, task)
        row = data.metrics(task, model, cohort).loc[metric]
        if pd.isna(row["value"]):
            return f"The {model} {NOUN[task]} has no {name} on {cohort}.", f"It is {row['method']}."
        return (
            f"The {model} {NOUN[task]} has an {name} of {number(row['value'])} on {cohort}.",
            f"95% interval: {interval(row)}, from {sample_size(row)}. No gap is measured: that takes a model with "
            f"an {name} both on a cohort that it trained on and on another.",
        )
    own, other = (
        data.metrics(task, gap["model"], gap[side]).at[metric, "value"] for side in ("own_cohort", "other_cohort")
    )
    # The largest of several gaps is picked, so its own interval would overstate it.
    verb = ("falls" if gap["difference"] > 0 else "rises") if gap["p_holm"] < SIGNIFICANT else "goes"
    headline = (
        f"The {gap['model']} {NOUN[task]}’s {name} {verb} from {number(own)} on {gap['own_cohort']} "
        f"to {number(other)} on {gap['other_cohort']}."
    )
    return headline, _evidence(gap, data.plain(data.table("gaps", task=task, metric=metric)), name)


def _evidence(gap: Mapping[str, Any], family: pd.DataFrame, metric: str) -> str:
    size = f"A gap in {metric} of {number(gap['difference'])}"
    if pd.isna(gap["ci_low"]):
        return f"{size}, with {gap['method']}."
    tests = family["p_value"].count()
    largest = "the largest" if gap["difference"] >= family["difference"].max() else "one"
    among = f", {largest} of {tests}" if tests > 1 else ""
    doubt = " These data cannot tell it from no gap." if gap["p_holm"] >= SIGNIFICANT else ""
    return f"{size} (95% interval {interval(gap)}){among}; Holm-adjusted {stated_p(gap['p_holm'])}.{doubt}"


def stated_p(value: float) -> str:
    shown = p_value(value)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def sample_size(row: Mapping[str, Any]) -> str:
    return f"{counted(int(row['n_images']), 'photograph')} of {counted(int(row['n_patients']), 'patient')}"


def size_of(photographs: pd.DataFrame) -> str:
    return sample_size({"n_images": len(photographs), "n_patients": photographs["patient_code"].nunique()})


def missing(data: RunData, what: str) -> str:
    if data.run.meta["profile"] == "evaluate":
        return f"This run has no {what}: it was made by “fundusgap evaluate”, from scores alone."
    if data.run.meta["profile"] == "validate":
        return f"This run has no {what}: “fundusgap validate” tests finished models, and trains nothing."
    return f"This run has no {what}: its study does not have that task."


def maps_title(data: RunData, models: Iterable[str]) -> str:
    methods = " and ".join(dict.fromkeys(map(data.map_method, models)))
    return f"{methods[:1].upper()}{methods[1:]} maps"


def kinds_of_model(data: RunData) -> str:
    """For every page, so that a frozen backbone's figures are never taken for a trained network's."""
    if data.run.meta["profile"] == "evaluate":
        return "Models: supplied as scores, and trained elsewhere."
    rows, sentences = data.plain(data.table("models")), []
    for task, before_kinds in ((CLASSIFICATION, "ResNet-50, trained in full"), (SEGMENTATION, "DeepLabv3-ResNet50")):
        own = rows[rows["task"] == task]
        kinds = own["model"].groupby(own["kind"].fillna(before_kinds), sort=False).agg(some_of)
        if len(kinds):
            named = (
                kinds.index[0] if len(kinds) == 1 else "; ".join(f"{kind} ({names})" for kind, names in kinds.items())
            )
            sentences.append(f"{NOUN[task].capitalize()}s: {named}.")
    return " ".join(sentences)


def withheld_levels(data: RunData) -> str:
    few = f" Levels of fewer than {FEWEST_PATIENTS_IN_A_LEVEL} patients are withheld"
    return f"{few}, as is any attribute that could name a patient." * data.run.pseudonymised


def shift_finding(data: RunData, space: str) -> tuple[str, str]:
    rows = data.table("shift", space=space, contrast="cohorts", statistic="wasserstein_features").dropna(subset="value")
    rows = rows[rows["null_mean"] > 0]
    if rows.empty:
        return "Shift", "These features have no two cohorts to compare."
    row = rows.loc[(rows["value"] / rows["null_mean"]).idxmax()]
    furthest = f", the most of {len(rows)} pairs" if len(rows) > 1 else ""
    return (
        f"{row['group_a']} and {row['group_b']} lie {row['value'] / row['null_mean']:.2f} times "
        "as far apart as by chance.",
        f"Wasserstein distance {number(row['value'], 2)} in feature space, against {number(row['null_mean'], 2)} with "
        f"patients dealt at random (unadjusted {stated_p(row['p_value'])}){furthest}.",
    )
