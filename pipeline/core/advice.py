"""Rows of `recommendations` and `local_updates` in words, for the command, the page and the report alike."""

from collections.abc import Iterable

from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import POOLED, SIGNIFICANT, Update
from pipeline.core.wording import number, threshold_text, with_interval

HEADLINE_METRICS = ("auroc", "balanced_accuracy")
UNKNOWN_ERRORS = (
    "This run did not count what the remedy does to missed cases and false referrals, and a higher AUROC can come "
    "with more of either: compare the two models on the Screening page."
)
_ERRORS = {"missed": "misses more glaucoma", "false_referrals": "refers more normal eyes"}
_FALLS = {"sensitivity": _ERRORS["missed"], "specificity": _ERRORS["false_referrals"]}
_CHANGES = {
    Update.SELF_TRAINING: "Self-training on the unlabelled photographs of {cohort}",
    Update.LAST_LAYER: "A last layer fitted to the labelled photographs of {cohort}",
    Update.THRESHOLD: "A threshold chosen on {cohort}",
}


def advice(row: Row) -> tuple[str, str]:
    """What to do, and the evidence."""
    cohort, folds = row["target_cohort"], row["n_folds"]
    parent = "the pooled classifier" if row["parent"] == POOLED else f"the classifier trained on {row['parent']}"
    if not row["model"]:
        evidence = f"No remedy was clearly better on the training and validation photographs of {cohort}"
        if folds > 1:
            evidence += f" in {folds - row['folds_with_remedy']} of {folds} folds"
        return f"On {cohort}, keep {parent} as it is", f"{evidence}. Few patients of either label make that likelier."
    evidence = (
        f"In {row['folds_with_remedy']} of {folds} folds, a remedy was clearly better on the training and validation "
        f"photographs of {cohort}. Following each fold’s choice"
        if folds > 1
        else f"It was clearly better on the training and validation photographs of {cohort}. It"
    )
    evidence += (
        f" took the test AUROC from {number(row['parent_auroc'])} to {number(row['auroc'])}, "
        f"a change of {with_interval(row, 'gain')}{_strength(row)}"
    )
    headline = f"On {cohort}, {remedy_name(row['model'], row['parent'])} is recommended for {parent}"
    if row["missed"] is None:
        return headline, f"{evidence} {UNKNOWN_ERRORS}"
    if drawback := more_errors(row):
        return f"{headline}, {drawback}", f"{evidence} {_errors(row)}{_matched(row)}"
    return headline, f"{evidence} {_errors(row)}"


def more_errors(row: Row) -> str:
    """For a row of `recommendations`, a clause to follow the remedy's name. Empty if neither count rises."""
    raised = [words for column, words in _ERRORS.items() if (row[column] or 0) > (row[f"parent_{column}"] or 0)]
    return f"but at its threshold it {' and '.join(raised)}" if raised else ""


def _errors(row: Row) -> str:
    thresholds = f"At the threshold of {threshold_text(row['threshold'])}"
    if row["parent_threshold"] != row["threshold"]:
        thresholds = (
            f"At thresholds of {threshold_text(row['parent_threshold'])} without the remedy and "
            f"{threshold_text(row['threshold'])} with it"
        )
    return (
        f"{thresholds}, the remedy takes the missed cases from {row['parent_missed']:,} to {row['missed']:,} of "
        f"{counted(row['n_glaucoma'], 'glaucoma photograph')}, and the false referrals from "
        f"{row['parent_false_referrals']:,} to {row['false_referrals']:,} of "
        f"{counted(row['n_images'] - row['n_glaucoma'], 'normal photograph')}."
    )


def _matched(row: Row) -> str:
    if row["matched_threshold"] is None:
        return ""
    threshold = f"{row['model']}={threshold_text(row['matched_threshold'])}"
    tested = "Set likewise in each fold, such a threshold" if row["n_folds"] > 1 else "That threshold"
    return (
        f" To refer as many photographs of {row['target_cohort']} as before, give --threshold {threshold}, which comes "
        f"from its training and validation photographs. {tested} gave {counted(row['matched_missed'], 'missed case')} "
        f"and {counted(row['matched_false_referrals'], 'false referral')} on test."
    )


def remedy_name(model: str, parent: str) -> str:
    return model.removeprefix(f"{parent}+").partition("@")[0]


def local_update(row: Row, rates: Iterable[Row]) -> str:
    """`rates` are the rows of `local_updates` among which its sensitivity and specificity are."""
    change = _CHANGES[Update(row["change"])].format(cohort=row["test_cohort"])
    metric = "AUROC" if row["metric"] == "auroc" else f"{row['metric'].replace('_', ' ')} by photograph"
    found = (
        f"{change} took the {metric} from {number(row['before'])} to {number(row['after'])}, "
        f"a change of {with_interval(row, 'difference')}, cross-validated on {counted(row['n_patients'], 'patient')}."
    )
    if not is_clear_gain(row):
        verdict = (
            "could not be tested"
            if row["ci_low"] is None
            else "is a loss"
            if row["ci_high"] < 0
            else "is no clear gain"
        )
        return f"{found} That {verdict}."
    if row["threshold"] is not None:
        found += f" The threshold is {threshold_text(row['threshold'])}."
    for rate in rates:
        same_change = all(rate[column] == row[column] for column in ("model", "test_cohort", "change"))
        if same_change and rate["metric"] in _FALLS and rate["after"] < rate["before"]:
            found += (
                f" It {_FALLS[rate['metric']]}: {rate['metric']} by photograph falls from {number(rate['before'])} "
                f"to {number(rate['after'])}."
            )
    return found


def is_clear_gain(row: Row) -> bool:
    """Whether a row of `local_updates` shows a clear gain. Sensitivity alone, or specificity, can always be raised."""
    significant = row["p_holm"] is not None and row["p_holm"] < SIGNIFICANT
    return row["metric"] in HEADLINE_METRICS and significant and (row["ci_low"] or 0) > 0


def _strength(row: Row) -> str:
    if row["share"] is not None:
        share = "all" if row["share"] >= 1 else f"{min(row['share'], 0.99):.0%}"
        return f". That is {share} of its gap of {number(row['gap'])}."
    if (row["ci_low"] or 0) > 0:
        by_chance = row["p_holm"] is not None and row["p_holm"] >= SIGNIFICANT
        return ". Allowing for the number of recommendations, that could be chance." if by_chance else "."
    return f", so the test photographs {'contradict the choice' if (row['ci_high'] or 0) < 0 else 'do not confirm it'}."
