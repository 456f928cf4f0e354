"""What a reader must know about a model's scores, whichever command gave them."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline.analysis.observations import Observations, Samples
from pipeline.core.problems import Notice, counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Kind
from pipeline.core.wording import below_chance, is_below_chance, number
from pipeline.stats.design import (
    lacking,
)
from pipeline.store.tables import Tables, warnings

LEAST_TIE_COST = 0.0005  # of AUROC, which is shown to three decimals


def score_cautions(observed: Observations, samples: Samples, classified: Tables) -> Tables:
    """Warnings that each analysis of a run derives anew. `classified` has the classifiers' metrics."""
    return (
        warnings(*_below_chance(observed, classified))
        + warnings(*_seen_in_training(observed), kind=Kind.LEFT_OUT)
        + warnings(*_ties(observed, samples), kind=Kind.TIED_SCORES)
    )


def _below_chance(observed: Observations, classified: Tables) -> Iterator[Notice]:
    rows = [row for row in classified["metrics"] if is_below_chance(row) and row["model"] not in observed.parents]
    if rows:
        lowest, *others = sorted(rows, key=lambda row: row["value"])
        places = [f"{row['model']} on {row['test_cohort']}" for row in others]
        message = below_chance(lowest) + (f" The same holds for {some_of(places, 6)}." if others else "")
        cohort = lowest["test_cohort"] if len({row["test_cohort"] for row in rows}) == 1 else None
        yield Notice(message, kind=Kind.BELOW_CHANCE, cohort=cohort)


def _seen_in_training(observed: Observations) -> Iterator[str]:
    if (seen := observed.frame("seen_in_training")).empty:
        return
    rows = seen.merge(observed.frame("splits")).merge(observed.frame("images")[["image_id", "patient_group"]])
    models = defaultdict(list)
    for (task, cohort, model), of_model in rows.groupby(["task", "cohort", "model"], sort=False):
        models[task, cohort, len(of_model), of_model["patient_group"].nunique()].append(model)
    for (task, cohort, photographs, patients), names in models.items():
        kind = "classifier" if task == CLASSIFICATION else "segmenter"
        yield (
            f"Left out of the results of the {kind}{'s' if names[1:] else ''} {some_of(names, 6)} on {cohort}: "
            f"{counted(photographs, 'photograph')} of {counted(patients, 'patient')} seen in training or validation."
        )


def _ties(observed: Observations, samples: Samples) -> Iterator[str]:
    """A tied pair of a glaucoma and a normal photograph counts a half. Untied, it could count 0 or 1."""
    for (model, cohort), sample in samples.items():
        glaucoma, scores = sample.glaucoma, sample.scores
        if model not in observed.probabilities or model in observed.parents or glaucoma.all() or not glaucoma.any():
            continue
        if lacking(sample.patients):
            continue
        cases, controls = (sample.weights * label / (sample.weights @ label) for label in (glaucoma, ~glaucoma))
        tied = sum(cases[scores == end].sum() * controls[scores == end].sum() for end in (0, 1))
        if tied / 2 >= LEAST_TIE_COST:
            stuck = int(((scores == 0) | (scores == 1)).sum())
            yield (
                f"{counted(stuck, 'score')} of {model} on {cohort} are exactly 0 or 1, which ties {tied:.1%} of the "
                f"pairs of a glaucoma and a normal photograph. Each tie counts a half, so they cost its AUROC up to "
                f"{number(tied / 2)}. Logits or unrounded scores would not tie."
            )
