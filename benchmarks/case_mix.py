"""Case mix: how often it is named where its truth is known, and how often the intervals of a gap's parts hold."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import Tables as Results
from pipeline.analysis.inputs import Inputs
from pipeline.analysis.model_metrics import measure_classifiers
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.case_mix import compare_distances, verdict_on
from pipeline.analysis.why.explain import explain
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, NORMAL, SIGNIFICANT, TEST, Cause, Verdict
from pipeline.stats.design import drawn_independently
from pipeline.stats.estimate import Difference
from pipeline.stats.matching import Factor, TwoCohorts, split_gap
from pipeline.store.tables import Tables

QUALITY = ["sharpness", "exposure", "contrast"]
OTHER_MEASURES = ["redness", "blueness", "field_of_view"]
PATIENTS, POPULATION = 150, 30_000
REPEATS, ANALYSES = 300, 100  # A whole analysis takes far longer.


@dataclass(frozen=True)
class Cohort:
    """Patients with two eyes of one label. The model sees the true cup, and one other sign, through noise."""

    cups: float = 0.2  # by how much the true ratio is larger with glaucoma
    offset: float = 0  # that the camera adds to every measured ratio
    stretch: float = 1  # by which the camera multiplies them
    error: float = 0.03  # of a measured ratio
    sharpness: float = 0  # in standard deviations; a blurred photograph's score is noisier
    other_sign: float = 1  # what glaucoma adds to the logit, whatever its cup

    def draw(self, patients: int, random: np.random.Generator, prevalence: float = 0.4) -> pd.DataFrame:
        patient = np.arange(2 * patients) // 2

        def noise() -> np.ndarray:
            return (random.normal(size=patients)[patient] + random.normal(size=len(patient))) / np.sqrt(2)

        glaucoma = patient < prevalence * patients
        cup = 0.45 + self.cups * glaucoma + 0.07 * noise()
        rows = pd.DataFrame({name: noise() for name in QUALITY + OTHER_MEASURES})
        rows["sharpness"] += self.sharpness
        logit = 15 * (cup - 0.58) + self.other_sign * glaucoma + noise() * np.exp(-0.5 * rows["sharpness"])
        ratio = 0.45 + self.offset + self.stretch * (cup - 0.45 + self.error * random.normal(size=len(cup)))
        return rows.assign(patient=patient, glaucoma=glaucoma, ratio=ratio, score=expit(logit))


OTHER_COHORTS = {
    "alike in all": Cohort(),
    "glaucomatous cups smaller by 0.10": Cohort(cups=0.1),
    "glaucomatous cups smaller by 0.05": Cohort(cups=0.15),
    "every ratio 0.09 higher": Cohort(offset=0.09),
    "every ratio shrunk by 30%": Cohort(stretch=0.7),
    "ratios three times as noisy": Cohort(error=0.09),
}
ALL_THREE_CAUSES = Cohort(cups=0.13, offset=0.05, sharpness=-1, other_sign=0)


def measure(study: Path | None) -> Results:
    return {
        f"Case mix is named, in percent, with {PATIENTS} patients in each cohort": [
            {"the other cohort": name} | naming(other, PATIENTS, REPEATS) for name, other in OTHER_COHORTS.items()
        ],
        "Cohorts that are alike in all": [{"any cause is named, in percent": any_cause_named(PATIENTS, ANALYSES)}],
        "95% intervals that hold the true part, in percent": [
            {"patients": patients, "sampled": sampled} | coverage(ALL_THREE_CAUSES, patients, REPEATS, sampled)
            for patients, sampled in ((50, False), (200, False), (500, True))
        ],
    }


def draw_both(other: Cohort, patients: int, random: np.random.Generator) -> pd.DataFrame:
    own_rows, other_rows = Cohort().draw(patients, random), other.draw(patients, random)
    other_rows["patient"] += patients
    return pd.concat([own_rows.assign(cohort="own"), other_rows.assign(cohort="other")], ignore_index=True)


def as_tables(photographs: pd.DataFrame) -> Tables:
    """The observations of a run that tested the model m, which was trained on the cohort own."""
    rows = photographs.assign(
        image_id=photographs.index.astype(str),
        label=np.where(photographs["glaucoma"], GLAUCOMA, NORMAL),
        patient_group=photographs["patient"].astype(str),
        source="simulated",
        task=CLASSIFICATION,
        split=TEST,
        model="m",
    )
    columns = {
        "images": ["source", "label", "patient_group", *rows.columns.intersection(["sampling_probability"])],
        "splits": ["task", "cohort", "split"],
        "predictions": ["model", "score"],
        "quality": QUALITY + OTHER_MEASURES,
        "cup_ratios": ["ratio"],
    }
    return Tables(
        cohorts=({"cohort": name, "labels_from_readers": False} for name in rows["cohort"].unique()),
        models=[{"task": CLASSIFICATION, "model": "m", "trained_on": ["own"], "probabilities": True}],
        **{table: rows[["image_id", *names]].to_dict("records") for table, names in columns.items()},
    )


def naming(other: Cohort, patients: int, repeats: int) -> dict[str, int]:
    """Holm's adjustment depends on the other causes, so the rate lies between these two."""
    random, counts = np.random.default_rng(0), Counter[str]()
    for _ in range(repeats):
        rows = draw_both(other, patients, random)
        glaucoma, ratios, numbers = (rows[name].to_numpy() for name in ("glaucoma", "ratio", "patient"))
        in_own = numbers < patients
        distance, standardised = compare_distances(
            *((glaucoma[side], ratios[side], numbers[side]) for side in (in_own, ~in_own))
        )
        differs = verdict_on(distance, standardised) == Verdict.DIFFERS
        counts.update(
            {"at least": differs and distance["p_value"] < SIGNIFICANT / (len(Cause) - 1), "at most": differs}
        )
    return {bound: round(100 * count / repeats) for bound, count in counts.items()}


