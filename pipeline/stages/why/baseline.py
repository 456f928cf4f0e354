"""The cup-to-disc ratio as a classifier, and our own measures against those that came with the photographs."""

import re

import numpy as np
import pandas as pd

from pipeline.cells import as_number
from pipeline.stages.samples import photographs_of
from pipeline.stages.why.evidence import Evidence, arrays
from pipeline.stats.association import spearman
from pipeline.stats.auroc import auroc
from pipeline.stats.means import mean
from pipeline.store.results import Results
from pipeline.vocabulary import CUP_RATIO, CUP_RATIO_HEADING, TASKS

# Our measures, by the pattern of the attributes that they are checked against.
_CHECKS = {"quality": ("sharpness", "exposure", "contrast", "field_of_view"), CUP_RATIO_HEADING: (CUP_RATIO,)}


def measure_baseline(evidence: Evidence) -> None:
    ratios = evidence.results.table("cup_ratios").dropna()
    for cohort in (row["cohort"] for row in evidence.results.rows["cohorts"] if len(ratios)):
        if len(rows := evidence.tested(cohort).dropna(subset="label").merge(ratios, on="image_id")):
            place = {"baseline": CUP_RATIO, "test_cohort": cohort, "metric": "auroc"}
            evidence.results.add("baselines", [place | auroc(*arrays(rows, "ratio")).row()])


def check_measures(results: Results) -> None:
    if not results.rows["quality"]:
        return
    ours = results.table("quality").merge(results.table("cup_ratios").rename(columns={"ratio": CUP_RATIO}), how="left")
    everyone = pd.concat([photographs_of(results, task, unlabelled=True) for task in TASKS]).drop_duplicates(
        ["cohort", "image_id"]
    )
    for attribute, given in results.table("attributes").groupby("attribute"):
        for measure in (name for pattern, names in _CHECKS.items() if re.search(pattern, attribute) for name in names):
            rows = everyone.merge(given.assign(theirs=given["value"].map(as_number))).merge(ours[["image_id", measure]])
            for cohort, own in rows.dropna(subset=["theirs", measure]).groupby("cohort"):
                a, b, patients = (
                    own[measure].to_numpy(float),
                    own["theirs"].to_numpy(float),
                    own["patient_code"].to_numpy(),
                )
                found = {"spearman": spearman(a, b, patients)}
                if measure == CUP_RATIO:
                    found |= {
                        "mean_absolute_error": mean(np.abs(a - b), patients, (0, np.inf)),
                        "mean_error": mean(a - b, patients, (-np.inf, np.inf)),
                    }
                place = {"measure": measure, "cohort": cohort, "attribute": attribute}
                results.add(
                    "measure_checks", (place | {"statistic": name} | each.row() for name, each in found.items())
                )
