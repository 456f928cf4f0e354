"""A t-SNE map, spread and distances in every feature space."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.config.settings import ShiftSettings
from pipeline.core.arrays import Floats, Integers, Row
from pipeline.core.cache import Cache, digest
from pipeline.core.progress import Progress
from pipeline.core.seeds import seed_for
from pipeline.core.threads import in_threads, share_cores_between_blas
from pipeline.core.vocabulary import SAMPLED, TASKS, TEST, TRAIN
from pipeline.stats.shift import nearest_neighbours, sample_patients, separability, spread, tsne, wasserstein_test
from pipeline.store.tables import Tables

STATISTICS = ("wasserstein_tsne", "wasserstein_features", "classifier_auroc")
NEIGHBOUR_SPACES = ("untuned:crop", "untuned:whole:segmentation")
NEIGHBOURS_PER_COHORT = 3
NOT_WEIGHTED = "not estimable: a cohort lists only its sampled patients, and distances cannot be weighted"
_CONTRAST = ("space", "contrast", "group_a", "group_b")


@dataclass(frozen=True)
class Space:
    name: str
    tuned: bool
    photographs: pd.DataFrame  # `position` is each one's place in the three below
    ids: list[str]
    features: Floats
    plane: Floats

    @cached_property
    def digest(self) -> str:
        return digest(self.features, self.plane)

    def arrays(self, photographs: pd.DataFrame) -> tuple[Floats, Integers]:
        return self.features[photographs["position"]], photographs["patient_code"].to_numpy()


@dataclass(frozen=True)
class Features:
    """One network's, for some photographs."""

    space: Row  # of `spaces`
    vectors: Mapping[str, Floats]  # by image id


@share_cores_between_blas()
def measure_shift(
    observed: Observations,
    features: Iterable[Features],
    settings: ShiftSettings,
    seed: int,
    progress: Progress,
    cache: Cache,
    known: Sequence[Row] = (),
) -> Tables:
    """`known` are an earlier run's distances. Those in feature space hold whatever joins the map."""
    earlier = {(*(row[name] for name in _CONTRAST), row["statistic"]): row for row in known}
    present = [feature_set for feature_set in features if feature_set.vectors]
    present.sort(key=lambda found: found.space.get("model") is not None)  # The dashboard opens on the first.
    spaces, photographs = [], {task: observed.photographs(task, unlabelled=True) for task in TASKS}
    with progress.task("t-SNE maps", len(present)) as tick:
        for space in in_threads(partial(_mapped, photographs, settings.perplexity, seed, cache), present):
            spaces.append(space)
            tick()
    jobs = [(space, *contrast) for space in spaces for contrast in _contrasts(space, observed.cohorts)]
    distances: list[Row] = []
    with progress.task("Distances and their nulls", len(jobs)) as tick:
        for space, place, a, b in jobs:
            if any(map(observed.sampling.lists_only_the_drawn, {*a["cohort"], *b["cohort"]})):
                unknown = {"space": space.name, **place, "method": NOT_WEIGHTED, "n_a": len(a), "n_b": len(b)}
                distances += ({**unknown, "statistic": name} for name in STATISTICS)
                tick()
                continue
            own_seed = seed_for(seed, space.name, *place.values())
            inputs = (
                space.digest,
                [group[["position", "patient_code"]].to_numpy() for group in (a, b)],
                settings,
                own_seed,
            )
            held = {name: row for name in STATISTICS[1:] if (row := earlier.get((space.name, *place.values(), name)))}
            measured = _distances(space, a, b, settings, own_seed, held)
            rows: list[Row] = cache.keep("distances", inputs, partial(list, measured))
            distances += ({"space": space.name, **place, **row} for row in rows)
            tick()
    return Tables(
        spaces=(feature_set.space for feature_set in present),
        embeddings=(
            {"space": space.name, "image_id": key, "vector": vector, "x": x, "y": y}
            for space in spaces
            for key, vector, (x, y) in zip(space.ids, space.features, space.plane, strict=True)
        ),
        spread=(row for space in spaces for row in _spreads(space)),
        neighbours=(
            row for space in spaces if space.name in NEIGHBOUR_SPACES for row in _kept_neighbours(space, cache)
        ),
        shift=distances,
    )


def _mapped(
    by_task: Mapping[str, pd.DataFrame], perplexity: float, seed: int, cache: Cache, features: Features
) -> Space:
    space_row, ids = features.space, sorted(features.vectors)
    inputs = np.stack([features.vectors[key] for key in ids]), perplexity, seed_for(seed, "tsne", space_row["space"])
    plane = cache.keep("maps", inputs, partial(tsne, *inputs))
    positions = pd.DataFrame({"image_id": ids, "position": range(len(ids))})
    photographs = by_task[space_row["task"]].merge(positions, on="image_id")
    return Space(
        space_row["space"],
        tuned=space_row.get("model") is not None,
        photographs=photographs.assign(split=photographs["first_fold_split"]),
        ids=ids,
        features=inputs[0],
        plane=np.full((len(ids), 2), np.nan) if plane is None else plane,
    )


