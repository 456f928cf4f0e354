"""How far two groups of photographs lie apart in a feature space, beside what chance gives."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import ot
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.core.threads import half_of_the_threads, in_threads
from pipeline.stats.auroc import auroc
from pipeline.stats.estimate import Estimate, count, not_estimable

FOLDS = 5
QUERIES_AT_ONCE = 512
FEWEST_TO_MAP = 5
MOST_ITERATIONS = 100_000_000


@dataclass(frozen=True)
class Permuted:
    value: float
    null_mean: float
    null_high: float  # the null's 95th percentile
    p_value: float


def tsne(features: Floats, perplexity: float, seed: int) -> Floats | None:
    """A map centred on 0 and scaled to a total variance of 1, since t-SNE's own scale means nothing.

    None for too few distinct photographs.
    """
    if len(np.unique(features, axis=0)) < FEWEST_TO_MAP:
        return None
    perplexity = min(perplexity, (len(features) - 1) / 3)
    with half_of_the_threads(user_api="openmp"):  # They wait for each other at every step, and other work runs too.
        plane = TSNE(perplexity=perplexity, init="pca", random_state=seed).fit_transform(features).astype(float)
    plane -= plane.mean(axis=0)
    return plane / np.sqrt(plane.var(axis=0, ddof=1).sum())


def spread(points: Floats) -> float | None:
    """The trace of the sample covariance."""
    return float(points.var(axis=0, ddof=1, dtype=float).sum()) if len(points) > 1 else None


def wasserstein_test(points: Floats, in_a: Flags, patients: Integers, permutations: int, seed: int) -> Permuted:
    """The exact 1-Wasserstein distance between a and the rest, and its null from dealing whole patients anew.

    It is the mean Euclidean distance that the cheapest transport moves, a group's photographs weighing the same.
    """
    costs = pairwise_distances(points.astype(float))
    _, first, codes = np.unique(patients, return_index=True, return_inverse=True)
    random = np.random.default_rng(seed)

    def distance(side: Flags) -> float:
        return _transport_cost(costs[np.ix_(side, ~side)])

    observed = distance(in_a)
    deals = (random.permutation(in_a[first])[codes] for _ in range(permutations))
    null = np.fromiter(in_threads(distance, deals), float)
    p_value = (1 + (null >= observed * (1 - 1e-9)).sum()) / (1 + permutations)
    return Permuted(observed, float(null.mean()), float(np.quantile(null, 0.95)), float(p_value))


def separability(features: Floats, in_a: Flags, patients: Integers, seed: int) -> Estimate:
    """The AUROC of a logistic regression that tells the groups apart, each patient scored by a fit without them."""
    if min(count(patients[in_a]), count(patients[~in_a])) < FOLDS:
        return not_estimable(patients, f"a group has fewer than {FOLDS} patients")
    random = np.random.default_rng(seed)
    folds = np.empty(len(patients), int)
    for side in (in_a, ~in_a):
        codes = np.unique(patients[side], return_inverse=True)[1]
        folds[side] = random.permutation(codes.max() + 1)[codes] % FOLDS

    def held_out_scores(fold: int) -> Floats:
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=2000))
        return np.asarray(
            model.fit(features[folds != fold], in_a[folds != fold]).decision_function(features[folds == fold])
        )

    scores = np.empty(len(patients))
    for fold, fold_scores in enumerate(in_threads(held_out_scores, range(FOLDS))):
        scores[folds == fold] = fold_scores
    return auroc(in_a, scores, patients)


def nearest_neighbours(
    queries: Floats, query_patients: Integers, candidates: Floats, candidate_patients: Integers, most: int
) -> Iterator[list[tuple[int, float]]]:
    """For each query, the positions and distances of the nearest candidates that are of another patient."""
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        part = slice(start, start + QUERIES_AT_ONCE)
        distances = pairwise_distances(queries[part], candidates)
        distances[query_patients[part, None] == candidate_patients] = np.inf
        for row in distances:
            nearest = row.argpartition(min(most, len(row)) - 1)[:most]
            yield [(int(index), float(row[index])) for index in nearest[row[nearest].argsort()] if row[index] < np.inf]


def sample_patients(patients: Integers, most_photographs: int, seed: int) -> Flags:
    """Whole patients at random, until the next would pass the limit; at least two where there are two."""
    _, codes, sizes = np.unique(patients, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    return np.isin(codes, order[: max(2, int((sizes[order].cumsum() <= most_photographs).sum()))])


def _transport_cost(costs: Floats) -> float:
    cost, log = ot.emd2([], [], np.ascontiguousarray(costs), numItermax=MOST_ITERATIONS, log=True)
    if log["warning"]:  # POT returns a wrong value when it gives up.
        raise ArithmeticError(f"optimal transport failed: {log['warning']}")
    return float(cost)
