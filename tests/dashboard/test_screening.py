"""The Screening page and the reviewer's pack, read against a test set that is counted by eye."""

import gzip
from dataclasses import replace
from pathlib import Path

import docx
import duckdb
import pandas as pd
import pytest
from playwright.sync_api import expect

import fundusgap
from dashboard.export.contents import parts
from dashboard.export.guidelines import METHODS, SETS_COMPARED, SPLITTING, STARD_AI, TRAINING, TRIPOD_AI
from dashboard.figures.screening import thousand_chart
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening.sentences import answer, caveats
from dashboard.views.screening_data import screening_of
from pipeline.core.screening_terms import Handling
from tests.screened import COUNTED, worked_table

ODD = "=m\x0b<b id=x>&"


@pytest.fixture(scope="module")
def worked(studies):
    """Two patients, both with an ungradable photograph, have a rare disease."""
    table = worked_table().assign(other=lambda rows: rows["gradable"].map({True: "cataract", False: "Zq syndrome"}))
    table.loc[:3, "age"] = None
    options = {"threshold": 0.4, "prevalence": 0.06, "min_sensitivity": 0.7, "bands": "age=60", "synthetic": True}
    return fundusgap.evaluate(table, studies / "worked", **options)


@pytest.fixture(scope="module")
def exported(worked, tmp_path_factory):
    options = {"only": "report,tables,bundle", "attribute": ["age", "other"]}
    return fundusgap.export(worked, tmp_path_factory.mktemp("pack"), **options).folder


def words(run, **changes):
    screening = screening_of(run._data)
    chosen = replace(screening.as_stated(*next(iter(screening.screened))), **changes)
    return " ".join([*answer(screening, chosen), *caveats(screening, chosen)])


def test_the_page_opens_with_the_answer_and_follows_the_slider(worked, visit):
    page = visit("screening", study="worked")
    # 60 × 9/12 + 940 × 6/20 are referred, and 60 × 3/12 missed.
    assert "refer about 327 and miss about 15 of the 60 with glaucoma" in page.inner_text("h1")
    assert page.locator(".js-plotly-plot").first.locator(".scatterlayer .point").count() == 1000
    assert "282 without, referred" in page.inner_text("body")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator("h1")).to_contain_text("refer about 325 and miss about 14 of the 55", timeout=30_000)
    assert "prevalence=0.055" in page.url and "The run states 6%" in page.inner_text("body")
    assert "cannot be shown" in visit("screening", study="worked", prevalence="7").inner_text("h1")


def test_the_paragraph_gives_the_counts_the_other_handling_and_the_verdict(worked):
    text = words(worked)
    assert "0.4 (given by the user)" in text and "9 of 12 patients with glaucoma were referred" in text
    assert "with them left out, sensitivity is 58.3% and specificity 77.8%" in text
    assert "sensitivity of at least 70%, the verdict is: too few patients to tell (32 tested)" in text
    assert "Of 1,000 gradable patients" in words(worked, handling=Handling.LEFT_OUT)
    assert "the sample’s prevalence of 37.5%" in words(worked, prevalence=None)
    assert "not a clinic’s" in words(worked, prevalence=None) and "not a clinic’s" not in text


@pytest.mark.parametrize(
    ("kept", "claim"),
    [
        ("patient in ['p0', 'p1', 'p2', 'p3', 'p4', 'p5'] or age > 53", "could miss up to 39 of the 100"),
        ("age > 47", "too few patients to say"),
        ("age > 53", "Sensitivity is unknown (no glaucoma in the sample)"),
    ],
)
def test_the_answer_claims_no_more_than_a_small_sample_shows(tmp_path, kept, claim):
    run = fundusgap.evaluate(worked_table().query(kept), tmp_path / "run", threshold=0.4, prevalence=0.1, margin=0.1)
    assert claim in words(run) and "nan" not in words(run).split()
    assert "Screening" in [part.title for part in parts(run._data)]


def test_a_share_that_rounds_to_no_mark_is_not_called_none(worked):
    screening = screening_of(worked._data)
    chart = thousand_chart(screening, replace(screening.as_stated("m", "clinic"), prevalence=0.001))
    assert [trace.name for trace in chart.figure.data[:2]] == [
        "under 1 with glaucoma, missed",
        "1 with glaucoma, referred",
    ]


