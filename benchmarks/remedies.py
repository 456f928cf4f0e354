"""Remedies on every ordered pair of a study's cohorts, through the steps that `run` takes.

Every cohort trains, and crops come from the given masks or the finder. To thin a target is to drop glaucoma patients
from its training and validation photographs, which adapt the model and choose the remedy. Its test sets stay whole,
since an AUROC does not depend on prevalence. `SEEDS` (5) and `SHUFFLES` (20) set the repeats, and
`FURTHER=0` leaves out the remedies that are no defaults.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing
from pipeline.analysis.comparisons import gap_rows, with_gap_families
from pipeline.analysis.observations import Observations
from pipeline.analysis.recommendations import measure_recommendations
from pipeline.analysis.thresholds import thresholds_in
from pipeline.config.study_file import read_study_file
from pipeline.core.arrays import Floats
from pipeline.core.cache import Cache
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, POOLED, SPLITS, TEST
from pipeline.intake.checked_study import read_study
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.learning.workers import Workers
from pipeline.remedies import Plan, Remedy
from pipeline.remedies.planning import Remedies, read_remedies
from pipeline.stats.auroc import auroc
from pipeline.stats.blends import mostly_measured
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop
from pipeline.steps.crops import Crop
from pipeline.steps.cross_validation import cross_validate
from pipeline.steps.cups import built_in_cups
from pipeline.steps.pretrained import StartingWeights, fetch_weights
from pipeline.steps.segmentation import Cropper
from pipeline.steps.training import Trainer
from pipeline.store.tables import Tables
from pipeline.study.describing import describe_study
from pipeline.study.folds import with_folds
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

FOLDS = 5
PREVALENCES = (None, 0.3, 0.1, 0.05)
FURTHER = ("self_training", "normalise", "balance", "leave_out")  # measured, but no candidates for the choice
CHOICE = "the recommendation"
DROPPED = "dropped"


class OnlyFor(Remedy):
    """Spares the fitting of remedies for cohorts that are not thinned."""

    cohort: str

    def targets(self, plan: Plan, training_cohorts: Sequence[str]) -> Sequence[str]:
        return [] if self.cohort in plan.cohorts else [self.cohort]


class Thinned(Study):
    """A dropped patient is in no split of that fold, but is scored there, as every photograph is."""

    def members(
        self, task: str, cohorts: list[str] | None = None, splits: tuple[str, ...] = (*SPLITS, DROPPED)
    ) -> list[Photograph]:
        return super().members(task, cohorts, splits)

    def models(self, task: str) -> dict[str, list[str]]:
        return {name: own for name, own in super().models(task).items() if name != POOLED}


@dataclass(frozen=True)
class Bench:
    study: Study
    context: RunContext
    crops: dict[str, Crop]
    starts: StartingWeights

    def dealt(self, seed: int, study: Study | None = None) -> Study:
        study, findings = (study or self.study).with_settings(folds=FOLDS), Findings()
        study = with_folds(replace(study, file=study.file.model_copy(update={"seed": seed})), findings)
        findings.raise_errors()
        return study

    def ratios(self, cohort: str) -> Floats:
        return np.array([self.crops[member.id].cup_ratio for member in self.study.members(CLASSIFICATION, [cohort])])

    def run(self, study: Study, remedies: Remedies) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Every model's AUROC on every cohort, and the table of recommendations."""
        trainer = Trainer(self.context, Workers(self.context.runtime.compute, 1e9, self.context.progress))
        made = cross_validate(self.context, trainer, study, remedies, self.starts, self.crops, mapped=False)
        models = (
            {"task": CLASSIFICATION, "model": each.name, "trained_on": each.trained_on, "parent": each.parent}
            for each in made.records
        )
        observed = Observations(describe_study(study) + made.tables + Tables(models=models))
        samples = observed.samples(CLASSIFICATION, "predictions", ["score"])
        areas = {
            key: each.widened({"auroc": auroc(each.glaucoma, each.ranking, each.patients)})
            for key, each in samples.items()
        }
        gaps = with_gap_families(observed, gap_rows(observed, CLASSIFICATION, samples, areas, ["auroc"]), lambda _: "")
        thresholds = thresholds_in(observed.rows("thresholds"))
        advice = measure_recommendations(
            observed, samples, thresholds, Tables(gaps=({"task": CLASSIFICATION, **row} for row in gaps))
        )
        rows = [{"model": model, "cohort": cohort} | each["auroc"].row() for (model, cohort), each in areas.items()]
        return pd.DataFrame(rows).set_index(["model", "cohort"]), advice.frame("recommendations")


