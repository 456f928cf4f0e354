"""The screening intervals, verdicts and plans, in simulation."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import fundusgap
from benchmarks.timing import Tables
from benchmarks.two_eyes import Clinic, Eyes
from pipeline.core.arrays import Flags
from pipeline.core.screening_terms import GoalVerdict, Handling, Outcome, Unit
from pipeline.core.seeds import seed_for
from pipeline.stats.comparisons import correlated
from pipeline.stats.goals import Contrast, alone, between_cohorts, judge, paired
from pipeline.stats.screening import Referrals

DRAWS = 3000
VERDICT_DRAWS = 10_000
STATED_PREVALENCE = 0.03
THRESHOLD_PROBABILITY = 0.1
CLINICS = [Clinic(size, share, ungradable=0.05) for share, size in product((0.03, 0.1, 0.4), (300, 1000))]
AT_MARGIN = [
    (Clinic(size, share, sensitivity=rate), margin)
    for (size, share), rate, margin in product(((1000, 0.03), (300, 0.1), (300, 0.4)), (0.8, 0.95), (0.05, 0.1))
]
_USUAL = {"sensitivity": 0.85, "specificity": 0.9}
PLANS: list[dict[str, Any]] = [
    _USUAL | {"prevalence": 0.05, "width": 0.1},
    {"sensitivity": 0.95, "specificity": 0.8, "prevalence": 0.3, "width": 0.2},
    _USUAL | {"prevalence": 0.03, "width": 0.2, "eyes": 2, "correlation": 0.6, "ungradable": 0.15},
    _USUAL | {"prevalence": 0.4, "width": 0.1, "eyes": 2, "correlation": 0.2, "bilateral": 1},
    _USUAL | {"prevalence": 0.1, "margin": 0.1},
    _USUAL | {"prevalence": 0.4, "margin": 0.05, "shared_errors": 0.5, "power": 0.9},
    _USUAL | {"prevalence": 0.1, "margin": 0.1, "eyes": 2, "correlation": 0.6, "ungradable": 0.15},
    _USUAL | {"prevalence": 0.1, "min_sensitivity": 0.75, "min_specificity": 0.85},
    _USUAL | {"prevalence": 0.3, "min_sensitivity": 0.75, "eyes": 2, "ungradable": 0.1},
]


def measure(study: Path | None) -> Tables:
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        covered = list(pool.map(coverage, CLINICS))
        passed = list(pool.map(false_passes, *zip(*AT_MARGIN, strict=True)))
        reached = list(pool.map(planned_study, PLANS))
    return {
        "Screening: coverage in percent, lowest and highest by unit and handling": [
            {"interval": name}
            | {
                f"{each.prevalence:.0%} of {each.patients}": f"{min(shares[name]):.1f} to {max(shares[name]):.1f}"
                for each, shares in zip(CLINICS, covered, strict=True)
            }
            for name in covered[0]
        ],
        "False verdicts of met, in percent, with the truth at the margin": [
            {
                "patients": each.patients,
                "prevalence": each.prevalence,
                "sensitivity": each.sensitivity,
                "margin": margin,
            }
            | {name: round(100 * share, 1) for name, share in shares.items()}
            for (each, margin), shares in zip(AT_MARGIN, passed, strict=True)
        ],
        "Studies of the planned size": [
            {"plan": ", ".join(f"{key} {value}" for key, value in options.items())} | found
            for options, found in zip(PLANS, reached, strict=True)
        ],
    }


def coverage(clinic: Clinic, draws: int = DRAWS) -> dict[str, list[float]]:
    """In percent, for each unit and handling, among the draws that gave an interval."""
    random = _random(clinic)
    held: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(draws):
        eyes, elsewhere = clinic.draw(random), clinic.draw(random)
        reader = _recalled(eyes, clinic, random)
        for way in ((Unit.PATIENT, Handling.REFERRED), (Unit.PHOTOGRAPH, Handling.LEFT_OUT)):
            for name, found, truth in _intervals(clinic, eyes, reader, elsewhere, *way):
                if found.ci_low is not None:
                    held[name][way].append(found.ci_low <= truth <= found.ci_high)
    return {name: [100 * float(np.mean(hits)) for hits in ways.values()] for name, ways in held.items()}


def _intervals(
    clinic: Clinic, eyes: Eyes, reader: Eyes, elsewhere: Eyes, unit: Unit, handling: Handling
) -> Iterator[tuple[str, Any, float]]:
    own, sensitivity, specificity = clinic.truth(unit, handling)
    ours = eyes.referrals(unit, handling)
    yield "sensitivity", ours.sensitivity.estimate, sensitivity
    yield "specificity", ours.specificity.estimate, specificity
    for kind, stated, share in (("stated", STATED_PREVALENCE, STATED_PREVALENCE), ("sample's", None, own)):
        found, false = share * sensitivity, (1 - share) * (1 - specificity)
        truths = {"ppv": found / (found + false), "npv": (1 - share - false) / (1 - found - false)}
        metrics = ours.metrics(stated)
        for name, truth in (truths | {"referred": found + false}).items():
            yield f"{name}, {kind} prevalence", metrics[name], truth
        yield f"missed, {kind} prevalence", ours.outcome(Outcome.FALSE_NEGATIVE, stated), share - found
        benefit = found - false * THRESHOLD_PROBABILITY / (1 - THRESHOLD_PROBABILITY)
        yield f"net benefit, {kind} prevalence", ours.net_benefit(THRESHOLD_PROBABILITY, stated), benefit
    marked = replace(eyes, called=eyes.ungradable).referrals(unit)
    rate = clinic.ungradable if unit == Unit.PHOTOGRAPH else 1 - (1 - clinic.ungradable) ** 2
    yield "ungradable rate", marked.share(marked.referred).estimate, rate
    # By photograph, the two subgroups are the right and left eyes of the same patients.
    right = np.where(ours.glaucoma, ours.referred, 1 - ours.referred)
    first = np.arange(len(ours.glaucoma)) % 2 == 0
    theirs, away = reader.referrals(unit, handling), elsewhere.referrals(unit, handling)
    for metric, among in (("sensitivity", ours.glaucoma), ("specificity", ~ours.glaucoma)):
        yield f"{metric} between subgroups", correlated(*(ours.share(right, among & g) for g in (first, ~first))), 0
        yield f"{metric} against a reader", judge(_paired(ours, theirs, among), 0, 1), 0
        yield (
            f"{metric} against its own cohort",
            judge(between_cohorts(getattr(ours, metric), getattr(away, metric)), 0, 1),
            0,
        )


def false_passes(clinic: Clinic, margin: float, draws: int = VERDICT_DRAWS) -> dict[str, float]:
    """Of sensitivity alone, which is the most that a goal of both rates can pass. `clinic` is the comparator's."""
    random, worse = _random((clinic, margin)), replace(clinic, sensitivity=clinic.sensitivity - margin)
    passes: dict[str, int] = defaultdict(int)
    for _ in range(draws):
        theirs = clinic.draw(random)
        ours, away = _recalled(theirs, worse, random), worse.draw(random)
        # This model misses all that the comparator does, and some more: the case that a Wald interval fails.
        lapses = clinic.draws(random) < margin / clinic.sensitivity
        nested = replace(theirs, called=theirs.called & ~lapses)
        for name, counted in (("one eye", _first_eyes), ("two eyes", lambda eyes: eyes.referrals(Unit.PHOTOGRAPH))):
            comparator, model = counted(theirs), counted(ours)
            goals = {
                "paired": (_paired(model, comparator, model.glaucoma), -margin),
                "nested": (_paired(counted(nested), comparator, model.glaucoma), -margin),
                "own cohort": (between_cohorts(counted(away).sensitivity, comparator.sensitivity), -margin),
                "minimum": (alone(model.sensitivity), worse.sensitivity),
            }
            for goal, (contrast, bound) in goals.items():
                passes[f"{goal}, {name}"] += _is_met(contrast, bound)
    return {name: times / draws for name, times in passes.items()}


