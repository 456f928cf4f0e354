"""Cohorts that share patients: those that the study file names, and those whose ids overlap beyond chance."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from scipy.special import pdtrc

from pipeline.config.study_file import Cohort
from pipeline.core.problems import Findings, some_of
from pipeline.study.patient_ids import is_placeholder
from pipeline.study.photographs import Photograph, Use, comparable_id

TIMES_CHANCE = 2
SIGNIFICANT = 0.01
_NUMBER = re.compile(r"\d{1,30}")
_NO_NUMBER = 10**9  # A name recurs by chance as seldom as a long number does.

STUDY_CURE = (
    'say so under either cohort with shares_patients_with = ["NAME"]; if they are not, write shares_patients_with = []'
)


class Place(NamedTuple):
    """Within which patient ids are taken to be unique."""

    cohort: str
    source: str

    def __str__(self) -> str:
        return self.cohort if self.source == self.cohort else f"{self.cohort} ({self.source})"


def join_patient_ids(cohorts: Mapping[str, Cohort], uses: Iterable[Use], photographs: Mapping[str, Photograph]) -> None:
    """Gives cohorts that share patients one scope for their ids, whatever their sources."""
    joined = _joined(cohorts)
    scopes = {
        photographs[use.image_id].source.casefold(): min(joined[use.cohort]) for use in uses if use.cohort in joined
    }
    for photograph in photographs.values():
        photograph.id_scope = scopes.get(photograph.source.casefold())


def is_settled(cohorts: Mapping[str, Cohort], a: Place, b: Place) -> bool:
    """The user has said that the two share patients, or that one of them shares none."""
    shares_none = any(each.cohort in cohorts and cohorts[each.cohort].shares_patients_with == [] for each in (a, b))
    return shares_none or b.cohort in _joined(cohorts).get(a.cohort, ())


def _joined(cohorts: Mapping[str, Cohort]) -> dict[str, set[str]]:
    joined: dict[str, set[str]] = {}
    for name, cohort in cohorts.items():
        if cohort.shares_patients_with:
            together = set().union(*(joined.get(each, {each}) for each in (name, *cohort.shares_patients_with)))
            joined |= dict.fromkeys(together, together)
    return joined


def ids_by_place(uses: Iterable[Use], photographs: Mapping[str, Photograph]) -> dict[Place, set[str]]:
    ids = defaultdict(set)
    for use in uses:
        if patient := photographs[use.image_id].patient:
            ids[Place(use.cohort, photographs[use.image_id].source)].add(patient)
    return ids


@dataclass(frozen=True)
class IdOverlaps:
    """How to report ids that two places share beyond chance: as an error where a model trains on one of them."""

    file: str
    fix: str
    training_cohorts: Collection[str]

    def report(
        self, ids: Mapping[Place, set[str]], settled: Callable[[Place, Place], bool], findings: Findings
    ) -> None:
        """`settled` is true of two places of which the user has said whether they share patients."""
        for a, b, shared in _overlaps(ids):
            if a.source.casefold() == b.source.casefold() or settled(a, b):
                continue
            what = f"{a} and {b} have {len(shared):,} patient ids in common, more than chance numbering explains"
            if a.cohort in self.training_cohorts or b.cohort in self.training_cohorts:
                what += f" ({some_of(sorted(shared))}), so one person may be in both training and test"
                findings.error(self.file, what, f"If they are the same people, {self.fix}")
            else:
                message = f"The cohorts {what}. They are taken for different patients."
                findings.warn(f"{message} If they are the same people, {self.fix}.", sorted(shared))


def _overlaps(ids: Mapping[Place, set[str]]) -> Iterator[tuple[Place, Place, set[str]]]:
    """Two sites that each count up to m, and hold a and b of those numbers, share ab / m of them by chance."""
    numbered = {place: _sparse_numbers(own) for place, own in ids.items()}
    holders = defaultdict(list)
    for place, forms in numbered.items():
        for key in ((form, number) for form, numbers in forms.items() for number in numbers):
            holders[key].append(place)
    for (a, b), count in Counter(pair for own in holders.values() for pair in combinations(own, 2)).items():
        expected = 0.0
        for form in numbered[a].keys() & numbered[b].keys():
            first, second = numbered[a][form], numbered[b][form]
            top = min(first[-1], second[-1])
            expected += bisect_right(first, top) * bisect_right(second, top) / top
        if count > TIMES_CHANCE * expected and pdtrc(count - 1, expected) < SIGNIFICANT:
            theirs = set(map(comparable_id, ids[b]))
            yield a, b, {each for each in ids[a] if comparable_id(each) in theirs}


def _sparse_numbers(ids: Iterable[str]) -> dict[tuple[str, ...], list[int]]:
    """The largest numbers in ids such as `P4812-1`, in order, by the text around them.

    A count with few gaps is left out: any other site's numbers overlap it by chance.
    """
    forms: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for each in {comparable_id(patient) for patient in ids if not is_placeholder(patient)}:
        found = max(_NUMBER.finditer(each), key=lambda number: int(number[0]), default=None)
        form = (each[: found.start()], each[found.end() :]) if found else (each,)
        forms[form].append(int(found[0]) if found else _NO_NUMBER)
    return {form: sorted(numbers) for form, numbers in forms.items() if TIMES_CHANCE * len(numbers) <= max(numbers)}
