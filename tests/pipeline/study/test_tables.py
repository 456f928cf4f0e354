import pytest
from openpyxl import load_workbook

from pipeline.problems import Findings, InputError
from pipeline.study import sheets, spellings
from pipeline.study.icd import label_of_codes
from pipeline.study.tables import read_table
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
    table = read_table(path, ["image", "score"], findings)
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


def test_another_encoding_is_refused_not_guessed(tmp_path):
    (tmp_path / "t.csv").write_bytes(CLEAN.replace("b.jpg", "é.jpg").encode("cp1252"))
    with pytest.raises(InputError, match="row 3: the text is not UTF-8"):
        read(tmp_path / "t.csv")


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
    ],
)
def test_diagnosis_codes(cell, label):
    assert label_of_codes(cell) == label


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [line.split(",") for line in LINES])
    book = load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert read(path)[1] == ["007", "007", "NA"]
