"""A published run's results, as the commands print them."""

from __future__ import annotations

import shlex
from collections.abc import Collection

from fundusgap.cli.cup_summary import cup_paragraphs
from fundusgap.cli.sample_summary import grading_tables
from fundusgap.cli.screening_summary import screening_tables, target_paragraphs
from fundusgap.cli.terminal import MOST_ROWS, print_table, print_tables, print_wrapped
from pipeline.analysis.phases import INTERIM, phases_of
from pipeline.core import wording
from pipeline.core.advice import advice, is_advised, local_update
from pipeline.core.problems import by_effect
from pipeline.core.screening_terms import Handling, Unit, percent
from pipeline.core.site_terms import estimate_text, interval_text
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    STRESS,
    Update,
)
from pipeline.core.warning_kinds import Effect
from pipeline.store.in_use import thresholds_of
from pipeline.store.reader import Run


def print_run(run: Run, *, stress_test: bool = False, headline: str = "", **where: str) -> None:
    if run.synthetic:
        print(wording.SYNTHETIC)
    if headline:
        print_wrapped(headline, end="\n\n")
    phases = [sampled for cohort, sampled in phases_of(run).items() if where.get("test_cohort", cohort) == cohort]
    if any(sampled.interim for sampled in phases):
        print(f"{INTERIM}: grading is not finished.")
    remedied = {row["model"] for row in run.rows("models") if row["parent"]}
    for row in filter(wording.is_below_chance, run.rows("metrics", metric="auroc", **where)):
        if row["model"] not in remedied:
            print_wrapped(wording.below_chance(row), style="bold", soft_wrap=True)
    for task, metric in wording.HEADLINE_METRIC.items():
        rows = [
            [
                row["model"],
                row["test_cohort"],
                wording.with_reason(row),
                f"{row['n_images']:,}",
                f"{row['n_patients']:,}",
            ]
            for row in run.table("metrics", None, task=task, metric=metric, **where).to_dict("records")
            if where or row["model"] not in remedied
        ]
        heading = ["model", "tested on", f"{wording.metric_name(metric)} (95% interval)", "photographs", "patients"]
        print_table(task.capitalize(), heading, rows)
    for sampled in phases:
        print_wrapped(" ".join(sampled.sentences()))
    if folds := run.description.folds:
        once = f"Classifiers were cross-validated in {folds} folds, so each patient was tested once."
        print(f"The scores are those of the models of the first of {folds} folds." if where else once)
    if not where:
        _print_whole_cohorts(run, remedied)
    for paragraph in cup_paragraphs(run, remedied, where.get("test_cohort")):
        print_wrapped(paragraph)
    _print_falls(run, remedied, where.get("test_cohort"))
    print_tables(screening_tables(run, () if where else remedied, **where))
    for paragraph in target_paragraphs(run, () if where else remedied, **where):
        print_wrapped(f"\n{paragraph}")
    if not where:
        print_tables(grading_tables(run))
    _print_sites(run)
    if stress_test:
        _print_stress_test(run)
    _print_remedies(run, **where)
    _print_warnings(run, where.get("test_cohort"))
    results = shlex.quote(str(run.folder.parent))
    print(f"Published {run.folder}\nSee it with: fundusgap dashboard {results}")
    if any(sampled.unrepresented and not sampled.interim for sampled in phases) or _lacks_labels(run, **where):
        print(f"Choose whom to grade with: fundusgap sample {results} --patients 400 --out grading")


def _print_warnings(run: Run, cohort: str | None) -> None:
    """Each was printed when it arose, which can be long ago. Only those that could change the conclusion repeat."""
    groups = by_effect(notice for notice in run.warnings if cohort is None or notice.cohort in (None, cohort))
    if not (serious := groups.pop(Effect.CHANGES, [])):
        return
    print_wrapped("Warnings that could change the conclusion:", style="bold")
    for notice in serious[:MOST_ROWS]:
        print_wrapped(f"- {notice}")
    counts = {Effect.CHANGES: len(serious[MOST_ROWS:])} | {effect: len(group) for effect, group in groups.items()}
    if others := [f"{effect} ({count:,})" for effect, count in counts.items() if count]:
        print_wrapped(f"The Audit page has the others: {', '.join(others)}.")


