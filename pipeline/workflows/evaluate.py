"""`evaluate`: the statistics alone, for models trained elsewhere."""

from pathlib import Path

from pipeline.analysis.analyse import analyse
from pipeline.config.screening import ScreeningSettings
from pipeline.core.collection import without_cycle_collection
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.checked_study import read_study
from pipeline.intake.purposes.evaluation import Evaluation
from pipeline.intake.screening import describe_inputs
from pipeline.store.tables import Tables
from pipeline.store.writer import draft_run


def evaluate(evaluation: Evaluation, screening: ScreeningSettings, progress: Progress) -> Path:
    """Returns the run's folder."""
    tables = _inputs(evaluation, screening, progress)
    with draft_run(evaluation.out) as draft:
        return draft.publish(tables + analyse(tables, progress))


@without_cycle_collection()
def _inputs(evaluation: Evaluation, screening: ScreeningSettings, progress: Progress) -> Tables:
    """Only the tables outlive this function, since a large study takes as much memory again."""
    findings = Findings()
    study = read_study(evaluation, findings, progress)
    findings.raise_errors()
    return describe_inputs(study, screening, findings, progress)
