"""The report keeps to its length, and its supplement has all the rest."""

import re
from dataclasses import replace
from html import unescape

import pytest

import fundusgap
from benchmarks.browser import PATIENCE_SECONDS
from dashboard.export import documents as dividing
from dashboard.export import main_text
from dashboard.export.contents import parts
from dashboard.export.main_text import sections
from dashboard.export.methods import full_methods, methods_text
from dashboard.export.part import Part
from dashboard.export.report import report_html, supplement_html
from dashboard.export.short_methods import short_methods
from dashboard.views import markup
from pipeline.analysis.screening.flow import ANALYSED, flow_of
from tests.dashboard import runs
from tests.dashboard.reading import as_text
from tests.flows import assert_each_box_is_the_one_before_less_its_exclusions
from tests.sites import score_table

REPORT, SUPPLEMENT = "report.html", "supplement.html"


def written(data):
    """Both documents by their files, without their scripts."""
    documents = dividing.documents_of(data)
    pages = {REPORT: report_html(data, documents), SUPPLEMENT: supplement_html(data, documents)}
    return {file: re.sub(r"<(script|style)\b.*?</\1>", "", html, flags=re.DOTALL) for file, html in pages.items()}


@pytest.fixture(scope="module")
def study(studies):
    """With segmenters, readers, maps, shift and a remedy, under long names."""
    return fundusgap.load(studies / "marked")._data


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """With a decision, and more subgroups than a table of the report has rows."""
    table = score_table(0, 70).query("model == 'vendor'")
    table = table.assign(ward=[f"ward {row // 20}" for row in table.index], camera=[*"AABBCCDDEEFFGG"] * 10)
    return fundusgap.evaluate(table, tmp_path_factory.mktemp("evaluation"), min_sensitivity=0.8, quiet=True)._data


@pytest.fixture(scope="module", params=["study", "evaluation"])
def run_and_pages(request):
    data = request.getfixturevalue(request.param)
    return data, written(data)


def printed_pages(browser, html):
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(html, timeout=1000 * PATIENCE_SECONDS)
        assert page.locator(".js-plotly-plot").count() == page.locator(".plotly-graph-div").count() > 3
        return len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))


def test_a_report_with_three_times_too_much_prints_on_12_pages_and_loses_none_of_it(study, browser, monkeypatch):
    def tripled(section):
        copies = (replace(exhibit, name=f"{exhibit.name}{copy}") for copy in range(3) for exhibit in section.exhibits)
        return replace(section, exhibits=list(copies))

    wanted = list(map(tripled, sections(study)))
    monkeypatch.setattr(dividing, "sections", lambda data: wanted)
    monkeypatch.setattr(dividing, "parts", lambda data: [Part("The run", [("Made", "for a test.")])])
    documents = dividing.documents_of(study)
    assert 9 <= printed_pages(browser, report_html(study, documents)) <= 12
    names = {exhibit.name for section in wanted for exhibit in section.exhibits}
    assert names - {found.exhibit.name for found in documents.report.numbered.values()}
    assert names <= {found.exhibit.name for found in documents.numbered}


def test_every_paragraph_figure_table_warning_and_method_is_in_the_report_or_its_supplement(run_and_pages):
    data, pages = run_and_pages
    html = "".join(pages.values())
    text, everything = as_text(html), parts(data)
    words = [words for part in everything for paragraph in part.paragraphs for words in paragraph]
    words += [words for part in everything for exhibit in part.exhibits for words in (exhibit.title, exhibit.line)]
    words += [str(warning) for warning in data.run.warnings] + [methods for _, methods in full_methods(data)]
    assert len(words) > 40 and [lost for lost in words if " ".join(lost.split()).removesuffix(".") not in text] == []
    assert "These are the first 16 of" in text or data.run.description.profile == "invented"
    tables = [table for part in everything for table in part.tables]
    assert [table.name for table in tables if markup.table(table.shown()) not in html] == []


def test_figures_and_tables_are_numbered_in_order_and_every_link_has_its_target(run_and_pages):
    _, pages = run_and_pages
    for (file, html), other, prefix in zip(pages.items(), (SUPPLEMENT, REPORT), ("", "S"), strict=True):
        for kind in ("Figure", "Table"):
            numbers = re.findall(rf'id="{kind}-(\w+)"', html)
            assert len(numbers) > 1 and numbers == [f"{prefix}{number + 1}" for number in range(len(numbers))]
        links = [link.partition("#")[::2] for link in re.findall(r'href="([^"]+)"', html)]
        assert sum(target == other for target, _ in links) > 2
        assert [anchor for target, anchor in links if anchor and f'id="{anchor}"' not in pages[target or file]] == []


