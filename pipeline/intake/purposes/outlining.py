"""The study of `discs`: photographs to outline, with no splits."""

from dataclasses import dataclass, replace

from pipeline.config.settings import Settings
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.checked_study import Purpose
from pipeline.intake.data import Data, read_data
from pipeline.study.study import Study


@dataclass(frozen=True)
class Outlining(Purpose):
    data: Data
    opens_photographs = False  # The command decodes each only once, as it outlines it.

    def read(self, findings: Findings) -> Study:
        study = read_data(self.data, findings)
        cohorts = {name: cohort.model_copy(update={"test_only": True}) for name, cohort in study.file.cohorts.items()}
        return replace(study, file=study.file.model_copy(update={"cohorts": cohorts}), settings=Settings())

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        findings.raise_errors()
        return study
