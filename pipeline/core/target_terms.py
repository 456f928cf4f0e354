"""Rows of `chosen_thresholds` in words, the same on the terminal, on the page and in the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pipeline.core.screening_terms import SCREENED, Target, per_thousand, percent, stated_percent, with_limits

HOW_ESTIMATED = (
    "What a chosen threshold should give on new patients is cross-validated, with 95% intervals, by patient and with "
    "ungradable photographs referred. All other results stay at the threshold in use."
)


@dataclass(frozen=True)
class ChosenThreshold:
    """One model's rows on one cohort for one target, by metric."""

    metrics: Mapping[str, Mapping[str, Any]]

    @property
    def row(self) -> Mapping[str, Any]:
        """For the columns that all of its rows share."""
        return self.metrics["sensitivity"]

    @property
    def was_chosen(self) -> bool:
        return not pd.isna(self.row["threshold"])

    @property
    def threshold(self) -> str:
        """The threshold with every digit, since a rounded threshold can refer other patients."""
        return repr(float(self.row["threshold"])).removesuffix(".0")

    @property
    def aim(self) -> str:
        value = self.row["target_value"]
        if self.row["target"] == Target.SENSITIVITY:
            return f"catch {stated_percent(value)} of patients with glaucoma"
        return f"refer at most {SCREENED * value:.6g} of {SCREENED:,} patients"

    def headline(self, model: str) -> str:
        where = f"on {self.row['test_cohort']} with {model}"
        if self.was_chosen:
            return f"To {self.aim} {where}, refer from a score of {self.threshold}."
        return f"No threshold was chosen to {self.aim} {where}."

    def explanation(self) -> str:
        if not self.was_chosen:
            return f"The reason is that {self.row['method'].partition(': ')[2]}."
        prevalence = f"this cohort’s prevalence of {percent(self.row['prevalence'])}"
        if self.row["prevalence_stated"]:
            prevalence = f"a prevalence of {stated_percent(self.row['prevalence'])}"
        outcome = f"catches less than {stated_percent(self.row['target_value'])}"
        if self.row["target"] == Target.REFERRALS:
            outcome = f"refers more than {SCREENED * self.row['target_value']:.6g}"
        return (
            f"On new patients, that threshold should catch {with_limits(self.row, percent)} of those with glaucoma, "
            f"and refer {with_limits(self.metrics['referred'], per_thousand)} of {SCREENED:,} at {prevalence}. "
            f"The chance that it {outcome} is {percent(self.row['miss_chance'], 0)}."
        )


def chosen_thresholds(rows: Iterable[Mapping[str, Any]]) -> dict[tuple[str, str], list[ChosenThreshold]]:
    """By model and cohort, with an entry for each target."""
    grouped: dict[tuple[str, str], dict[str, dict[str, Mapping[str, Any]]]] = {}
    for row in rows:
        by_target = grouped.setdefault((row["model"], row["test_cohort"]), {})
        by_target.setdefault(row["target"], {})[row["metric"]] = row
    return {pair: list(map(ChosenThreshold, by_target.values())) for pair, by_target in grouped.items()}


def target_findings(choices: Sequence[ChosenThreshold], model: str) -> list[tuple[str, str]]:
    """A headline and its explanation for each target of one model on one cohort, and then for both targets together."""
    findings = [(choice.headline(model), choice.explanation()) for choice in choices]
    chosen = {choice.row["target"]: choice for choice in choices if choice.was_chosen}
    if len(chosen) < len(Target):
        return findings
    highest, lowest = chosen[Target.SENSITIVITY], chosen[Target.REFERRALS]
    cohort = highest.row["test_cohort"]
    if lowest.row["threshold"] > highest.row["threshold"]:
        headline = f"No threshold reaches both targets in the patients of {cohort}."
        return [*findings, (headline, "Choose one of the two thresholds, or relax a target.")]
    span = f"Any threshold from {lowest.threshold} to {highest.threshold}"
    headline = f"{span} reaches both targets in the patients of {cohort}."
    return [*findings, (headline, "These patients chose that range, so it may not hold on new ones.")]
