"""The comparison with physicians: its sentence, and the tables behind it."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.cards import Link, crop_cards
from dashboard.views.markup import Card
from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.run_data import Pair, RunData
from dashboard.views.sentences import default_pair
from dashboard.views.tables import DIFFERENCE, ESTIMATE, METRIC, PLACE, Column, TableView, table_view
from dashboard.views.thresholds import threshold_column
from dashboard.views.weighting import is_weighted
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, MAJORITY, SIGNIFICANT, Reference
from pipeline.core.wording import interval, metric_name, number, stated_p, threshold_name, with_interval, with_reason

JUDGED_BY = "balanced_accuracy"  # Sensitivity or specificity alone can be bought with the other.
COMPARED = (JUDGED_BY, "sensitivity", "specificity")
BETTER, WORSE, UNCLEAR, UNTESTED = "better", "worse", "not shown to differ", "cannot be compared"
_AGAINST = {
    BETTER: "does better than",
    WORSE: "does worse than",
    UNCLEAR: "is not shown to differ from",
    UNTESTED: "cannot be compared with",
}
DISAGREEMENTS_LINE = "At the threshold above, against the readers’ majority. Those on which they agree most come first."
HOW_TO_ADD_GRADES = "Give their grades with --readings, or collect them with “fundusgap sample” and “fundusgap grade”."
_NOT_EQUAL = "That no difference is shown does not make them equally good."
_STYLES = {WORSE: "costs", BETTER: "gains"}
_KEYS = ["test_cohort", "reference", "reader"]


def ungraded(data: RunData, cohort: str) -> str | None:
    """Why there is no comparison, if there is none."""
    graded = data.table("reader_metrics")["test_cohort"].unique().tolist()
    if cohort in graded:
        return None
    return f"No reader graded the test photographs of {cohort}." + (
        f" There are grades for {some_of(graded)}." if graded else ""
    )


def pairs_with_readers(data: RunData) -> list[Pair]:
    """Every model on each cohort that readers graded."""
    graded = set(data.table("reader_metrics")["test_cohort"])
    return [(model, cohort) for model, cohort in data.pairs("metrics", task=CLASSIFICATION) if cohort in graded]


def graded_pairs(data: RunData) -> list[Pair]:
    """The models without a remedy on each cohort that readers graded, the nearest to the main finding first."""
    pairs = [(model, cohort) for model, cohort in pairs_with_readers(data) if model not in data.parents]
    model, cohort = default_pair(data, CLASSIFICATION) if pairs else ("", "")
    return sorted(pairs, key=lambda pair: (pair[0] != model, pair[1] != cohort))


def reader_finding(data: RunData, model: str, cohort: str) -> tuple[str, str]:
    """Against the readers' majority where there is one, and else against each of them."""
    subject = f"Tested on {cohort}, {model_phrase(data, model)}"
    rows = _compared(data, model, cohort)
    if rows.empty:
        return f"{subject} cannot be compared with the readers.", "It has no threshold, and so makes no calls."
    judged = rows[rows["metric"] == JUDGED_BY]
    readers = int((judged["reader"] != MAJORITY).sum())
    threshold = threshold_name(rows["rule"].iloc[0], rows["threshold"].iloc[0])
    if MAJORITY in set(judged["reader"]) or readers == 1:
        row = judged.loc[(judged["reader"] == MAJORITY).idxmax()]
        whom = f"the majority vote of {readers} readers" if readers > 1 else f"the reader {row['reader']}"
        headline = f"{subject} {_AGAINST[_verdict(row)]} {whom}."
        detail = f"At {threshold}, on the {counted(int(row['n_images']), 'photograph')} that both graded, its "
        detail += f"balanced accuracy is {_figures(row)}."
    else:
        counts = pd.Series([_verdict(row) for row in judged.to_dict("records")]).value_counts()
        parts = [f"{words} {counts[verdict]}" for verdict, words in _AGAINST.items() if verdict in counts]
        headline = f"{subject} {_AGAINST[counts.index[0]]} each of the {readers} readers."
        if len(counts) > 1:
            headline = f"Against {readers} readers on {cohort}, {model_phrase(data, model)} {', and '.join(parts)}."
        per_reader = [f"{with_reason(row, 'difference')} for {row['reader']}" for row in judged.to_dict("records")]
        detail = (
            f"At {threshold}, its balanced accuracy minus each reader’s, with a 95% interval, "
            f"is {all_of(per_reader)}. The "
            "verdict allows for the number of comparisons, and the intervals do not."
        )
    if is_weighted(data, cohort):
        detail += " These figures are weighted to the whole cohort."
    if rows["reference"].iloc[0] == Reference.OTHER_READERS:
        detail += " The readers made the labels, so each is judged against the other readers’ majority."
    elif rows["flattered"].any():
        detail += " The labels came from this reader, which flatters the reader."
    if _AGAINST[UNCLEAR] in headline:
        detail += f" {_NOT_EQUAL}"
    return headline, detail


