"""The cup segmenter's error against experts: python -m scripts.cups.cross_validate DATA WORK

The first round of training is repeated without each part of Drishti-GS, and that part is measured as the product would:
from the whole photograph, around the finder's disc.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core.arrays import Pixels, Row
from pipeline.core.memory import reuse_freed_memory
from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.imaging.windows import shrink
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.cup_measuring import measure_cups
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.inference import for_inference
from pipeline.learning.networks import Segmenter
from pipeline.learning.weights import load_segmenter
from pipeline.stats.overlap import overlap
from scripts.cups.examples import outlined
from scripts.cups.train import EXPERTS_PASSES, FIRST_ROUND, drawn_examples, from_finder, trained

FOLDS = 3
COPIES: dict[str, Callable[[Pixels], Pixels]] = {
    "as taken": lambda pixels: pixels,
    "shrunk to 224 px": lambda pixels: shrink(pixels, 224),
    "overexposed by half": lambda pixels: (1.5 * pixels).clip(0, 255).astype(np.uint8),
}


def main(data: Path, work: Path) -> None:
    reuse_freed_memory()
    compute, folder = choose_compute(precision="float32"), data / "drishti"
    manifest, examples = pd.read_csv(folder / "manifest.csv"), outlined(folder)
    folds = np.random.default_rng(0).permutation(len(examples)) % FOLDS
    drawn, rows = drawn_examples(outlined(data / "idrid")), []
    for fold in range(FOLDS):
        learnt = [example for example, its_fold in zip(examples, folds, strict=True) if its_fold != fold]
        repeated = learnt * round(EXPERTS_PASSES * len(examples) / len(learnt))
        network = trained(from_finder(), repeated + drawn, FIRST_ROUND, compute, work / f"fold-{fold + 1}.safetensors")
        rows.extend(measured(for_inference(network, compute), folder, manifest[folds == fold], compute))
    results = pd.DataFrame(rows)
    for grouping in ("copy", "doubtful"):
        print(results.groupby(grouping, sort=False).apply(summary).round(3).to_string(), end="\n\n")


def measured(network: Segmenter, folder: Path, manifest: pd.DataFrame, compute: Compute) -> Iterator[Row]:
    """A row for each copy of a photograph that got a ratio."""
    finder = for_inference(load_segmenter(FINDER_FILE), compute)
    for listed in manifest.to_dict("records"):
        file = folder / listed["image"]
        photograph, experts_cup = read_photograph(file), read_mask(folder / listed["cup_mask"], file)
        for name, change in COPIES.items():
            pixels = change(photograph)
            (outline,) = find_discs(finder, [(pixels, False)], compute, careful=False)
            if (
                outline
                and (disc := outline.circle())
                and (found := measure_cups(network, [(pixels, disc)], compute)[0])
            ):
                yield {
                    "copy": name,
                    "ratio": found.vertical_ratio,
                    "experts": listed["expert_cdr"],
                    "doubtful": found.doubtful,
                    "iou": overlap(experts_cup, found.cup.mask(experts_cup.shape)).iou,
                }


def summary(rows: pd.DataFrame) -> pd.Series:
    errors = rows["ratio"] - rows["experts"]
    return pd.Series(
        {
            "photographs": len(rows),
            "mean absolute error": errors.abs().mean(),
            "mean error": errors.mean(),
            "SD of the error": errors.std(),
            "worst error": errors.abs().max(),
            "correlation": rows["ratio"].corr(rows["experts"]),
            "cup IoU": rows["iou"].mean(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    main(**vars(parser.parse_args()))
