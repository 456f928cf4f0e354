"""The measured cup-to-disc ratio against experts': those in the user's columns, and those of the user's masks."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.core.arrays import Row
from pipeline.core.cup_terms import ExpertReference
from pipeline.core.problems import Notice, counted
from pipeline.core.vocabulary import CUP_RATIO_HEADING, TASKS
from pipeline.core.warning_kinds import Kind
from pipeline.stats.bland_altman import errors, limits_of_agreement
from pipeline.store.tables import Tables, warnings
from pipeline.tables.cells import MISSING_WORDS, as_number, folded

LEAST_SHARE_OF_RATIOS = 0.8  # of a column's numbers. Flags and dementia ratings, which are also a CDR, have fewer.
# Words of a heading that make it another ratio than an expert's vertical one.
_ANOTHER_RATIO = re.compile(
    r"(?<![a-z])(h|a|[ha]cdr?|cdr[ha]|hor[a-z]*|area|volume|asymm[a-z]*|diff[a-z]*|change|pred[a-z]*|model|auto[a-z]*"
    r"|ai|oct|hrt|mask|fellow|other)(?![a-z])"
)


def is_ratio_heading(heading: str) -> bool:
    return bool(re.search(CUP_RATIO_HEADING, heading)) and not _ANOTHER_RATIO.search(heading)


def ratios_in(cells: pd.Series) -> pd.Series:
    """A column's ratios, with NaN for a cell that holds none. All are NaN in a column of something else."""
    numbers = cells.map(folded).map(_fraction).astype(float)
    is_ratios = numbers.between(0, 1, inclusive="neither").sum() >= LEAST_SHARE_OF_RATIOS * numbers.count()
    return numbers.where(numbers.between(0, 1) & is_ratios)


def _fraction(cell: str) -> float | None:
    number = as_number(cell.removesuffix("%").strip())
    return number / 100 if number is not None and cell.endswith("%") else number


def measure_ratio_agreement(observed: Observations) -> Tables:
    """On every photograph with both ratios, labelled or not, that the cup segmenter did not learn from."""
    measured = observed.cup_ratios.set_index("image_id")
    if measured.empty:
        return Tables()
    in_columns, notices = _from_columns(observed.frame("attributes"))
    of_masks = measured["mask_ratio"].astype(float).dropna().rename("expert_ratio").reset_index()
    pairs = pd.concat(
        [
            in_columns.assign(reference=ExpertReference.COLUMN.value),
            of_masks.assign(reference=ExpertReference.MASKS.value),
        ]
    )
    pairs = pairs[pairs["image_id"].isin(measured.index)]
    agreement = _agreement(observed, pairs.join(measured["ratio"], on="image_id")) if len(pairs) else ()
    return Tables(expert_ratios=pairs.to_dict("records"), ratio_agreement=agreement) + warnings(*notices)


def _from_columns(attributes: pd.DataFrame) -> tuple[pd.DataFrame, list[Notice]]:
    """Each photograph's mean of the experts' columns, and a warning for each column with cells that hold no ratio."""
    given = attributes[attributes["attribute"].isin(set(filter(is_ratio_heading, attributes["attribute"].unique())))]
    given = given[~given["value"].map(folded).isin(MISSING_WORDS)].assign(expert_ratio=np.nan)
    notices = []
    for heading, cells in given.groupby("attribute")["value"]:
        given.loc[cells.index, "expert_ratio"] = ratios = ratios_in(cells)
        if unread := int(ratios.isna().sum()):
            message = (
                f"The measured cup-to-disc ratio is not compared with {counted(unread, 'cell')} of a column that is "
                "named like an expert’s ratio. Write each ratio as one number from 0 to 1, such as 0.65."
            )
            notices.append(Notice(message, f"the column {heading}", Kind.HOW_READ))
    by_photograph = given.dropna(subset="expert_ratio").groupby("image_id", as_index=False)
    return by_photograph.agg(expert_ratio=("expert_ratio", "mean"), headings=("attribute", list)), notices


def _agreement(observed: Observations, pairs: pd.DataFrame) -> Iterator[Row]:
    members = pd.concat([observed.photographs(task, unlabelled=True) for task in TASKS])
    rows = members.drop_duplicates(["cohort", "image_id"]).merge(pairs, on="image_id")
    for (cohort, reference), compared in rows.groupby(["cohort", "reference"]):
        differences = np.asarray(compared["ratio"] - compared["expert_ratio"], float)
        patients = observed.sampling.listed_patients_of(compared)
        for statistic, estimate in (errors(differences, patients) | limits_of_agreement(differences, patients)).items():
            yield {"cohort": cohort, "reference": reference, "statistic": statistic} | estimate.row()
