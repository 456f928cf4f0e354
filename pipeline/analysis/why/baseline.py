"""The cup-to-disc ratio as a classifier, and our own measures against those that came with the photographs."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CUP_RATIO, CUP_RATIO_HEADING, TASKS
from pipeline.stats.association import spearman
from pipeline.stats.auroc import auroc
from pipeline.stats.means import mean
from pipeline.tables.cells import as_number

# Our measures, by the pattern of the attributes that they are checked against.
_CHECKS = {"quality": ("sharpness", "exposure", "contrast", "field_of_view"), CUP_RATIO_HEADING: (CUP_RATIO,)}


def measure_baseline(evidence: Evidence) -> Iterator[Row]:
    ratios = evidence.observed.frame("cup_ratios").dropna()
    for cohort in evidence.observed.cohorts if len(ratios) else ():
        if len(rows := evidence.tested(cohort).dropna(subset="label").merge(ratios, on="image_id")):
            place = {"baseline": CUP_RATIO, "test_cohort": cohort, "metric": "auroc"}
            yield place | auroc(*evidence.arrays(rows, "ratio")).row()


def check_measures(observed: Observations) -> Iterator[Row]:
    if not observed.rows("quality"):
        return
    ours = observed.frame("quality").merge(
        observed.frame("cup_ratios").rename(columns={"ratio": CUP_RATIO}), how="left"
    )
    everyone = pd.concat([observed.photographs(task, unlabelled=True) for task in TASKS]).drop_duplicates(
        ["cohort", "image_id"]
    )
    for attribute, given in observed.frame("attributes").groupby("attribute"):
        for measure in (name for pattern, names in _CHECKS.items() if re.search(pattern, attribute) for name in names):
            rows = everyone.merge(given.assign(theirs=given["value"].map(as_number))).merge(ours[["image_id", measure]])
            for cohort, cohort_rows in rows.dropna(subset=["theirs", measure]).groupby("cohort"):
                a, b, patients = (
                    cohort_rows[measure].to_numpy(float),
                    cohort_rows["theirs"].to_numpy(float),
                    observed.sampling.listed_patients_of(cohort_rows),
                )
                found = {"spearman": spearman(a, b, patients)}
                if measure == CUP_RATIO:
                    found |= {
                        "mean_absolute_error": mean(np.abs(a - b), patients, (0, np.inf)),
                        "mean_error": mean(a - b, patients, (-np.inf, np.inf)),
                    }
                place = {"measure": measure, "cohort": cohort, "attribute": attribute}
                yield from (place | {"statistic": name} | estimate.row() for name, estimate in found.items())
