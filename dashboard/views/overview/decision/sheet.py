"""The decision as HTML, with a column for each model: the same on the Overview, in the report and on paper."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape

import pandas as pd

from dashboard.views import markup, run_warnings, sentences
from dashboard.views.overview.decision import cells, wording
from dashboard.views.overview.decision.choice import Choice, choice_for
from dashboard.views.overview.decision.columns import Column, columns_of, ratio_comparison
from dashboard.views.run_data import RunData
from pipeline.analysis.screening.targets import NOT_INDEPENDENT
from pipeline.core.problems import Notice, some_of
from pipeline.core.screening_terms import SCREENED, Goal, Unit, comparator_name, per_thousand, percent, stated_percent
from pipeline.core.vocabulary import THRESHOLD_METRICS
from pipeline.core.warning_kinds import Figure, Kind
from pipeline.core.wording import SYNTHETIC

Link = Callable[[str], str | None]  # a model's address
MOST_WARNINGS = 3
MOST_NOTES = 3
_FIGURES = (Figure.ACCURACY, Figure.BY_PHOTOGRAPH, Figure.SCREENING)
_ALL_COMPARATORS = {Goal.READER: "each reader", Goal.MODEL: "each other model", Goal.OWN_COHORT: "its own cohorts"}
_PAPER = """
@page { size: A4; margin: 12mm; }
body { font: 16px/1.45 system-ui, sans-serif; color: #1d2330; background: #fff; }
body { max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem; }
.fg-title, .fg-sheet > .fg-note { margin: 0.6rem 0; }
@media print { body { margin: 0; padding: 0; print-color-adjust: exact; } }
"""


def document(data: RunData, cohort: str, prevalence: float | None) -> str:
    """A file that prints on one A4 page."""
    choice, description = choice_for(data, cohort), data.run.description
    closing = [run_warnings.call_to_read(data), "fundusgap is a research tool, not a diagnostic device."]
    body = [
        markup.brand(f"{description.study}, decision for {cohort}, from run {description.run}"),
        markup.note(SYNTHETIC, warning=True) if data.run.synthetic else "",
        markup.heading(*wording.opening(choice, prevalence)),
        evidence(choice, prevalence),
        markup.caption(" ".join(filter(None, closing))),
    ]
    return markup.document(f"Decision for {cohort}", f'<body class="fg-sheet">{"".join(body)}</body>', _PAPER)


def warnings_on(choice: Choice) -> list[Notice]:
    """The warnings that `evidence` shows."""
    return run_warnings.bearing_on(choice.data, _FIGURES, [choice.cohort])[:MOST_WARNINGS]


def evidence(choice: Choice, prevalence: float | None, link: Link = lambda model: None) -> str:
    """What stands under the headline: the warnings that could change it, the models, and what would settle the rest."""
    columns, warnings = columns_of(choice, prevalence), [str(notice) for notice in warnings_on(choice)]
    if len(run_warnings.bearing_on(choice.data, _FIGURES, [choice.cohort])) > len(warnings):
        warnings[-1] += " Further warnings could change the conclusion too: read the full list."
    head = "".join(f'<th scope="col">{cells.title(choice, column, link)}</th>' for column in columns)
    rows = "".join(_rows(choice, columns, prevalence))
    steps = "".join(f"<li>{markup.with_terms(step)}</li>" for step in wording.next_steps(choice, prevalence))
    return (
        f'<div class="fg-decision{" chosen" if wording.chosen_model(choice) else ""}" style="--columns:{len(columns)}">'
        + (markup.warnings(warnings) if warnings else "")
        + f"<table><thead><tr><td></td>{head}</tr></thead><tbody>{rows}</tbody></table>"
        + f'<div class="fg-open">{markup.section("What would settle what is still open")}<ul>{steps}</ul></div>'
        + markup.caption(" ".join([*_notes(choice, columns), *_method(choice, columns)]))
        + "</div>"
    )


def _rows(choice: Choice, columns: Sequence[Column], prevalence: float | None) -> Iterator[str]:
    def row(label: str, small: str, cell: Callable[[Column], str], style: str = "") -> str:
        """A row in which no column has anything is left out."""
        contents = [cell(column) for column in columns]
        inner = "".join(
            f'<td data-heading="{escape(column.title)}">{content or "–"}</td>'
            for column, content in zip(columns, contents, strict=True)
        )
        heading = f'<th scope="row">{markup.with_terms(label)} <small>{escape(small)}</small></th>'
        return f'<tr class="{style}">{heading}{inner}</tr>' if any(contents) else ""

    def group(title: str, rows: Iterable[str]) -> str:
        heading = f'<tr class="group"><th colspan="{len(columns) + 1}">{markup.with_terms(title)}</th></tr>'
        return heading + inner if (inner := "".join(rows)) else ""

    settings, units = choice.data.run.description.screening, f"{choice.unit}s"
    accuracy = []
    for metric in THRESHOLD_METRICS:
        bound = getattr(settings, f"min_{metric}")
        goal = "" if bound is None else f"Goal: at least {stated_percent(bound)}"
        accuracy.append(row(metric.capitalize(), goal, partial(cells.rate, choice, metric, bound)))
    accuracy.append(row("AUROC", "At any threshold, by photograph", partial(cells.auroc, choice)))
    for kind, whom in _comparators(columns).items():
        margin = f"Goal: at most {100 * (settings.margin or 0):.6g} points worse"
        accuracy.append(row(f"Against {whom}", margin, partial(cells.non_inferiority, kind)))
    yield group("Is it good enough?" if choice.has_goals else "How accurate is it?", accuracy)

    share = columns[0].prevalence
    whose = "the cohort’s" if choice.cohort in choice.data.phases else "this test set’s own"
    at = f"{whose} prevalence of {percent(share)}" if prevalence is None else f"a prevalence of {stated_percent(share)}"
    outcomes = [
        row("With glaucoma", f"{per_thousand(share)} {units}", cells.with_glaucoma),
        row("Without glaucoma", f"{per_thousand(1 - share)} {units}", cells.without_glaucoma),
        row("Referred in all", "", cells.referred),
        row("At a threshold for your target", "Cross-validated", cells.at_targets),
    ]
    yield group(f"Of {SCREENED:,} {units}, at {at}", outcomes)

    differences = row(
        "Paired difference", f"Minus {columns[0].title}, on the same {units}", partial(cells.difference, choice)
    )
    yield group(
        "How do they differ, and whom do they fail?" if differences else "Whom does it fail?",
        [differences, row("Whom it fails", "", partial(cells.whom_it_fails, choice))],
    )


def _comparators(columns: Sequence[Column]) -> dict[Goal, str]:
    """Each kind of comparator that a goal has, with its name if there is only one of the kind."""
    goals = [goal for column in columns for goal in column.goals]
    names = {kind: {comparator_name(goal) for goal in goals if goal["goal"] == kind} for kind in _ALL_COMPARATORS}
    return {kind: found.pop() if len(found) == 1 else _ALL_COMPARATORS[kind] for kind, found in names.items() if found}


def _notes(choice: Choice, columns: Sequence[Column]) -> Iterator[str]:
    """What the table leaves out, and what its verdicts turn on."""
    if hidden := [model for model in choice.models if model not in {column.model for column in columns}]:
        yield f"Also tested, and placed lower: {some_of(hidden, 6)}."
    if (ratio := ratio_comparison(choice)) and ratio["n_learnt_from"]:
        yield "The cup-to-disc ratio is not shown, since its segmenter learnt from some of these photographs."
    is_warned = any(notice.kind == Kind.DOUBTFUL_THRESHOLD for notice in warnings_on(choice))
    notes = {
        f"For {column.title}: {note[0].lower()}{note[1:]}": None
        for column in columns
        for goal in column.goals
        if pd.notna(goal.get("note"))
        if (note := goal["note"].replace(NOT_INDEPENDENT, "").strip() if is_warned else goal["note"])
    }
    yield from list(notes)[:MOST_NOTES]
    if len(notes) > MOST_NOTES:
        yield "The screening results have further notes on the goals."


def _method(choice: Choice, columns: Sequence[Column]) -> Iterator[str]:
    screened = columns[0].screened
    size = sentences.sample_size({"n_images": len(screened.scores), "n_patients": len(screened.distinct_patient_codes)})
    yield f"Tested on {choice.cohort}: {size}. Ranges are 95% intervals."
    yield (
        "A patient is referred if either eye is, or if a photograph is ungradable."
        if choice.unit == Unit.PATIENT
        else "Single photographs were chosen for grading, so photographs are counted, and not patients."
    )
    if choice.has_goals:
        yield "A goal is met when the whole interval clears it."
    if len(columns) > 1:
        yield "A difference in bold is clear after allowing for the number of comparisons."
    if any(column.model is None and column.rates for column in columns):
        yield "The ratio is there for comparison: its threshold was set on these patients, and is not yet tested."
