"""Each patient's probability of being graded: as the user's table states it, or else estimated from the scores."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from pipeline.analysis.sampling import ASSUMPTION, ESTIMATED, STATED
from pipeline.core.arrays import Floats
from pipeline.core.problems import Notice, counted, some_of
from pipeline.core.screening_terms import Unit
from pipeline.core.warning_kinds import Kind
from pipeline.core.wording import threshold_text
from pipeline.stats.verification import ScoreStratum, score_strata
from pipeline.store.tables import Tables, warnings

# Without `stratum`, each probability makes one, if that gives few and large strata.
MOST_STRATA = 20
PATIENTS_IN_A_STRATUM = 20
CLEAR_DEVIATE = 4  # A count that is this many standard deviations from its expectation is no accident.
MANY_PARTLY_LABELLED = 0.1  # a share of the labelled patients


@dataclass(frozen=True)
class Stratum:
    """`members` are patients, or photographs, with the columns of `_patients`, and `weights` are in their order."""

    members: pd.DataFrame
    weights: pd.Series
    population: float
    drawn: int
    fixed_size: bool
    name: str | None = None
    scores: str | None = None


@dataclass(frozen=True)
class Design:
    probabilities: str
    strata: list[Stratum]
    unit: Unit = Unit.PATIENT
    lists_archive: bool = True  # or only the patients who were drawn
    all_stated: bool = False  # whether the patients who were not drawn have a probability too


def derive_sampling(photographs: pd.DataFrame, scores: pd.DataFrame, thresholds: Mapping[str, float | None]) -> Tables:
    """`sampling_strata`, `sampling_weights` and their warnings, for each cohort and split that was sampled.

    `photographs` has the columns cohort, split, image_id, patient_code, labelled, graded, stratum and probability. One
    that is graded but not labelled was found ungradable or a suspect. `scores` has a row for each image id, and a
    column for each model.
    """
    parts, numbered = [], 0
    for (cohort, split), rows in photographs.groupby(["cohort", "split"]):
        place = f"the {split} set of {cohort}"
        design, notes = _design_of(rows, scores, thresholds, cohort, place)
        parts.append(warnings(*notes))
        if design:
            parts += [_tables_of(design, rows, cohort, split, numbered), warnings(*_notes_on(design, cohort, place))]
            numbered += len(design.strata)
    return Tables.joined(parts)


def _design_of(
    rows: pd.DataFrame, scores: pd.DataFrame, thresholds: Mapping[str, float | None], cohort: str, place: str
) -> tuple[Design | None, list[Notice]]:
    if not rows["labelled"].any():
        advice = "so no accuracy is measured there. `fundusgap sample` says which patients are worth grading"
        return None, [Notice(f"No photograph in {place} has a label, {advice}.", "", Kind.MISSING_LABELS, cohort)]
    notes = []
    if (rows["probability"] < 1).any():
        if design := _stated(_patients(rows)):
            return design, []
        message = f"The stated sampling probabilities do not account for all patients in {place}, so they are not used."
        notes.append(Notice(message, kind=Kind.DOUBTFUL_SAMPLING, cohort=cohort))
    if rows["graded"].all():
        return None, notes
    if design := _estimated(rows, scores.reindex(rows["image_id"]).set_axis(rows.index), thresholds):
        return design, notes
    unlabelled = f"{(~rows['graded']).sum():,} of the {counted(len(rows), 'photograph')} in {place}"
    message = (
        f"There is no label for {unlabelled}. The labelled patients' scores do not clearly differ from the others', "
        f"so the figures are those of the labelled photographs, unweighted. {ASSUMPTION}"
    )
    return None, [*notes, Notice(message, kind=Kind.WEIGHTING, cohort=cohort)]


def _patients(rows: pd.DataFrame) -> pd.DataFrame:
    rules = {"graded": "any", "stratum": "first", "probability": "first", "patient_code": "first"}
    return rows.groupby(rows["patient_code"].to_numpy()).agg(rules)


def _stated(patients: pd.DataFrame) -> Design | None:
    """None if the listed patients are clearly more than the probabilities imply."""
    probabilities = patients["probability"]
    is_named = patients.loc[probabilities.notna(), "stratum"].notna().all()
    are_few = probabilities.nunique() <= np.clip(len(patients) / PATIENTS_IN_A_STRATUM, 2, MOST_STRATA)
    keys = patients["stratum"] if is_named else probabilities if are_few else probabilities * 0
    groups = [(key if is_named else None, members) for key, members in patients.groupby(keys)]
    if probabilities.notna().all() and _were_all_candidates(patients, (members for _, members in groups)):
        return Design(STATED, [_stratum_of_candidates(members, name) for name, members in groups], all_stated=True)
    lists_archive = bool(probabilities.isna().any())
    if lists_archive and not all(map(_is_accounted_for, [patients, *(members for _, members in groups)])):
        return None
    are_counted = lists_archive and bool(keys.notna().all())
    strata = [_stratum_of_drawn(members, name, are_counted) for name, members in groups]
    return Design(STATED, strata, lists_archive=lists_archive)


def _were_all_candidates(patients: pd.DataFrame, strata: Iterable[pd.DataFrame]) -> bool:
    """Where every patient has a probability, those with no label were either not drawn or are not graded yet.

    The first holds if the share of patients who are graded follows their probability, and nowhere exceeds it.
    """
    graded, probabilities = patients["graded"].to_numpy(float), patients["probability"].to_numpy()
    if graded.all() or any(_deviation(members) > 0 for members in strata):
        return False
    if not np.ptp(probabilities):
        return _deviation(patients) == 0

    def log_likelihood(chances: Floats) -> float:
        chances = (chances * graded.sum() / chances.sum()).clip(max=0.99)
        return float((xlogy(graded, chances) + xlog1py(1 - graded, -chances)).sum())

    return log_likelihood(probabilities) > log_likelihood(np.ones(len(graded)))


def _deviation(candidates: pd.DataFrame) -> int:
    """1 if clearly more of them are graded than their probabilities imply, −1 if clearly fewer, and else 0."""
    probabilities = candidates["probability"]
    excess = candidates["graded"].sum() - probabilities.sum()
    is_clear = abs(excess) > CLEAR_DEVIATE * np.sqrt(probabilities @ (1 - probabilities)) + 0.5
    return int(np.sign(excess)) if is_clear else 0


def _is_accounted_for(patients: pd.DataFrame) -> bool:
    weights = 1 / patients["probability"].dropna()
    rounding = 0.01 * len(patients)
    return bool(len(patients) - weights.sum() <= CLEAR_DEVIATE * np.sqrt(weights @ (weights - 1)) + rounding)


def _stratum_of_candidates(members: pd.DataFrame, name: str | None) -> Stratum:
    """All of the stratum is listed, each with the probability. If too few are graded so far, they stand for it all."""
    probabilities, graded = members["probability"], int(members["graded"].sum())
    weights, expected = 1 / probabilities, probabilities.sum()
    is_even = probabilities.nunique() == 1
    if not graded or _deviation(members) == 0:
        return Stratum(members, weights, len(members), graded, is_even and abs(graded - expected) <= 1, name)
    weights *= len(members) / weights[members["graded"]].sum()
    return Stratum(members, weights, len(members), max(graded, round(expected)), is_even, name)


def _stratum_of_drawn(members: pd.DataFrame, name: str | None, is_counted: bool) -> Stratum:
    """Only the drawn have a probability. Those who are graded so far stand for all who were drawn."""
    weights = 1 / members["probability"]
    implied, represented = weights.sum(), weights[members["graded"]].sum()
    fixed_size = abs(implied - len(members)) <= weights.max() if is_counted else name is not None
    return Stratum(
        members,
        weights * implied / (represented or 1),
        len(members) if is_counted else implied,
        int(weights.count()),
        bool(fixed_size) and weights.nunique() == 1,
        name,
    )


def _estimated(rows: pd.DataFrame, scores: pd.DataFrame, thresholds: Mapping[str, float | None]) -> Design | None:
    """None where nothing suggests that the scores decided who was graded. A patient's score is their highest."""
    scores = scores.dropna(axis="columns", how="all")
    is_scored = scores.notna().any(axis="columns")
    of_graded_patient = is_scored & rows.groupby("patient_code")["graded"].transform("any")
    partly_labelled = ~rows[of_graded_patient].groupby("patient_code")["graded"].all()
    unit, units = Unit.PATIENT, _patients(rows)
    if partly_labelled.mean() > MANY_PARTLY_LABELLED:
        within_patients = _score_strata(rows[of_graded_patient], scores[of_graded_patient], thresholds)
        unit, units = (Unit.PHOTOGRAPH, rows) if len(within_patients) > 1 else (unit, units)
    if unit == Unit.PATIENT:
        scores = scores.groupby(rows["patient_code"].to_numpy()).max()
        is_scored = scores.notna().any(axis="columns")

    def stratum(members: pd.DataFrame, name: str | None, text: str | None) -> Stratum:
        graded = int(members["graded"].sum())
        weights = pd.Series(len(members) / max(graded, 1), members.index)
        return Stratum(members, weights, len(members), graded, unit == Unit.PATIENT, name, text)

    scored, unscored = units[is_scored], units[~is_scored]
    groups = scored.groupby("stratum") if scored["stratum"].notna().all() else [(None, scored)]
    strata = [
        stratum(members.iloc[found.members], name, _range_text(found, list(scores)))
        for name, members in groups
        for found in _score_strata(members, scores.loc[members.index], thresholds)
    ]
    if len(strata) < 2:
        return None
    if unscored["graded"].any():
        strata.append(stratum(unscored, None, "no score"))
    return Design(ESTIMATED, strata, unit)


