import re
import subprocess
import sys
import venv
from importlib import metadata

import duckdb
import pandas as pd
import pytest
from packaging.requirements import Requirement

from benchmarks.browser import failed, follow, offered, started
from dashboard.export.latex import escaped
from pipeline.store.reader import Run, locate_run
from tests.dashboard.reading import exported_html
from tests.drawing import write

PREAMBLE = r"\documentclass{article}\usepackage[a4paper,margin=25mm]{geometry}\usepackage{booktabs,longtable}"


@pytest.fixture(scope="module")
def original(studies):
    return Run(locate_run(studies / "marked"))


@pytest.fixture(scope="module")
def exported(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    options = ["--out", folder / "out", "--key", folder / "key.csv"]
    subprocess.run([sys.executable, "-m", "fundusgap", "export", original.folder.parent, *options], check=True)
    return folder / "out"


def bundled(folder):
    """Every value in the bundle's database."""
    (file,) = folder.rglob("results.duckdb")
    with duckdb.connect(file, read_only=True) as connection:
        tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
        return [cell for name in tables for row in connection.table(name).fetchall() for cell in row]


def test_no_file_name_patient_id_or_photograph_leaves(exported, original):
    secrets = re.compile("|".join(["MRN0", "scans/", *original.table("images")["image_id"]]).encode())
    for file in (file for file in exported.rglob("*") if file.is_file()):
        assert not secrets.search(file.read_bytes()), file
    cells = bundled(exported)
    assert not secrets.search(str(cells).encode())
    assert not any(isinstance(cell, bytes) for cell in cells)
    assert '<img src="data:image/jpeg' not in exported_html(exported)


def test_the_key_leads_back_to_each_photographs_own_score(exported, original):
    rows = pd.read_csv(exported / "tables/predictions.csv").merge(pd.read_csv(exported.parent / "key.csv"), on="image")
    truth = original.table("predictions", model="pooled").merge(original.table("images")).set_index("path")["score"]
    assert rows[rows["model"] == "pooled"].set_index("path")["score"].to_dict() == pytest.approx(truth.to_dict())


def test_photographs_go_out_when_asked(studies, tmp_path, fundusgap):
    fundusgap("export", studies / "invented", "--out", tmp_path, "--only", "report,bundle", "--photographs")
    assert '<img src="data:image/jpeg' in (tmp_path / "report.html").read_text()
    assert any(isinstance(cell, bytes) for cell in bundled(tmp_path))


def test_the_supplement_opens_offline_with_its_figures_and_all_of_it_prints(exported, browser, odd_names):
    with browser.new_context(offline=True) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((exported / "supplement.html").as_uri())
        assert page.locator(".js-plotly-plot").count() == page.locator(".plotly-graph-div").count() > 10
        assert all(text in page.inner_text("body") for text in ("Synthetic data", *odd_names))
        assert not page.locator("#x").count()
        collapsed = page.locator("details:not([open]) table").first
        assert not collapsed.is_visible()
        page.emulate_media(media="print")
        assert collapsed.is_visible()
        assert page.evaluate(
            "[...document.querySelectorAll('table')].every(t => t.offsetWidth <= document.body.offsetWidth)"
        )
    assert [url for url in requests if not url.startswith("data:")] == [(exported / "supplement.html").as_uri()]


def test_spreadsheets_and_latex_show_names_as_text(exported, odd_names):
    rows = pd.read_csv(exported / "tables/classification_metrics.csv")
    assert set(rows["test_cohort"]) == {odd_names[0], f"'{odd_names[1]}"}
    assert set(rows["data"]) == {"synthetic"}
    assert escaped(r"a_b & 5% \x $") == r"a\_b \& 5\% {\textbackslash}x \$"
    assert r"\$x\$ 5\%\_\&" in (exported / "tables/classification_matrix.tex").read_text().replace(r"\allowbreak{}", "")


def test_figures_are_160_mm_wide_and_marked_synthetic(exported):
    drawings = sorted((exported / "figures").glob("*.svg"))
    assert len(drawings) > 10
    for drawing in drawings:
        assert 'width="605"' in drawing.read_text() and "Synthetic data" in drawing.read_text()
        assert drawing.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_the_methods_are_filled_in_from_the_run(exported):
    text = (exported / "methods.txt").read_text()
    assert "80 fundus photographs in 2 cohorts" in text and "16 training, 16 validation and 48 test" in text


def environment_of(requirements, folder):
    """A new virtual environment with those distributions and what they require, linked from this one, and no other."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    wanted, seen = [Requirement(line) for line in requirements], set()
    while wanted:
        if str(needed := wanted.pop()) in seen:
            continue
        seen.add(str(needed))
        found = metadata.distribution(needed.name)
        assert needed.specifier.contains(found.version, prereleases=True)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
        extras = [{"extra": extra} for extra in ("", *needed.extras)]
        further = map(Requirement, found.requires or ())
        wanted += (each for each in further if not each.marker or any(map(each.marker.evaluate, extras)))
    return folder / "bin/python"


def test_the_bundle_serves_every_page_in_an_environment_with_only_its_requirements(exported, original, visit, tmp_path):
    python = environment_of((exported / "bundle/requirements.txt").read_text().split(), tmp_path)
    for absent in ("torch", "fundusgap"):
        assert subprocess.run([python, "-I", "-c", f"import {absent}"], capture_output=True).returncode
    command = [python, "-I", "-m", "streamlit", "run", "streamlit_app.py", "--server.port"]
    with started(command, exported / "bundle") as hosted:
        page = visit(f"{hosted.address}/case?study=marked&run={original.folder.name}&image=photo-00001")
        assert "left out of this export" in page.inner_text("body")
        for title in offered(page):
            follow(page, title)
            assert not failed(page), title


def test_every_latex_table_compiles_and_fits_the_page(exported, tmp_path):
    tables = sorted((exported / "tables").glob("*.tex"))
    body = "".join(rf"\input{{{table}}}\clearpage" for table in tables)
    write(tmp_path / "all.tex", PREAMBLE, rf"\begin{{document}}{body}\end{{document}}")
    compiled = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], cwd=tmp_path, capture_output=True)
    log = compiled.stdout.decode(errors="replace")
    assert len(tables) > 25 and compiled.returncode == 0, log[-2000:]
    assert re.findall(r"(?:Overfull|Float too large|Missing character).*\n.*", log) == []


def test_evaluate_gives_the_runs_own_metrics_from_the_exported_predictions(demo, tmp_path, fundusgap):
    fundusgap("export", demo, "--out", tmp_path / "out", "--only", "report,tables")
    fundusgap("evaluate", tmp_path / "out/tables/predictions.csv", "--out", tmp_path / "again")
    first, second = (
        Run(locate_run(folder)).table("metrics", task="classification").sort_values(["model", "test_cohort", "metric"])
        for folder in (demo, tmp_path / "again")
    )
    for column in ("value", "ci_low", "ci_high"):
        assert second[column].tolist() == pytest.approx(first[column].tolist(), nan_ok=True)


def test_an_attribute_that_names_people_stays_behind(tmp_path, fundusgap):
    rows = (f"{n}.jpg,c,m,{n % 2},0.{n},p{n // 4},Surname{n // 4},{'FM'[n // 4 % 2]}" for n in range(60))
    table = write(tmp_path / "p.csv", "image,cohort,model,label,score,patient,name,sex", *rows)
    fundusgap("evaluate", table, "--out", tmp_path / "run")
    outcome = fundusgap("export", tmp_path / "run", "--out", tmp_path / "out", "--only", "report,tables,bundle")
    assert "subgroups by source." in outcome.out
    assert "Surname" not in str(bundled(tmp_path / "out")) + exported_html(tmp_path / "out")


def test_without_patient_ids_an_attribute_stays_behind_until_it_is_named(tmp_path, fundusgap):
    rows = (f"{n}.jpg,c,m,{n % 2},0.{n},Zq{n // 6},{'FM'[n // 6 % 2]},{'RL'[n % 3 % 2]}" for n in range(60))
    table = write(tmp_path / "p.csv", "image,cohort,model,label,score,family,sex,eye", *rows)
    fundusgap("evaluate", table, "--out", tmp_path / "run")

    def export(out, *options):
        return fundusgap("export", tmp_path / "run", "--out", tmp_path / out, "--only", "tables,bundle", *options)

    said = export("plain").out
    assert "subgroups by source, eye." in said and "could name a patient: family, sex." in said
    assert "subgroups by source, eye, sex." in export("named", "--attribute", "Sex").out
    for out in (tmp_path / "plain", tmp_path / "named"):
        assert "Zq" not in str(bundled(out)) + "".join(file.read_text() for file in out.glob("tables/*"))
    assert "no subgroups by 'age'" in export("unknown", "--attribute", "age").err


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(lambda n: f"c,{n % 2},p{n // 4},Zq{max(n // 4, 5)}", id="a surname that a few patients share"),
        pytest.param(lambda n: f"camera{n % 5},{n // 5 % 2},p{n // 5},Zq{n // 5}", id="one person in five cohorts"),
    ],
)
def test_a_name_stays_behind_though_several_patient_ids_have_it(tmp_path, fundusgap, row):
    rows = (f"{n}.jpg,m,0.{n},{row(n)}" for n in range(60))
    table = write(tmp_path / "p.csv", "image,model,score,cohort,label,patient,family", *rows)
    fundusgap("evaluate", table, "--out", tmp_path / "run", "--attribute", "family")
    fundusgap("export", tmp_path / "run", "--out", tmp_path / "out", "--only", "bundle")
    assert "Zq" not in str(bundled(tmp_path / "out"))
    assert "streamlit[auth]==" in (tmp_path / "out/bundle/requirements.txt").read_text()


def test_a_folder_with_something_in_it_is_refused(studies, tmp_path, fundusgap):
    write(tmp_path / "private.txt", "mine")
    assert fundusgap("export", studies / "scores", "--out", tmp_path).status == 2
    assert [file.name for file in tmp_path.iterdir()] == ["private.txt"]
