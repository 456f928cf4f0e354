"""Why a classifier does worse on another cohort: each gap's answer, its causes in order, and their figures."""

from typing import NamedTuple

import pandas as pd

from dashboard.views import sentences
from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.run_data import Pair, RunData
from dashboard.views.screening_data import screening_of
from dashboard.views.tables import ESTIMATE, GAP, Column, TableView, explained, table_view
from pipeline.analysis.why.matched import AT_EQUAL_RATIO, PART, QUALITY, UNEXPLAINED
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, Cause, Verdict
from pipeline.core.wording import is_notable_fall, metric_name, number, p_value, with_interval

CAUSE_NAMES: dict[str, str] = {
    Cause.RANKING: "The gap in AUROC",
    Cause.THRESHOLD: "A shift in the scores",
    Cause.SHARPNESS: "Blur",
    Cause.COLOUR: "A colour cast",
    Cause.SHORTCUT: "A shortcut outside the disc",
    Cause.COLOUR_SHORTCUT: "A shortcut in the colours",
    QUALITY: "Image quality",
    UNEXPLAINED: "The unexplained rest",
}
VERDICT_NAMES = {
    Verdict.COSTS: "Shown to harm",
    Verdict.DIFFERS: "Differs, no harm shown",
    Verdict.NOT_SEEN: "Not seen",
    Verdict.CANNOT_TELL: "Cannot tell",
}
NAMED = (Verdict.COSTS, Verdict.DIFFERS)
_MEASURE_NAMES = {
    PART: "Its part of the gap in AUROC",
    "glaucoma_ratio": "Mean cup-to-disc ratio with glaucoma",
    "normal_ratio": "Mean cup-to-disc ratio without glaucoma",
    "ratio_distance": "Distance between the two labels’ mean ratios",
    "standardised_ratio_distance": "That distance in standard deviations",
    "drift": "Shift of the scores",
    "local_threshold": "Balanced accuracy with a local threshold",
    "made_alike": "AUROC when altered to match",
    "disc_alone": "AUROC with the disc alone, and with all of the picture",
    "discs_lost": "Share with no disc found",
    "calls_changed": "Share of calls that predicted discs change",
}
# The row of `explanations` that says how much each cause takes from the model, where one can.
_LOSSES = {Cause.RANKING: "auroc", Cause.THRESHOLD: "local_threshold", Cause.SHORTCUT: "disc_alone"}
_LOSSES |= dict.fromkeys([Cause.SHARPNESS, Cause.EXPOSURE, Cause.CONTRAST, Cause.COLOUR], "made_alike")
_LOSSES |= {Cause.CROPPING: "predicted_discs", Cause.CASE_MIX: PART}


class Gap(NamedTuple):
    model: str
    own_cohort: str
    other_cohort: str


def cause_name(cause: str) -> str:
    return CAUSE_NAMES.get(cause, cause.capitalize())


def limits(data: RunData) -> str:
    if data.table("explanations", measure="ratio_distance").empty:
        unknown = ", or hold equally advanced disease. Either can lower the AUROC without showing here."
    else:
        unknown = (
            ". Case mix is judged by a model-labelled cup-to-disc ratio alone, which is only one sign of how advanced "
            "the disease is, and which a poor photograph can distort."
        )
    return (
        f"What these data cannot tell: whether the two cohorts were labelled by the same standard{unknown} “Not seen” "
        "is no proof of absence, least of all with few patients, and an altered photograph only approximates another "
        "camera."
    )


def explained_gaps(data: RunData) -> list[Gap]:
    """The gaps that have causes stored. Those that can be tested come first, and among them the largest, as they are
    stored.
    """
    rows = data.table("causes", cause=Cause.RANKING.value)
    rows = rows.sort_values("verdict", key=lambda verdicts: verdicts == Verdict.CANNOT_TELL, kind="stable")
    return [Gap(*row) for row in rows[list(Gap._fields)].to_numpy()]


def explained_pairs(data: RunData) -> list[Pair]:
    return list(dict.fromkeys((gap.model, gap.other_cohort) for gap in explained_gaps(data)))


def why_none(data: RunData) -> str:
    """Why no gap is explained, and what would change that."""
    models = data.models(CLASSIFICATION, remedied=False)
    if not models:
        return sentences.missing(data, "classifiers")
    if data.run.description.tests_cup_ratio:
        return "The cup-to-disc ratio has no training cohort to fall from. To test a classifier, add --model."
    needed = "That takes a classifier that is tested both on a cohort like its training data and on another."
    if any(models.values()):
        return f"{needed} Add another cohort, with “fundusgap score” or in the study file."
    where = "as trained_on in its model file" if data.supplied else "in a column trained_on of the table of scores"
    how = "name the cohort that stands for its training data"
    if len(data.cohorts) < 2:
        how = "add a second cohort that stands for its training data, name that cohort"
    return (
        f"{needed} This run does not say what {model_phrase(data, next(iter(models)))} was trained on. To make this "
        f"page work, {how} {where}, and run again."
    )


