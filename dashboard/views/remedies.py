"""Remedies and label draws, joined with their test results: their tables and sentences."""

import json
from collections.abc import Iterator

import pandas as pd

from dashboard.views.gaps import remedied_gaps
from dashboard.views.run_data import Pair, RunData
from dashboard.views.sentences import stated_p
from dashboard.views.tables import Column, Row, TableView, explained, table_view
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, beats_parent
from pipeline.core.wording import interval, number, p_value


def remedy_rows(data: RunData) -> pd.DataFrame:
    """`remedies`, with each one's test AUROC on its target and its paired change from the parent's."""

    def make() -> pd.DataFrame:
        where, place = {"task": CLASSIFICATION, "metric": "auroc"}, {"test_cohort": "target_cohort"}
        areas = data.table("metrics", **where).rename(columns=place)[["model", "target_cohort", "value", "n_images"]]
        changes = data.table("comparisons", **where).rename(columns=place | {"model_a": "model", "model_b": "parent"})
        kept = ["model", "parent", "target_cohort", "difference", "ci_low", "ci_high", "p_value", "p_holm", "method"]
        rows = data.table("remedies").merge(areas.rename(columns={"value": "auroc"}), how="left")
        # A stored run may recommend a remedy that lost to its parent.
        rows["recommended"] = [bool(row["recommended"]) and beats_parent(row) for row in rows.to_dict("records")]
        return rows.merge(changes[kept], how="left").fillna({"method": "not tested"})

    return data.keep(("remedy rows",), make)


def label_curves(data: RunData) -> pd.DataFrame:
    """For each model, cohort and number of patients: the draws' mean, least and most."""
    grouped = data.table("label_draws").groupby(["model", "target_cohort", "patients"], sort=False)
    return grouped.agg(
        draws=("auroc", "size"),
        photographs=("n_images", "mean"),
        mean=("auroc", "mean"),
        least=("auroc", "min"),
        most=("auroc", "max"),
    ).reset_index()


def remedy_pairs(data: RunData) -> list[Pair]:
    """Each model without a remedy, and each cohort for which remedies or label draws were tried on it."""
    tried = [data.table("remedies")[["parent", "target_cohort"]], data.table("label_draws")[["model", "target_cohort"]]]
    pairs = (pair for rows in tried for pair in rows.to_numpy().tolist())
    return list(dict.fromkeys((data.parents.get(model, model), cohort) for model, cohort in pairs))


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
    return table_view(data, "remedies", "Remedies", line, rows, columns, **where)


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
    return table_view(data, "labels", "How many labels", "On the cohort’s test photographs.", rows, columns)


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
    row: Row = chosen.iloc[0]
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


def remedy_paragraphs(data: RunData, most: int) -> list[tuple[str, str]]:
    """For the report."""
    return [remedy_finding(data, *pair) for pair in remedy_pairs(data)[:most]]


def remedy_tables(data: RunData) -> list[TableView]:
    """For the report."""
    return [remedies(data), labels(data), remedied_gaps(data, CLASSIFICATION)]


def remedy_methods(data: RunData) -> Iterator[str]:
    settings = json.loads(data.run.meta["settings"])
    if data.parents:
        names = dict.fromkeys(
            model.removeprefix(f"{parent}+").partition("@")[0] for model, parent in data.parents.items()
        )
        yield (
            f"Remedies ({', '.join(names)}) used no test photograph, and were compared only with their parent models, "
            "in Holm families of their own. Of those that trained on no local label, we recommended the one with the "
            "highest AUROC on the target cohort's validation set, if it was higher than its parent's."
        )
    if len(data.table("label_draws")):
        yield (
            "To see what local labels add, a ridge correction to the last layer was fitted on "
            f"{settings['labels']['draws']} random draws of each number of training patients."
        )
