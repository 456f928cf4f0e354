"""A run's warnings, by what they do to its conclusion. Those that could change it stand beside their figures."""

from collections.abc import Collection, Iterable

import pandas as pd

from dashboard.views import markup
from dashboard.views.run_data import RunData
from dashboard.views.tables import TableView
from pipeline.core.problems import Notice, by_effect, counted, ranked
from pipeline.core.warning_kinds import Effect, Figure

TITLES = {
    Effect.CHANGES: "Warnings that could change the conclusion",
    Effect.UNKNOWN: "Warnings that were stored without a rank",
    Effect.LIMITS: "Warnings that widen or limit the conclusion",
    Effect.INFORMS: "Notes for information",
}
_FOLDED = (Effect.LIMITS, Effect.INFORMS)


def notices(data: RunData) -> list[Notice]:
    """Every warning, with those that could change the conclusion first."""
    return data.keep(("ranked warnings",), lambda: ranked(data.run.warnings))


def bearing_on(data: RunData, figures: Collection[Figure], cohorts: Collection[str] = ()) -> list[Notice]:
    """The warnings that could change one of these figures, on one of these cohorts or else on any."""
    return [
        notice
        for notice in notices(data)
        if notice.kind.effect == Effect.CHANGES
        and notice.kind.figure in figures
        and (not cohorts or notice.cohort is None or notice.cohort in cohorts)
    ]


def beside(data: RunData, figures: Collection[Figure], cohorts: Collection[str] = ()) -> str:
    """`bearing_on` as HTML, which is empty if there are none."""
    found = bearing_on(data, figures, cohorts)
    return markup.warnings(map(str, found)) if found else ""


def listed(data: RunData, shown_elsewhere: Iterable[Notice] = ()) -> str:
    """The other warnings as HTML, under a heading for each effect. Those that cannot change the conclusion fold."""
    shown = set(shown_elsewhere)
    groups = by_effect(notice for notice in notices(data) if notice not in shown)
    return "".join(
        markup.folded(f"{TITLES[effect]} ({len(group):,})", "".join(markup.note(str(notice)) for notice in group))
        if effect in _FOLDED
        else markup.section(TITLES[effect]) + markup.warnings(map(str, group))
        for effect, group in groups.items()
    )


def call_to_read(data: RunData) -> str:
    """One line for wherever the warnings themselves are not shown. It is empty if there are none."""
    if not notices(data):
        return ""
    serious = len(bearing_on(data, list(Figure)))
    return f"Read {counted(len(notices(data)), 'warning')} before quoting" + (
        f": {serious:,} could change the conclusion." if serious else "."
    )


def warnings_table(data: RunData) -> TableView:
    rows = pd.DataFrame(
        [
            (str(notice), notice.kind.effect.value, notice.kind.figure and notice.kind.figure.value)
            for notice in notices(data)
        ],
        columns=["warning", "effect", "figure"],
    )
    columns = {"Warning": "warning", "Effect": "effect", "Touches": "figure"}
    return TableView("warnings", "Warnings", "Read these before quoting a figure.", rows, columns)
