"""A run's screening results: as stored, or at another prevalence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dashboard.views.run_data import RunData
from pipeline.analysis.screening.accuracy import decision_rows, metric_rows, outcome_rows
from pipeline.analysis.screening.screened import Screened, in_every_way
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import Handling, Unit
from pipeline.store.schema import TABLES

_AT_A_PREVALENCE: dict[str, Callable[..., Iterable[Row]]] = {
    "screening": metric_rows,
    "screening_outcomes": outcome_rows,
}


@dataclass(frozen=True)
class Selection:
    model: str
    cohort: str
    prevalence: float | None  # None for the sample's
    unit: Unit = Unit.PATIENT
    handling: Handling = Handling.REFERRED


class ScreeningData:
    def __init__(self, data: RunData) -> None:
        self.data, self.observed = data, data.observed
        self.settings = data.run.description.screening

    @property
    def screened(self) -> dict[tuple[str, str], Screened]:
        """By model and cohort."""
        return self.observed.screened

    def as_stated(self, model: str, cohort: str) -> Selection:
        return Selection(model, cohort, self.settings.prevalence)

    def table(self, name: str, chosen: Selection | None = None) -> pd.DataFrame:
        """A whole screening table, or the chosen model's rows on the chosen cohort at the chosen prevalence, by every
        unit and handling.
        """
        if chosen and name in _AT_A_PREVALENCE and chosen.prevalence != self.settings.prevalence:
            screened = self.screened[chosen.model, chosen.cohort]
            rows_of = partial(_AT_A_PREVALENCE[name], screened, prevalence=chosen.prevalence)
            key = (name, chosen.model, chosen.cohort, chosen.prevalence)
            return self.data.keep(key, lambda: _frame(name, in_every_way(screened, rows_of)))
        rows = self.data.table(name)
        return rows[(rows["model"] == chosen.model) & (rows["test_cohort"] == chosen.cohort)] if chosen else rows

    def selected(self, name: str, chosen: Selection) -> pd.DataFrame:
        """A table's rows for the selection, and only those of its unit and handling."""
        rows = self.table(name, chosen)
        rows = rows[rows["unit"] == chosen.unit]
        return rows[rows["ungradable"] == chosen.handling] if "ungradable" in rows else rows

    def primary_gaps(self) -> pd.DataFrame:
        """In sensitivity and specificity by patient, with ungradable photographs referred."""
        gaps = self.table("screening_gaps")
        return gaps[(gaps["unit"] == Unit.PATIENT) & (gaps["ungradable"] == Handling.REFERRED)]

    def handlings(self, model: str, cohort: str) -> list[Handling]:
        """The finder's analysis exists only where the finder alone judges some photograph ungradable."""
        by_finder = self.screened[model, cohort].finder_ungradable.any()
        return [handling for handling in Handling if by_finder or handling != Handling.WITH_FINDER]

    def decision_curve(self, chosen: Selection) -> pd.DataFrame:
        """In steps of 0.01 to 0.5, or on to the model's threshold."""

        def make() -> pd.DataFrame:
            screened = self.screened[chosen.model, chosen.cohort]
            threshold = screened.threshold or 0.0
            in_use = [threshold] if screened.probabilities and 0 < threshold < 1 else []
            steps = np.arange(1, min(max([0.45, *in_use]) * 100 + 5.5, 100)) / 100
            probabilities = sorted({*steps.tolist(), *in_use})
            rows = decision_rows(screened, chosen.unit, chosen.handling, chosen.prevalence, probabilities)
            place = {"model": chosen.model, "test_cohort": chosen.cohort}
            place |= {"unit": chosen.unit.value, "ungradable": chosen.handling.value}
            numbers = dict.fromkeys(["value", "ci_low", "ci_high"], float)
            return pd.DataFrame([{**place, **row} for row in rows]).astype(numbers)

        return self.data.keep(("decision curve", chosen), make)


def attributes(data: RunData) -> list[str]:
    """The attributes that have levels, in test or not."""
    return data.keep(("with levels",), lambda: data.run.table("levels", ["attribute"])["attribute"].unique().tolist())


def screening_of(data: RunData) -> ScreeningData:
    return data.keep(("screening data",), lambda: ScreeningData(data))


def _frame(name: str, rows: Iterable[Row]) -> pd.DataFrame:
    real = {column: float for column, kind in TABLES[name].items() if kind == "DOUBLE"}
    return pd.DataFrame(list(rows), columns=list(TABLES[name])).astype(real)