def measure(study: Path | None) -> timing.Tables:
    if study is None:
        raise SystemExit("Name a study with two or more cohorts: make bench BENCH=remedies STUDY=study.toml")
    seeds, shuffles = (range(int(os.environ.get(name, usual))) for name, usual in (("SEEDS", 5), ("SHUFFLES", 20)))
    with tempfile.TemporaryDirectory() as scratch:
        bench, remedies = prepared(study, Path(scratch), "fast", FURTHER)
        defaults = {name: parts for name, parts in remedies.items() if name not in FURTHER}
        further = {name: remedies[name] for name in FURTHER if os.environ.get("FURTHER") != "0"}
        rows = pd.DataFrame([row for seed in seeds for row in _gains(bench, seed, defaults, further)])
        shuffled = [_shuffled(bench, seed, defaults) for seed in shuffles]
    return _summary(rows) | ({"Labels shuffled by patient": [_of_shuffles(shuffled)]} if shuffled else {})


def prepared(path: Path, scratch: Path, profile: str, further: Sequence[str]) -> tuple[Bench, Remedies]:
    findings, progress = Findings(), Progress(quiet=True)
    lines = [
        f"cohorts.{json.dumps(name)}.classification = {json.dumps([str(path.resolve().parent / each) for each in own])}"
        for name, cohort in read_study_file(path, profile, findings)[0].cohorts.items()
        if (own := cohort.classification)
    ]
    (scratch / "study.toml").write_text("\n".join([*lines, "settings.labels.patients = []"]), encoding="utf-8")
    study = read_study(Training(Data([str(scratch / "study.toml")]), scratch, profile), findings, progress)
    study = study.with_settings(remedies=[*study.settings.remedies, *further])
    remedies, cache = read_remedies(study.settings, str(path), findings), Cache(scratch)
    findings.raise_errors()
    context = RunContext(study.settings, 0, Runtime(choose_compute("auto", "float32")), cache, progress)
    members = study.members(CLASSIFICATION)
    finder, cups = Cropper(built_in_finder(context.runtime)), built_in_cups(context.runtime.compute)
    crops, _ = crop(context, members, {each.id for each in members}, finder, lambda _: None, cups)
    return Bench(study, context, crops, fetch_weights(study, remedies, cache)), remedies


def _gains(bench: Bench, seed: int, defaults: Remedies, further: Remedies) -> Iterator[dict[str, object]]:
    study, cohorts = bench.dealt(seed), bench.study.cohorts(CLASSIFICATION)
    cases = [(study, defaults, cohorts, None), (study, further, cohorts, None)]
    for target, prevalence in product(cohorts, filter(None, PREVALENCES)):
        for some in (defaults, {name: parts for name, parts in further.items() if name == "self_training"}):
            own = {name: [OnlyFor(cohort=target), *parts] for name, parts in some.items()}
            cases.append((thinned(study, target, prevalence, seed), own, [target], prevalence))
    for case, remedies, targets, prevalence in (case for case in cases if case[1]):
        areas, advice = bench.run(case, remedies)
        value, about = (
            areas["value"],
            {"seed": seed, "glaucoma": "as it is" if prevalence is None else f"{prevalence:.0%}"},
        )
        for row in advice[advice["target_cohort"].isin(targets) & (advice["parent"] != POOLED)].itertuples():
            place = {**about, "pair": f"{row.parent} to {row.target_cohort}", "parent": row.parent_auroc}
            place["gap"] = row.gap if row.gap_ci_low > 0 else np.nan
            if remedies.keys() == defaults.keys():
                choice = place | {"gain": row.gain, "recommended": pd.notna(row.model)}
                if pd.notna(row.model):
                    choice["more missed"] = (row.missed - row.parent_missed) / row.n_glaucoma
                yield choice | {"remedy": CHOICE}
                if mostly_measured(bench.ratios(row.target_cohort)):
                    yield choice | {"remedy": f"{CHOICE}, on cohorts with ratios"}
            for name in (name for name in remedies if name not in ("balance", "leave_out")):
                model = f"{row.parent}+{name}"
                model = model if (model, row.target_cohort) in value else f"{model}@{row.target_cohort}"
                if (model, row.target_cohort) in value:  # A cohort without ratios has no remedy that uses them.
                    yield place | {"remedy": name, "gain": value[model, row.target_cohort] - row.parent_auroc}
        for target in targets if remedies is further else ():
            others = np.mean([value[source, target] for source in cohorts if source != target])
            for name, gain in {
                "balance, against pooled": value[f"{POOLED}+balance", target] - value[POOLED, target],
                "leave_out, against one other cohort": value[f"{POOLED}+leave_out@{target}", target] - others,
            }.items():
                yield {**about, "pair": f"to {target}", "remedy": name, "gain": gain}


