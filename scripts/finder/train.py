"""Train the built-in disc finder: python -m scripts.finder.train DATA WORK

DATA holds the folders idrid, hygd, hrf and acrima, each with a manifest.csv. Only IDRiD has experts' masks, and the
first round learns from those. Each later round goes on from the last, and adds that one's outlines of the other sets.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.memory import reuse_freed_memory
from pipeline.core.progress import Progress
from pipeline.imaging.reading import read_photograph
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.inference import for_inference
from pipeline.learning.networks import Segmenter
from pipeline.learning.segmenter import Example, ZoomingTask
from pipeline.learning.training import Training
from pipeline.learning.weights import halved, load_segmenter, save_weights
from scripts.finder.examples import Examples, Listed, listed

IMAGENET = "timm/mobilenetv3_large_100.ra_in1k"
RECIPE = SegmenterRecipe(network="finder", batch_size=16, myopia=0.35, colour_jitter=1, weight_decay=0.02)
STEPS = (1200, 2000, 3200)  # of each round
LEAST_AGREEMENT = 0.8  # for an outline to be learnt from
PASSES = {"idrid": 8, "hygd": 1, "hrf": 4, "acrima": 1}


def main(data: Path, work: Path) -> None:
    reuse_freed_memory()
    compute = choose_compute(precision="float32", compile=True)
    examples, idrid = Examples(work / "examples", RECIPE), listed(data, "idrid")
    outlined = list(examples.outlined([each for each in idrid if not each.held_out]))
    validation = list(examples.outlined([each for each in idrid if each.held_out]))
    known = outlined * PASSES["idrid"] + examples.drawn_eyes(80) + examples.negatives(80)
    files = [work / f"round-{number + 1}.safetensors" for number in range(len(STEPS))]
    for steps, last, file in zip(STEPS, [None, *files], files, strict=False):
        if file.exists():
            continue
        network, learnt = load_segmenter(last) if last else from_imagenet(), list(known)
        for name in ("hygd", "hrf", "acrima") if last else ():
            photographs = [each for each in listed(data, name) if not each.held_out][:: 3 if name == "acrima" else 1]
            own = Examples(work / file.stem, RECIPE)
            sure = list(model_labelled(for_inference(network, compute), photographs, own, compute))
            print(f"{name}: {len(sure)} of {len(photographs)} outlines are sure enough to learn from")
            learnt += sure * PASSES[name]
        train(network, learnt, validation, RECIPE.changed(steps=steps), compute, file)
    print(f"The finder is {files[-1]}. To ship it, copy it to {FINDER_FILE}")


def from_imagenet() -> Segmenter:
    """timm's network has torchvision's layers in the same order, under other names."""
    import timm

    torch.manual_seed(0)
    network, published = Segmenter(RECIPE), timm.create_model(IMAGENET.removeprefix("timm/"))
    published.load_state_dict(load_file(hf_hub_download(IMAGENET, "model.safetensors")))
    names = network.backbone.state_dict()
    network.backbone.load_state_dict(dict(zip(names, published.state_dict().values(), strict=False)))
    return network


def model_labelled(
    network: Segmenter, photographs: Sequence[Listed], examples: Examples, compute: Compute
) -> Iterator[Example]:
    for chunk in (photographs[start : start + 16] for start in range(0, len(photographs), 16)):
        pictures = [(read_photograph(each.image), each.cropped) for each in chunk]
        for each, (pixels, _), found in zip(chunk, pictures, find_discs(network, pictures, compute), strict=True):
            if found and (found.agreement or 0) >= LEAST_AGREEMENT:
                yield examples.model_labelled(each, pixels, found.mask(pixels.shape))


def train(
    network: Segmenter,
    learnt: Sequence[Example],
    validation: Sequence[Example],
    recipe: SegmenterRecipe,
    compute: Compute,
    file: Path,
) -> None:
    training = Training(network.train(), ZoomingTask(learnt, validation, recipe, compute, seed=recipe.steps))
    with Progress().task(f"Training {file.stem}", recipe.steps) as tick:
        while not training.record.ended:
            training.step()
            tick()
    print(f"{file.stem}: IoU {training.record.score:.3f} on {len(validation)} held-out IDRiD photographs")
    save_weights(halved(training.result()), file, recipe)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    main(**vars(parser.parse_args()))
