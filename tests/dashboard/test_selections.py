"""Clicks, lassos and links in Chromium."""

import re
import shutil
from urllib.parse import parse_qsl, urlparse

import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import follow, settle
from benchmarks.invented_run import publish_invented_run
from pipeline.store.reader import Run, locate_run


@pytest.fixture(scope="module")
def run(studies):
    return Run(locate_run(studies / "invented"))


@pytest.fixture(scope="module")
def scored(run):
    """The public classifier on the clinic's test photographs."""
    members = run.table("splits", task="classification", cohort="clinic", split="test").merge(run.table("images"))
    return members.merge(run.table("predictions", model="public"))


def parameters(address):
    return dict(parse_qsl(urlparse(address).query))


def middles(elements):
    boxes = elements.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]


def shared_link(page):
    page.get_by_role("button", name="Link").click()
    return page.get_by_test_id("stCode").inner_text().strip()


def downloaded(page, named=None):
    """The first gallery's."""
    with page.expect_download() as download:
        page.locator(".st-key-gallery-page [data-testid='stDownloadButton'] button:visible").click()
    assert named in (None, download.value.suggested_filename)
    return pd.read_csv(download.value.path(), dtype={"image_id": str})


def background(page):
    return page.evaluate("getComputedStyle(document.querySelector('.stApp')).backgroundColor")


def test_two_clicks_lead_from_a_number_to_a_photograph_and_keep_the_theme_and_the_prevalence(visit):
    page = visit(study="invented", prevalence="0.03")
    light = background(page)
    page.get_by_test_id("stMainMenu").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.keyboard.press("Escape")
    page.locator(".fg-matrix a").nth(1).click()
    expect(page.locator("h1")).to_contain_text("classifier trained on public has an AUROC")
    card = settle(page).locator("a.fg-card").first
    name = card.locator("p > span").inner_text()
    card.click()
    expect(page.locator("h1")).to_have_text(name)
    text = settle(page).inner_text("body")
    assert all(part in text for part in ("Grad-CAM", "reader A", "other photographs", "most similar photographs"))
    assert background(page) != light and parameters(page.evaluate("location.href"))["prevalence"] == "0.03"


def test_a_click_on_a_point_shows_that_photograph_and_model(visit, run):
    page = visit("segmentation", study="invented", cohort="clinic", model="public")
    points = page.get_by_test_id("stPlotlyChart").first.locator(".scatterlayer .trace").last.locator(".point")
    lowest = max(middles(points), key=lambda place: place[1])
    page.mouse.move(*lowest)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.click(*lowest)
    expect(page.get_by_text("The chosen photograph")).to_be_visible()
    chosen = parameters(shared_link(settle(page)))
    rows = run.table("splits", task="segmentation", cohort="clinic", split="test").merge(run.table("images"))
    rows = rows.merge(run.table("segmentations", model="pooled")).set_index("image_id")
    assert (chosen["model"], rows.at[chosen["image"], "iou"]) == ("pooled", pytest.approx(rows["iou"].min(), abs=0.005))
    expect(page.locator(".fg-card").first).to_contain_text(rows.at[chosen["image"], "path"])


def draw_lasso(page, right=None):
    """Around the map, or the part of it to the left of `right`."""
    area = page.locator(".nsewdrag").first.bounding_box()
    left, right = area["x"] + 8, right or area["x"] + area["width"] - 8
    top, bottom = area["y"] + 8, area["y"] + area["height"] - 8
    page.mouse.move(left, bottom)
    page.mouse.down()
    for corner in ((right, bottom), (right, top), (left, top)):
        page.mouse.move(*corner, steps=4)
    page.mouse.up()


def test_a_lasso_opens_the_photographs_inside_it_and_its_link_shows_the_same(visit, run):
    page = visit("shift", study="invented")
    across = sorted(x for x, _ in middles(page.locator(".scatterlayer .point")))
    count = max(range(60, 140), key=lambda place: across[place] - across[place - 1])
    draw_lasso(page, (across[count - 1] + across[count]) / 2)
    expect(page.get_by_text(f"{count} photographs, page 1")).to_be_visible()
    expected = set(run.table("embeddings").nsmallest(count, "x")["image_id"])
    assert set(downloaded(visit(shared_link(settle(page))))["image_id"]) == expected


