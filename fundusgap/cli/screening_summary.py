"""The screening results, as a command prints them: by patient, with ungradable photographs referred."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from fundusgap.cli.terminal import MOST_ROWS, Printed
from pipeline.analysis.phases import phases_of
from pipeline.core.screening_terms import (
    PATIENT_RULE,
    Goal,
    Handling,
    Outcome,
    Unit,
    goal_name,
    per_thousand,
    percent,
    points,
    prevalence_note,
    stated_percent,
    verdict_text,
    with_limits,
)
from pipeline.core.target_terms import HOW_ESTIMATED, chosen_thresholds, target_findings
from pipeline.store.in_use import thresholds_of
from pipeline.store.reader import Run


def screening_tables(run: Run, hidden: Collection[str], **where: str) -> Iterator[Printed]:
    """Only where the user gave a screening flag, a model of their own or a sample. `hidden` models are passed over."""
    has_own_model = bool(run.description.supplied_models)
    phases = phases_of(run)
    if not has_own_model and not phases and not run.description.screening.given():
        return

    def stored(table: str, **more: str) -> list[dict[str, Any]]:
        rows = run.table(table, None, unit=Unit.PATIENT.value, ungradable=Handling.REFERRED.value, **where, **more)
        return list(rows[~rows["model"].isin(hidden)].to_dict("records"))

    found = {(row["model"], row["test_cohort"], row["metric"]): row for row in stored("screening")}
    unknown = {cohort for cohort, sampled in phases.items() if sampled.unrepresented or sampled.by_photograph}
    missed, rows = stored("screening_outcomes", outcome=Outcome.FALSE_NEGATIVE.value), []
    missed = [row for row in missed if row["test_cohort"] not in unknown]
    for row in missed:
        model, cohort = row["model"], row["test_cohort"]
        cells = [with_limits(found[model, cohort, metric], percent) for metric in ("sensitivity", "specificity")]
        cells += [with_limits(share, per_thousand) for share in (found[model, cohort, "referred"], row)]
        weighted = ",\nweighted" if cohort in phases and phases[cohort].weighted else ""
        rows.append([f"{model}\non {cohort}{weighted}", *(cell.replace(" (", "\n(", 1) for cell in cells)])
    if rows:
        stated = missed[0]["prevalence_stated"]
        line = prevalence_note(all(row["test_cohort"] in phases for row in missed))
        if stated:
            line = f"At a prevalence of {stated_percent(missed[0]['prevalence'])}."
        heading = ["model", "sensitivity", "specificity", "referred\nper 1,000", "missed\nper 1,000"]
        thresholds = thresholds_of(run)
        models = dict.fromkeys(row["model"] for row in missed)
        lines = "\n".join(
            [*(f"The threshold of {model} is {thresholds[model]}." for model in models), line, PATIENT_RULE]
        )
        yield "Screening by patient, ungradables referred (95% intervals)", heading, rows, lines
    goals = [
        [
            f"{row['model']} on {row['test_cohort']}",
            goal_name(row),
            "–" if pd.isna(row["value"]) else with_limits(row, percent if row["goal"] == Goal.MINIMUM else points),
            verdict_text(row),
        ]
        for row in stored("verdicts")
    ]
    if goals:
        yield "Goals, by patient, ungradables referred", ["model", "goal", "found (95% interval)", "verdict"], goals, ""


def target_paragraphs(run: Run, hidden: Collection[str], **where: str) -> Iterator[str]:
    """The thresholds that were chosen for `--target-sensitivity` and `--max-referrals`."""
    rows = [row for row in run.rows("chosen_thresholds", **where) if row["model"] not in hidden]
    by_pair = chosen_thresholds(rows)
    findings = [finding for (model, _), choices in by_pair.items() for finding in target_findings(choices, model)]
    yield from map(" ".join, findings[:MOST_ROWS])
    if len(findings) > MOST_ROWS:
        yield "The Screening page has the thresholds of the other models and cohorts."
    if any(choice.was_chosen for choices in by_pair.values() for choice in choices):
        yield HOW_ESTIMATED
