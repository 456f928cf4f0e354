import inspect
import json
import os
import pydoc
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import typer
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from sklearn.metrics import roc_auc_score

import fundusgap
from benchmarks.invented_run import publish_invented_run
from dashboard.figures.catalogue import FIGURES
from fundusgap.cli import app
from pipeline.config.screening import FLAGS, ScreeningKeywords
from pipeline.core.progress import Progress
from pipeline.store.reader import locate_run
from tests.dashboard.runs import scores_table
from tests.drawing import TINY, cohort, save, write

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/pipeline/stats/fixtures"


def table(size=40):
    numbers = np.arange(size)
    scores = (numbers % 7 + 3 * (numbers % 2)) / 10
    columns = {"image": [f"{n}.jpg" for n in numbers], "label": numbers % 2, "score": scores, "patient": numbers // 4}
    return pd.DataFrame(columns).assign(cohort="site", model="m")


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """The run of `table`, from a file."""
    folder = tmp_path_factory.mktemp("evaluated")
    table().to_csv(folder / "p.csv", index=False)
    return fundusgap.evaluate(str(folder / "p.csv"), out=folder / "out")


def python(code, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)


def test_the_example_goes_from_a_dataframe_to_a_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scores = runpy.run_path(ROOT / "examples/from_scores.py")["scores"]
    cohorts = scores.groupby("cohort", sort=False)
    own, other = (roc_auc_score(rows["label"] == "glaucoma", rows["score"]) for _, rows in cohorts)
    assert f"AUROC falls from {own:.3f} on public to {other:.3f} on clinic" in capsys.readouterr().out
    assert all(text in Path("roc.html").read_text() for text in ("synthetic data", f"resnet: {other:.3f}"))


@pytest.mark.parametrize(("name", "command"), typer.main.get_command(app).commands.items())
def test_each_command_has_a_function_with_its_flags_as_keywords(name, command):
    function = getattr(fundusgap, "import_" if name == "import" else name)
    flags = {each.opts[0].lstrip("-").replace("-", "_").lower() for each in command.params}
    assert flags == inspect.signature(function).parameters.keys() - {"quiet"} and function.__doc__


def test_type_checkers_and_help_know_every_screening_keyword_and_a_misspelt_one_is_refused(tmp_path):
    keywords = {flag.keyword for flag in FLAGS.values()}
    assert keywords == ScreeningKeywords.__annotations__.keys() >= {"threshold", "attribute", "min_sensitivity"}
    for function in (fundusgap.run, fundusgap.score, fundusgap.validate, fundusgap.evaluate):
        shown = pydoc.render_doc(function)
        assert all(f"{keyword}: " in shown and f"`{keyword}`: " in shown for keyword in keywords)
    with pytest.raises(TypeError, match="unexpected keyword argument 'treshold'"):
        fundusgap.evaluate(table(), tmp_path, treshold=0.4)


@pytest.mark.parametrize(
    "changed",
    [
        lambda rows: rows,
        lambda rows: rows.set_index("image"),
        lambda rows: rows.set_axis([5] * len(rows)),
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.astype({"label": bool, "patient": float, "cohort": "category"}),
        lambda rows: rows.assign(image=rows["image"].map(Path)).rename(columns=str.title),
    ],
)
def test_a_dataframe_gives_what_its_file_gives_and_is_left_as_it_was(evaluated, tmp_path, changed):
    given = changed(table())
    run = fundusgap.evaluate(given, out=tmp_path / "out")
    assert all(evaluated.table(name).equals(run.table(name)) for name in ("images", "predictions", "metrics"))
    assert given.equals(changed(table()))


def test_own_headings_values_and_readers_as_mappings_and_dataframes(tmp_path):
    rows = table().rename(columns={"score": "P"}).assign(label=["GON-", "GON+"] * 20, name="Smith")
    readings = pd.DataFrame({"image": rows["image"], "reader": "A", "grade": ["normal", "glaucoma"] * 20})
    words = {"glaucoma": ["GON+", "POAG"], "normal": "GON-"}
    run = fundusgap.evaluate(
        rows, tmp_path, readings=readings, column={"score": "P"}, value=words, ignore_column="name"
    )
    assert run.table("metrics", metric="auroc")["value"].item() == pytest.approx(
        roc_auc_score(table()["label"], table()["score"])
    )
    assert len(run.table("readings")) == 40 and run.table("attributes").empty


def test_load_gives_the_latest_run_or_the_one_named(tmp_path):
    first, second = (fundusgap.evaluate(table(size), tmp_path) for size in (20, 40))
    assert (
        fundusgap.load(tmp_path).id == second.id and len(fundusgap.load(tmp_path, run=first.id).table("images")) == 20
    )
    assert len(second.table("images", has_patient_id=True, patient=[0, 1])) == 8
    second.close()
    assert len(second.table("models", parent=None)) == 1 and second.table("metrics", value="x").empty


def test_a_list_column_is_matched_by_membership_and_a_figure_finds_its_cohort(tmp_path):
    both = pd.concat([table().assign(trained_on="site"), table().assign(cohort="far", model="n", trained_on="far")])
    run = fundusgap.evaluate(both, tmp_path, synthetic=np.True_, column=None)
    assert run.table("models", trained_on="far")["model"].tolist() == ["n"] and run.synthetic
    assert "far" in run.figure("calibration", model="n").layout.title.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.table("metric"), "Name one of: .*metrics"),
        (lambda run: run.table("metrics", cohort="site"), "no column cohort"),
        (lambda run: run.figure("pie"), "Use roc"),
        (lambda run: run.figure("roc", cohort="clinic"), "no cohort 'clinic'. Name one of: site"),
        (lambda run: run.figure("gaps", cohort="site"), "no cohort to select"),
        (lambda run: fundusgap.load(run.folder.parent, run="1"), "it has no run"),
        (lambda run: fundusgap.evaluate(table().assign(score=[np.nan] * 40), run), "row 0: score is missing"),
        (lambda run: fundusgap.run(seeds=0), "--seeds: 0 is out of range"),
        (lambda run: fundusgap.check("absent.toml"), "absent.toml"),
        (lambda run: fundusgap.auroc([0, 1], [0.1]), "2 labels, 1 scores"),
        (lambda run: fundusgap.auroc([0, 1], {0: 0.9, 1: 0.1}), "by position"),
        (lambda run: fundusgap.auroc(table()["label"], table()["score"].sort_values()), "by position"),
        (lambda run: fundusgap.auroc([0, 1], [0, 1], np.float32([2e7, 2e7 + 1])), "rounded the patient id"),
        (lambda run: fundusgap.evaluate(table().to_dict(), run), "Give a DataFrame or a path"),
        (lambda run: fundusgap.auroc([0, 2], [0.1, 0.2]), "label is '2'"),
        (lambda run: fundusgap.auroc([0, None], [0.1, 0.2]), "label is missing"),
        (lambda run: fundusgap.auroc([0, 1], [0.1, np.nan]), "score is missing"),
    ],
)
def test_bad_input_raises_input_error(evaluated, call, message):
    with pytest.raises(fundusgap.InputError, match=message):
        call(evaluated)


