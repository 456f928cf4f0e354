"""Warnings stand where they matter, by the kind that they were raised with."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fundusgap
from dashboard.views import run_warnings
from fundusgap.cli.run_summary import print_run
from pipeline.core.warning_kinds import Kind
from pipeline.store.upgrades import warnings_with_kinds
from tests.dashboard import runs
from tests.dashboard.decisions import drawn
from tests.dashboard.reading import as_text, html_of

PIPELINE = Path(__file__).parents[2] / "pipeline"
SHORTCUT, FEW = "In north, camera alone predicts the label", "too few for a useful interval"


@pytest.fixture(scope="module")
def warned(tmp_path_factory):
    """The camera gives the label away in north, and south has few cases."""
    north = drawn({"a": 2}, 40, 40, cohort="north", camera=np.repeat(["x", "y"], 40))
    table = pd.concat([drawn({"a": 2}, 8, 40, cohort="south", camera="x"), north])
    return fundusgap.evaluate(table, tmp_path_factory.mktemp("warned"), quiet=True)


def unfolded(html):
    return as_text(re.sub(r"<details.*?</details>", "", html))


def test_a_warning_that_could_change_a_figure_stands_beside_it_and_the_rest_fold(warned, capsys):
    for cohort in ("north", "south"):
        page = " ".join(html_of(warned.folder, "Classification", cohort=cohort, open="none"))
        assert (SHORTCUT in as_text(page)) == (cohort == "north") and FEW not in as_text(page)
    overview = " ".join(html_of(warned.folder, "Overview", cohort="north", open="none"))
    assert unfolded(overview).count(SHORTCUT) == 1 and FEW in as_text(overview) and FEW not in unfolded(overview)
    assert warned.warnings[0].startswith(SHORTCUT)
    print_run(warned._stored)
    printed = " ".join(capsys.readouterr().out.split())
    assert f"could change the conclusion: - {SHORTCUT}" in printed and FEW not in printed
    assert f"widens or limits the conclusion ({len(warned.warnings) - 1})" in printed


def test_an_earlier_releases_warnings_all_stay_in_sight(tmp_path):
    run = fundusgap.load(runs.released(tmp_path))
    stored = [notice for notice in run_warnings.notices(run._data) if notice.kind != Kind.EARLIER_RELEASE]
    assert stored and all(as_text(notice.message) in unfolded(run_warnings.listed(run._data)) for notice in stored)
    carried = [row for row in warnings_with_kinds(run._stored) if "classification test set" in row["message"]]
    assert carried and all(row["kind"] == "few_patients" and row["cohort"] in row["message"] for row in carried)


def test_every_finding_that_a_run_stores_is_raised_with_a_kind():
    files = [file for folder in ("intake", "study", "tables", "analysis") for file in (PIPELINE / folder).rglob("*.py")]
    without_kind = [
        f"{file.name}:{call.lineno}"
        for file in files
        if file.parent.name != "grading"  # Its warnings are only printed.
        for call in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "warn"
        if "progress" not in ast.unparse(call.func) and "kind" not in {keyword.arg for keyword in call.keywords}
    ]
    assert without_kind == []
