"""Stored tables as people read them. The pages, the report and the LaTeX files all show these."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.sentences import withheld_levels
from pipeline.core.problems import Notice
from pipeline.core.progress import clock
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, SPLITS, TASKS, TEST, DiscOrigin, Reference
from pipeline.core.wording import metric_name, number, p_value, threshold_text, with_interval, with_reason

Column = str | Callable[[Mapping[str, Any]], object]
_RULES = {"makers": "its makers’", "protocol": "0.5", "validation": "from validation"}
_META_TYPES: dict[str, Callable[[str], object]] = {
    "settings": json.loads,
    "versions": json.loads,
    "screening": json.loads,
    "cropper_validation_iou": float,
    "cropper_crop_iou": float,
}


@dataclass(frozen=True)
class TableView:
    """`rows` is what downloads, at full precision; `columns` says how each row is shown."""

    name: str
    title: str
    line: str
    rows: pd.DataFrame
    columns: Mapping[str, Column]

    def shown(self, most: int | None = None) -> pd.DataFrame:
        def cell(row: Mapping[str, Any], column: Column) -> str:
            value = row[column] if isinstance(column, str) else column(row)
            return "–" if pd.isna(value) else f"{value:,}" if type(value) is int else str(value)

        cells = [
            [cell(row, column) for column in self.columns.values()] for row in self.rows.iloc[:most].to_dict("records")
        ]
        return pd.DataFrame(cells, columns=list(self.columns))


def explained(column: str) -> Column:
    return partial(with_reason, column=column)


_METRIC: dict[str, Column] = {"Metric": lambda row: metric_name(row["metric"])}
ESTIMATE: dict[str, Column] = {
    "Estimate (95% interval)": explained("value"),
    "Photographs": "n_images",
    "Patients": "n_patients",
}
_DIFFERENCE: dict[str, Column] = {
    "Difference (95% interval)": explained("difference"),
    "p": lambda row: p_value(row["p_value"]),
    "Holm p": lambda row: p_value(row["p_holm"]),
}
GAP: dict[str, Column] = {"Model": "model", "Own cohort": "own_cohort", "Other cohort": "other_cohort"}
_PLACE: dict[str, Column] = {"Model": "model", "Tested on": "test_cohort"}


def unfiltered(columns: Mapping[str, Column], where: Mapping[str, str]) -> dict[str, Column]:
    """Without the columns that a filter has fixed."""
    return {title: column for title, column in columns.items() if column not in where}


def cohort_sizes(data: RunData) -> TableView:
    rows: list[dict[str, Any]] = []
    left_out = data.table("left_out")
    for task in TASKS:
        members = data.members(task).join(data.crops(), on="image_id")
        for cohort, own in members.groupby("cohort"):
            omitted = int(((left_out["task"] == task) & (left_out["cohort"] == cohort)).sum())
            lost = int((own["disc_origin"] == DiscOrigin.NOT_FOUND).sum())
            rows.append(
                {"task": task, "cohort": cohort, "listed": len(own) + omitted, "left_out": omitted}
                | {split: int((own["split"] == split).sum()) for split in SPLITS}
                | {"patients": own["patient_code"].nunique()}
                | {"no_label": int(own["label"].isna().sum()) if task == CLASSIFICATION else None}
                | {
                    "test_glaucoma": int(own["glaucoma"][own["split"] == TEST].sum())
                    if task == CLASSIFICATION
                    else None
                }
                | {
                    "no_disc_found": lost
                    if task == CLASSIFICATION and {"cropper", "finder"} & data.run.meta.keys()
                    else None
                }
            )
    order = {cohort: place for place, cohort in enumerate(data.cohorts)}
    table = pd.DataFrame(sorted(rows, key=lambda row: (row["task"], order[row["cohort"]])), dtype=object)
    if not table["no_label"].any():
        table = table.drop(columns="no_label")
    titles = {
        "no_label": "No label",
        "left_out": "Left out",
        "test_glaucoma": "Glaucoma in test",
        "no_disc_found": "No disc found",
    }
    line = "Photographs, by split. The warnings say why any are left out. Those with no disc found stay in, uncropped."
    return TableView("cohorts", "Cohorts", line, table, {titles.get(name, name.capitalize()): name for name in table})


def warnings(data: RunData) -> list[str]:
    return [str(Notice(*row)) for row in data.table("warnings").fillna("").to_numpy()]


def metrics(data: RunData, task: str, **where: str) -> TableView:
    line = "Means over test photographs." if task == SEGMENTATION else "On the test photographs; calls are made at 0.5."
    line += " The counts are those that the metric is taken over."
    rows = data.table("metrics", task=task, **where)
    return TableView(
        f"{task}_metrics", f"All {task} metrics", line, rows, unfiltered(_PLACE | _METRIC | ESTIMATE, where)
    )


def gaps(data: RunData, task: str, **where: str) -> TableView:
    columns = GAP | _METRIC | _DIFFERENCE
    line = (
        "A model’s own cohort minus another, unpaired. Holm’s family is all gaps in one metric, those of "
        "remedied models apart."
    )
    return TableView(
        f"{task}_gaps", f"Gaps in {task}", line, data.table("gaps", task=task, **where), unfiltered(columns, where)
    )


def threshold_gaps(data: RunData) -> TableView:
    rates: dict[str, Column] = {
        "Threshold": lambda row: f"{threshold_text(row['threshold'])} ({row['rule']})",
        "On its own": lambda row: number(row["own"]),
        "On the other": lambda row: number(row["other"]),
    }
    line = (
        "At the threshold frozen on validation or stated by the makers, else 0.5. Holm’s family is all these gaps, "
        "in both metrics."
    )
    rows = data.plain(data.threshold_gaps())
    return TableView("threshold_gaps", "Gaps at the threshold in use", line, rows, GAP | _METRIC | rates | _DIFFERENCE)


def comparisons(data: RunData, task: str, **where: str) -> TableView:
    columns = {"Tested on": "test_cohort"} | _METRIC | {"Model a": "model_a", "Model b": "model_b"} | _DIFFERENCE
    line = (
        "a − b, paired on the same photographs. Holm’s family is all pairs on all cohorts in one metric, "
        "remedies apart."
    )
    rows = data.table("comparisons", task=task, **where)
    return TableView(f"{task}_comparisons", f"Model against model ({task})", line, rows, unfiltered(columns, where))


def threshold_metrics(data: RunData, **where: str) -> TableView:
    threshold: dict[str, Column] = {"Threshold": lambda row: f"{threshold_text(row['threshold'])} ({row['rule']})"}
    line = "At the protocol’s 0.5, and at the threshold frozen on validation or stated by the model’s makers."
    columns = unfiltered(_PLACE | threshold | _METRIC | ESTIMATE, where)
    return TableView("thresholds", "At each threshold", line, data.table("threshold_metrics", **where), columns)


def subgroups(data: RunData, task: str, **where: str) -> TableView:
    columns = unfiltered(_PLACE | {"Attribute": "attribute", "Level": "level"} | _METRIC | ESTIMATE, where)
    line = "Each level on its own, with no adjustment for their number." + withheld_levels(data)
    return TableView(
        f"{task}_subgroups", f"Subgroups ({task})", line, data.table("subgroups", task=task, **where), columns
    )


def _against(row: Mapping[str, Any]) -> str:
    return row["reference"] + " (flatters the reader)" * row["flattered"]


def _with_flattery(data: RunData, rows: pd.DataFrame) -> pd.DataFrame:
    keys = ["test_cohort", "reference", "reader"]
    return rows.merge(data.table("reader_metrics")[[*keys, "flattered"]].drop_duplicates(), on=keys)


def readers(data: RunData, **where: str) -> TableView:
    rows = data.table("reader_metrics", **where)
    rows = rows[rows["metric"].isin(["sensitivity", "specificity", "accuracy"])]
    keys = ["test_cohort", "reference", "reader"]
    wide = rows[rows["metric"] == "accuracy"].drop(
        columns=["metric", "value", "std_error", "ci_low", "ci_high", "method"]
    )
    for metric, own in rows.groupby("metric"):
        names = {"value": metric, "ci_low": f"{metric}_low", "ci_high": f"{metric}_high"}
        wide = wide.merge(own[[*keys, *names]].rename(columns=names), on=keys)

    def rate(metric: str) -> Column:
        return lambda row: with_interval(
            {"value": row[metric], "ci_low": row[f"{metric}_low"], "ci_high": row[f"{metric}_high"]}
        )

    columns: dict[str, Column] = {
        "Cohort": "test_cohort",
        "Reader": "reader",
        "Against": _against,
        **{metric_name(metric): rate(metric) for metric in ("sensitivity", "specificity", "accuracy")},
        "Photographs": "n_images",
        "Nongradable": "n_nongradable",
        "Anomalous": "n_anomalous",
        "Ties": "n_ties",
    }
    line = "On the test photographs that each reader called. Nongradable, anomalous and tied ones are left out."
    return TableView("readers", "Readers", line, wide.sort_values(keys), unfiltered(columns, where))


def fair_reference(data: RunData, cohort: str) -> str:
    """Where the readers made the labels, the other readers."""
    references = set(data.table("reader_metrics", test_cohort=cohort)["reference"])
    return (Reference.OTHER_READERS if Reference.OTHER_READERS in references else Reference.LABEL).value


def model_against_readers(data: RunData, **where: str) -> TableView:
    keys = ["test_cohort", "reference", "reader", "metric"]
    rows = _with_flattery(data, data.table("reader_comparisons", **where))
    rows = rows[rows["metric"].isin(["sensitivity", "specificity"])]
    for table, on, name in (
        ("reader_metrics", keys, "reader_value"),
        ("reader_matched_metrics", [*keys, "model", "rule"], "model_value"),
    ):
        rows = rows.merge(data.table(table)[[*on, "value"]].rename(columns={"value": name}), on=on)
    about: dict[str, Column] = {
        "Against": _against,
        "Reader": "reader",
        "Threshold": lambda row: _RULES[row["rule"]],
    }
    values: dict[str, Column] = {
        "The model’s": lambda row: number(row["model_value"]),
        "The reader’s": lambda row: number(row["reader_value"]),
    }
    line = "Model − reader, paired on exactly the photographs that the reader called."
    columns = unfiltered(_PLACE | about | _METRIC | values | _DIFFERENCE, where)
    return TableView("model_against_readers", "Model against readers", line, rows, columns)


def model_at_readers(data: RunData, **where: str) -> TableView:
    rows = _with_flattery(data, data.table("reader_matched_metrics", **where))
    about: dict[str, Column] = {"Against": _against, "Reader": "reader"}
    columns = unfiltered(_PLACE | about | _METRIC | ESTIMATE, where)
    line = "Read off the model’s ROC curve on that reader’s photographs."
    return TableView(
        "model_at_readers", "The model on each reader’s photographs", line, rows[rows["rule"].isna()], columns
    )


def agreement(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Cohort": "test_cohort",
        "Statistic": lambda row: metric_name(row["statistic"]),
        "Readers": lambda row: "all" if pd.isna(row["reader_a"]) else f"{row['reader_a']} and {row['reader_b']}",
    }
    line = "On glaucoma or not. 0 is the agreement of chance and 1 is perfect."
    return TableView(
        "agreement",
        "Agreement between readers",
        line,
        data.table("agreement", **where),
        unfiltered(columns | ESTIMATE, where),
    )


def attention(data: RunData, **where: str) -> TableView:
    measure: dict[str, Column] = {
        "Measure": lambda row: metric_name(row["measure"]),
        "Chance": lambda row: number(row["chance"]),
    }
    columns = unfiltered(_PLACE | measure | ESTIMATE | {"No disc": "n_no_disc", "No map": "n_no_map"}, where)
    line = "Photographs with no disc to trust, or an all-zero map, are left out and counted."
    return TableView("attention", "Attention measures", line, data.table("attention", **where), columns)


def shift(data: RunData, **where: str) -> TableView:
    def value(row: Mapping[str, Any]) -> str:
        return (
            row["method"]
            if pd.isna(row["value"])
            else number(row["value"])
            if pd.isna(row["ci_low"])
            else with_interval(row)
        )

    columns: dict[str, Column] = {
        "Space": "space",
        "Groups": lambda row: f"{row['group_a']} and {row['group_b']}",
        "Statistic": lambda row: metric_name(row["statistic"]),
        "Value": value,
        "By chance": lambda row: number(row["null_mean"]),
        "p": lambda row: p_value(row["p_value"]),
        "Photographs": lambda row: f"{row['n_a']:,} and {row['n_b']:,}",
    }
    line = (
        "Chance is the mean distance after dealing the patients to the two groups at random. "
        "p is not adjusted, and cannot fall below 1 / (permutations + 1)."
    )
    return TableView("shift", "All distances", line, data.table("shift", **where), unfiltered(columns, where))


def spread(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Space": "space",
        "By": "grouping",
        "Group": "group_name",
        "In the t-SNE plane": lambda row: number(row["tsne"]),
        "In feature space": lambda row: number(row["features"]),
        "Photographs": "n_images",
    }
    line = "The trace of each group’s covariance. The whole t-SNE map has a spread of 1."
    return TableView("spread", "Spread", line, data.table("spread", **where), unfiltered(columns, where))


def trials(data: RunData) -> TableView:
    columns: dict[str, Column] = {
        "Task": "task",
        "Model": "model",
        "Trial": "trial",
        "Drawn": lambda row: _drawn(data, row),
        "Validation score": lambda row: number(row["validation_score"], 4),
        "By": lambda row: None if pd.isna(row["criterion"]) else metric_name(row["criterion"]),
        "Steps": lambda row: None if pd.isna(row["steps"]) else int(row["steps"]),
        "Ending": "ending",
        "Time": lambda row: clock(row["seconds"]),
        "Selected": lambda row: "yes" if row["selected"] else "no",
    }
    line = "The score is on the model’s own validation photographs."
    return TableView("trials", "Trials", line, data.table("trials"), columns)


def _drawn(data: RunData, trial: Mapping[str, Any]) -> str | None:
    searched = json.loads(data.run.meta["settings"]).get(trial["task"], {}).get("search", {})
    values = {key: value for key, value in json.loads(trial["settings"]).items() if key in searched}
    return (
        ", ".join(key if value is True else f"{key} {value}" for key, value in values.items() if value is not False)
        or None
    )


def seed_gaps(data: RunData) -> TableView:
    columns = GAP | _METRIC
    columns |= {
        "Mean gap (95% interval)": explained("difference"),
        "Spread": lambda row: number(row["spread"]),
        "Seeds": "n_seeds",
    }
    line = (
        "The winning recipe, trained again with other seeds. Spread is the gap’s standard deviation. This interval is "
        "of training noise alone: a gap must also clear its interval by patient."
    )
    return TableView("seed_gaps", "Gaps over seeds", line, data.table("seed_gaps"), columns)


def seed_metrics(data: RunData) -> TableView:
    columns = _PLACE | _METRIC | {"Seed": "seed"} | ESTIMATE
    return TableView(
        "seed_metrics", "Each seed", "Seed 0 is the model of every other table.", data.table("seed_metrics"), columns
    )


def timings(data: RunData) -> TableView:
    columns: dict[str, Column] = {"Stage": "stage", "Time": lambda row: clock(row["seconds"])}
    return TableView("timings", "Time per stage", "Minutes and seconds.", data.table("timings"), columns)


def provenance(data: RunData) -> TableView:
    """Everything that `meta` records, with settings and versions one to a row."""
    meta = {
        key: _META_TYPES.get(key, json.loads if key.startswith(("model_", "reference_of_")) else str)(value)
        for key, value in data.run.meta.items()
    }
    flat = pd.json_normalize(meta).iloc[0].map(lambda value: f"{value:.4g}" if isinstance(value, float) else str(value))
    rows = pd.DataFrame({"key": flat.index, "value": flat.to_numpy()})
    return TableView(
        "settings",
        "Settings and versions",
        "What it takes to repeat this run.",
        rows,
        {"Name": "key", "Value": "value"},
    )
