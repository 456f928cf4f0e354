"""`validate` on an archive without labels, beside a plain loop that reads, crops and scores the same.

STUDY may name a manifest or a study file, whose first photographs are then used in place of drawn ones. The networks
are random, so only the times and the agreement mean anything.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import models

from benchmarks import plain_loop
from benchmarks.contenders import drawn_eyes
from benchmarks.timing import WITHOUT_BF16, Tables, timed
from pipeline.core.problems import Findings
from pipeline.core.threads import in_threads
from pipeline.intake.data import Data, read_data

TINY, SMALL, LARGE, LARGE_IN_TORCH = "tiny.onnx", "small.onnx", "large.onnx", "large.safetensors"
MODELS = {SMALL: "MobileNetV3-Small, ONNX", LARGE: "ResNet-50, ONNX", LARGE_IN_TORCH: "ResNet-50, timm, with Grad-CAM"}
PHOTOGRAPHS = int(os.environ.get("PHOTOGRAPHS", "200"))  # for the small model; the large one gets a fifth
DRAWN_SIDE = 1280
TURNS = 60  # of one drawn eye, which are then too far apart to pass for copies
CHECKING, SCORED = "Inputs", "in float32: done"  # as `validate` prints them


def measure(study: Path | None) -> Tables:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if study:
            listed = read_data(Data([str(study)]), Findings()).photographs.values()
            files = [photograph.file.resolve() for photograph in listed if not photograph.cropped][:PHOTOGRAPHS]
        else:
            files = draw_archive(folder, PHOTOGRAPHS, DRAWN_SIDE)
        for name, title in MODELS.items():
            some = files if name == SMALL else files[: len(files) // 5]
            figures = _beside_plain_loop(write_manifest(folder, some), write_model(folder, name))
            rows.append({"model": title, "photographs": len(some)} | figures)
    return {f"Checking, cropping and scoring {'real' if study else 'synthetic'} photographs": rows}


def _beside_plain_loop(manifest: Path, model_file: Path) -> dict[str, object]:
    """The stress test and occlusion cost the same for any archive, so a large model is stopped before them."""
    network, out, scores = model_file.with_suffix(""), model_file.with_suffix(".out"), manifest.with_name("plain.txt")
    loop = sys.executable, "-m", plain_loop.__name__
    plain = timed(manifest, network, scores, command=loop, awaited={"from": plain_loop.STARTED, "to": plain_loop.ENDED})
    whole = network.name == SMALL
    ours = timed(
        *("validate", manifest, "--model", model_file, "--out", out, "--device", "cpu"),
        command=WITHOUT_BF16,
        awaited={"from": CHECKING, "to": SCORED},
        until=None if whole else SCORED,
    )
    plain_seconds, seconds = (round(side["to"] - side["from"], 1) for side in (plain, ours))
    figures = {"plain, seconds": plain_seconds, "ours": seconds, "speed-up": round(plain_seconds / seconds, 2)}
    figures["with start-up"] = round(plain["to"] / ours["to"], 2)
    if not whole:
        return figures | {"our whole command": "", "scores apart": ""}
    apart = np.abs(pd.read_csv(next(out.glob("*/scores.csv")))["score"] - np.loadtxt(scores))
    return figures | {"our whole command": ours["seconds"], "scores apart": f"{apart.max():.0e}"}


def draw_archive(folder: Path, count: int, side: int) -> list[Path]:
    """Synthetic JPEG files, each a drawn eye that is turned by another angle, with a sensor's noise."""
    eyes, noise = drawn_eyes(-(-count // TURNS)), np.random.default_rng(0).integers(0, 5, (side, side, 3), np.uint8)

    def draw(number: int) -> Path:
        turn, eye = divmod(number, len(eyes))
        pixels, file = eyes[eye].pixels[..., ::-1], folder / f"synthetic-{number}.jpg"
        centre = np.array(pixels.shape[1::-1]) / 2
        view = cv2.getRotationMatrix2D(tuple(centre), 360 * turn / TURNS, side / max(pixels.shape))
        view[:, 2] += side / 2 - centre
        cv2.imwrite(str(file), cv2.add(cv2.warpAffine(pixels, view, (side, side)), noise))
        return file

    return list(in_threads(draw, range(count)))


def write_manifest(folder: Path, files: list[Path]) -> Path:
    """Two photographs a patient, and no labels."""
    manifest = folder / f"archive-{len(files)}.csv"
    pd.DataFrame({"image": files, "patient": np.arange(len(files)) // 2}).to_csv(manifest, index=False)
    return manifest


def write_model(folder: Path, name: str) -> Path:
    """Returns the model file of `TINY`, which is one convolution, or of one of `MODELS`."""
    torch.manual_seed(0)
    if name == TINY:
        size, network = 32, nn.Sequential(nn.Conv2d(3, 2, 32), nn.Flatten())
    else:
        size, network = (
            plain_loop.SIZE,
            (models.mobilenet_v3_small if name == SMALL else models.resnet50)(num_classes=2),
        )
    example = torch.randn(2, 3, size, size)
    torch.optim.swa_utils.update_bn([example], network)  # Or its outputs would vanish or saturate.
    lines = [f'file = "{name}"', 'view = "crop"', f"size = {size}", "positive = 1", 'output = "logits"']
    lines += [f"mean = {plain_loop.MEAN}", f"std = {plain_loop.STD}", "synthetic = true"]
    if name == LARGE_IN_TORCH:
        save_file(network.state_dict(), folder / name)
        lines.append('architecture = "resnet50"')
    else:
        free_batch = {"input_names": ["pictures"], "dynamic_axes": {"pictures": {0: "batch"}}}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(network.eval(), example[:1], folder / name, dynamo=False, **free_batch)
    (folder / f"{name}.toml").write_text("\n".join(lines), encoding="utf-8")
    return folder / f"{name}.toml"
