"""`plan`: how many patients a screening study needs."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from pipeline.config.screening import flag_of
from pipeline.core.problems import InputError, Problem
from pipeline.core.screening_terms import percent, stated_percent
from pipeline.stats.planning import (
    MOST_PLANNED,
    Population,
    patients_for_margin,
    patients_for_minimums,
    patients_for_width,
)

_MAY_BE_0 = ("correlation", "bilateral", "ungradable", "shared_errors")
_MAY_BE_1 = ("correlation", "bilateral")


@dataclass(frozen=True)
class Aims:
    width: float | None
    margin: float | None
    min_sensitivity: float | None
    min_specificity: float | None
    shared_errors: float
    power: float

    @property
    def minimums(self) -> dict[str, float]:
        given = {"sensitivity": self.min_sensitivity, "specificity": self.min_specificity}
        return {name: least for name, least in given.items() if least is not None}


@dataclass(frozen=True)
class Plan:
    patients: int  # to enrol, ungradable ones included
    glaucoma_patients: int  # expected among them
    needed_for: dict[str, int]  # by aim; `patients` is the largest
    assumptions: list[str]

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def __str__(self) -> str:
        return "\n".join(
            [
                f"Enrol {self.patients:,} patients, of whom about {self.glaucoma_patients:,} will have glaucoma.",
                *(f"  {patients:,} for {aim}" for aim, patients in self.needed_for.items()),
                "This assumes:",
                *(f"  {each}" for each in self.assumptions),
            ]
        )


def plan(population: Population, aims: Aims) -> Plan:
    if problems := list(_problems(population, aims)) or list(_unreachable(population, aims)):
        raise InputError(*problems)
    needed, chance = {}, f"with a power of {stated_percent(aims.power)}"
    if aims.width is not None:
        for name, patients in patients_for_width(population, aims.width).items():
            needed[f"a 95% interval of {name} that is {100 * aims.width:.6g} points wide, on average"] = patients
    if aims.minimums:
        goals = " and ".join(f"{name} above {stated_percent(least)}" for name, least in aims.minimums.items())
        needed[f"showing {goals}, {chance}"] = patients_for_minimums(population, aims.minimums, aims.power)
    if aims.margin is not None:
        aim = f"showing sensitivity and specificity non-inferior within {100 * aims.margin:.6g} points, {chance}"
        needed[aim] = patients_for_margin(population, aims.margin, aims.shared_errors, aims.power)
    if (patients := max(needed.values())) >= MOST_PLANNED:
        raise InputError(Problem("plan", f"that takes over {MOST_PLANNED:,} patients", "Ask for less"))
    glaucoma = math.ceil(patients * population.prevalence - 1e-9)
    return Plan(patients, glaucoma, needed, list(_assumptions(population, aims)))


def _problems(population: Population, aims: Aims) -> Iterator[Problem]:
    for key, value in (asdict(population) | asdict(aims)).items():
        ends = [0] * (key in _MAY_BE_0) + [1] * (key in _MAY_BE_1)
        if key != "eyes" and value is not None and not (0 < value < 1 or value in ends):
            cure = f"Give a share {'from' if 0 in ends else 'above'} 0 {'to' if 1 in ends else 'and below'} 1"
            yield Problem(flag_of(key), f"{value:g} is out of range", f"{cure}: 5% is 0.05")
    if population.eyes not in (1, 2):
        yield Problem("--eyes", f"{population.eyes:g} is out of range", "Give 1 or 2")
    if aims.width is None and aims.margin is None and not aims.minimums:
        yield Problem("plan", "it has no aim", "Add --width, --margin, --min-sensitivity or --min-specificity")


def _unreachable(population: Population, aims: Aims) -> Iterator[Problem]:
    for name, least in aims.minimums.items():
        expected, _ = population.rates()[name]
        if least < round(expected, 12):
            continue
        what = f"no study of any size can show {name} above {least:g} when {expected:.4g} is expected"
        fix = f"Give a goal below --{name}"
        if population.ungradable:
            what += (
                f": the primary analysis refers the {stated_percent(population.ungradable)} who are ungradable, "
                f"and {getattr(population, name):g} is the {name} of the rest"
            )
            fix = f"Give a goal below {expected:.4g}"
        yield Problem(flag_of(f"min_{name}"), what, fix)


def _assumptions(population: Population, aims: Aims) -> Iterator[str]:
    sensitivity, specificity, prevalence, bilateral, ungradable = (
        stated_percent(getattr(population, name))
        for name in ("sensitivity", "specificity", "prevalence", "bilateral", "ungradable")
    )
    yield f"a sensitivity of {sensitivity}, a specificity of {specificity}, and glaucoma in {prevalence} of patients"
    if population.eyes == 1:
        yield "one result a patient, as in the figures by patient (--eyes 2 plans those by photograph)"
    else:
        yield (
            f"figures by photograph, one of each eye, with errors correlated at {population.correlation:g} between "
            f"eyes (--correlation) and {bilateral} of glaucoma in both eyes (--bilateral)"
        )
    if population.ungradable:
        rates = " and ".join(f"{name} {percent(rate)}" for name, (rate, _) in population.rates().items())
        yield f"{ungradable} of patients ungradable and referred (--ungradable), which makes {rates}"
    else:
        yield "no patient ungradable (--ungradable)"
    if aims.margin is not None:
        yield (
            "a comparator that is just as good, on the same patients, with errors correlated at "
            f"{aims.shared_errors:g} with the model's (--shared-errors)"
        )
    if aims.margin is not None or aims.minimums:
        yield "one-sided tests at 2.5%"
