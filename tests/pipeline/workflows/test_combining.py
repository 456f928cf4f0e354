"""The default remedies in a run. The crops are noise, so every classifier guesses, and their ratios are planted."""

import re
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import fundusgap
from dashboard.export.documents import documents_of
from dashboard.export.methods import methods_text
from dashboard.export.report import report_html, supplement_html
from dashboard.views.run_data import RunData
from fundusgap.cli.run_summary import print_run
from pipeline.steps.crops import Cup
from pipeline.steps.cups import BuiltInCups
from pipeline.store.reader import Run, locate_run
from pipeline.workflows.export_models import _blends, _threshold
from tests.dashboard.reading import html_of, passages
from tests.drawing import cohort, write
from tests.tiny import run_command, tiny_resnet

REMEDIES = "remedies = ['cup_ratio', 'regularise+self_training', 'regularise+self_training+cup_ratio']"
JARGON = re.compile(r"\w\+[a-z]|[Ss]elf.training|regularise|cup_ratio|last layer|[Ff]rozen")


def planted(_, photographs, cropped_by):
    """Glaucoma has the larger cups. Patient 0 shows no disc."""

    def cup(file):
        patient, noise = int(file.stem[:-1]), zlib.crc32(file.name.encode()) / 2**32
        return Cup(0.4 + 0.2 * (patient % 2) + 0.3 * noise) if patient else None

    return [cup(decoded.photograph.file) for decoded in photographs]


@pytest.fixture(scope="module", autouse=True)
def cups():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BuiltInCups, "measure", planted)
        patch.setattr(BuiltInCups, "learnt_from", lambda _, photograph: photograph.file.parent.name == "ccc")
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The cup segmenter has learnt from `ccc`."""
    folder = tmp_path_factory.mktemp("combining")
    lines = ["profile = 'smoke'"]
    for name, patients in (("a", 14), ("bb", 40), ("ccc", 10)):
        cohort(folder / name, patients, view=lambda _: "crop")
        lines.append(f"cohorts.{name} = {{ classification = '{name}/manifest.csv', shares_patients_with = [] }}")
    lines += ["[settings]", "precision = 'float32'", "classification.frozen = true", "labels.patients = [6]", REMEDIES]
    run_command("run", write(folder / "study.toml", *lines), "--out", folder / "out")
    return Run(locate_run(folder / "out"))


def test_the_combination_is_recommended_and_needs_no_label(run):
    advice = run.table("recommendations", parent="a", target_cohort="bb").iloc[0]
    assert "cup_ratio" in advice["model"] and advice["gain"] > 0.15
    assert set(run.table("remedies", parent="a", target_cohort="bb")["needs"]) == {"photographs"}


def test_no_figure_is_given_on_photographs_that_the_cup_segmenter_learnt_from(run):
    tested = run.table("metrics").loc[lambda rows: rows["model"].str.contains("cup_ratio")]
    assert set(tested["test_cohort"]) == {"a", "bb"} and not tested["model"].str.endswith("@ccc").any()
    assert run.table("warnings")["message"].str.contains("ratio was not tried on ccc,").any()


def scored(run, folder, *paths):
    manifest = write(run.folder.parents[1] / f"bb/{folder.name}.csv", "image,view", *(f"{path},crop" for path in paths))
    with tiny_resnet():
        new = fundusgap.score(run.folder, manifest, cohort="later", out=folder, quiet=True)
    return pd.read_csv(new.folder / "scores.csv").pivot(index="image", columns="model", values="score")


def test_an_adapted_model_refers_as_many_as_its_parent_and_scores_a_photograph_by_itself(run, tmp_path):
    trained = run.table("splits", cohort="bb", split="train").merge(run.table("images"))["path"]
    scores = scored(run, tmp_path / "all", *trained, *({"0r.png"} - set(trained)))
    thresholds = run.table("thresholds", rule="validation").set_index("model")["threshold"]
    for model in run.table("remedies", parent="a", target_cohort="bb")["model"]:
        assert thresholds[model] == thresholds["a"]
        for threshold in scores["a"].quantile([0.25, 0.5, 0.8]):
            referred = (scores.loc[trained, ["a", model]] >= threshold).sum()
            assert abs(referred["a"] - referred[model]) <= 1
    assert scores.at["0r.png", "a+cup_ratio@bb"] == pytest.approx(scores.at["0r.png", "a"])
    alone = scored(run, tmp_path / "one", trained.iloc[-1])
    assert alone.iloc[0].tolist() == pytest.approx(scores.loc[trained.iloc[-1]].tolist(), abs=1e-3)


def test_an_exported_models_threshold_is_on_the_scale_of_its_file(run):
    (model,) = run.rows("models", model="a+regularise+self_training@bb")
    (to_parents_scale,) = _blends(model)
    in_run = expit(to_parents_scale(logit(np.array([_threshold(run, model)])), np.array([np.nan])))
    assert in_run == pytest.approx(run.table("thresholds", model="a", rule="validation")["threshold"], abs=1e-3)


def test_no_sentence_has_a_code_name_or_jargon(run, capsys):
    """Tables may give a model's name, which a flag needs."""
    data = RunData(Run(locate_run(run.folder)))
    print_run(run)
    printed = " ".join(line for line in capsys.readouterr().out.splitlines() if not line.startswith((" ", "Published")))
    documents = documents_of(data)
    remedied = {"model": "a+cup_ratio@bb", "cohort": "bb"}
    pages = [html_of(run.folder.parent, title, **remedied) for title in ("Remedies", "Classification", "Screening")]
    pages += [html_of(run.folder.parent, "Overview"), [report_html(data, documents), supplement_html(data, documents)]]
    texts = [printed, methods_text(data), *(text for page in pages for text in passages(" ".join(page)))]
    assert "with the cup-to-disc ratio" in " ".join(printed.split())
    assert not [
        text[max(found.start() - 60, 0) : found.end() + 30] for text in texts for found in JARGON.finditer(text)
    ]