def _print_stress_test(run: Run) -> None:
    stress = {(row["model"], row["test_cohort"], row["change"], row["metric"]): row for row in run.rows("stress")}
    altered: list[list[str]] = []
    guessed: list[list[str]] = []
    for (model, cohort, change, metric), row in stress.items():
        if metric == "calls_changed":
            auroc_change = stress.get((model, cohort, change, "auroc_change"))
            interval = wording.with_interval(auroc_change, digits=2) if auroc_change else "–"
            rows = altered if change in STRESS else guessed
            rows.append([f"{model} on {cohort}", change, interval, percent(row["value"], 0)])
    effects = ["change in AUROC\n(95% interval)", "calls that\nchange"]
    print_table("Stress test: the photographs altered, and scored again", ["model", "alteration", *effects], altered)
    title = "What the guesses cost. Ask the model's developer: choosing by these figures would bias the test"
    print_table(title, ["model", "if its file said", *effects], guessed)


def _lacks_labels(run: Run, **where: str) -> bool:
    """Whether photographs were scored, and none of them could be judged for want of a label."""
    if not run.rows("thresholds") or len(run.table("metrics", ["model"], task=CLASSIFICATION, **where)):
        return False
    return bool(run.table("images", ["label"])["label"].isna().any())


def _print_sites(run: Run) -> None:
    """A single run has just printed each cohort's result, so its mean adds something only with a prediction."""
    rows = [
        [
            row["model"],
            wording.metric_name(row["metric"]),
            f"{row['n_sites']:,}",
            estimate_text(row).replace(" (", "\n("),
            interval_text(row, "prediction"),
        ]
        for row in run.rows("meta_analysis")
        if run.description.combined or row["prediction_low"] is not None
    ]
    heading = ["model", "metric", "sites", "mean\n(95% interval)", "95% prediction\ninterval"]
    print_table("Across the sites", heading, rows)


def _print_falls(run: Run, remedied: Collection[str], cohort: str | None) -> None:
    """Falls in sensitivity and specificity, which can be large while the AUROC holds."""
    thresholds = thresholds_of(run)
    gaps = run.table("screening_gaps", unit=Unit.PATIENT.value, ungradable=Handling.REFERRED.value)
    rows = [
        [
            f"{fall['model']} at {thresholds[fall['model']]}".replace(" (", "\n(", 1),
            fall["metric"],
            *(f"{percent(fall[side])} on {fall[f'{side}_cohort']}" for side in ("own", "other")),
            wording.p_value(fall["p_holm"]),
        ]
        for fall in gaps.sort_values("difference", ascending=False, kind="stable").to_dict("records")
        if wording.is_notable_fall(fall) and fall["model"] not in remedied and cohort in (None, fall["other_cohort"])
    ]
    title = "Falls by patient at the threshold in use, ungradables referred"
    print_table(title, ["model", "metric", "from", "to", "p (Holm)"], rows)


def _print_whole_cohorts(run: Run, remedied: Collection[str]) -> None:
    rows = [
        [row["model"], row["test_cohort"], wording.with_reason(row), f"{row['n_images']:,}", f"{row['n_patients']:,}"]
        for row in run.rows("whole_cohort_metrics", metric="auroc")
        if row["model"] not in remedied
    ]
    heading = ["model", "tested on", "AUROC (95% interval)", "photographs", "patients"]
    print_table("On all sampled photographs of a cohort that the model used nothing of", heading, rows)


def _print_remedies(run: Run, **where: str) -> None:
    sentences = [] if where else [". ".join(advice(row)) for row in run.rows("recommendations")]
    updates = run.rows("local_updates", **where)
    if run.rows("chosen_thresholds"):  # Youden's index would add a threshold that the user did not ask for.
        updates = [row for row in updates if row["change"] != Update.THRESHOLD]
    sentences += [f"Model {row['model']}: {local_update(row, updates)}" for row in updates if is_advised(row)]
    for sentence in sentences[:MOST_ROWS]:
        print_wrapped(sentence)