def _score_strata(
    units: pd.DataFrame, scores: pd.DataFrame, thresholds: Mapping[str, float | None]
) -> list[ScoreStratum]:
    """The strata of the scores. A unit that a model refused is referred, and so counts as the highest score."""
    values = scores.fillna(np.finfo(float).max).to_numpy(float)
    return score_strata(units["graded"].to_numpy(bool), values, [thresholds[model] for model in scores])


def _range_text(stratum: ScoreStratum, models: list[str]) -> str | None:
    ranges = []
    for model, low, high in zip(models, stratum.lows, stratum.highs, strict=True):
        if low == np.finfo(float).max:
            ranges.append(f"no score from {model}")
            continue
        ends = [f"from {threshold_text(low)}"] if np.isfinite(low) else []
        ends += [f"under {threshold_text(high)}"] if high < np.finfo(float).max else []
        if ends or np.isfinite(high):
            ranges.append(f"{model} {' to '.join(ends) or 'with any score'}")
    return ", and ".join(ranges) or None


def _tables_of(design: Design, rows: pd.DataFrame, cohort: str, split: str, first_number: int) -> Tables:
    strata, of_units = [], []
    for number, stratum in enumerate(design.strata, first_number):
        members, graded = stratum.members, stratum.members[stratum.members["graded"]]
        listed, graded_patients = (some["patient_code"].nunique() for some in (members, graded))
        by_patient = design.unit == Unit.PATIENT
        strata.append(
            {"cohort": cohort, "split": split, "stratum_number": number, "stratum": stratum.name}
            | {"scores": stratum.scores, "probabilities": design.probabilities, "unit": design.unit.value}
            | {"n_patients": round(stratum.population) if by_patient else listed, "n_listed": listed}
            | {"n_drawn": stratum.drawn if by_patient else graded_patients, "n_graded": graded_patients}
            | {"probability": len(graded) / stratum.population, "fixed_size": bool(stratum.fixed_size)}
        )
        of_units.append(pd.DataFrame({"stratum_number": number, "weight": stratum.weights}))
    keys = rows["patient_code"] if design.unit == Unit.PATIENT else rows.index
    placed = pd.concat(of_units).reindex(keys).set_axis(rows.index)
    weights = pd.DataFrame(
        {
            "cohort": cohort,
            "image_id": rows["image_id"],
            "stratum_number": placed["stratum_number"].astype("Int64"),
            "weight": placed["weight"].where(rows["labelled"]),
            "listing_weight": 1.0 if design.lists_archive else 1 / rows["probability"],
        }
    ).astype(object)
    return Tables(sampling_strata=strata, sampling_weights=weights.where(weights.notna(), None).to_dict("records"))


