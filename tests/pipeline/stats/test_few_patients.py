"""Few patients give no interval, and never a narrower one than many would."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.stats.agreement import cohen_kappa
from pipeline.stats.auroc import auroc
from pipeline.stats.classification import classification_metrics
from pipeline.stats.comparisons import paired_auroc, paired_calls, paired_means, unpaired

GLAUCOMA = np.arange(120) % 2 == 1
SCORES, OTHER = (np.random.default_rng(seed).beta(2 + GLAUCOMA, 3 - GLAUCOMA) for seed in (0, 1))


def everything(patients):
    differences = paired_calls(GLAUCOMA, SCORES > 0.5, OTHER > 0.5, patients) | {
        "paired auroc": paired_auroc(GLAUCOMA, SCORES, OTHER, patients),
        "paired means": paired_means(SCORES, OTHER, patients),
        "gap": unpaired(auroc(GLAUCOMA, SCORES, patients), auroc(GLAUCOMA, OTHER, np.arange(120))),
    }
    kappa = cohen_kappa(SCORES.round(), OTHER.round(), patients)
    return [*classification_metrics(GLAUCOMA, SCORES, patients, True, 0.5).values(), kappa, *differences.values()]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_fewer_than_five_patients_give_no_interval_and_say_why(count):
    for each in everything(np.arange(120) * count // 120):
        assert each.ci_low is None and each.method.startswith("no interval")
        assert count == 1 or "fewer than 5 patients" in each.method


def test_five_patients_give_every_interval():
    assert all(each.ci_low < each.ci_high for each in everything(np.arange(120) // 24))


def test_many_normal_patients_do_not_make_up_for_few_with_glaucoma():
    found = auroc(GLAUCOMA, SCORES, np.where(GLAUCOMA, -1 - np.arange(120) // 30, np.arange(120)))
    assert found.value > 0.5 and found.method == "no interval: one of the labels has fewer than 5 patients"


@given(st.integers(0, 10**6), st.integers(5, 12))
def test_joining_photographs_into_patients_never_narrows_the_aurocs_interval(seed, count):
    scores = np.random.default_rng(seed).normal(GLAUCOMA[:24])
    joined, apart = (auroc(GLAUCOMA[:24], scores, own) for own in (np.arange(24) // 2 % count, np.arange(24)))
    assert joined.ci_low <= apart.ci_low + 1e-9 and joined.ci_high >= apart.ci_high - 1e-9