def thinned(study: Study, cohort: str, prevalence: float, seed: int) -> Study:
    """In each fold, glaucoma patients are kept at random until they have that share of the photographs."""
    fold_splits = {}
    for fold, splits in study.fold_splits.items():
        own = [use for use, split in splits.items() if use.cohort == cohort and split != TEST]
        ill = pd.Series(
            [study.groups[use.image_id] for use in own if study.photographs[use.image_id].label == GLAUCOMA]
        )
        sizes = ill.value_counts().sort_index().sample(frac=1, random_state=seed * FOLDS + fold)
        wanted = prevalence / (1 - prevalence) * (len(own) - len(ill))
        dropped = set(sizes.index[sizes.cumsum() - sizes / 2 > max(wanted, sizes.iloc[0])])
        gone = {use for use in own if study.groups[use.image_id] in dropped}
        fold_splits[fold] = splits | dict.fromkeys(gone, DROPPED)
    return Thinned(**{each.name: getattr(study, each.name) for each in fields(study)} | {"fold_splits": fold_splits})


def _shuffled(bench: Bench, seed: int, remedies: Remedies) -> tuple[pd.DataFrame, pd.DataFrame]:
    study, labels = bench.study, {}
    for cohort in study.cohorts(CLASSIFICATION):
        own = pd.Series({study.groups[each.id]: each.label for each in study.members(CLASSIFICATION, [cohort])})
        labels |= dict(zip(own.index, np.random.default_rng(seed).permutation(own.to_numpy()), strict=True))
    photographs = {key: replace(each, label=labels.get(study.groups[key])) for key, each in study.photographs.items()}
    return bench.run(bench.dealt(seed, replace(study, photographs=photographs)), remedies)


def _of_shuffles(runs: Sequence[tuple[pd.DataFrame, pd.DataFrame]]) -> dict[str, object]:
    areas = pd.concat(each for each, _ in runs)
    return {
        "runs": len(runs),
        "mean AUROC": round(areas["value"].mean(), 3),
        "intervals that hold 0.5": f"{((areas['ci_low'] <= 0.5) & (areas['ci_high'] >= 0.5)).mean():.1%}",
        "runs that recommend a remedy": sum(int(each["model"].notna().any()) for _, each in runs),
    }


def _summary(rows: pd.DataFrame) -> timing.Tables:
    def of(own: pd.DataFrame) -> dict[str, object]:
        clear = own.dropna(subset="gap")
        return {
            "mean gain": f"{own['gain'].mean():+.3f}",
            "worst pair": f"{own.groupby('pair')['gain'].mean().min():+.3f}",
            "worst run": f"{own['gain'].min():+.3f}",
            "share of clear gaps": f"{(clear['gain'] / clear['gap']).mean():.0%}" if len(clear) else "–",
            "sensitivity, worst run": f"{-own['more missed'].max():+.3f}" if own["more missed"].count() else "–",
        }

    rows = rows.reindex(columns=rows.columns.union(["more missed"]))
    chosen = rows[rows["remedy"] == CHOICE]
    return {
        "Change in test AUROC": [
            {"remedy": remedy, "glaucoma": share} | of(own)
            for (remedy, share), own in rows.groupby(["remedy", "glaucoma"], sort=False)
        ],
        "The recommendation, by pair": [
            {"pair": pair, "AUROC as it is": f"{own['parent'].mean():.3f}", "clear gap": f"{own['gap'].mean():.3f}"}
            | {
                str(share): f"{each['gain'].mean():+.3f} ({int(each['recommended'].sum())} of {len(each)})"
                for share, each in own.groupby("glaucoma", sort=False)
            }
            for pair, own in chosen.groupby("pair")
        ],
    }
