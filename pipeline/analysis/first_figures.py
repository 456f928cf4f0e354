"""The figures that a run prints as soon as its classifiers are tested."""

from pipeline.analysis.observations import Observations, by_model
from pipeline.core import wording
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.stats.auroc import auroc

HEADING = "AUROC (95% interval) of each classifier. These figures are final; the other analyses follow."


def announce_aurocs(observed: Observations, synthetic: bool, progress: Progress) -> None:
    """The same as in `metrics`. A sampled cohort waits for the summary, which says how it is weighted."""
    lines = []
    for model, samples in by_model(observed.samples(CLASSIFICATION, "predictions", ["score"])).items():
        if model in observed.parents:
            continue
        for cohort, sample in samples.items():
            if sample.design is None:
                estimate = sample.widened({"auroc": auroc(sample.glaucoma, sample.ranking, sample.patients)})["auroc"]
                lines.append(f"  model {model}, tested on {cohort}: {wording.with_reason(estimate.row())}")
    if lines:
        progress.say(HEADING, "bold")
        progress.remark([*lines, f"  {wording.SYNTHETIC}"] if synthetic else lines)
