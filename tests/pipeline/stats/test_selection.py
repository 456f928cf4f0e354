"""The choice of a remedy among 100 patients, of whom 10 have glaucoma."""

import numpy as np
import pytest
from scipy.stats import norm

from pipeline.stats.selection import choose, simultaneous_gains

GLAUCOMA, PATIENTS = np.arange(100) < 10, np.arange(100)


def share_chosen(model_auroc, ratio_auroc, with_ratio=("combined",), glaucoma=GLAUCOMA):
    random, chosen = np.random.default_rng(0), []
    for _ in range(150):
        model, ratio = (random.normal(np.sqrt(2) * norm.ppf(area) * glaucoma) for area in (model_auroc, ratio_auroc))
        combined = 0.3 * model / model.std() + 0.7 * ratio / ratio.std()
        gains = simultaneous_gains(glaucoma, PATIENTS, model, {"combined": combined})
        chosen.append(choose(glaucoma, PATIENTS, model, gains, with_ratio).model is not None)
    return np.mean(chosen)


def test_the_benchmark_counts_only_for_a_remedy_with_the_ratio():
    assert share_chosen(0.7, 0.82) > 0.9 and share_chosen(0.7, 0.82, with_ratio=()) < 0.5


@pytest.mark.parametrize(("model_auroc", "ratio_auroc", "most"), [(0.97, 0.82, 0.04), (0.8, 0.5, 0.15)])
def test_a_good_model_is_kept_and_so_is_any_where_the_ratio_fails(model_auroc, ratio_auroc, most):
    assert share_chosen(model_auroc, ratio_auroc) <= most


def test_two_cases_are_too_few_to_choose_on():
    assert share_chosen(0.7, 0.82, glaucoma=np.arange(100) < 2) == 0