def test_a_run_stored_without_screening_results_gets_them_from_its_scores(tmp_path):
    stored = Path(__file__).parents[1] / "pipeline/store/format_1.duckdb.gz"
    (tmp_path / "study/run").mkdir(parents=True)
    (tmp_path / "study/run/results.duckdb").write_bytes(gzip.decompress(stored.read_bytes()))
    run = fundusgap.load(tmp_path / "study")
    rows = screening_tables.accuracy(screening_of(run._data)).rows.query("unit == 'photograph'")
    before = run.table("threshold_metrics", metric="sensitivity").rename(columns={"rule": "threshold_rule"})
    both = rows.merge(before, on=["model", "test_cohort", "threshold_rule"])
    assert len(both) == len(rows) > 0 and both["sensitivity"].tolist() == pytest.approx(both["value"].tolist())
    assert (
        run.table("screening").empty and "lacks a record of ungradable photographs" in run._data.run.warnings[0].message
    )
    assert (fundusgap.export(run, tmp_path / "out", only="report,tables").folder / "tables/flow.csv").exists()


def test_the_pack_has_the_flow_the_participants_the_missing_data_and_the_two_by_two_tables(exported):
    def table(name, *index):
        return pd.read_csv(exported / f"tables/{name}.csv").set_index(list(index))

    assert table("flow", "stage")["photographs"].tolist() == [64, 64, 17, 41, 4, 2]
    cells = table("two_by_two", "unit", "ungradable", "result").sort_index()
    for key, counts in COUNTED.items():
        assert tuple(cells.loc[key].loc[["referred", "not referred"], ["glaucoma", "normal"]].T.stack()) == counts
    assert cells.loc[("patient", "left out", "left out"), "total"] == 2
    people = table("participants", "characteristic")["clinic, test"]
    assert (people["Patients with glaucoma"], people["Patients by age: 60 and over"]) == ("12 (37.5%)", "17 (53.1%)")
    missing = table("missing_data", "field")["missing"]
    assert missing[["Label", "Test score of m", "age", "other"]].tolist() == [0, 2, 4, 0]
    assert "Flow diagram: m, tested on clinic" in (exported / "report.html").read_text()


def test_a_small_subgroup_stays_out_of_the_screening_tables_of_an_export(worked, exported):
    assert all("Zq syndrome" in set(worked.table(name)["level"]) for name in ("fairness", "ungradable_rates"))
    with duckdb.connect(next(exported.rglob("results.duckdb")), read_only=True) as connection:
        cells = [connection.table(name).fetchall() for (name,) in connection.execute("SHOW TABLES").fetchall()]
    assert "Zq" not in str(cells) + "".join(file.read_text() for file in exported.glob("tables/*.csv"))


def test_evaluate_gives_the_same_screening_results_from_the_exported_predictions(worked, exported, tmp_path):
    again = fundusgap.evaluate(exported / "tables/predictions.csv", tmp_path, threshold=0.4, prevalence=0.06)
    pd.testing.assert_frame_equal(again.table("screening"), worked.table("screening"))


def test_the_checklists_cite_only_what_the_export_holds(exported):
    stard, tripod = (pd.read_csv(exported / f"tables/{name}.csv", index_col=0) for name in ("stard_ai", "tripod_ai"))
    assert (len(stard), len(tripod)) == (48, 52)
    assert stard.at["30", "answered_by"] == "the export" and stard.at["30", "where"].endswith("(“2 × 2 tables”)")
    # Nothing was trained or remedied here, and no export knows of an ethics committee.
    assert {*stard["answered_by"][["6", "15a"]], *tripod["answered_by"][["12c", "24"]]} == {"the authors"}


def test_every_source_of_a_checklist_item_exists_in_some_export(worked, studies):
    runs = [worked, fundusgap.load(studies / "marked")]
    names = {table.name for run in runs for part in parts(run._data) for table in part.tables}
    names |= {METHODS, TRAINING, "flow diagram", "decision curve", "predictions", "warnings", "trials", ""}
    names |= {SETS_COMPARED, SPLITTING}
    assert {source for item in (*STARD_AI, *TRIPOD_AI) for source in item.sources.split(",")} - names == set()


def test_the_word_file_has_the_tables_with_names_as_text(tmp_path):
    run = fundusgap.evaluate(worked_table().assign(model=ODD), tmp_path / "run", threshold=0.4, synthetic=True)
    word = docx.Document(fundusgap.export(run, tmp_path / "out", only="tables").folder / "tables.docx")
    titles = [each.text.partition(". ")[2] for each in word.paragraphs if each.style.name == "Heading 2"]
    cells = [cell.text for cell in word.tables[titles.index("2 × 2 tables")].rows[1].cells]
    assert cells == [ODD.replace("\x0b", " "), "clinic", "patient", "referred", "referred", "9", "6", "15"]
    assert len(word.tables) == len(titles) and "Synthetic data" in word.sections[0].header.paragraphs[0].text
