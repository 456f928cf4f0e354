"""A gap among photographs of equal quality or size of cup, and its split between those two and the rest."""

from collections.abc import Iterator

import pandas as pd

from pipeline.analysis.why.evidence import LEAST_MEASURED, MEASURES, Evidence, Gap, explanation
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CUP_RATIO, Cause
from pipeline.stats.design import weights_of
from pipeline.stats.folds import on_one_scale
from pipeline.stats.matching import Factor, Matched, TwoCohorts, matched_gap, split_gap

# In `explanations`: the measure of a part of the gap, and the two parts that are no `Cause`.
PART = "part_of_gap"
QUALITY, UNEXPLAINED = "quality", "unexplained"
AT_EQUAL_RATIO = f"matched_{CUP_RATIO}"
_FACTORS: dict[str, list[str]] = {Cause.CASE_MIX.value: [CUP_RATIO], QUALITY: ["sharpness", "exposure", "contrast"]}


def matched_rows(evidence: Evidence, gap: Gap, scores: pd.DataFrame) -> list[Row]:
    """Rows of `explanations`, each with its `cause`."""
    both = pd.concat([_ranked(evidence, gap.model, cohort, scores) for cohort in (gap.own, gap.other)])
    if both["cohort"].nunique() < 2:
        return []
    return [*_matched_gaps(evidence, gap, both), *_parts(evidence, gap, both)]


def is_mostly_measured(photographs: pd.DataFrame, measures: list[str]) -> bool:
    """In each cohort and label."""
    measured = photographs[measures].notna().all(axis="columns").to_numpy()
    shares = photographs.assign(measured=measured).groupby(["cohort", "label"], dropna=False)["measured"].mean()
    return bool(shares.min() >= LEAST_MEASURED)


def _matched_gaps(evidence: Evidence, gap: Gap, both: pd.DataFrame) -> Iterator[Row]:
    matchings = [(QUALITY, "matched_quality", _FACTORS[QUALITY])]
    for cause, measures in MEASURES.items():
        if evidence.differs(gap, cause):
            matchings.append((QUALITY, f"matched_{cause}".replace(" ", "_"), measures))
    if is_mostly_measured(both, [CUP_RATIO]):
        matchings.append((Cause.CASE_MIX.value, AT_EQUAL_RATIO, [CUP_RATIO]))
    for name, measure, measures in matchings:
        rows = both.dropna(subset=measures)
        matched = matched_gap(_cohorts(evidence, gap, rows), _factor(rows, measures))
        yield {"cause": name, **explanation(measure, *matched, len(rows))}


def _parts(evidence: Evidence, gap: Gap, both: pd.DataFrame) -> list[Row]:
    """Where the cohorts cannot be matched on both factors, one stays in the unexplained rest."""
    for names in (list(_FACTORS), *([name] for name in _FACTORS)):
        measures = [measure for name in names for measure in _FACTORS[name]]
        if not is_mostly_measured(both, measures):
            continue
        rows = both.dropna(subset=measures)
        if split := split_gap(_cohorts(evidence, gap, rows), {name: _factor(rows, _FACTORS[name]) for name in names}):
            parts = {name: Matched(None, None, part) for name, part in split.parts.items()} | {UNEXPLAINED: split.rest}
            return [{"cause": name, **explanation(PART, *part, len(rows))} for name, part in parts.items()]
    return []


def _factor(rows: pd.DataFrame, measures: list[str]) -> Factor:
    return Factor(rows[measures].to_numpy(float), relative=measures == [CUP_RATIO])


def _cohorts(evidence: Evidence, gap: Gap, rows: pd.DataFrame) -> TwoCohorts:
    return TwoCohorts(
        *evidence.arrays(rows), (rows["cohort"] == gap.own).to_numpy(), rows["variance_factor"].to_numpy()
    )


def _ranked(evidence: Evidence, model: str, cohort: str, scores: pd.DataFrame) -> pd.DataFrame:
    """Labelled test photographs, with scores that give the stored AUROC."""
    rows = evidence.tested(cohort).dropna(subset="label").merge(scores, on="image_id")
    factors = {(row["model"], row["cohort"]): row["factor"] for row in evidence.observed.rows("fold_variances")}
    if (model, cohort) not in factors:
        return rows.assign(variance_factor=1.0)
    glaucoma, values, patients = evidence.arrays(rows)
    ranking = on_one_scale(glaucoma, values, rows["fold"].to_numpy(), weights_of(patients))
    return rows.assign(score=ranking, variance_factor=factors[model, cohort])