def any_cause_named(patients: int, repeats: int) -> int:
    """Of cohorts that are alike in all, in percent."""
    random, named = np.random.default_rng(0), 0
    for _ in range(repeats):
        run = Inputs(Observations(as_tables(draw_both(Cohort(), patients, random))), Progress(quiet=True), None)
        run.results += measure_classifiers(run.observed, run.scored, {}, run.progress)  # Why needs no other statistic.
        causes = [row for row in explain(run.evidence)["causes"] if row["cause"] != Cause.RANKING]
        named += any(row["verdict"] in (Verdict.COSTS, Verdict.DIFFERS) for row in causes)
    return round(100 * named / repeats)


def parts_of(rows: pd.DataFrame) -> dict[str, Difference] | None:
    patients = drawn_independently(rows["patient"].to_numpy(), rows.get("sampling_probability", np.ones(len(rows))))
    in_own = (rows["cohort"] == "own").to_numpy()
    cohorts = TwoCohorts(rows["glaucoma"].to_numpy(), rows["score"].to_numpy(), patients, in_own)
    factors = {"case mix": Factor(rows[["ratio"]].to_numpy(), True), "quality": Factor(rows[QUALITY].to_numpy())}
    return None if (split := split_gap(cohorts, factors)) is None else split.parts | {"rest": split.rest.gap}


def graded_by_score(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Every patient with a score of 0.5 or more is graded, and a fifth of the rest."""
    chance = np.where(rows.groupby("patient")["score"].transform("max") >= 0.5, 1, 0.2)
    drawn = random.random(rows["patient"].max() + 1)[rows["patient"]] < chance
    return rows.assign(sampling_probability=chance)[drawn]


def coverage(other: Cohort, patients: int, repeats: int, sampled: bool = False) -> dict[str, int]:
    """The true parts are those of a very large draw."""
    random = np.random.default_rng(0)

    def draw(size: int) -> dict[str, Difference] | None:
        rows = draw_both(other, size, random)
        return parts_of(graded_by_score(rows, random) if sampled else rows)

    truth, counts = draw(POPULATION), Counter[str]()
    assert truth is not None
    splits = [parts for parts in (draw(patients) for _ in range(repeats)) if parts and parts["rest"].ci_low is not None]
    for parts in splits:
        counts.update({name: _holds(part, truth[name].difference) for name, part in parts.items()})
    held = {name: round(100 * count / len(splits)) for name, count in counts.items()}
    return {"split": round(100 * len(splits) / repeats)} | held


def _holds(part: Difference, truth: float | None) -> bool:
    return part.ci_low is not None and part.ci_high is not None and part.ci_low <= (truth or 0) <= part.ci_high
