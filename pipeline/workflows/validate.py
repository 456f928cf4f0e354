"""`validate`: models that the user already has, or else the cup-to-disc ratio, on the user's photographs."""

from pathlib import Path

from pipeline.analysis.analyse import analyse
from pipeline.config.screening import ScreeningSettings
from pipeline.core.cache import Cache
from pipeline.core.problems import Findings, InputError
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Kind
from pipeline.intake.checked_study import read_study
from pipeline.intake.model_files import note_model_files
from pipeline.intake.purposes.validation import Validation
from pipeline.intake.screening import RATIO_RANGE, score_ranges, state_screening
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.cup_ratio_model import describe_ratio_model, with_ratios_as_scores
from pipeline.steps.cups import built_in_cups
from pipeline.steps.external_scoring import score_in_blocks, scores_table
from pipeline.steps.pretrained import fetch_weights
from pipeline.steps.records import SEGMENTER_WEIGHTS, keep_cup_segmenter, keep_finder
from pipeline.steps.segmentation import Cropper
from pipeline.steps.stored_run import StoredModels
from pipeline.steps.supplied import check_references, cropper_of, describe_supplied_models, load_models, with_segmenters
from pipeline.steps.why import networks_for_analysis
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.description import NONE
from pipeline.store.photograph_files import note_photograph_files
from pipeline.store.schema import SCORES, UNTUNED_WEIGHTS
from pipeline.store.tables import Tables, meta, timings, warnings
from pipeline.store.writer import Draft, draft_run
from pipeline.study.describing import describe_study
from pipeline.study.known_inspections import KnownInspections
from pipeline.study.seen_in_training import set_aside
from pipeline.study.study import Study
from pipeline.tables.writing import as_csv
from pipeline.workflows.run import alone_in

MOST_LOADED = 3


def validate(
    validation: Validation,
    study: Study,
    findings: Findings,
    device: str,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path:
    """`study` and `findings` are from `validation.read`: models are tried before photographs are opened.

    Returns the run's folder.
    """
    out, cache = validation.out, Cache(validation.out)
    ranges = score_ranges(study) if study.model_files else RATIO_RANGE
    inputs = state_screening(screening, describe_study(study), ranges, findings, study.screening, "the study file")
    findings.raise_errors()
    compute = choose_compute(device, "float32")  # Its developer's scores must come out.
    context = RunContext(study.settings, study.file.seed, Runtime(compute, MOST_LOADED), cache, progress)
    with progress.stage("Models"), compute.repeatable():
        supplied = load_models(study.model_files, compute, progress)
        cropper = cropper_of(context.runtime, supplied)
        supplied = with_segmenters(context.runtime, supplied, cropper)
    with alone_in(out, cache, progress), draft_run(out) as draft, compute.repeatable():
        with progress.stage("Inputs"):
            inputs += check_references(context, supplied, study.photographs.values())
            known = KnownInspections(cache.place("inspections"), save_as_made=True)
            study = read_study(validation, findings, progress, known, listed=study)
            known.save()
            findings.raise_errors()
        progress.warn([*findings.warnings, *compute.notices])
        untuned, weights_tables = _untuned(study, cache, draft)
        inputs += describe_study(study) + warnings(*findings.warnings) + weights_tables + _keep_cropper(cropper, draft)
        inputs += keep_cup_segmenter(draft)
        note_model_files({model.name: model.path for model in supplied}, draft.folder)
        photographs = study.readable_photographs
        note_photograph_files({photograph.id: photograph.file for photograph in photographs}, draft.folder)
        with progress.stage("Scores"):
            models = StoredModels({}, {}, {}, cropper, built_in_cups(compute), untuned, supplied)
            scored = score_in_blocks(context, photographs, study.groups, models, draft.add)
        scored, seen = (scored, study.seen) if supplied else with_ratios_as_scores(scored)
        tables = with_stored_attributes(inputs, progress) + set_aside(scored.tables, seen)
        tables += describe_supplied_models(supplied, scored.tables, photographs) if supplied else describe_ratio_model()
        tables += meta(device=str(compute.device), precision=compute.precision)
        networks = networks_for_analysis(context, {}, supplied, photographs, scored.crops, scored.features)
        results = analyse(tables, progress, networks)
        (draft.folder / SCORES).write_bytes(as_csv(scores_table(photographs, scored, seen), study.file.synthetic))
        return draft.publish(tables + results + timings(progress.stage_seconds))


def _keep_cropper(cropper: Cropper, draft: Draft) -> Tables:
    if cropper.model.weights == built_in_finder(cropper.model.runtime).weights:
        return keep_finder(draft)
    (draft.folder / SEGMENTER_WEIGHTS).parent.mkdir(exist_ok=True)
    (draft.folder / SEGMENTER_WEIGHTS).write_bytes(cropper.model.weights.read_bytes())
    return meta(segmenter=cropper.model.name)


def _untuned(study: Study, cache: Cache, draft: Draft) -> tuple[Path | None, Tables]:
    """A pretrained network to measure shift in, where there are two cohorts or sources to tell apart.

    Testing the cup-to-disc ratio alone downloads nothing.
    """
    sources = {photograph.source for photograph in study.photographs.values()}
    if not study.model_files or (len(sources) < 2 and len(study.cohorts(CLASSIFICATION)) < 2):
        return None, meta(weights=NONE)
    try:
        starts = fetch_weights(study, {}, cache)
    except InputError:
        note = "The network that measures shift could not be downloaded, so shift is only in the models' own features."
        return None, meta(weights=NONE) + warnings(note, kind=Kind.SHIFT_LIMITED)
    draft.add_files({UNTUNED_WEIGHTS: starts.classifier})
    return starts.classifier, starts.tables
