"""`score`: a finished run's models on a new cohort. Nothing is trained, and nothing about a model changes."""

from pathlib import Path

from pipeline.analysis.metrics import measure
from pipeline.analysis.observations import Observations
from pipeline.analysis.shift import measure_shift
from pipeline.analysis.why.evidence import Evidence
from pipeline.analysis.why.explain import explain
from pipeline.config.screening import ScreeningSettings
from pipeline.config.settings import Settings
from pipeline.core.cache import NoCache
from pipeline.core.problems import Findings, Notice
from pipeline.core.progress import Progress
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.cropping_probe import probe_cropping
from pipeline.steps.crops import disc_origins
from pipeline.steps.external_scoring import score_in_blocks, scores_table
from pipeline.steps.probes import probe
from pipeline.steps.stored_run import (
    COPIED,
    stored_cropping_probes,
    stored_crops,
    stored_models,
    stored_tables,
    with_stored_features,
)
from pipeline.store.reader import Run
from pipeline.store.schema import SCORES
from pipeline.store.tables import Tables, meta, timings, warnings
from pipeline.store.writer import draft_run
from pipeline.study.external_cohort import ExternalCohort
from pipeline.study.screening import PROBABILITIES, state_screening
from pipeline.tables.writing import as_csv

MOST_LOADED = 12


def score(
    run: Run,
    external: ExternalCohort,
    notices: list[Notice],
    out: Path,
    device: str,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path:
    settings, seed = Settings.model_validate_json(run.meta["settings"]), int(run.meta["seed"])
    compute = choose_compute(device, settings.precision)
    context = RunContext(settings, seed, Runtime(compute, MOST_LOADED), NoCache(out), progress)
    models, earlier = stored_models(run, context.runtime), stored_tables(run)
    about = meta(scored_from=run.meta["run"], **{f"scored_{external.name}_on": compute}) + warnings(*notices)
    about += external.describe(
        bool(models.segmenters), 1 + max((row["copy_set"] for row in earlier["copies"]), default=0)
    )
    findings, ranges = Findings(), dict.fromkeys(models.classifiers | models.remedied, PROBABILITIES)
    stated = ScreeningSettings.from_meta(run.meta).overridden_by(external.file.screening)
    about += state_screening(screening, earlier + about, ranges, findings, stated, "the study file")
    findings.raise_errors()
    with draft_run(out) as draft, compute.repeatable():
        draft.carry_over(run.folder, COPIED)
        with progress.stage("Scores"):
            scored = score_in_blocks(context, external, models, draft.add)
        tables = earlier + about + scored.tables
        observed, crops = Observations(tables), stored_crops(run, settings.classification.size) | scored.crops
        with progress.stage("Statistics"):
            statistics = measure(observed, progress)
        with progress.stage("Why"):
            evidence, unseen = Evidence(observed, statistics), external.unseen_by_segmenters(external.photographs)
            probes = stored_cropping_probes(run) + probe(context, evidence, models.classifiers, crops)
            probes += probe_cropping(
                context, models.classifiers, models.cropper, unseen, external.classifier_trained_on
            )
            causes = explain(evidence, probes, disc_origins(crops))
        with progress.stage("Shift"):
            features = with_stored_features(run, scored.features)
            shift = measure_shift(observed, features, settings.shift, seed, progress, context.cache)
        if models.classifiers:
            (draft.folder / SCORES).write_bytes(
                as_csv(scores_table(external, scored), run.synthetic or external.file.synthetic)
            )
        return draft.publish(
            Tables.joined([tables, statistics, probes, causes, shift, timings(progress.stage_seconds)])
        )
