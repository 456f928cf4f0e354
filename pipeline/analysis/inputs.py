"""What an analysis may read: a run's observations, what several analyses derive from them, and the results so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.screening.screened import Screened, screen
from pipeline.analysis.subgroups import subgroup_levels
from pipeline.analysis.thresholds import Thresholds, choose_thresholds, thresholds_in
from pipeline.analysis.why.evidence import Evidence
from pipeline.config.settings import ShiftSettings
from pipeline.core.arrays import Row
from pipeline.core.cache import Cache
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, DiscOrigin, Framing
from pipeline.store.tables import Tables

if TYPE_CHECKING:  # That module loads torch, which `evaluate` does without.
    from pipeline.analysis.shift import Features


@dataclass(frozen=True)
class Networks:
    """What only a workflow that runs networks can give the analysis."""

    score_altered_pictures: Callable[[Evidence], Tables]  # Which pictures to alter follows from the statistics.
    disc_origins: Mapping[str, DiscOrigin]  # by image id
    features: Sequence["Features"]  # of the photographs that were scored now
    shift_features: Sequence["Features"]  # those, and any of an earlier run that are mapped with them
    shift_settings: ShiftSettings
    seed: int
    cache: Cache
    known_distances: Sequence[Row] = ()  # an earlier run's rows of `shift`
    before_shift: Callable[[], None] = lambda: None  # stops what has been measuring it ahead, into the cache


class Inputs:
    def __init__(self, observed: Observations, progress: Progress, networks: Networks | None) -> None:
        self.observed, self.progress, self.networks = observed, progress, networks
        self.results = choose_thresholds(observed)  # Each analysis's tables are added in turn.
        self.thresholds: Thresholds = thresholds_in([*observed.rows("thresholds"), *self.results["thresholds"]])

    @cached_property
    def scored(self) -> Samples:
        """Each classifier's scores of each cohort's labelled test photographs."""
        return self.observed.samples(CLASSIFICATION, "predictions", ["score"])

    @cached_property
    def screened(self) -> dict[tuple[str, str], Screened]:
        """As `scored`, but with the ungradable photographs, and with each model's threshold in use."""
        return screen(self.observed, self.scored, self.thresholds)

    @property
    def levels(self) -> dict[str, pd.Categorical]:
        """Each attribute's level for every row of `images`."""
        return self._subgroups[0]

    @property
    def level_tables(self) -> Tables:
        return self._subgroups[1]

    @cached_property
    def _subgroups(self) -> tuple[dict[str, pd.Categorical], Tables]:
        return subgroup_levels(self.observed)

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence on causes. It reads the gaps, so only an analysis that is listed after them may ask for it."""
        return Evidence(self.observed, self.results)

    @property
    def supplied_models(self) -> list[str]:
        supplied = self.observed.description.supplied_models
        return [model for model in self.observed.trained_on(CLASSIFICATION) if model in supplied]

    @property
    def probes(self) -> Tables:
        """The scores of altered pictures: those that were just made or, without networks, those that the run holds."""
        return Tables(probes=self.results["probes"] if self.networks else self.observed.rows("probes"))

    @property
    def disc_origins(self) -> Mapping[str, DiscOrigin]:
        if self.networks:
            return self.networks.disc_origins
        return {
            row["image_id"]: DiscOrigin.GIVEN if row["framing"] == Framing.AS_GIVEN else DiscOrigin(row["disc_origin"])
            for row in self.observed.rows("crops")
        }