def test_a_checklist_names_each_table_figure_and_heading_where_it_stands(run_and_pages):
    _, pages = run_and_pages
    checklists = unescape(pages[SUPPLEMENT].partition('id="Checklists"')[2])
    cited = set(re.findall(r"((?:Table|Figure) (S?)\d+) \(“(.*?)”\)", checklists))
    assert {supplementary for _, supplementary, _ in cited} == {"", "S"}
    texts = {"": as_text(pages[REPORT]), "S": as_text(pages[SUPPLEMENT])}
    assert [label for label, where, title in cited if f"{label}. {title}" not in texts[where]] == []
    headings = set(re.findall(r"Supplementary methods, “(.*?)”", checklists))
    assert headings and all(f"<h3>{heading}</h3>" in pages[SUPPLEMENT] for heading in headings)


def test_the_methods_for_the_main_text_are_short_and_come_first_in_their_file(run_and_pages):
    data, pages = run_and_pages
    short, text = short_methods(data), methods_text(data)
    assert len(short) == 3 and 80 < sum(len(paragraph.split()) for _, paragraph in short) <= 260
    main, _, supplementary = text.partition("SUPPLEMENTARY METHODS")
    assert all(paragraph in main and " ".join(paragraph.split()) in as_text(pages[REPORT]) for _, paragraph in short)
    assert "\nStatistics\n" in supplementary and "DeLong" in supplementary and "DeLong" not in main
    assert not re.search("frozen|last layer", text)


@pytest.mark.parametrize("title", ["The decision", "Classification"])
def test_a_warning_that_could_change_a_figure_stands_with_it_once_and_a_lesser_one_stays_out(
    title, tmp_path, monkeypatch
):
    table = score_table(0, 40).query("model == 'vendor'").drop(columns=["patient", "sex", "eye"])
    data = fundusgap.evaluate(table.assign(score=1 - table["score"]), tmp_path, quiet=True)._data
    if title == "Classification":
        monkeypatch.setattr(main_text, "decided_cohorts", lambda data: [])
    shown = {
        section.title: " ".join([*(text for _, text in section.warnings), *(panel.html for panel in section.panels)])
        for section in sections(data)
    }
    assert [name for name, text in shown.items() if "never flipped" in text] == [title]
    assert "No patient id" in str(data.run.warnings) and "No patient id" not in str(shown)


def sampled(folder):
    """Every referred patient is graded, and one in four of the others. Some grades give no label."""
    table = score_table(0).query("model == 'vendor'")
    number = table["patient"].factorize()[0]
    referred = table.groupby("patient")["score"].transform("max") >= 0.5
    drawn = referred | (number % 4 == 0)
    labels = table["label"].astype(object).where(drawn).mask(drawn & (table.index % 17 == 0), "suspect")
    probabilities = referred.map({True: 1, False: 0.25}).where(drawn)
    return fundusgap.evaluate(table.assign(label=labels, sampling_probability=probabilities), folder, quiet=True)


def divided(folder):
    """With a training split, a patient who is in both splits, and eyes that are suspect or ungradable."""
    table = score_table(1).query("model == 'vendor'").assign(trained_on="clinic")
    table = table.assign(
        split=["train" if row < 41 else "test" for row in table.index],
        label=table["label"].astype(object).mask(table.index % 7 == 0, "suspect"),
        gradable=table.index % 11 > 0,
    )
    return fundusgap.evaluate(table, folder, quiet=True)


@pytest.mark.parametrize("kind", ["sampled", "divided", "released", "study"])
def test_the_flow_leads_from_the_photographs_listed_to_those_in_the_results(kind, tmp_path, request):
    makers = {"sampled": sampled, "divided": divided, "released": lambda folder: fundusgap.load(runs.released(folder))}
    data = makers[kind](tmp_path)._data if kind in makers else request.getfixturevalue(kind)
    for (model, cohort), screened in data.observed.screened.items():
        boxes = flow_of(data.observed, screened)
        assert_each_box_is_the_one_before_less_its_exclusions(boxes)
        (analysed,) = (box for box in boxes if box.name == ANALYSED)
        stored = data.metrics("classification", model, cohort).loc["auroc"]
        assert (analysed.photographs, analysed.patients) == (stored["n_images"], stored["n_patients"])
    assert kind == "released" or sum(box.kind == "exclusion" for box in boxes) >= 2
