import pytest

from tests.drawing import checked, save, write


@pytest.fixture
def evaluate(tmp_path, fundusgap):
    def run(labels, *values):
        rows = (f"{n}.jpg,a,m,{label},0.{n}" for n, label in enumerate(labels))
        table = write(tmp_path / "scores.csv", "image,cohort,model,label,score", *rows)
        return fundusgap("evaluate", table, "--out", tmp_path / "out", *(f"--value={value}" for value in values))

    return run


@pytest.mark.parametrize(
    ("labels", "values", "unread"),
    [
        ("01234", ["glaucoma=2", "glaucoma=3", "glaucoma=4"], "1"),
        ("012", ["glaucoma=2"], "1"),
        ("012", ["normal=1", "glaucoma=2"], "0"),
        ("01", ["glaucoma=0"], "1"),
        (["yes", "no"], ["normal=yes"], "no"),
    ],
)
def test_one_and_zero_are_not_guessed_in_another_coding(evaluate, labels, values, unread):
    outcome = evaluate(labels, *values)
    assert outcome.status == 2 and f"label is '{unread}'" in outcome.err


def test_how_each_value_was_read_is_printed(evaluate):
    outcome = evaluate(["0", "1", "1", "2", "3", "9", ""], "glaucoma=2", "glaucoma=3", "normal=1", "suspect=9")
    assert (
        "'2' (1), '3' (1) read as glaucoma; '1' (2), '0' (1) read as normal; '9' (1) read as suspect; "
        "empty (1) read as no label."
    ) in outcome.err


def test_a_patients_codes_in_a_sheet_label_the_eye_that_they_name(tmp_path):
    for name in ("1_OD", "1_OS", "2_OD", "2_OS"):
        save(tmp_path / f"photos/{name}.png")
    write(tmp_path / "codes.csv", "patient,icd10", "1,H40.1121", "2,H25.13")
    keys = 'classification = "photos"', 'pattern = "{patient}_{eye}.png"', 'labels = "codes.csv"', "icd_labels = true"
    study = checked(tmp_path, "[cohorts.a]", *keys)[0]
    assert [photograph.label for photograph in study.photographs.values()] == [None, "glaucoma", "normal", "normal"]
