"""How one run differs from another: in its inputs, its settings and its results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dashboard.views.names import all_of, model_label
from dashboard.views.run.provenance import provenance
from dashboard.views.run_data import RunData
from dashboard.views.tables import METRIC, Column, TableView
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import TEST
from pipeline.core.wording import HEADLINE_METRIC, number, with_interval

ADDED, REMOVED = "added", "removed"
_SUFFIXES = ("", "_other")
_COLUMNS = ["change", "image_id", "of", "value", "value_other"]
_OF_THE_RUN_ITSELF = ["run", "published", "same_as"]
# Each kind of input: its table, the columns that with the image id name a row, and the column that is compared.
_INPUTS = {
    "label": ("images", [], "label"),
    "patient id": ("images", [], "patient"),
    "source": ("images", [], "source"),
    "eye": ("images", [], "eye"),
    "view": ("images", [], "view"),
    "gradability": ("images", [], "gradable"),
    "cohort or split": ("splits", ["task", "cohort"], "split"),
    "reader’s grade": ("readings", ["reader"], "grade"),
    "attribute": ("attributes", ["attribute"], "value"),
}


def comparable(data: RunData, other: RunData) -> bool:
    """Pseudonyms hold within one run only."""
    return not (data.run.pseudonymised or other.run.pseudonymised)


def changes_finding(data: RunData, other: RunData) -> tuple[str, str]:
    name, settings = other.run.description.run, len(settings_changes(data, other).rows)
    detail = f"Settings and versions that differ: {settings:,}." if settings else "Their settings are the same."
    if not comparable(data, other):
        return f"The inputs cannot be compared with those of run {name}, since an export renames photographs.", detail
    counts = input_changes(data, other).rows.groupby("change", sort=False)["image_id"].nunique()
    if counts.empty:
        line = "Labels, patients, splits, grades and attributes were compared."
        if data.has_photographs:
            line += " A run keeps no checksum of a photograph or mask, so a slight edit to one can go unseen."
        return f"No input is seen to differ from run {name}.", f"{line} {detail}"
    parts = [
        f"{counted(count, 'photograph')} {change if change in (ADDED, REMOVED) else f'with a changed {change}'}"
        for change, count in counts.items()
    ]
    return f"The inputs differ from run {name}: {all_of(parts)}.", detail


def input_changes(data: RunData, other: RunData) -> TableView:
    def make() -> pd.DataFrame:
        rows = pd.concat([pd.DataFrame(columns=_COLUMNS), *(_changes(data, other) if comparable(data, other) else ())])
        paths = data.images["path"].combine_first(other.images["path"])
        return rows[_COLUMNS].assign(path=rows["image_id"].map(paths).to_numpy())

    columns: dict[str, Column] = {"Photograph": "path", "Change": "change", "Of": "of"}
    columns |= {"This run": "value", "The other": "value_other"}
    return TableView("input_changes", "Inputs that differ", "", data.keep(("changes", other.run.folder), make), columns)


def _changes(data: RunData, other: RunData) -> Iterator[pd.DataFrame]:
    ours, theirs = data.images.index, other.images.index
    for change, ids in ((ADDED, ours.difference(theirs)), (REMOVED, theirs.difference(ours))):
        yield pd.DataFrame({"change": change, "image_id": ids})
    shared, inputs = ours.intersection(theirs), dict(_INPUTS)
    if data.run.description.from_scores and other.run.description.from_scores:
        inputs["score"] = "predictions", ["model"], "score"
    for change, (table, keys, column) in inputs.items():
        ours, theirs = (run_data.run.table(table, ["image_id", *keys, column]) for run_data in (data, other))
        yield _differing(change, ours[ours["image_id"].isin(shared)], theirs[theirs["image_id"].isin(shared)], "outer")
    # A run holds no digest of a file, but what it measured on the file changes with it.
    yield _differing("size", _sizes(data), _sizes(other), "inner")
    yield _differing("disc mask", _mask_areas(data), _mask_areas(other), "inner")
    yield _differing("picture", _looks(data), _looks(other), "inner").assign(value=None, value_other=None)


def _differing(change: str, ours: pd.DataFrame, theirs: pd.DataFrame, how: Any) -> pd.DataFrame:
    """The last column is compared, and the others name a row."""
    *keys, column = ours.columns
    rows = ours.rename(columns={column: "value"}).merge(
        theirs.rename(columns={column: "value"}), on=keys, how=how, suffixes=_SUFFIXES
    )
    a, b = (rows[name].astype(object).where(rows[name].notna(), None).to_numpy() for name in ("value", "value_other"))
    rows = rows[np.not_equal(a, b).astype(bool)].astype(object)
    of = [", ".join(row) or None for row in rows[keys[1:]].to_numpy()] if change != "picture" else None
    return rows.assign(change=change, of=of)


def _sizes(data: RunData) -> pd.DataFrame:
    rows = data.images[["width", "height"]].dropna().astype(int).astype(str)
    return (rows["width"] + " × " + rows["height"] + " px").rename("size").reset_index()


def _mask_areas(data: RunData) -> pd.DataFrame:
    rows = data.run.table("segmentations", ["image_id", "true_pixels"]).drop_duplicates("image_id")
    return rows.assign(true_pixels=rows["true_pixels"].astype(str) + " px of disc")


def _looks(data: RunData) -> pd.DataFrame:
    """Brightness, which can be compared only where both runs cut the same crop."""
    crops = data.run.table("crops", ["image_id", "x", "y", "side"]).astype(str)
    return crops.merge(data.table("quality")[["image_id", "exposure"]].dropna().round(3))


def settings_changes(data: RunData, other: RunData) -> TableView:
    rows = provenance(data).rows.merge(provenance(other).rows, on="key", how="outer", suffixes=_SUFFIXES)
    rows = rows[(rows["value"] != rows["value_other"]) & ~rows["key"].isin(_OF_THE_RUN_ITSELF)]
    columns = {"Name": "key", "This run": "value", "The other": "value_other"}
    return TableView("changes", "Settings and versions that differ", "", rows, columns)


def result_changes(data: RunData, other: RunData) -> TableView:
    ours, theirs = (
        rows[rows["metric"] == rows["task"].map(HEADLINE_METRIC)]
        for rows in (data.table("metrics"), other.table("metrics"))
    )
    rows = ours.merge(theirs, on=["task", "model", "test_cohort", "metric"], how="outer", suffixes=_SUFFIXES)
    places = list(zip(rows["task"], rows["test_cohort"], strict=True))
    test_sets = {place: _test_sets(data, other, *place) for place in set(places)}
    rows = rows.assign(test_set=[test_sets[place] for place in places])

    def side(suffix: str) -> Column:
        def shown(row: Row) -> str | None:
            estimate = {name: row[name + suffix] for name in ("value", "ci_low", "ci_high")}
            return None if pd.isna(row["method" + suffix]) else with_interval(estimate)

        return shown

    columns: dict[str, Column] = METRIC | {
        "Model": lambda row: model_label(data if row["model"] in data.all_models else other, row["model"]),
        "Tested on": "test_cohort",
        "This run": side(""),
        "The other": side("_other"),
        "Change": lambda row: number(row["value"] - row["value_other"]),
        "The test set": "test_set",
    }
    line = "With 95% intervals. Where the test sets differ, the two figures do not measure the same thing."
    return TableView("runs", f"Beside {other.run.description.run}", line, rows, columns)


def _test_sets(data: RunData, other: RunData, task: str, cohort: str) -> str:
    if not comparable(data, other):
        return "unknown"
    ours, theirs = (
        set(rows.loc[(rows["cohort"] == cohort) & (rows["split"] == TEST), "image_id"])
        for rows in (data.members(task), other.members(task))
    )
    if ours != theirs:
        return "other photographs"
    changes = input_changes(data, other).rows
    bearing = changes["change"].isin(["label", "patient id", "gradability", "size", "disc mask", "picture"])
    changed = changes.loc[bearing & changes["image_id"].isin(ours), "change"].unique().tolist()
    return f"changed in {all_of(changed)}" if changed else "the same"