def caution(data: RunData, model: str, cohort: str) -> str:
    """What must be read with the headline of `reader_finding`, where its numbers are not shown."""
    headline, detail = reader_finding(data, model, cohort)
    if (threshold := data.threshold_in_use(model)) is None:
        return detail
    basis = f"They are compared by balanced accuracy, at {threshold_name(threshold.rule, threshold.value)}."
    return f"{basis} {_NOT_EQUAL}" if _AGAINST[UNCLEAR] in headline else basis


def findings_by_reader(data: RunData, model: str, cohort: str) -> Iterator[tuple[str, str, str, str]]:
    """For `markup.findings`."""
    for reader, reader_rows in _compared(data, model, cohort).groupby("reader", sort=False):
        rows = reader_rows.set_index("metric", drop=False).loc[list(COMPARED)].to_dict("records")
        text = " ".join(f"{metric_name(row['metric'])} is {_figures(row)}: {_verdict(row)}." for row in rows)
        text += f" On the {counted(int(rows[0]['n_images']), 'photograph')} that both graded."
        verdict, whom = _verdict(rows[0]), "the readers’ majority" if reader == MAJORITY else reader
        yield f"The model against {whom}", capitalised(verdict), text, _STYLES.get(verdict, "")


def _compared(data: RunData, model: str, cohort: str) -> pd.DataFrame:
    if data.threshold_in_use(model) is None:
        return pd.DataFrame(columns=["reader"])
    where = {"model": model, "test_cohort": cohort, "reference": fair_reference(data, cohort)}
    return data.keep(("against readers", model, cohort), lambda: model_against_readers(data, **where).rows)


def _verdict(row: Row) -> str:
    if pd.isna(row["p_holm"]):
        return UNTESTED
    return UNCLEAR if row["p_holm"] >= SIGNIFICANT else BETTER if row["difference"] > 0 else WORSE


def _figures(row: Row) -> str:
    if pd.isna(row["difference"]):
        return str(row["method"])
    return f"{number(row['model_value'])} against {number(row['reader_value'])}, a difference of {_difference(row)}"


def _difference(row: Row) -> str:
    if pd.isna(row["ci_low"]):
        return str(row["method"]) if pd.isna(row["difference"]) else f"{number(row['difference'])} ({row['method']})"
    return f"{number(row['difference'])} (95% interval {interval(row)}; Holm-adjusted {stated_p(row['p_holm'])})"


def fair_reference(data: RunData, cohort: str) -> str:
    """Where the readers made the labels, the other readers."""
    references = set(data.table("reader_metrics", test_cohort=cohort)["reference"])
    return (Reference.OTHER_READERS if Reference.OTHER_READERS in references else Reference.LABEL).value


def _reference(row: Row) -> str:
    return f"{row['reference']} (flatters the reader)" if row["flattered"] else row["reference"]


