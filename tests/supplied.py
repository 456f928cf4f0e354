"""Small models in each form that `validate` takes, and photographs with a known disc to try them on."""

import warnings

import numpy as np
import torch
from PIL import Image

from tests.drawing import circle, save, write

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
