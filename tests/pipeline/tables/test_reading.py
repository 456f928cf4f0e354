import pandas as pd
import pytest
import xlwt
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import load_workbook

from pipeline.core.problems import Findings, InputError
from pipeline.tables import sheets, spellings
from pipeline.tables.icd import label_of_codes
from pipeline.tables.reading import read_table
from pipeline.tables.writing import as_csv
from tests.drawing import workbook, write

CLEAN = "image,patient,label,score\na.jpg,007,glaucoma,0.75\nb.jpg,7,normal,0.5\nc.jpg,NA,normal,0.125\n"
MEANT = (["a.jpg", "b.jpg", "c.jpg"], ["007", "7", "NA"], ["glaucoma", "normal", "normal"], [0.75, 0.5, 0.125], {})
LINES = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "capitals": CLEAN.replace("image", "IMAGE").replace("label", "Label").replace("glaucoma", "Glaucoma"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Clinic export; March, 2026\n\n" + CLEAN,
    "pandas index": "\n".join(f"{index},{line}" for index, line in zip(["", 0, 1, 2], LINES, strict=True)),
    "numbered rows": "\n".join(f"{index},{line}" for index, line in zip(["No", 1, 2, 3], LINES, strict=True)),
    "trailing comma": CLEAN.replace("\n", ",\n"),
    "digits": CLEAN.replace("glaucoma", "1").replace("normal", "0"),
    "yes and no": CLEAN.replace("glaucoma", "Yes").replace("normal", "NO"),
}


def read(path):
    findings = Findings()
    table = read_table(path, ["image", "score"], findings, ["patient", "label"])
    meant = (
        table.text("image"),
        table.text("patient"),
        table.choices("label", spellings.LABEL, findings),
        table.numbers("score", findings),
        table.attributes(["image", "patient", "label", "score"]),
    )
    findings.raise_errors()
    return meant


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv") == MEANT


def test_excel_ids_read_as_they_are_shown(tmp_path):
    rows = [["Export"], [], LINES[0].split(","), ["a.jpg", 7, 1, 0.75], ["b.jpg", 7, False, 0.5]]
    path = workbook(tmp_path / "t.xlsx", [*rows, ["c.jpg", "NA", "no", 0.125]])
    book = load_workbook(path)
    book.active["B4"].number_format = "000"
    book.create_sheet("Notes", 0).append(["Nothing here"])
    book.save(path)
    assert read(path) == MEANT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.5", ""), "row 3: score is missing"),
        (CLEAN.replace("0.5", "inf"), "row 3: score is 'inf'"),
        (CLEAN.replace("0.5", "0,5"), "row 3: it has more cells than the header"),
        (CLEAN.replace("0.5", '"1,234"'), "row 3: the comma .* could mark decimals or thousands"),
        (CLEAN.replace("7,normal", "7,maybe"), "row 3: label is 'maybe'"),
        (CLEAN.replace("b.jpg", '"b.jpg'), "row 3: a quote opens"),
        (CLEAN.replace("patient", "Score"), "two columns are named score"),
        (CLEAN.replace("score", "p"), "no column is named score"),
        (LINES[0], "no usable row"),
        ("", "no column is named image, score"),
    ],
)
def test_what_is_ambiguous_names_its_row_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "t.csv", text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Hôpital", "São João", "Zürich", "Muñoz", "Cœur", "Århus", "±5 µm, 45°", "5€"])
def test_accents_survive_in_the_shortest_file(tmp_path, encoding, name):
    (tmp_path / "t.txt").write_bytes(f"image\tscore\r\n{name}\t1\r\n".encode(encoding))
    assert read(tmp_path / "t.txt")[0] == [name]


