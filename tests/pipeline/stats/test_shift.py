import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from pipeline.stats import shift
from pipeline.stats.shift import nearest_neighbours, sample_patients, separability, spread, tsne, wasserstein_test


@pytest.fixture
def random():
    return np.random.default_rng(0)


def distance(a, b):
    both = np.concatenate([a, b])
    return wasserstein_test(both, np.arange(len(both)) < len(a), np.arange(len(both)), 19, 0)


def test_a_moved_cloud_is_its_move_away_and_not_the_square_of_it(random):
    cloud = random.normal(size=(30, 2))
    moved = distance(cloud, cloud + np.array([3, 4]))
    assert moved.value == pytest.approx(5)
    assert moved.p_value == 1 / 20
    assert distance(cloud, cloud).value == pytest.approx(0, abs=1e-6)


def test_on_a_line_it_matches_scipy_in_either_direction(random):
    a, b = random.normal(size=(17, 1)), random.normal(1, 2, (29, 1))
    expected = wasserstein_distance(a[:, 0], b[:, 0])
    assert (distance(a, b).value, distance(b, a).value) == pytest.approx((expected, expected))


@pytest.mark.filterwarnings("ignore:numItermax")
def test_a_transport_that_gives_up_is_no_result(random, monkeypatch):
    monkeypatch.setattr(shift, "MOST_ITERATIONS", 3)
    with pytest.raises(ArithmeticError):
        distance(random.normal(size=(30, 2)), random.normal(size=(30, 2)))


def test_cohorts_are_told_apart_by_shift_and_not_by_remembering_patients(random):
    patients = np.repeat(np.arange(120), 3)
    features, in_a = random.normal(size=(120, 200))[patients], patients < 60
    assert separability(features, in_a, patients, 0).value == pytest.approx(0.5, abs=0.15)
    assert separability(features + in_a[:, None], in_a, patients, 0).value > 0.99


def test_tsne_fits_a_tiny_sample_and_has_a_spread_of_one(random):
    plane = tsne(random.normal(size=(8, 20)), perplexity=30, seed=0)
    assert np.trace(np.cov(plane.T)) == pytest.approx(1)
    assert tsne(np.ones((8, 20)), 30, 0) is None


def test_spread_is_the_trace_of_the_covariance(random):
    points = random.normal(size=(20, 5))
    assert spread(points) == pytest.approx(np.trace(np.cov(points.T)))
    assert spread(points[:1]) is None


def test_neighbours_are_of_other_patients():
    points, patients = np.array([[0.0], [0.1], [1], [3]]), np.array([0, 0, 1, 2])
    assert next(nearest_neighbours(points, patients, points, patients, 3)) == [(2, 1), (3, 3)]


def test_a_sample_takes_whole_patients():
    patients = np.repeat(np.arange(10), 3)
    assert np.unique(patients[sample_patients(patients, 10, 0)], return_counts=True)[1].tolist() == [3, 3, 3]
