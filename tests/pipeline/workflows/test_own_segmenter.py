"""A model that brings a segmenter gets that segmenter's crops in every command."""

import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import fundusgap as api
from pipeline.learning.finder import FINDER_FILE
from tests.drawing import save, write
from tests.pipeline.workflows.test_discs import shot
from tests.supplied import model_file


def scores_of(run):
    return pd.read_csv(run.folder / "scores.csv").set_index(["model", "image"])["score"].sort_index()


def test_score_and_a_second_model_leave_a_model_its_own_crops(tmp_path):
    with safe_open(FINDER_FILE, "numpy") as finder:
        weights = {name: finder.get_tensor(name) for name in finder.keys()}  # noqa: SIM118
        weights["classifier.last.bias"] += 3  # It outlines wider discs than the finder does.
        save_file(weights, tmp_path / "wider.safetensors", finder.metadata())
    for number in range(2):
        save(tmp_path / f"{number}.png", shot(number).pixels)
    manifest = write(tmp_path / "m.csv", "image", "0.png", "1.png")
    write(tmp_path / "bright.py", "def mean(pictures): return pictures.mean(axis=(1, 2, 3)) / 255")
    keys = "function = 'bright:mean'", "size = 48", "view = 'crop'"
    own = model_file(tmp_path, *keys, "segmenter = 'wider.safetensors'", name="own")
    plain = model_file(tmp_path, *keys, name="plain")
    alone = scores_of(api.validate(manifest, own, out=tmp_path / "alone", quiet=True))["own"]
    both = scores_of(api.validate(manifest, [own, plain], out=tmp_path / "both", quiet=True))
    assert both["own"].tolist() == pytest.approx(alone.tolist()) and (both["own"] - both["plain"]).abs().min() > 1e-3
    scored = api.score(tmp_path / "alone", manifest, cohort="again", quiet=True)
    assert scores_of(scored)["own"].tolist() == pytest.approx(alone.tolist())
