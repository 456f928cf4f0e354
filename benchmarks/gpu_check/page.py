"""Run the checks within the time limit, and write the one page that a user can send us."""

import os
import platform
import sys
import tempfile
import textwrap
import threading
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import torch

from benchmarks.gpu_check import forms, inference, training
from benchmarks.gpu_check.checking import Bench, Failed, Finding, NotChecked, Scale
from pipeline import __version__
from pipeline.learning.compute import Compute
from pipeline.learning.supplied.model import in_one_line

MOST_SECONDS = 440  # With starting Python, under eight minutes.
PASSED, FAILED, NOT_CHECKED = "passed", "FAILED", "not checked"
LIBRARIES = ("torch", "torchvision", "timm", "onnxruntime", "onnxruntime-gpu", "transformers", "keras")
WIDTH = 110

# The slowest come last, so that only they are lost to the time limit.
CHECKS: dict[str, Callable[[Bench], Finding]] = {
    "float32 is not TF32": inference.float32_is_not_tf32,
    "Built-in disc finder": inference.disc_finder,
    "Built-in cup segmenter": inference.cup_segmenter,
    "fast's backbone, with maps": inference.frozen_backbone,
    "DeepLab's outlines": inference.deeplab,
    "paper's classifier: scores": training.paper_job("inference", 128),
    "paper's classifier: Grad-CAM": training.paper_job("gradcam", 128),
    "paper's classifier: training": training.paper_job("classifier_train", 32),
    "paper's DeepLab: training": training.paper_job("segmenter_train", 8),
    "Adapting batch norm": inference.adapted_batch_norm,
    "A step does not wait for the GPU": training.step_without_waiting,
    "Estimating a training's cost": training.estimated_cost,
    "Running out of memory names a fix": training.out_of_memory,
    "TorchScript, traced on the GPU": forms.torchscript(from_gpu=True, frozen=False),
    "TorchScript, frozen on the processor": forms.torchscript(from_gpu=False, frozen=True),
    ".pt2, saved from the GPU": forms.exported_program(from_gpu=True),
    ".pt2, saved from the processor": forms.exported_program(from_gpu=False),
    "A model with adaptive pooling": forms.adaptive_pooling,
    "ONNX": forms.onnx_file,
    "timm's weights": forms.timm_weights,
    "Hugging Face": forms.hugging_face,
    "Keras": forms.keras_file,
    "TFLite": forms.tflite_file,
    "A Python function": forms.python_function,
    **training.RESUMED,
    "paper's classifier: compiled training": training.paper_job("classifier_train", 32, compile=True),
}


@dataclass(frozen=True)
class Result:
    verdict: str
    finding: Finding = field(default_factory=Finding)
    reason: str = ""


def check_all(compute: Compute, scale: Scale, file: Path) -> bool:
    """Print the page and write it to `file`. Returns whether no check failed."""
    results, started = dict.fromkeys(CHECKS, Result(NOT_CHECKED, reason="time ran out")), time.monotonic()
    heading = _heading(compute)  # A GPU that has failed may answer nothing more.

    def publish() -> bool:
        text = "\n".join([*heading, "", *_table(results), "", *_summary(results, time.monotonic() - started)])
        file.parent.mkdir(exist_ok=True)
        file.write_text(text + "\n", encoding="utf-8")
        print(
            f"{text}\n\nThis page is also in {file}. It holds nothing of your data: please send it to us.", flush=True
        )
        return all(result.verdict != FAILED for result in results.values())

    time_limit = threading.Timer(MOST_SECONDS, lambda: os._exit(0 if publish() else 1))  # A kernel cannot be stopped.
    time_limit.start()
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            bench = Bench(compute, scale, Path(folder))
            for number, (name, check) in enumerate(CHECKS.items(), 1):
                print(f"{number} of {len(CHECKS)}: {name}", file=sys.stderr, flush=True)
                results[name] = _result(check, bench)
    finally:
        time_limit.cancel()
    return publish()


def _result(check: Callable[[Bench], Finding], bench: Bench) -> Result:
    try:
        finding = check(bench)
        bench.compute.release_memory()
    except NotChecked as reason:
        return Result(NOT_CHECKED, reason=str(reason))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "pipeline" in Path(frame.filename).parts] or frames
        place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
        reason = str(error) if isinstance(error, Failed) else f"{in_one_line(error)}, at {place}"
        for folder in (bench.folder, Path.home()):
            reason = reason.replace(f"{folder}{os.sep}", "")
        return Result(FAILED, reason=reason)
    return Result(PASSED, finding)


def _heading(compute: Compute) -> list[str]:
    device = f"{compute}"
    if compute.device.type == "cuda":
        card = torch.cuda.get_device_properties(compute.device)
        device += f": {card.name}, {card.total_memory / 1e9:.0f} GB, compute capability {card.major}.{card.minor}, "
        device += f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    elif not compute.on_gpu:
        device += ". This is no GPU: the processor is compared with itself"
    versions = [f"{name} {found.version}" for name in LIBRARIES for found in metadata.distributions(name=name)]
    paragraphs = [
        f"fundusgap {__version__}, GPU check on {device}.",
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"{', '.join(versions)}.",
        "The eyes are SYNTHETIC. Every network is RANDOM, but for the built-in finder and cup segmenter.",
        "A difference is the largest from the processor's float32 result, over the largest value; when resuming, it is "
        "from a training that was not stopped. Rates are pictures a second, and a user's model is timed without maps.",
    ]
    return [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, WIDTH)]


def _table(results: dict[str, Result]) -> list[str]:
    def line(name: str, verdict: str, *figures: str, note: str = "") -> str:
        return f"{name:<39}{verdict:<12}{''.join(f'{figure:>9}' for figure in figures)}  {note}".rstrip()

    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    lines = [line("", "", "differs", "in bf16", "plain", "ours", "speed-up")]
    for name, result in results.items():
        found = result.finding
        speed_up = found.rate / found.plain_rate if found.rate and found.plain_rate else None
        differences = (shown(value, ".0e") for value in (found.difference, found.in_bf16))
        rates = (shown(value, ",.1f") for value in (found.plain_rate, found.rate, speed_up))
        lines.append(line(name, result.verdict, *differences, *rates, note=found.note))
    return lines


def _summary(results: dict[str, Result], seconds: float) -> list[str]:
    counts, names_by_reason = Counter(result.verdict for result in results.values()), {}
    for name, result in results.items():
        if result.reason:
            names_by_reason.setdefault((result.verdict, result.reason), []).append(name)
    lines = [
        f"{counts[PASSED]} passed, {counts[FAILED]} failed and {counts[NOT_CHECKED]} not checked, in {seconds:.0f} s."
    ]
    for (verdict, reason), names in sorted(names_by_reason.items()):
        lines += textwrap.wrap(f"{'; '.join(names)} ({verdict}): {reason}.", WIDTH, subsequent_indent="  ")
    return lines
