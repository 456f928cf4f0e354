"""Remedies, label draws and local updates, joined with their test results: their tables and sentences."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.folds import fold_count
from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.overview.gaps import remedied_gaps
from dashboard.views.run_data import Pair, RunData
from dashboard.views.tables import METRIC, PLACE, Column, TableView, explained, table_view
from dashboard.views.thresholds import by_photograph
from pipeline.core.advice import (
    CHANGES,
    HEADLINE_METRICS,
    UNKNOWN_ERRORS,
    advice,
    advice_details,
    is_advised,
    local_update,
    more_errors,
)
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.remedy_names import remedy_instruction, remedy_name, remedy_parts, remedy_steps
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, SIGNIFICANT, Update, beats_parent
from pipeline.core.wording import number, p_value, stated_p, threshold_text, with_interval
from pipeline.stats import selection
from pipeline.stats.blends import RATIO_SHARE

NEEDS = {"nothing": "nothing from the cohort", "photographs": "its unlabelled photographs", "labels": "its labels"}


def remedy_rows(data: RunData) -> pd.DataFrame:
    """`remedies`, with each one's test AUROC on its target and its paired change from the parent's."""

    def make() -> pd.DataFrame:
        where, place = {"task": CLASSIFICATION, "metric": "auroc"}, {"test_cohort": "target_cohort"}
        areas = data.table("metrics", **where).rename(columns=place)[["model", "target_cohort", "value", "n_images"]]
        changes = data.table("comparisons", **where).rename(columns=place | {"model_a": "model", "model_b": "parent"})
        kept = ["model", "parent", "target_cohort", "difference", "ci_low", "ci_high", "p_value", "p_holm", "method"]
        rows = data.table("remedies").merge(areas.rename(columns={"value": "auroc"}), how="left")
        if not _tests_its_choices(data):  # Such a run may recommend a remedy that lost to its parent.
            rows["recommended"] = [bool(row["recommended"]) and beats_parent(row) for row in rows.to_dict("records")]
        drawbacks = {(row["model"], row["target_cohort"]): more_errors(row) for row in data.run.rows("recommendations")}
        rows["drawback"] = [drawbacks.get((row.model, row.target_cohort), "") for row in rows.itertuples()]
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
    """Each model without a remedy, and each cohort for which something was tried on it. Those with advice lead."""
    tried = [
        data.table(table)[[model, cohort]].drop_duplicates()
        for table, model, cohort in (
            ("recommendations", "parent", "target_cohort"),
            ("remedies", "parent", "target_cohort"),
            ("label_draws", "model", "target_cohort"),
            ("local_updates", "model", "test_cohort"),
            ("combined_scores", "model", "cohort"),
        )
    ]
    pairs = (pair for rows in tried for pair in rows.to_numpy().tolist())
    return list(dict.fromkeys((data.parents.get(model, model), cohort) for model, cohort in pairs))


def remedies(data: RunData, **where: str) -> TableView:
    rows = remedy_rows(data)
    for column, value in where.items():
        rows = rows[rows[column] == value]
    line = "No remedy saw a test photograph. "
    if _tests_its_choices(data):
        evidence: dict[str, Column] = {"Change before testing (joint 95% interval)": _selection}
        line += (
            "The choice reads the labels of the cohort’s training and validation photographs"
            f"{' (shown for the first fold)' if data.run.description.folds else ''}, with intervals that allow for "
            "the number of remedies. One that trains on those labels is no candidate."
        )
    else:
        evidence = {
            "Validation AUROC": lambda row: number(row["validation_auroc"]),
            "Without the remedy": lambda row: number(row["parent_validation_auroc"]),
        }
        line += "This run chose the best on the cohort’s validation set, without testing whether its lead was clear."
    columns: dict[str, Column] = {
        "Remedy": lambda row: capitalised(remedy_name(row["model"], row["parent"])),
        "Model": "parent",
        "For": "target_cohort",
        "Needs": lambda row: NEEDS[row["needs"]],
        "Chosen": lambda row: ", ".join(filter(None, ["yes", row["drawback"]])) if row["recommended"] else "",
        **evidence,
        "Test AUROC": lambda row: number(row["auroc"]),
        "Change on test (95% interval)": explained("difference"),
        "Holm p": lambda row: p_value(row["p_holm"]),
        "Name in commands": lambda row: row["model"],
    }
    return table_view(data, "remedies", "Remedies", line, rows, columns, **where)


def family_curves(data: RunData, parent: str, cohort: str) -> pd.DataFrame:
    """The label curves of the model `parent` and of its recommended remedy, on one cohort."""
    curves = label_curves(data)
    parents = curves["model"].map(lambda name: data.parents.get(name, name))
    return curves[(curves["target_cohort"] == cohort) & (parents == parent)]


def curve_name(data: RunData, model: str) -> str:
    if model not in data.parents:
        return "without a remedy"
    return "with each fold’s choice of remedy" if fold_count(data) else "with the recommended remedy"


def labels(data: RunData, pair: Pair | None = None) -> TableView:
    columns: dict[str, Column] = {
        "Model": "model",
        "For": "target_cohort",
        "Patients added": "patients",
        "Photographs": lambda row: f"{row['photographs']:,.0f}",
        "Mean AUROC": lambda row: number(row["mean"]),
        "Range": lambda row: f"{number(row['least'])} to {number(row['most'])}",
        "Draws": "draws",
    }
    rows = family_curves(data, *pair) if pair else label_curves(data)
    where = {"parent": pair[0], "target_cohort": pair[1]} if pair else {}
    line = "On the cohort’s test photographs."
    line += " A remedy’s rows follow each fold’s own choice, which may be another or none." if fold_count(data) else ""
    return table_view(data, "labels", "How many labels", line, rows, columns, **where)


def local_updates(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        **PLACE,
        "Change": lambda row: capitalised(CHANGES[Update(row["change"])]),
        **METRIC,
        "Before": lambda row: number(row["before"]),
        "After": lambda row: number(row["after"]),
        "Difference (95% interval)": explained("difference"),
        "Holm p": lambda row: p_value(row["p_holm"]),
        "Threshold in use": lambda row: None if pd.isna(row["threshold"]) else data.threshold_in_use(row["model"]),
        "New threshold": lambda row: None if pd.isna(row["threshold"]) else threshold_text(row["threshold"]),
        "Patients": "n_patients",
    }
    rows = data.table("local_updates", **where)
    line = (
        "Each fifth of the patients is scored by what was fitted to the others, but the combination with the "
        "cup-to-disc ratio, which reads no label, is fitted to all. So is the new threshold, which is for use on later "
        "patients. The model itself is not changed. "
        f"Counted {by_photograph(data, rows['model'].unique())}."
    )
    return table_view(data, "local_updates", "Fitted to the cohort", line, rows, columns, **where)


def combined_scores(data: RunData, model: str, cohort: str) -> TableView:
    before = data.table("predictions", model=model)[["image_id", "score"]].rename(columns={"score": "model_score"})
    rows = data.table("combined_scores", model=model, cohort=cohort).merge(before)
    rows = rows.merge(data.table("cup_ratios")[["image_id", "ratio"]], how="left")
    rows = rows.join(data.images["path"], on="image_id").sort_values("score", ascending=False, kind="stable")
    columns: dict[str, Column] = {
        "Photograph": "path",
        "Model’s score": lambda row: number(row["model_score"]),
        "Cup-to-disc ratio": lambda row: number(row["ratio"], 2),
        "Combined score": lambda row: number(row["score"]),
    }
    line = (
        f"Highest first. Over the photographs of {rows['reference_cohort'].iloc[0]}, the combined scores are spread as "
        "the model’s are, so that any threshold refers as many. A photograph with no ratio keeps the model’s score. "
        "The ratio is model-labelled."
    )
    return table_view(data, "combined_scores", "Combined scores", line, rows, columns, model=model, test_cohort=cohort)


def remedy_finding(data: RunData, parent: str, cohort: str) -> tuple[str, str]:
    if found := data.run.rows("recommendations", parent=parent, target_cohort=cohort):
        return advice(found[0])
    rows, who = remedies(data, parent=parent, target_cohort=cohort).rows, model_phrase(data, parent)
    updates = _updates(data, parent, cohort)
    for row, sentence in updates:
        if row["change"] == Update.CUP_RATIO and is_advised(row):
            return f"For later patients of {cohort}, combine {who} with the cup-to-disc ratio", sentence
    if not _tests_its_choices(data) and len(fair := rows[rows["needs"] != "labels"].dropna(subset="validation_auroc")):
        return _chosen_on_validation(fair.loc[fair["validation_auroc"].idxmax()], who)
    if rows.empty and updates:
        verb = "gains" if any(is_advised(row) for row, _ in updates) else "shows no clear gain"
        return f"{capitalised(who)} {verb} from being fitted to {cohort}", " ".join(text for _, text in updates)
    if rows.empty and len(data.table("combined_scores", model=parent, cohort=cohort)):
        why = "Its scores were combined with the cup-to-disc ratio, but only labels can show whether that helps."
    elif rows.empty:
        why = "No remedy was tried here."
    elif (rows["needs"] == "labels").all():
        why = f"Every remedy here trains on labels of {cohort}, so it is no remedy for a new cohort."
    else:
        why = f"{cohort} has no training or validation photographs to choose one on, and its test set may not choose."
    return f"On {cohort}, no remedy is recommended for {who}", why


def further_findings(data: RunData, parent: str, cohort: str) -> list[str]:
    """How the remedy was chosen, how many labels it takes, and what else fitting to the cohort does."""
    advised = data.run.rows("recommendations", parent=parent, target_cohort=cohort)
    details = [sentences for row in advised if (sentences := " ".join(advice_details(row)))]
    needs = (
        row
        for row in data.run.rows("label_needs", target_cohort=cohort)
        if data.parents.get(row["model"], row["model"]) == parent
    )
    found = [
        f"{capitalised(curve_name(data, row['model']))}: {row['finding'][0].lower()}{row['finding'][1:]}"
        for row in needs
    ]
    said = remedy_finding(data, parent, cohort)[1]
    return details + found + [sentence for _, sentence in _updates(data, parent, cohort) if sentence not in said]


def remedy_paragraphs(data: RunData, most: int) -> list[tuple[str, str]]:
    """For the report."""
    return [
        (headline, " ".join([evidence, *further_findings(data, *pair)]))
        for pair in remedy_pairs(data)[:most]
        for headline, evidence in [remedy_finding(data, *pair)]
    ]


def remedy_tables(data: RunData) -> list[TableView]:
    """For the report."""
    return [remedies(data), labels(data), local_updates(data), remedied_gaps(data, CLASSIFICATION)]


def remedy_methods(data: RunData) -> Iterator[str]:
    if data.parents:
        steps = dict.fromkeys(step for model, parent in data.parents.items() for step in remedy_steps(model, parent))
        yield (
            f"As remedies, classifiers were {all_of(list(steps))}. Remedies used no test photograph, and were compared "
            "only with their parent models, in Holm families of their own."
        )
        if data.table("models")["on_parents_scale"].any():
            yield (
                "Where a remedy was fitted to a cohort's unlabelled photographs, its scores on them were mapped to the "
                "quantiles of its parent's, so that any threshold referred as many."
            )
        yield from _choice_methods(data)
    if len(draws := data.table("label_draws")):
        yield (
            "To see what local labels add, a ridge regression on the network's features was fitted on "
            f"{draws['draw'].max() + 1} random draws of each number of training patients."
        )
    changes = [Update(change) for change in data.table("local_updates")["change"].unique()]
    if Update.CUP_RATIO in changes:
        yield (
            f"A model's score was combined with the vertical cup-to-disc ratio, which had a weight of {RATIO_SHARE}, "
            "after both were standardised on the cohort's test photographs without reading their labels. The result "
            "was mapped to the quantiles of the model's own scores."
        )
    if fitted := [CHANGES[change] for change in changes if change != Update.CUP_RATIO]:
        yield (
            f"Changes that fit a model to a cohort ({', '.join(fitted)}) were assessed by five-fold "
            "cross-validation by patient within its test photographs, with their variance doubled for the overlap "
            "between folds."
        )


def _choice_methods(data: RunData) -> Iterator[str]:
    opening = "Of those that trained on no local label, we chose the one with the"
    if len(data.table("remedy_choices")):
        yield (
            f"{opening} largest gain in AUROC on the target cohort's training and validation photographs, provided "
            "that its 95% interval (paired by patient, Student's t, Bonferroni-adjusted) lay above zero."
        )
        adapted = data.table("models").loc[lambda rows: rows["on_parents_scale"].isin([True])]
        if any(CUP_RATIO in remedy_parts(row.model, row.parent) for row in adapted.itertuples()):
            yield (
                "A remedy with the cup-to-disc ratio needed no such interval if the parent's AUROC there was under "
                f"{selection.GOOD_MODEL_AUROC}: a prior gain of {selection.BENCHMARK_GAIN} from a benchmark of public "
                f"photographs counted as {selection.BENCHMARK_PATIENTS} further patients of the rarer label, and the "
                f"resulting gain had to be at least {selection.LEAST_EXPECTED_GAIN}."
            )
        if fold_count(data):
            yield "That choice was made inside each fold."
    elif not _tests_its_choices(data):
        yield f"{opening} highest AUROC on the target cohort's validation set, if it was higher than its parent's."
    if data.table("recommendations")["matched_threshold"].count():
        yield (
            "A recommended model was also tested at the threshold that referred the same share of those photographs "
            "as its parent did."
        )


def _tests_its_choices(data: RunData) -> bool:
    """Whether its remedies were chosen by a test, which `remedy_choices` records, and not by the highest AUROC."""
    judged = data.table("remedies").query("needs != 'labels'")["validation_auroc"].count()
    return len(data.table("remedy_choices")) > 0 or not judged


def _selection(row: Row) -> str | None:
    gain = {"value": row["selection_gain"], "ci_low": row["selection_ci_low"], "ci_high": row["selection_ci_high"]}
    return None if pd.isna(gain["value"]) else with_interval(gain)


def _updates(data: RunData, model: str, cohort: str) -> list[tuple[Row, str]]:
    """Each change's row for its headline metric, with that row in words."""
    rows = data.run.rows("local_updates", model=model, test_cohort=cohort)
    return [(row, local_update(row, rows)) for row in rows if row["metric"] in HEADLINE_METRICS]


def _chosen_on_validation(best: Row, who: str) -> tuple[str, str]:
    name, cohort = remedy_name(best["model"], best["parent"]), best["target_cohort"]
    evidence = (
        f"On the validation set of {cohort} ({counted(int(best['validation_patients']), 'patient')}), the best remedy "
        f"({name}) has an AUROC of {number(best['validation_auroc'])} against "
        f"{number(best['parent_validation_auroc'])}."
    )
    if not best["recommended"]:
        return f"On {cohort}, keep {who} as it is", evidence
    evidence += f" On test, the AUROC changes by {with_interval(best, 'difference')}"
    evidence += "." if pd.isna(best["p_holm"]) else f", Holm-adjusted {stated_p(best['p_holm'])}."
    if best["difference"] > 0 and best["p_holm"] < SIGNIFICANT:
        return f"On {cohort}, {remedy_instruction(best['model'], best['parent'], who)}", f"{evidence} {UNKNOWN_ERRORS}"
    return f"On {cohort}, no remedy is shown to help {who}", evidence
