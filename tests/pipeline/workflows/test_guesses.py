"""The stress test's other values for a model file's guesses."""

import pytest

import fundusgap as api
from dashboard.views.run_data import RunData
from dashboard.views.supplied import guess_finding, guess_table, stress_table
from pipeline.learning.compute import choose_compute
from pipeline.learning.supplied.guesses import under_other_guesses
from tests.drawing import write
from tests.supplied import clinic, loaded, model_file

BLUENESS = "def f(pictures): return pictures[..., 2].mean(axis=(1, 2)) / 255"
STATED = "function = 'blue:f'", "size = 16", "view = 'crop'", "resize = 'stretch'", "interpolation = 'bilinear'"


@pytest.mark.parametrize(
    ("lines", "varied"),
    [
        (["margin = 0.6"], []),
        ([], ["margin = 0.3", "margin = 1.0", "margin = 2.0"]),
        (
            ["margin = 1  # GUESS", "invert = false  # GUESS"],
            ["margin = 0.3", "margin = 0.6", "margin = 2.0", "invert = true"],
        ),
        (["channels = 'rgb'  # GUESS", "reference = 'expected.csv'"], []),
    ],
)
def test_marked_and_unstated_keys_are_varied_unless_there_is_a_reference(tmp_path, lines, varied):
    write(tmp_path / "blue.py", BLUENESS)
    model = loaded(model_file(tmp_path, *STATED, *lines))
    assert list(dict(under_other_guesses(model, choose_compute("cpu")))) == varied


def test_another_margin_gives_what_a_model_file_with_that_margin_gives_and_is_never_chosen(tmp_path):
    write(tmp_path / "blue.py", BLUENESS)
    margins = {"guessed": [], "usual": ["margin = 0.6"], "wide": ["margin = 2"]}
    models = [model_file(tmp_path, *STATED, *lines, name=name) for name, lines in margins.items()]
    run = api.validate(clinic(tmp_path / "new", 4), models, out=tmp_path / "out", threshold=0.28, quiet=True)
    scores = run.table("predictions").pivot(index="image_id", columns="model", values="score")
    glaucoma = run.table("images").set_index("image_id")["label"] == "glaucoma"
    positive = scores >= 0.28
    assert scores["guessed"].equals(scores["usual"])
    stored = run.table("stress", change="margin = 2.0").set_index(["model", "metric"])["value"]
    assert set(stored.index.get_level_values("model")) == {"guessed"}
    assert stored["guessed", "calls_changed"] == (positive["usual"] != positive["wide"]).mean() == 0.5
    assert stored["guessed", "sensitivity_before"] == positive.loc[glaucoma, "usual"].mean() == 1
    assert stored["guessed", "sensitivity"] == positive.loc[glaucoma, "wide"].mean() == 0
    data = RunData(run._stored)
    assert "another value of margin changes 50% of its calls" in guess_finding(data, "guessed", "new")[0]
    assert guess_finding(data, "usual", "new") is None
    assert len(guess_table(data).rows) == 3 and not stress_table(data).rows["change"].str.contains("=").any()
    api.export(run.folder, tmp_path / "export", only="report,tables", quiet=True)
    assert "settings that were guessed (margin)" in (tmp_path / "export/methods.txt").read_text("utf-8")
    later = api.score(
        run.folder, clinic(tmp_path / "south", 2), cohort="south", model="guessed", out=tmp_path / "later", quiet=True
    )
    assert set(later.table("stress", change="margin = 2.0")["test_cohort"]) == {"new", "south"}
