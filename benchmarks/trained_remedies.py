"""Remedies for a ResNet-50 that is trained in full, as in `quick`: from a study's first cohort to each other.

Training takes long, so that cohort keeps one split and one seed, and only the others are dealt into folds.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from benchmarks.remedies import DROPPED, Bench, OnlyFor, Thinned, prepared, thinned
from benchmarks.timing import Tables
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, TEST
from pipeline.remedies.planning import Remedies
from pipeline.study.study import Study

FURTHER = ("self_training", "augment", "dinov2")


class OneSource(Thinned):
    def models(self, task: str) -> dict[str, list[str]]:
        return {name: [name] for name in self.cohorts(task)[:1]}


def measure(study: Path | None) -> Tables:
    if study is None:
        raise SystemExit("Name a study with two or more cohorts: make bench BENCH=trained_remedies STUDY=study.toml")
    with tempfile.TemporaryDirectory() as scratch:
        return {"Test AUROC": list(_rows(*prepared(study, Path(scratch), "quick", FURTHER)))}


def _rows(bench: Bench, remedies: Remedies) -> Iterator[dict[str, object]]:
    dealt, (source, *targets) = bench.dealt(0), bench.study.cohorts(CLASSIFICATION)
    for target in targets:
        own = {name: [OnlyFor(cohort=target), *parts] for name, parts in remedies.items()}
        for share, study in (("as it is", dealt), ("10%", thinned(dealt, target, 0.1, 0))):
            areas, advice = bench.run(_with_one_split(study, source), own)
            found = areas["value"].xs(target, level="cohort").round(3).to_dict()
            yield {
                "tested on": target,
                "glaucoma": share,
                **found,
                "the recommendation": round(advice["auroc"].item(), 3),
            }


def _with_one_split(study: Study, source: str) -> Study:
    first = {use: split for use, split in study.fold_splits[FIRST_FOLD].items() if use.cohort == source}
    later = {use: DROPPED if split == TEST else split for use, split in first.items()}
    splits = {fold: own | (first if fold == FIRST_FOLD else later) for fold, own in study.fold_splits.items()}
    return OneSource(**{each.name: getattr(study, each.name) for each in fields(study)} | {"fold_splits": splits})
