"""What a reader sees without scrolling, on a laptop and on a phone."""

import pytest
from playwright.sync_api import expect

from benchmarks.browser import follow, offered

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 720}
# Text that ends beyond the window, or beyond the chart that holds it.
CUT_OFF = """() =>
    [...document.querySelectorAll('[data-testid="stMain"] :is(h1, h2, p, td, th, img, button, svg text)')]
    .filter(each => {
        const own = each.getBoundingClientRect(), chart = each.closest('.js-plotly-plot')?.getBoundingClientRect();
        return own.width && (own.left < (chart?.left ?? 0) - 1 || own.right > (chart?.right ?? innerWidth) + 1);
    }).map(each => each.textContent || each.tagName)"""


def test_on_a_laptop_each_page_about_photographs_shows_some_and_terms_explain_themselves(visit):
    page = visit("run", size=LAPTOP, study="invented")
    for title in ("Classification", "Why", "Attention", "Segmentation", "Case", "Shift"):
        follow(page, title)
        expect(page.locator(".fg-card img").first).to_be_in_viewport(ratio=1)
    term = page.locator(".fg-term", has_text="AUROC").first
    meaning = "each => getComputedStyle(each, '::after').content"
    assert term.evaluate(meaning) == "none"
    term.hover()
    assert "Area under the ROC curve" in term.evaluate(meaning)


def test_on_a_phone_nothing_is_cut_off(visit):
    page = visit("run", size=PHONE, study="invented")
    for title in offered(page):
        follow(page, title)
        assert page.evaluate(CUT_OFF) == [], title


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_the_theme_can_be_chosen_at_any_width(visit, size):
    page = visit("audit", size=size, study="invented")
    page.get_by_test_id("stMainMenu").locator("button").click()
    dark = page.get_by_role("menuitemradio", name="Dark")
    expect(dark).to_be_in_viewport(ratio=1)
    dark.click()
    expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
