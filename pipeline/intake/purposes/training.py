"""The study of `check` and `run`, whose photographs are split for training."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pipeline.config.profiles import keys_of_training
from pipeline.core.problems import Findings, some_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import ARTIFACTS, SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.intake.checked_study import Purpose
from pipeline.intake.data import Data, read_data, with_model_files
from pipeline.study.earlier_splits import EarlierSplits, add_runs, add_table
from pipeline.study.folds import with_folds
from pipeline.study.photographs import Photograph, Use
from pipeline.study.sampling import UNSAMPLED, unsampled
from pipeline.study.splits import assign_splits, report_kept_splits
from pipeline.study.study import Study
from pipeline.tables.paths import Locator


@dataclass(frozen=True)
class Training(Purpose):
    data: Data
    out: Path | None = None
    profile: str | None = None
    folds: int | None = None

    def results_folder(self, study: Study) -> Path:
        """The folder of the study's runs, whose splits its patients keep."""
        return self.out or ARTIFACTS / study.file.name

    def read(self, findings: Findings) -> Study:
        study = read_data(self.data, findings, trains=True, profile=self.profile)
        if idle := keys_of_training(study.settings, study.file.settings):
            fix = 'To train the whole network, set profile = "quick".'
            findings.warn(
                f"The pretrained network is not trained further, so nothing reads {some_of(idle)}. {fix}",
                kind=Kind.SETTING_UNUSED,
            )
        return with_model_files(study.with_settings(folds=self.folds) if self.folds else study, findings)

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        file, photographs, groups, settings = study.file, study.photographs, study.groups, study.settings
        earlier, notes, errors_before = EarlierSplits(), Findings(), len(findings.errors)
        if file.splits:
            with findings.collecting():
                add_table(earlier, Locator(findings).locate(study.path.parent, file.splits), findings)
        else:
            add_runs(earlier, self.results_folder(study), file.seed, settings, notes)
        complete = study.complete and len(findings.errors) == errors_before
        test_only = [name for name, cohort in file.cohorts.items() if cohort.test_only]
        reasons = {use: _why_unusable(use, photographs[use.image_id], use.cohort in test_only) for use in study.uses}
        left_out = {use: reason for use, reason in reasons.items() if reason}
        to_sample = [use for use in study.uses if use not in left_out and use.cohort not in test_only]
        left_out |= dict.fromkeys(unsampled(to_sample, photographs, groups, settings, file.seed, findings), UNSAMPLED)
        usable = [use for use in study.uses if use not in left_out]
        split = partial(assign_splits, usable, photographs, groups, test_only, settings, file.seed)
        study = replace(study, splits=split(findings, earlier), left_out=left_out, complete=complete)
        if complete:
            study = with_folds(study, findings)
            if file.splits and not any(earlier.of(use, photographs[use.image_id]) for use in usable):
                what = "it names no photograph of this study"
                findings.error(file.splits, what, "Use the splits.csv of one of its runs")
            report_kept_splits(study, earlier, split(Findings()), notes)
        return replace(study, split_notes=notes.warnings)


def _why_unusable(use: Use, photograph: Photograph, test_only: bool) -> str | None:
    """A test-only cohort keeps its photographs with no label: their scores show who was graded and who was not."""
    if use.task == SEGMENTATION and photograph.readable:
        if photograph.model_labelled_mask:  # An IoU against it would show only agreement with the disc finder.
            return "a model-labelled disc_mask (empty its mask_origin once an expert has checked it)"
        return None if photograph.disc_mask else "no disc_mask"
    return photograph.why_left_out or (None if photograph.label or test_only else "no label")
