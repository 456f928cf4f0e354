"""Which patients of an archive are drawn for grading. A patient is drawn whole, with every photograph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.problems import InputError, Problem
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, SUSPECT
from pipeline.stats.design import Sampled
from pipeline.stats.precision import expected_widths
from pipeline.stats.strata import (
    WorkingModel,
    allocate,
    assumed_threshold,
    fewest_drawn,
    priorities,
    stratify,
    variance_contributions,
)
from pipeline.store.samples import Stratum
from pipeline.study.grading.archive import Archive

# How far an earlier label is assumed to move the odds of glaucoma. A patient takes the last that a photograph has.
LIKELIHOOD_RATIOS = {"": 1, NORMAL: 0.3, SUSPECT: 3, GLAUCOMA: 15}
_REFERRED_BY = ("not referred", "referred by some models", "referred")
COHORTS_JOINED_BY = " + "
MOST_MODELS_PREDICTED = 10


class Assessed(NamedTuple):
    """One cohort, by patient."""

    patients: pd.DataFrame  # their `risk`, `variance`, `label`, and `score` where there is one model
    scores: pd.DataFrame  # the highest from each model
    referred: pd.DataFrame  # by each model


def assess_cohort(archive: Archive, cohort: str, working: WorkingModel) -> Assessed:
    rows = archive.photographs[archive.photographs["cohort"] == cohort]
    groups, words = rows["patient_group"].to_numpy(), np.array(list(LIKELIHOOD_RATIOS))
    by_photograph = archive.scores.loc[rows["image_id"]].dropna(axis="columns", how="all")
    scores = by_photograph.groupby(groups).max()
    ungradable = (by_photograph.isna() | rows["gradable"].isin([False]).to_numpy()[:, None]).groupby(groups).any()
    ranks = rows["earlier_label"].map({word: rank for rank, word in enumerate(words)}).fillna(0).astype(int)
    labels = pd.Series(words[ranks.groupby(groups).max()], scores.index)
    risks, referred = [], {}
    for model, column in scores.items():
        values = column.to_numpy(float)
        risks.append(working.risks(values))
        threshold = archive.thresholds[model] if model in archive.thresholds else assumed_threshold(values, risks[-1])
        referred[model] = (values >= threshold) | ungradable[model].to_numpy()
    risk, ratios = np.mean(risks, axis=0), labels.map(LIKELIHOOD_RATIOS).to_numpy(float)
    risk = risk * ratios / (1 - risk + risk * ratios)
    variance = variance_contributions(risk, np.array(list(referred.values())))
    score = scores.iloc[:, 0] if scores.shape[1] == 1 else np.nan
    patients = pd.DataFrame({"risk": risk, "variance": variance, "label": labels, "score": score, "cohort": cohort})
    return Assessed(patients, scores, pd.DataFrame(referred, scores.index))


def assess_patients(archive: Archive, working: WorkingModel) -> pd.DataFrame:
    """A row for each patient. One who is in several cohorts is drawn once, for them all."""
    assessed = (assess_cohort(archive, cohort, working) for cohort in archive.cohorts)
    rows = pd.concat(patients.assign(referred=referred.mean(axis="columns")) for patients, _, referred in assessed)
    in_several = rows.index.duplicated(keep=False)
    merged = rows[in_several].groupby(level=0)
    merged = merged.agg(
        {"risk": "mean", "variance": "sum", "referred": "mean", "cohort": COHORTS_JOINED_BY.join}
        | {"label": lambda labels: max(labels, key=list(LIKELIHOOD_RATIOS).index)}
    )
    rows = pd.concat([rows[~in_several], merged]).sort_index()
    referred_by = (rows["referred"] > 0).astype(int) + (rows["referred"] == 1)
    return rows.assign(referred_by=referred_by, priority=priorities(rows["variance"].to_numpy(float)))


def new_strata(patients: pd.DataFrame, n_drawn: int, seed: int, has_thresholds: bool) -> list[Stratum]:
    """Strata with nobody drawn yet. Referral and the earlier label divide them, so agreements and disagreements are
    apart.
    """
    groups = patients.groupby(["cohort", "label", "referred_by"]).ngroup().to_numpy()
    risks, priority = (patients[column].to_numpy(float) for column in ("risk", "priority"))
    numbers = stratify(groups, risks, priority, n_drawn, patients["cohort"].nunique())
    patients = patients.assign(percentile=patients.groupby("cohort")["risk"].rank(pct=True))
    rng, any_labels = np.random.default_rng(seed_for(seed, "sample")), bool((patients["label"] != "").any())
    return [
        Stratum(
            name=f"{number + 1}: {_definition(members, has_thresholds, any_labels)}",
            cohort=members["cohort"].iloc[0],
            patients=members.index[rng.permutation(len(members))].tolist(),
            drawn=0,
        )
        for number, members in patients.groupby(numbers)
    ]


def _definition(members: pd.DataFrame, has_thresholds: bool, any_labels: bool) -> str:
    first, scores = members.iloc[0], members["score"].dropna()
    parts = [_REFERRED_BY[first["referred_by"]]] if has_thresholds else []
    if any_labels:
        parts.append(f"labelled {first['label']}" if first["label"] else "no label")
    if len(scores):
        parts.append("score " + " to ".join(dict.fromkeys(f"{end:.3g}" for end in (scores.min(), scores.max()))))
    else:
        parts.append(
            f"risk percentile {100 * members['percentile'].min():.0f} to {100 * members['percentile'].max():.0f}"
        )
    return ", ".join(parts)


def with_drawn(strata: Sequence[Stratum], patients: pd.DataFrame, n_drawn: int) -> list[Stratum]:
    """The strata with patients drawn. Patients who are drawn already stay. No grade has a say, so each stratum's sample
    stays a simple random one.
    """
    sizes = np.array([len(stratum.patients) for stratum in strata])
    earlier = np.array([stratum.drawn for stratum in strata])
    if n_drawn < earlier.sum():
        fix = f"Give {earlier.sum():,} or more, or draw a new sample into another folder"
        raise InputError(Problem("--patients", f"{earlier.sum():,} patients are drawn already", fix))
    at_least = np.maximum(earlier, fewest_drawn(sizes))
    if n_drawn < at_least.sum():
        what = f"{n_drawn:,} cannot cover the {len(strata)} strata"
        raise InputError(Problem("--patients", what, f"Give {at_least.sum():,} or more"))
    weights = np.array([patients.loc[stratum.patients, "priority"].sum() for stratum in strata])
    counts = allocate(sizes, weights, n_drawn, at_least)
    return [stratum.model_copy(update={"drawn": int(count)}) for stratum, count in zip(strata, counts, strict=True)]


def listing_order(earlier: Sequence[Stratum], strata: Sequence[Stratum], seed: int) -> list[str]:
    """The newly drawn patients, in a random order in which any first part has about its share of each stratum."""
    rng = np.random.default_rng(seed_for(seed, "listing", str(sum(stratum.drawn for stratum in strata))))
    places: dict[str, float] = {}
    for before, stratum in zip(earlier, strata, strict=True):
        new = stratum.patients[before.drawn : stratum.drawn]
        places |= dict(zip(new, (np.arange(len(new)) + rng.random(len(new))) / max(1, len(new)), strict=True))
    return sorted(places, key=places.__getitem__)


def expected_precision(archive: Archive, strata: Sequence[Stratum], working: WorkingModel) -> Iterator[Row]:
    """For each cohort and model: the patients with glaucoma that grading should find, and the intervals' widths."""
    for cohort in archive.cohorts:
        patients, scores, referred = assess_cohort(archive, cohort, working)
        of_cohort = [stratum for stratum in strata if stratum.patients[0] in patients.index]
        drawn = [patient for stratum in of_cohort for patient in stratum.patients[: stratum.drawn]]
        codes = np.repeat(np.arange(len(of_cohort)), [stratum.drawn for stratum in of_cohort])
        sizes = np.array([len(stratum.patients) for stratum in of_cohort])
        design, risks = Sampled.stratified(np.arange(len(drawn)), codes, sizes), patients.loc[drawn, "risk"].to_numpy()
        for model in scores.columns[:MOST_MODELS_PREDICTED]:
            widths = expected_widths(
                risks, scores.loc[drawn, model].to_numpy(float), referred.loc[drawn, model].to_numpy(bool), design
            )
            assumed = {"assumed_prevalence": working.prevalence, "assumed_auroc": working.auroc}
            yield {"cohort": cohort, "model": model, **assumed, "glaucoma_patients": risks.sum(), **widths}
