"""Train the built-in cup segmenter: python -m scripts.cups.train DATA WORK

DATA holds the folders drishti and idrid, each with a manifest.csv. The first round learns from Drishti-GS's experts'
masks and from drawn cups. The second goes on from it, and adds its outlines of IDRiD's own cups.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.memory import reuse_freed_memory
from pipeline.core.progress import Progress
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE, measure_cups
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.inference import for_inference
from pipeline.learning.networks import Segmenter
from pipeline.learning.training import Training, TrainingTask
from pipeline.learning.weights import halved, load_segmenter, load_state, save_weights
from scripts.cups.examples import DISC, SIDE, Example, drawn_eyes, outlined
from scripts.cups.painting import with_drawn_cup
from scripts.cups.views import draw_view

FIRST_ROUND = SegmenterRecipe(
    network="finder",
    cups=True,
    size=96,
    standardise=True,
    batch_size=16,
    steps=700,
    learning_rate=4e-3,
    weight_decay=0.02,
)
SECOND_ROUND = FIRST_ROUND.changed(steps=1800, learning_rate=2.5e-3)
EXPERTS_PASSES, MODEL_LABELLED_PASSES = 10, 3  # for each pass through the drawn cups
DRAWN_CUPS, DRAWN_RATIOS = 6, (0.15, 0.7)  # on each disc of IDRiD
DRAWN_EYES = 120
MOST_UNCERTAINTY = 0.12  # for an outline to be learnt from


class CupTask(TrainingTask):
    def __init__(self, examples: Sequence[Example], recipe: SegmenterRecipe, compute: Compute) -> None:
        super().__init__(recipe, len(examples), compute, seed=recipe.steps)
        self._examples = examples

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        random = np.random.default_rng([self.seed, step])
        views = [draw_view(self._examples[index], self.recipe.size, random) for index in self.chosen(step)]
        layers = self.compute.batch(np.stack(views))
        return layers[:, :3], layers[:, 3:].contiguous()

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.procedure.segmentation_loss(logits.contiguous(), targets)

    def validate(self, network: Segmenter) -> None:
        """Nothing is held out here: `scripts.cups.cross_validate` measures the error."""


def main(data: Path, work: Path) -> None:
    reuse_freed_memory()
    compute = choose_compute(precision="float32")
    idrid = outlined(data / "idrid")
    examples = outlined(data / "drishti") * EXPERTS_PASSES + drawn_examples(idrid)
    first = trained(from_finder(), examples, FIRST_ROUND, compute, work / "round-1.safetensors")
    examples += model_labelled(for_inference(first, compute), idrid, compute) * MODEL_LABELLED_PASSES
    trained(first, examples, SECOND_ROUND, compute, work / "round-2.safetensors")
    print(f"The cup segmenter is {work / 'round-2.safetensors'}. To ship it, copy it to {CUP_SEGMENTER_FILE}")


def drawn_examples(discs: Sequence[Example]) -> list[Example]:
    random = np.random.default_rng(0)
    painted = [with_drawn_cup(disc, random.uniform(*DRAWN_RATIOS), random) for disc in discs for _ in range(DRAWN_CUPS)]
    return painted + drawn_eyes(DRAWN_EYES)


def from_finder() -> Segmenter:
    """The cup's output starts as a fainter copy of the disc's."""
    network, state = Segmenter(FIRST_ROUND), load_state(FINDER_FILE)
    weight, bias = state["classifier.last.weight"], state["classifier.last.bias"]
    state["classifier.last.weight"] = torch.cat([weight, 0.3 * weight])
    state["classifier.last.bias"] = torch.cat([bias, bias - 1.5])
    network.load_state_dict(state)
    return network


def model_labelled(network: Segmenter, discs: Sequence[Example], compute: Compute) -> list[Example]:
    measurements = measure_cups(network, [(disc.picture, DISC) for disc in discs], compute)
    return [
        disc.with_cup(measurement.cup.mask((SIDE, SIDE)))
        for disc, measurement in zip(discs, measurements, strict=True)
        if measurement and measurement.uncertainty <= MOST_UNCERTAINTY and measurement.cup.circle()
    ]


def trained(
    network: Segmenter, examples: Sequence[Example], recipe: SegmenterRecipe, compute: Compute, file: Path
) -> Segmenter:
    """The network as `file` holds it. A file that is there already is not trained again."""
    if not file.exists():
        training = Training(network.train(), CupTask(examples, recipe, compute))
        with Progress().task(f"Training {file.stem}", recipe.steps) as tick:
            while not training.record.ended:
                training.step()
                tick()
        save_weights(halved(training.result()), file, recipe)
    return load_segmenter(file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    main(**vars(parser.parse_args()))