def test_a_lasso_takes_only_what_the_legend_shows_and_a_click_on_a_point_opens_its_case(visit, run):
    page = visit("shift", study="invented", colour="label")
    page.locator(".legend .traces", has_text="normal").locator(".legendtoggle").click()
    expect(page.locator(".scatterlayer .trace")).to_have_count(1)
    draw_lasso(page)
    expect(page.get_by_text("Chosen photographs")).to_be_visible()
    assert set(downloaded(settle(page))["label"]) == {"glaucoma"}
    page.wait_for_function("location.search.includes('hidden=0')")

    highest = min(middles(page.locator(".scatterlayer .point")), key=lambda place: place[1])
    page.mouse.move(*highest)
    expect(page.locator(".hoverlayer .hovertext")).to_be_attached()
    page.mouse.click(*highest)
    points = run.table("embeddings").merge(run.table("images", label="glaucoma"))
    expect(page.locator("h1")).to_have_text(points.at[points["y"].idxmax(), "path"])


def test_a_click_on_a_thumbnail_opens_the_photograph_in_it(visit, run):
    page = visit("shift", study="invented", style="thumbnails")
    shown = page.evaluate("document.querySelector('.js-plotly-plot').data.at(-1).customdata[3][0]")
    box = page.locator(".imagelayer image").nth(3).bounding_box()
    corner = box["x"] + 0.1 * box["width"], box["y"] + 0.1 * box["height"]
    page.mouse.move(*corner)
    expect(page.locator(".hoverlayer .hovertext")).to_be_attached()
    page.mouse.click(*corner)
    expect(page.locator("h1")).to_have_text(run.table("images", image_id=shown)["path"].item())


def test_switching_the_run_and_the_study_shows_their_results_and_drops_the_old_selection(visit, studies):
    def choose(label, option):
        if not page.get_by_role("combobox", name=label).is_visible():
            page.get_by_role("button", name=re.compile("(Latest|Earlier) run")).click()
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name=option, exact=True).click()

    def area(folder):
        return (
            f"{Run(folder).table('metrics', model='pooled', test_cohort='public', metric='auroc')['value'].item():.3f}"
        )

    earlier, latest = (publish_invented_run(studies / "twice", 80, seed) for seed in (2, 3))
    page = visit(study="twice", metric="brier")
    choose("Run", earlier.name)
    expect(page.locator(".fg-matrix").first).to_contain_text(area(earlier))
    assert area(earlier) != area(latest) and parameters(settle(page).evaluate("location.href"))["metric"] == "auroc"
    choose("Study", "scores")
    expect(page.locator("h1")).to_contain_text("good enough for site")
    assert parameters(settle(page).evaluate("location.href"))["run"] == locate_run(studies / "scores").name


def test_a_detail_opens_on_request_and_stays_open_in_a_link(visit):
    page = visit("classification", study="invented")
    assert not page.get_by_text("Calibration: trained on").count()
    page.locator("summary", has_text="Calibration").click()
    expect(page.get_by_text("photographs by tenths")).to_be_visible()
    assert parameters(shared_link(settle(page)))["open"] == "calibration"


