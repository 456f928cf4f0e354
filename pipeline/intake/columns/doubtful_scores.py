"""Scores that are likely no measure of glaucoma: codes for a failure, and the confidence in a predicted class."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pipeline.core.arrays import Floats
from pipeline.core.problems import Findings, counted, one_of
from pipeline.core.vocabulary import GLAUCOMA
from pipeline.stats.auroc import placements
from pipeline.tables.cells import MISSING_WORDS

FEWEST_OTHER_VALUES = 3  # to tell a scale by
FEWEST_WITHOUT_A_CLASS = 20  # scores, for none under 0.5 to be suspicious by itself
MOST_CLASSES = 5
LEAST_USEFUL_AUROC = 0.7
_FAR_CODES = (9.9, 9.99, 99, 99.9, 99.99, 255, 999, 999.9, 1000, 9999, 65535, 99999, 999999)  # of either sign
_PREDICTED_CLASS = re.compile(
    r"pred|class|call|decision|result|output|verdict|argmax|top_?1|y_?hat|(^|_)ai(_|$)|model_"
)
_OR_TRUST = "If the scores are right as they are, add --trust-scores"


def failure_codes(scores: Floats) -> list[float]:
    """The values that stand apart from the scale of the other scores, as -1 among ratios or -999 among logits does."""
    values = np.unique(scores[~np.isnan(scores)])
    whole = values == np.round(values)
    whole_scale_below_0 = whole.all() and {-2, -1} <= set(values)
    far_codes = np.isin(np.abs(values), _FAR_CODES)
    # From the narrowest scale that the others could be on to the widest: probabilities, positive numbers, any.
    candidates = far_codes | whole & ((values < 0) | (values > 1)), far_codes | whole & (values < 0), far_codes
    for is_code in [far_codes] if whole_scale_below_0 else candidates:
        codes, others = values[is_code], values[~is_code]
        if not 0 < len(codes) <= 3 or len(others) < FEWEST_OTHER_VALUES:
            continue
        low, high = others[0], others[-1]
        beside_probabilities = low >= 0 and high <= 1
        far = (codes < low - (high - low)) | (codes > high + (high - low))
        if (apart := beside_probabilities | ((codes < 0) & (low >= 0)) | (far & far_codes[is_code])).any():
            return list(map(float, codes[apart]))
    return []


def failure_codes_in_words(model: str, scores: Floats) -> str | None:
    """What is wrong with a model's scores, if some are codes for a failure."""
    if not (codes := failure_codes(scores)):
        return None
    coded = np.isin(scores, codes)
    others = scores[~coded & ~np.isnan(scores)]
    return (
        f"{model} has {counted(int(coded.sum()), 'score')} of {one_of([f'{code:g}' for code in codes])}, the usual "
        f"mark of a failed measurement, while its other {len(others):,} lie between {others.min():.3g} and "
        f"{others.max():.3g}"
    )


def refuse_doubtful_scores(file: str, rows: pd.DataFrame, others: Mapping[str, list[str]], findings: Findings) -> None:
    """`rows` has row, model, label and score, and `others` are the table's other columns."""
    classes = {name: np.array(cells, object) for name, cells in others.items() if _PREDICTED_CLASS.search(name)}
    by_model = dict(list(rows.dropna(subset="score").groupby("model", sort=False)))
    # One model among several may just refer everyone, as can happen on a new camera.
    all_high = all(_as_shares(of_model["score"]).min() >= 0.5 for of_model in by_model.values())
    for model, of_model in by_model.items():
        scores = of_model["score"].to_numpy()
        if what := failure_codes_in_words(model, scores):
            fix = f"Write ungradable in place of that mark, so that those photographs are referred. {_OR_TRUST}"
            findings.error(file, what, fix, int(of_model["row"][np.isin(scores, failure_codes(scores))].iloc[0]))
            continue
        shares = _as_shares(of_model["score"])
        beside = [name for name, cells in classes.items() if _is_confidence_in(cells[of_model.index], shares)]
        if shares.max() <= 1 and (beside or (all_high and _is_high_and_uninformative(of_model["label"], shares))):
            sign = f", whatever the column {beside[0]} says" if beside else ""
            what = (
                f"the score of {model} may not be the probability of glaucoma, but its confidence in the class that it "
                f"predicts: none is under {scores.min():.3g}{sign}"
            )
            fix = f"Give the probability of glaucoma, which is 1 - score where it predicts normal. {_OR_TRUST}"
            findings.error(file, what, fix)


def _as_shares(scores: pd.Series) -> pd.Series:
    return scores / 100 if scores.max() > 1 else scores


def _is_confidence_in(classes: np.ndarray, shares: pd.Series) -> bool:
    """The confidence in the likeliest of k classes is never under 1 / k, and no threshold on it gives the class."""
    stated = np.array([cell.casefold() not in MISSING_WORDS for cell in classes])
    by_class = shares[stated].groupby(classes[stated]).agg(["min", "median", "max"]).sort_values(["min", "max"])
    if not 2 <= len(by_class) <= MOST_CLASSES or shares.min() < 1 / len(by_class) - 0.005:
        return False
    overlap = by_class["max"].to_numpy()[:-1] > by_class["min"].to_numpy()[1:]
    return bool(overlap.any() and (by_class["median"] > 0.5).all())


def _is_high_and_uninformative(labels: pd.Series, shares: pd.Series) -> bool:
    if len(shares) < FEWEST_WITHOUT_A_CLASS or shares.max() < 0.9 or shares.nunique() < 3 or labels.nunique() == 1:
        return False
    glaucoma, scores = (labels.dropna() == GLAUCOMA).to_numpy(), shares[labels.notna()].to_numpy()
    return not len(scores) or placements(glaucoma, scores)[glaucoma].mean() < LEAST_USEFUL_AUROC
