import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.folds import Population, coverage
from pipeline.stats.auroc import auroc
from pipeline.stats.classification import ranking_metrics
from pipeline.stats.estimate import Difference
from pipeline.stats.folds import dealt_into_folds, on_one_scale, variance_factor, widened, widened_difference
from pipeline.stats.selection import choose, simultaneous_gains


def test_folds_on_scales_of_their_own_give_their_mean_auroc():
    glaucoma, folds = np.array([0, 0, 1, 1, 0, 0, 1, 1], bool), np.repeat([1, 2], 4)
    scores = np.array([1, 2, 3, 4, 10, 30, 20, 40.0])
    assert roc_auc_score(glaucoma, on_one_scale(glaucoma, scores, folds)) == (1 + 0.75) / 2
    assert roc_auc_score(glaucoma, scores) == 11 / 16


def test_folds_whose_models_agree_add_no_variance_and_unrelated_ones_double_it():
    random, places = np.random.default_rng(0), np.arange(3000)
    tested, trained = (places % 3 == (np.arange(3)[:, None] + step) % 3 for step in (0, 1))
    glaucoma, same = places % 2 == 1, np.tile(random.normal(size=3000), (3, 1))
    assert variance_factor(glaucoma, same * [[1], [2], [3]], tested, trained) == pytest.approx(1)
    assert variance_factor(glaucoma, random.normal(size=(3, 3000)), tested, trained) == pytest.approx(2, abs=0.06)
    half = same + random.normal(size=(3, 3000))
    assert variance_factor(glaucoma, half, tested, trained) == pytest.approx(1.5, abs=0.05)


def test_four_times_the_variance_doubles_an_interval():
    found = widened_difference(Difference(0.1, 0.05, 0.15, 2 * stats.norm.sf(3.92), ""), 4)
    assert (found.ci_low, found.ci_high, found.p_value) == pytest.approx((0, 0.2, 0.05), abs=1e-4)
    glaucoma = np.arange(4000) % 2 == 1
    area = auroc(glaucoma, np.random.default_rng(0).normal(glaucoma), np.arange(4000))
    wide = widened(area, 4)
    assert wide.ci_high - wide.ci_low == pytest.approx(2 * (area.ci_high - area.ci_low), rel=0.01)


def test_cross_validated_intervals_hold_where_plain_ones_fall_short():
    held = coverage(Population(100, 0.4, 0.5), draws=120)
    assert held["not widened"] < 0.91 < held["AUROC"]


def test_a_patient_is_dealt_whole_and_the_labels_evenly():
    patients = np.repeat(np.arange(100) * 7, 2)
    glaucoma = patients < 70
    folds = dealt_into_folds(glaucoma, patients, 5)
    assert (folds[::2] == folds[1::2]).all() and np.bincount(folds[glaucoma]).tolist() == [4] * 5


def chosen(random, gains):
    glaucoma = np.arange(200) % 10 == 0
    noise = random.normal(size=200)
    scores = [noise + random.normal(size=200) + (1 + gain) * glaucoma for gain in (0, *gains)]
    found = simultaneous_gains(glaucoma, np.arange(200), scores[0], dict(enumerate(scores[1:])))
    return choose(glaucoma, np.arange(200), scores[0], found, ()).model


def test_the_best_of_many_useless_remedies_is_seldom_chosen_and_a_useful_one_is():
    random = np.random.default_rng(0)
    assert np.mean([chosen(random, [0] * 8) is not None for _ in range(300)]) <= 0.04
    assert np.mean([chosen(random, [0, 3, 0]) == 1 for _ in range(40)]) > 0.8


def test_a_folds_few_normal_eyes_do_not_flatter_the_sensitivity_at_a_high_specificity():
    random, glaucoma, folds = np.random.default_rng(0), np.arange(200) < 100, np.arange(200) % 5

    def sensitivity(scores):
        metrics = ranking_metrics(glaucoma, scores, np.arange(200), on_one_scale(glaucoma, scores, folds))
        return metrics["sensitivity_at_95_specificity"].value

    found = np.mean([sensitivity(random.normal(1.5 * glaucoma)) for _ in range(60)])
    assert found == pytest.approx(stats.norm.cdf(1.5 - stats.norm.ppf(0.95)), abs=0.05)
