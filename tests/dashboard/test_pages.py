"""Every page, on every kind of run."""

import shutil
import socket
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import failed, served, settle, started
from dashboard.launch import OPTIONS
from pipeline.store.reader import Run, list_runs, locate_run
from tests.dashboard.reading import as_text, html_of, text_of, texts_of
from tests.drawing import write

ROOT = Path(__file__).parents[2]


def test_every_page_of_the_demo_is_marked_synthetic_and_gives_its_figures_as_text(demo):
    texts = texts_of(demo)
    assert all("Synthetic data" in text for text in texts.values())
    for value in Run(locate_run(demo)).table("metrics", metric=["auroc", "iou"])["value"]:
        assert f"{value:.3f}" in texts["Overview"]
    assert "Simulated A" in text_of(demo, "Physicians", cohort="clinic")


def test_a_run_from_scores_alone_shows_the_rest_and_says_what_is_missing(studies):
    texts = texts_of(studies / "scores")
    assert all("from scores alone" in texts[title] for title in ("Segmentation", "Attention", "Shift", "Audit", "Case"))
    assert "AUROC" in texts["Classification"] and "No reader graded" in texts["Classification"]
    assert "trained_on" in texts["Why"] and not any("Synthetic" in text for text in texts.values())


def test_names_that_look_like_markup_stay_text(studies, visit, odd_names):
    for title in ("Overview", "Segmentation", "Classification", "Screening", "Attention", "Shift", "Why", "Remedies"):
        html = " ".join(html_of(studies / "marked", title))
        assert "<b id=x>" not in html and all(name in as_text(html) for name in odd_names), title
    page = visit("classification", study="marked")  # Plotly reads tags, and Streamlit's widgets read Markdown.
    assert all(name in page.locator(".legend").first.text_content() for name in odd_names)
    assert not failed(page) and not page.locator("#x, a[href='b']").count()


def test_why_names_the_cause_in_its_headline_and_shows_both_cohorts_beside_it(visit):
    page = visit("why", study="invented", model="public", cohort="clinic")
    assert "Seen, with no harm shown: blur." in page.inner_text(".fg-title")
    blur = page.locator(".fg-finding", has_text="Blur")
    assert blur.locator("h3").all_inner_texts() == ["public", "clinic"] and blur.locator("img").count() == 4
    assert "What these data cannot tell" in page.inner_text("body")


def test_a_link_to_a_pair_without_results_leads_to_those_that_have_them(visit):
    page = visit("why", study="invented", model="public", cohort="public")
    assert "“trained on public, tested on public” has no gap to explain" in page.inner_text("h1")
    ways = page.locator(".fg-links a")
    assert ways.all_inner_texts() == ["Trained on public, tested on clinic", "Trained on clinic, tested on public"]
    ways.first.click()
    expect(page.locator("h1")).to_contain_text("classifier trained on public does worse when tested on clinic")
    settle(page).get_by_role("combobox", name="Model").click()
    assert page.get_by_role("option").all_inner_texts() == ["trained on public"]


def test_a_remedied_model_is_in_no_headline_and_has_no_maps(studies, visit, odd_names):
    parent, cohort = odd_names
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
        assert "has an AUROC" in visit(f"{own.address}/classification{link.removeprefix('./')}").inner_text("h1")
    shutil.rmtree(out / damaged)
    assert "AUROC" in texts_of(out)["Why"]