@given(st.text(st.characters(categories=["L", "S"]), min_size=1))
@example("age\n≥60\n")
def test_what_is_valid_utf_8_is_read_so(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any.txt"
    file.write_bytes(text.encode())
    assert sheets.read_text(file) == text


def test_an_old_excel_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Export")
    for row, line in enumerate(LINES):
        for column, cell in enumerate(line.split(",")):
            sheet.write(row + 2, column + 1, float(cell) if cell.startswith("0.") else cell)
    book.save(tmp_path / "t.XLS")
    assert read(tmp_path / "t.XLS") == MEANT


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.ods"])
def test_what_is_no_workbook_is_called_so(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(write(tmp_path / name, CLEAN))


def edited(path, **cells):
    book = load_workbook(workbook(path, [line.split(",") for line in LINES]))
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"B3": "#REF!"}, "row 3: patient holds the spreadsheet error #REF!"),
        ({"D2": "#DIV/0!"}, "row 2: score holds the spreadsheet error #DIV/0!"),
        ({"B4": "=B3+1"}, "row 4: patient holds a formula with no saved value"),
    ],
)
def test_a_failed_formula_is_named(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        read(edited(tmp_path / "t.xlsx", **cells))


def test_a_failed_formula_in_an_attribute_counts_as_missing_aloud(tmp_path):
    findings = Findings()
    table = read_table(write(tmp_path / "t.csv", "image,age", "a,#WERT!", "b,70"), ["image"], findings)
    assert table.text("age") == ["", "70"] and "#WERT! in 1 row" in str(findings.warnings[0])


def test_a_note_far_from_the_table_is_passed_over_and_one_too_far_is_refused(tmp_path):
    assert read(edited(tmp_path / "t.xlsx", AZ5000="checked")) == MEANT
    with pytest.raises(InputError, match=r"1,048,576 rows and 16,384 columns.*limit is 30,000,000 cells"):
        read(edited(tmp_path / "t.xlsx", XFD1048576="checked"))


def test_columns_and_cells_past_their_limits_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="5,002 columns, and the limit is 1,000"):
        read(
            write(
                tmp_path / "t.csv",
                ",".join(["image", "score", *(f"a_long_heading_for_column_{n}" for n in range(5000))]),
            )
        )
    with pytest.raises(InputError, match="row 3: a cell is too long: it has 200,000 characters"):
        read(write(tmp_path / "t.csv", CLEAN.replace("b.jpg", "x" * 200_000)))


def test_text_that_was_exported_safely_reads_back_as_it_was(tmp_path):
    names = ["=1+1", "'=1+1", "-x", "+44", "@a", "'t Hooft", "plain"]
    (tmp_path / "t.csv").write_bytes(as_csv(pd.DataFrame({"image": names, "score": -1.5}), synthetic=False))
    assert "\n=" not in (tmp_path / "t.csv").read_text()
    assert read(tmp_path / "t.csv")[::3] == (names, [-1.5] * 7)


def test_two_sheets_that_could_be_the_table_are_refused(tmp_path):
    book = load_workbook(workbook(tmp_path / "t.xlsx", [line.split(",") for line in LINES]))
    book.copy_worksheet(book.active)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="each hold such a table"):
        read(tmp_path / "t.xlsx")


def test_rows_past_the_limit_are_refused(tmp_path):
    with pytest.raises(InputError, match="more than 2,000,000 rows"):
        read(write(tmp_path / "t.csv", "image,score" + "\na,1" * (sheets.MOST_ROWS + 1)))


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("H40.11X1", "glaucoma"),
        ("h4010", "glaucoma"),
        ("365.11", "glaucoma"),
        ("Q15.0", "glaucoma"),
        ("H25.9; H40.2210", "glaucoma"),
        ("H40.001", "suspect"),
        ("H40.05 ocular hypertension", "suspect"),
        ("365.04", "suspect"),
        ("H25.9", "normal"),
        ("366.16", "normal"),
        ("H40", None),
        ("365", None),
        ("cataract", None),
        ("H40.1 G", "glaucoma"),
        ("H40.1V", "suspect"),
        ("H40.9 A", "normal"),
        ("H40.1 Z", None),
        ("H44.511", "glaucoma"),
        ("H44.5", None),
        ("H40.1131 Primary open-angle glaucoma, bilateral, mild stage", "glaucoma"),
        ("H25.13 Age-related nuclear cataract, bilateral", "normal"),
        ("Z83.511 Family history of glaucoma", "normal"),
        ("H25.1; POAG", None),
        ("H25.1, NTG", None),
        ("H25.1 Offenwinkelglaukom", None),
        ("H40.11 ruled out", None),
        ("H40.11?", None),
        ("H40.1 V.a.", None),
        ("999", None),
        ("999.99", None),
    ],
)
def test_diagnosis_codes(cell, label):
    assert label_of_codes(cell) == label


@pytest.mark.parametrize(
    ("cell", "right", "left", "unknown"),
    [
        ("H40.1111", "glaucoma", "", None),
        ("H401121", "", "glaucoma", None),
        ("H40.1131", "glaucoma", "glaucoma", "glaucoma"),
        ("H40.11X2", "glaucoma", "glaucoma", "glaucoma"),  # That 2 is the stage.
        ("H40.32X1", "", "glaucoma", None),
        ("H40.1111, H40.012", "glaucoma", "suspect", None),
        ("H40.1 GL; H40.1 AR", "normal", "glaucoma", None),
        ("365.11 OD", "glaucoma", "", None),
        ("H25.11", "normal", "normal", "normal"),
    ],
)
def test_a_diagnosis_code_labels_only_its_eye(cell, right, left, unknown):
    assert [label_of_codes(cell, eye) for eye in ("right", "left", None)] == [right, left, unknown]


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [line.split(",") for line in LINES])
    book = load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert read(path)[1] == ["007", "007", "NA"]
