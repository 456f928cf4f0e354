"""Which of a cohort's models the goals and the paired differences choose, if any."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.screening_data import Selection, screening_of
from dashboard.views.sentences import below_chance, default_pair
from pipeline.analysis.screening.head_to_head import Differences, is_better, negated, paired_rates
from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import GoalVerdict, Handling, Unit, joint_verdict
from pipeline.core.vocabulary import CLASSIFICATION, SIGNIFICANT
from pipeline.stats.estimate import Difference

COMPARED = ("auroc", "sensitivity", "specificity")
_ORDER = (GoalVerdict.MET, None, GoalVerdict.TOO_FEW, GoalVerdict.NOT_MET)


def decided_cohorts(data: RunData) -> list[str]:
    """The cohorts that have a decision, with the one to open on first. Only a test of finished models has any."""

    def make() -> list[str]:
        description = data.run.description
        if not (description.validated or description.from_scores) or not data.tested_cohorts(CLASSIFICATION):
            return []
        trained_on = {cohort for cohorts in data.models(CLASSIFICATION).values() for cohort in cohorts}
        reversed_scores = [row["test_cohort"] for row in below_chance(data, CLASSIFICATION)]
        leading = reversed_scores[0] if reversed_scores else default_pair(data, CLASSIFICATION)[1]
        cohorts = [
            cohort
            for cohort in data.tested_cohorts(CLASSIFICATION)
            if data.tested_models(CLASSIFICATION, cohort, False)
        ]
        return sorted(cohorts, key=lambda cohort: (cohort != leading, cohort in trained_on))

    return data.keep(("decided cohorts",), make)


def choice_for(data: RunData, cohort: str) -> "Choice":
    return data.keep(("choice", cohort), lambda: Choice(data, cohort))


class Choice:
    """Of one cohort's models, each at its threshold in use and with ungradable photographs referred.

    The goals come first. Among the models that they leave, one wins if it is better than each other one.
    """

    def __init__(self, data: RunData, cohort: str) -> None:
        self.data, self.cohort = data, cohort
        phases = data.phases.get(cohort)
        self.unit = Unit.PHOTOGRAPH if phases and phases.by_photograph else Unit.PATIENT
        models = data.tested_models(CLASSIFICATION, cohort, remedied=False)
        self.aurocs: dict[str, Row] = {
            model: data.metrics(CLASSIFICATION, model, cohort).loc["auroc"] for model in models
        }
        self.goals: dict[str, list[Row]] = {
            model: screening_of(data).selected("verdicts", self.selection(model)).to_dict("records") for model in models
        }
        settings = data.run.description.screening
        self.has_goals = bool(any(self.goals.values()) or settings.min_sensitivity or settings.min_specificity)
        # None for a model to which no goal applies, such as the one that the others must keep up with.
        self.verdicts = {model: self._verdict(model) for model in models}
        self.models = sorted(models, key=lambda model: (_ORDER.index(self.verdicts[model]), -self._auroc(model)))
        # Bonferroni's correction for every comparison that a model must win.
        self.level = SIGNIFICANT / (len(COMPARED) * max(len(models) - 1, 1))
        self._differences: dict[tuple[str, str], Differences] = {}

    def selection(self, model: str, prevalence: float | None = None) -> Selection:
        return Selection(model, self.cohort, prevalence, self.unit)

    def screened(self, model: str) -> Screened:
        return self.data.observed.screened[model, self.cohort]

    @property
    def prevalence(self) -> float | None:
        """The cohort's own, among the patients whom the leader was tested on."""
        return self.screened(self.leader).referrals(self.unit, Handling.REFERRED).prevalence.estimate.value

    @cached_property
    def eligible(self) -> list[str]:
        """The models that are shown to meet their goals. If there is none, those that are not shown to fail them."""
        passed = [model for model in self.models if self.verdicts[model] in (GoalVerdict.MET, None)]
        if GoalVerdict.MET in self.verdicts.values():
            return passed
        return [model for model in self.models if self.verdicts[model] != GoalVerdict.NOT_MET]

    @cached_property
    def winner(self) -> str | None:
        """The eligible model that is better than every other eligible one. It may not be shown to meet its goals."""
        return next((model for model in self.eligible if not any(self._unbeaten_by(model))), None)

    @property
    def leader(self) -> str:
        """The model that the others are set against."""
        return self.winner or self.models[0]

    @cached_property
    def rivals(self) -> list[str]:
        """The other eligible models that the leader is not shown to be better than."""
        return [
            model for model, unbeaten in zip(self.eligible, self._unbeaten_by(self.leader), strict=True) if unbeaten
        ]

    def differences(self, first: str, second: str) -> Differences:
        """The first model minus the second."""
        if first > second:
            return negated(self.differences(second, first))
        if (first, second) not in self._differences:
            rates = paired_rates(self.screened(first), self.screened(second), self.unit)
            self._differences[first, second] = self._auroc_difference(first, second) | rates
        return self._differences[first, second]

    def _unbeaten_by(self, model: str) -> Iterator[bool]:
        return (other != model and not is_better(self.differences(model, other), self.level) for other in self.eligible)

    def _auroc_difference(self, first: str, second: str) -> dict[str, Difference]:
        """It is empty for the pairs that a run with very many models does not compare."""
        rows = self.data.table("comparisons", task=CLASSIFICATION, test_cohort=self.cohort, metric="auroc")
        for row in rows[rows["model_a"].isin([first, second]) & rows["model_b"].isin([first, second])].to_dict(
            "records"
        ):
            found = {"auroc": stored_difference(row)}
            return found if row["model_a"] == first else negated(found)
        return {}

    def _verdict(self, model: str) -> GoalVerdict | None:
        if goals := self.goals[model]:
            return joint_verdict(row["verdict"] for row in goals)
        return GoalVerdict.TOO_FEW if self.has_goals and self.data.threshold_in_use(model) is None else None

    def _auroc(self, model: str) -> float:
        value = self.aurocs[model]["value"]
        return 0 if pd.isna(value) else value


def stored_difference(row: Row) -> Difference:
    return Difference.of_row({name: None if pd.isna(value) else value for name, value in row.items()})
