"""The photographs of a finished run that a sample for grading is drawn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.problems import InputError, Problem, some_of
from pipeline.core.vocabulary import CLASSIFICATION, SUSPECT, TEST
from pipeline.store.in_use import thresholds_of
from pipeline.store.reader import Run
from pipeline.store.samples import GradingSample
from pipeline.tables.cells import folded


@dataclass(frozen=True)
class Archive:
    """`photographs` has a row for each photograph in each cohort, and `scores` a column for each model, by image id.

    `earlier_label` is the label from before any sample was graded: glaucoma, normal, suspect or missing.
    `seen_in_training` has the same columns, for patients whom every classifier saw. Their grades would count for none.
    """

    photographs: pd.DataFrame
    seen_in_training: pd.DataFrame
    scores: pd.DataFrame
    thresholds: dict[str, float]  # those in use, by model

    @classmethod
    def of(cls, run: Run) -> Self:
        """All test photographs, and the scored ones that were left out for their label: suspects need grading most."""
        place = ["cohort", "image_id"]
        images, splits = run.table("images"), run.table("splits", task=CLASSIFICATION)
        predictions = run.table("predictions")
        set_aside = run.table("seen_in_training", ["model", "image_id", "score"], task=CLASSIFICATION)
        scores = pd.concat([predictions, set_aside.dropna()]).pivot(index="image_id", columns="model", values="score")
        left_out = run.table("left_out", task=CLASSIFICATION)
        sampled = run.table("gradings")["cohort"]
        in_strata = left_out["cohort"].isin(sampled) & left_out["image_id"].isin(
            images.dropna(subset="stratum")["image_id"]
        )
        not_tested = images.loc[images["image_id"].isin(splits["image_id"][splits["split"] != TEST]), "patient_group"]
        free = images.loc[~images["patient_group"].isin(not_tested), "image_id"]
        left_out = left_out[in_strata | (left_out["image_id"].isin(scores.index) & left_out["image_id"].isin(free))]
        rows = pd.concat([splits.loc[splits["split"] == TEST, place], left_out[place]]).merge(images, on="image_id")
        suspects = rows["image_id"].isin(left_out["image_id"][left_out["reason"].astype(str).str.contains(SUSPECT)])
        was_sampled = rows["cohort"].isin(sampled)
        labels = rows["label"].astype(object).mask(suspects, SUSPECT)
        rows = rows.assign(
            earlier_label=labels.mask(was_sampled, rows["earlier_label"].astype(object)),
            has_stated_design=~was_sampled & (rows["sampling_probability"] < 1),
        )
        rows = rows.sort_values(["image_id", "cohort"])
        tested = pd.concat([predictions["image_id"], run.table("refusals")["image_id"]])
        in_no_result = rows["image_id"].isin(set_aside["image_id"]) & ~rows["image_id"].isin(tested)
        seen = in_no_result.groupby(rows["patient_group"]).transform("all").astype(bool)
        thresholds = {model: threshold.value for model, threshold in thresholds_of(run).items()}
        return cls(rows[~seen].reset_index(drop=True), rows[seen], scores, thresholds)

    @cached_property
    def cohorts(self) -> list[str]:
        return sorted(self.photographs["cohort"].unique())

    def narrowed(self, cohorts: Sequence[str], models: Sequence[str]) -> Self:
        rows = self.photographs[self.photographs["cohort"].isin(cohorts)]
        scores = self.scores.reindex(index=rows["image_id"].unique(), columns=list(models))
        seen = self.seen_in_training[self.seen_in_training["cohort"].isin(cohorts)]
        return type(self)(rows, seen, scores, self.thresholds)

    @cached_property
    def digest(self) -> str:
        """The same for a run that was analysed again, and different once a photograph, patient or score differs."""
        listed = self.photographs["image_id"] + self.photographs["patient_group"] + self.photographs["cohort"]
        scores = np.nan_to_num(self.scores.to_numpy("<f8"), nan=-np.inf)
        return hashlib.sha256("\0".join(listed).encode() + scores.tobytes()).hexdigest()[:24]


def archive_to_sample(run: Run, cohorts: Sequence[str], models: Sequence[str]) -> Archive:
    """By default the cohorts that lack labels, or all where none does, and every classifier that has no remedy."""
    archive = Archive.of(run)
    rows = archive.photographs
    if rows.empty and len(archive.seen_in_training):
        what = "its models saw every patient in training"
        raise InputError(Problem(str(run.folder), what, "Score an archive of other patients"))
    if run.pseudonymised or archive.scores.empty or rows.empty:
        what = "it is an export, without file names" if run.pseudonymised else "it has no glaucoma scores"
        fix = "Name results that `fundusgap validate`, `score` or `evaluate` wrote"
        raise InputError(Problem(str(run.folder), what, fix))
    unlabelled = sorted(rows.loc[rows["earlier_label"].isna(), "cohort"].unique())
    cohorts = _named("--cohort", cohorts, archive.cohorts) or unlabelled or archive.cohorts
    chosen = rows["cohort"].isin(cohorts)
    scored = archive.scores.reindex(rows.loc[chosen, "image_id"]).dropna(axis="columns", how="all")
    classifiers = [row for row in run.rows("models", task=CLASSIFICATION) if row["model"] in scored]
    models = _named("--model", models, [row["model"] for row in classifiers])
    archive = archive.narrowed(cohorts, models or sorted(row["model"] for row in classifiers if not row["parent"]))
    if shared := sorted(set(rows.loc[~chosen & rows["image_id"].isin(scored.index), "cohort"])):
        what = f"photographs of {some_of(cohorts)} are also in {some_of(shared)}, and a photograph has one label"
        raise InputError(Problem("--cohort", what, f"Add --cohort {shared[0]}"))
    for cohort, members in archive.photographs.groupby("cohort"):
        if members["has_stated_design"].any():
            what = f"{cohort} is a sample already, with a sampling_probability"
            fix = "Draw from a run of the whole archive, without that column"
            raise InputError(Problem(str(run.folder), what, fix))
        if archive.scores.loc[members["image_id"]].isna().all(axis=None):
            what = f"none of the models has scores on {cohort}"
            raise InputError(Problem("--model", what, "Name one that has, or name the other cohorts with --cohort"))
    return archive


def archive_of_sample(run: Run, sample: GradingSample) -> Archive:
    """Raises InputError unless the run has the very photographs, patients and scores that the sample was drawn from."""
    archive = Archive.of(run).narrowed(sample.cohorts, sample.models)
    if archive.digest != sample.scores_digest:
        what = (
            f"it is a sample of another run ({sample.run} of {sample.study}), whose photographs, patients or scores "
            f"differ from those of run {run.description.run}"
        )
        fix = f"Name that run's folder, {sample.study}/{sample.run}, or draw a sample of this run into a new folder"
        raise InputError(Problem(str(sample.folder), what, fix))
    return archive


def chosen_names(given: Sequence[str], known: Sequence[str]) -> list[str]:
    """The given names, sorted, and spelt as in `known` where they are there."""
    spelt = {folded(name): name for name in known}
    return sorted({spelt.get(folded(name), name) for name in given})


def _named(flag: str, given: Sequence[str], known: Sequence[str]) -> list[str]:
    names = chosen_names(given, known)
    if unknown := [name for name in names if name not in known]:
        fix = f"Name one of: {some_of(known, 20)}"
        raise InputError(Problem(flag, f"the run has no scores for {unknown[0]!r}", fix))
    return names
