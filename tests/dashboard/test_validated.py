"""The README's example of `validate`, as written, and the pages of runs from that command."""

import re
import shlex
from pathlib import Path

import pytest

import fundusgap as api
from tests.dashboard.reading import html_of, texts_of
from tests.drawing import write
from tests.supplied import clinic, model_file

ROOT = Path(__file__).parents[2]


def test_the_readmes_example_runs_as_written(tmp_path, monkeypatch, fundusgap, run_example):
    monkeypatch.chdir(tmp_path)
    run_example("examples/clinic.py")
    monkeypatch.chdir("artifacts/clinic")
    commands = re.findall(r"^fundusgap ((?:init|validate) .*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert [fundusgap(*shlex.split(each, comments=True)).status for each in commands] == [0, 0]
    run = api.load("results")
    area = run.table("metrics", metric="auroc").iloc[0]
    assert area["value"] > 0.8 and (area["n_images"], area["n_patients"]) == (60, 30) and run.figure("stress").data
    texts = texts_of(Path("results").resolve())
    assert all("Classifiers: ONNX file, supplied" in text for text in texts.values())
    assert "Occlusion maps" in texts["Attention"] and "were not compared with its developer’s" in texts["Model"]
    assert "".join(html_of(Path("results").resolve(), "Model")).count("data:image/png") == 12 + 6


@pytest.mark.parametrize("labels", [False, True])
def test_every_page_opens_without_labels_and_with_refused_photographs(tmp_path, labels):
    write(tmp_path / "shy.py", "def f(x): return ['ungradable' if p.sum() % 4 == 0 else p.mean() / 255 for p in x]")
    model = model_file(tmp_path, "function = 'shy:f'", "size = 16")
    run = api.validate(clinic(tmp_path / "new", 6, labels=labels), model, out=tmp_path / "out", quiet=True)
    assert len(run.table("refusals")) and len(run.table("refusals")) + len(run.table("predictions")) == 12
    texts = texts_of(tmp_path / "out")
    assert ("none has a label" in texts["Overview"]) != labels and "Stress test" in texts["Model"]
