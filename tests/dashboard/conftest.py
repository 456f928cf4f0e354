import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect

from benchmarks.browser import chromium, served, settle
from benchmarks.invented_run import publish_invented_run
from fundusgap import evaluate
from tests.drawing import write

expect.set_options(timeout=30_000)

MARKUP = "<b id=x>**1**</b> $x$ 5%_&'\""
FORMULA = "=SUM(1) [a](b) :red[c]"


def publish_studies(folder):
    """Invented results; the same under names that look like markup; and one cohort of bare scores from `evaluate`."""
    publish_invented_run(folder / "invented", 200)
    publish_invented_run(folder / "marked", 80, cohorts=(MARKUP, FORMULA), attribute=MARKUP, remedied=True)
    rows = (f"{number}.jpg,site,model,{number % 2},{number % 7 + 3 * (number % 2)}" for number in range(30))
    evaluate(write(folder / "p.csv", "image,cohort,model,label,score", *rows), folder / "scores")


@pytest.fixture(scope="session")
def studies(built_once, tmp_path_factory):
    """A copy for each worker, since tests add studies to it."""
    published = built_once("published", publish_studies)
    return shutil.copytree(published, tmp_path_factory.mktemp("studies"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def odd_names():
    return MARKUP, FORMULA


@pytest.fixture(scope="session")
def demo(studies, smoke_run):
    shutil.copytree(smoke_run.parent, studies / "demo", ignore=shutil.ignore_patterns("weights"))
    return studies / "demo"


@pytest.fixture(scope="session")
def server(studies):
    with served(studies) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="session")
def idle_pages():
    """Each in a context of its own. A new one would have to fetch and compile Streamlit's scripts again."""
    return []


@pytest.fixture
def visit(browser, server, idle_pages):
    """Opens a page of the server, or a whole address, each time with no cookies and nothing in storage."""
    pages = []

    def opened(where="", size=None, **parameters):
        page = idle_pages.pop() if idle_pages else browser.new_page(reduced_motion="reduce")
        pages.append(page)
        page.set_viewport_size(size or {"width": 1280, "height": 1000})
        page.goto(where if "://" in where else f"{server.address}/{where}?{urlencode(parameters)}")
        return settle(page)

    yield opened
    for page in reversed(pages):
        try:
            if page.url.startswith("http"):
                page.evaluate("localStorage.clear(), sessionStorage.clear()")
            page.goto("about:blank")
        except BrowserError:  # It is still being redirected, as after signing out, so it is not used again.
            page.context.close()
            continue
        page.context.clear_cookies()
        page.emulate_media(media="screen", color_scheme="light")
        page.mouse.move(0, 0)
        idle_pages.append(page)
