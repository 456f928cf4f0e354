"""The decision as HTML, with a column for each model: the same on the Overview and on paper."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape
from pathlib import Path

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
from pipeline.core.wording import SYNTHETIC, metric_name

Link = Callable[[str], str | None]  # a model's address
Line = tuple[str, str, Callable[[Column], str]]  # a row's label, a remark on it, and what draws its cells
FILE = "decision.html"
MOST_WARNINGS = 3
MOST_NOTES = 3
_FIGURES = (Figure.ACCURACY, Figure.BY_PHOTOGRAPH, Figure.SCREENING)
_ALL_COMPARATORS = {Goal.READER: "each reader", Goal.MODEL: "each other model", Goal.OWN_COHORT: "its own cohorts"}
_PAPER = Path(__file__).with_name("paper.css").read_text(encoding="utf-8")
_SCREEN = """
@page { size: A4; margin: 12mm; }
body { font: 16px/1.45 system-ui, sans-serif; color: #1d2330; background: #fff; }
body { max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem; }
.fg-title, main > .fg-note { margin: 0.6rem 0; }
"""
# Fonts differ between computers, and warnings in length. A sheet that would pass the page's 270 mm is printed smaller.
_FIT_TO_PAGE = """
onload = () => {
  const paper = document.getElementById('paper');
  paper.media = 'all';
  const scale = 270 / 25.4 * 96 / document.querySelector('main').offsetHeight;
  paper.media = 'print';
  paper.textContent += `main { zoom: ${Math.min(1, Math.max(scale, 0.75))}; }`;
};
"""


def document(data: RunData, cohort: str, prevalence: float | None) -> str:
    """A file that prints on one A4 page."""
    choice, description = choice_for(data, cohort), data.run.description
    others = len(run_warnings.notices(data)) - len(warnings_on(choice))
    unshown = f"Warnings that are not on this sheet: {others:,}. Read them before quoting a figure. " if others else ""
    content = [
        markup.brand(f"{description.study}, decision for {cohort}, from run {description.run}"),
        markup.note(SYNTHETIC, warning=True) if data.run.synthetic else "",
        markup.heading(*wording.opening(choice, prevalence)),
        evidence(choice, prevalence),
        markup.caption(f"{unshown}fundusgap is a research tool, not a diagnostic device."),
    ]
    printing = f'<style id="paper" media="print">{_PAPER}</style><script>{_FIT_TO_PAGE}</script>'
    return markup.document(f"Decision for {cohort}", f"<body>{printing}<main>{''.join(content)}</main></body>", _SCREEN)


def warnings_on(choice: Choice) -> list[Notice]:
    """The warnings that `evidence` shows."""
    return _bearing_on(choice)[:MOST_WARNINGS]


def _bearing_on(choice: Choice) -> list[Notice]:
    """Where the headline has a gap, the warnings on the training cohort bear on it too."""
    trained_on = choice.data.trained_on[choice.leader] if wording.opens_with_the_gap(choice) else []
    return run_warnings.bearing_on(choice.data, _FIGURES, [choice.cohort, *trained_on])


def evidence(choice: Choice, prevalence: float | None, link: Link = lambda model: None) -> str:
    """What stands under the headline: the warnings that could change it, the models, and what would settle the rest."""
    columns, warnings = columns_of(choice, prevalence), [str(notice) for notice in warnings_on(choice)]
    if len(_bearing_on(choice)) > len(warnings):
        warnings.append("Further warnings could change the conclusion too: read the run’s full list.")
    steps = "".join(
        f"<li>{markup.with_terms(step)}</li>" for step in wording.next_steps(choice, prevalence, bool(warnings))
    )
    content = f'<div class="fg-open">{markup.section("What would settle what is still open")}<ul>{steps}</ul></div>'
    if not wording.is_unrepresented(choice):
        notes = markup.caption(" ".join([*_notes(choice, columns), *_method(choice, columns)]))
        content = _table(choice, columns, prevalence, link) + content + notes
    styles = {"fg-decision": True, "several": len(columns) > 1, "chosen": wording.chosen_model(choice)}
    attributes = f'class="{" ".join(filter(styles.get, styles))}" style="--columns:{len(columns)}"'
    return f"<div {attributes}>{markup.warnings(warnings) if warnings else ''}{content}</div>"


def _table(choice: Choice, columns: Sequence[Column], prevalence: float | None, link: Link) -> str:
    head = "".join(f'<th scope="col">{cells.title(choice, column, link)}</th>' for column in columns)
    groups = _accuracy(choice, columns), _outcomes(choice, columns, prevalence), _differences(choice, columns)
    rows = "".join(_group(columns, *group) for group in (*groups, _failures(choice, columns)))
    return f"<table><thead><tr><td></td>{head}</tr></thead><tbody>{rows}</tbody></table>"


def _group(columns: Sequence[Column], title: str, lines: Iterable[Line]) -> str:
    """A line in which no column has anything is left out, and so is a group without lines."""
    rows = []
    for label, remark, cell in lines:
        if any(contents := [cell(column) for column in columns]):
            inner = "".join(
                f'<td data-heading="{escape(column.title)}">{content}</td>' if content else '<td class="none">–</td>'
                for column, content in zip(columns, contents, strict=True)
            )
            rows.append(
                f'<tr><th scope="row">{markup.with_terms(label)} <small>{escape(remark)}</small></th>{inner}</tr>'
            )
    heading = f'<tr class="group"><th colspan="{len(columns) + 1}">{markup.with_terms(title)}</th></tr>'
    return heading + "".join(rows) if rows else ""


def _accuracy(choice: Choice, columns: Sequence[Column]) -> tuple[str, list[Line]]:
    settings = choice.data.run.description.screening
    lines: list[Line] = []
    for metric in THRESHOLD_METRICS:
        bound = getattr(settings, f"min_{metric}")
        goal = "" if bound is None else f"goal: at least {stated_percent(bound)}; "
        remark = f"{goal}by {choice.unit}, ungradables referred"
        lines.append((metric.capitalize(), remark, partial(cells.rate, choice, metric, bound)))
    lines.append(("AUROC", "by photograph", partial(cells.auroc, choice)))
    for kind, whom in _comparators(columns).items():
        margin = f"goal: at most {100 * (settings.margin or 0):.6g} points worse"
        lines.append((f"Against {whom}", margin, partial(cells.non_inferiority, kind)))
    return "Good enough?" if choice.has_goals else "How accurate?", lines


def _outcomes(choice: Choice, columns: Sequence[Column], prevalence: float | None) -> tuple[str, list[Line]]:
    share, units = columns[0].prevalence, f"{choice.unit}s"
    whose = "the cohort’s" if choice.cohort in choice.data.phases else "this test set’s own"
    at = f"{whose} prevalence of {percent(share)}" if prevalence is None else f"a prevalence of {stated_percent(share)}"
    return f"Of {SCREENED:,} {units}, at {at}", [
        ("With glaucoma", f"{per_thousand(share)} {units}", cells.with_glaucoma),
        ("Without glaucoma", f"{per_thousand(1 - share)} {units}", cells.without_glaucoma),
        ("Referred in all", "", cells.referred),
        ("At a threshold for your target", "cross-validated", cells.at_targets),
    ]


def _differences(choice: Choice, columns: Sequence[Column]) -> tuple[str, list[Line]]:
    return f"Paired difference from {columns[0].title}, on the same {choice.unit}s", [
        (metric_name(metric), "" if metric == "auroc" else "in points", partial(cells.difference, choice, metric))
        for metric in (*THRESHOLD_METRICS, "auroc")
    ]


def _failures(choice: Choice, columns: Sequence[Column]) -> tuple[str, list[Line]]:
    return "Whom do they fail?" if len(columns) > 1 else "Whom does it fail?", [
        ("Subgroups", "", partial(cells.subgroups, choice)),
        ("Small cups", "the smallest third, by photograph", partial(cells.small_cups, choice)),
        ("Ungradable", "and so referred", cells.ungradable),
    ]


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
        yield "A bar runs from 0 to 100%, with a line at the goal, which the whole interval must clear."
    if len(columns) > 1:
        yield "A difference in bold is clear, allowing for the number of comparisons."
    if any(column.screened.threshold is not None and column.screened.rule is None for column in columns):
        yield "A matched threshold is for comparison only: it was set on these patients, and is not yet tested."
