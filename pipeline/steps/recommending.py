"""Which remedy to recommend for a model on another cohort, if any. No test photograph has a say."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, VALIDATION
from pipeline.remedies import Needs
from pipeline.stats.blends import QUANTILES
from pipeline.stats.design import drawn_independently, weighted_quantiles
from pipeline.stats.estimate import count
from pipeline.stats.selection import choose, simultaneous_gains
from pipeline.steps.prediction import Predictions, glaucoma_of, logits_of
from pipeline.store.tables import Tables
from pipeline.study.study import Study

Advice = dict[tuple[str, str], str]  # the remedied model, by parent and target cohort


def choose_remedies(
    study: Study, fold: int, rows: Sequence[Row], predictions: Mapping[str, Predictions], with_ratio: Collection[str]
) -> Tables:
    """`rows` of `remedies`, with the evidence for each, the choices of one fold, and the quantiles of the scores.

    The evidence is on all of the target's photographs that are neither tested nor of a patient that the parent
    trained on. A remedy that trains on the target's labels is no candidate. `with_ratio` are the models that use the
    cup-to-disc ratio.
    """
    candidates: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in (row for row in rows if row["needs"] != Needs.LABELS):
        candidates[row["parent"], row["target_cohort"]].append(row["model"])
    evidence, choices, quantiles = {}, [], []
    for (parent, target), names in candidates.items():
        local = study.members(CLASSIFICATION, [target], (TRAIN, VALIDATION))
        if not (local := [member for member in local if not study.classifier_trained_on(parent, member.id)]):
            continue
        numbers = pd.factorize(np.array([study.groups[photograph.id] for photograph in local]), sort=True)[0]
        patients = drawn_independently(numbers, (photograph.sampling_probability for photograph in local))
        logits = {name: logits_of(predictions[name], local) for name in names}
        glaucoma, parent_logits = glaucoma_of(local), logits_of(predictions[parent], local)
        gains = simultaneous_gains(glaucoma, patients, parent_logits, logits)
        choice = choose(glaucoma, patients, parent_logits, gains, with_ratio)
        choices.append({"parent": parent, "target_cohort": target, "fold": fold} | choice._asdict())
        for name in (parent, *names):
            scores = weighted_quantiles(
                np.array([predictions[name][photograph.id].score for photograph in local]), QUANTILES, patients
            )
            quantiles.append({"model": name, "target_cohort": target, "fold": fold, "quantiles": scores.tolist()})
        for name, gain in gains.items():
            interval = {"selection_ci_low": gain.ci_low, "selection_ci_high": gain.ci_high}
            evidence[name, target] = interval | {
                "selection_gain": gain.difference,
                "selection_patients": count(patients),
            }
    return Tables(
        remedies=({**row, **evidence.get((row["model"], row["target_cohort"]), {})} for row in rows),
        remedy_choices=choices,
        score_quantiles=quantiles,
    )


def recommended(choices: Iterable[Row]) -> Advice:
    """Where most folds chose a remedy, the one that was chosen most often."""
    chosen = defaultdict(list)
    for row in choices:
        chosen[row["parent"], row["target_cohort"]].append(row["model"])
    return {
        place: Counter(filter(None, choices)).most_common(1)[0][0]
        for place, choices in chosen.items()
        if choices.count(None) < len(choices) / 2
    }


def with_recommendation(rows: Iterable[Row], advice: Advice) -> Iterator[Row]:
    return ({**row, "recommended": advice.get((row["parent"], row["target_cohort"])) == row["model"]} for row in rows)