def test_auroc_is_that_of_a_run_and_counts_patients(tmp_path):
    rows = table()
    found = fundusgap.auroc(rows["label"].map({0: "normal", 1: "glaucoma"}), rows["score"], patients=rows["patient"])
    stored = fundusgap.evaluate(rows, tmp_path).table("metrics", metric="auroc").iloc[0]
    assert found.value == pytest.approx(roc_auc_score(rows["label"], rows["score"])) and found.n_patients == 10
    assert [found.std_error, found.ci_low, found.ci_high] == pytest.approx(
        stored[["std_error", "ci_low", "ci_high"]].tolist()
    )
    assert fundusgap.auroc(rows["label"], rows["score"], [None] * 20 + [10**18 + 1] * 20).n_patients == 21


def figures_drawn(run):
    for name in FIGURES:
        try:
            figure = run.figure(name)
        except fundusgap.InputError as refusal:
            assert "nothing to draw" in str(refusal)
        else:
            assert figure.data or figure.layout.annotations
            assert ("synthetic" in figure.layout.title.text) == run.synthetic
            yield name


def test_every_figure_is_drawn_from_a_run_that_has_its_results_and_refused_by_one_without(
    smoke_run, validated_run, tmp_path
):
    publish_invented_run(tmp_path / "invented", 120, remedied=True)
    three_sites = pd.concat(scores_table().drop(columns="trained_on").assign(cohort=site) for site in "abc")
    three_sites["image"] = three_sites["cohort"] + three_sites["image"]
    three_sites["patient"] = three_sites["cohort"] + three_sites["patient"]
    runs = [fundusgap.load(folder) for folder in (smoke_run, tmp_path / "invented", validated_run)]
    runs.append(fundusgap.evaluate(three_sites, tmp_path / "sites"))
    assert {name for run in runs for name in figures_drawn(run)} == set(FIGURES)
    from_scores = {"roc", "calibration", "subgroups", "screening", "trade_off", "decision", "flow"}
    assert set(figures_drawn(fundusgap.evaluate(table().drop(columns="patient"), tmp_path / "scores"))) == from_scores


