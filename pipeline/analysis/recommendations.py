"""What following the choice of remedy gained on test photographs, and how many local labels would do as well."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pipeline.analysis.comparisons import paired_ranking
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SIGNIFICANT
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import undecided
from pipeline.store.tables import Tables

NEAR_LOCAL = 0.02  # in AUROC
WIDEST_LOCAL_INTERVAL = 0.1


def measure_recommendations(observed: Observations, samples: Samples, statistics: Tables) -> Tables:
    """`statistics` has the metrics and the gaps."""
    choices = defaultdict(list)
    for row in observed.rows("remedy_choices"):
        choices[row["parent"], row["target_cohort"]].append(row)
    final = {
        (row["parent"], row["target_cohort"]): row["model"] for row in observed.rows("remedies") if row["recommended"]
    }
    gaps = [row for row in statistics["gaps"] if (row["task"], row["metric"]) == (CLASSIFICATION, "auroc")]
    return Tables(
        recommendations=(
            {"parent": parent, "target_cohort": cohort, "model": final.get((parent, cohort))}
            | _gain(
                samples,
                parent,
                cohort,
                own,
                [row for row in gaps if (row["model"], row["other_cohort"]) == (parent, cohort)],
            )
            for (parent, cohort), own in choices.items()
            if (parent, cohort) in samples
        ),
        label_needs=_label_needs(observed, statistics),
    )


def as_chosen(samples: Samples, parent: str, cohort: str, choices: Sequence[Row]) -> Sample:
    """Each fold's photographs as scored by that fold's choice, so that no photograph helped to choose its own model."""
    before = samples[parent, cohort]
    ranking, factor = before.ranking.copy(), before.variance_factor
    for row in (row for row in choices if (row["model"], cohort) in samples):
        chosen, own = samples[row["model"], cohort], before.columns["fold"] == row["fold"]
        ranking[own], factor = chosen.ranking[own], max(factor, chosen.variance_factor)
    return replace(before, columns=before.columns | {"ranking": ranking}, variance_factor=factor)


def _gain(samples: Samples, parent: str, cohort: str, choices: Sequence[Row], gaps: Sequence[Row]) -> dict[str, object]:
    """A share of the gap is given only where both are clear, and the model has one cohort of its own."""
    before, after = samples[parent, cohort], as_chosen(samples, parent, cohort, choices)
    old, new = (auroc(each.glaucoma, each.ranking, each.patients) for each in (before, after))
    with_remedy = sum(row["model"] is not None for row in choices)
    gain = paired_ranking(after, before) if with_remedy else undecided("the model is kept as it is", 0.0)
    gap: Row = gaps[0] if len(gaps) == 1 else defaultdict(lambda: None)
    clear = (gap["ci_low"] or 0) > 0 and gap["p_holm"] < SIGNIFICANT and (gain.ci_low or 0) > 0
    return {
        "parent_auroc": old.value,
        "auroc": new.value,
        "gain": gain.difference,
        "ci_low": gain.ci_low,
        "ci_high": gain.ci_high,
        "gap": gap["difference"],
        "gap_ci_low": gap["ci_low"],
        "gap_ci_high": gap["ci_high"],
        "share": gain.difference / gap["difference"] if clear else None,
        "n_images": old.n_images,
        "n_patients": old.n_patients,
        "n_folds": len(choices),
        "folds_with_remedy": with_remedy,
        "method": gain.method,
    }


def _label_needs(observed: Observations, statistics: Tables) -> Iterator[Row]:
    local = {
        row["model"]: row
        for row in statistics["metrics"]
        if (row["task"], row["metric"], row["model"]) == (CLASSIFICATION, "auroc", row["test_cohort"])
    }
    for (model, cohort), rows in observed.frame("label_draws").groupby(["model", "target_cohort"], sort=False):
        if own := local.get(cohort):
            means = rows.groupby("patients")["auroc"].mean().to_dict()
            patients, finding = patients_needed(means, own)
            if model in observed.parents and patients is not None:
                finding += " That does not count the labels that chose the remedy."
            about = {"local_auroc": own["value"], "patients": patients, "most_tried": max(means), "finding": finding}
            yield {"model": model, "target_cohort": cohort, **about}


def patients_needed(means: Mapping[int, float], local: Row) -> tuple[int | None, str]:
    """The fewest from which on the mean AUROC of the draws stays near the local model's, and that as a sentence."""
    cohort, sizes = local["test_cohort"], sorted(means)
    cannot_tell = "The study cannot tell how many labelled patients bring it"
    goal = f"within {NEAR_LOCAL} of the AUROC of the model trained on {cohort}"
    if local["ci_low"] is None or local["ci_high"] - local["ci_low"] > WIDEST_LOCAL_INTERVAL:
        tested = counted(local["n_patients"], "test patient")
        return (
            None,
            f"{cannot_tell} {goal}: {tested} are too few to measure that AUROC closely.",
        )
    goal += f" ({local['value']:.3f})"
    near = np.array([means[size] >= local["value"] - NEAR_LOCAL for size in sizes])
    if near[0]:
        beside = f"{means[0]:.3f}, against {local['value']:.3f} for the model trained on {cohort}"
        said, worst = f"It is {goal} without any labelled patient.", min(sizes, key=means.__getitem__)
        if means[0] > local["value"] + NEAR_LOCAL:
            said = f"Without any labelled patient, its AUROC is already {beside}."
        harm = f" Updating it with {counted(worst, 'labelled patient')} lowers that to {means[worst]:.3f}."
        return 0, said + harm * (not near.all())
    if not near[-1]:
        most = f"{counted(sizes[-1], 'labelled patient')}, the most tried, give {means[sizes[-1]]:.3f}"
        return None, f"{cannot_tell} {goal}: {most}."
    needed = sizes[np.flatnonzero(~near)[-1] + 1]
    return needed, f"About {counted(needed, 'labelled patient')} bring it {goal}, to {means[needed]:.3f} on average."
