"""Cohorts that share patients: those that are known to, and those whose ids overlap beyond chance."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from scipy.special import pdtrc

from pipeline.config.study_file import is_study_file
from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.vocabulary import TEST
from pipeline.core.warning_kinds import Kind
from pipeline.study.groups import Place, cohorts_sharing_patients
from pipeline.study.patient_ids import is_placeholder
from pipeline.study.photographs import comparable_id
from pipeline.study.study import Study

TIMES_CHANCE = 2
SIGNIFICANT = 0.01
MOST_PAIRS = 100  # of cohorts, to warn of
_NUMBER = re.compile(r"\d{1,30}")
_NO_NUMBER = 10**9  # A name recurs by chance as seldom as a long number does.


def warn_of_shared_patients(study: Study, findings: Findings) -> None:
    places = defaultdict(set)
    for use in study.splits:
        places[study.groups[use.image_id]].add((use.task, use.cohort))
    pairs: Counter[tuple[tuple[str, str], ...]] = Counter()
    for used, count in Counter(frozenset(used) for used in places.values() if len(used) > 1).items():
        pairs.update({(a, b): count for a, b in combinations(sorted(used), 2) if a[1] != b[1]})
    for ((task_a, cohort_a), (task_b, cohort_b)), count in sorted(pairs.most_common(MOST_PAIRS)):
        patients = counted(count, "patient")
        if task_a != task_b:
            findings.warn(
                f"Photographs of {patients} serve {task_a} in {cohort_a} and {task_b} in {cohort_b}. "
                "A segmenter may have trained on photographs that a classifier is tested on.",
                kind=Kind.CROPS,
            )
        else:
            reason = ". Each lies in the same split of both, so" if study.trains else ", so"
            findings.warn(
                f"{cohort_a} and {cohort_b} share {patients} for {task_a}{reason} the two cohorts are not independent.",
                kind=Kind.COHORTS_OVERLAP,
            )


def report_overlapping_ids(study: Study, findings: Findings) -> None:
    """An error where a model trains on one of the two cohorts, and otherwise a warning."""
    ids = defaultdict(set, study.earlier_run.patient_ids if study.earlier_run else {})
    for use in study.splits if study.trains else study.uses:
        if patient := study.photographs[use.image_id].patient:
            ids[Place(use.cohort, study.photographs[use.image_id].source)].add(patient)
    cohorts, training, fix = study.file.cohorts, _training_cohorts(study), f"If they are the same people, {_fix(study)}"
    joined = cohorts_sharing_patients(cohorts)
    for a, b, shared in overlaps_beyond_chance(ids):
        stated = [cohorts[place.cohort].shares_patients_with for place in (a, b) if place.cohort in cohorts]
        settled = (
            not stated or [] in stated or b.cohort in joined.get(a.cohort, ())
        )  # by an earlier run, or by the user
        if settled or a.source.casefold() == b.source.casefold():
            continue
        what = f"{a} and {b} have {len(shared):,} patient ids in common, more than chance numbering explains"
        if a.cohort in training or b.cohort in training:
            what += f" ({some_of(sorted(shared))}), so one person may be in both training and test"
            findings.error(str(study.path), what, fix)
        else:
            findings.warn(
                f"The cohorts {what}. They are taken for different patients. {fix}.",
                sorted(shared),
                kind=Kind.COHORTS_OVERLAP,
            )


def _training_cohorts(study: Study) -> set[str]:
    """The cohorts that a model learns from, and for which an overlap must therefore be settled."""
    if study.earlier_run:
        return study.earlier_run.training_cohorts
    if study.trains:
        return {name for name, cohort in study.file.cohorts.items() if not cohort.test_only}
    if study.scores and any(photograph.given_source for photograph in study.photographs.values()):
        return set()  # Sources are a score table's only way to say that the same ids are different people.
    return {use.cohort for use in study.uses if use.given_split not in (None, TEST)}


def _fix(study: Study) -> str:
    if study.scores:
        return "give their rows the same value in a source column; if they are not, different values"
    if study.earlier_run:
        where = "define the new cohort in a study file,"
    elif is_study_file(study.path):
        where = "say so under either cohort"
    else:
        where = "draft a study file with `fundusgap init`, and say so under either cohort"
    return f'{where} with shares_patients_with = ["NAME"]; if they are not, write shares_patients_with = []'


def overlaps_beyond_chance(ids: Mapping[Place, set[str]]) -> Iterator[tuple[Place, Place, set[str]]]:
    """Two sites that each count up to m, and hold a and b of those numbers, share ab / m of them by chance."""
    numbered = {place: _sparse_numbers(of_place) for place, of_place in ids.items()}
    holders = defaultdict(list)
    for place, forms in numbered.items():
        for key in ((form, number) for form, numbers in forms.items() for number in numbers):
            holders[key].append(place)
    for (a, b), count in Counter(pair for places in holders.values() for pair in combinations(places, 2)).items():
        expected = 0.0
        for form in numbered[a].keys() & numbered[b].keys():
            first, second = numbered[a][form], numbered[b][form]
            top = min(first[-1], second[-1])
            expected += bisect_right(first, top) * bisect_right(second, top) / top
        if count > TIMES_CHANCE * expected and pdtrc(count - 1, expected) < SIGNIFICANT:
            theirs = set(map(comparable_id, ids[b]))
            yield a, b, {patient for patient in ids[a] if comparable_id(patient) in theirs}


def _sparse_numbers(ids: Iterable[str]) -> dict[tuple[str, ...], list[int]]:
    """The largest numbers in ids such as `P4812-1`, in order, by the text around them.

    A count with few gaps is left out: any other site's numbers overlap it by chance.
    """
    forms: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for patient in {comparable_id(patient) for patient in ids if not is_placeholder(patient)}:
        found = max(_NUMBER.finditer(patient), key=lambda number: int(number[0]), default=None)
        form = (patient[: found.start()], patient[found.end() :]) if found else (patient,)
        forms[form].append(int(found[0]) if found else _NO_NUMBER)
    return {form: sorted(numbers) for form, numbers in forms.items() if TIMES_CHANCE * len(numbers) <= max(numbers)}
