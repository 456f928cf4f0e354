"""What an export lets out of a clinic's columns, and that odd text in them breaks nothing."""

import re
import subprocess
import zipfile
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import pytest

import fundusgap
from dashboard.figures.style import plain
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run
from pipeline.store.schema import SCHEMA, Column
from pipeline.store.shared_levels import shared_levels
from pipeline.store.tables import Tables, warnings
from pipeline.store.writer import draft_run
from pipeline.study.describing import describe_study
from tests.dashboard.reading import exported_html
from tests.drawing import checked, dicom, speckles, write

PATIENTS = 120


def scores(**columns):
    number = np.arange(PATIENTS)
    rows = {"image": [f"{n}.jpg" for n in number], "cohort": "c", "patient": [f"P{n}" for n in number], "model": "m"}
    rows |= {"label": number % 2, "score": (0.3 * (number % 2) + 0.7 * np.random.default_rng(0).random(PATIENTS))}
    return pd.DataFrame(rows | {name: np.resize(values, PATIENTS) for name, values in columns.items()})


def everything_in(export):
    """The text of its files and of its database, without the bundle's code."""
    (database,) = export.rglob("results.duckdb")
    with duckdb.connect(database, read_only=True) as connection:
        cells = [connection.table(name).fetchall() for (name,) in connection.execute("SHOW TABLES").fetchall()]
    files = [*export.glob("tables/*"), export / "methods.txt"]
    report = re.sub(r"<script[^>]*>\s*/\*\*.*?</script>", "", exported_html(export), flags=re.DOTALL)
    word = zipfile.ZipFile(export / "tables.docx").read("word/document.xml").decode()
    return "".join([str(cells), report, word, *(file.read_text() for file in files)])


def copied(tmp_path, tables, *named):
    with draft_run(tmp_path / "study") as draft:
        stored = Run(draft.publish(tables))
    copy_with_pseudonyms(stored, tmp_path / "copy", False, named)
    return Run(tmp_path / "copy")


def images(**columns):
    rows = pd.DataFrame(columns)
    rows = rows.assign(image_id=[f"id{n:02d}" for n in rows.index], source="s", has_patient_id=True)
    return rows.assign(patient_group=rows.groupby("patient")["image_id"].transform("first")).to_dict("records")


def test_no_attribute_leaves_unnamed_however_many_patients_share_its_values(tmp_path):
    rows = scores(
        clinic_room=["Zqa", "Zqb", "Zqc"], zqward=["Zqx", "Zqy"], age=[103, *range(50, 69)], eye=["R"] * 3 + ["L"]
    )
    run = fundusgap.evaluate(rows, tmp_path / "run", bands={"age": [55, 60]})
    assert {"clinic_room", "zqward", "age"} <= set(run.table("fairness")["attribute"])
    exported = fundusgap.export(run, tmp_path / "out", only="report,tables,bundle")
    assert (exported.shared, exported.withheld) == (["source", "eye"], ["clinic_room", "zqward", "age"])
    assert not re.search(r"Zq[abcxy]\b|zqward|clinic_room|under 55", everything_in(tmp_path / "out"))


def test_a_named_age_leaves_in_open_bands_with_its_own_statistics(tmp_path):
    run = fundusgap.evaluate(scores(age=[103, 18, *np.repeat(range(50, 70), 6)]), tmp_path / "run")
    fundusgap.export(run, tmp_path / "out", only="report,tables,bundle", attribute="Age")
    stored, shared = (
        found.table("subgroups", attribute="age", metric="auroc")
        for found in (run, fundusgap.load(tmp_path / "out/bundle/artifacts"))
    )
    assert stored["level"].tolist() == ["18 to 54", "55 to 59", "60 to 64", "65 to 90+"]
    assert shared["level"].tolist() == ["under 55", "55 to under 60", "60 to under 65", "65 and over"]
    assert shared["value"].tolist() == stored["value"].tolist()
    assert not re.search(r"18 to 54|to 103|to 90\+", everything_in(tmp_path / "out"))


@pytest.mark.parametrize(
    ("attribute", "values_by_level", "edges", "expected"),
    [
        ("age", {"50 to 54": [50] * 5 + [54] * 5, "55": [55] * 5}, None, ["50 to 54", "55"]),
        ("age", {"a": [31, 40, 41, 42, 57], "b": [58, 60, 61, 62, 88]}, None, ["under 57.5", "57.5 and over"]),
        ("iop", {"a": [-3.1, 1, 2, 3, 14.23], "b": [14.31, 20, 21, 22, 61]}, None, ["under 14.3", "14.3 and over"]),
        ("age_at_visit", {"70": [70] * 5, "93": [93] * 5, "103": [103] * 5}, None, ["under 90", *["90 and over"] * 2]),
        ("age", {"a": [70] * 5, "b": [80] * 5 + [92], "c": [95] * 5}, None, ["under 80", *["80 and over"] * 2]),
        ("alter", {"103": [103] * 5}, None, ["90 and over"]),
        ("age", {"a": [70] * 5, "b": [90] * 5, "c": [99] * 5}, [85, 95], ["under 85", *["85 and over"] * 2]),
        ("age_band", {text: [text] * 5 for text in ("70-84", "85-94")}, None, ["70-84", "85 and over"]),
        ("patientage", {text: [text] * 5 for text in ("070Y", "103Y")}, None, ["070Y", "90 and over"]),
        ("age_months", {"600": [600] * 5, "900": [900] * 5}, None, ["600", "900"]),
        ("stage", {"95": [95] * 5, "rare": [7] * 4}, None, ["95"]),
    ],
)  # fmt: skip
def test_no_band_ends_at_a_rare_value_or_tells_the_oldest_apart(attribute, values_by_level, edges, expected):
    rows = pd.DataFrame(
        {"attribute": attribute, "level": level, "rank": rank, "value": str(value)}
        for rank, (level, values) in enumerate(values_by_level.items())
        for value in values
    )
    shared = shared_levels(rows.assign(patient_group=rows.index), [attribute], {attribute: edges})
    assert shared["name"].tolist() == expected
    assert shared["merged"].tolist() == [expected.count(name) > 1 for name in expected]