def planned_study(options: dict[str, Any], draws: int = DRAWS) -> dict[str, float]:
    """The mean width of the wider interval, or the power, beside what was asked for."""
    asked = {
        "eyes": 1,
        "correlation": 0.5,
        "bilateral": 0.5,
        "ungradable": 0,
        "shared_errors": 0,
        "power": 0.8,
    } | options
    random, patients = _random(options), fundusgap.plan(**options).patients
    facts = {key: asked[key] for key in ("prevalence", "sensitivity", "specificity", "correlation", "bilateral")}
    counted = _first_eyes if asked["eyes"] == 1 else lambda eyes: eyes.referrals(Unit.PHOTOGRAPH)
    results = []
    for _ in range(draws):
        clinic = Clinic(patients, **facts)
        eyes = replace(clinic.draw(random), ungradable=np.repeat(random.random(patients) < asked["ungradable"], 2))
        ours = counted(eyes)
        rates = {"sensitivity": ours.sensitivity, "specificity": ours.specificity}
        if "width" in asked:
            results.append([high - low for each in rates.values() for low, high in [each.limits(1.959964)]])
        elif "margin" in asked:
            theirs = counted(_recalled(eyes, clinic, random, asked["shared_errors"]))
            contrasts = (_paired(ours, theirs, among) for among in (ours.glaucoma, ~ours.glaucoma))
            results.append([all(_is_met(each, -asked["margin"]) for each in contrasts)])
        else:
            results.append([all(_is_met(alone(rates[k]), asked[f"min_{k}"]) for k in rates if f"min_{k}" in asked)])
    aim = asked.get("width", asked["power"])
    return {"patients": patients, "asked": aim, "reached": round(float(np.mean(results, axis=0).max()), 3)}


def _recalled(eyes: Eyes, clinic: Clinic, random: np.random.Generator, shared: float = 0) -> Eyes:
    """By another caller with `clinic`'s rates, who repeats the first one's calls on a `shared` part of the patients."""
    right = clinic.draws(random) < np.where(eyes.glaucoma, clinic.sensitivity, clinic.specificity)
    repeated = (random.random(clinic.patients) < shared)[eyes.patients]
    return replace(eyes, called=np.where(repeated, eyes.called, right == eyes.glaucoma))


def _first_eyes(eyes: Eyes) -> Referrals:
    size = len(eyes.glaucoma) // 2
    return Referrals.of_photographs(
        eyes.glaucoma[::2], (eyes.called | eyes.ungradable)[::2], np.arange(size), np.ones(size, bool)
    )


def _paired(ours: Referrals, theirs: Referrals, among: Flags) -> Contrast | str:
    """With one photograph an eye, every referral is certain."""
    return paired(ours, theirs, replace(ours, referred=np.maximum(ours.referred, theirs.referred)), among)


def _is_met(contrast: Contrast | str, bound: float) -> bool:
    return judge(contrast, bound, 1).verdict == GoalVerdict.MET


def _random(job: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(0, repr(job)))
