"""Splits that patients have had before, so that adding patients to a study moves nobody into or out of its test set."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pipeline.config.settings import Settings
from pipeline.core.problems import Findings, InputError
from pipeline.core.vocabulary import CLASSIFICATION, ROW_ID, TASKS
from pipeline.core.warning_kinds import Kind
from pipeline.store.reader import Run, list_runs
from pipeline.study.photographs import Photograph, Use
from pipeline.tables import spellings
from pipeline.tables.reading import read_table

COLUMNS = ("task", "cohort", "source", "image", "image_id", "patient", "split")
_SHARES = ("validation_share", "test_share")

Key = tuple[str, ...]


@dataclass
class EarlierSplits:
    origin: str = ""  # in words
    _splits: dict[Key, str] = field(default_factory=dict)

    def add(self, origin: str, rows: Iterable[Mapping[str, str]]) -> None:
        """What was added first wins."""
        for row in rows:
            self.origin = self.origin or origin
            for key in _keys(**{name: row[name] for name in COLUMNS if name != "split"}):
                self._splits.setdefault(key, row["split"])

    def of(self, use: Use, photograph: Photograph) -> str | None:
        keys = _keys(use.task, use.cohort, photograph.source, photograph.path, photograph.id, photograph.patient or "")
        return next((self._splits[key] for key in keys if key in self._splits), None)


def _keys(task: str, cohort: str, source: str, image: str, image_id: str, patient: str) -> Iterator[Key]:
    """The surest first. Exports renumber files, and an image id changes when the study file moves apart from them."""
    if patient and not re.search(ROW_ID, patient):
        yield task, "patient", source.casefold(), patient
    yield task, "id", image_id
    yield task, "path", cohort, source.casefold(), image


def split_table(
    photographs: Mapping[str, Photograph], splits: Mapping[Use, str], folds: Mapping[Use, int] | None = None
) -> pd.DataFrame:
    """With folds, `splits` are the first one's."""
    rows = (
        (use.task, use.cohort, photograph.source, photograph.path, photograph.id, photograph.patient, split)
        for use, split in splits.items()
        for photograph in [photographs[use.image_id]]
    )
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.assign(fold=[str(folds.get(use, "")) for use in splits]) if folds else table


def add_table(earlier: EarlierSplits, path: Path, findings: Findings) -> None:
    table = read_table(path, ["task", "cohort", "image", "split"], findings, COLUMNS)
    columns = {name: table.text(name) for name in COLUMNS}
    columns["task"] = [task or "" for task in table.choices("task", dict(zip(TASKS, TASKS, strict=True)), findings)]
    columns["split"] = [split or "" for split in table.choices("split", spellings.SPLIT, findings)]
    columns["source"] = [source or cohort for source, cohort in zip(columns["source"], columns["cohort"], strict=True)]
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    earlier.add(path.name, (row for row in rows if row["split"]))


def add_runs(earlier: EarlierSplits, results: Path, seed: int, settings: Settings, findings: Findings) -> None:
    """Add the splits of the runs with the same seed and shares, the newest first. Whoever changes these asks for
    another split.
    """
    for run_id in list_runs(results):
        try:
            with closing(Run(results / run_id)) as run:
                if run.description.seed == seed and not run.pseudonymised:
                    earlier.add(f"run {run_id}", _rows_of(run, settings))
        except InputError as error:
            findings.warn(
                f"Run {run_id} cannot be read, so its splits are not kept: {error.problems[0].what}.", kind=Kind.SPLITS
            )


def _rows_of(run: Run, settings: Settings) -> list[dict[str, str]]:
    stored = run.description.settings
    tasks = [
        task for task in TASKS if all(stored[task][key] == getattr(getattr(settings, task), key) for key in _SHARES)
    ]
    tasks = [task for task in tasks if task != CLASSIFICATION or stored.get("folds", 1) == 1]
    dealt = [row["cohort"] for row in run.rows("cohorts") if not row["test_only"]]
    rows = run.table("splits", task=tasks, cohort=dealt).merge(run.table("images"), on="image_id")
    rows = rows.assign(image=rows["path"], patient=rows["patient"].where(rows["has_patient_id"], ""))
    return list(rows[list(COLUMNS)].to_dict("records"))
