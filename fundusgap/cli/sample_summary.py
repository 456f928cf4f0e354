"""A sample for grading, as the commands print it: when it is drawn, and once it is graded."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fundusgap.cli.terminal import Printed
from pipeline.core.screening_terms import LABEL_METRICS, Unit, percent, with_limits
from pipeline.store.reader import Run

if TYPE_CHECKING:
    from pipeline.workflows.sample import Drawn


def drawn_tables(drawn: Drawn) -> Iterator[Printed]:
    several = drawn.strata["cohort"].nunique() > 1
    strata = [
        [
            f"{row.stratum} ({row.cohort})" if several else row.stratum,
            f"{row.patients:,}",
            f"{row.drawn:,}",
            f"{row.sampling_probability:.3g}",
        ]
        for row in drawn.strata.itertuples()
    ]
    yield "Strata, by each patient's highest score", ["stratum", "patients", "drawn", "probability"], strata, ""
    widths = [
        [
            f"{row.model} on {row.cohort}" if several else row.model,
            percent(row.assumed_prevalence, 0 if row.assumed_prevalence >= 0.03 else 1),
            f"{row.glaucoma_patients:,.0f}",
            "–" if math.isnan(row.auroc) else f"{row.auroc:.2f}",
            *map(_points, (row.sensitivity, row.specificity, row.ppv)),
        ]
        for row in drawn.precision.itertuples()
    ]
    heading = ["model", "if glaucoma\nis in", "cases\ndrawn", "AUROC", "sensitivity", "specificity", "PPV"]
    assumed = (
        f"This assumes an AUROC of {drawn.precision['assumed_auroc'].iloc[0]:g}; a weaker model gets wider intervals. "
        "State what you expect with --auroc and --prevalence."
    )
    yield "Expected whole width of the 95% intervals, by patient", heading, widths, assumed


def _points(width: float) -> str:
    return "–" if math.isnan(width) else f"{100 * width:.{1 if width < 0.1 else 0}f} points"


def grading_tables(run: Run) -> Iterator[Printed]:
    for grading in run.rows("gradings"):
        cohort = grading["cohort"]
        found = run.rows("label_accuracy", test_cohort=cohort, unit=Unit.PATIENT.value)
        estimates = {row["metric"]: row for row in found}
        rows = [[among, with_limits(estimates[metric], percent)] for metric, among in LABEL_METRICS.items() if found]
        settled = f"; {grading['adjudicator']} settled disagreements" if grading["n_adjudicated"] else ""
        line = f"The sample of {cohort} was graded by {' and '.join(grading['readers'])}{settled}."
        heading = ["share with the right label", "estimate (95% interval)"]
        yield f"The earlier labels of {cohort} against the grades", heading, rows, line
