"""The cup-to-disc ratio as a classifier, and our own measures against those that came with the photographs."""

from collections.abc import Iterator

import pandas as pd

from pipeline.analysis.expert_ratios import is_ratio_heading, ratios_in
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CUP_RATIO, TASKS
from pipeline.stats.association import spearman
from pipeline.stats.auroc import auroc
from pipeline.stats.bland_altman import errors
from pipeline.tables.cells import as_number

_QUALITY_MEASURES = ("sharpness", "exposure", "contrast", "field_of_view")


def measure_baseline(evidence: Evidence) -> Iterator[Row]:
    """Where the ratio is the run's model, its AUROC is in `metrics` alone."""
    observed, ratios = evidence.observed, evidence.observed.cup_ratios
    for cohort in observed.cohorts if len(ratios) and not observed.description.tests_cup_ratio else ():
        if len(rows := evidence.tested(cohort).dropna(subset="label").merge(ratios, on="image_id")):
            place = {"baseline": CUP_RATIO, "test_cohort": cohort, "metric": "auroc"}
            yield place | auroc(*evidence.arrays(rows, "ratio")).row()


def check_measures(observed: Observations) -> Iterator[Row]:
    if not observed.rows("quality"):
        return
    ours = observed.frame("quality").merge(observed.cup_ratios.rename(columns={"ratio": CUP_RATIO}), how="left")
    everyone = pd.concat([observed.photographs(task, unlabelled=True) for task in TASKS]).drop_duplicates(
        ["cohort", "image_id"]
    )
    for attribute, given in observed.frame("attributes").groupby("attribute"):
        for measure, theirs in _checked_by(attribute, given["value"]).items():
            rows = everyone.merge(given.assign(theirs=theirs)).merge(ours[["image_id", measure]])
            for cohort, cohort_rows in rows.dropna(subset=["theirs", measure]).groupby("cohort"):
                a, b, patients = (
                    cohort_rows[measure].to_numpy(float),
                    cohort_rows["theirs"].to_numpy(float),
                    observed.sampling.listed_patients_of(cohort_rows),
                )
                found = {"spearman": spearman(a, b, patients)}
                if measure == CUP_RATIO:
                    found |= errors(a - b, patients)
                place = {"measure": measure, "cohort": cohort, "attribute": attribute}
                yield from (place | {"statistic": name} | estimate.row() for name, estimate in found.items())


def _checked_by(attribute: str, cells: pd.Series) -> dict[str, pd.Series]:
    """The attribute's numbers, by each of our measures that they check."""
    if is_ratio_heading(attribute):
        return {CUP_RATIO: ratios_in(cells)}
    return dict.fromkeys(_QUALITY_MEASURES, cells.map(as_number)) if "quality" in attribute else {}
