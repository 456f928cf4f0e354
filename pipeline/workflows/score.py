"""`score`: a finished run's models on a new cohort. Nothing is trained, and nothing about a model changes."""

from dataclasses import replace
from pathlib import Path

from pipeline.analysis.analyse import analyse
from pipeline.config.screening import ScreeningSettings
from pipeline.core.cache import NoCache
from pipeline.core.problems import Findings, Notice
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, ON_FEATURES, SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.intake.model_files import Wanted, note_model_files, noted_model_files
from pipeline.intake.screening import PROBABILITIES, RATIO_RANGE, UNKNOWN_SCALE, state_screening
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.cropping_probe import probe_cropping
from pipeline.steps.cup_ratio_model import with_ratios_as_scores
from pipeline.steps.external_scoring import Scored, score_in_blocks, scores_table
from pipeline.steps.records import keep_cup_segmenter, keep_finder
from pipeline.steps.stored_run import (
    stored_crops,
    stored_models,
    stored_probes,
    stored_tables,
    with_stored_features,
)
from pipeline.steps.supplied import load_models, require_same, view_warnings, with_segmenters
from pipeline.steps.why import networks_for_analysis
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.photograph_files import note_photograph_files, noted_photograph_files
from pipeline.store.reader import Run
from pipeline.store.schema import COPIED_BY_SCORE, SCORES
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
    with compute.repeatable():  # Their scores of the test patterns must be the run's.
        supplied = load_models(wanted.files, compute, progress)
    models = replace(
        models, supplied=supplied if by_finder else with_segmenters(context.runtime, supplied, models.cropper)
    )
    for model in models.supplied:
        require_same(model, run.description)
    inputs = meta(scored_from=run.description.run, added_cohorts={cohort: str(compute)}) + warnings(*notices)
    inputs += describe_study(study)
    findings, classifiers = Findings(), run.rows("models", task=CLASSIFICATION)
    ranges = {row["model"]: PROBABILITIES if row["probabilities"] else UNKNOWN_SCALE for row in classifiers}
    ratio_alone = run.description.tests_cup_ratio
    ranges = dict(RATIO_RANGE) if ratio_alone else ranges
    inputs += warnings(
        *compute.notices, *([] if models.untuned or ratio_alone else [NO_UNTUNED]), kind=Kind.SHIFT_LIMITED
    )
    stated = run.description.screening.overridden_by(study.file.screening)
    inputs += state_screening(screening, earlier + inputs, ranges, findings, stated, "the study file")
    findings.raise_errors()
    seen_by_segmenters = {image_id for task, _, image_id in study.seen if task == SEGMENTATION}
    unseen = [photograph for photograph in photographs if photograph.id not in seen_by_segmenters]
    with draft_run(out) as draft, compute.repeatable():
        draft.carry_over(run.folder, COPIED_BY_SCORE)
        inputs += keep_finder(draft) if study.crops_by_finder else Tables()
        inputs += Tables() if run.description.cup_masks else keep_cup_segmenter(draft)
        inputs += view_warnings(models.supplied, photographs)
        note_model_files(
            noted_model_files(run.folder) | {model.name: model.path for model in models.supplied}, draft.folder
        )
        files = {photograph.id: photograph.file for photograph in photographs}
        note_photograph_files(noted_photograph_files(run.folder) | files, draft.folder)
        with progress.stage("Scores"):
            scored = score_in_blocks(context, photographs, study.groups, models, draft.add)
        if run.description.cup_masks:
            scored = _without_ratios_of(seen_by_segmenters, scored)
        scored, seen = with_ratios_as_scores(scored) if ratio_alone else (scored, study.seen)
        tables = with_stored_attributes(earlier + inputs, progress) + set_aside(scored.tables, seen)

        def other_probes() -> Tables:
            cropping = probe_cropping(context, models.classifiers, models.cropper, unseen, study.classifier_trained_on)
            return stored_probes(run) + cropping

        crops = stored_crops(run, settings.classification.size) | scored.crops
        networks = networks_for_analysis(
            context, models.classifiers, models.supplied, photographs, crops, scored.features, other_probes
        )
        joined_features, unchanged_spaces = with_stored_features(run, scored.features)
        networks = replace(networks, shift_features=joined_features, known_distances=run.rows("shift"))
        results = analyse(tables, progress, networks) + unchanged_spaces
        results += Tables(local_updates=run.rows("local_updates", change=ON_FEATURES))  # Their features were not kept.
        if scored.tables["predictions"]:
            table = scores_table(photographs, scored, seen)
            (draft.folder / SCORES).write_bytes(as_csv(table, run.synthetic or study.file.synthetic))
        return draft.publish(tables + results + timings(progress.stage_seconds))


def _without_ratios_of(seen_by_segmenters: set[str], scored: Scored) -> Scored:
    """A cup segmenter that the run trained learnt from the same patients as its disc segmenters."""
    kept = Tables(cup_ratios=(row for row in scored.tables["cup_ratios"] if row["image_id"] not in seen_by_segmenters))
    return replace(scored, tables=scored.tables.without("cup_ratios") + kept)
