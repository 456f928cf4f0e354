"""Every page in Chromium, on every kind of run."""

import shutil
import socket
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.browser import follow, served, started
from dashboard.launch import OPTIONS
from dashboard.shell import PAGES
from pipeline.store.reader import Run, list_runs, locate_run
from tests.drawing import write

ROOT = Path(__file__).parents[2]


def tour(page):
    """Each page's text, starting from the last page."""
    texts = {}
    for title in (title for title in PAGES if title != "Model"):  # That one is for models given as files.
        follow(page, title)
        texts[title] = page.get_by_test_id("stMain").inner_text()
        assert not page.get_by_test_id("stException").count(), title
        assert "cannot be shown" not in texts[title], title
        assert not page.locator("#x, a[href='b']").count(), title
    return texts


def test_every_page_of_the_demo_is_marked_synthetic_and_gives_its_figures_as_text(demo, visit):
    texts = tour(visit("run", study="demo"))
    assert all("Synthetic data" in text for text in texts.values())
    for value in Run(locate_run(demo)).table("metrics", metric=["auroc", "iou"])["value"]:
        assert f"{value:.3f}" in texts["Overview"]
    assert "Simulated A" in visit("classification", study="demo", cohort="clinic").inner_text("body")


def test_a_run_from_scores_alone_shows_the_rest_and_says_what_is_missing(visit):
    texts = tour(visit("run", study="scores"))
    assert all("from scores alone" in texts[title] for title in ("Segmentation", "Attention", "Shift", "Audit"))
    assert "AUROC" in texts["Classification"] and "No reader graded" in texts["Classification"]
    assert not any("Synthetic" in text for text in texts.values())


def test_names_that_look_like_markup_stay_text(visit, odd_names):
    texts = tour(visit("run", study="marked"))
    for title in ("Overview", "Segmentation", "Classification", "Attention", "Shift", "Why", "Remedies"):
        assert all(name in texts[title] for name in odd_names), title


def test_why_names_the_cause_in_its_headline(visit):
    page = visit("why", study="invented", model="public", cohort="clinic")
    assert "blur" in page.inner_text("h1") and "colour" not in page.inner_text("h1")
    assert "What these data cannot tell" in page.inner_text("body")
    assert "No gap of public on public" in visit("why", study="invented", model="public", cohort="public").inner_text(
        "body"
    )


def test_the_remedies_page_gives_the_recommended_ones_test_auroc_and_how_it_was_chosen(studies, visit, odd_names):
    parent, cohort = odd_names
    stored = Run(locate_run(studies / "marked")).table(
        "metrics", model=f"{parent}+invented", test_cohort=cohort, metric="auroc"
    )
    page = visit("remedies", study="marked", model=parent, cohort=cohort)
    assert page.inner_text("h1").endswith(f"to {stored['value'].item():.3f}")
    assert "trains on no local label, judged on" in page.inner_text(".fg-title")
    assert "+invented" not in visit(study="marked").inner_text("h1")
    assert "no maps" in visit("attention", study="marked", model=f"{parent}+invented", cohort=cohort).inner_text("body")


def test_with_no_results_it_says_what_to_run_even_at_a_deep_link(tmp_path, visit):
    with served(tmp_path) as empty:
        text = visit(f"{empty.address}/shift").inner_text("body")
    assert "make pipeline" in text and "Page not found" not in text


def test_streamlit_run_works_from_the_checkout(studies, visit):
    arguments = f"['run', 'dashboard/app.py', '--server.port', sys.argv[1], '--', {str(studies / 'invented')!r}]"
    program = f"import sys; from streamlit.web import cli; cli.main({arguments})"
    with started([sys.executable, "-c", program], ROOT) as running:
        assert "AUROC falls from" in visit(running.address).inner_text("h1")


def test_the_server_listens_on_one_loopback_address_alone(server):
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.2", int(server.address.rpartition(":")[2]))) != 0


def test_the_checkout_and_the_command_have_the_same_options():
    config = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    assert pd.json_normalize(config).to_dict("records") == [OPTIONS]


@pytest.mark.parametrize("problem", ["no such folder", "is not free"])
def test_the_command_refuses_a_missing_folder_or_a_taken_port(tmp_path, server, fundusgap, problem):
    folder = tmp_path / "absent" if problem == "no such folder" else tmp_path
    outcome = fundusgap("dashboard", folder, "--port", server.address.rpartition(":")[2])
    assert outcome.status == 2 and problem in outcome.err


def test_huge_scores_and_a_deleted_or_damaged_newest_run_leave_a_way_to_every_page(tmp_path, fundusgap, visit):
    rows = (f"{n}.jpg,{cohort},m,{n % 2},{(n % 7 - 4 + 2 * (n % 2)) * 4e307},a" for cohort in "ab" for n in range(30))
    table, out = write(tmp_path / "p.csv", "image,cohort,model,label,score,trained_on", *rows), tmp_path / "out"
    for _ in range(3):
        fundusgap("evaluate", table, "--out", out)
    deleted, damaged, sound = list_runs(out)
    shutil.rmtree(out / deleted)
    (out / damaged / "results.duckdb").write_bytes(b"")
    with served(out) as own:
        page = visit(own.address)
        assert f"run {damaged}: its results.duckdb is damaged" in page.inner_text("body")
        link = page.get_by_role("link", name=f"Open run {sound}").get_attribute("href")
        assert "AUROC" in tour(visit(f"{own.address}/run{link.removeprefix('./')}"))["Classification"]
