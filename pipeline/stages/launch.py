"""From a study file to a published run. An unchanged study is published again without waking torch."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.cache import Cache, file_digest, folder_digest, is_intact, load, store
from pipeline.problems import Findings, InputError, Notice, Problem, one_of
from pipeline.profiles import DEFAULT_PROFILE, PROFILES
from pipeline.progress import Progress
from pipeline.remedies.planning import identity
from pipeline.settings import is_weights_file
from pipeline.spreadsheets import as_csv
from pipeline.stages.describe import describe_study
from pipeline.store.reader import Run
from pipeline.store.results import Results
from pipeline.store.schema import SPLIT_TABLE, TABLES
from pipeline.store.writer import Draft, draft_run, writing_to
from pipeline.study.check import check_study
from pipeline.study.demo import planted
from pipeline.study.demo import study as demo
from pipeline.study.earlier_splits import split_table
from pipeline.study.inspection import Inspection
from pipeline.study.study import Study
from pipeline.study.study_file import default_results_folder
from pipeline.vocabulary import ARTIFACTS


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    profile: str | None = None
    device: str = "auto"
    seeds: int | None = None
    ray: str | None = None
    trials_at_once: int = 1
    estimate_only: bool = False
    planted: bool = False


def launch(
    path: Path | None, options: Options, progress: Progress, warn: Callable[[list[Notice]], None]
) -> Path | None:
    """Returns the published run's folder, unless only an estimate was asked for. With no path, runs the demo."""
    path = path or _drawn_demo(options, progress)
    out = options.out or default_results_folder(path, options.profile)
    cache, findings = Cache(out), Findings()
    inspected = cache.place("inspections")
    with progress.stage("Inputs"), writing_to(out):
        known: dict[str, Inspection] = load(inspected) if is_intact(inspected) else {}
        study = check_study(path, options.profile, findings, progress, known, out)
    warn([*findings.warnings, *study.split_notes])
    findings.raise_errors()
    if options.seeds:
        study = study.with_settings(seeds=options.seeds)
    results = Results()
    results.add("warnings", map(vars, findings.warnings))
    describe_study(study, results)
    with _alone_in(out, cache, progress):
        store(inspected, known)
        memo = cache.place("runs", results.rows, _files_of(study), options.device)
        with draft_run(out) as draft:
            if not options.estimate_only and (earlier := _intact_run(memo, out)):
                progress.say(f"Nothing has changed since run {earlier.name}, so its results are published again")
                return _publish_again(earlier, draft)
            from pipeline.stages.run import run_study

            results.add("warnings", map(vars, study.split_notes))
            splits = as_csv(split_table(study.photographs, study.splits), study.file.synthetic)
            (draft.folder / SPLIT_TABLE).write_bytes(splits)
            published, whole = run_study(study, results, options, cache, draft, progress)
        if published and whole:
            store(memo, (published.name, folder_digest(published)))
        return published


def _intact_run(memo: Path, out: Path) -> Path | None:
    if not is_intact(memo):
        return None
    name, content = load(memo)
    return out / name if folder_digest(out / name) == content else None


def _drawn_demo(options: Options, progress: Progress) -> Path:
    name, write = (planted.NAME, planted.write_planted) if options.planted else (demo.NAME, demo.write_demo)
    out, profile = options.out or ARTIFACTS / name, options.profile or DEFAULT_PROFILE
    if profile not in PROFILES:
        raise InputError(Problem("--profile", f"there is no profile {profile!r}", f"Use {one_of(list(PROFILES))}"))
    cache = Cache(out)
    folder, memo = (cache.place(kind, name, profile) for kind in ("demo", "demo digests"))
    with _alone_in(out, cache, progress):
        if not is_intact(memo) or load(memo) != folder_digest(folder):
            write(folder, profile, progress)
            store(memo, folder_digest(folder))
    return folder / demo.STUDY_FILE


@contextmanager
def _alone_in(out: Path, cache: Cache, progress: Progress) -> Iterator[None]:
    with writing_to(out), cache.held(lambda: progress.say(f"Waiting for another run in {out} to end")):
        yield


def _files_of(study: Study) -> object:
    names = [*study.settings.weights.model_dump().values()]
    names += [value for options in study.settings.remedy.values() for value in options.values()]
    files = [study.path.parent / name for name in names if isinstance(name, str) and is_weights_file(name)]
    weights = [file.is_file() and file_digest(file) for file in files]
    code = [identity(part) for parts in study.remedies.values() for part in parts]
    return [each.digest for each in study.photographs.values()], weights, code


def _publish_again(earlier: Path, draft: Draft) -> Path:
    results = Results()
    with closing(Run(earlier)) as run:
        results.note(**run.meta | {"same_as": earlier.name})
    draft.carry_over(earlier, TABLES.keys() - {"meta"})
    return draft.publish(results)
