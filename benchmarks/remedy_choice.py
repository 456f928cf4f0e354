"""What the choice of a remedy costs a model that is better than the cup-to-disc ratio, and gains a worse one.

The model's logit and the ratio are normal within each label, with a correlation of 0.3. The choice reads a few
patients at 10% glaucoma, and its gain is measured on 20,000 others.
"""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from benchmarks.timing import Tables
from pipeline.core.arrays import Flags
from pipeline.stats.blends import Outputs, with_cup_ratio
from pipeline.stats.matching import weighted_auroc
from pipeline.stats.selection import choose, simultaneous_gains

MODEL_AUROCS = (0.7, 0.8, 0.88, 0.93, 0.97)
RATIO_AUROCS = (0.7, 0.82)
CASES = (10, 30)
CORRELATION = 0.3
REPEATS = 100


def measure(study: Path | None) -> Tables:
    return {"Mean change in AUROC": [_row(model, ratio) for ratio, model in product(RATIO_AUROCS, MODEL_AUROCS)]}


def _row(model_auroc: float, ratio_auroc: float) -> dict[str, object]:
    random = np.random.default_rng(0)

    def drawn(cases: int) -> tuple[Flags, Outputs]:
        glaucoma = np.arange(10 * cases) < cases
        noise = random.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], len(glaucoma))
        logits, ratios = (noise + np.outer(glaucoma, np.sqrt(2) * ndtri([model_auroc, ratio_auroc]))).T
        return glaucoma, Outputs(logits, ratios, None)

    def is_chosen(cases: int) -> bool:
        (glaucoma, local), patients = drawn(cases), np.arange(10 * cases)
        combined = {"combined": with_cup_ratio(local)(local.logits, local.cup_ratios)}
        gains = simultaneous_gains(glaucoma, patients, local.logits, combined)
        return choose(glaucoma, patients, local.logits, gains, combined).model is not None

    truth, later = drawn(2000)
    before, after = (
        weighted_auroc(truth, scores, np.ones(len(truth)))
        for scores in (later.logits, with_cup_ratio(later)(later.logits, later.cup_ratios))
    )
    row: dict[str, object] = {"model": model_auroc, "ratio": ratio_auroc, "always combined": f"{after - before:+.3f}"}
    for cases in CASES:
        share = np.mean([is_chosen(cases) for _ in range(REPEATS)])
        row[f"chosen on {cases} cases"] = f"{share * (after - before):+.3f} ({share:.0%})"
    return row
