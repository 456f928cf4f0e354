"""The per-photograph tables, joined into the arrays that `stats` takes."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.arrays import Flags, Floats, Integers
from pipeline.store.results import Results
from pipeline.vocabulary import CLASSIFICATION, GLAUCOMA, TEST


@dataclass(frozen=True)
class Sample:
    """One model's rows on one cohort's split, in the order of the image ids, so that two models' rows pair up."""

    columns: dict[str, NDArray[Any]]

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

    def where(self, kept: Flags) -> Self:
        return type(self)({name: column[kept] for name, column in self.columns.items()})


Samples = dict[tuple[str, str], Sample]  # by model and cohort


def photographs_of(results: Results, task: str, unlabelled: bool = False) -> pd.DataFrame:
    """A row for each photograph in each cohort that uses it for the task.

    A scored cohort may lack labels. Such photographs are left out of classification, unless they are asked for.
    """
    images = results.table("images")[["image_id", "source", "label", "patient_group"]]
    images = images.assign(
        image_row=np.arange(len(images)),
        glaucoma=images["label"] == GLAUCOMA,
        patient_code=pd.factorize(images["patient_group"], sort=True)[0],
    )
    if task == CLASSIFICATION and not unlabelled:
        images = images.dropna(subset="label")
    splits = results.table("splits")
    return splits[splits["task"] == task].merge(images, on="image_id").sort_values("image_id", kind="stable")


def samples_of(results: Results, task: str, table: str, values: list[str], split: str = TEST) -> Samples:
    """In the order of the run's models and then of its cohorts."""
    rows = results.table(table)[["model", "image_id", *values]]
    if rows.empty:
        return {}
    photographs = photographs_of(results, task)
    joined = photographs[photographs["split"] == split].merge(rows.astype(dict.fromkeys(values, float)), on="image_id")
    columns = {name: joined[name].to_numpy() for name in ("image_row", "glaucoma", "patient_code", *values)}
    positions = joined.groupby(["model", "cohort"]).indices
    cohorts = [row["cohort"] for row in results.rows["cohorts"]]
    return {
        key: Sample({name: column[positions[key]] for name, column in columns.items()})
        for model in trained_on(results, task)
        for cohort in cohorts
        if (key := (model, cohort)) in positions
    }


def by_model(samples: Samples) -> dict[str, dict[str, Sample]]:
    """And then by cohort."""
    grouped: dict[str, dict[str, Sample]] = defaultdict(dict)
    for (model, cohort), sample in samples.items():
        grouped[model][cohort] = sample
    return grouped


def trained_on(results: Results, task: str) -> dict[str, list[str]]:
    return {row["model"]: row["trained_on"] for row in results.rows["models"] if row["task"] == task}


def parents_of(results: Results) -> dict[str, str]:
    """By remedied model."""
    return {row["model"]: row["parent"] for row in results.rows["models"] if row.get("parent")}


def gives_probabilities(results: Results) -> set[str]:
    return {row["model"] for row in results.rows["models"] if row["probabilities"]}
