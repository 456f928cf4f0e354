"""Rows of `recommendations` and `local_updates` in words, for the command, the page and the report alike."""

from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import POOLED, SIGNIFICANT, Update
from pipeline.core.wording import number, threshold_text, with_interval

HEADLINE_METRICS = ("auroc", "balanced_accuracy")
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
    return f"On {cohort}, {remedy_name(row['model'], row['parent'])} is recommended for {parent}", evidence


def remedy_name(model: str, parent: str) -> str:
    return model.removeprefix(f"{parent}+").partition("@")[0]


def local_update(row: Row) -> str:
    change = _CHANGES[Update(row["change"])].format(cohort=row["test_cohort"])
    metric = "AUROC" if row["metric"] == "auroc" else row["metric"].replace("_", " ")
    found = (
        f"{change} took the {metric} from {number(row['before'])} to {number(row['after'])}, "
        f"a change of {with_interval(row, 'difference')}, cross-validated on {counted(row['n_patients'], 'patient')}."
    )
    if not is_clear_gain(row):
        return f"{found} That is {'a loss' if (row['ci_high'] or 0) < 0 else 'no clear gain'}."
    return found + (f" The threshold is {threshold_text(row['threshold'])}." if row["threshold"] is not None else "")


def is_clear_gain(row: Row) -> bool:
    """Of a row of `local_updates`. Sensitivity alone, or specificity, can always be raised."""
    significant = row["p_holm"] is not None and row["p_holm"] < SIGNIFICANT
    return row["metric"] in HEADLINE_METRICS and significant and (row["ci_low"] or 0) > 0


def _strength(row: Row) -> str:
    if row["share"] is not None:
        share = "all" if row["share"] >= 1 else f"{min(row['share'], 0.99):.0%}"
        return f". That is {share} of its gap of {number(row['gap'])}."
    if (row["ci_low"] or 0) > 0:
        return "."
    return f", so the test photographs {'contradict the choice' if (row['ci_high'] or 0) < 0 else 'do not confirm it'}."
