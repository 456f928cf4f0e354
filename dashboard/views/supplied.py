"""A user's own model: what it received, whether it gives its developer's scores, and how it bears the stress test."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from dashboard.views.cards import Link
from dashboard.views.markup import Card
from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.tables import PLACE, Column, TableView, table_view
from pipeline.analysis.phases import PROBES_OUTDATED
from pipeline.core.problems import counted
from pipeline.core.screening_terms import percent, with_limits
from pipeline.core.vocabulary import STRESS
from pipeline.core.wording import number, threshold_text, with_reason

BLANKED = "disc blanked"
TELLING_AUROC = 0.7
_VIEWS = {"full": "the photograph as it was saved", "field": "the lit field", "crop": "a square around the disc"}
_WORSENED = {"off centre": "cropped off centre", BLANKED: "with the disc blanked out"}
_REFUSALS = "A photograph that it refuses once it is altered counts as a changed call, and is left out of the AUROC."
_RATES = ("sensitivity_before", "sensitivity", "specificity_before", "specificity")
_ESTIMATE = ["value", "ci_low", "ci_high", "method"]


def how_fed(data: RunData, model: str) -> str:
    file = data.run.description.supplied_models[model]
    size = "at {} × {} px".format(*file["size"][::-1]) if "size" in file else "at a size of its own"
    fitted = {"pad": ", padded with black", "centre crop": ", cut to its centre"}.get(file.get("resize", ""), "")
    return f"{model} received {_VIEWS[file['view']]}{fitted}, {size}."


def reference_check(data: RunData, model: str) -> tuple[str, bool]:
    """The reference check in words, and whether a check was made."""
    if (found := data.run.description.reference_checks.get(model)) is None:
        return (
            f"The scores of {model} were not compared with its developer’s, so nothing shows that it was fed as "
            "intended. To check, name their scores as reference in its model file."
        ), False
    photographs = counted(found["photographs"], "reference photograph")
    return (
        f"On {photographs}, the scores of {model} were within {found['largest_difference']:.2g} of its developer’s.",
        True,
    )


def stress_rows(data: RunData, *, guesses: bool = False, **where: str) -> pd.DataFrame:
    """A row for each model, cohort and change, with a column for each metric and each end of its interval.

    The changes are those to the photographs, or with `guesses` those to the model file.
    """
    keys, rows = ["model", "test_cohort", "change"], data.table("stress", **where)
    rows = rows[rows["change"].isin(STRESS) != guesses]
    wide = rows.loc[rows["metric"] == "calls_changed", [*keys, "threshold", "n_images"]]
    for metric in ("auroc_before", "auroc", "auroc_change", "calls_changed", "refused", *(_RATES if guesses else ())):
        names = {part: metric if part == "value" else f"{metric}_{part}" for part in _ESTIMATE}
        wide = wide.merge(
            rows.loc[rows["metric"] == metric, [*keys, *_ESTIMATE]].rename(columns=names), on=keys, how="left"
        )
    return wide


def _estimate(row: Mapping[str, Any], metric: str) -> dict[str, Any]:
    return {part: row[metric if part == "value" else f"{metric}_{part}"] for part in _ESTIMATE}


def stress_table(data: RunData, **where: str) -> TableView:
    rows = stress_rows(data, guesses=False, **where)
    columns: dict[str, Column] = PLACE | {"The photographs": lambda row: STRESS[row["change"]]}
    if rows["auroc_method"].notna().any():
        columns |= {
            "AUROC before": lambda row: number(row["auroc_before"]),
            "After": lambda row: number(row["auroc"]),
            "Change (95% interval)": lambda row: (
                None if pd.isna(row["auroc_method"]) else with_reason(_estimate(row, "auroc_change"))
            ),
        }
    columns |= {
        "Calls changed (95% interval)": lambda row: with_limits(_estimate(row, "calls_changed"), percent),
        "At the threshold": lambda row: None if pd.isna(row["threshold"]) else threshold_text(row["threshold"]),
        "Photographs": "n_images",
    }
    line = "The same photographs before and after each change. The intervals are not adjusted for their number."
    if rows["refused"].notna().any():
        columns["Refused"] = lambda row: None if pd.isna(row["refused"]) else percent(row["refused"])
        line += f" {_REFUSALS}"
    return table_view(data, "stress", "Stress test", line, rows, columns, **where)


def _why_no_stress_test(data: RunData, rows: pd.DataFrame, cohort: str) -> str:
    if rows["threshold"].isna().any():
        return "It has no threshold, and so makes no calls."
    if (phases := data.phases.get(cohort)) and phases.unrepresented:
        return " ".join(phases.sentences())
    if rows.empty and (outdated := PROBES_OUTDATED.format(cohort=cohort)) in set(data.table("warnings")["message"]):
        return outdated
    return "It scored no photograph of that cohort."


def stress_finding(data: RunData, model: str, cohort: str) -> tuple[str, str]:
    """Blanking is no fault of a photograph, and a sound model should fail it, so it has a sentence of its own."""
    rows = stress_rows(data, model=model, test_cohort=cohort)
    faults = rows[rows["change"] != BLANKED].dropna(subset="calls_changed")
    subject = f"Tested on {cohort}, {model_phrase(data, model)}"
    if faults.empty:
        why = _why_no_stress_test(data, rows, cohort)
        return f"{capitalised(model_phrase(data, model))} has no stress test on {cohort}.", why
    worst = faults.loc[faults["calls_changed"].idxmax()]
    if worst["calls_changed"]:
        share = percent(worst["calls_changed"], 0)
        worsened = _WORSENED.get(worst["change"], worst["change"])
        headline = f"{subject} changes {share} of its calls when the photographs are {worsened}."
    else:
        headline = f"{subject} changes none of its calls when the photographs are made worse."
    photographs = counted(int(worst["n_images"]), "photograph")
    tried = f"{len(faults)} ways to make a photograph worse were each tried on {photographs}"
    detail = f"{tried}, and this one changes the most calls." if worst["calls_changed"] else f"{tried}."
    if lower := faults.loc[faults["auroc_change_ci_high"] < 0, "change"].tolist():
        detail += f" Its AUROC falls when they are {', or '.join(_WORSENED.get(change, change) for change in lower)}."
    elif faults["auroc_change_ci_high"].notna().all():
        detail += " No change is shown to lower its AUROC."
    elif faults["auroc_change_method"].notna().any():
        detail += " What some of them do to its AUROC could not be tested."
    if rows["refused"].notna().any():
        detail += f" {_REFUSALS}"
    for row in rows[rows["change"] == BLANKED].to_dict("records"):
        detail += f" {_blanking(row)}"
    return headline, detail


def _blanking(row: Mapping[str, Any]) -> str:
    if pd.isna(row["auroc"]):
        return f"Blanking out the disc changes {percent(row['calls_changed'], 0)} of its calls."
    said = f"With the disc blanked out, its AUROC goes from {number(row['auroc_before'])} to {number(row['auroc'])}"
    outside = row["auroc"] >= TELLING_AUROC and row["auroc_ci_low"] > 0.5
    return f"{said}, so it uses something besides the look of the disc." if outside else f"{said}."


def guess_table(data: RunData, **where: str) -> TableView | None:
    rows = stress_rows(data, guesses=True, **where)
    if rows.empty:
        return None

    def before_and_after(metric: str, show: Callable[[float], str]) -> Column:
        return lambda row: None if pd.isna(row[metric]) else f"{show(row[f'{metric}_before'])} to {show(row[metric])}"

    columns: dict[str, Column] = PLACE | {
        "If the model file said": "change",
        "Calls changed (95% interval)": lambda row: with_limits(_estimate(row, "calls_changed"), percent),
    }
    for heading, show in (("AUROC", number), ("Sensitivity", percent), ("Specificity", percent)):
        if rows[heading.lower()].notna().any():
            columns[heading] = before_and_after(heading.lower(), show)
    line = "The same photographs with one guessed key changed at a time. Sensitivity and specificity are by photograph."
    return table_view(
        data, "guesses", "What the guesses cost", line, rows, columns | {"Photographs": "n_images"}, **where
    )


def guess_finding(data: RunData, model: str, cohort: str) -> tuple[str, str] | None:
    """Names the value that changes most classifications, which needs no label, and never the one that scores best."""
    rows = stress_rows(data, guesses=True, model=model, test_cohort=cohort)
    if rows.empty:
        return None
    subject = f"The model file of {model_phrase(data, model)} has guesses"
    advice = "Ask its developer for the right values. Choosing them by these results would bias the test."
    if rows["calls_changed"].isna().all():
        return f"{subject}, and the table shows what other values give on {cohort}.", advice
    largest = rows.loc[rows["calls_changed"].idxmax()]
    if not largest["calls_changed"]:
        return f"{subject}, but no other value that was tried changes a call on {cohort}.", advice
    keys = rows.loc[rows["calls_changed"] > 0, "change"].str.partition(" ")[0].unique().tolist()
    return (
        f"{subject}. On {cohort}, another value of {largest['change'].partition(' ')[0]} changes "
        f"{percent(largest['calls_changed'], 0)} of its calls.",
        f"Its calls depend on {all_of(keys)}. {advice}",
    )


def input_cards(data: RunData, model: str, cohort: str, link: Link) -> tuple[list[Card], list[Card]]:
    """Photographs as they were, and one of them after each change."""
    members = data.run.table("splits", ["image_id"], cohort=cohort).drop_duplicates()
    rows = data.run.table("model_inputs", model=model).merge(members).dropna(subset="picture")

    def card(row: Any, title: str) -> Card:
        return Card([(bytes(row.picture), "")], title, data.images.at[row.image_id, "path"], link(row.image_id))

    changed = rows["change"].isin(STRESS)
    labels = data.images["label"].fillna("no label")
    return (
        [card(row, labels[row.image_id]) for row in rows[~changed].itertuples()],
        [card(row, STRESS[row.change]) for row in rows[changed].itertuples()],
    )


def methods_sentences(data: RunData) -> list[str]:
    sentences = []
    for model in data.supplied:
        sha256, (checked, was) = data.run.description.supplied_models[model]["sha256"], reference_check(data, model)
        kind = data.table("models", model=model)["kind"].iloc[0].removesuffix(", supplied")
        sentences += [f"The model {model} ({kind}, sha256 {sha256}) was tested as supplied.", how_fed(data, model)]
        sentences.append(checked if was else "Its scores were not compared with its developer's own.")
    tried = data.table("stress")["change"].unique().tolist()
    if changes := [change for change in tried if change in STRESS]:
        sentences.append(
            f"For a stress test, at most {data.run.description.settings['why']['most_photographs']:,} "
            "photographs of each cohort, drawn at random by patient, were scored again "
            f"{all_of([_WORSENED.get(change, change) for change in changes])}."
        )
    if keys := list(dict.fromkeys(change.partition(" ")[0] for change in tried if change not in STRESS)):
        sentences.append(
            f"The same photographs were scored under other values of the settings that were guessed ({all_of(keys)}), "
            "one at a time. No setting was chosen by these results."
        )
    return sentences
