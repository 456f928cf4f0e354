import numpy as np
import pandas as pd
import pytest

from pipeline.core.cache import NoCache
from pipeline.core.progress import Progress
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.learning.predictor import Prediction
from pipeline.steps.classification import training_data
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop
from pipeline.steps.label_draws import draw_local_labels
from tests.drawing import checked, cohort


@pytest.fixture(scope="module")
def context_and_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name in "ab":
        cohort(folder / name, 30)
    study = checked(folder, *(f"cohorts.{name}.classification = '{name}/manifest.csv'" for name in "ab"))[0]
    return RunContext(study.settings, 0, Runtime(choose_compute("cpu")), NoCache(folder), Progress(quiet=True)), study


def test_a_classifier_gets_its_cohorts_training_and_validation_photographs_with_their_labels(context_and_study):
    context, study = context_and_study
    crops, _ = crop(context, list(study.photographs.values()), set(study.photographs), None, lambda _: None)
    data = training_data(study, ["a"], crops, context.settings.classification.size, None)
    for split, given in (("train", data.train), ("validation", data.validation)):
        expected = {
            (crops[use.image_id].pixels.tobytes(), int(study.photographs[use.image_id].patient[1:]) % 2 == 1)
            for use, own in study.splits.items()
            if (use.cohort, own) == ("a", split)
        }
        assert set(zip(map(np.ndarray.tobytes, given.pixels), given.glaucoma, strict=True)) == expected


def test_local_labels_teach_a_model_what_its_features_already_hold(context_and_study):
    context, study = context_and_study
    random = np.random.default_rng(0)
    found = {
        key: Prediction(0.5, 0, random.normal(3 * (each.label == "glaucoma"), 1, 4))
        for key, each in study.photographs.items()
    }
    areas = pd.DataFrame(draw_local_labels(context, study, dict.fromkeys("ab", found), [])).groupby("patients")["auroc"]
    assert areas.mean()[0] == 0.5 and areas.mean()[10] > 0.9
