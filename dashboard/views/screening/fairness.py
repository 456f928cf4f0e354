"""What the comparisons between subgroups show. No absence of a difference is claimed unless all of them are there."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.screening_data import ScreeningData, Selection
from pipeline.core.problems import counted, one_of, some_of
from pipeline.core.screening_terms import percent
from pipeline.core.vocabulary import SIGNIFICANT
from pipeline.core.wording import stated_p


def fairness_finding(screening: ScreeningData, chosen: Selection) -> str:
    rows = screening.selected("fairness", chosen)
    tested, untested = rows.dropna(subset="p_holm"), rows[rows["p_holm"].isna()]
    clear = tested[tested["p_holm"] < SIGNIFICANT].sort_values("difference", key=abs, ascending=False)
    omissions = [*_untested(untested), *_withheld(screening.data, chosen)]
    if len(clear):
        differences = (f"{_rates(row)} (Holm-adjusted {stated_p(row['p_holm'])})" for _, row in clear.iterrows())
        among = counted(len(tested), "comparison")
        return " ".join([f"A difference is clear in {len(clear)} of {among}: {some_of(differences, 2)}.", *omissions])
    if omissions:
        return " ".join(["These results cannot tell whether the subgroups are served alike.", *omissions])
    if rows.empty:
        return _nothing_to_compare(screening, chosen)
    return (
        f"By {some_of(tested['attribute'].unique(), 8)}, no difference is clear after adjustment, out of "
        f"{counted(len(tested), 'comparison')}. That does not show the subgroups to be served alike: the intervals "
        f"reach to a difference of {_reach(tested)}."
    )


def worst_served(data: RunData, chosen: Selection, rows: pd.DataFrame) -> tuple[str, bool]:
    """`fairness_finding` in a few words, from those `rows`, and whether a subgroup is clearly served worse."""
    tested = rows.dropna(subset="p_holm") if len(rows) else rows
    if len(tested) and len(clear := tested[tested["p_holm"] < SIGNIFICANT]):
        # A missed case comes before a needless referral.
        row = min(clear.to_dict("records"), key=lambda row: (row["metric"], -abs(row["difference"])))
        (lower, worse), (higher, better) = sorted(
            [(row["value"], row["level"]), (row["reference_value"], row["reference_level"])]
        )
        more = f" In all, {len(clear):,} differences are clear." if len(clear) > 1 else ""
        rates = f"{row['metric']} is {percent(lower)}, against {percent(higher)} where it is {better}"
        return f"Where {row['attribute']} is {worse}, {rates}.{more}", True
    if any(_withheld(data, chosen)):
        return "Cannot tell: this export withholds some subgroups.", False
    if rows.empty:
        return "Not known: the data have no subgroups, such as by age or sex.", False
    if len(tested) < len(rows):
        return "Cannot tell: some subgroups have too few patients.", False
    names = tested["attribute"].unique().tolist()
    attributes = one_of(names) if len(names) <= 3 else some_of(names, 2)
    return f"No clear difference by {attributes}, though one of {_reach(tested)} is possible.", False


def _reach(tested: pd.DataFrame) -> str:
    return f"{100 * max(-tested['ci_low'].min(), tested['ci_high'].max()):.0f} points"


def fairness_methods(screening: ScreeningData) -> Iterator[str]:
    rows = screening.table("fairness")
    tested = rows.dropna(subset="p_holm")
    if len(tested):
        yield (
            "Sensitivity and specificity were compared between each subgroup and the largest, "
            f"by {some_of(tested['attribute'].unique(), 8)}, and Holm-adjusted within a model and cohort."
        )
    if len(untested := rows.loc[rows["p_holm"].isna(), "attribute"].unique()):
        yield f"Some subgroups by {some_of(untested, 8)} had too few patients to be compared."
    counts = screening.data.table("withheld_comparisons")["count"]
    if counts.sum():
        yield "Comparisons between subgroups that could identify a patient were made, but withheld from this export."
    elif counts.empty and screening.data.run.pseudonymised:
        yield "Comparisons between subgroups may have been withheld from this export."


def _untested(rows: pd.DataFrame) -> Iterator[str]:
    if rows.empty:
        return
    sentence = f"Too few patients of a label left {counted(len(rows), 'comparison')} untested"
    if (sizes := rows["difference"].abs().dropna()).any():
        sentence += f"; in the one that differs most, {_rates(rows.loc[sizes.idxmax()])}"
    yield f"{sentence}."


def _withheld(data: RunData, chosen: Selection) -> Iterator[str]:
    place = {"model": chosen.model, "test_cohort": chosen.cohort, "unit": chosen.unit, "ungradable": chosen.handling}
    rows = data.table("withheld_comparisons", **place)
    if count := int(rows["count"].sum()):
        yield (
            f"This export withholds {counted(count, 'comparison')} between subgroups, whatever the result, since an "
            "attribute or a small subgroup could identify a patient. The run that it was made from has them all."
        )


def _nothing_to_compare(screening: ScreeningData, chosen: Selection) -> str:
    if screening.screened[chosen.model, chosen.cohort].threshold is None:
        return "Subgroups were not compared, since the model has no threshold."
    return f"There are no subgroups to compare by {chosen.unit}: add a column such as age or sex."


def _rates(row: pd.Series) -> str:
    return (
        f"{row['metric']} is {percent(row['value'])} where {row['attribute']} is {row['level']}, against "
        f"{percent(row['reference_value'])} where it is {row['reference_level']}"
    )
