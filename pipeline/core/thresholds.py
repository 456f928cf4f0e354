"""A model's threshold with where it came from, in the same words on the terminal, on the pages and in reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import Rule, rule_in_use
from pipeline.core.wording import threshold_text

_ORIGINS: dict[str, str] = {
    Rule.STATED: "given by the user",
    Rule.MAKERS: "set by the model’s developer",
    Rule.VALIDATION: "frozen on validation",
    Rule.PROTOCOL: "the default",
}
PRESPECIFIED = "stated beforehand"


@dataclass(frozen=True)
class Threshold:
    value: float
    rule: str
    prespecified: bool = False  # The user says that they fixed their thresholds and goals before seeing results.

    @property
    def origin(self) -> str:
        return PRESPECIFIED if self.prespecified and self.rule == Rule.STATED else _ORIGINS[self.rule]

    def __str__(self) -> str:
        return f"{threshold_text(self.value)} ({self.origin})"


def thresholds_in_use(rows: Iterable[Row], prespecified: bool) -> dict[str, Threshold]:
    """By model, from the rows of `thresholds`. A model that has no threshold is absent."""
    values: dict[str, dict[str, float]] = {}
    for row in rows:
        if row["threshold"] is not None:
            values.setdefault(row["model"], {})[row["rule"]] = row["threshold"]
    rules = {model: rule_in_use(by_rule) for model, by_rule in values.items()}
    return {model: Threshold(values[model][rule], rule, prespecified) for model, rule in rules.items() if rule}
