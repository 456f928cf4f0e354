"""Each test cohort's results, in the form that a summary holds them.

The AUROC and calibration are the stored ones. Sensitivity, specificity and their differences are those of the primary
screening analysis, so they follow its rules for visits, sampling and ungradable photographs.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.config.summary_file import CohortResult, Metric, ModelDifference, ModelResult, SiteEstimate
from pipeline.core.arrays import Flags, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import Handling, Unit
from pipeline.core.site_terms import CALIBRATION_METRICS, NOT_SAMPLED, PARTLY_GRADED, POOLED_METRICS
from pipeline.core.vocabulary import CLASSIFICATION, TEST, THRESHOLD_METRICS
from pipeline.stats.estimate import Z_95
from pipeline.stats.goals import judge, paired

Statistics = Callable[[str], Iterable[Row]]  # the rows of a table, by its name
SIGNIFICANT_DIGITS = 7


class CohortResults:
    """A model counts only on cohorts that it did not train on. A remedied model was fitted to one, and counts on none.

    `screened` is by model and cohort. `cohorts` and `models` name those that are wanted, if not all are.
    """

    def __init__(
        self,
        observed: Observations,
        statistics: Statistics,
        screened: Mapping[tuple[str, str], Screened],
        cohorts: Collection[str] = (),
        models: Collection[str] = (),
    ) -> None:
        self._observed, self._statistics = observed, statistics
        trained_on = {
            model: own_cohorts
            for model, own_cohorts in observed.trained_on(CLASSIFICATION).items()
            if model not in observed.parents and (not models or model in models)
        }
        self.tests: dict[str, dict[str, Screened]] = {}  # by cohort and model
        self.left_out: dict[str, str] = {}  # by cohort, with the reason
        for cohort in (name for name in observed.cohorts if not cohorts or name in cohorts):
            tested = [model for model in trained_on if (cohort, model) in self._metrics and (model, cohort) in screened]
            if external := [model for model in tested if cohort not in trained_on[model]]:
                self.tests[cohort] = {model: screened[model, cohort] for model in external}
            elif tested:
                self.left_out[cohort] = f"{some_of(tested)} trained on it"
        self._leave_out_overlapping()

    @cached_property
    def unit(self) -> Unit:
        """One unit for all cohorts: the photograph, if any cohort has no patient ids."""
        has_id = self._observed.frame("images")["has_patient_id"].to_numpy(bool)
        with_ids = (has_id[test.image_rows].any() for tests in self.tests.values() for test in tests.values())
        return Unit.PATIENT if all(with_ids) else Unit.PHOTOGRAPH

    def of_cohort(self, cohort: str) -> CohortResult:
        """A cohort's result. Its counts are the least of any model's, since a model's training patients are left out of
        its test.
        """
        tests = self.tests[cohort].values()
        referrals = [test.referrals(self.unit, Handling.REFERRED) for test in tests]
        return CohortResult(
            cohort=cohort,
            unit=self.unit.value,
            ungradable=Handling.REFERRED.value,
            labels=self._labels(cohort),
            sampling=self._sampling(cohort),
            photographs=min(len(test.scores) for test in tests),
            with_glaucoma=min(int(entries.glaucoma.sum()) for entries in referrals),
            without_glaucoma=min(int((~entries.glaucoma).sum()) for entries in referrals),
            models=[self._of_model(test) for test in tests],
            differences=list(self._differences(cohort)),
        )

    def rates(self, test: Screened, among: Flags | bool = True) -> Iterator[Row]:
        """Sensitivity and specificity, where the model has a threshold. `among` is over the entries of `Referrals`."""
        if test.threshold is not None:
            referrals = test.referrals(self.unit, Handling.REFERRED)
            for metric, label in zip(THRESHOLD_METRICS, (referrals.glaucoma, ~referrals.glaucoma), strict=True):
                right = referrals.referred if metric == "sensitivity" else 1 - referrals.referred
                yield {"metric": metric} | referrals.rate(right, label & among).estimate.row()

    def _leave_out_overlapping(self) -> None:
        """So that no patient counts twice. Of cohorts that share patients, the largest stays."""
        patients = {
            cohort: {code for test in tests.values() for code in test.patient_codes.tolist()}
            for cohort, tests in self.tests.items()
        }
        cohort_of: dict[int, str] = {}
        for cohort in sorted(patients, key=lambda cohort: -len(patients[cohort])):
            if shared := cohort_of.keys() & patients[cohort]:
                self.left_out[cohort] = f"it shares patients with {cohort_of[min(shared)]}"
                del self.tests[cohort]
            else:
                cohort_of |= dict.fromkeys(patients[cohort], cohort)

    def _of_model(self, test: Screened) -> ModelResult:
        description = self._observed.description
        identity = dict(description.supplied_models.get(test.model, {}))
        sha256 = identity.pop("sha256", None)
        if description.tests_cup_ratio and description.cup_segmenter:
            sha256 = description.cup_segmenter.removeprefix("sha256 ")
        return ModelResult(
            name=test.model,
            sha256=sha256,
            preprocessing=json.dumps(identity, sort_keys=True) if sha256 else None,
            threshold=test.threshold,
            threshold_rule=test.rule,
            estimates=estimates_of([*self._metrics[test.cohort, test.model], *self.rates(test)]),
        )

    def _differences(self, cohort: str) -> Iterator[ModelDifference]:
        """The differences between the pairs of models in `comparisons`."""
        tests = self.tests[cohort]
        for row in self._comparisons[(cohort,)]:
            if (model_a := row["model_a"]) in tests and (model_b := row["model_b"]) in tests:
                rows = [{**row, "value": row["difference"]}, *self._paired_rates(tests[model_a], tests[model_b])]
                yield ModelDifference(model_a=model_a, model_b=model_b, estimates=estimates_of(rows))

    def _paired_rates(self, a: Screened, b: Screened) -> Iterator[Row]:
        in_b, in_a = np.isin(a.image_rows, b.image_rows), np.isin(b.image_rows, a.image_rows)
        if a.threshold is None or b.threshold is None or not in_b.any():
            return
        by_a, by_b = (a.called | a.ungradable)[in_b], (b.called | b.ungradable)[in_a]
        both = a.on_photographs(in_b, a.glaucoma)
        ours, theirs, either = (both.counted(self.unit, referred) for referred in (by_a, by_b, by_a | by_b))
        for metric, label in zip(THRESHOLD_METRICS, (ours.glaucoma, ~ours.glaucoma), strict=True):
            yield {"metric": metric} | vars(judge(paired(ours, theirs, either, label), 0, len(label)))

    def _labels(self, cohort: str) -> str:
        for grading in (row for row in self._observed.rows("gradings") if row["cohort"] == cohort):
            adjudicated = ", with an adjudicator" if grading["adjudicator"] else ""
            graded = "graded blind" if grading.get("blind") else "graded"
            return f"{graded} by {counted(len(grading['readers']), 'reader')}{adjudicated}"
        from_readers = any(
            row["labels_from_readers"] and row["cohort"] == cohort for row in self._observed.rows("cohorts")
        )
        return "the readers’ majority" if from_readers else "given by the site"

    def _sampling(self, cohort: str) -> str:
        strata, gradings = self._strata[cohort, TEST], self._observed.rows("gradings")
        is_interim = any(row["n_graded"] < row["n_drawn"] for row in strata) or any(
            row["interim"] for row in gradings if row["cohort"] == cohort
        )
        interim = f", {PARTLY_GRADED}" if is_interim else ""
        if not strata:
            return NOT_SAMPLED + interim
        return f"a sample{interim}, weighted by {strata[0]['probabilities']} probabilities"

    @cached_property
    def _metrics(self) -> Mapping[tuple[str, ...], list[Row]]:
        rows = (row for row in self._statistics("metrics") if row["metric"] in ("auroc", *CALIBRATION_METRICS))
        return grouped(rows, "test_cohort", "model")

    @cached_property
    def _comparisons(self) -> Mapping[tuple[str, ...], list[Row]]:
        return grouped((row for row in self._statistics("comparisons") if row["metric"] == "auroc"), "test_cohort")

    @cached_property
    def _strata(self) -> Mapping[tuple[str, ...], list[Row]]:
        return grouped(self._statistics("sampling_strata"), "cohort", "split")


def estimates_of(rows: Iterable[Row]) -> dict[Metric, SiteEstimate]:
    """By metric, those with an interval. A difference has no stored standard error, so its interval gives one."""
    estimates = {}
    for row in sorted(rows, key=lambda row: POOLED_METRICS.index(row["metric"])):
        if pd.isna(row["ci_low"]) or pd.isna(value := row["value"]):
            continue
        low, high = min(row["ci_low"], value), max(row["ci_high"], value)
        std_error = (high - low) / (2 * Z_95) if pd.isna(row.get("std_error")) else row["std_error"]
        figures = {"value": value, "std_error": std_error, "ci_low": low, "ci_high": high}
        if np.isfinite(list(figures.values())).all():
            estimates[row["metric"]] = SiteEstimate(**{name: _rounded(figure) for name, figure in figures.items()})
    return estimates


def grouped(rows: Iterable[Row], *columns: str) -> Mapping[tuple[str, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return groups


def _rounded(figure: float) -> float:
    """The figure without the rounding error of a sum, which can put a rate just outside 0 to 1."""
    return float(f"{round(figure, 12):.{SIGNIFICANT_DIGITS}g}") + 0.0
