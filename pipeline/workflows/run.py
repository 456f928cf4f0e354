"""`run`: from a study file to a published run. `protocol` lists the steps of the study itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.config.profiles import FAST, PROFILES
from pipeline.config.screening import ScreeningSettings
from pipeline.config.settings import Hardware
from pipeline.core.cache import Cache, folder_digest, is_intact, load, store
from pipeline.core.memory import release_freed_memory
from pipeline.core.problems import Findings, InputError, Problem, one_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import ARTIFACTS
from pipeline.datasets.demo import planted
from pipeline.datasets.demo import study as demo
from pipeline.intake.purposes.training import Training
from pipeline.intake.screening import describe_inputs
from pipeline.store.photograph_files import note_photograph_files
from pipeline.store.schema import SPLIT_TABLE
from pipeline.store.tables import timings, warnings
from pipeline.store.writer import draft_run, writing_to
from pipeline.study.earlier_splits import split_table
from pipeline.study.known_inspections import KnownInspections
from pipeline.tables.writing import as_csv
from pipeline.workflows.check import check
from pipeline.workflows.unchanged import memo_of, publish_again, remember, remembered_run


def run(
    training: Training,
    seeds: int | None,
    hardware: Hardware,
    estimate_only: bool,
    screening: ScreeningSettings,
    progress: Progress,
) -> Path | None:
    """Returns the published run's folder, unless only an estimate was asked for."""
    findings = Findings()
    with progress.stage("Inputs"):
        listed = training.read(findings)
        out = training.results_folder(listed)
        cache = Cache(out)
        with writing_to(out):
            known = KnownInspections(cache.place("inspections"))
            study, remedies = check(training, findings, progress, known, listed)
    progress.warn([*findings.warnings, *study.split_notes])
    findings.raise_errors()
    study = study.with_settings(seeds=seeds) if seeds else study
    design = describe_inputs(study, screening, findings, progress)
    with alone_in(out, cache, progress), draft_run(out) as draft:
        known.save()
        note_photograph_files({key: photograph.file for key, photograph in study.photographs.items()}, draft.folder)
        memo = memo_of(study, remedies, design, hardware.device, cache)
        if not estimate_only and (earlier := remembered_run(memo, out)):
            progress.say(f"Nothing has changed since run {earlier.name}, so its results are published again")
            return publish_again(earlier, draft)
        from pipeline.workflows import protocol

        if estimate_only:
            protocol.announce_only(study, remedies, hardware, cache, progress)
            return None
        splits = split_table(study.photographs, study.in_fold().splits, study.folds)
        (draft.folder / SPLIT_TABLE).write_bytes(as_csv(splits, study.file.synthetic))
        design += warnings(*study.split_notes)
        tables, complete = protocol.carry_out(study, remedies, design, hardware, cache, draft, progress)
        release_freed_memory()
        published = draft.publish(tables + timings(progress.stage_seconds))
        if complete:
            remember(memo, published)
        return published


def draw_demo(with_planted_causes: bool, out: Path | None, profile: str | None, progress: Progress) -> Path:
    """Draw a demo study. Returns its study file."""
    name, write = (planted.NAME, planted.write_planted) if with_planted_causes else (demo.NAME, demo.write_demo)
    out, profile = out or ARTIFACTS / name, profile or FAST
    if profile not in PROFILES:
        raise InputError(Problem("--profile", f"there is no profile {profile!r}", f"Use {one_of(list(PROFILES))}"))
    cache = Cache(out)
    folder, memo = (cache.place(kind, name, profile) for kind in ("demo", "demo digests"))
    with alone_in(out, cache, progress):
        if not is_intact(memo) or load(memo) != folder_digest(folder):
            write(folder, profile, progress)
            store(memo, folder_digest(folder))
    return folder / demo.STUDY_FILE


@contextmanager
def alone_in(out: Path, cache: Cache, progress: Progress) -> Iterator[None]:
    with writing_to(out), cache.held(lambda: progress.say(f"Waiting for another run in {out} to end")):
        yield
