"""For STARD-AI and TRIPOD+AI: which items this export answers, and where. Only what it holds is cited."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from dashboard.export.analysis_methods import statistics_methods
from dashboard.export.guidelines import (
    BY_SUBGROUP,
    METHODS,
    SETS_COMPARED,
    SPLITTING,
    STARD_AI,
    TRAINING,
    TRIPOD_AI,
    Item,
)
from dashboard.export.methods import DATA, FOLDS, MODELS, STATISTICS, SUPPLEMENTARY
from dashboard.export.part import Exhibit
from dashboard.figures.style import Chart
from dashboard.views.folds import fold_count
from dashboard.views.run_data import RunData
from dashboard.views.screening_data import screening_of
from dashboard.views.tables import Column, TableView
from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.stats.bands import MISSING

ANSWERED, IN_PART, AUTHORS = "the export", "the export in part", "the authors"
_FIGURES = {"flow_": "flow diagram", "decision_": "decision curve"}  # by how their names start


def checklists(data: RunData, exhibits: Sequence[tuple[str, Exhibit]]) -> Iterator[TableView]:
    """Each exhibit comes with its label, such as Table S3."""
    places, withheld = _places(data, exhibits), bool(data.table("withheld_comparisons")["count"].sum())
    columns: dict[str, Column] = {"Item": "item", "Topic": "topic", "Answered by": "answered_by", "Where": "where"}
    columns["The authors must add"] = "authors_must_add"
    for name, title, source, items in (
        ("stard_ai", "STARD-AI", "Nature Medicine 2025;31:3283", STARD_AI),
        ("tripod_ai", "TRIPOD+AI", "BMJ 2024;385:e078378", TRIPOD_AI),
    ):
        line = (
            f"The topics are a paraphrase, and no substitute for the checklist itself ({source}). A number with an S "
            "is in the supplement, and any other in the report."
        )
        rows = pd.DataFrame(_row(item, places, withheld) for item in items)
        yield TableView(name, f"{title} checklist", line, rows, columns)


def _places(data: RunData, exhibits: Sequence[tuple[str, Exhibit]]) -> dict[str, str]:
    """Where each source is, of those that have something to say of this run. The report comes before the supplement."""
    places: dict[str, str] = {}
    for label, exhibit in exhibits:
        if isinstance(exhibit, TableView):
            place = f"{label} (“{exhibit.title}”)"
            places[exhibit.name] = f"{places[exhibit.name]} and {label}" if exhibit.name in places else place
        for start, kind in _FIGURES.items():
            if isinstance(exhibit, Chart) and exhibit.name.startswith(start):
                places.setdefault(kind, f"{label} (“{kind.capitalize()}”)")
    if "warnings" in places:
        places["warnings"] = f"the report’s Limits, and {places['warnings']}"
    places["predictions"] = "tables/predictions.csv, an export of the tables"
    headings = {METHODS: STATISTICS, TRAINING: MODELS, SPLITTING: FOLDS if fold_count(data) else DATA}
    places |= {source: f"{SUPPLEMENTARY}, “{heading}”" for source, heading in headings.items()}
    if "participants" in places:
        places[SETS_COMPARED] = places["participants"]
    lacking = {source for source, has_results in _results(data).items() if not has_results}
    return {source: place for source, place in places.items() if source not in lacking}


def _results(data: RunData) -> dict[str, bool]:
    """For the sources that are there even when nothing of the kind was done: whether it was."""
    screening, models = screening_of(data), data.models(CLASSIFICATION)
    divided = bool((data.members(CLASSIFICATION)["split"] != TEST).any() or fold_count(data))
    has_threshold = any(screened.threshold is not None for screened in screening.screened.values())
    subgroups = data.table("subgroups", task=CLASSIFICATION).dropna(subset="value")
    levels = subgroups[subgroups["level"] != MISSING].groupby(["test_cohort", "attribute"])["level"].nunique()
    any_ungradable = any(screened.ungradable.any() for screened in screening.screened.values())
    at_threshold = ("screening_accuracy", "screening_referrals", "two_by_two", "thresholds")
    return dict.fromkeys(at_threshold, has_threshold) | {
        TRAINING: not (data.run.description.from_scores or data.run.description.validated)
        and bool(models.keys() - set(data.supplied)),
        SPLITTING: divided,
        METHODS: bool(list(statistics_methods(data))),
        SETS_COMPARED: any(
            trained_on and (divided or set(data.cohorts) - set(trained_on)) for trained_on in models.values()
        ),
        "classification_metrics": data.table("metrics", task=CLASSIFICATION)["ci_low"].notna().any(),
        "classification_gaps": data.table("gaps", task=CLASSIFICATION)["difference"].notna().any(),
        "classification_subgroups": (levels > 1).any(),
        "fairness": screening.table("fairness")["p_holm"].notna().any(),
        "ungradable": any_ungradable
        or data.images["gradable"].notna().any()
        or data.disc_checks()["gradable"].notna().any(),
        "shift": len(data.cohorts) > 1 or divided,
        "warnings": len(data.table("warnings")) > 0,
    }


def _row(item: Item, places: Mapping[str, str], withheld: bool) -> dict[str, str | None]:
    """`withheld` is whether the export lacks comparisons between subgroups that the run made."""
    sources = item.sources.split(",")
    where = "; ".join(dict.fromkeys(places[source] for source in sources if source in places))
    rest = [item.rest] if where else ["All of it"]
    if by_subgroup := [source for source in sources if source in BY_SUBGROUP]:
        if withheld:
            rest.append("The comparisons between subgroups that this export withholds")
        elif where and not any(source in places for source in by_subgroup):
            rest.append("Results by subgroup, of which this export has none")
    to_add = ". ".join(filter(None, rest))
    answered_by = AUTHORS if not where else IN_PART if to_add else ANSWERED
    place = {"item": item.number, "topic": item.topic, "answered_by": answered_by}
    return {**place, "where": where or None, "authors_must_add": to_add or None}
