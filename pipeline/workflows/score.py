"""`score`: a finished run's models on a new cohort. Nothing is trained, and nothing about a model changes."""

from dataclasses import replace
from pathlib import Path

from pipeline.analysis.local_updates import refit_last_layers
from pipeline.analysis.metrics import measure
from pipeline.analysis.observations import Observations
from pipeline.analysis.shift import measure_shift
from pipeline.analysis.why.evidence import Evidence
from pipeline.config.screening import ScreeningSettings
from pipeline.core.cache import NoCache
from pipeline.core.problems import Findings, Notice
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.intake.model_files import Wanted, note_model_files, noted_model_files
from pipeline.intake.screening import PROBABILITIES, UNKNOWN_SCALE, state_screening
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.cropping_probe import probe_cropping
from pipeline.steps.external_scoring import score_in_blocks, scores_table
from pipeline.steps.records import keep_finder
from pipeline.steps.stored_run import (
    COPIED,
    stored_crops,
    stored_models,
    stored_probes,
    stored_tables,
    with_stored_features,
)
from pipeline.steps.supplied import load_models, require_same, view_warnings, with_segmenters
from pipeline.steps.why import find_causes
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.photograph_files import note_photograph_files, noted_photograph_files
from pipeline.store.reader import Run
from pipeline.store.schema import SCORES
from pipeline.store.tables import Tables, meta, timings, warnings
from pipeline.store.writer import draft_run
from pipeline.study.describing import describe_study
from pipeline.study.seen_in_training import set_aside
from pipeline.study.study import Study
from pipeline.tables.writing import as_csv

MOST_LOADED = 12
NO_UNTUNED = "The run holds no untuned weights, so shift is measured only in its classifiers' features."


def score(
    run: Run,
    study: Study,
    wanted: Wanted,
    by_finder: bool,
    notices: list[Notice],
    out: Path,
    device: str,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path:
    settings, seed, photographs = study.settings, study.file.seed, study.readable_photographs
    (cohort,), compute = study.file.cohorts, choose_compute(device, settings.precision)
    context = RunContext(settings, seed, Runtime(compute, MOST_LOADED), NoCache(out), progress)
    models, earlier = stored_models(run, context.runtime, wanted.names, by_finder), stored_tables(run)
    supplied = load_models(wanted.files, compute, progress)
    models = replace(
        models, supplied=supplied if by_finder else with_segmenters(context.runtime, supplied, models.cropper)
    )
    for model in models.supplied:
        require_same(model, run.meta)
    about = meta(scored_from=run.description.run, added_cohorts={cohort: str(compute)}) + warnings(*notices)
    about += describe_study(study)
    findings, classifiers = Findings(), run.rows("models", task=CLASSIFICATION)
    ranges = {row["model"]: PROBABILITIES if row["probabilities"] else UNKNOWN_SCALE for row in classifiers}
    about += warnings(*compute.notices, *([] if models.untuned else [NO_UNTUNED]))
    stated = run.description.screening.overridden_by(study.file.screening)
    about += state_screening(screening, earlier + about, ranges, findings, stated, "the study file")
    findings.raise_errors()
    seen_by_segmenters = {image_id for task, _, image_id in study.seen if task == SEGMENTATION}
    unseen = [photograph for photograph in photographs if photograph.id not in seen_by_segmenters]
    with draft_run(out) as draft, compute.repeatable():
        draft.carry_over(run.folder, COPIED)
        about += keep_finder(draft) if study.crops_by_finder else Tables()
        about += view_warnings(models.supplied, photographs)
        note_model_files(
            noted_model_files(run.folder) | {each.name: each.path for each in models.supplied}, draft.folder
        )
        files = {photograph.id: photograph.file for photograph in photographs}
        note_photograph_files(noted_photograph_files(run.folder) | files, draft.folder)
        with progress.stage("Scores"):
            scored = score_in_blocks(
                context, photographs, study.groups, {each.id for each in unseen}, models, draft.add
            )
        tables = with_stored_attributes(earlier + about, progress) + set_aside(scored.tables, study.seen)
        observed, crops = Observations(tables), stored_crops(run, settings.classification.size) | scored.crops
        with progress.stage("Statistics"):
            statistics = measure(observed, progress) + refit_last_layers(observed, scored.features)
            statistics += Tables(local_updates=run.rows("local_updates", metric="auroc"))
        with progress.stage("Why"):
            probes = stored_probes(run)
            probes += probe_cropping(context, models.classifiers, models.cropper, unseen, study.classifier_trained_on)
            evidence = Evidence(observed, statistics)
            why = find_causes(context, evidence, models.classifiers, models.supplied, photographs, crops, probes)
        with progress.stage("Shift"):
            features, unchanged = with_stored_features(run, scored.features)
            shift = measure_shift(observed, features, settings.shift, seed, progress, context.cache, run.rows("shift"))
        if scored.tables["predictions"]:
            table = scores_table(photographs, scored, study.seen)
            (draft.folder / SCORES).write_bytes(as_csv(table, run.synthetic or study.file.synthetic))
        return draft.publish(
            Tables.joined([tables, statistics, why, shift, unchanged, timings(progress.stage_seconds)])
        )
