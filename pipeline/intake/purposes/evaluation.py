"""The study of `evaluate`: a score table in place of photographs and models."""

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
from pipeline.study.study import Study
from pipeline.study.training_rows import seen_by_outside_models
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
        seen = seen_by_outside_models(study, (use.image_id for use in study.uses if use.given_split == TEST))
        return replace(study, splits=splits, left_out=left_out, seen=seen)
