"""The fixed words of the screening results, and how they are put to a reader."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any

import pandas as pd

from pipeline.core.vocabulary import MAJORITY

GRADABLE = "gradable"  # the column
UNGRADABLE = "ungradable"  # in place of a score
# Reasons in `left_out`.
SUSPECTS_DIAGNOSIS, NO_MAJORITY = "a suspect's diagnosis", "no majority of readers"
GRADED_NONGRADABLE, GRADED_ANOMALOUS = "a grade of nongradable", "a grade of anomalous"
AWAITS_ADJUDICATOR = "a disagreement that awaits the adjudicator"
# In a score table, these stand in place of a label, since an empty cell means that a photograph was never graded.
GRADED_WITHOUT_LABEL = (NO_MAJORITY, GRADED_NONGRADABLE, GRADED_ANOMALOUS, AWAITS_ADJUDICATOR)
SCREENED = 1000
POWER = 0.8

# For each metric of `label_accuracy`: among whom it counts the earlier labels that were right.
LABEL_METRICS = {
    "accuracy": "of all patients",
    "ppv": "of those labelled glaucoma",
    "npv": "of those labelled normal",
    "sensitivity": "of those graded glaucoma",
    "specificity": "of those graded normal",
}
PATIENT_RULE = (
    "A patient has glaucoma if either eye has, and is referred if either eye is. Repeated photographs and visits are "
    "averaged, so each patient counts once."
)


class Unit(StrEnum):
    PATIENT = "patient"
    PHOTOGRAPH = "photograph"


class Handling(StrEnum):
    """What becomes of an ungradable photograph."""

    REFERRED = "referred"
    LEFT_OUT = "left out"
    WITH_FINDER = "referred, with the finder’s"  # also those that only the disc finder judges ungradable


class MarkedBy(StrEnum):
    """Who found a photograph ungradable in the primary analysis. Where both did, it counts for the first."""

    MANIFEST = "manifest"
    MODEL = "model"


class Outcome(StrEnum):
    """The cells of the 2 × 2 table."""

    TRUE_POSITIVE = "true_positive"
    FALSE_NEGATIVE = "false_negative"
    FALSE_POSITIVE = "false_positive"
    TRUE_NEGATIVE = "true_negative"


class Goal(StrEnum):
    """A least value, or non-inferiority to one of three kinds of comparator."""

    MINIMUM = "minimum"
    READER = "reader"
    MODEL = "model"
    OWN_COHORT = "own cohort"


class Target(StrEnum):
    """What a threshold is chosen for, by the name of its metric."""

    SENSITIVITY = "sensitivity"
    REFERRALS = "referred"


class GoalVerdict(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    TOO_FEW = "too few patients to tell"


def prevalence_note(weighted: bool) -> str:
    """For figures at the test set's own prevalence."""
    if weighted:
        return (
            "The prevalence here is the whole cohort’s. Predictive values, referrals and net benefit hold only at it."
        )
    return (
        "The prevalence here is the sample’s own. A case-control sample’s prevalence is not a clinic’s, and neither "
        "then are its predictive values, referrals or net benefit."
    )


def joint_verdict(verdicts: Iterable[str]) -> GoalVerdict:
    """Met only if every part is, which needs no adjustment for their number (an intersection-union test)."""
    found = set(verdicts)
    if GoalVerdict.NOT_MET in found:
        return GoalVerdict.NOT_MET
    return GoalVerdict.MET if found == {GoalVerdict.MET} else GoalVerdict.TOO_FEW


def percent(share: Any, digits: int = 1) -> str:
    """Never rounded to look like none or all."""
    if pd.isna(share):
        return "–"
    text, step = f"{100 * share:z.{digits}f}", 10**-digits
    if 1e-9 < share < 1 - 1e-9 and float(text) in (0, 100):
        return f"<{step:.{digits}f}%" if share < 0.5 else f">{100 - step:.{digits}f}%"
    return f"{text}%".replace("-", "−")


def stated_percent(share: float) -> str:
    """A share as a percentage, with the digits that the user gave."""
    return f"{100 * share:.6g}%"


def mean_count_text(count: float) -> str:
    """A count of patients has a decimal where it is a mean over their visits and photographs."""
    return f"{count:,.1f}".removesuffix(".0")


def points(share: Any) -> str:
    return "–" if pd.isna(share) else f"{100 * share:+z.1f}".replace("-", "−")


def per_thousand(share: Any) -> str:
    """A share per 1,000, with a decimal below 10, where a whole number would hide much of it."""
    if pd.isna(share):
        return "–"
    if 0 <= SCREENED * share < 0.05:
        return "<0.1" if share > 1e-12 else "0"
    return f"{SCREENED * share:z,.{int(abs(SCREENED * share) < 9.95)}f}".replace("-", "−")


def with_limits(row: Mapping[str, Any], shown: Callable[[Any], str], column: str = "value") -> str:
    """The estimate with its interval, or the reason why there is none."""
    if pd.isna(row[column]):
        return str(row["method"])
    if pd.isna(row["ci_low"]):
        return f"{shown(row[column])} ({row['method']})"
    return f"{shown(row[column])} ({shown(row['ci_low']).removesuffix('%')} to {shown(row['ci_high'])})"


def rounded_up(patients: int) -> int:
    """To two digits: a number of patients needed rests on an estimate being the truth."""
    step = 10 ** max(len(str(patients)) - 2, 0)
    return int(-(-patients // step) * step)


def verdict_text(row: Mapping[str, Any]) -> str:
    """A verdict in words. `row` is a row of `verdicts`, as for `comparator_name` and `goal_name`."""
    if pd.isna(row["value"]):
        text = f"cannot be judged: {row['method'].partition(': ')[2]}"
    elif pd.isna(row["patients_needed"]):
        text = str(row["verdict"])
    else:
        text = too_few_text(int(row["n_patients"]), int(row["patients_needed"]), row["value"] < row["bound"])
    return text if pd.isna(row["note"]) else f"{text}. {row['note']}"


def patients_to_settle(rows: Iterable[Mapping[str, Any]]) -> tuple[int | None, bool]:
    """How many patients would settle the open `verdicts` together, if that is known, and whether one would then fail.

    One that is shown to fail settles them all, while to be met, every one must be shown to hold.
    """
    open_rows = [row for row in rows if row["verdict"] != GoalVerdict.MET]
    failing = [row["patients_needed"] for row in open_rows if pd.notna(row["value"]) and row["value"] < row["bound"]]
    needed = pd.Series(failing or [row["patients_needed"] for row in open_rows], dtype=float)
    enough = needed.min() if failing else needed.max(skipna=False)
    return None if pd.isna(enough) else int(enough), bool(failing)


def too_few_text(patients: int, needed: int, failing: bool) -> str:
    outcome = GoalVerdict.NOT_MET if failing else GoalVerdict.MET
    enough = f"about {rounded_up(needed):,} would be needed to show that the goal is {outcome}"
    return f"{GoalVerdict.TOO_FEW} ({patients:,} tested); {enough}"


def comparator_name(row: Mapping[str, Any]) -> str:
    if (row["goal"], row["comparator"]) == (Goal.READER, MAJORITY):
        return "the readers’ majority"
    return f"{'its own cohort' if row['goal'] == Goal.OWN_COHORT else 'the ' + row['goal']} {row['comparator']}"


def goal_name(row: Mapping[str, Any]) -> str:
    if row["goal"] == Goal.MINIMUM:
        return f"{row['metric'].capitalize()} of at least {stated_percent(row['bound'])}"
    return f"{row['metric'].capitalize()} at most {-100 * row['bound']:.6g} points below {comparator_name(row)}"
