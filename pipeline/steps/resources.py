"""How long a study will take, and how much memory, from a few measured steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from socket import gethostname

from pipeline.config.settings import Recipe
from pipeline.core.cache import Cache
from pipeline.core.problems import counted
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS, TEST, TRAIN, VALIDATION
from pipeline.learning.compute import too_little_memory
from pipeline.learning.cost import Cost, measure_cost, measured_batch, memory_available
from pipeline.learning.procedures import procedure_of
from pipeline.learning.search import draw_recipes, rungs
from pipeline.learning.workers import Workers
from pipeline.remedies.planning import Remedies
from pipeline.steps.remedy_plans import parent_plans, planned
from pipeline.study.study import Study

LONG_RUN_STEPS = 500
PASSES_TO_CROP, PASSES_TO_OUTLINE = 5, 8
PROBE_PASSES = 3
TESTING_SHARE = 0.25  # of a training step's time, for the same pictures


@dataclass(frozen=True)
class Job:
    """One model's training."""

    task: str
    name: str  # that its trials are drawn by
    recipe: Recipe
    cohorts: Sequence[str]
    seeds: int = 1


@dataclass(frozen=True)
class Resources:
    trainings: int
    least_seconds: float
    most_seconds: float
    memory: int


def announce_resources(
    study: Study, remedies: Remedies, workers: Workers, cache: Cache, always: bool, check_memory: bool
) -> None:
    study, jobs = study.in_fold(), jobs_of(study, remedies)
    if always or is_long(study, jobs):
        workers.progress.say(in_words(estimate(study, remedies, jobs, workers, cache, check_memory), workers))


def jobs_of(study: Study, remedies: Remedies) -> list[Job]:
    jobs = [
        Job(task, name, getattr(study.settings, task), cohorts, study.settings.seeds)
        for task in TASKS
        for name, cohorts in study.models(task).items()
        if task == SEGMENTATION or not study.settings.classification.frozen
    ]
    parents = parent_plans(study)
    retrained = (
        remedy_plan
        for remedy_plan in planned(study, remedies)
        if remedy_plan.plan != parents[remedy_plan.parent] and not remedy_plan.plan.recipe.frozen
    )
    jobs += [
        Job(CLASSIFICATION, remedy_plan.name, remedy_plan.plan.recipe, remedy_plan.plan.cohorts)
        for remedy_plan in retrained
    ]
    in_later_folds = [replace(job, seeds=1) for job in jobs if job.task == CLASSIFICATION]
    return jobs + in_later_folds * (len(study.fold_numbers) - 1)


def is_long(study: Study, jobs: Sequence[Job]) -> bool:
    return (
        sum(procedure_of(recipe).steps(_count(study, job, TRAIN)) for job in jobs for recipe in _draws(study, job))
        >= LONG_RUN_STEPS
    )


def estimate(
    study: Study, remedies: Remedies, jobs: Sequence[Job], workers: Workers, cache: Cache, check_memory: bool
) -> Resources:
    """The resources needed with nothing cached. Statistics, t-SNE and distances are not counted."""
    compute = workers.compute

    def cost(recipe: Recipe) -> Cost:
        batch = measured_batch(recipe, compute)
        shape = recipe.model_dump(include={"size", "output_stride", "atrous_rates", "backbone", "procedure", "network"})
        return cache.keep(
            "costs", (shape, batch, str(compute), gethostname()), partial(measure_cost, recipe, batch, compute)
        )

    least = most = 0.0
    memory = 0
    for job in jobs:
        train, validation = _count(study, job, TRAIN), _count(study, job, VALIDATION)
        for recipe in _draws(study, job):
            measured = cost(recipe)
            needed = measured.memory(min(recipe.at_once, train) if procedure_of(recipe).by_epochs else recipe.at_once)
            if check_memory and needed > (available := memory_available(compute)):
                what = f"training needs {needed / 1e9:.0f} GB of the {available / 1e9:.0f} GB here"
                raise too_little_memory(recipe, what, measured.fitting(0.7 * available))
            fewest, all_ = _pictures(job, recipe, train, validation)
            least, most = least + measured.seconds * fewest, most + measured.seconds * all_
            memory = max(memory, needed)
    testing = TESTING_SHARE * sum(
        cost(recipe).seconds * pictures for recipe, pictures in _test_passes(study, jobs, len(planned(study, remedies)))
    )
    trainings = sum(job.recipe.trials + job.seeds - 1 for job in jobs)
    sharing = max(1, min(workers.devices, trainings))
    return Resources(trainings, testing + least / sharing, testing + most / sharing, memory)


