"""From the names in a study file to the models that they make."""

import inspect
import pkgutil
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pipeline.config.settings import Settings
from pipeline.core.cache import file_digest
from pipeline.core.problems import Findings, InputError, Problem, one_of
from pipeline.core.warning_kinds import Kind
from pipeline.remedies.builtin import BUILTIN
from pipeline.remedies.interface import Needs, Plan, Remedy

Remedies = dict[str, list[Remedy]]  # by name, with their parts


@dataclass(frozen=True)
class RemedyPlan:
    """One remedied model."""

    name: str
    remedy: str
    parent: str
    parts: Sequence[Remedy]
    plan: Plan
    target: str | None

    @property
    def needs(self) -> Needs:
        """Without a target, it is given no photograph of another cohort."""
        return max((part.needs for part in self.parts), key=list(Needs).index) if self.target else Needs.NOTHING

    @property
    def uses_cup_ratio(self) -> bool:
        return any(part.uses_cup_ratio for part in self.parts)

    @property
    def keeps_referrals(self) -> bool:
        """Whether a part asks for the parent's scale, and no other part sets a scale of its own."""
        rescales = any(part.has("blend") and not part.keeps_referrals for part in self.parts)
        return any(part.keeps_referrals for part in self.parts) and not rescales

    @property
    def description(self) -> str:
        return " ".join((type(part).__doc__ or type(part).__name__).strip().splitlines()[0] for part in self.parts)


@contextmanager
def without_exit(remedy: str) -> Iterator[None]:
    """`sys.exit` in a user's remedy would end the command as if it were done."""
    try:
        yield
    except SystemExit as error:
        raise InputError(
            Problem(f"the remedy {remedy}", f"it called sys.exit({error.code!r})", "Take that call out")
        ) from None


def read_remedies(settings: Settings, file: str, findings: Findings) -> Remedies:
    remedies = {}
    for name in dict.fromkeys(settings.remedies):
        with without_exit(name):
            parts = [_part(part, settings, file, findings) for part in name.split("+")]
        if None not in parts:
            # Augmentation must see the final backbone, and so the order in a name does not matter to a plan.
            remedies[name] = sorted(filter(None, parts), key=lambda part: not isinstance(part, BUILTIN["backbone"]))
    for name in sorted(settings.remedy.keys() - set("+".join(settings.remedies).split("+"))):
        findings.warn(
            f"The remedy {name} is defined but not run. To run it, add it to settings.remedies.",
            kind=Kind.REMEDY_NOT_TESTED,
        )
    return remedies


def remedy_plans(remedies: Remedies, plans: Mapping[str, Plan]) -> Iterator[RemedyPlan]:
    """`plans` are the parents', by name."""
    training = list(dict.fromkeys(cohort for plan in plans.values() for cohort in plan.cohorts))
    for parent, first in plans.items():
        for name, parts in remedies.items():
            with without_exit(name):
                asked = [part_targets for part in parts if (part_targets := part.targets(first, training)) is not None]
            targets: Sequence[str | None] = asked[0] if asked else [None]
            for target in targets:
                plan: Plan | None = first
                with without_exit(name):
                    for part in parts:
                        plan = plan and part.plan(plan, target)
                if plan:
                    yield RemedyPlan(
                        f"{parent}+{name}" + (f"@{target}" if len(targets) > 1 else ""),
                        name,
                        parent,
                        parts,
                        plan,
                        target,
                    )


def identity(part: Remedy) -> object:
    """What identifies a remedy in the cache: its options and its code."""
    return type(part).__qualname__, part, file_digest(Path(inspect.getfile(type(part))))


def _part(name: str, settings: Settings, file: str, findings: Findings) -> Remedy | None:
    options = dict(settings.remedy.get(name, {}))
    kind = str(options.pop("kind", name))
    if not re.fullmatch(r"[\w-]{1,40}", name) or not (kind in BUILTIN or ":" in kind):
        fix = f"Use {one_of(list(BUILTIN))}, several joined by +, or define its kind under [settings.remedy.<name>]"
        findings.error(file, f"there is no remedy {kind!r}", fix)
        return None
    try:
        found = BUILTIN.get(kind) or pkgutil.resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        findings.error(file, f"the remedy {kind!r} cannot be imported ({error})", "Put its module on PYTHONPATH")
        return None
    if not (isinstance(found, type) and issubclass(found, Remedy)):
        findings.error(file, f"{kind!r} is no remedy", "Derive it from pipeline.remedies.Remedy")
        return None
    try:
        return found.model_validate(options)
    except ValidationError as error:
        for fault in error.errors():
            key = ".".join(map(str, ("settings.remedy", name, *fault["loc"])))
            findings.error(file, f"{key} cannot be used", fault["msg"].removeprefix("Value error, "))
        return None
