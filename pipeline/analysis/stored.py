"""A published run as the analysis reads it, for figures that are worked out on request."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.sampling import SAMPLING_TABLES, Sampling
from pipeline.core.arrays import Row
from pipeline.store.reader import Run
from pipeline.store.tables import Tables


class StoredObservations(Observations):
    def __init__(self, run: Run) -> None:
        super().__init__(Tables())
        self._run = run
        self._rows: dict[str, Sequence[Row]] = {}

    @cached_property
    def sampling(self) -> Sampling:
        """As the stored figures were weighted. Those of a run without these tables were not."""
        return Sampling(*map(self.frame, SAMPLING_TABLES))

    def rows(self, table: str) -> Sequence[Row]:
        if table not in self._rows:
            self._rows[table] = self._run.rows(table)
        return self._rows[table]

    def frame(self, table: str) -> pd.DataFrame:
        if table not in self._frames:
            self._frames[table] = self._run.table(table)
        return self._frames[table]