def in_words(found: Resources, workers: Workers) -> str:
    least, most = _duration(found.least_seconds), _duration(found.most_seconds)
    time = f"about {most}" if least == most else f"from {least}, if every trial stops early, to {most}"
    spread = f", if each of {workers.devices} workers is as fast as this machine" if workers.devices > 1 else ""
    return (
        f"Estimate: {counted(found.trainings, 'training')} and their tests take {time} on {workers.compute}{spread}, "
        f"less whatever is cached. One training needs up to {found.memory / 1e9:.1f} GB."
    )


def _pictures(job: Job, recipe: Recipe, train: int, validation: int) -> tuple[float, float]:
    """The fewest and the most that one trial trains on, with its share of the further seeds'."""
    if not procedure_of(recipe).by_epochs:
        count = recipe.steps * recipe.batch_size * (1 + (job.seeds - 1) / recipe.trials)
        return count, count
    epoch = train + TESTING_SHARE * validation
    shortest = min(recipe.epochs, recipe.patience + 1) if recipe.patience else recipe.epochs
    return epoch * _mean_epochs(job, shortest), epoch * _mean_epochs(job, recipe.epochs)


def _mean_epochs(job: Job, length: int) -> float:
    """For each trial, if none goes on for more than `length` epochs."""
    total, reached = (job.seeds - 1) * length, 0
    for epochs, count in rungs(job.recipe):
        until = min(epochs or length, length)
        total, reached = total + count * (until - reached), until
    return total / job.recipe.trials


def _test_passes(study: Study, jobs: Sequence[Job], remedied: int) -> Iterator[tuple[Recipe, float]]:
    settings, members = study.settings, study.members(CLASSIFICATION)
    zooms = procedure_of(settings.segmentation).zooms
    if study.models(SEGMENTATION):
        tests = len(study.members(SEGMENTATION, splits=(VALIDATION, TEST))) * len(study.models(SEGMENTATION))
        unmasked = sum(not member.disc_mask for member in members)
        passes = tests * PASSES_TO_OUTLINE + unmasked * PASSES_TO_CROP if zooms else tests + unmasked
        yield _draws(study, jobs[0])[0], passes
    if settings.classification.frozen:
        tested = len(study.members(CLASSIFICATION, splits=(TEST,)))
        yield (
            settings.classification,
            len(members) + sum(not member.cropped for member in members) + PROBE_PASSES * tested,
        )
        return
    classifiers = [job for job in jobs if job.task == CLASSIFICATION]
    yield from ((_draws(study, job)[0], len(members)) for job in classifiers)
    if classifiers:
        wholes = (
            sum(not member.cropped for member in members)
            * (settings.shift.whole_size / settings.classification.size) ** 2
        )
        held_out = len(study.members(CLASSIFICATION, splits=(VALIDATION, TEST)))
        further = held_out * (PROBE_PASSES * len(study.models(CLASSIFICATION)) + remedied)
        yield _draws(study, classifiers[0])[0], len(members) + wholes + further


def _draws(study: Study, job: Job) -> list[Recipe]:
    return draw_recipes(job.recipe, seed_for(study.file.seed, job.task, job.name, "search"))


def _count(study: Study, job: Job, split: str) -> int:
    return len(study.members(job.task, list(job.cohorts), (split,)))


def _duration(seconds: float) -> str:
    for unit, length, from_on in (("day", 86_400, 3), ("hour", 3600, 2)):
        if seconds >= from_on * length:
            return f"{seconds / length:,.1f} {unit}s"
    return counted(max(1, round(seconds / 60)), "minute")
