"""Each classifier on all of a cohort's labelled test photographs, the ungradable ones included."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Flags, Floats, Integers, Row
from pipeline.core.screening_terms import Handling, MarkedBy, Unit
from pipeline.core.vocabulary import CLASSIFICATION, TEST, Rule, rule_in_use
from pipeline.stats.screening import Referrals

NO_THRESHOLD = "no threshold was stated or frozen, and the scores are not probabilities; state one with --threshold"


@dataclass(frozen=True)
class Screened:
    """In the order of the image ids, so that two models' entries pair up."""

    model: str
    cohort: str
    threshold: float | None
    rule: str | None
    probabilities: bool
    image_rows: Integers
    glaucoma: Flags
    patient_codes: Integers  # the same in every cohort
    scores: Floats  # NaN where the model gave none
    marked: dict[MarkedBy, Flags]  # No photograph is in two.

    @cached_property
    def patients(self) -> Integers:
        """Numbered from 0."""
        return pd.factorize(self.patient_codes)[0]

    @cached_property
    def ungradable(self) -> Flags:
        return np.logical_or.reduce(list(self.marked.values()))

    @property
    def called(self) -> Flags:
        return self.scores >= (np.inf if self.threshold is None else self.threshold)

    def referrals(self, unit: Unit, handling: Handling, called: Flags | None = None) -> Referrals:
        """`called` stands in for the calls at the model's threshold."""
        ungradable = self.ungradable
        referred = (self.called if called is None else called) | ungradable
        return referrals_of(self.glaucoma, referred, self.patients, ~ungradable | (handling == Handling.REFERRED), unit)


def referrals_of(glaucoma: Flags, referred: Flags, patients: Integers, kept: Flags, unit: Unit) -> Referrals:
    photographs = Referrals(glaucoma, referred, patients, kept.astype(int))
    return photographs.by_patient() if unit == Unit.PATIENT else photographs


def in_every_way(
    screened: Screened, any_ungradable: bool, rows_of: Callable[[Unit, Handling], Iterable[Row]]
) -> Iterator[Row]:
    """By each unit and handling. Where nothing is ungradable, the two handlings have the same rows."""
    for unit in Unit:
        rows: list[Row] = []
        for handling in Handling:
            if any_ungradable or handling == Handling.REFERRED:
                rows = list(rows_of(unit, handling))
            place = {"model": screened.model, "test_cohort": screened.cohort}
            yield from ({**place, "unit": unit.value, "ungradable": handling.value, **row} for row in rows)


def screen(observed: Observations, samples: Samples, thresholds: Thresholds) -> dict[tuple[str, str], Screened]:
    """By model and cohort. A photograph without a score, among others with one, counts as refused by the model."""
    images, checks = observed.frame("images"), observed.frame("disc_checks")
    by_manifest = images["gradable"].isin([False]).to_numpy()
    by_finder = images["image_id"].isin(checks["image_id"][checks["gradable"].isin([False])]).to_numpy() & ~by_manifest
    refusals = observed.frame("refusals")
    refused: dict[str, Integers] = defaultdict(lambda: np.empty(0, int))
    refused |= {
        model: pd.Index(images["image_id"]).get_indexer(ids) for model, ids in refusals.groupby("model")["image_id"]
    }
    photographs = observed.photographs(CLASSIFICATION)
    cohorts = {
        cohort: (rows["image_row"].to_numpy(), rows["glaucoma"].to_numpy(bool), rows["patient_code"].to_numpy())
        for cohort, rows in photographs[photographs["split"] == TEST].groupby("cohort")
    }
    found = {}
    for model, cohort in product(observed.trained_on(CLASSIFICATION), filter(cohorts.__contains__, observed.cohorts)):
        rows, glaucoma, patients = cohorts[cohort]
        scores, by_model = np.full(len(rows), np.nan), np.isin(rows, refused[model])
        if (sample := samples.get((model, cohort))) is not None:
            scores[np.isin(rows, sample.columns["image_row"])] = sample.scores
        elif not by_model.any():
            continue
        marked = {MarkedBy.MANIFEST: by_manifest[rows], MarkedBy.FINDER: by_finder[rows]}
        marked[MarkedBy.MODEL] = (by_model | np.isnan(scores)) & ~by_manifest[rows] & ~by_finder[rows]
        threshold, rule = _threshold_and_rule(thresholds[model])
        probabilities = model in observed.probabilities
        found[model, cohort] = Screened(
            model, cohort, threshold, rule, probabilities, rows, glaucoma, patients, scores, marked
        )
    return found


def _threshold_and_rule(thresholds: dict[str, float]) -> tuple[float | None, str | None]:
    """Its makers' was stated beforehand too."""
    rule = rule_in_use(thresholds)
    return (None, None) if rule is None else (thresholds[rule], (Rule.STATED if rule == Rule.MAKERS else rule).value)
