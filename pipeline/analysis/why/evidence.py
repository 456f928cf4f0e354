"""The gaps to explain, and the tables that bear on them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.thresholds import thresholds_in
from pipeline.core.arrays import Flags, Floats, Row
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, TEST, Cause, Verdict, rule_in_use
from pipeline.core.wording import number, threshold_name
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import against, paired_auroc
from pipeline.stats.design import (
    Patients,
    weighted_quantiles,
)
from pipeline.stats.estimate import Difference, Estimate
from pipeline.store.tables import Tables

MOST_GAPS = 24
CLEAR_SEPARATION = 0.25  # from 0.5: the chance that one cohort's photograph measures above the other's
LEAST_MEASURED = 0.5
LEAST_HARM = 0.01  # in AUROC
MEASURES = {
    Cause.SHARPNESS: ["sharpness"],
    Cause.EXPOSURE: ["exposure"],
    Cause.CONTRAST: ["contrast"],
    Cause.COLOUR: ["redness", "blueness"],
    Cause.FIELD_OF_VIEW: ["field_of_view"],
}

UNCHANGED = "unchanged"
BLANKED = "disc blanked"
DISC_ALONE = "disc alone"
COLOUR_ALONE = "colour statistics"
TRUE_DISC = "true disc"
PREDICTED_DISC = "predicted disc"


@dataclass(frozen=True)
class Gap:
    model: str
    own: str
    other: str

    def probe_of(self, cause: Cause) -> str:
        """The name under which the training cohort's photographs are scored once altered to match the other's."""
        return f"{cause} of {self.own}"


@dataclass
class Finding:
    """`verdict` and `text` hold if the test survives Holm's adjustment, and `otherwise` if it does not."""

    cause: Cause
    verdict: Verdict
    text: str
    p_value: float | None = None
    otherwise: str = ""
    rows: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Contrast:
    """One measure in two cohorts."""

    measure: str
    own: float
    other: float
    separation: Estimate

    @property
    def test(self) -> Difference:
        return against(self.separation, 0.5)

    @property
    def size(self) -> float:
        return abs((self.separation.value or 0) - 0.5)


