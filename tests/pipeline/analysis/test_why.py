"""Causes planted in simulated scores and measures, where the truth is known."""

import re
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from pipeline.analysis.analyse import analyse
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence, auroc_change, is_harm
from pipeline.analysis.why.explain import explain
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import DiscOrigin
from pipeline.imaging.regions import Region
from pipeline.steps.alterations import disc_alone, without_disc
from pipeline.steps.crops import Crop
from pipeline.store.blobs import png
from pipeline.store.tables import Tables
from tests.drawing import circle

MEASURES = ("sharpness", "exposure", "contrast", "redness", "blueness", "field_of_view")
MARKS = ("mark", "harmless mark", "misleading mark")
PREDICTED = {  # the logit of a crop by the predicted disc
    "poor discs": lambda logit, noise: 0.2 * logit + noise,
    "reordering discs": lambda logit, noise: np.sign(logit) * abs(noise),
}


def causes(plant, origins=None, seed=0, tested=150):
    random, rows = np.random.default_rng(seed), defaultdict(list)
    rows["models"].extend([{"task": "classification", "model": "m", "trained_on": ["own"], "probabilities": True}])
    for cohort in ("own", "other"):
        rows["cohorts"].extend([{"cohort": cohort, "labels_from_readers": False}])
        planted = plant if cohort == "other" else None
        for number in range(200):
            key, sign = {"image_id": f"{cohort}{number}"}, 1 if number % 2 else -1
            label = "glaucoma" if sign > 0 else "normal"
            rows["images"].extend([key | {"source": cohort, "label": label, "patient_group": key["image_id"]}])
            rows["splits"].extend(
                [
                    key
                    | {"task": "classification", "cohort": cohort, "split": "test" if number < tested else "validation"}
                ],
            )
            noise, quality = random.normal(), dict(zip(MEASURES, random.normal(5, 1, 6), strict=True))
            quality["sharpness"] -= 2 * (planted == "blur")
            quality["blueness"] += 2 * (planted == "cast")
            logit = (
                sign * (0.4 if planted in ("blur", "mark", "misleading mark") else 1.5)
                + noise
                + 2.5 * (planted == "threshold")
            )
            blanked = random.normal() + 1.5 * sign * (
                plant == "cue in both" or (plant in (*MARKS, "few discs") and cohort == "own")
            )
            probes = {"unchanged": logit, "disc blanked": blanked, "colour statistics": random.normal()}
            # Hiding the cue restores the disc's signal where the cue misleads, and else gives nothing back.
            probes["disc alone"] = (sign * 1.5 + noise if plant == "misleading mark" else logit) + random.normal(0, 0.3)
            probes["true disc"] = logit
            probes["predicted disc"] = PREDICTED.get(plant, lambda logit, noise: logit)(logit, random.normal())
            if plant == "few discs" and cohort == "own" and number >= 60:
                del probes["disc blanked"]
            rows["quality"].extend([key | quality])
            rows["predictions"].extend([key | {"model": "m", "score": expit(logit)}])
            rows["probes"].extend(
                (key | {"probe": name, "model": "m", "score": expit(value)} for name, value in probes.items())
            )
            for cause, signal in (("sharpness", 0.4), ("colour", 1.5)):
                altered = {
                    "probe": f"{cause} of own",
                    "model": "m",
                    "against": "other",
                    "score": expit(sign * signal + noise),
                }
                rows["probes"].extend([key | altered])
    observed = Observations(tables := Tables(**rows))
    evidence = Evidence(observed, analyse(tables, Progress(quiet=True)))
    return {row["cause"]: row for row in explain(evidence, tables, origins)["causes"]}


def named(plant):
    return {cause: row["verdict"] for cause, row in causes(plant).items() if row["verdict"] in ("costs", "differs")}


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        (None, {}),
        ("cue in both", {}),
        ("blur", {"ranking": "costs", "sharpness": "costs"}),
        ("cast", {"colour": "differs"}),
        ("threshold", {"threshold": "costs"}),
        ("mark", {"ranking": "costs", "shortcut": "differs"}),
        ("misleading mark", {"ranking": "costs", "shortcut": "costs"}),
        ("harmless mark", {"shortcut": "differs"}),
    ],
)
def test_the_planted_cause_is_named_and_no_other(plant, expected):
    assert named(plant) == expected