def ranked_causes(data: RunData, gap: Gap) -> pd.DataFrame:
    """A gap's rows of `causes`, each with the loss that it was measured to cause. The gap is first, then the worst."""

    def make() -> pd.DataFrame:
        rows = data.table("causes").merge(pd.DataFrame([gap]))
        losses = data.table("explanations", **gap._asdict())
        losses = losses.loc[losses["measure"] == losses["cause"].map(_LOSSES)]
        rows = rows.merge(losses[["cause", "difference", "ci_low", "ci_high", "n_images"]], on="cause", how="left")
        # A loss beside a cause that was not seen would contradict it, and one without an interval would look certain.
        drawn = (rows["verdict"].isin(NAMED) & rows["ci_low"].notna()) | (rows["cause"] == Cause.RANKING)
        rows.loc[~drawn, ["difference", "ci_low", "ci_high"]] = float("nan")
        order = pd.DataFrame(
            {
                "gap": rows["cause"] != Cause.RANKING,
                "verdict": rows["verdict"].map(list(Verdict).index),
                "loss": -rows["difference"],
            }
        )
        return rows.loc[order.sort_values(list(order), kind="stable").index]

    return data.keep(("ranked causes", gap), make)


def why_finding(data: RunData, gap: Gap) -> tuple[str, str]:
    """A headline that names the causes, and then the gap itself."""
    causes = ranked_causes(data, gap).iloc[1:]
    harms, differs, untested = (
        [cause_name(cause).lower() for cause in causes.loc[causes["verdict"] == verdict, "cause"]]
        for verdict in (*NAMED, Verdict.CANNOT_TELL)
    )
    model, other = model_phrase(data, gap.model), gap.other_cohort
    detail, falls = _the_gap(data, gap), ranked_causes(data, gap)["verdict"].iloc[0] == Verdict.COSTS
    if falls and (split := split_finding(data, gap)):
        detail += f" {split}"
    if differs:
        detail += f" {'Also seen' if harms else 'Seen'}, with no harm shown: {all_of(differs)}."
    if untested:
        detail += f" Could not be tested: {all_of(untested)}."
    if falls:
        unknown = "but scores alone do not show why" if data.table("quality").empty else "but no experiment shows why"
        cause = f"and the evidence points to {all_of(harms)}{_unless_most(data, gap)}" if harms else unknown
        return f"{capitalised(model)} does worse when tested on {other}, {cause}.", detail
    if harms:
        return f"Tested on {other}, {model} is shown to be harmed by {all_of(harms)}.", detail
    if ranked_causes(data, gap)["verdict"].iloc[0] == Verdict.CANNOT_TELL:
        return f"These data cannot tell whether {model} does worse when tested on {other}.", detail
    return f"{capitalised(model)} is not shown to lose AUROC when tested on {other}.", detail


def _unless_most(data: RunData, gap: Gap) -> str:
    """A cause can be shown to harm and still leave most of the gap unexplained, which the headline must not hide."""
    causes = ranked_causes(data, gap).set_index("cause")
    # A shift in the scores changes no AUROC: its loss is in balanced accuracy.
    harms = causes[causes["verdict"] == Verdict.COSTS].drop([Cause.RANKING, Cause.THRESHOLD], errors="ignore")
    share = harms["difference"].sum() / causes.at[Cause.RANKING, "difference"]
    if harms.empty:
        return ", but not to a cause of the gap in AUROC"
    if share < 0.5:
        return f", but for {'only a small part' if share < 0.25 else 'less than half'} of the gap in AUROC"
    return ""


def _the_gap(data: RunData, gap: Gap) -> str:
    family = data.plain(data.table("gaps", task=CLASSIFICATION, metric="auroc"))
    rows = family.merge(pd.DataFrame([gap])).dropna(subset="difference")
    if rows.empty:
        return str(ranked_causes(data, gap)["finding"].iloc[0])
    said = [f"Its AUROC {sentences.change(data, rows.iloc[0])}.", sentences.evidence(rows.iloc[0], family, "AUROC")]
    # A model can keep its AUROC and still fail at its threshold, which must not pass for no harm.
    falls = (
        []
        if sentences.is_clear_fall(rows.iloc[0])
        else screening_of(data).primary_gaps().merge(pd.DataFrame([gap])).to_dict("records")
    )
    return " ".join([*said, *(sentences.at_threshold(data, fall, "its") for fall in falls if is_notable_fall(fall))])


def gap_parts(data: RunData, gap: Gap) -> pd.DataFrame:
    """The rows of `explanations` that add up to the gap, with the unexplained rest last."""
    return data.table("explanations", measure=PART, **gap._asdict())


