"""Every figure of the catalogue prints whole, at the narrowest width that an export takes."""

import re

import pandas as pd
import pytest

import fundusgap
from benchmarks.browser import PATIENCE_SECONDS
from dashboard.export.printing import print_charts
from dashboard.figures.catalogue import FIGURES, named_chart
from pipeline.core.problems import InputError
from tests.dashboard import runs

NARROWEST_MM = 80
# The text that lies outside the picture, or that a legend's own frame cuts off.
_CUT_TEXT = """() => {
  const within = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1
    && inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
  const box = element => element.getBoundingClientRect();
  const frames = text => [text.closest('svg'), text.closest('.legend')?.querySelector('.bg')].filter(Boolean);
  return [...document.querySelectorAll('text')]
    .filter(text => box(text).width && !frames(text).every(frame => within(box(text), box(frame))))
    .map(text => text.textContent);
}"""
_TEXT_OUTSIDE_A_BOX = """() => {
  const boxes = [...document.querySelectorAll('.shapelayer path')].map(shape => shape.getBoundingClientRect());
  const fits = text => boxes.some(box => text.left > box.left && text.right < box.right
    && text.top > box.top && text.bottom < box.bottom);
  return [...document.querySelectorAll('.annotation-text')]
    .filter(text => text.textContent && !fits(text.getBoundingClientRect())).map(text => text.textContent);
}"""


@pytest.fixture(scope="module")
def printed(studies, demo, validated_run, tmp_path_factory):
    """Each figure's path, without a suffix, from the first run that has its results."""
    folder = tmp_path_factory.mktemp("printed")
    sites = pd.concat(runs.scores_table().drop(columns="trained_on").assign(cohort=site) for site in "abc")
    sites = sites.assign(image=sites["cohort"] + sites["image"], patient=sites["cohort"] + sites["patient"])
    results = [studies / "marked", demo, validated_run]
    results.append(fundusgap.evaluate(sites, folder / "sites", quiet=True).folder)
    charts = {}
    for data in (fundusgap.load(result)._data for result in results):
        for name in (name for name in FIGURES if folder / name not in charts):
            try:
                charts[folder / name] = named_chart(data, name, {})
            except InputError:
                continue
    print_charts(charts, NARROWEST_MM, ["synthetic data"])
    return {path.name: path for path in charts}


def test_every_figure_has_all_of_its_text_on_one_page_of_its_own_size(printed, browser):
    assert printed.keys() == FIGURES.keys()
    with browser.new_context() as context:
        page = context.new_page()
        for name, path in printed.items():
            page.set_content(path.with_suffix(".svg").read_text("utf-8"))
            assert page.evaluate(_CUT_TEXT) == [], name
            size, pdf = page.locator("svg").bounding_box(), path.with_suffix(".pdf").read_bytes()
            (sheet,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
            width, height = (float(points) * 96 / 72 for points in sheet)
            assert size["width"] == 302 and 302 <= width < 305 and size["height"] <= height < size["height"] + 4, name


def test_the_flow_diagrams_text_fits_its_boxes_on_a_narrow_phone(studies, browser):
    figure = named_chart(fundusgap.load(studies / "invented")._data, "flow", {}).figure
    with browser.new_context(viewport={"width": 304, "height": 800}) as context:  # 288 px within the body's margins
        page = context.new_page()
        page.set_content(figure.to_html(), timeout=1000 * PATIENCE_SECONDS)
        assert page.locator(".annotation-text", has_text="In the validation set").count() == 1
        assert page.evaluate(_TEXT_OUTSIDE_A_BOX) == []
