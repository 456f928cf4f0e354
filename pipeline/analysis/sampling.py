"""Each cohort's sampling design, read from its two tables, for any of its photographs."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Floats
from pipeline.core.screening_terms import Unit
from pipeline.core.vocabulary import TEST
from pipeline.stats.design import BY_ESTIMATED, BY_STATED, Patients, Sampled, drawn_independently

SAMPLING_TABLES = ("sampling_strata", "sampling_weights")
STATED, ESTIMATED = "stated", "estimated"
ASSUMPTION = "This assumes that nothing but the scores decided who was graded."
NO_LABEL_IN_A_STRATUM = "some patients had no chance to be graded, since their stratum of the scores has no label"
CHOSEN_BY_PHOTOGRAPH = (
    "photographs were chosen for grading by their scores, so many patients lack the label of an eye; "
    "see the figures by photograph"
)


class Sampling:
    """`strata` and `weights` are the tables `sampling_strata` and `sampling_weights`."""

    def __init__(self, strata: pd.DataFrame, weights: pd.DataFrame) -> None:
        self.strata = strata.sort_values("stratum_number").reset_index(drop=True)
        self._weights = {
            cohort: rows.drop(columns="cohort").set_index("image_id").astype(float)
            for cohort, rows in weights.groupby("cohort")
        }

    def is_sampled(self, cohort: str, split: str = TEST) -> bool:
        return cohort in self._weights and not self._strata_of(cohort, split).empty

    def lists_only_the_drawn(self, cohort: str) -> bool:
        """Whether a cohort lists only photographs drawn with unequal probabilities, so that they are not like its
        archive's.
        """
        return cohort in self._weights and self._weights[cohort]["listing_weight"].nunique() > 1

    def patients_of(self, rows: pd.DataFrame) -> Patients:
        """For figures that need labels. `rows` are labelled photographs, as `Observations.photographs` has them."""
        numbers = rows["patient_code"].to_numpy()
        weights = self._column(rows, "weight")
        if np.isnan(weights).all():
            return numbers
        # Photographs of a split that was not sampled stand for themselves, in a last stratum.
        codes = np.nan_to_num(self._column(rows, "stratum_number"), nan=len(self.strata)).astype(int)
        fractions = self.strata["probability"].where(self.strata["fixed_size"].astype(bool), 1).to_numpy(float)
        sizes = self.strata["n_graded"].to_numpy(int)
        designs = self.strata[self.strata["stratum_number"].isin(codes)][["cohort", "split"]].drop_duplicates()
        strata = self.strata.merge(designs)
        return Sampled(
            numbers,
            np.nan_to_num(weights, nan=1),
            codes,
            np.r_[sizes, 0],
            np.r_[fractions, 1],
            BY_ESTIMATED if (strata["probabilities"] == ESTIMATED).any() else BY_STATED,
            NO_LABEL_IN_A_STRATUM if (strata["n_graded"] == 0).any() else "",
        )

    def listed_patients_of(self, rows: pd.DataFrame) -> Patients:
        """For figures that need no label. If only labelled photographs were measured, they stand for the rest."""
        if rows["label"].notna().all():
            return self.patients_of(rows)
        weights = np.nan_to_num(self._column(rows, "listing_weight"), nan=1)
        return drawn_independently(rows["patient_code"].to_numpy(), 1 / weights)

    def lacking_by_patient(self, cohort: str) -> str:
        """Why the test set has figures by photograph alone, if so."""
        return CHOSEN_BY_PHOTOGRAPH if (self._strata_of(cohort, TEST)["unit"] == Unit.PHOTOGRAPH).any() else ""

    def never_graded(self, cohort: str) -> pd.Index:
        """The ids of the photographs in strata with no label."""
        strata, weights = self.strata, self._weights[cohort]
        return weights.index[weights["stratum_number"].isin(strata.loc[strata["n_graded"] == 0, "stratum_number"])]

    def _strata_of(self, cohort: str, split: str) -> pd.DataFrame:
        return self.strata[(self.strata["cohort"] == cohort) & (self.strata["split"] == split)]

    def _column(self, rows: pd.DataFrame, name: str) -> Floats:
        values = np.full(len(rows), np.nan)
        for cohort, weights in self._weights.items():
            in_cohort = (rows["cohort"] == cohort).to_numpy()
            values[in_cohort] = weights[name].reindex(rows["image_id"][in_cohort]).to_numpy()
        return values
