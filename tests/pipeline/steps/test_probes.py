"""Crops with a planted cause, and models whose workings are known in place of trained ones."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from scipy.special import expit

from pipeline.analysis.analyse import analyse
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence
from pipeline.analysis.why.explain import explain
from pipeline.core.cache import NoCache
from pipeline.core.progress import Progress
from pipeline.imaging.quality import measure_quality
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.learning.predictor import Prediction, View
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop
from pipeline.steps.crops import pictures_of
from pipeline.steps.prediction import predict, score_rows
from pipeline.steps.probes import probe
from pipeline.store.blobs import pixels_of
from pipeline.store.tables import Tables
from pipeline.study.describing import describe_study
from tests.drawing import checked, circle, save, speckles, write


@dataclass
class Formula:
    """A `Predictor` that is no network."""

    name: str
    logit: callable
    view = View.CROP
    size = 64

    @property
    def digest(self):
        return self.name

    def predict(self, pictures):
        logits = (self.logit(picture.at(self.view, self.size)) for picture in pictures)
        return [Prediction(float(expit(logit)), logit) for logit in logits]


MODELS = {
    "marked": Formula("marked", lambda pixels: pixels[4:11, 4:11].mean() / 25 + pixels[24:40, 24:40].mean() / 50 - 8),
    "plain": Formula("plain", lambda pixels: pixels[24:40, 24:40, 2].mean() / 50 - 2),
}


PLANTS = {
    "plain": lambda pixels, glaucoma: pixels,
    "marked": lambda pixels, glaucoma: np.where(circle((64, 64), 7, 7, 6)[..., None] & glaucoma, np.uint8(255), pixels),
    "misleading": lambda pixels, glaucoma: PLANTS["marked"](pixels, not glaucoma),
    "same": lambda pixels, glaucoma: pixels,
    "blurred": lambda pixels, glaucoma: cv2.GaussianBlur(pixels, (0, 0), 1.5),
    "cast": lambda pixels, glaucoma: (pixels * [0.7, 1, 1.2]).clip(0, 255).astype(np.uint8),
}


def drawn(folder, name):
    """Glaucoma is a brighter disc. Returns the cohort's line of the study file."""
    disc, trains = circle((64, 64), 32, 32, 14), name in MODELS
    save(folder / name / "disc.png", disc)
    splits, lines = ["test"] * 40 + (["train"] * 20 + ["validation"] * 10) * trains, []
    for number, split in enumerate(splits):
        lift = np.uint8(40 + 8 * (number % 2) + number % 13)
        pixels = speckles((name, number), (64, 64)) // 2 + disc[..., None] * lift
        save(folder / name / f"{number}.png", PLANTS[name](pixels, bool(number % 2)))
        lines.append(f"{number}.png,{number % 2},{split},crop,disc.png")
    write(folder / name / "manifest.csv", "image,label,split,view,disc_mask", *lines)
    return f"cohorts.{name} = {{ classification = '{name}/manifest.csv', test_only = {str(not trains).lower()} }}"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder, quiet = tmp_path_factory.mktemp("planted"), Progress(quiet=True)
    study = checked(folder, "profile = 'smoke'", *(drawn(folder, name) for name in PLANTS))[0]
    context = RunContext(study.settings, 0, Runtime(choose_compute("cpu")), NoCache(folder), quiet)
    stored = []
    crops, cropping = crop(context, list(study.photographs.values()), set(study.photographs), None, stored.append)
    held_out = study.members("classification", splits=("validation", "test"))
    models = ({"task": "classification", "model": name, "trained_on": [name], "probabilities": True} for name in MODELS)
    scores = (
        score_rows(name, predict(context, model, pictures_of(held_out, crops)), held_out)
        for name, model in MODELS.items()
    )
    tables = Tables.joined([describe_study(study), cropping, Tables(models=models), *scores])
    evidence = Evidence(Observations(tables), analyse(tables, quiet))
    probes = probe(context, evidence, MODELS, crops)
    return (
        context,
        evidence,
        crops,
        explain(evidence, probes).frame("causes").set_index(["model", "other_cohort", "cause"]),
    )


@pytest.mark.parametrize(("cohort", "cause"), [("blurred", "sharpness"), ("cast", "colour")])
def test_each_planted_difference_is_seen_in_its_cohort_alone(planted, cohort, cause):
    verdicts = planted[3].loc["plain"].xs(cause, level="cause")["verdict"]
    assert verdicts[cohort] in ("costs", "differs") and verdicts["same"] == "not seen"


def test_the_mark_harms_only_the_model_that_reads_it_and_only_where_hiding_it_helps(planted):
    verdicts = planted[3].xs("shortcut", level="cause")["verdict"]
    assert verdicts["marked", "misleading"] == "costs" and verdicts["plain", "misleading"] == "not seen"
    assert verdicts["marked", "blurred"] == "differs"


@pytest.mark.parametrize(
    ("cohort", "kind", "measure"), [("blurred", "sharpness", "sharpness"), ("cast", "colour", "blueness")]
)
def test_altered_crops_measure_as_the_other_cohorts_do(planted, cohort, kind, measure):
    context, evidence, crops, _ = planted
    gauge = Formula("plain", lambda pixels: getattr(measure_quality(pixels), measure))
    rows = probe(context, evidence, MODELS | {"plain": gauge}, crops).frame("probes").query("model == 'plain'")
    altered = rows.loc[(rows["probe"] == f"{kind} of plain") & (rows["against"] == cohort), "score"].median()
    own, other = (
        np.median([expit(gauge.logit(crops[key].pixels)) for key in evidence.tested(name)["image_id"]])
        for name in ("plain", cohort)
    )
    assert abs(altered - other) < 0.3 * abs(own - other)


def test_colour_statistics_are_fitted_on_training_photographs_alone(planted):
    context, evidence, crops, _ = planted
    *others, last = evidence.tested("plain")["image_id"]
    changed = crops | {last: crops[evidence.tested("cast")["image_id"].iloc[0]]}
    before, after = (
        probe(context, evidence, MODELS, each).frame("probes").query("probe == 'colour statistics'")
        for each in (crops, changed)
    )
    assert before[before["image_id"].isin(others)].equals(after[after["image_id"].isin(others)])
    assert not before.equals(after)


def test_each_kept_example_is_the_picture_that_got_its_score(planted):
    context, evidence, crops, _ = planted
    rows = probe(context, evidence, MODELS, crops).frame("cause_examples").query("model == 'plain'")
    assert {"sharpness of plain", "colour of plain", "disc blanked", "disc alone", "unchanged"} <= set(rows["probe"])
    again = [expit(MODELS["plain"].logit(pixels_of(picture))) for picture in rows["picture"]]
    assert again == pytest.approx(rows["score"].tolist(), abs=0.01)  # They are kept as JPEG.
    labels = evidence.photographs.set_index("image_id")["label"]
    pairs = rows["image_id"].map(labels).groupby([rows[name] for name in ("other_cohort", "cause", "cohort", "probe")])
    assert {tuple(pair) for _, pair in pairs} == {("glaucoma", "normal")}
