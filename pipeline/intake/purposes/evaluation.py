"""The study of `evaluate`: a score table in place of photographs and models."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.config.study_file import Terms
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import TEST
from pipeline.intake.checked_study import Purpose
from pipeline.intake.predictions import read_predictions
from pipeline.store.description import EVALUATE
from pipeline.study.seen_in_training import Seen, seen_by_classifiers
from pipeline.study.study import Study
from pipeline.tables.sheets import TableSource


@dataclass(frozen=True)
class Evaluation(Purpose):
    table: TableSource
    readings: TableSource | None
    terms: Terms
    out: Path
    labels_from_readers: Collection[str]  # the cohorts whose labels are their readers' majority
    synthetic: bool
    trust_scores: bool
    opens_photographs = False

    def read(self, findings: Findings) -> Study:
        study = read_predictions(
            self.table, self.readings, self.labels_from_readers, self.terms, findings, self.trust_scores
        )
        findings.raise_errors()
        synthetic = bool(self.synthetic) or study.file.synthetic
        description = {"name": self.out.resolve().name, "profile": EVALUATE, "synthetic": synthetic}
        return replace(study, file=study.file.model_copy(update=description))

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        """Each photograph keeps the split that the table gives it."""
        left_out = {use: reason for use in study.uses if (reason := study.photographs[use.image_id].why_left_out)}
        splits = {use: use.given_split or TEST for use in study.uses if use not in left_out}
        return replace(study, splits=splits, left_out=left_out, seen=_seen(study))


def _seen(study: Study) -> Seen:
    """A model learnt from the rows marked train or validation in its training cohorts, or in all if it names none."""
    assert study.scores
    scores, marked = study.scores, [use for use in study.uses if use.given_split != TEST]
    folds_of_patient = defaultdict(set)
    for image_id, fold in scores.folds.items():
        folds_of_patient[study.groups[image_id]].add(fold)
    # A patient who is tested in one fold was trained on in their other.
    across_folds = [image_id for image_id in scores.folds if len(folds_of_patient[study.groups[image_id]]) > 1]
    learnt_from = {}
    for model, cohorts in scores.trained_on.items():
        if cohorts:
            learnt = [use.image_id for use in marked if use.cohort in cohorts]
            learnt += [image_id for image_id in across_folds if study.photographs[image_id].cohort in cohorts]
        else:
            scored, names_none = scores.by_model[model], model not in scores.with_trained_on
            learnt = [use.image_id for use in marked if use.image_id in scored or names_none] + across_folds
        learnt_from[model] = learnt
    for model, image_id in scores.marked_seen:
        learnt_from[model].append(image_id)
    if not any(learnt_from.values()):
        return set()
    return seen_by_classifiers(
        learnt_from, {use.image_id for use in study.uses if use.given_split == TEST}, study.groups
    )
