import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, served, settle
from benchmarks.invented_run import publish_invented_run
from fundusgap import evaluate
from tests.drawing import write

expect.set_options(timeout=30_000)

MARKUP = "<b id=x>**1**</b> $x$ 5%_&'\""
FORMULA = "=SUM(1) [a](b) :red[c]"


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    """Invented results; the same under names that look like markup; and one cohort of bare scores from `evaluate`."""
    folder = tmp_path_factory.mktemp("studies")
    publish_invented_run(folder / "invented", 200)
    publish_invented_run(folder / "marked", 80, cohorts=(MARKUP, FORMULA), attribute=MARKUP, remedied=True)
    rows = (f"{number}.jpg,site,model,{number % 2},{number % 7 + 3 * (number % 2)}" for number in range(30))
    table = write(tmp_path_factory.mktemp("table") / "p.csv", "image,cohort,model,label,score", *rows)
    evaluate(table, folder / "scores")
    return folder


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


@pytest.fixture
def visit(browser, server):
    """Opens a page of the server, or a whole address, each time in a fresh context."""
    contexts = []

    def opened(where="", size=None, **parameters):
        contexts.append(browser.new_context(viewport=size or {"width": 1280, "height": 1000}))
        page = contexts[-1].new_page()
        page.goto(where if "://" in where else f"{server.address}/{where}?{urlencode(parameters)}")
        return settle(page)

    yield opened
    for context in contexts:
        context.close()
