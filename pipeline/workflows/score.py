"""`score`: a finished run's models on a new cohort. Nothing is trained, and nothing about a model changes."""

from collections.abc import Collection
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
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import FINDER
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.cropping_probe import probe_cropping
from pipeline.steps.crops import disc_origins
from pipeline.steps.external_scoring import score_in_blocks, scores_table
from pipeline.steps.probes import probe
from pipeline.steps.records import keep_finder
from pipeline.steps.stored_run import (
    COPIED,
    stored_crops,
    stored_models,
    stored_probes,
    stored_tables,
    with_stored_features,
)
from pipeline.store.reader import Run
from pipeline.store.schema import SCORES
from pipeline.store.tables import Tables, meta, timings, warnings
from pipeline.store.writer import draft_run
from pipeline.study.external_cohort import ExternalCohort
from pipeline.study.finders_data import warn_of_finders_data
from pipeline.study.screening import PROBABILITIES, state_screening
from pipeline.tables.writing import as_csv

MOST_LOADED = 12


def score(
    run: Run,
    external: ExternalCohort,
    only: Collection[str],
    by_finder: bool,
    notices: list[Notice],
    out: Path,
    device: str,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path:
    settings, seed = Settings.model_validate_json(run.meta["settings"]), int(run.meta["seed"])
    compute = choose_compute(device, settings.precision)
    context = RunContext(settings, seed, Runtime(compute, MOST_LOADED), NoCache(out), progress)
    models, earlier = stored_models(run, context.runtime, only, by_finder), stored_tables(run)
    about = meta(scored_from=run.meta["run"], **{f"scored_{external.name}_on": compute}) + warnings(*notices)
    about += external.describe(
        bool(models.segmenters), 1 + max((row["copy_set"] for row in earlier["copies"]), default=0)
    )
    findings, ranges = Findings(), dict.fromkeys(run.table("models", task=CLASSIFICATION)["model"], PROBABILITIES)
    if finds := bool(models.cropper and models.cropper.model.name == FINDER):
        warn_of_finders_data(external.photographs, findings)
    about += warnings(*compute.notices, *findings.warnings)
    stated = ScreeningSettings.from_meta(run.meta).overridden_by(external.file.screening)
    about += state_screening(screening, earlier + about, ranges, findings, stated, "the study file")
    findings.raise_errors()
    with draft_run(out) as draft, compute.repeatable():
        draft.carry_over(run.folder, COPIED)
        about += keep_finder(draft) if finds else Tables()
        with progress.stage("Scores"):
            scored = score_in_blocks(context, external, models, draft.add)
        tables = earlier + about + scored.tables
        observed, crops = Observations(tables), stored_crops(run, settings.classification.size) | scored.crops
        with progress.stage("Statistics"):
            statistics = measure(observed, progress)
        with progress.stage("Why"):
            evidence, unseen = Evidence(observed, statistics), external.unseen_by_segmenters(external.photographs)
            probes = probe(context, evidence, models.classifiers, crops, stored_probes(run))
            probes += probe_cropping(
                context, models.classifiers, models.cropper, unseen, external.classifier_trained_on
            )
            causes = explain(evidence, probes, disc_origins(crops))
        with progress.stage("Shift"):
            features, unchanged = with_stored_features(run, scored.features)
            shift = measure_shift(observed, features, settings.shift, seed, progress, context.cache, run.rows("shift"))
        if models.classifiers or models.remedied:
            (draft.folder / SCORES).write_bytes(
                as_csv(scores_table(external, scored), run.synthetic or external.file.synthetic)
            )
        return draft.publish(
            Tables.joined([tables, statistics, probes, causes, shift, unchanged, timings(progress.stage_seconds)])
        )
