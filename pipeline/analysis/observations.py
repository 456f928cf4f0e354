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

from pipeline.analysis.probabilities import derive_sampling
from pipeline.analysis.sampling import SAMPLING_TABLES, Sampling
from pipeline.config.screening import ScreeningSettings
from pipeline.core.arrays import Flags, Floats, Integers, Row
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    FIRST_FOLD,
    GLAUCOMA,
    PROTOCOL_THRESHOLD,
    TEST,
    THRESHOLD_METRICS,
    Rule,
    rule_in_use,
)
from pipeline.stats.design import (
    Patients,
    Sampled,
    weights_of,
)
from pipeline.stats.estimate import Estimate
from pipeline.stats.folds import on_one_scale, widened
from pipeline.store.cup_ratios import usable_ratios
from pipeline.store.description import Description
from pipeline.store.tables import Tables


@dataclass(frozen=True)
class Sample:
    """One model's rows on one cohort's split, in the order of the image ids, so that two models' rows pair up."""

    columns: dict[str, NDArray[Any]]
    variance_factor: float = 1  # above 1 where cross-validated models trained on its other photographs
    design: Sampled | None = None  # of its rows, if the cohort's patients were sampled

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def glaucoma(self) -> Flags:
        return self.columns["glaucoma"]

    @property
    def patient_codes(self) -> Integers:
        return self.columns["patient_code"]

    @property
    def patients(self) -> Patients:
        """The patients as the estimators take them, and so with the sampling design."""
        return self.patient_codes if self.design is None else self.design

    @property
    def weights(self) -> Floats:
        return weights_of(self.patients)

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
        columns = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, columns=columns, design=None if self.design is None else self.design[kept])

    def widened(self, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """The estimates, widened by the variance factor. The intervals of sensitivity and specificity hold as they are,
        by simulation.
        """
        return {
            name: estimate if name in THRESHOLD_METRICS else widened(estimate, self.variance_factor)
            for name, estimate in estimates.items()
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
        """The models whose scores are probabilities."""
        return {row["model"] for row in self.rows("models") if row["probabilities"]}

    @cached_property
    def cup_ratios(self) -> pd.DataFrame:
        """The measured ratios that may give a figure: none is of a photograph that the cup segmenter learnt from."""
        return usable_ratios(self.frame("cup_ratios"))

    @cached_property
    def description(self) -> Description:
        return Description.from_rows(self.rows("meta"))

    @property
    def screening(self) -> ScreeningSettings:
        return self.description.screening

    @cached_property
    def sampling_tables(self) -> Tables:
        """The design of each sampled cohort, for `measure` to store."""
        candidates = self._candidates_for_grading()
        if candidates["graded"].all() and not (candidates["probability"] < 1).any():
            return Tables()
        models = [model for model in self.trained_on(CLASSIFICATION) if model not in self.parents]
        scores = self.frame("predictions").pivot(index="image_id", columns="model", values="score")
        return derive_sampling(candidates, scores.reindex(columns=models).astype(float), self._known_thresholds(models))

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(*map(self.sampling_tables.frame, SAMPLING_TABLES))

    def patients_of(self, rows: pd.DataFrame) -> Patients:
        """For labelled rows of `photographs`."""
        return self.sampling.patients_of(rows)

    def design_of(self, task: str, rows: pd.DataFrame, model: str) -> Sampled | None:
        """For a model's rows of one cohort, if that was sampled. Outlines need no label, and the rest do."""
        design = self.patients_of(rows) if task == CLASSIFICATION else self.sampling.listed_patients_of(rows)
        if not isinstance(design, Sampled):
            return None
        if design.lacking:
            predictions = self.frame("predictions")
            scores = predictions[predictions["model"] == model].set_index("image_id")["score"].astype(float)
            never_graded = scores.reindex(self.sampling.never_graded(rows["cohort"].iloc[0]))
            return replace(design, highest_lacking_score=never_graded.fillna(np.inf).max())
        return design

    def _candidates_for_grading(self) -> pd.DataFrame:
        """As `derive_sampling` takes them. Suspects and the like were graded, although they are in no split."""
        images, listed = self.frame("images"), self.photographs(CLASSIFICATION, unlabelled=True)
        tested_alone = listed.groupby("cohort")["split"].unique().map(lambda splits: list(splits) == [TEST])
        left_out = self.frame("left_out").loc[lambda rows: rows["task"] == CLASSIFICATION, ["cohort", "image_id"]]
        left_out = left_out[left_out["cohort"].isin(tested_alone.index[tested_alone.astype(bool)])]
        rows = pd.concat([listed[["cohort", "split", "image_id"]], left_out.assign(split=TEST)], ignore_index=True)
        is_left_out = rows.index >= len(listed)
        rows = rows.join(images.assign(patient_code=self._patient_codes).set_index("image_id"), on="image_id")
        labelled, is_drawn = rows["label"].notna(), rows["sampling_probability"].notna()
        seen = self.frame("seen_in_training").loc[lambda seen: seen["task"] == CLASSIFICATION]
        scored = pd.concat([table["image_id"] for table in (self.frame("predictions"), self.frame("refusals"), seen)])
        is_scored = rows["image_id"].isin(scored)
        was_read = is_drawn & rows["image_id"].isin(self.frame("readings")["image_id"])
        # Where no ungradable photograph has a label, none could have been given one.
        ungradable = rows["gradable"].isin([False])
        cannot_be_graded = ungradable & ~(ungradable & labelled).groupby(rows["cohort"]).transform("any")
        has_graded_sample = rows["cohort"].isin(self.frame("gradings")["cohort"])
        cannot_be_graded &= ~has_graded_sample
        # `sample` gives no stratum to the patients whom every model saw in training.
        outside_sample = has_graded_sample & rows["stratum"].isna() & rows["image_id"].isin(seen["image_id"])
        rows = rows.assign(
            labelled=labelled,
            graded=labelled | is_left_out | was_read,
            probability=rows["sampling_probability"].astype(float),
        )
        return rows[np.where(is_left_out, is_scored & ~labelled, rows["graded"] | ~cannot_be_graded) & ~outside_sample]

    def _known_thresholds(self, models: Sequence[str]) -> dict[str, float | None]:
        """The thresholds by which a clinic could have chosen whom to grade: those in use before this analysis."""
        thresholds = {}
        for model in models:
            by_rule = {Rule.PROTOCOL.value: PROTOCOL_THRESHOLD} if model in self.probabilities else {}
            by_rule |= {row["rule"]: row["threshold"] for row in self.rows("thresholds") if row["model"] == model}
            rule = rule_in_use([rule for rule, threshold in by_rule.items() if threshold is not None])
            stated = self.screening.threshold_of(model)
            thresholds[model] = stated if stated is not None or rule is None else by_rule[rule]
        return thresholds

    @cached_property
    def _patient_codes(self) -> Integers:
        """By row of `images`."""
        return pd.factorize(self.frame("images")["patient_group"], sort=True)[0]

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
            patient_code=self._patient_codes,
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
        samples = {}
        for key in filter(positions.__contains__, product(self.trained_on(task), self.cohorts)):
            sample = Sample({name: column[positions[key]] for name, column in columns.items()})
            if not self.sampling.strata.empty:
                sample = replace(sample, design=self.design_of(task, joined.iloc[positions[key]], key[0]))
            is_ranked = task == CLASSIFICATION and "score" in columns and self.is_cross_validated(*key)
            samples[key] = self._cross_validated(sample, key) if is_ranked else sample
        return samples

    def is_cross_validated(self, model: str, cohort: str) -> bool:
        return (model, cohort) in self._variance_factors

    def _cross_validated(self, sample: Sample, key: tuple[str, str]) -> Sample:
        ranking = on_one_scale(sample.glaucoma, sample.scores, sample.columns["fold"], sample.weights)
        return Sample(sample.columns | {"ranking": ranking}, self._variance_factors[key], sample.design)

    @cached_property
    def _variance_factors(self) -> dict[tuple[str, str], float]:
        """By cross-validated model and cohort."""
        return {(row["model"], row["cohort"]): row["factor"] for row in self.rows("fold_variances")}


def by_model(samples: Samples) -> dict[str, dict[str, Sample]]:
    """The samples by model, and then by cohort."""
    grouped: dict[str, dict[str, Sample]] = defaultdict(dict)
    for (model, cohort), sample in samples.items():
        grouped[model][cohort] = sample
    return grouped