def test_a_notebook_shows_the_headline_with_names_as_text(tmp_path):
    shown = fundusgap.evaluate(table().assign(cohort="<b>"), tmp_path, synthetic=True)._repr_html_()
    assert "Synthetic data" in shown and "AUROC of 0.8" in shown and "on &lt;b&gt;" in shown and "<b>" not in shown


def test_a_notebook_gets_one_bar_that_is_updated_in_place(monkeypatch):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr("pipeline.core.progress.SECONDS_BETWEEN_BARS", 0)
    InteractiveShell.instance()
    with capture_output() as shown, Progress().task("Work", 2) as tick:
        tick(), tick()
    InteractiveShell.clear_instance()
    bars = [each for each in shown.outputs if "<progress" in each.data.get("text/html", "")]
    assert "2 of 2" in bars[-1].data["text/html"] and [each.update for each in bars] == [False, True, True]


def test_from_folders_to_a_run_without_changing_torchs_settings(tmp_path, tiny, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(20):
        save(tmp_path / f"own/{'sick' if number % 2 else 'normal'}/{number}.png")
    imported = fundusgap.import_("folders", "own", "own", label={"sick": "glaucoma"})
    study = fundusgap.init({"mine": imported.manifest})
    assert fundusgap.check(study).labels == {"glaucoma": 10, "normal": 10}
    assert json.loads(fundusgap.check("absent.toml", json=True).as_json())["errors"]
    cohort(tmp_path / "a", 10)
    study, state = (
        write(tmp_path / "s.toml", *TINY, "cohorts.a.classification = 'a/manifest.csv'"),
        torch.get_rng_state(),
    )
    assert fundusgap.run(study, out="out").folder == locate_run(tmp_path / "out")
    assert not torch.are_deterministic_algorithms_enabled() and torch.equal(state, torch.get_rng_state())
    assert [sum(each.size for each in usage) > 0 for usage in fundusgap.cache("out", clear=True).values()] == [True]


def test_importing_loads_no_large_library_and_evaluate_no_torch(tmp_path):
    table().to_csv(tmp_path / "p.csv")
    done = python(
        "import sys, fundusgap; assert not {'pandas', 'numpy', 'duckdb'} & sys.modules.keys()\n"
        "fundusgap.evaluate('p.csv', 'out').figure('roc'); assert not {'torch', 'cv2'} & sys.modules.keys()",
        tmp_path,
    )
    assert not done.returncode, done.stderr


@pytest.mark.parametrize("own", ["pipeline.py", "pipeline/__init__.py", "dashboard.py"])
def test_a_users_own_module_that_hides_ours_is_named_and_not_run(tmp_path, own):
    write(tmp_path / own, "raise SystemExit('it ran')")
    last = python("import fundusgap; fundusgap.export('results', 'out')", tmp_path).stderr.splitlines()[-1]
    assert f"{tmp_path / Path(own).parts[0]} hides fundusgap's own package" in last and "Rename yours" in last
