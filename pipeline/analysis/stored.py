"""A published run as the analysis reads it, for figures that are worked out on request."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from pipeline.analysis.in_use import measure_in_use
from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.sampling import SAMPLING_TABLES, Sampling
from pipeline.analysis.screening.measure import measure_screening
from pipeline.analysis.screening.screened import Screened, screen
from pipeline.analysis.thresholds import Thresholds, thresholds_in
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.stats.bands import MISSING
from pipeline.store.reader import Run
from pipeline.store.tables import Tables
from pipeline.store.upgrades import upgraded


class StoredObservations(Observations):
    def __init__(self, run: Run) -> None:
        super().__init__(Tables())
        self._run = run
        self._rows: dict[str, Sequence[Row]] = {}

    @cached_property
    def sampling(self) -> Sampling:
        """As the stored figures were weighted. Those of a run without these tables were not."""
        return Sampling(*map(self.frame, SAMPLING_TABLES))

    @cached_property
    def scored(self) -> Samples:
        return self.samples(CLASSIFICATION, "predictions", ["score"])

    @cached_property
    def thresholds(self) -> Thresholds:
        return thresholds_in(self.rows("thresholds"))

    @cached_property
    def screened(self) -> dict[tuple[str, str], Screened]:
        """By model and cohort."""
        return screen(self, self.scored, self.thresholds)

    @cached_property
    def levels(self) -> dict[str, pd.Categorical]:
        """Each attribute's stored level for every row of `images`."""
        stored, image_ids = self.frame("levels"), self.frame("images")["image_id"]
        return {
            attribute: pd.Categorical(
                rows.set_index("image_id")["level"].reindex(image_ids), rows.sort_values("rank")["level"].unique()
            )
            for attribute, rows in stored[stored["level"] != MISSING].groupby("attribute", sort=False)
        }

    def rows(self, table: str) -> Sequence[Row]:
        if table not in self._rows:
            self._rows[table] = self._run.rows(table)
        return self._rows[table]

    def frame(self, table: str) -> pd.DataFrame:
        if table not in self._frames:
            self._frames[table] = self._run.table(table)
        return self._frames[table]


def opened_for_viewing(run: Run) -> Run:
    """The run as the pages and exports read it, whichever release stored it."""
    return upgraded(run, _statistics_at_thresholds_in_use)


def _statistics_at_thresholds_in_use(run: Run) -> Tables:
    observed = StoredObservations(run)
    in_use = measure_in_use(observed, observed.scored, observed.levels, observed.thresholds)
    if run.pseudonymised:  # In an export, a photograph of a withheld subgroup looks like one with no value.
        known = Tables(subgroups_in_use=(row for row in in_use["subgroups_in_use"] if row["level"] != MISSING))
        in_use = in_use.without("subgroups_in_use") + known
    return in_use + measure_screening(observed, observed.screened, observed.levels)
