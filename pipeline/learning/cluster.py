"""Trials as Ray tasks. Workers reach the cache through a file system that they share with this process."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch

from pipeline.core.memory import reuse_freed_memory
from pipeline.core.problems import InputError, Problem
from pipeline.learning.compute import choose_compute
from pipeline.learning.trials import Trial, run_trial
from pipeline.learning.workers import Workers

LOCAL = "local"
RETRIES = 5


@dataclass
class RayWorkers(Workers):
    precision: str = "auto"
    processors: int = 1  # for each trial
    cards: float = 0

    def _run(self, trials: Sequence[Trial], epochs: int | None, reach: Callable[[int, int], None]) -> None:
        import ray

        # Ray starts a task again when its worker dies, and the trial then goes on from its checkpoint.
        task = ray.remote(num_cpus=self.processors, num_gpus=self.cards, max_retries=RETRIES)(_work)
        options = self.precision, self.compute.compile, self.checkpoint_seconds, self.processors, self.cards > 0
        running = {task.remote(trial, epochs, *options): index for index, trial in enumerate(trials)}
        try:
            while running:
                for done in ray.wait(list(running), timeout=1)[0]:
                    index = running.pop(done)
                    if error := ray.get(done):
                        raise error
                    reach(index, trials[index].steps(epochs))
                for index in running.values():
                    if (file := _step_file(trials[index])).exists():
                        reach(index, int(file.read_text(encoding="ascii") or 0))
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
            fix = "Give each trial more memory, with fewer --trials-at-once or with most_at_once, and run again"
            raise InputError(Problem("--ray", "the workers of one trial keep dying", fix)) from None
        finally:
            for unfinished in running:
                ray.cancel(unfinished, force=True)


@contextmanager
def ray_workers(address: str, per_device: int, precision: str, local: Workers, device: str) -> Iterator[RayWorkers]:
    """`per_device` trials share each GPU or, without one, the processors of the smallest machine."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == LOCAL:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then listens on loopback, on Linux too.
    try:
        import ray
    except ImportError:
        raise InputError(Problem("--ray", "Ray is not installed", 'Install it with: pip install ".[ray]"')) from None
    local_options = (
        {"include_dashboard": False, "num_cpus": max(per_device, os.cpu_count() or 1)} if address == LOCAL else {}
    )
    try:
        # Even with its dashboard and usage statistics off, that server asks cloud providers' metadata addresses.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local_options)
    except (ConnectionError, ValueError):
        fix = "Give the head's host:port, or local to start a cluster on this machine"
        raise InputError(Problem("--ray", f"no Ray cluster answers at {address!r}", fix)) from None
    try:
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        cards = 0 if device == "cpu" else int(sum(machine.get("GPU", 0) for machine in machines))
        # Ray counts Apple's, AMD's and Intel's cards as GPUs too.
        if cards and not ray.get(ray.remote(num_cpus=0, num_gpus=0.0001)(_has_cuda).remote()):
            cards = 0
        if not machines:
            raise InputError(Problem("--ray", "the cluster has no workers", "Start them, and run again"))
        processors = 1 if cards else max(1, int(min(machine["CPU"] for machine in machines)) // per_device)
        share = (10_000 // per_device) / 10_000 if cards else 0  # Ray counts in ten-thousandths.
        devices = cards or len(machines)
        yield RayWorkers(local.compute, local.checkpoint_seconds, local.progress, devices, precision, processors, share)
    finally:
        ray.shutdown()


def _has_cuda() -> bool:
    return torch.version.cuda is not None and choose_compute().device.type == "cuda"


def _work(
    trial: Trial, epochs: int | None, precision: str, compile: bool, checkpoint_seconds: float, threads: int, card: bool
) -> InputError | OSError | None:
    """Errors that the user can mend are returned, since Ray would wrap them in a traceback."""
    if not trial.data.start.exists():
        fix = "Put --out on a file system that every machine mounts at the same path"
        return InputError(Problem("--ray", "a worker cannot see the results folder", fix))
    torch.set_num_threads(threads)
    reuse_freed_memory()
    try:
        trial.folder.mkdir(parents=True, exist_ok=True)
        compute = choose_compute("cuda" if card else "cpu", precision, compile)
        run_trial(trial, epochs, compute, checkpoint_seconds, lambda step: _report(trial, step))
    except (InputError, OSError) as error:
        return error
    return None


def _report(trial: Trial, step: int) -> None:
    _step_file(trial).write_text(str(step), encoding="ascii")


def _step_file(trial: Trial) -> Path:
    return trial.folder / "step"
