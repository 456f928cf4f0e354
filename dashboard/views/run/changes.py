"""How one run differs from another: in its inputs, its settings and its results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dashboard.views.names import all_of, model_label
from dashboard.views.run.provenance import recorded_values
from dashboard.views.run_data import RunData
from dashboard.views.tables import METRIC, Column, TableView
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import TEST
from pipeline.core.wording import HEADLINE_METRIC, number, with_interval

ADDED, REMOVED = "added", "removed"
_SUFFIXES = ("", "_other")
_COLUMNS = ["unit", "name", "change", "of", "value", "value_other"]
_PHOTOGRAPH = "photograph"
# Keys of `meta` that are no setting: they name the run, or follow from its inputs and other settings.
_NO_SETTING = (
    r"run|published|same_as|scored_from|analysed_from|rows_read|folds|cup_masks|cropper.*"
    r"|(test_scores|reference|maps)_of_.*"
)
# Each kind of input: its table, the columns that with the image id name a row, and the column that is compared.
_INPUTS = {
    "label": ("images", [], "label"),
    "patient id": ("images", [], "patient"),
    "source": ("images", [], "source"),
    "eye": ("images", [], "eye"),
    "view": ("images", [], "view"),
    "gradability": ("images", [], "gradable"),
    "visit": ("images", [], "visit"),
    "stratum": ("images", [], "stratum"),
    "sampling probability": ("images", [], "sampling_probability"),
    "earlier label": ("images", [], "earlier_label"),
    "fold": ("folds", ["task", "cohort"], "fold"),
    "cohort or split": ("splits", ["task", "cohort"], "split"),
    "reader’s grade": ("readings", ["reader"], "grade"),
    "attribute": ("attributes", ["attribute"], "value"),
}
_OF_A_TEST_SET = ["label", "patient id", "gradability", "sampling probability", "size", "disc mask", "picture"]
# What is stated of a whole cohort or model: its table, and the columns that are compared.
_STATED = {
    "cohort": ("cohorts", ["labels_from_readers", "test_only"]),
    "model": ("models", ["trained_on", "probabilities"]),
}


def comparable(data: RunData, other: RunData) -> bool:
    """Pseudonyms hold within one run only."""
    return not (data.run.pseudonymised or other.run.pseudonymised)


def changes_finding(data: RunData, other: RunData) -> tuple[str, str]:
    name, settings = other.run.description.run, len(settings_changes(data, other).rows)
    detail = f"Settings and versions that differ: {settings:,}." if settings else "Their settings are the same."
    if not comparable(data, other):
        return f"The inputs cannot be compared with those of run {name}, since an export renames photographs.", detail
    counts = input_changes(data, other).rows.groupby(["unit", "change"], sort=False)["name"].nunique()
    if counts.empty:
        line = "Cohorts, models, labels, patients, splits, grades and attributes were compared."
        if data.has_photographs:
            line += " A run keeps no checksum of a photograph or mask, so a slight edit to one can go unseen."
        return f"No input is seen to differ from run {name}.", f"{line} {detail}"
    parts = [
        f"{counted(count, unit)} {change if change in (ADDED, REMOVED) else f'with a changed {change}'}"
        for (unit, change), count in counts.items()
    ]
    return f"The inputs differ from run {name}: {all_of(parts)}.", detail


def input_changes(data: RunData, other: RunData) -> TableView:
    def make() -> pd.DataFrame:
        of_photographs = _photograph_changes(data, other) if comparable(data, other) else ()
        changes = [*_stated_changes(data, other), *(rows.assign(unit=_PHOTOGRAPH) for rows in of_photographs)]
        rows = pd.concat([pd.DataFrame(columns=_COLUMNS), *changes], ignore_index=True)[_COLUMNS]
        paths = data.images["path"].combine_first(other.images["path"])
        return rows.assign(path=rows["name"].map(paths).where(rows["unit"] == _PHOTOGRAPH))

    columns: dict[str, Column] = {
        "What": lambda row: row["path"] if row["unit"] == _PHOTOGRAPH else f"{row['unit']} {row['name']}",
        "Change": "change",
        "Of": "of",
    }
    columns |= {"This run": "value", "The other": "value_other"}
    return TableView("input_changes", "Inputs that differ", "", data.keep(("changes", other.run.folder), make), columns)


def _stated_changes(data: RunData, other: RunData) -> Iterator[pd.DataFrame]:
    def in_words(value: object) -> str:
        return ", ".join(sorted(value)) if isinstance(value, list) else "yes" if value else "no"

    for unit, (table, columns) in _STATED.items():
        ours, theirs = (pd.DataFrame(run.rows(table), columns=[unit, *columns]) for run in (data.run, other.run))
        yield from (rows.assign(unit=unit) for rows in _added_and_removed(pd.Index(ours[unit]), pd.Index(theirs[unit])))
        for column in (column for column in columns if _both_store(data, other, table, column)):
            # A segmenter and a classifier can share a name, and what they trained on.
            stated = (rows[[unit, column]].dropna().drop_duplicates(unit, keep="last") for rows in (ours, theirs))
            worded = [rows.assign(**{column: rows[column].map(in_words)}) for rows in stated]
            yield _differing(column, worded[0], worded[1], "inner").assign(unit=unit)


def _added_and_removed(ours: pd.Index, theirs: pd.Index) -> Iterator[pd.DataFrame]:
    for change, names in ((ADDED, ours.difference(theirs)), (REMOVED, theirs.difference(ours))):
        yield pd.DataFrame({"change": change, "name": names})


def _both_store(data: RunData, other: RunData, table: str, column: str) -> bool:
    """What an earlier release did not record is no change."""
    return data.run.has(table, column) and other.run.has(table, column)


def _photograph_changes(data: RunData, other: RunData) -> Iterator[pd.DataFrame]:
    yield from _added_and_removed(data.images.index, other.images.index)
    shared = data.images.index.intersection(other.images.index)

    def of_shared(table: str, columns: list[str], **where: list[str]) -> list[pd.DataFrame]:
        tables = (run.table(table, ["image_id", *columns], **where) for run in (data.run, other.run))
        return [rows[rows["image_id"].isin(shared)] for rows in tables]

    for change, (table, keys, column) in _INPUTS.items():
        if _both_store(data, other, table, column):
            ours, theirs = of_shared(table, [*keys, column])
            yield _differing(change, ours, theirs, "outer")
    if data.run.description.from_scores and other.run.description.from_scores:
        models = [model for model in data.all_models if model in other.all_models]
        ours, theirs = of_shared("predictions", ["model", "score"], model=models)
        yield _differing("score", ours, theirs, "outer")
    # A run holds no digest of a file, but what it measured on the file changes with it.
    yield _differing("size", _sizes(data), _sizes(other), "inner")
    yield _differing("disc mask", _mask_areas(data), _mask_areas(other), "inner")
    yield _differing("picture", _looks(data), _looks(other), "inner").assign(value=None, value_other=None)


def _differing(change: str, ours: pd.DataFrame, theirs: pd.DataFrame, how: Any) -> pd.DataFrame:
    """The last column is compared. The first names the photograph, cohort or model, and any others a row of it."""
    *keys, column = ours.columns
    rows = ours.rename(columns={column: "value"}).merge(
        theirs.rename(columns={column: "value"}), on=keys, how=how, suffixes=_SUFFIXES
    )
    a, b = (rows[name].astype(object).where(rows[name].notna(), None).to_numpy() for name in ("value", "value_other"))
    rows = rows[np.not_equal(a, b).astype(bool)].astype(object)
    of = [", ".join(row) or None for row in rows[keys[1:]].to_numpy()] if change != "picture" else None
    return rows.assign(name=rows[keys[0]], change=change, of=of)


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
    """At full precision. A setting that is absent from one run and unset in the other is no change."""
    ours, theirs = (recorded_values(run_data).dropna().map(str) for run_data in (data, other))
    rows = pd.DataFrame({"value": ours, "value_other": theirs}).rename_axis("key").reset_index()
    rows = rows[(rows["value"] != rows["value_other"]) & ~rows["key"].str.fullmatch(_NO_SETTING)]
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
    bearing = changes["change"].isin(_OF_A_TEST_SET) & (changes["unit"] == _PHOTOGRAPH)
    changed = changes.loc[bearing & changes["name"].isin(ours), "change"].unique().tolist()
    return f"changed in {all_of(changed)}" if changed else "the same"