def test_a_confusion_cell_opens_its_photographs_at_the_sliders_threshold_and_so_does_a_subgroup(visit, run, scored):
    page = visit("classification", study="invented", cohort="clinic", model="public")
    page.get_by_role("slider").press("PageUp")
    expect(page.get_by_text("For exploring only")).to_be_visible()
    threshold = float(parameters(settle(page).evaluate("location.href"))["threshold"])
    missed = scored[(scored["label"] == "glaucoma") & (scored["score"] < threshold)]
    page.get_by_role("button", name=f"{len(missed)} glaucoma missed").click()
    expect(page.get_by_role("heading", name="Glaucoma missed")).to_be_visible()
    assert threshold > 0.5
    assert (
        downloaded(settle(page), f"glaucoma_missed_public_on_clinic_at_{threshold}.csv")["path"].tolist()
        == missed.sort_values("score")["path"].tolist()
    )

    page.locator("summary", has_text="Subgroups").click()
    last_row = page.locator(".barlayer .point").last
    last_row.scroll_into_view_if_needed()
    box = last_row.bounding_box()
    page.mouse.move(box["x"] + 3, box["y"] + box["height"] / 2)  # Far from the row's point.
    page.wait_for_function("document.querySelector('.barlayer').closest('.js-plotly-plot')._hoverdata")
    page.mouse.click(box["x"] + 3, box["y"] + box["height"] / 2)
    subgroup = run.table("subgroups", task="classification", model="public", test_cohort="clinic", metric="auroc").iloc[
        -1
    ]
    expect(page.get_by_role("heading", name=f"Where {subgroup['attribute']} is {subgroup['level']}")).to_be_visible()
    expect(page.get_by_text(f"{subgroup['n_images']} photographs, page 1").last).to_be_visible()
    expect(page.get_by_role("heading", name="Glaucoma missed")).to_be_visible()


@pytest.mark.parametrize("page", ["segmentation", "classification", "attention", "shift"])
def test_a_link_that_names_only_a_photograph_shows_it_first(visit, run, page):
    for cohort in ("public", "clinic"):
        image = run.table("splits", cohort=cohort, split="test").merge(run.table("images")).iloc[3]
        assert image["path"] in visit(page, study="invented", image=image["image_id"]).inner_text(".fg-card")


def test_attention_filters(visit, run, scored):
    page = visit("attention", study="invented", cohort="clinic", model="public", verdict="wrong", peak="outside")
    rows = scored.merge(run.table("cams", model="public"), on="image_id")
    threshold = run.table("thresholds", model="public", rule="validation")["threshold"].item()
    rows = rows[((rows["score"] >= threshold) != (rows["label"] == "glaucoma")) & ~rows["peak_in_disc"]]
    assert set(downloaded(page, "maps_public_on_clinic_wrong_call_peak_outside.csv")["path"]) == set(rows["path"])
    assert page.locator(".fg-card").first.locator("img").count() == 4


def test_the_cohort_and_model_follow_a_viewer_and_back_returns(visit):
    page = visit("classification", study="invented", cohort="clinic", model="public")
    page.get_by_role("combobox", name="Model").click()
    page.get_by_role("option", name="pooled").click()
    expect(page.locator("h1")).to_have_text(re.compile("The pooled classifier has .* on clinic."))
    follow(settle(page), "Attention")
    expect(page.locator("h1")).to_contain_text("Tested on clinic, the pooled classifier")
    page.go_back()
    expect(page.locator("h1")).to_have_text(re.compile("The pooled classifier has .* on clinic."))


def test_a_link_shows_the_same_view_after_a_newer_run_lands_and_says_when_it_is_gone(visit, studies):
    first = publish_invented_run(studies / "growing", 80)
    page = visit("classification", study="growing")
    headline, link = page.inner_text("h1"), shared_link(page)
    assert {"study", "run", "cohort", "model", "threshold"} <= parameters(link).keys()
    publish_invented_run(studies / "growing", 80, seed=1)
    assert visit("classification", study="growing").inner_text("h1") != headline
    assert visit(link).inner_text("h1") == headline
    assert parameters(shared_link(visit("run", study="growing")))["against"] == "none"
    shutil.rmtree(first)
    assert visit(link).inner_text("h1") == "This link cannot be shown"


@pytest.mark.parametrize(
    ("page", "parameter", "value"),
    [
        ("", "study", "../invented"),
        ("", "model", "<b id=x>gone</b>"),
        ("case", "image", "' OR 1=1 --"),
        ("classification", "threshold", "nan"),
        ("shift", "lasso", "1_2_3"),
        ("classification", "attribute", "read only after the curves are drawn"),
    ],
)
def test_a_link_to_what_is_not_there_says_so_and_shows_nothing_else(visit, page, parameter, value):
    shown = visit(page, **{"study": "invented", parameter: value})
    assert f"the {parameter} “{value}”, which is not here" in shown.inner_text("body")
    assert not shown.locator(".fg-matrix, .fg-card, .main-svg, #x").count()