class Evidence:
    def __init__(self, observed: Observations, statistics: Tables) -> None:
        """`statistics` are those that `measure` gave."""
        self.observed, self.statistics = observed, statistics
        self._contrasts: dict[tuple[str, str, Cause], list[Contrast]] = {}

    @cached_property
    def photographs(self) -> pd.DataFrame:
        """The classification photographs, labelled or not, with their quality and cup-to-disc ratio."""
        rows = self.observed.photographs(CLASSIFICATION, unlabelled=True)
        quality = self.observed.frame("quality").set_index("image_id").astype(float)
        ratios = self.observed.cup_ratios.set_index("image_id")["ratio"].astype(float).rename(CUP_RATIO)
        return rows.join(quality, on="image_id").join(ratios, on="image_id")

    @cached_property
    def gaps(self) -> list[Gap]:
        """The largest first. A cohort without labels has no measured gap, but can still differ."""
        remedied = self.observed.parents
        sizes = {
            Gap(row["model"], row["own_cohort"], row["other_cohort"]): row["difference"]
            for row in self.statistics["gaps"]
            if (row["task"], row["metric"]) == (CLASSIFICATION, "auroc")
        }
        tested = self.photographs[self.photographs["split"] == TEST]
        cohorts, labelled = tested["cohort"].unique().tolist(), set(tested.dropna(subset="label")["cohort"])
        scored = self.observed.frame("predictions")[["model", "image_id"]].merge(tested[["image_id", "cohort"]])
        pairs = set(scored[["model", "cohort"]].drop_duplicates().itertuples(index=False, name=None))
        found = [
            gap
            for model, own_cohorts in self.observed.trained_on(CLASSIFICATION).items()
            for gap in (Gap(model, own, other) for own in own_cohorts for other in cohorts if other not in own_cohorts)
            if model not in remedied and (model, gap.other) in pairs
            if gap in sizes or (gap.own in labelled and gap.other not in labelled)
        ]
        return sorted(found, key=lambda gap: -np.inf if sizes.get(gap) is None else -sizes[gap])[:MOST_GAPS]

    def threshold(self, model: str) -> tuple[float, str] | None:
        """The model's threshold in use, with its name."""
        thresholds = thresholds_in([*self.observed.rows("thresholds"), *self.statistics["thresholds"]])[model]
        rule = rule_in_use(thresholds)
        return None if rule is None else (thresholds[rule], threshold_name(rule, thresholds[rule]))

    def tested(self, cohort: str) -> pd.DataFrame:
        return self.photographs[(self.photographs["cohort"] == cohort) & (self.photographs["split"] == TEST)]

    def arrays(self, rows: pd.DataFrame, column: str = "score") -> tuple[Flags, Floats, Patients]:
        """The labels, scores and patients of labelled photographs, in the order that `auroc` takes them."""
        return rows["glaucoma"].to_numpy(bool), rows[column].to_numpy(float), self.observed.patients_of(rows)

    def listed_patients(self, rows: pd.DataFrame) -> Patients:
        """For a figure that needs no label."""
        return self.observed.sampling.listed_patients_of(rows)

    def contrasts(self, gap: Gap, cause: Cause) -> list[Contrast]:
        """On all of both cohorts' photographs, the clearest first. Empty where too few of one are measured."""
        key = gap.own, gap.other, cause
        if key not in self._contrasts:
            found = filter(None, (self._contrast(gap, measure) for measure in MEASURES[cause]))
            self._contrasts[key] = sorted(found, key=lambda contrast: -contrast.size)
        return self._contrasts[key]

    def differs(self, gap: Gap, cause: Cause) -> bool:
        return any(contrast.size >= CLEAR_SEPARATION for contrast in self.contrasts(gap, cause))

    def _contrast(self, gap: Gap, measure: str) -> Contrast | None:
        own, other = (self.photographs[self.photographs["cohort"] == cohort] for cohort in (gap.own, gap.other))
        if min(own[measure].notna().mean(), other[measure].notna().mean()) < LEAST_MEASURED:
            return None
        both = pd.concat([own, other]).dropna(subset=measure)
        in_other, patients = (both["cohort"] == gap.other).to_numpy(), self.listed_patients(both)
        separation = auroc(in_other, both[measure].to_numpy(), patients)
        return Contrast(
            measure, self._median(both[~in_other], measure), self._median(both[in_other], measure), separation
        )

    def _median(self, rows: pd.DataFrame, measure: str) -> float:
        return weighted_quantiles(rows[measure].to_numpy(float), np.array([0.5]), self.listed_patients(rows)).item()


def scored_probes(tables: Tables) -> pd.DataFrame:
    return tables.frame("probes").dropna(subset="score")


def explanation(measure: str, own: float | None, other: float | None, difference: Difference, count: int) -> Row:
    return {"measure": measure, "own": own, "other": other, "n_images": count} | difference.row()


def paired_loss(
    evidence: Evidence, photographs: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame, measure: str
) -> Row | None:
    """The AUROC that is lost from one set of scores to another, on the labelled photographs that have both."""
    rows = photographs.dropna(subset="label").merge(before[["image_id", "score"]], on="image_id")
    rows = rows.merge(after[["image_id", "score"]], on="image_id", suffixes=("", "_after"))
    if rows.empty:
        return None
    (glaucoma, scores, patients), scores_after = evidence.arrays(rows), rows["score_after"].to_numpy(float)
    area, area_after = (auroc(glaucoma, compared, patients).value for compared in (scores, scores_after))
    return explanation(measure, area, area_after, paired_auroc(glaucoma, scores, scores_after, patients), len(rows))


def is_harm(loss: Row) -> bool:
    """Whether a `paired_loss` is clear, and large enough to matter."""
    return bool((loss["ci_low"] or 0) > 0 and loss["difference"] >= LEAST_HARM)


def auroc_change(loss: Row) -> str:
    """A `paired_loss` as a verb and what follows. It says “lowered” exactly where `is_harm` holds."""
    if loss["ci_low"] is None:
        verb, limits = "took", "no interval"
    else:
        gained = loss["ci_high"] < 0 and -loss["difference"] >= LEAST_HARM
        verb = "lowered" if is_harm(loss) else "raised" if gained else "took"
        limits = f"95% interval {number(-loss['ci_high'])} to {number(-loss['ci_low'])}"
    negligible = (loss["ci_low"] or 0) > 0 and not is_harm(loss)
    return (
        f"{verb} the AUROC from {number(loss['own'])} to {number(loss['other'])}, a change of "
        f"{number(-loss['difference'])} ({limits}){', which is too small to count as harm' if negligible else ''}"
    )
