"""A run's tables, joined as the pages and the report need them. A run never changes, so everything is kept."""

from collections import OrderedDict
from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

import pandas as pd

from dashboard.views.colours import COLOURS, palette
from pipeline.analysis.phases import phases_of
from pipeline.analysis.sampling import Sampling
from pipeline.analysis.stored import StoredObservations, opened_for_viewing
from pipeline.core.thresholds import Threshold
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    GLAUCOMA,
    GRADE_CALLS,
    SEGMENTATION,
    TEST,
    Rule,
)
from pipeline.stats.bands import MISSING
from pipeline.store.in_use import IN_USE_KEYS, table_in_use, thresholds_of
from pipeline.store.reader import Run

Kept = TypeVar("Kept")
Pair = tuple[str, str]  # a model, and a cohort that it was tested on
MOST_KEPT = 256
SEEN_IN_TRAINING = "seen in training"  # in place of a split

PER_IMAGE = {
    "predictions": (CLASSIFICATION, ["score"]),
    "segmentations": (SEGMENTATION, ["iou", "dice", "sensitivity", "precision", "boundary_distance"]),
    "cams": (CLASSIFICATION, ["peak_in_disc", "mass_in_disc", "disc_share"]),
}


class RunData:
    """Viewers share one of these, so nothing that it returns may be changed."""

    def __init__(self, run: Run) -> None:
        self.run = run = opened_for_viewing(run)
        self._kept: OrderedDict[tuple[object, ...], Any] = OrderedDict()
        self._lock = Lock()
        self.prespecified = run.description.screening.prespecified
        self.observed = StoredObservations(run)
        self.phases = phases_of(run)
        self.interim = any(phases.interim for phases in self.phases.values())
        self.combined = run.description.combined
        self.cohorts: list[str] = self.table("cohorts")["cohort"].tolist()
        self.all_models: list[str] = list(dict.fromkeys(self.table("models")["model"]))
        self.trained_on = self.models(SEGMENTATION) | self.models(CLASSIFICATION)
        remedied = self.table("models").dropna(subset="parent")
        self.parents: dict[str, str] = dict(zip(remedied["model"], remedied["parent"], strict=True))
        self.supplied = [model for model in self.all_models if model in run.description.supplied_models]
        self.colours = palette([*self.cohorts, *(model for model in self.all_models if model not in self.parents)])
        self.colours |= dict.fromkeys(self.parents, COLOURS[-1])  # Remedies are too many for a colour each.

    def keep(self, key: tuple[object, ...], make: Callable[[], Kept]) -> Kept:
        """What was used longest ago goes first."""
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        value = make()
        with self._lock:
            self._kept[key] = value
            if len(self._kept) > MOST_KEPT:
                self._kept.popitem(last=False)
        return value

    def table(self, name: str, **where: str) -> pd.DataFrame:
        """A table that is stored at the threshold 0.5 comes with each model at its threshold in use."""
        if name in IN_USE_KEYS:
            return self.keep((name, *where.items()), lambda: table_in_use(self.run, name, **where))
        return self.keep((name, *where.items()), lambda: self.run.table(name, None, **where))

    @property
    def images(self) -> pd.DataFrame:
        """Indexed by image id."""

        def make() -> pd.DataFrame:
            images = self.run.table("images").set_index("image_id")
            return images.assign(patient_code=pd.factorize(images["patient_group"], sort=True)[0])

        return self.keep(("images by id",), make)

    @property
    def has_photographs(self) -> bool:
        """Not after `evaluate`, and in an export only if they were asked for."""

        def make() -> bool:
            ids = self.run.table("splits", ["image_id"])["image_id"]
            some = ids[~ids.map(self.images["burned_in"]).isin([True])][:1].tolist()  # An export lacks those.
            return bool(self.run.table("pictures", ["photograph"], image_id=some)["photograph"].count())

        return self.keep(("has photographs",), make)

    @property
    def sampling(self) -> Sampling:
        return self.observed.sampling

    def plain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, less those of remedied models."""
        return rows[~rows["model"].isin(self.parents.keys())]

    def models(self, task: str, remedied: bool = True) -> dict[str, list[str]]:
        """A task's models, each with the cohorts that it trained on."""
        rows = self.table("models", task=task) if remedied else self.plain(self.table("models", task=task))
        return {model: list(cohorts) for model, cohorts in zip(rows["model"], rows["trained_on"], strict=True)}

    def tested_cohorts(self, task: str) -> list[str]:
        return list(dict.fromkeys(self.table("metrics", task=task)["test_cohort"]))

    def tested_models(self, task: str, cohort: str, remedied: bool = True) -> list[str]:
        metrics = self.table("metrics", task=task) if remedied else self.plain(self.table("metrics", task=task))
        return list(dict.fromkeys(metrics.loc[metrics["test_cohort"] == cohort, "model"]))

    def pairs(self, table: str, **where: str) -> list[Pair]:
        """The models and test cohorts that have rows in the table."""

        def make() -> list[Pair]:
            rows = self.table(table, **where)
            return list(dict.fromkeys(zip(rows["model"], rows["test_cohort"], strict=True)))

        return self.keep(("pairs", table, *where.items()), make)

    def metrics(self, task: str, model: str, cohort: str) -> pd.DataFrame:
        """Indexed by metric."""
        rows = self.table("metrics", task=task)
        return rows[(rows["model"] == model) & (rows["test_cohort"] == cohort)].set_index("metric", drop=False)

    def members(self, task: str) -> pd.DataFrame:
        """A row for each photograph in each cohort that uses it for the task."""

        def make() -> pd.DataFrame:
            details = self.images[["path", "source", "label", "patient_code"]]
            rows = self.run.table("splits", ["cohort", "image_id", "split"], task=task).join(details, on="image_id")
            return rows.assign(glaucoma=rows["label"] == GLAUCOMA).sort_values("image_id", ignore_index=True)

        return self.keep(("members", task), make)

    def participants(self, task: str) -> pd.DataFrame:
        """`members`, with the split SEEN_IN_TRAINING for test photographs that are in no model's results for that."""

        def make() -> pd.DataFrame:
            members, seen = self.members(task), self.table("seen_in_training", task=task)["image_id"].unique().tolist()
            if not seen:
                return members
            results = ("predictions", "refusals") if task == CLASSIFICATION else ("segmentations",)
            tested = pd.concat([self.run.table(table, ["image_id"])["image_id"] for table in results])
            untested = members["image_id"].isin(seen) & ~members["image_id"].isin(tested) & (members["split"] == TEST)
            return members.assign(split=members["split"].mask(untested, SEEN_IN_TRAINING))

        return self.keep(("participants", task), make)

    def tested(self, table: str, model: str, cohort: str) -> pd.DataFrame:
        """A cohort's test photographs, with one model's row of `table` for each."""

        def make() -> pd.DataFrame:
            task, values = PER_IMAGE[table]
            members = self.members(task)
            tested = members[(members["cohort"] == cohort) & (members["split"] == TEST)]
            # A scored cohort may lack some labels.
            tested = tested.dropna(subset="label") if task == CLASSIFICATION else tested
            return tested.merge(self.run.table(table, ["image_id", *values], model=model), on="image_id")

        return self.keep(("tested", table, model, cohort), make)

    def thresholds(self, model: str) -> dict[str, float]:
        """All of the model's stored thresholds, by rule."""
        rows = self.table("thresholds", model=model).dropna(subset="threshold")
        known = dict(zip(rows["rule"], rows["threshold"], strict=True))
        return {rule.value: known[rule] for rule in Rule if rule in known}

    def threshold_in_use(self, model: str) -> Threshold | None:
        return self.keep(("thresholds in use",), lambda: thresholds_of(self.run)).get(model)

    def votes(self) -> pd.DataFrame:
        """For each graded photograph, how many readers called glaucoma and how many made a call."""

        def make() -> pd.DataFrame:
            readings = self.run.table("readings")
            calls = readings["grade"].map(GRADE_CALLS).astype(float).groupby(readings["image_id"])
            return pd.DataFrame({"for_glaucoma": calls.sum(), "calls": calls.count()})

        return self.keep(("votes",), make)

    def sliced_by(self) -> list[str]:
        """The attributes that have subgroups."""
        return self.keep(("sliced",), lambda: self.run.table("subgroups", ["attribute"])["attribute"].unique().tolist())

    def levels(self, attribute: str) -> pd.Series:
        """Each photograph's subgroup, by image id."""

        def make() -> pd.Series:
            rows = self.run.table("levels", attribute=attribute).sort_values("rank")
            kind = pd.CategoricalDtype(list(dict.fromkeys([*rows["level"].unique(), MISSING])))
            return rows.set_index("image_id")["level"].reindex(self.images.index).fillna(MISSING).astype(kind)

        return self.keep(("levels", attribute), make)

    def points(self, space: str) -> pd.DataFrame:
        def make() -> pd.DataFrame:
            task = self.table("spaces", space=space)["task"].iloc[0]
            plane = self.run.table("embeddings", ["image_id", "x", "y"], space=space).dropna()
            return self.members(task).merge(plane, on="image_id")

        return self.keep(("points", space), make)

    def disc_checks(self) -> pd.DataFrame:
        """Indexed by image id."""
        return self.keep(("disc checks",), lambda: self.run.table("disc_checks").set_index("image_id"))

    def map_method(self, model: str) -> str:
        return self.run.description.map_methods.get(model, "Grad-CAM")

    def crops(self) -> pd.DataFrame:
        """How each photograph was framed, without the pictures."""
        return self.keep(
            ("crops",), lambda: self.run.table("crops", ["image_id", "framing", "disc_origin"]).set_index("image_id")
        )
