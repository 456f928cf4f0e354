"""Case mix on drawn eyes, whose cups the built-in segmenter measures. The classifier is the true ratio plus noise."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.case_mix import as_tables
from benchmarks.timing import Tables
from pipeline.analysis.analyse import analyse
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.core.wording import with_interval
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import CLINIC, STUDIO, Camera, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.quality import SIDE, blurred, measure_quality
from pipeline.imaging.windows import Circle, cut
from pipeline.learning.compute import choose_compute
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE, measure_cups
from pipeline.learning.weights import load_segmenter

EYES, ZOOM = 100, 1.6
# The mean true ratio with glaucoma (it is 0.42 without), the camera, and a further blur in pixels.
COHORTS = {
    "own": (0.65, STUDIO, 0),
    "alike in all": (0.65, STUDIO, 0),
    "smaller glaucomatous cups": (0.52, STUDIO, 0),
    "a hazier camera": (0.65, CLINIC, 0),
    "heavily blurred": (0.65, STUDIO, 3),
}


def measure(study: Path | None) -> Tables:
    photographs = pd.concat(
        [_drawn(*design, seed).assign(cohort=name) for seed, (name, design) in enumerate(COHORTS.items())],
        ignore_index=True,
    )
    results = analyse(as_tables(photographs.assign(patient=photographs.index)), Progress(quiet=True))
    causes, figures = results.frame("causes"), results.frame("explanations").set_index(["measure", "other_cohort"])
    named = causes[causes["verdict"].isin([Verdict.COSTS, Verdict.DIFFERS]) & (causes["cause"] != Cause.RANKING)]
    return {
        f"{EYES} drawn eyes in each cohort": [
            {
                "the other cohort": row.other_cohort,
                "change in the distance": with_interval(figures.loc["ratio_distance", row.other_cohort], "difference"),
                "case mix": row.verdict,
                "named": ", ".join(named.loc[named["other_cohort"] == row.other_cohort, "cause"]) or "nothing",
            }
            for row in causes[causes["cause"] == Cause.CASE_MIX].itertuples()
        ]
    }


def _drawn(glaucoma_ratio: float, camera: Camera, blur: float, seed: int) -> pd.DataFrame:
    random, glaucoma, crops = np.random.default_rng(seed), np.arange(EYES) % 2 == 1, []
    true_ratios = random.normal(np.where(glaucoma, glaucoma_ratio, 0.42), 0.07).clip(0.15, 0.9)
    for ratio in true_ratios:
        shot = photograph(paint_eye(ratio, False, random.uniform(0, 0.6), random), False, camera, random)
        disc = enclosing_circle(shot.disc)
        assert disc is not None
        crop = cut(shot.pixels, disc.window(ZOOM), SIDE)
        crops.append(blurred(crop, blur) if blur else crop)
    in_crop = Circle(SIDE / 2, SIDE / 2, SIDE / 2 / ZOOM)
    cups = measure_cups(load_segmenter(CUP_SEGMENTER_FILE), [(crop, in_crop) for crop in crops], choose_compute("cpu"))
    return pd.DataFrame(asdict(measure_quality(crop)) for crop in crops).assign(
        field_of_view=np.nan,
        glaucoma=glaucoma,
        ratio=[cup.vertical_ratio if cup else np.nan for cup in cups],
        score=expit(15 * (true_ratios - 0.53) + random.normal(size=EYES)),
    )
