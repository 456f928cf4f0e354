"""From a study file to a published run. An unchanged study is published again without waking torch."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.cache import Cache, file_digest, load, store
from pipeline.problems import Findings, InputError, Notice, Problem, one_of
from pipeline.profiles import DEFAULT_PROFILE, PROFILES
from pipeline.progress import Progress
from pipeline.remedies.planning import identity
from pipeline.settings import is_weights_file
from pipeline.stages.describe import describe_study
from pipeline.store.reader import Run
from pipeline.store.results import Results
from pipeline.store.schema import DATABASE, TABLES
from pipeline.store.writer import Draft, draft_run, writing_to
from pipeline.study.check import check_study
from pipeline.study.demo import planted
from pipeline.study.demo import study as demo
from pipeline.study.inspection import Inspection
from pipeline.study.study import Study
from pipeline.study.study_file import read_study_file
from pipeline.vocabulary import ARTIFACTS

DRAFTS = "drafts"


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
    out = options.out or ARTIFACTS / read_study_file(path, options.profile, Findings())[0].name
    cache, findings = Cache(out), Findings()
    inspected = cache.place("inspections")
    with progress.stage("Inputs"), writing_to(out):
        known: dict[str, Inspection] = load(inspected) if inspected.is_file() else {}
        study = check_study(path, options.profile, findings, progress, known)
    warn(findings.warnings)
    findings.raise_errors()
    if options.seeds:
        study = study.with_settings(seeds=options.seeds)
    results = Results()
    results.add("warnings", map(vars, findings.warnings))
    describe_study(study, results)
    with _alone_in(out, cache, progress):
        store(inspected, known)
        shutil.rmtree(cache.folder / DRAFTS, ignore_errors=True)
        memo = cache.place("runs", results.rows, _files_of(study), options.device)
        with draft_run(out, within=cache.folder / DRAFTS) as draft:
            earlier = out / load(memo) if memo.exists() and not options.estimate_only else None
            if earlier and (earlier / DATABASE).is_file():
                progress.say(f"Nothing has changed since run {earlier.name}, so its results are published again")
                return _publish_again(earlier, draft)
            from pipeline.stages.run import run_study

            published, whole = run_study(study, results, options, cache, draft, progress)
        if published and whole:
            store(memo, published.name)
        return published


def _drawn_demo(options: Options, progress: Progress) -> Path:
    name, write = (planted.NAME, planted.write_planted) if options.planted else (demo.NAME, demo.write_demo)
    out, profile = options.out or ARTIFACTS / name, options.profile or DEFAULT_PROFILE
    if profile not in PROFILES:
        raise InputError(Problem("--profile", f"there is no profile {profile!r}", f"Use {one_of(list(PROFILES))}"))
    cache = Cache(out)
    file = cache.place("demo", name, profile) / demo.STUDY_FILE
    with _alone_in(out, cache, progress):
        return file if file.exists() else write(file.parent, profile, progress)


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