def _notes_on(design: Design, cohort: str, place: str) -> Iterator[Notice]:
    graded = sum(int(stratum.members["graded"].sum()) for stratum in design.strata)
    units = f"{design.unit.value}s"
    if empty := [stratum for stratum in design.strata if not stratum.members["graded"].any()]:
        ranges = some_of(stratum.scores for stratum in empty if stratum.scores)
        who = f"with these scores: {ranges}" if ranges else f"in {len(empty):,} of the strata"
        ungraded = counted(round(sum(stratum.population for stratum in empty)), design.unit.value)
        yield Notice(
            f"In {place}, there is no label for any of the {ungraded} {who}. Glaucoma among them would go unseen, so "
            "sensitivity and the other figures of the whole cohort are not given. Grade a random sample of them, which "
            "`fundusgap sample` draws.",
            some_of(f"stratum {stratum.name}" for stratum in empty if stratum.name),
            kind=Kind.DOUBTFUL_SAMPLING,
            cohort=cohort,
        )
    elif design.probabilities == ESTIMATED:
        listed = sum(len(stratum.members) for stratum in design.strata)
        yield Notice(
            f"In {place}, {graded:,} of {listed:,} {units} are graded, and they differ from the others. Every "
            f"figure is weighted by the chance of being graded, as estimated in {len(design.strata)} strata. "
            f"{ASSUMPTION}",
            kind=Kind.WEIGHTING,
            cohort=cohort,
        )
    if design.all_stated:
        yield Notice(
            f"In {place}, the share of patients with a label follows their sampling probability, so the table is taken "
            "to list everyone, drawn or not. If it lists only drawn patients, add the others with no probability.",
            kind=Kind.WEIGHTING,
            cohort=cohort,
        )
    if design.unit == Unit.PHOTOGRAPH:
        yield Notice(
            f"In {place}, the photographs of one patient were chosen for grading by their scores, so there are no "
            "figures by patient. For those, grade both eyes of each graded patient.",
            kind=Kind.COUNTING_BY_PATIENT,
            cohort=cohort,
        )
    if (drawn := sum(stratum.drawn for stratum in design.strata)) > graded:
        yield Notice(
            f"The results for {place} are interim: {graded:,} of the {drawn:,} drawn patients are graded. They stand "
            "for the rest of their stratum, which assumes that they were graded in a random order.",
            kind=Kind.INTERIM,
            cohort=cohort,
        )
