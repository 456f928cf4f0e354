"""Bad input, collected so that the user sees all of it at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pipeline.core.warning_kinds import Effect, Kind

MOST_OF_A_KIND = 20


@dataclass(frozen=True)
class Problem:
    file: str
    what: str
    cure: str
    row: int | None = None

    def __str__(self) -> str:
        place = self.file if self.row is None else f"{self.file}, row {self.row}"
        return f"{place}: {self.what}. {self.cure}."


@dataclass(frozen=True)
class Notice:
    """A warning. Only `examples` may name files or patients, so that exports can leave them out."""

    message: str
    examples: str = ""
    kind: Kind = field(default=Kind.UNRANKED, compare=False)
    cohort: str | None = field(default=None, compare=False)  # if it concerns only one

    def __str__(self) -> str:
        return f"{self.message} See {self.examples}." if self.examples else self.message


def by_effect(notices: Iterable[Notice]) -> dict[Effect, list[Notice]]:
    """The warnings in groups, of which those that could change the conclusion come first. No group is empty."""
    groups: dict[Effect, list[Notice]] = {effect: [] for effect in Effect}
    for notice in notices:
        groups[notice.kind.effect].append(notice)
    return {effect: group for effect, group in groups.items() if group}


def ranked(notices: Iterable[Notice]) -> list[Notice]:
    return [notice for group in by_effect(notices).values() for notice in group]


class InputError(Exception):
    """The user can mend this. The command prints its problems and exits with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems

    def __reduce__(self) -> tuple[type, tuple[Problem, ...]]:
        return type(self), self.problems  # so that it can come back from another process


@dataclass
class Findings:
    """Errors stop a run. Warnings are printed and stored with its results. Remarks are only printed."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def error(self, file: str, what: str, cure: str, row: int | None = None) -> None:
        self.errors.append(Problem(file, what, cure, row))

    def warn(
        self,
        message: str,
        examples: Iterable[object] = (),
        most: int = 3,
        *,
        kind: Kind = Kind.UNRANKED,
        cohort: str | None = None,
    ) -> None:
        """A warning that is stored with a run needs a `kind`. Without one it is never folded away."""
        if (notice := Notice(message, some_of(examples, most), kind, cohort)) not in self.warnings:
            self.warnings.append(notice)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Add the problems of an InputError to the errors, and go on."""
        try:
            yield
        except InputError as error:
            self.errors.extend(error.problems)

    def distinct_errors(self) -> list[Problem]:
        """A manifest that serves two tasks is read twice, and its faults are listed once."""
        return list(dict.fromkeys(self.errors))

    def raise_errors(self) -> None:
        if self.errors:
            raise InputError(*self.distinct_errors())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Iterable[object], most: int = 3) -> str:
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def one_of(choices: Sequence[str]) -> str:
    return choices[0] if len(choices) == 1 else f"{', '.join(choices[:-1])} or {choices[-1]}"


def listed(problems: Sequence[Problem]) -> str:
    """Every kind of problem, with the first rows of each: a wrong folder must not bury the one other fault."""
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.file, problem.cure), []).append(problem)
    lines = []
    for (file, _), alike in kinds.items():
        lines += [f"Error: {problem}" for problem in alike[:MOST_OF_A_KIND]]
        if rest := alike[MOST_OF_A_KIND:]:
            lines.append(
                f"Error: {file}: {len(rest):,} more like that, "
                f"in rows {some_of((problem.row for problem in rest), 30)}."
            )
    return "\n".join([*lines, f"Stopped by {counted(len(problems), 'problem')}. No results were changed."])
