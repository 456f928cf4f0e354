"""A user's model that changes, exits, fails on altered pictures, or scores from 0 to 100."""

import numpy as np
import pytest
import torch

import fundusgap as api
from pipeline.config.model_file import read_model_file
from pipeline.core.problems import InputError
from tests.drawing import write
from tests.supplied import SIZE, clinic, model_file, save_onnx, small_network

# The test patterns have no grey corner, which every drawn photograph has.
PRELUDE = """
import os, sys
import numpy as np
def blue(x): return x[:, 21:27, 25:31, 2].mean(axis=(1, 2)) / 255
def real(x): return np.ptp(x[:, 2, 2].astype(int), axis=1) < 20
def dark(x): return real(x) & (x[:, 40:, :, 0].mean(axis=(1, 2)) < 100)
"""


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return clinic(tmp_path_factory.mktemp("photographs") / "north", 4)


@pytest.fixture
def validate(manifest, tmp_path):
    def validated(code, *lines, **flags):
        write(tmp_path / "mine.py", PRELUDE, code)
        path = model_file(tmp_path, "function = 'mine:f'", f"size = {SIZE}", *lines)
        return api.validate(manifest, path, out=tmp_path / "out", quiet=True, **flags)

    return validated


def scores(run):
    return run.table("predictions").merge(run.table("images")).sort_values("path")["score"].to_numpy()


def test_weights_in_a_file_count_though_they_change_one_photographs_score_alone(validate, tmp_path):
    code = f"def f(x): return np.minimum(blue(x), np.where(real(x), np.load({str(tmp_path / 'w.npy')!r}), 1))"
    np.save(tmp_path / "w.npy", 1.0)
    before = scores(validate(code))
    np.save(tmp_path / "w.npy", ceiling := np.sort(before)[-2:].mean())
    assert scores(validate(code)) == pytest.approx(np.minimum(before, ceiling))


def test_weights_that_no_file_shows_count_though_the_test_patterns_do_not_feel_them(validate, monkeypatch):
    code = "def f(x): return blue(x) * np.where(real(x), float(os.environ['GAIN']), 1)"
    monkeypatch.setenv("GAIN", "1")
    before = scores(validate(code))
    monkeypatch.setenv("GAIN", "0.5")
    assert scores(validate(code)) == pytest.approx(before / 2)


def test_score_refuses_a_function_whose_weights_have_changed(validate, monkeypatch, tmp_path):
    monkeypatch.setenv("GAIN", "1")
    run = validate("def f(x): return blue(x) * float(os.environ['GAIN'])")
    monkeypatch.setenv("GAIN", "0.5")
    with pytest.raises(InputError, match="its weights have changed"):
        api.score(run, clinic(tmp_path / "south", 1), cohort="south", quiet=True)


@pytest.mark.parametrize(
    "code",
    [
        "sys.exit(0)",
        "def f(x): sys.exit(0)",
        *(f"def f(x): return sys.exit(0) if {pictures}(x).any() else blue(x)" for pictures in ("real", "dark")),
    ],
    ids=["on import", "on a test pattern", "on a photograph", "on a stress picture"],
)
def test_a_function_that_exits_is_an_error(validate, tmp_path, code):
    with pytest.raises(InputError, match=r"it called sys\.exit\(0\)"):
        validate(code)
    assert not (tmp_path / "out/latest").exists()


def test_exits_are_errors_in_init_and_in_a_remedy_too(manifest, tmp_path, fundusgap, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "leaves.py", "import sys", "sys.exit()").parent)
    remedy = "settings.remedies = ['mine']", "settings.remedy.mine.kind = 'leaves:Remedy'"
    study = write(tmp_path / "s.toml", *remedy, f"cohorts.north.classification = '{manifest}'")
    for command in (("init", "--model", "leaves:f", "--out", tmp_path / "m.toml"), ("check", study)):
        outcome = fundusgap(*command)
        assert outcome.status == 2 and "it called sys.exit(None)" in outcome.err


@pytest.mark.parametrize("failure", ["1 / 0", "np.where(dark(x), np.nan, blue(x))"])
def test_failing_on_a_stress_picture_counts_as_refusing_it(validate, failure):
    run = validate(f"def f(x): return {failure} if dark(x).any() else blue(x)")
    refused = run.table("stress", metric="refused")
    assert dict(refused[["change", "value"]].to_numpy()) == {"darkened": 1}
    assert len(scores(run)) == 8 and "m refused or failed on 8 of" in str(run.warnings)


@pytest.mark.parametrize("lines", [(), ("output = 'scores'",)])
def test_scores_up_to_100_get_a_threshold_and_maps_on_their_scale_and_no_calibration(validate, lines):
    run = validate("def f(x): return 100 * blue(x)", *lines, threshold=50)
    assert sorted(scores(run) >= 50) == [False] * 4 + [True] * 4
    assert run.table("screening", ungradable="referred", metric=["sensitivity", "specificity"])["value"].eq(1).all()
    assert run.table("metrics", metric=["brier", "sensitivity"])["value"].isna().all()
    assert all(np.stack(cam).max() > 1 for cam in run.table("cams")["map"])
    assert ("outside 0 to 1" in str(run.warnings)) == (not lines)


@pytest.mark.parametrize(("factor", "threshold"), [(100, 0.5), (1, 50)])
def test_a_threshold_on_another_scale_than_the_scores_stops(validate, factor, threshold):
    with pytest.raises(InputError, match="its scores run from"):
        validate(f"def f(x): return {factor} * blue(x)", f"threshold = {threshold}")


def test_init_does_not_take_scores_up_to_100_for_logits(tmp_path):
    write(tmp_path / "percent.py", "def f(x): return x.mean(axis=(1, 2, 3)) / 2.55")
    assert read_model_file(api.init(model="percent:f", out=tmp_path / "m.toml")).output == "scores"


class Percent(torch.nn.Module):
    def forward(self, logits):
        return 100 * (logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_network_that_gives_percentages_stops_until_its_file_says_so(manifest, tmp_path, outputs):
    save_onnx(torch.nn.Sequential(small_network(outputs), Percent()), tmp_path / "m.onnx")
    lines = "file = 'm.onnx'", f"positive = {outputs - 1}"
    with pytest.raises(InputError, match='Set output = "scores"'):
        api.validate(manifest, model_file(tmp_path, *lines), out=tmp_path / "out", quiet=True)
    run = api.validate(manifest, model_file(tmp_path, *lines, "output = 'scores'"), out=tmp_path / "out", quiet=True)
    assert scores(run).max() > 1
