"""`validate`: models that the user already has, on the user's photographs. Nothing is trained."""

from pathlib import Path

from pipeline.analysis.local_updates import refit_last_layers
from pipeline.analysis.metrics import measure
from pipeline.analysis.observations import Observations
from pipeline.analysis.shift import measure_shift
from pipeline.analysis.why.evidence import Evidence
from pipeline.config.screening import ScreeningSettings
from pipeline.core.cache import Cache, is_intact, load, store
from pipeline.core.problems import Findings, InputError
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.intake.checked_study import read_study
from pipeline.intake.model_files import note_model_files
from pipeline.intake.purposes.validation import Validation
from pipeline.intake.screening import score_ranges, state_screening
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.steps.context import RunContext
from pipeline.steps.external_scoring import score_in_blocks, scores_table
from pipeline.steps.pretrained import fetch_weights
from pipeline.steps.records import SEGMENTER_WEIGHTS, keep_finder
from pipeline.steps.segmentation import Cropper
from pipeline.steps.stored_run import StoredModels
from pipeline.steps.supplied import check_references, cropper_of, describe_supplied_models, load_models, with_segmenters
from pipeline.steps.why import find_causes
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.description import NONE
from pipeline.store.photograph_files import note_photograph_files
from pipeline.store.schema import SCORES, UNTUNED_WEIGHTS
from pipeline.store.tables import Tables, meta, timings, warnings
from pipeline.store.writer import Draft, draft_run
from pipeline.study.describing import describe_study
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
    about = state_screening(
        screening, describe_study(study), score_ranges(study), findings, study.screening, "the study file"
    )
    findings.raise_errors()
    compute = choose_compute(device, "float32")  # Its makers' scores must come out.
    context = RunContext(study.settings, study.file.seed, Runtime(compute, MOST_LOADED), cache, progress)
    with progress.stage("Models"), compute.repeatable():
        supplied = load_models(study.model_files, compute, progress)
        cropper = cropper_of(context.runtime, supplied)
        supplied = with_segmenters(context.runtime, supplied, cropper)
    with alone_in(out, cache, progress), draft_run(out) as draft, compute.repeatable():
        with progress.stage("Inputs"):
            about += check_references(context, supplied, study.photographs.values())
            known = load(cache.place("inspections")) if is_intact(cache.place("inspections")) else {}
            study = read_study(validation, findings, progress, known, listed=study)
            findings.raise_errors()
            store(cache.place("inspections"), known)
        progress.warn([*findings.warnings, *compute.notices])
        untuned, of_weights = _untuned(study, cache, draft)
        about += describe_study(study) + warnings(*findings.warnings) + of_weights + _kept(cropper, draft)
        note_model_files({each.name: each.path for each in supplied}, draft.folder)
        photographs = study.readable_photographs
        note_photograph_files({photograph.id: photograph.file for photograph in photographs}, draft.folder)
        with progress.stage("Scores"):
            models = StoredModels({}, {}, {}, cropper, None, untuned, supplied)
            scored = score_in_blocks(context, photographs, study.groups, (), models, draft.add)
        tables = (
            with_stored_attributes(about, progress)
            + set_aside(scored.tables, study.seen)
            + describe_supplied_models(supplied, scored.tables, photographs)
        )
        observed = Observations(tables := tables + meta(device=str(compute.device), precision=compute.precision))
        with progress.stage("Statistics"):
            statistics = measure(observed, progress) + refit_last_layers(observed, scored.features)
        with progress.stage("Stress test and Why"):
            why = find_causes(
                context, Evidence(observed, statistics), {}, supplied, photographs, scored.crops, Tables()
            )
        with progress.stage("Shift"):
            shift = measure_shift(observed, scored.features, study.settings.shift, study.file.seed, progress, cache)
        (draft.folder / SCORES).write_bytes(as_csv(scores_table(photographs, scored, study.seen), study.file.synthetic))
        return draft.publish(Tables.joined([tables, statistics, why, shift, timings(progress.stage_seconds)]))


def _kept(cropper: Cropper, draft: Draft) -> Tables:
    if cropper.model.weights == built_in_finder(cropper.model.runtime).weights:
        return keep_finder(draft)
    (draft.folder / SEGMENTER_WEIGHTS).parent.mkdir(exist_ok=True)
    (draft.folder / SEGMENTER_WEIGHTS).write_bytes(cropper.model.weights.read_bytes())
    return meta(segmenter=cropper.model.name)


def _untuned(study: Study, cache: Cache, draft: Draft) -> tuple[Path | None, Tables]:
    """A pretrained network to measure shift in, where there are two cohorts or sources to tell apart."""
    if len({each.source for each in study.photographs.values()}) < 2 > len(study.cohorts(CLASSIFICATION)):
        return None, meta(weights=NONE)
    try:
        starts = fetch_weights(study, {}, cache)
    except InputError:
        note = "The network that measures shift could not be downloaded, so shift is only in the models' own features."
        return None, meta(weights=NONE) + warnings(note)
    draft.add_files({UNTUNED_WEIGHTS: starts.classifier})
    return starts.classifier, starts.tables
