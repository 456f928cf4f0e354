"""Causes planted in simulated scores and measures, where the truth is known."""

import numpy as np
import pytest
from scipy.special import expit

from pipeline.progress import Progress
from pipeline.stages.measure import measure
from pipeline.stages.why.explain import explain
from pipeline.store.results import Results

MEASURES = ("sharpness", "exposure", "contrast", "redness", "blueness", "field_of_view")


def named(plant, seed=0):
    random, results = np.random.default_rng(seed), Results()
    results.add("models", [{"task": "classification", "model": "m", "trained_on": ["own"], "probabilities": True}])
    for cohort in ("own", "other"):
        results.add("cohorts", [{"cohort": cohort, "labels_from_readers": False}])
        planted = plant if cohort == "other" else None
        for number in range(200):
            key, sign = {"image_id": f"{cohort}{number}"}, 1 if number % 2 else -1
            label = "glaucoma" if sign > 0 else "normal"
            results.add("images", [key | {"source": cohort, "label": label, "patient_group": key["image_id"]}])
            results.add(
                "splits",
                [key | {"task": "classification", "cohort": cohort, "split": "test" if number < 150 else "validation"}],
            )
            noise, quality = random.normal(), dict(zip(MEASURES, random.normal(5, 1, 6), strict=True))
            quality["sharpness"] -= 2 * (planted == "blur")
            quality["blueness"] += 2 * (planted == "cast")
            logit = sign * (0.4 if planted in ("blur", "mark") else 1.5) + noise + 2.5 * (planted == "threshold")
            blanked = random.normal() + 1.5 * sign * (
                plant == "cue in both" or (plant in ("mark", "harmless mark") and cohort == "own")
            )
            probes = {"unchanged": logit, "disc blanked": blanked, "colour statistics": random.normal()}
            results.add("quality", [key | quality])
            results.add("predictions", [key | {"model": "m", "score": expit(logit)}])
            results.add(
                "probes", (key | {"probe": name, "model": "m", "score": expit(value)} for name, value in probes.items())
            )
            for cause, signal in (("sharpness", 0.4), ("colour", 1.5)):
                altered = {
                    "probe": f"{cause} of own",
                    "model": "m",
                    "against": "other",
                    "score": expit(sign * signal + noise),
                }
                results.add("probes", [key | altered])
    measure(results, Progress(quiet=True))
    explain(results)
    return {row["cause"]: row["verdict"] for row in results.rows["causes"] if row["verdict"] in ("costs", "differs")}


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        (None, {}),
        ("cue in both", {}),
        ("blur", {"ranking": "costs", "sharpness": "costs"}),
        ("cast", {"colour": "differs"}),
        ("threshold", {"threshold": "costs"}),
        ("mark", {"ranking": "costs", "shortcut": "costs"}),
        ("harmless mark", {"shortcut": "differs"}),
    ],
)
def test_the_planted_cause_is_named_and_no_other(plant, expected):
    assert named(plant) == expected