def _with_flattery(data: RunData, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.merge(data.table("reader_metrics")[[*_KEYS, "flattered"]].drop_duplicates(), on=_KEYS)


def readers(data: RunData, **where: str) -> TableView:
    rows = data.table("reader_metrics", **where)
    rows = rows[rows["metric"].isin(["sensitivity", "specificity", "accuracy"])]
    wide = rows[rows["metric"] == "accuracy"].drop(columns=["metric", "value", "std_error", "ci_low", "ci_high"])
    for metric, metric_rows in rows.groupby("metric"):
        names = {"value": metric, "ci_low": f"{metric}_low", "ci_high": f"{metric}_high"}
        wide = wide.merge(metric_rows[[*_KEYS, *names]].rename(columns=names), on=_KEYS)

    def rate(metric: str) -> Column:
        return lambda row: with_interval(
            {"value": row[metric], "ci_low": row[f"{metric}_low"], "ci_high": row[f"{metric}_high"]}
        )

    columns: dict[str, Column] = {
        "Cohort": "test_cohort",
        "Reader": "reader",
        "Against": _reference,
        **{metric_name(metric): rate(metric) for metric in ("sensitivity", "specificity", "accuracy")},
        "Photographs": "n_images",
        "Nongradable": "n_nongradable",
        "Anomalous": "n_anomalous",
        "Ties": "n_ties",
    }
    line = "On the test photographs that each reader graded. Nongradable, anomalous and tied ones are left out."
    return table_view(data, "readers", "Readers", line, wide.sort_values(_KEYS), columns, **where)


def model_against_readers(data: RunData, **where: str) -> TableView:
    keys = [*_KEYS, "metric"]
    rows = _with_flattery(data, data.table("reader_comparisons", **where))
    in_use = [(model, found.rule, found.value) for model in data.all_models if (found := data.threshold_in_use(model))]
    rows = rows[rows["metric"].isin(COMPARED)].merge(pd.DataFrame(in_use, columns=["model", "rule", "threshold"]))
    of_readers = data.table("reader_metrics")[[*keys, "value", "n_images"]]
    of_models = data.table("reader_matched_metrics")[[*keys, "model", "rule", "value"]]
    rows = rows.merge(of_readers.rename(columns={"value": "reader_value"}), on=keys)
    rows = rows.merge(of_models.rename(columns={"value": "model_value"}), on=[*keys, "model", "rule"])
    leading_columns: dict[str, Column] = {"Against": _reference, "Reader": "reader", **threshold_column(data)}
    values: dict[str, Column] = {
        "The model’s": lambda row: number(row["model_value"]),
        "The reader’s": lambda row: number(row["reader_value"]),
    }
    line = "The model minus the reader, on exactly the photographs that the reader graded."
    columns = PLACE | leading_columns | METRIC | values | DIFFERENCE
    return table_view(data, "model_against_readers", "Model against readers", line, rows, columns, **where)


def model_at_readers(data: RunData, **where: str) -> TableView:
    rows = _with_flattery(data, data.table("reader_matched_metrics", **where))
    leading_columns: dict[str, Column] = {"Against": _reference, "Reader": "reader"}
    columns = PLACE | leading_columns | METRIC | ESTIMATE
    title, line = "The model on each reader’s photographs", "Read off the model’s ROC curve on those photographs."
    return table_view(data, "model_at_readers", title, line, rows[rows["rule"].isna()], columns, **where)


def agreement(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Cohort": "test_cohort",
        "Statistic": lambda row: metric_name(row["statistic"]),
        "Readers": lambda row: "all" if pd.isna(row["reader_a"]) else f"{row['reader_a']} and {row['reader_b']}",
    }
    line = "On whether a photograph shows glaucoma. A kappa of 0 is the agreement of chance, and 1 is perfect."
    rows = data.table("agreement", **where)
    return table_view(data, "agreement", "Agreement between readers", line, rows, columns | ESTIMATE, **where)


def disagreements(data: RunData, called: pd.DataFrame) -> pd.DataFrame:
    """The photographs in `called` on which most readers differ from the model, those with the most united readers
    first.
    """
    rows = called.join(data.votes(), on="image_id", how="inner")
    lead = (2 * rows["for_glaucoma"] - rows["calls"]) / rows["calls"].clip(lower=1)
    against = lead.where(~rows["called"], -lead)
    return rows[against > 0].iloc[(-against[against > 0]).argsort(kind="stable")]


def disagreement_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    titles = [
        f"{row.for_glaucoma:.0f} of {row.calls} readers say glaucoma; scored {number(row.score)}; labelled {row.label}"
        for row in rows.itertuples()
    ]
    return crop_cards(data, rows, titles, link)
