"""`evaluate`: the statistics alone, for models trained elsewhere."""

from collections.abc import Collection
from pathlib import Path

from pipeline.analysis.metrics import measure
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence
from pipeline.analysis.why.explain import explain
from pipeline.config.screening import ScreeningSettings
from pipeline.config.study_file import Terms
from pipeline.core.collection import without_cycle_collection
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.predictions import read_predictions
from pipeline.intake.screening import state_screening
from pipeline.intake.supplied_models import describe_supplied, score_ranges
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.description import EVALUATE, NONE
from pipeline.store.tables import Tables, meta, warnings
from pipeline.store.writer import draft_run
from pipeline.study.describing import STATISTICS_LIBRARIES, versions
from pipeline.tables.sheets import TableSource


def evaluate(
    table: TableSource,
    readings: TableSource | None,
    terms: Terms,
    out: Path,
    labels_from_readers: Collection[str],
    synthetic: bool,
    trust_scores: bool,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path:
    """`labels_from_readers` names the cohorts whose labels are their readers' majority. Returns the run's folder."""
    about = meta(study=out.resolve().name, profile=EVALUATE, seed=None, device=NONE, weights=NONE, settings_json="{}")
    about += meta(synthetic=bool(synthetic), versions=versions(STATISTICS_LIBRARIES))
    tables = about + _read(table, readings, terms, labels_from_readers, trust_scores, screening, progress)
    with draft_run(out) as draft:
        observed = Observations(tables)
        statistics = measure(observed, progress)
        causes = explain(Evidence(observed, statistics))
        return draft.publish(tables + statistics + causes)


@without_cycle_collection()
def _read(
    table: TableSource,
    readings: TableSource | None,
    terms: Terms,
    labels_from_readers: Collection[str],
    trust_scores: bool,
    screening: ScreeningSettings,
    progress: Progress,
) -> Tables:
    findings = Findings()
    supplied = read_predictions(table, readings, labels_from_readers, terms, findings, trust_scores)
    findings.raise_errors()
    progress.remark(findings.remarks)
    design = describe_supplied(supplied, labels_from_readers, findings)
    design += state_screening(screening, design, score_ranges(supplied), findings)
    findings.raise_errors()
    return warnings(*findings.warnings) + with_stored_attributes(design, progress)
