"""The tables and sentences of why a model drops, and of what helps."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dashboard.views.remedies import label_curves, remedy_rows
from dashboard.views.run_data import RunData
from dashboard.views.sentences import stated_p
from dashboard.views.table_views import ESTIMATE, GAP, Column, TableView, explained, unfiltered
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, Cause, Verdict
from pipeline.core.wording import interval, metric_name, number, p_value

CAUSE_NAMES = {
    Cause.RANKING: "Ranking lost",
    Cause.THRESHOLD: "A moved threshold",
    Cause.SHARPNESS: "Blur",
    Cause.COLOUR: "A colour cast",
    Cause.SHORTCUT: "A shortcut outside the disc",
    Cause.COLOUR_SHORTCUT: "A shortcut in the colours",
}
VERDICT_NAMES = {
    Verdict.COSTS: "Shown to cost",
    Verdict.DIFFERS: "Differs; no cost shown",
    Verdict.NOT_SEEN: "Not seen",
    Verdict.CANNOT_TELL: "Cannot tell",
}
LIMITS = (
    "What these data cannot tell: whether the two cohorts were labelled by the same standard, or hold equally advanced "
    "disease. Either lowers the AUROC and leaves no trace here. “Not seen” is no proof of absence, least of all "
    "with few patients, and an altered crop is only a likeness of another camera."
)


def cause_name(cause: str) -> str:
    return CAUSE_NAMES.get(cause, cause.capitalize())  # type: ignore[call-overload]


def why_finding(causes: pd.DataFrame) -> tuple[str, str]:
    """Of one gap: a headline that names the causes, and the gap itself as small print."""
    first, others = causes.iloc[0], causes[causes["cause"] != Cause.RANKING]
    costs, differs = (
        ", ".join(cause_name(cause).lower() for cause in others.loc[others["verdict"] == verdict, "cause"])
        for verdict in (Verdict.COSTS, Verdict.DIFFERS)
    )
    gap = f"{first['model']} on {first['other_cohort']}"
    detail = causes.loc[causes["cause"] == Cause.RANKING, "finding"].iloc[0]
    if costs:
        return f"What costs {gap}: {costs}", detail + f" Also different, at no shown cost: {differs}." * bool(differs)
    if differs:
        return f"What differs for {gap}, at no shown cost: {differs}", detail
    return f"No cause is found for {gap}", detail


def causes(data: RunData) -> TableView:
    columns: dict[str, Column] = GAP | {
        "Cause": lambda row: cause_name(row["cause"]),
        "Verdict": lambda row: VERDICT_NAMES[row["verdict"]],
        "Finding": "finding",
    }
    return TableView("causes", "Causes of each gap", LIMITS, data.table("causes"), columns)


def explanations(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = GAP | {
        "Cause": lambda row: cause_name(row["cause"]),
        "Measure": lambda row: metric_name(row["measure"]),
        "Own, or before": lambda row: number(row["own"]),
        "Other, or after": lambda row: number(row["other"]),
        "Contrast (95% interval)": explained("difference"),
        "p": lambda row: p_value(row["p_value"]),
        "Photographs": "n_images",
    }
    line = (
        "For a quality: the medians, and the chance that the other cohort’s crop measures higher, less 0.5. "
        "For an AUROC: the loss. For the local threshold: the gain in balanced accuracy. p is not adjusted."
    )
    return TableView(
        "explanations", "The figures behind it", line, data.table("explanations", **where), unfiltered(columns, where)
    )


def baselines(data: RunData) -> TableView:
    line = (
        "The AUROC of the vertical cup-to-disc ratio alone, model-labelled by a cup segmenter, on test "
        "photographs that it never trained on. Where it falls too, the eyes may be harder, or the cups harder to see."
    )
    return TableView(
        "baselines", "A clinical baseline", line, data.table("baselines"), {"Tested on": "test_cohort"} | ESTIMATE
    )


def measure_checks(data: RunData) -> TableView:
    columns: dict[str, Column] = {
        "Our measure": lambda row: metric_name(row["measure"]),
        "Against": "attribute",
        "Cohort": "cohort",
        "Statistic": lambda row: metric_name(row["statistic"]),
    }
    line = "Against columns of the manifests. Cups count only on photographs that the cup segmenter never trained on."
    return TableView(
        "measure_checks", "Can the measures be trusted?", line, data.table("measure_checks"), columns | ESTIMATE
    )


def remedies(data: RunData, **where: str) -> TableView:
    rows = remedy_rows(data)
    for column, value in where.items():
        rows = rows[rows[column] == value]
    columns: dict[str, Column] = {
        "Model": "model",
        "For": "target_cohort",
        "Needs": "needs",
        "Recommended": lambda row: "yes" if row["recommended"] else "",
        "Validation AUROC": lambda row: number(row["validation_auroc"]),
        "Parent’s": lambda row: number(row["parent_validation_auroc"]),
        "Test AUROC": lambda row: number(row["auroc"]),
        "Change on test (95% interval)": explained("difference"),
        "Holm p": lambda row: p_value(row["p_holm"]),
    }
    line = (
        "Recommended is the best of those that train on no local label, judged on the cohort’s validation set, "
        "if it beats its parent there. That choice does read the validation labels. No remedy saw a test photograph."
    )
    return TableView("remedies", "Remedies", line, rows, unfiltered(columns, where))


def labels(data: RunData, cohort: str | None = None) -> TableView:
    rows = label_curves(data)
    rows = rows if cohort is None else rows[rows["target_cohort"] == cohort]
    columns: dict[str, Column] = {
        "Model": "model",
        "For": "target_cohort",
        "Patients added": "patients",
        "Photographs": lambda row: f"{row['photographs']:,.0f}",
        "Mean AUROC": lambda row: number(row["mean"]),
        "Range": lambda row: f"{number(row['least'])} to {number(row['most'])}",
        "Draws": "draws",
    }
    return TableView("labels", "How many labels", "On the cohort’s test photographs.", rows, columns)


def remedy_finding(data: RunData, parent: str, cohort: str) -> tuple[str, str]:
    rows = remedies(data, parent=parent, target_cohort=cohort).rows
    chosen = rows[rows["recommended"].astype(bool)]
    fair = rows[rows["needs"] != "labels"].dropna(subset="validation_auroc")
    if chosen.empty and len(fair):
        best = fair.loc[fair["validation_auroc"].idxmax()]
        return f"Keep {parent} as it is on {cohort}", (
            f"No remedy that trains on no local label beats it on the validation set of {cohort} "
            f"({counted(int(best['validation_patients']), 'patient')}): the best, {best['model']}, has an AUROC of "
            f"{number(best['validation_auroc'])} against {number(best['parent_validation_auroc'])}."
        )
    if chosen.empty:
        if rows.empty:
            why = "No remedy was tried here."
        elif rows["validation_auroc"].isna().all():
            why = f"{cohort} has no validation set with both labels to judge one on, and its test set may not choose."
        else:
            why = f"Every remedy here trains on labels of {cohort}."
        return f"No remedy is recommended for {parent} on {cohort}", why
    row: Mapping[str, Any] = chosen.iloc[0]
    before = data.metrics(CLASSIFICATION, parent, cohort)["value"].get("auroc")
    headline = f"{row['model']} takes the AUROC on {cohort} from {number(before)} to {number(row['auroc'])}"
    detail = (
        f"It is recommended as the best that trains on no local label, judged on {cohort}’s validation set of "
        f"{counted(int(row['validation_patients']), 'patient')}."
    )
    if pd.notna(row["ci_low"]):
        detail += (
            f" The change on test is {number(row['difference'])} ({interval(row)}; Holm-adjusted "
            f"{stated_p(row['p_holm'])})."
        )
    local = data.metrics(CLASSIFICATION, cohort, cohort)["value"].get("auroc")
    if pd.notna(local) and local > before and row["difference"] > 0:
        share = row["difference"] / (local - before)
        detail += f" That is {share:.0%} of the way to {cohort}’s own model ({number(local)})."
    return headline, detail
