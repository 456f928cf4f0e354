"""Rows of `recommendations` and `local_updates` in words, for the command, the page and the report alike."""

from collections.abc import Iterable, Iterator

from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.remedy_names import remedy_instruction
from pipeline.core.vocabulary import POOLED, SIGNIFICANT, Basis, Update
from pipeline.core.wording import number, threshold_text, with_interval

HEADLINE_METRICS = ("auroc", "balanced_accuracy")
UNKNOWN_ERRORS = (
    "This run did not count what the remedy does to missed cases and false referrals, and a higher AUROC can come "
    "with more of either: compare the two models on the Screening page."
)
CHANGES = {
    Update.CUP_RATIO: "combining it with the cup-to-disc ratio",
    Update.SELF_TRAINING: "adapting it to the unlabelled photographs",
    Update.LAST_LAYER: "adapting it to the labelled photographs",
    Update.THRESHOLD: "choosing a local threshold",
}
_ERRORS = {"missed": "misses more glaucoma", "false_referrals": "refers more normal eyes"}
_FALLS = {"sensitivity": _ERRORS["missed"], "specificity": _ERRORS["false_referrals"]}
_ON_THE_BENCHMARK = "rests on a benchmark of public photographs, since {labels} do not settle it"


def advice(row: Row) -> tuple[str, str]:
    """What to do, and the evidence in brief. `advice_details` has the rest."""
    cohort, folds = row["target_cohort"], row["n_folds"]
    parent = "the pooled classifier" if row["parent"] == POOLED else f"the classifier trained on {row['parent']}"
    if not row["model"]:
        evidence = f"No remedy was clearly better on the training and validation photographs of {cohort}"
        if folds > 1:
            evidence += f" in {folds - row['folds_with_remedy']} of {folds} folds"
        return f"On {cohort}, keep {parent} as it is", f"{evidence}. Few patients of either label make that likelier."
    headline = f"On {cohort}, {remedy_instruction(row['model'], row['parent'], parent)}"
    if drawback := more_errors(row):
        headline += f", {drawback}"
    sentences = [
        f"That took the test AUROC from {number(row['parent_auroc'])} to {number(row['auroc'])}, "
        f"a change of {with_interval(row, 'gain')}{_strength(row)}",
        UNKNOWN_ERRORS if row["missed"] is None else _errors(row),
    ]
    if row["folds_on_benchmark"]:
        in_folds = "" if row["folds_on_benchmark"] == folds else f"in {row['folds_on_benchmark']} of {folds} folds "
        sentences.append(
            f"The advice {in_folds}{_ON_THE_BENCHMARK.format(labels='the training and validation labels')}."
        )
    return headline, " ".join(sentences)


def advice_details(row: Row) -> Iterator[str]:
    """How the remedy was chosen, and at which thresholds its errors were counted."""
    if not row["model"]:
        return
    local = f"the training and validation photographs of {row['target_cohort']}"
    if clear := row["folds_with_remedy"] - (row["folds_on_benchmark"] or 0):
        which = f"In {clear} of {row['n_folds']} folds, a" if row["n_folds"] > 1 else "The"
        yield f"{which} remedy was clearly better on {local}."
    if row["n_folds"] > 1:
        yield "Each fold chose for itself, and the AUROC is that of following those choices."
    if row["missed"] is None:
        return
    thresholds = f"the threshold of {threshold_text(row['threshold'])}"
    if row["parent_threshold"] != row["threshold"]:
        thresholds = (
            f"thresholds of {threshold_text(row['parent_threshold'])} without the remedy and "
            f"{threshold_text(row['threshold'])} with it"
        )
    yield f"Its errors are counted by photograph, at {thresholds}."
    matching_helps = row["matched_threshold"] is not None and any(
        row[f"matched_{column}"] < row[column] > row[f"parent_{column}"] for column in _ERRORS
    )
    if matching_helps:
        tested = "Set likewise in each fold, such a threshold" if row["n_folds"] > 1 else "It"
        yield (
            f"A threshold of {threshold_text(row['matched_threshold'])} refers as many of {local} as before. {tested} "
            f"gave {counted(row['matched_missed'], 'missed case')} and "
            f"{counted(row['matched_false_referrals'], 'false referral')} on test."
        )


