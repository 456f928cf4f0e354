"""A model's threshold with where it came from, in the same words on the terminal, on the pages and in reports."""

from dataclasses import dataclass

from pipeline.core.vocabulary import Rule
from pipeline.core.wording import threshold_text

_ORIGINS: dict[str, str] = {
    Rule.DEVELOPER: "set by the model’s developer",
    Rule.VALIDATION: "chosen on validation",
    Rule.PROTOCOL: "the default",
}


def users_origin(prespecified: bool) -> str:
    """The origin of the user's threshold or goals. Only the user can know whether they were fixed before any result was
    seen.
    """
    return "stated beforehand" if prespecified else "given by the user"


@dataclass(frozen=True)
class Threshold:
    value: float
    rule: str
    prespecified: bool = False

    @property
    def origin(self) -> str:
        return users_origin(self.prespecified) if self.rule == Rule.STATED else _ORIGINS[self.rule]

    def __str__(self) -> str:
        return f"{threshold_text(self.value)} ({self.origin})"
