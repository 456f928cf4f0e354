"""`plan`: how many patients a screening study needs."""

import json
import math
from collections.abc import Callable, Iterator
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
from pipeline.stats.precision import Estimates, PlannedArchive, implied_auroc, is_narrow, shows_minimums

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
    archive: int | None = None  # If it is given, the patients are those to grade of that many.

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def __str__(self) -> str:
        who = f"Enrol {self.patients:,}" if self.archive is None else f"Grade {self.patients:,} of the {self.archive:,}"
        return "\n".join(
            [
                f"{who} patients, of whom about {self.glaucoma_patients:,} will have glaucoma.",
                *(f"  {patients:,} for {aim}" for aim, patients in self.needed_for.items()),
                "This assumes:",
                *(f"  {assumption}" for assumption in self.assumptions),
            ]
        )


def plan(population: Population, aims: Aims, archive: int | None = None) -> Plan:
    """With the size of an `archive`, the number to grade of it; otherwise the number to enrol and grade."""
    if problems := list(_problems(population, aims)) or list(_unreachable(population, aims)):
        raise InputError(*problems)
    if archive is not None:
        return _plan_sample(population, aims, archive)
    needed, chance = {}, f"with a power of {stated_percent(aims.power)}"
    if aims.width is not None:
        for name, patients in patients_for_width(population, aims.width).items():
            needed[_width_aim(name, aims.width)] = patients
    if aims.minimums:
        needed[_minimums_aim(aims)] = patients_for_minimums(population, aims.minimums, aims.power)
    if aims.margin is not None:
        aim = f"showing sensitivity and specificity non-inferior within {100 * aims.margin:.6g} points, {chance}"
        needed[aim] = patients_for_margin(population, aims.margin, aims.shared_errors, aims.power)
    if (patients := max(needed.values())) >= MOST_PLANNED:
        raise InputError(Problem("plan", f"that takes over {MOST_PLANNED:,} patients", "Ask for less"))
    glaucoma = math.ceil(patients * population.prevalence - 1e-9)
    return Plan(patients, glaucoma, needed, list(_assumptions(population, aims)))


def _plan_sample(population: Population, aims: Aims, size: int) -> Plan:
    if aims.margin is not None or population.eyes != 1:
        what = "it plans widths and minimums by patient, not --margin or --eyes 2"
        raise InputError(Problem("--archive", what, "Leave out one or the other"))
    if population.sensitivity + population.specificity <= 1:
        what = "a model that is no better than chance cannot say whom to grade"
        raise InputError(Problem("--archive", what, "Leave it out, and grade a random sample"))
    archive = PlannedArchive(population, size)
    criteria: dict[str, Callable[[Estimates], bool]] = {}
    if aims.width is not None:
        criteria |= {_width_aim(name, aims.width): is_narrow(name, aims.width) for name in population.rates()}
    if aims.minimums:
        criteria[_minimums_aim(aims)] = shows_minimums(aims.minimums, aims.power)
    needed = {}
    for aim, is_enough in criteria.items():
        if (patients := archive.fewest_to_grade(is_enough)) is None:
            fix = f"Ask for less, or gather at least {max(size + 1, plan(population, aims).patients):,} patients"
            raise InputError(Problem("--archive", f"all {size:,} patients are too few for {aim}", fix))
        needed[aim] = patients
    patients = max(needed.values())
    drawn = (
        f"patients drawn by: fundusgap sample RUN --patients {patients} --prevalence {population.prevalence:g} "
        f"--auroc {min(implied_auroc(population), 0.999):.3g} --out DIR"
    )
    cases = round(float(archive.drawn(patients)[0].sum()))
    return Plan(patients, cases, needed, [*_assumptions(population, aims), drawn], size)


def _width_aim(metric: str, width: float) -> str:
    return f"a 95% interval of {metric} that is {100 * width:.6g} points wide, on average"


def _minimums_aim(aims: Aims) -> str:
    goals = " and ".join(f"{name} above {stated_percent(least)}" for name, least in aims.minimums.items())
    return f"showing {goals}, with a power of {stated_percent(aims.power)}"


def _problems(population: Population, aims: Aims) -> Iterator[Problem]:
    for key, value in (asdict(population) | asdict(aims)).items():
        ends = ([0] if key in _MAY_BE_0 else []) + ([1] if key in _MAY_BE_1 else [])
        if key != "eyes" and value is not None and not (0 < value < 1 or value in ends):
            fix = f"Give a share {'from' if 0 in ends else 'above'} 0 {'to' if 1 in ends else 'and below'} 1"
            yield Problem(flag_of(key), f"{value:g} is out of range", f"{fix}: 5% is 0.05")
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
