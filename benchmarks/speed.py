"""Training, inference and Grad-CAM beside plain PyTorch, in turns, on drawn eyes. Writes artifacts/bench.json."""

import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import baseline, contenders
from benchmarks.contenders import EYES, Job
from benchmarks.timing import Tables
from pipeline.config.settings import WeightSettings
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.networks import network_for
from pipeline.learning.pretrained import pretrained_resnet
from pipeline.learning.weights import save_weights

ROUNDS = int(os.environ.get("ROUNDS", "4"))
WARM_UPS = min(2, ROUNDS)
REST_SECONDS = 0.5  # for the other side's loaders and threads to fall quiet
H100_BF16_FLOPS = 989e12  # dense, of the SXM card, from NVIDIA's data sheet


def measure(study: Path | None) -> Tables:
    compute = choose_compute()
    on_gpu, rows, found = compute.device.type == "cuda", [], {}
    with tempfile.TemporaryDirectory() as scratch, _sides(compute) as sides:
        folder, many = Path(scratch), 32 if on_gpu else 1
        jobs = [
            Job("classifier_train", folder, 64 * many, 32, 2 * many),
            Job("segmenter_train", folder, 16 * many, 16 if on_gpu else 4, many),
            *(Job(name, folder, 64 * many, compute.inference_batch, 0) for name in ("inference", "gradcam")),
        ]
        _prepare(jobs)
        for job in jobs:
            disagreement = _disagreement(job, sides, compute)
            _set_up(job, sides)
            seconds = np.array([[_run(side)[0] for side in sides] for _ in range(WARM_UPS + ROUNDS)])[WARM_UPS:]
            rates = (job.steps * job.batch or job.count) / np.median(seconds, axis=0)
            ratios = seconds[:, 0] / seconds[:, 1]
            found[job.name] = round(float(np.median(ratios)), 2)
            row = {
                "job": job.name,
                "batch": job.batch,
                "plain, a second": round(rates[0], 2),
                "ours": round(rates[1], 2),
            }
            row |= {"speed-up": found[job.name], "range": f"{ratios.min():.2f} to {ratios.max():.2f}"}
            row |= {"disagreement": f"{disagreement:.1e}", "our GFLOPS": round(rates[1] * _flops(job) / 1e9)}
            if on_gpu and "H100" in torch.cuda.get_device_name():
                row["share of the bf16 peak"] = round(rates[1] * _flops(job) / H100_BF16_FLOPS, 3)
            rows.append(row)
    Path("artifacts").mkdir(exist_ok=True)
    report = found | {"device": str(compute), "threads": torch.get_num_threads(), "data": "synthetic", "details": rows}
    Path("artifacts/bench.json").write_text(json.dumps(report, indent=2), encoding="utf-8")
    return {f"Photographs a second beside plain PyTorch, on {compute}": rows}


@contextmanager
def _sides(compute: Compute) -> Iterator[list[Connection]]:
    context, lines, processes = multiprocessing.get_context("spawn"), [], []
    for side in (contenders.plain, contenders.tuned):
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=contenders.serve, args=(side, compute.device.type, theirs)))
        processes[-1].start()
        theirs.close()
        lines.append(ours)
    try:
        yield lines
    finally:
        for line, process in zip(lines, processes, strict=True):
            if process.is_alive():
                line.send(None)
            process.join()


def _set_up(job: Job, sides: list[Connection]) -> None:
    for side in sides:
        side.send(job)
    for side in sides:
        side.recv()


def _run(side: Connection) -> tuple[float, np.ndarray]:
    time.sleep(REST_SECONDS)
    side.send(True)
    return side.recv()


def _disagreement(job: Job, sides: list[Connection], compute: Compute) -> float:
    """The largest difference in output, over the largest output. For training: the losses of two steps on one batch."""
    training = job.name.endswith("train")
    small = min(job.batch, 2 if job.segments else EYES)
    _set_up(replace(job, count=small, batch=small, steps=2 * training, augmented=False), sides)
    theirs, ours = (_run(side)[1] for side in sides)
    apart = np.abs(theirs - ours).reshape(len(theirs), -1).max(axis=1) / np.abs(theirs).max()
    coarse = compute.bf16 or compute.device.type == "cuda"  # Plain PyTorch's convolutions use TF32 there.
    # In bf16 a score near 0.5 can fall to the other class, whose map is another.
    disagreement = float(np.median(apart) if coarse else apart.max())
    if not disagreement < (0.15 if coarse else 0.01):
        raise RuntimeError(f"{job.name}: the two sides' outputs differ by {disagreement:.1%}")
    return disagreement


def _prepare(jobs: list[Job]) -> None:
    pretrained, eyes = pretrained_resnet(WeightSettings().backbone, Path("study.toml")), contenders.drawn_eyes()
    for job in jobs[:2]:  # a classifier's and a segmenter's
        torch.manual_seed(0)
        save_weights(network_for(job.recipe()).state_dict() | pretrained.state, job.weights)
        contenders.write_pictures(job, eyes)


def _flops(job: Job) -> float:
    """For one photograph, as the plain network counts them. Our Grad-CAM is one forward pass."""
    size = job.recipe().size
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        (baseline.segmenter() if job.segments else baseline.classifier()).eval()(torch.zeros(1, 3, size, size))
    return counter.get_total_flops() * (3 if job.name.endswith("train") else 1)
