"""Each classifier on all of a cohort's labelled test photographs, the ungradable ones included."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Flags, Floats, Integers, Row
from pipeline.core.screening_terms import Handling, MarkedBy, Unit
from pipeline.core.vocabulary import CLASSIFICATION, TEST, Rule, rule_in_use
from pipeline.stats.design import (
    Sampled,
    weights_of,
)
from pipeline.stats.screening import Referrals
from pipeline.stats.visits import UNKNOWN_EYE, Visits

NO_THRESHOLD = "no threshold was stated or chosen, and the scores are not probabilities; state one with --threshold"


@dataclass(frozen=True)
class Screened:
    """In the order of the image ids, without the patients whom the model trained on."""

    model: str
    cohort: str
    threshold: float | None
    rule: str | None
    probabilities: bool
    image_rows: Integers
    glaucoma: Flags
    patient_codes: Integers  # the same in every cohort
    eyes: Integers  # as `Visits` takes them
    visit_codes: Integers
    visits: Visits
    scores: Floats  # NaN where the model gave none
    marked: dict[MarkedBy, Flags]  # No photograph is in two.
    finder_ungradable: Flags  # by the disc finder alone, and where the user's table says nothing
    design: Sampled | None = None  # of the photographs, if the cohort's patients were sampled
    lacking_by_patient: str = ""  # why that design gives no figure by patient

    @cached_property
    def patients(self) -> Integers:
        """Numbered from 0."""
        return pd.factorize(self.patient_codes, sort=True)[0]

    @cached_property
    def distinct_patient_codes(self) -> Integers:
        """By the numbers of `patients`."""
        return np.unique(self.patient_codes)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.scores)) if self.design is None else self.design.weights

    @property
    def patient_weights(self) -> Floats:
        """By the numbers of `patients`."""
        return np.bincount(self.patients, self.weights) / np.bincount(self.patients)

    @cached_property
    def ungradable(self) -> Flags:
        return np.logical_or.reduce(list(self.marked.values()))

    def ungradable_in(self, handling: Handling) -> Flags:
        return self.ungradable | self.finder_ungradable if handling == Handling.WITH_FINDER else self.ungradable

    @property
    def called(self) -> Flags:
        return self.scores >= (np.inf if self.threshold is None else self.threshold)

    def referrals(self, unit: Unit, handling: Handling, called: Flags | None = None) -> Referrals:
        """`called` stands in for the classifications at the model's threshold."""
        if called is not None:
            ungradable = self.ungradable_in(handling)
            return self.counted(unit, called | ungradable, ~ungradable if handling == Handling.LEFT_OUT else None)
        if (unit, handling) not in self._at_threshold:
            self._at_threshold[unit, handling] = self.referrals(unit, handling, self.called)
        return self._at_threshold[unit, handling]

    @cached_property
    def _at_threshold(self) -> dict[tuple[Unit, Handling], Referrals]:
        """Many tables read the same referrals, and their rates' intervals are worked out once."""
        return {}

    def counted(self, unit: Unit, referred: Flags, kept: Flags | None = None) -> Referrals:
        """Any classification of these photographs, by that unit."""
        kept = np.ones(len(referred), bool) if kept is None else kept
        if unit == Unit.PHOTOGRAPH:
            return Referrals.of_photographs(self.glaucoma, referred, self.patients, kept, self.design)
        design = self.design
        if design is not None and self.lacking_by_patient:
            design = replace(design, lacking=design.lacking or self.lacking_by_patient, highest_lacking_score=np.inf)
        return Referrals.of_patients(self.visits, referred, kept, design)

    def on_photographs(self, kept: Flags, glaucoma: Flags) -> Self:
        """The same screening on the `kept` photographs, against other labels."""
        if kept.all() and np.array_equal(glaucoma, self.glaucoma):
            return self
        names = ("image_rows", "patient_codes", "eyes", "visit_codes", "scores", "finder_ungradable")
        columns = {name: getattr(self, name)[kept] for name in names}
        design = None if self.design is None else self.design[kept]
        visits = _visits(
            glaucoma[kept], columns["patient_codes"], columns["eyes"], columns["visit_codes"], self.weights[kept]
        )
        marked = {marker: flags[kept] for marker, flags in self.marked.items()}
        return replace(self, glaucoma=glaucoma[kept], visits=visits, marked=marked, design=design, **columns)


def handlings_of(*compared: Screened) -> set[Handling]:
    """The ways to handle ungradable photographs that can give these figures of their own."""
    differing = {
        Handling.REFERRED: True,
        Handling.LEFT_OUT: any(screened.ungradable.any() for screened in compared),
        Handling.WITH_FINDER: any(screened.finder_ungradable.any() for screened in compared),
    }
    return {handling for handling, differs in differing.items() if differs}


