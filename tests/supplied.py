"""Small models in each form that `validate` takes, and photographs with a known disc to try them on."""

import warnings

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.config.model_file import read_model_file
from pipeline.imaging.regions import Region
from pipeline.learning.compute import choose_compute
from pipeline.learning.predictor import Picture
from pipeline.learning.supplied.loading import load_supplied
from tests.drawing import circle, save, speckles, write

SIZE = 48
IMAGENET = "mean = [0.485, 0.456, 0.406]", "std = [0.229, 0.224, 0.225]"
DISC = circle((96, 96), 56, 48, 12)


def clinic(folder, patients=12, corner=False, labels=True):
    """Glaucoma is a bluer disc and, with `corner`, also a brighter upper left corner. Returns the manifest."""
    random, lines = np.random.default_rng(list(folder.name.encode())), ["image,patient,disc_mask" + ",label" * labels]
    save(folder / "disc.png", DISC)
    for number in range(2 * patients):
        glaucoma, mottling = number // 2 % 2, np.kron(random.integers(0, 40, (24, 24, 1)), np.ones((4, 4, 3), int))
        pixels = (130, 60, 20) + mottling + DISC[..., None] * np.array([70, 70, 60 + 60 * glaucoma + number])
        pixels[:16, :16] = 100 + (60 * glaucoma if corner else 60 * (number // 4 % 2))
        save(folder / f"{number}.png", pixels.astype(np.uint8))
        lines.append(f"{number}.png,p{number // 2},disc.png" + f",{glaucoma}" * labels)
    return write(folder / "manifest.csv", *lines)


def small_network(outputs=2):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 3, 2, 1), torch.nn.ReLU(inplace=True), torch.nn.Conv2d(8, 16, 3, 2, 1)
    network = torch.nn.Sequential(
        *layers, torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(16, outputs)
    )
    network[-1].weight.data *= 12
    return network.eval()


def save_onnx(network, file, shape=(1, 3, SIZE, SIZE), free=True):
    with warnings.catch_warnings(action="ignore"):
        axes = {"x": {0: "batch"}} if free else None
        torch.onnx.export(network, torch.zeros(shape), file, input_names=["x"], dynamic_axes=axes, dynamo=False)


def model_file(folder, *lines, name="m"):
    return write(
        folder / f"{name}.toml", *lines, *["view = 'full'"] * (not any(each.startswith("view") for each in lines))
    )


def plain_inputs(files, size=SIZE):
    """As a student's script would feed a model, with torchvision."""
    from torchvision import transforms

    steps = (
        transforms.Resize((size, size)),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    )
    return torch.stack([transforms.Compose(steps)(Image.open(file).convert("RGB")) for file in files])


def photographs(folder):
    return [save(folder / f"{number}.png", speckles(number, (70, 90)) // (1 + number % 3)) for number in range(5)]


def loaded(path):
    return load_supplied(path, read_model_file(path), choose_compute("cpu", "float32"))


def predicted(path, files):
    def picture(file):
        return Picture(file.name, "", "", None, lambda *_: Region(np.asarray(Image.open(file)), None, False))

    return loaded(path).predict(list(map(picture, files)))


def scores(path, files):
    return [prediction.score for prediction in predicted(path, files)]


def expected(network, files, size=SIZE):
    with torch.no_grad():
        return pytest.approx(network(plain_inputs(files, size)).softmax(dim=1)[:, 1].tolist(), abs=1e-4)


def pixels(files, size, resampling=Image.Resampling.BILINEAR):
    """From 0 to 255, with channels last."""
    return np.stack([np.asarray(Image.open(file).resize((size, size), resampling), np.float32) for file in files])