def more_errors(row: Row) -> str:
    """For a row of `recommendations`, a clause to follow the remedy. Empty if neither count rises."""
    raised = [words for column, words in _ERRORS.items() if (row[column] or 0) > (row[f"parent_{column}"] or 0)]
    return f"but at its threshold it then {' and '.join(raised)}" if raised else ""


def _errors(row: Row) -> str:
    return (
        f"Missed cases went from {row['parent_missed']:,} to {row['missed']:,} of {row['n_glaucoma']:,}, and false "
        f"referrals from {row['parent_false_referrals']:,} to {row['false_referrals']:,} of "
        f"{row['n_images'] - row['n_glaucoma']:,}."
    )


def local_update(row: Row, rates: Iterable[Row]) -> str:
    """`rates` are the rows of `local_updates` among which its sensitivity and specificity are."""
    metric = "AUROC" if row["metric"] == "auroc" else f"{row['metric'].replace('_', ' ')} by photograph"
    tested = "on" if row["change"] == Update.CUP_RATIO else "cross-validated on"
    sentences = [
        f"On {row['test_cohort']}, {CHANGES[Update(row['change'])]} took the {metric} from {number(row['before'])} to "
        f"{number(row['after'])}, a change of {with_interval(row, 'difference')}, "
        f"{tested} {counted(row['n_patients'], 'patient')}."
    ]
    if not is_advised(row):
        return f"{sentences[0]} That {_shortfall(row)}."
    if not is_clear_gain(row):
        sentences.append(
            f"The advice to do so {_ON_THE_BENCHMARK.format(labels='these labels')}."
            if row["basis"] == Basis.BENCHMARK
            else "Allowing for the number of tests, that could be chance."
        )
    if row["threshold"] is not None:
        sentences.append(f"The threshold is {threshold_text(row['threshold'])}.")
    for rate in rates:
        same_change = all(rate[column] == row[column] for column in ("model", "test_cohort", "change"))
        if same_change and rate["metric"] in _FALLS and rate["after"] < rate["before"]:
            sentences.append(
                f"It {_FALLS[rate['metric']]}: {rate['metric']} by photograph falls from {number(rate['before'])} "
                f"to {number(rate['after'])}."
            )
    return " ".join(sentences)


def is_advised(row: Row) -> bool:
    """Whether a row of `local_updates` is a change to make: for its clear gain, or on the benchmark's evidence."""
    return is_clear_gain(row) or row["basis"] is not None


def _shortfall(row: Row) -> str:
    if row["ci_low"] is None:
        return "could not be tested"
    return "is a loss" if row["ci_high"] < 0 else "is no clear gain"


def is_clear_gain(row: Row) -> bool:
    """Whether a row of `local_updates` shows a clear gain. Sensitivity alone, or specificity, can always be raised."""
    significant = row["p_holm"] is not None and row["p_holm"] < SIGNIFICANT
    return row["metric"] in HEADLINE_METRICS and significant and (row["ci_low"] or 0) > 0


def _strength(row: Row) -> str:
    if row["share"] is not None:
        share = "all" if row["share"] >= 1 else f"{min(row['share'], 0.99):.0%}"
        return f", or {share} of its gap of {number(row['gap'])}."
    if (row["ci_low"] or 0) > 0:
        by_chance = row["p_holm"] is not None and row["p_holm"] >= SIGNIFICANT
        return ". Allowing for the number of recommendations, that could be chance." if by_chance else "."
    return f", so the test photographs {'contradict the choice' if (row['ci_high'] or 0) < 0 else 'do not confirm it'}."
