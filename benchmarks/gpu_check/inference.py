"""fundusgap's own networks at work. The finder and the cup segmenter have their weights, and the others are random."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch

from benchmarks.gpu_check.checking import Bench, Failed, Finding, difference, require_packages
from benchmarks.gpu_check.training import random_network
from pipeline.config.profiles import FAST, resolve_settings
from pipeline.imaging.discs import enclosing_circle
from pipeline.learning.adaptation import adapt_batch_norm
from pipeline.learning.compute import Compute
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE, measure_cups
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.heads import Head
from pipeline.learning.inference import classify, for_inference, outline_logits
from pipeline.learning.models import Runtime, TrainedClassifier
from pipeline.learning.networks import network_for
from pipeline.learning.predictor import Picture
from pipeline.learning.weights import ClassifierWeights, load_segmenter, save_weights

WHOLE_FLOAT32 = 5e-5  # TF32 keeps ten bits of a number, and so errs by about 3e-4.
THRESHOLDED = 0.02  # for what is measured on a mask, where one pixel may fall either way


def float32_is_not_tf32(bench: Bench) -> Finding:
    generator = torch.Generator().manual_seed(0)
    pictures, kernels = (torch.randn(shape, generator=generator) for shape in ((8, 64, 32, 32), (64, 64, 3, 3)))

    def products(device: torch.device, dtype: torch.dtype) -> list[np.ndarray]:
        inputs, weights = pictures.to(device, dtype), kernels.to(device, dtype)
        results = torch.conv2d(inputs, weights), inputs.view(-1, 512) @ inputs.view(512, -1)
        return [result.cpu().numpy() for result in results]

    with bench.compute.repeatable():
        with torch.backends.cudnn.flags(enabled=False):  # as a user's model may call it
            pass
        found = products(bench.compute.device, torch.float32)
    return Finding(difference(found, products(torch.device("cpu"), torch.float64), WHOLE_FLOAT32))


def disc_finder(bench: Bench) -> Finding:
    def circles(compute: Compute) -> list[np.ndarray]:
        network = for_inference(load_segmenter(FINDER_FILE), compute)
        outlines = find_discs(network, [(eye.pixels, False) for eye in bench.eyes], compute)
        if not all(outlines):
            raise Failed(f"a drawn disc was not found on {compute.device}")
        return [np.array([astuple(outline.circle()) for outline in outlines])]

    return _timed_outlines(bench, bench.compared(circles, THRESHOLDED), FINDER_FILE)


def cup_segmenter(bench: Bench) -> Finding:
    def ratios(compute: Compute) -> list[np.ndarray]:
        network = for_inference(load_segmenter(CUP_SEGMENTER_FILE), compute)
        cups = measure_cups(network, [(eye.pixels, enclosing_circle(eye.disc)) for eye in bench.eyes], compute)
        if not all(cups):
            raise Failed(f"a drawn cup was not measured on {compute.device}")
        return [np.array([cup.vertical_ratio for cup in cups])]

    return _timed_outlines(bench, bench.compared(ratios, THRESHOLDED), CUP_SEGMENTER_FILE)


def deeplab(bench: Bench) -> Finding:
    recipe, file = resolve_settings("quick", {}).segmentation, bench.folder / "deeplab.safetensors"
    recipe = recipe.changed(size=bench.scale.size or recipe.size)
    network, crops = random_network(recipe), bench.crops(recipe.size)
    save_weights(network.state_dict(), file, recipe)
    finding = bench.compared(lambda on: [outline_logits(for_inference(network, on), crops, on)], bf16=True)
    return _timed_outlines(bench, finding, file)


def _timed_outlines(bench: Bench, finding: Finding, weights: Path) -> Finding:
    network = load_segmenter(weights)
    tuned, views = for_inference(network, bench.compute), bench.crops(network.recipe.size, bench.scale.timed)
    plain = bench.plain_inference(network, views)
    return bench.timed(finding, lambda: outline_logits(tuned, views, bench.compute), plain)


def frozen_backbone(bench: Bench) -> Finding:
    require_packages("timm")
    recipe = resolve_settings(FAST, {}).classification
    recipe = recipe.changed(backbone=bench.scale.transformer, size=bench.scale.size or recipe.size)
    torch.manual_seed(0)
    network, file = network_for(recipe), bench.folder / "backbone.safetensors"
    for name, parameter in network.named_parameters():
        if name.endswith("gamma"):  # DINOv2's blocks start switched off.
            parameter.data.fill_(0.3)
    save_weights(network.state_dict(), file, recipe)
    width = network.backbone.width
    # The intercept keeps every eye in one class, whose map is then the same on each device.
    weights = ClassifierWeights(file, recipe, Head(np.random.default_rng(0).normal(size=width), 1e4, np.zeros(width)))
    pictures = [Picture.of_crop(str(number), crop) for number, crop in enumerate(bench.crops(recipe.size))]

    def features_and_maps(compute: Compute) -> list[np.ndarray]:
        predictions = TrainedClassifier("random", weights, Runtime(compute), mapped=True).predict(pictures)
        return [np.stack([getattr(found, part) for found in predictions]) for part in ("features", "map")]

    finding = bench.compared(features_and_maps, bf16=True)
    tuned, crops = for_inference(network, bench.compute), bench.crops(recipe.size, bench.scale.timed)
    return bench.timed(finding, lambda: classify(tuned, crops, bench.compute), bench.plain_inference(network, crops))


def adapted_batch_norm(bench: Bench) -> Finding:
    recipe = resolve_settings("quick", {}).classification
    recipe = recipe.changed(size=bench.scale.size or recipe.size)
    crops = bench.crops(recipe.size)

    def features(compute: Compute) -> list[np.ndarray]:
        compute.place(network := random_network(recipe))
        adapt_batch_norm(network, crops, compute)
        return [classify(for_inference(network, compute), crops, compute).features]

    return bench.compared(features)