def _spreads(space: Space) -> Iterator[Row]:
    for grouping, keys in (("source", ["source"]), ("cohort", ["cohort"]), ("cohort and split", ["cohort", "split"])):
        for names, group in space.photographs.groupby(keys):
            positions = group["position"].unique()
            yield {
                "space": space.name,
                "grouping": grouping,
                "group_name": "/".join(names),
                "tsne": spread(space.plane[positions]),
                "features": spread(space.features[positions]),
                "n_images": len(positions),
                "n_patients": group["patient_code"].nunique(),
            }


def _kept_neighbours(space: Space, cache: Cache) -> list[Row]:
    photographs = space.photographs[["image_id", "cohort", "patient_code"]].to_dict("list")
    return cache.keep("neighbours", (space.name, space.digest, photographs), partial(list, _neighbours(space)))


def _neighbours(space: Space) -> Iterator[Row]:
    """Found here, so that the dashboard never has to load feature vectors."""
    queries = space.photographs.drop_duplicates("image_id")
    for cohort, candidates in space.photographs.groupby("cohort"):
        ids = candidates["image_id"].tolist()
        nearest = nearest_neighbours(*space.arrays(queries), *space.arrays(candidates), NEIGHBOURS_PER_COHORT)
        for image_id, found in zip(queries["image_id"], nearest, strict=True):
            place = {"space": space.name, "image_id": image_id, "cohort": cohort}
            yield from (place | {"neighbour_id": ids[index], "distance": distance} for index, distance in found)


def _contrasts(space: Space, cohorts: list[str]) -> Iterator[tuple[dict[str, str], pd.DataFrame, pd.DataFrame]]:
    """A classifier has seen one cohort's training photographs, so its space compares cohorts on test alone."""
    everything = space.photographs
    comparable = everything[everything["split"] == TEST] if space.tuned else everything
    present = {cohort: rows for cohort in cohorts if len(rows := comparable[comparable["cohort"] == cohort])}
    for (name_a, a), (name_b, b) in combinations(present.items(), 2):
        yield {"contrast": "cohorts", "group_a": name_a, "group_b": name_b}, a, b
    for cohort in cohorts:
        a, b = (
            everything[(everything["cohort"] == cohort) & (everything["split"] == split)] for split in (TRAIN, TEST)
        )
        if len(a) and len(b):
            yield {"contrast": "splits", "group_a": f"{cohort}/{TRAIN}", "group_b": f"{cohort}/{TEST}"}, a, b


def _distances(
    space: Space, a: pd.DataFrame, b: pd.DataFrame, settings: ShiftSettings, seed: int, held: Mapping[str, Row]
) -> Iterator[Row]:
    shared = set(a["patient_code"]) & set(b["patient_code"])
    a, b = (group[~group["patient_code"].isin(shared)] for group in (a, b))
    available = len(a) + len(b)
    a, b = (
        group[sample_patients(group["patient_code"].to_numpy(), settings.most_photographs, seed)] for group in (a, b)
    )
    sizes = {"n_a": len(a), "n_b": len(b)}
    if min(a["patient_code"].nunique(), b["patient_code"].nunique()) < 2:
        method = "not estimable: a group has fewer than two patients of its own"
        yield from ({"statistic": name, "method": method, **sizes} for name in STATISTICS)
        return
    both = pd.concat([a, b])
    features, patients = space.arrays(both)
    in_a, plane = np.arange(len(both)) < len(a), space.plane[both["position"]]
    notes = f"; {len(shared)} shared patients left out" if shared else ""
    if len(both) < available:
        notes += f"; {SAMPLED}"
    for name, points in zip(STATISTICS, (plane, features), strict=False):
        if name in held:
            yield held[name]
        elif np.isnan(points).any():
            yield {"statistic": name, "method": "not estimable: too few photographs for t-SNE", **sizes}
        else:
            tested = wasserstein_test(points, in_a, patients, settings.permutations, seed)
            method = f"exact 1-Wasserstein distance, {settings.permutations} permutations of patients{notes}"
            yield {"statistic": name, "method": method, **vars(tested), **sizes}
    if "classifier_auroc" in held:
        yield held["classifier_auroc"]
        return
    told = separability(features, in_a, patients, seed)
    method = told.method if told.value is None else f"logistic regression, cross-validated by patient{notes}"
    interval = {"value": told.value, "ci_low": told.ci_low, "ci_high": told.ci_high}
    yield {"statistic": "classifier_auroc", "null_mean": 0.5, "method": method, **interval, **sizes}
