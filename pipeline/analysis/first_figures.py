"""The figures that a run prints as soon as a classifier is tested."""

from dataclasses import dataclass, field

from pipeline.analysis.observations import Observations
from pipeline.core import wording
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.stats.auroc import auroc
from pipeline.store.tables import Tables


@dataclass
class FirstFigures:
    """Each model's AUROC on each cohort, once, and the same as in `metrics`."""

    design: Tables
    synthetic: bool
    progress: Progress
    _printed: set[tuple[str, str]] = field(default_factory=set)

    def announce(self, scores: Tables) -> None:
        """A sampled cohort waits for the summary, which says how it is weighted."""
        observed = Observations(self.design + scores)
        for (model, cohort), sample in observed.samples(CLASSIFICATION, "predictions", ["score"]).items():
            if (model, cohort) in self._printed or model in observed.parents or sample.design is not None:
                continue
            if self.synthetic and not self._printed:
                self.progress.say(f"  {wording.SYNTHETIC}")
            self._printed.add((model, cohort))
            estimate = sample.widened({"auroc": auroc(sample.glaucoma, sample.ranking, sample.patients)})["auroc"]
            figure = wording.with_reason(estimate.row())
            self.progress.say(f"  AUROC (95% interval) of model {model}, tested on {cohort}: {figure}", "bold")