@pytest.mark.parametrize(("plant", "verdict"), [("threshold", "costs"), (None, "not seen")])
def test_moved_scores_are_shown_to_harm_where_every_patient_is_tested(plant, verdict):
    row = causes(plant, tested=200)["threshold"]
    found = re.search(r"other patients of other, by cross-validation, takes it to (0\.\d+)", row["finding"])
    assert row["verdict"] == verdict and float(found[1]) == pytest.approx(norm.cdf(1.5), abs=0.04)


@pytest.mark.parametrize(("x", "radius"), [(32, 20), (32, 29), (22, 15)])
def test_the_disc_that_was_found_is_blanked_whole_and_none_is_guessed(x, radius):
    disc = circle((64, 64), x, 32, radius)
    pixels = np.dstack([np.where(disc, 255, 90).astype(np.uint8)] * 3)
    found, lost = (Crop(pixels, b"", mask, None, None, None, None) for mask in (png(disc), None))
    assert (without_disc(found) == 90).all() and without_disc(lost) is None


def test_no_shortcut_is_claimed_where_most_discs_cannot_be_blanked():
    row = causes("few discs")["shortcut"]
    assert row["verdict"] == "cannot tell" and "no disc to blank out on 90 of the 150 crops of own" in row["finding"]


@pytest.mark.parametrize(
    ("origin", "verdict", "text"),
    [
        (
            DiscOrigin.NO_SEGMENTER,
            "differs",
            "nothing to find the disc, 40 of the 150 test photographs of other are classified whole",
        ),
        (DiscOrigin.NOT_FOUND, "differs", "No disc was found on 40 of the 40 test photographs of other"),
        (DiscOrigin.PREDICTED, "not seen", "A disc was found on each of the 40 test photographs of other"),
        (DiscOrigin.GIVEN, "not seen", "No disc had to be found on the test photographs of other"),
    ],
)
def test_the_cropping_card_counts_only_photographs_whose_disc_was_searched_for(origin, verdict, text):
    origins = {f"{cohort}{number}": DiscOrigin.GIVEN for cohort in ("own", "other") for number in range(200)}
    row = causes(None, origins | {f"other{number}": origin for number in range(40)})["cropping"]
    assert row["verdict"] == verdict and text in row["finding"]
    assert ("No disc was" in row["finding"]) == ("No disc was" in text)


def test_the_gain_from_hiding_a_misleading_cue_is_the_binormal_one():
    found = re.search(r"raised the AUROC from (0\.\d+) to (0\.\d+)", causes("misleading mark")["shortcut"]["finding"])
    expected = norm.cdf(0.8 / np.sqrt(2)), norm.cdf(3 / np.sqrt(2 * 1.09))
    assert [float(area) for area in found.groups()] == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize(
    ("plant", "origin", "verdict"),
    [
        ("poor discs", DiscOrigin.PREDICTED, "costs"),
        ("poor discs", DiscOrigin.GIVEN, "not seen"),  # No test photograph is cropped by a predicted disc.
        ("reordering discs", DiscOrigin.PREDICTED, "costs"),
        (None, DiscOrigin.PREDICTED, "not seen"),
    ],
)
def test_the_cropping_card_says_that_the_auroc_fell_exactly_where_its_verdict_is_harm(plant, origin, verdict):
    origins = {f"{cohort}{number}": origin for cohort in ("own", "other") for number in range(200)}
    row = causes(plant, origins, tested=200)["cropping"]
    assert row["verdict"] == verdict and ("lowered the AUROC" in row["finding"]) == (verdict == "costs")
    assert verdict != "costs" or "moved 0 scores" not in row["finding"]


@pytest.mark.parametrize(
    ("loss", "low", "words"), [(0.05, 0.02, "lowered"), (0.004, 0.001, "too small"), (0.05, -0.01, "took")]
)
def test_a_loss_is_harm_only_if_it_is_clear_and_at_least_a_point(loss, low, words):
    row = {"own": 0.9, "other": 0.9 - loss, "difference": loss, "ci_low": low, "ci_high": 2 * loss - low}
    assert words in auroc_change(row) and is_harm(row) == (words == "lowered") == ("lowered" in auroc_change(row))


def test_nothing_outside_the_disc_reaches_the_picture_of_the_disc_alone():
    disc, random = circle((64, 64), 30, 34, 14), np.random.default_rng(0)
    near = circle((64, 64), 30, 34, 18)[..., None]
    eye, *surrounds = random.integers(0, 256, (3, 64, 64, 3), np.uint8)
    first, second = (disc_alone(Region(np.where(near, eye, surround), disc)) for surround in surrounds)
    assert (first == second).all() and (first[disc] == eye[disc]).all()