def split_finding(data: RunData, gap: Gap) -> str:
    """Empty where no split was tried: without labels or photographs, or by an earlier release."""
    parts = {row["cause"]: row for row in gap_parts(data, gap).to_dict("records")}
    has_ratios = len(data.table("explanations", measure=AT_EQUAL_RATIO, **gap._asdict())) > 0
    if not parts:
        unsplit = "The gap cannot be split: too few photographs of the two cohorts are alike in cup size or in quality."
        return unsplit if has_ratios else ""
    rest, total = parts.pop(UNEXPLAINED), gap_parts(data, gap)["difference"].sum()
    explained_parts = [
        f"{with_interval(row, 'difference')} goes with {cause_name(cause).lower()}" for cause, row in parts.items()
    ]
    said = (
        f"Of the gap of {number(total)} on the {rest['n_images']:,} photographs that could be measured, "
        f"{', '.join(explained_parts)}, and {with_interval(rest, 'difference')} is unexplained."
    )
    if Cause.CASE_MIX not in parts:
        reason = "too few cups of the two cohorts are alike" if has_ratios else "too few photographs have a ratio"
        return f"{said} That rest includes any effect of case mix, since {reason}."
    if QUALITY not in parts:
        return f"{said} That rest includes any effect of image quality: too few photographs are alike in it."
    return said


def cause_finding(row: Row) -> tuple[str, str, str, str]:
    """For `markup.finding`."""
    return (
        cause_name(row["cause"]),
        VERDICT_NAMES[row["verdict"]],
        row["finding"],
        row["verdict"].replace(" ", "-"),
    )


def named_causes(data: RunData, gap: Gap) -> list[Row]:
    causes = ranked_causes(data, gap).iloc[1:]
    return list(causes[causes["verdict"].isin(NAMED)].to_dict("records"))


def other_causes(data: RunData, gap: Gap) -> list[Row]:
    causes = ranked_causes(data, gap).iloc[1:]
    return list(causes[~causes["verdict"].isin(NAMED)].to_dict("records"))


def matched_gaps(data: RunData, gap: Gap) -> pd.DataFrame:
    rows = data.table("explanations", **gap._asdict())
    return rows[rows["measure"].str.startswith("matched_")]


def unmatched(data: RunData, gap: Gap) -> str:
    rows = matched_gaps(data, gap)
    names = [matched_on(measure) for measure in rows.loc[rows["difference"].isna(), "measure"]]
    said = f"Too few photographs of the two cohorts are alike to give the gap at equal {', or at equal '.join(names)}."
    return said if names else ""


def matched_on(measure: str) -> str:
    return "cup-to-disc ratio" if measure == AT_EQUAL_RATIO else measure.removeprefix("matched_").replace("_", " ")


def causes(data: RunData) -> TableView:
    columns: dict[str, Column] = GAP | {
        "Cause": lambda row: cause_name(row["cause"]),
        "Verdict": lambda row: VERDICT_NAMES[row["verdict"]],
        "Finding": "finding",
    }
    return table_view(data, "causes", "Causes of each gap", limits(data), data.table("causes"), columns)


def explanations(data: RunData, **where: str) -> TableView:
    def measure(row: Row) -> str:
        if row["measure"].startswith("matched_"):
            return f"AUROC at equal {matched_on(row['measure'])}"
        return _MEASURE_NAMES.get(row["measure"], metric_name(row["measure"]))

    columns: dict[str, Column] = GAP | {
        "Cause": lambda row: cause_name(row["cause"]),
        "Measure": measure,
        "Training cohort, or before": lambda row: number(row["own"]),
        "Other cohort, or after": lambda row: number(row["other"]),
        "Difference (95% interval)": explained("difference"),
        "p": lambda row: p_value(row["p_value"]),
        "Photographs": "n_images",
    }
    line = (
        "For a measure of image quality, the values are medians, and the difference is the chance that a photograph "
        "of the other cohort measures higher, less 0.5. For a cup-to-disc ratio it is the other cohort’s less the "
        "training cohort’s. For an AUROC it is the loss, and for the local threshold the gain. p is not adjusted."
    )
    rows = data.table("explanations", **where)
    return table_view(data, "explanations", "The figures behind the causes", line, rows, columns, **where)


def baselines(data: RunData) -> TableView:
    line = (
        "The AUROC of the vertical cup-to-disc ratio alone, model-labelled on test photographs that the cup segmenter "
        "was not trained on. Where it falls too, the eyes may be harder to judge, or the cups harder to see."
    )
    columns = {"Tested on": "test_cohort"} | ESTIMATE
    return TableView("baselines", "The cup-to-disc ratio as a baseline", line, data.table("baselines"), columns)


def measure_checks(data: RunData) -> TableView:
    columns: dict[str, Column] = {
        "Our measure": lambda row: metric_name(row["measure"]),
        "Your column": "attribute",
        "Cohort": "cohort",
        "Statistic": lambda row: metric_name(row["statistic"]),
    }
    line = "Cups count only on photographs that the cup segmenter was not trained on."
    title = "Our measures against those in your tables"
    return TableView("measure_checks", title, line, data.table("measure_checks"), columns | ESTIMATE)
