"""A run's rows for each photograph, joined into the arrays that `stats` takes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.config.screening import ScreeningSettings
from pipeline.core.arrays import Flags, Floats, Integers, Row
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, GLAUCOMA, TEST, THRESHOLD_METRICS
from pipeline.stats.estimate import Estimate
from pipeline.stats.folds import on_one_scale, widened
from pipeline.store.tables import Tables


@dataclass(frozen=True)
class Sample:
    """One model's rows on one cohort's split, in the order of the image ids, so that two models' rows pair up."""

    columns: dict[str, NDArray[Any]]
    variance_factor: float = 1  # above 1 where cross-validated models trained on its other photographs

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def glaucoma(self) -> Flags:
        return self.columns["glaucoma"]

    @property
    def patients(self) -> Integers:
        return self.columns["patient_code"]

    @property
    def scores(self) -> Floats:
        return self.columns["score"]

    @property
    def ranking(self) -> Floats:
        """For the AUROC: the scores, or where they come from several folds' models, their percentiles."""
        return self.columns.get("ranking", self.scores)

    @property
    def cross_validated(self) -> bool:
        return "ranking" in self.columns

    def where(self, kept: Flags) -> Self:
        return replace(self, columns={name: column[kept] for name, column in self.columns.items()})

    def widened(self, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Those of sensitivity and specificity hold as they are, by simulation."""
        return {
            name: each if name in THRESHOLD_METRICS else widened(each, self.variance_factor)
            for name, each in estimates.items()
        }


Samples = dict[tuple[str, str], Sample]  # by model and cohort


class Observations:
    """All that the analysis reads: the study's design, its models, and what each gave for each photograph."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._frames: dict[str, pd.DataFrame] = {}
        self._photographs: dict[tuple[str, bool], pd.DataFrame] = {}

    def rows(self, table: str) -> Sequence[Row]:
        return self._tables[table]

    def frame(self, table: str) -> pd.DataFrame:
        """Shared, and so not to be changed."""
        if table not in self._frames:
            self._frames[table] = self._tables.frame(table)
        return self._frames[table]

    @cached_property
    def cohorts(self) -> list[str]:
        return [row["cohort"] for row in self.rows("cohorts")]

    @cached_property
    def parents(self) -> dict[str, str]:
        """By remedied model."""
        return {row["model"]: row["parent"] for row in self.rows("models") if row.get("parent")}

    @cached_property
    def probabilities(self) -> set[str]:
        """The models whose scores are."""
        return {row["model"] for row in self.rows("models") if row["probabilities"]}

    @cached_property
    def screening(self) -> ScreeningSettings:
        return ScreeningSettings.from_meta({row["key"]: row["value"] for row in self.rows("meta")})

    def trained_on(self, task: str) -> dict[str, list[str]]:
        return {row["model"]: row["trained_on"] for row in self.rows("models") if row["task"] == task}

    def photographs(self, task: str, unlabelled: bool = False) -> pd.DataFrame:
        """A row for each photograph in each cohort that uses it for the task.

        A scored cohort may lack labels. Such photographs are left out of classification, unless they are asked for.
        It is shared, as a `frame` is.
        """
        if (task, unlabelled) not in self._photographs:
            self._photographs[task, unlabelled] = self._joined(task, unlabelled)
        return self._photographs[task, unlabelled]

    def _joined(self, task: str, unlabelled: bool) -> pd.DataFrame:
        images = self.frame("images")[["image_id", "source", "label", "patient_group"]]
        images = images.assign(
            image_row=np.arange(len(images)),
            glaucoma=images["label"] == GLAUCOMA,
            patient_code=pd.factorize(images["patient_group"], sort=True)[0],
        )
        if task == CLASSIFICATION and not unlabelled:
            images = images.dropna(subset="label")
        splits, folds = self.frame("splits"), self.frame("folds")
        rows = splits[splits["task"] == task].merge(images, on="image_id")
        if folds.empty:
            rows = rows.assign(fold=FIRST_FOLD, first_fold_split=rows["split"])
        else:
            rows = rows.merge(folds, how="left").fillna({"fold": FIRST_FOLD})
            rows = rows.assign(first_fold_split=rows["first_fold_split"].fillna(rows["split"]))
        return rows.sort_values("image_id", kind="stable")

    def samples(self, task: str, table: str, values: list[str], split: str | None = TEST) -> Samples:
        """In the order of the run's models and then of its cohorts. A `split` of None is every one."""
        if self.frame(table).empty:
            return {}
        keys, photographs = self.frame(table).columns.intersection(["cohort", "image_id"]), self.photographs(task)
        rows = self.frame(table)[["model", *keys, *values]].astype(dict.fromkeys(values, float))
        joined = (photographs if split is None else photographs[photographs["split"] == split]).merge(
            rows, on=list(keys)
        )
        columns = {name: joined[name].to_numpy() for name in ("image_row", "glaucoma", "patient_code", "fold", *values)}
        positions = joined.groupby(["model", "cohort"]).indices
        return {
            key: self._sample(task, key, {name: column[positions[key]] for name, column in columns.items()})
            for key in product(self.trained_on(task), self.cohorts)
            if key in positions
        }

    def is_cross_validated(self, model: str, cohort: str) -> bool:
        return (model, cohort) in self._variance_factors

    def _sample(self, task: str, key: tuple[str, str], columns: dict[str, NDArray[Any]]) -> Sample:
        if task != CLASSIFICATION or "score" not in columns or not self.is_cross_validated(*key):
            return Sample(columns)
        ranking = on_one_scale(columns["glaucoma"], columns["score"], columns["fold"])
        return Sample(columns | {"ranking": ranking}, self._variance_factors[key])

    @cached_property
    def _variance_factors(self) -> dict[tuple[str, str], float]:
        """By cross-validated model and cohort."""
        return {(row["model"], row["cohort"]): row["factor"] for row in self.rows("fold_variances")}


def by_model(samples: Samples) -> dict[str, dict[str, Sample]]:
    """And then by cohort."""
    grouped: dict[str, dict[str, Sample]] = defaultdict(dict)
    for (model, cohort), sample in samples.items():
        grouped[model][cohort] = sample
    return grouped
