"""How a caption says that its estimates are weighted, on what assumption, and whether they are interim."""

import pandas as pd

from dashboard.views.run_data import RunData
from pipeline.analysis.phases import INTERIM
from pipeline.analysis.sampling import ASSUMPTION
from pipeline.core.problems import some_of
from pipeline.stats.design import WEIGHTED


def is_weighted(data: RunData, cohort: str) -> bool:
    return cohort in data.phases and data.phases[cohort].weighted


def sampling_sentences(data: RunData, *cohorts: str) -> list[str]:
    """In full, for the opening of a page."""
    return [sentence for name, phases in data.phases.items() if name in cohorts for sentence in phases.sentences()]


def weighting(data: RunData, *cohorts: str) -> str:
    """To follow a caption. Empty unless one of the cohorts was sampled."""
    sampled = [phases for name, phases in data.phases.items() if name in cohorts]
    line = f" {INTERIM}." if any(phases.interim for phases in sampled) else ""
    if weighted := [phases.cohort for phases in sampled if phases.weighted]:
        estimated = any(phases.estimated for phases in sampled if phases.weighted)
        where = "" if len(set(cohorts)) == 1 else f" on {some_of(weighted)}"
        line += f" Estimates{where} are weighted by the chance of being graded"
        line += f", as estimated from the scores. {ASSUMPTION}" if estimated else "."
        line += " Sample sizes count only the graded."
    return line


def weighting_of(data: RunData, rows: pd.DataFrame) -> str:
    """The note on weighting for stored rows, whose methods say whether they are weighted."""
    if not data.phases:
        return ""
    cohorts = set(rows.filter(regex="cohort$").to_numpy().ravel())
    if any(WEIGHTED in str(method) for method in set(rows.filter(like="method").to_numpy().ravel())):
        return weighting(data, *cohorts)
    return f" {INTERIM}." if any(data.phases[name].interim for name in cohorts & data.phases.keys()) else ""
