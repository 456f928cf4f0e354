"""Each model's screening rates on a cohort that it trained on, minus those on another."""

from collections.abc import Iterator, Mapping
from functools import partial

from pipeline.analysis.comparisons import with_gap_families
from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened, handlings_of, in_every_way
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import Handling, Unit
from pipeline.core.vocabulary import CLASSIFICATION, THRESHOLD_METRICS
from pipeline.stats.clusters import correlation_between
from pipeline.stats.comparisons import unpaired
from pipeline.stats.estimate import Influence
from pipeline.stats.shares import Share

Everything = Mapping[tuple[str, str], Screened]  # by model and cohort


def screening_gaps(observed: Observations, everything: Everything) -> Iterator[Row]:
    rows = (
        row
        for other in everything.values()
        if other.threshold is not None
        for own in training_cohorts(observed, other, everything)
        for row in in_every_way(other, partial(_gap_rows, own, other), handlings_of(own, other))
    )
    gaps = ({**row, "other_cohort": row["test_cohort"]} for row in rows)
    families = with_gap_families(
        observed, gaps, lambda row: f"sensitivity and specificity by {row['unit']}, ungradables {row['ungradable']}"
    )
    return ({name: value for name, value in row.items() if name != "test_cohort"} for row in families)


def training_cohorts(observed: Observations, screened: Screened, everything: Everything) -> list[Screened]:
    """The same model on each cohort that it trained on. There are none if `screened` is itself of such a cohort."""
    cohorts = observed.trained_on(CLASSIFICATION)[screened.model]
    keys = [(screened.model, cohort) for cohort in cohorts if screened.cohort not in cohorts]
    return [everything[key] for key in keys if key in everything]


def rates_on_both(
    first: Screened, second: Screened, unit: Unit, handling: Handling
) -> Iterator[tuple[str, Share, Share, float]]:
    """Each metric, its rate on two cohorts, and the estimates' correlation, which is 0 unless they share patients."""
    referrals, other_referrals = first.referrals(unit, handling), second.referrals(unit, handling)
    for metric in THRESHOLD_METRICS:
        rate, other_rate = getattr(referrals, metric), getattr(other_referrals, metric)
        yield metric, rate, other_rate, correlation_between(_influence(first, rate), _influence(second, other_rate))


def _influence(screened: Screened, rate: Share) -> Influence | None:
    if not rate.patients:
        return None
    patients, pulls = rate.influence()
    return screened.distinct_patient_codes[patients], pulls


def _gap_rows(own: Screened, other: Screened, unit: Unit, handling: Handling) -> Iterator[Row]:
    for metric, at_home, away, correlation in rates_on_both(own, other, unit, handling):
        place = {"own_cohort": own.cohort, "metric": metric, "rule": other.rule, "threshold": other.threshold}
        values = {"own": at_home.estimate.value, "other": away.estimate.value}
        yield place | values | unpaired(at_home.estimate, away.estimate, correlation).row()