def test_visits_and_strata_leave_as_numbers_that_keep_them_apart(tmp_path):
    rows = images(
        patient=["a", "a", "a", "b", "b"],
        visit=["2019-07-11", "2021-01-05", "2019-07-11", "2021-01-05", None],
        stratum=["ZQ2 4AB"] * 3 + ["ZQ1 4AB", None],
        sampling_probability=[0.5] * 3 + [0.25] * 2,
        eye=["left", "right", "Zq", None, "left"],
    )
    shared = copied(tmp_path, Tables(images=rows)).table("images").astype(object).fillna("")
    assert shared["visit"].tolist() == ["001", "002", "001", "001", ""]
    assert shared["stratum"].tolist() == ["2", "2", "2", "1", ""]
    assert shared["eye"].tolist() == ["left", "right", "", "", "left"]
    assert shared["sampling_probability"].tolist() == [0.5, 0.5, 0.5, 0.25, 0.25]


def test_a_column_that_the_schema_does_not_share_stays_behind(tmp_path, monkeypatch):
    monkeypatch.setitem(SCHEMA["readings"], "reader", Column("VARCHAR"))
    readings = [{"image_id": "id00", "reader": "Zq", "grade": "normal"}]
    shared = copied(tmp_path, Tables(images=images(patient=["a"]), readings=readings))
    assert shared.rows("readings") == [{"image_id": "photo-00001", "reader": None, "grade": "normal"}]


def test_warnings_and_measures_say_nothing_of_a_withheld_attribute(tmp_path):
    predicts = "In c, {} alone predicts the label (AUROC 0.90 on 40 photographs)."
    said = warnings("No subgroups by nhs: it differs.", *map(predicts.format, ("postcode", "camera", "picture size")))
    shared = copied(tmp_path, said + Tables(measure_checks=[{"attribute": "quality", "value": 0.5}]), "camera")
    assert list(map(str, shared.warnings)) == [
        predicts.format(name) for name in ("a withheld attribute", "camera", "picture size")
    ]
    assert not shared.rows("measure_checks")


def test_control_characters_in_names_and_values_break_no_kind_of_export(tmp_path):
    odd = "\x01\x08\x0b\x1b\x7f\x85\ufffe"
    rows = scores(**{f"cam{odd}era": [f"a{odd}b", "c\x00d", "e"]}).assign(cohort=f"c{odd}1", model=f"m{odd}1")
    readings = pd.DataFrame({"image": rows["image"], "reader": f"Dr{odd}A", "grade": ["normal", "glaucoma"] * 60})
    run = fundusgap.evaluate(rows, tmp_path / "r\x02un", readings=readings)
    (attribute,) = set(run.table("attributes")["attribute"])
    fundusgap.export(run, tmp_path / "out", only="report,tables,figures", attribute=attribute)
    drawings = [ElementTree.parse(file).getroot() for file in (tmp_path / "out/figures").glob("*.svg")]
    assert any("c d" in "".join(drawing.itertext()) for drawing in drawings)
    ElementTree.fromstring(zipfile.ZipFile(tmp_path / "out/tables.docx").read("word/document.xml"))
    body = "".join(rf"\input{{{table}}}\clearpage" for table in (tmp_path / "out/tables").glob("*.tex"))
    write(
        tmp_path / "all.tex",
        r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}" + body,
        r"\end{document}",
    )
    compiled = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], cwd=tmp_path, capture_output=True)
    assert compiled.returncode == 0
    assert plain("a\ud800<") == "a &lt;"


def test_no_picture_of_a_photograph_with_burned_in_text_leaves(tmp_path):
    with_pictures = {
        table: [name for name, column in columns.items() if column.kind == "BLOB" and column.shared]
        for table, columns in SCHEMA.items()
    }
    for name in ("burned", "clean"):
        dicom(tmp_path / "export" / name, speckles(name), BurnedInAnnotation="YES" if name == "burned" else "NO")
    study = checked(tmp_path, "cohorts.a = { classification = 'export', test_only = true }")[0]
    images = [row | {"patient_group": row["image_id"]} for row in describe_study(study)["images"]]
    pictures = {
        table: [{"image_id": image["image_id"]} | dict.fromkeys(blobs, image["path"].encode()) for image in images]
        for table, blobs in with_pictures.items()
        if blobs
    }
    with draft_run(tmp_path / "study") as draft:
        stored = Run(draft.publish(Tables(images=images, **pictures)))
    copy_with_pseudonyms(stored, tmp_path / "copy", True)
    for table in pictures:
        for blob in with_pictures[table]:
            assert [bytes(value) for value in Run(tmp_path / "copy").table(table)[blob].dropna()] == [b"clean"]
