import pandas as pd
import pytest

import fundusgap as api
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.checked_study import read_study
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from tests.drawing import write
from tests.supplied import clinic

HEADING = "image,cohort,model,patient,eye,label,score"


def evaluate(tmp_path, more_headings, *lines, **options):
    table = write(tmp_path / "scores.csv", HEADING + more_headings, *lines)
    return api.evaluate(table, tmp_path / "out", quiet=True, **options)._stored


def by_path(run, column):
    return {row["path"]: row[column] for row in run.rows("images")}


@pytest.mark.parametrize("heading", ["visit", "Visit Date", "exam_date", "StudyDate", "visit_no"])
def test_a_label_belongs_to_its_visit(tmp_path, heading):
    lines = "a,c,m,1,right,0,0.2,2019-07-11 10:02:11", "b,c,m,1,right,1,0.8,2021-03-01", "c,c,m,2,left,0,0.1,NA"
    run = evaluate(tmp_path, f",{heading}", *lines)
    assert by_path(run, "visit") == {"a": "2019-07-11", "b": "2021-03-01", "c": None}
    assert not run.rows("attributes") and "normal in another" not in str(run.warnings)


def test_rows_with_no_label_stay_in_and_suspects_are_left_out(tmp_path):
    lines = "a,c,m,1,l,1,0.9,0.5,high", "b,c,m,1,r,,0.8,,", "c,c,m,2,l,0,0.1,0.1,low", "d,c,m,3,l,,0.2,,low"
    run = evaluate(tmp_path, ",sampling_probability,stratum", *lines, "e,c,m,4,l,suspect,0.6,0.5,high")
    assert by_path(run, "sampling_probability") == {"a": 0.5, "b": 0.5, "c": 0.1, "d": None, "e": 0.5}
    assert by_path(run, "stratum") == {"a": "high", "b": "high", "c": "low", "d": "low", "e": "high"}
    images = run.table("images")
    assert sorted(run.table("splits", split="test").merge(run.table("predictions")).merge(images)["path"]) == [*"abcd"]
    assert run.table("left_out").merge(images)[["path", "reason"]].values.tolist() == [["e", "a suspect's diagnosis"]]


def test_a_table_with_no_label_is_a_run(tmp_path, fundusgap):
    table = write(tmp_path / "scores.csv", HEADING, *(f"{n},c,m,{n},l,,0.{n}" for n in range(1, 9)))
    outcome = fundusgap("evaluate", table, "--out", tmp_path / "out", "--threshold", 0.5)
    assert outcome.status == 0 and "remove" not in outcome.err.lower()
    assert len(api.load(tmp_path / "out")._stored.rows("predictions")) == 8


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("b,c,m,2,l,0,0.1,0,s", "row 3: sampling_probability is '0'"),
        ("b,c,m,2,l,0,0.1,10,s", "not a weight or a percentage"),
        ("b,c,m,2,l,0,0.1,10%,s", "sampling_probability is '10%'"),
        ("b,c,m,1,r,0,0.1,0.2,s", "row 3: the patient 1 has the sampling_probability 0.2, but 0.5 in row 2"),
        ("b,c,m,1,r,0,0.1,0.5,t", "the patient 1 has the stratum 't', but 's'"),
        ("b,c,m,2,l,0,0.1,,s", "sampling_probability is empty for 1 of the 2 labelled patients of c"),
    ],
)
def test_a_faulty_design_is_refused(tmp_path, second, message):
    with pytest.raises(api.InputError) as raised:
        evaluate(tmp_path, ",sampling_probability,stratum", "a,c,m,1,l,1,0.9,0.5,s", second)
    assert message in str(raised.value)


def test_a_test_only_cohort_keeps_its_unlabelled_photographs_and_reads_a_sheet_by_visit(tmp_path):
    clinic(tmp_path / "training")
    manifest = pd.read_csv(clinic(tmp_path / "archive", 2, labels=False)).assign(exam_date=["2019", "2021"] * 2)
    manifest.to_csv(tmp_path / "archive/manifest.csv", index=False)
    write(tmp_path / "sheet.csv", "patient,visit,label,sampling_probability", "p0,2019,0,0.25", "p0,2021,1,0.25")
    cohorts = '[cohorts.training]\nclassification = "training/manifest.csv"', "[cohorts.archive]\ntest_only = true"
    file = write(tmp_path / "s.toml", *cohorts, 'classification = "archive/manifest.csv"', 'labels = "sheet.csv"')
    findings = Findings()
    study = read_study(Training(Data([str(file)]), tmp_path), findings, Progress(quiet=True))
    assert not findings.errors
    tested = sorted(study.members("classification", ["archive"], ("test",)), key=lambda photograph: photograph.path)
    assert [(photo.visit, photo.label, photo.sampling_probability) for photo in tested] == [
        ("2019", "normal", 0.25),
        ("2021", "glaucoma", 0.25),
        ("2019", None, None),
        ("2021", None, None),
    ]
