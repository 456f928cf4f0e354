"""Statistics on arrays, without a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from numbers import Number
from typing import TYPE_CHECKING

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.vocabulary import GLAUCOMA

if TYPE_CHECKING:
    from pipeline.stats.estimate import Estimate


def auroc(labels: Iterable[object], scores: Iterable[float], patients: Iterable[object] | None = None) -> Estimate:
    """The chance that a glaucoma photograph scores above a normal one, a tie counting half, with its 95% interval.

    `labels` are 1 and 0, True and False, or "glaucoma" and "normal". Photographs with one value in `patients` count
    as one patient (Obuchowski 1997); one without a value is its own patient. The three are matched by position.

    The result has `value`, `std_error`, `ci_low` and `ci_high`. Where one is None, `method` says why.
    """
    import numpy as np
    import pandas as pd

    from pipeline.stats.auroc import auroc
    from pipeline.study.patient_ids import patient_ids
    from pipeline.tables import spellings
    from pipeline.tables.reading import read_table

    given: dict[str, Iterable[object] | None] = {"label": labels, "score": scores, "patient": patients}
    indexes = [argument.index for argument in given.values() if isinstance(argument, pd.Series)]
    reordered = any(not index.equals(indexes[0]) and index.isin(indexes[0]).all() for index in indexes)
    if reordered or any(isinstance(argument, Mapping | Set | pd.DataFrame | Number) for argument in given.values()):
        what = "it matches labels, scores and patients by position"
        raise InputError(Problem("auroc", what, "Give lists, arrays or columns that are all in one order"))
    columns = {name: list(values) for name, values in given.items() if values is not None}
    if len(sizes := {len(values) for values in columns.values()}) > 1 or sizes == {0}:
        counts = ", ".join(f"{len(values):,} {name}s" for name, values in columns.items())
        raise InputError(Problem("auroc", f"it was given {counts}", "Give one of each for every photograph"))
    findings = Findings()
    # Each keeps its own type: float32 ids have lost digits, and whole numbers beside None must not become floats.
    kinds = {name: "float32" if getattr(given[name], "dtype", None) == "float32" else object for name in columns}
    frame = pd.DataFrame({name: pd.Series(values, dtype=kinds[name]) for name, values in columns.items()})
    table = read_table(frame, ["label", "score"], findings, ["patient"])
    meanings = table.choices("label", spellings.LABEL, findings)
    values, ids = table.numbers("score", findings), patient_ids(table, findings, "")
    findings.raise_errors()
    for row in (row for row, meaning in zip(table.rows, meanings, strict=True) if meaning is None):
        findings.error("auroc", "label is missing", "Leave that photograph out", row)
    findings.raise_errors()
    groups = pd.factorize(np.array([patient or row for row, patient in enumerate(ids)], object))[0]
    return auroc(np.array(meanings) == GLAUCOMA, np.array(values), groups)