def in_every_way(
    screened: Screened, rows_of: Callable[[Unit, Handling], Iterable[Row]], differing: Collection[Handling] = ()
) -> Iterator[Row]:
    """By each unit and handling. `differing` is as `handlings_of` gives it, by default for `screened` alone.

    Where nothing is ungradable, leaving out repeats the primary rows, and the finder's analysis has none.
    """
    differing = differing or handlings_of(screened)
    for unit in Unit:
        rows = {handling: list(rows_of(unit, handling)) for handling in Handling if handling in differing}
        rows.setdefault(Handling.LEFT_OUT, rows[Handling.REFERRED])
        for handling in filter(rows.__contains__, Handling):
            place = {"model": screened.model, "test_cohort": screened.cohort}
            yield from ({**place, "unit": unit.value, "ungradable": handling.value, **row} for row in rows[handling])


def screen(observed: Observations, samples: Samples, thresholds: Thresholds) -> dict[tuple[str, str], Screened]:
    """By model and cohort. A photograph without a score, among others with one, counts as refused by the model."""
    images, checks = observed.frame("images"), observed.frame("disc_checks")
    by_manifest = images["gradable"].isin([False]).to_numpy()
    by_finder = images["image_id"].isin(checks["image_id"][checks["gradable"].isin([False])])
    by_finder = (by_finder & images["gradable"].isna()).to_numpy()
    # The column also holds what users wrote, such as "unknown" or "both", which is no third eye.
    eyes = np.select([images["eye"].isin(["right"]), images["eye"].isin(["left"])], [0, 1], UNKNOWN_EYE)
    visit_codes = pd.factorize(images["visit"], use_na_sentinel=False)[0]
    refusals = observed.frame("refusals")
    refused: dict[str, Integers] = defaultdict(lambda: np.empty(0, int))
    refused |= {
        model: pd.Index(images["image_id"]).get_indexer(ids) for model, ids in refusals.groupby("model")["image_id"]
    }
    photographs, cohorts = observed.photographs(CLASSIFICATION), {}
    test_sets = dict(list(photographs[photographs["split"] == TEST].groupby("cohort")))
    for cohort, tested in test_sets.items():
        rows = tested["image_row"].to_numpy()
        columns = tested["glaucoma"].to_numpy(bool), tested["patient_code"].to_numpy(), eyes[rows], visit_codes[rows]
        cohorts[cohort] = rows, *columns, _visits(*columns, weights_of(observed.patients_of(tested)))
    found, seen = {}, observed.frame("seen_in_training").loc[lambda rows: rows["task"] == CLASSIFICATION]
    seen_rows = {
        model: np.flatnonzero(images["image_id"].isin(ids)) for model, ids in seen.groupby("model")["image_id"]
    }
    for model, cohort in product(observed.trained_on(CLASSIFICATION), filter(cohorts.__contains__, observed.cohorts)):
        rows = cohorts[cohort][0]
        scores, by_model = np.full(len(rows), np.nan), np.isin(rows, refused[model])
        if (sample := samples.get((model, cohort))) is not None:
            scores[np.isin(rows, sample.columns["image_row"])] = sample.scores
        elif not by_model.any():
            continue
        by_model = (by_model | np.isnan(scores)) & ~by_manifest[rows]
        marked = {MarkedBy.MANIFEST: by_manifest[rows], MarkedBy.MODEL: by_model}
        threshold, rule = _threshold_and_rule(thresholds[model])
        probabilities = model in observed.probabilities
        screened = Screened(
            model, cohort, threshold, rule, probabilities, *cohorts[cohort], scores, marked, by_finder[rows] & ~by_model
        )
        if observed.sampling.is_sampled(cohort):
            design = observed.design_of(CLASSIFICATION, test_sets[cohort], model)
            screened = replace(screened, design=design, lacking_by_patient=observed.sampling.lacking_by_patient(cohort))
        found[model, cohort] = screened.on_photographs(~np.isin(rows, seen_rows.get(model, [])), screened.glaucoma)
    return found


def _visits(glaucoma: Flags, patient_codes: Integers, eyes: Integers, visit_codes: Integers, weights: Floats) -> Visits:
    return Visits.of(glaucoma, pd.factorize(patient_codes, sort=True)[0], eyes, visit_codes, weights)


def _threshold_and_rule(thresholds: dict[str, float]) -> tuple[float | None, str | None]:
    """The screening tables store a developer's threshold under the rule `stated`."""
    rule = rule_in_use(thresholds)
    return (None, None) if rule is None else (thresholds[rule], (Rule.STATED if rule == Rule.DEVELOPER else rule).value)
