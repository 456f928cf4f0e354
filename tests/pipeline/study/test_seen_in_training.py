import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fundusgap as api
from dashboard.views.overview.cohorts import cohort_sizes
from dashboard.views.run_data import RunData
from dashboard.views.screening.participants import participants
from dashboard.views.screening_data import screening_of
from pipeline.analysis.screening.flow import flow_of
from tests.drawing import write
from tests.supplied import clinic, model_file


def scores(cohort="a", model="m", split="test", patients=range(40), **columns):
    patients = np.array(patients)
    noise = np.random.default_rng(0).random(len(patients))
    about = {"image": [f"{split}{patient}.jpg" for patient in patients], "patient": patients, "label": patients % 2}
    about |= {"cohort": cohort, "model": model, "split": split, "score": 0.3 * (patients % 2) + 0.7 * noise}
    return pd.DataFrame(about | columns)


def evaluate(tmp_path, *tables, **options):
    return api.evaluate(pd.concat(tables), tmp_path, quiet=True, **options)._stored


def auroc(run, model="m"):
    row = run.rows("metrics", model=model, metric="auroc")[0]
    return row["value"], row["n_images"]


@pytest.mark.parametrize("split", ["train", "validation"])
def test_a_model_is_not_tested_on_its_patients_and_another_is(tmp_path, split):
    tested, vendor = scores(trained_on="a"), scores(model="vendor", trained_on="elsewhere")
    run = evaluate(tmp_path, tested, vendor, scores(split=split, patients=range(10), trained_on="a"), margin=0.1)
    assert auroc(run) == (pytest.approx(roc_auc_score(tested["label"][10:], tested["score"][10:])), 30)
    assert auroc(run, "vendor")[1] == 40 and {row["n_patients"] for row in run.rows("verdicts")} == {30}
    assert "m on a: 10 photographs of 10 patients seen in training" in str(run.warnings)
    screening = screening_of(RunData(run))
    flow = {box.name: box.photographs for box in flow_of(screening.observed, screening.screened["m", "a"])}
    assert flow["Patient seen in training"] == 10 and flow["Analysed as the test set"] == 30
    assert "Refused by the model" not in flow


def test_a_seen_in_training_column_is_obeyed(tmp_path):
    assert auroc(evaluate(tmp_path, scores(seen_in_training=np.arange(40) < 4)))[1] == 36


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (scores(split="train"), "m was trained or tuned on every patient"),
        (scores("outside", split="validation"), "For external validation, write test"),
        (scores("b", split="train", patients=range(7000, 7900, 30)), "30 patient ids in common"),
    ],
)
def test_splits_that_leave_the_test_in_doubt_are_refused(tmp_path, other, message):
    tested = scores(patients=range(7000, 7900, 15)) if "common" in message else scores()
    with pytest.raises(api.InputError, match=message):
        evaluate(tmp_path, tested, other)


def test_folds_are_ranked_apart_and_a_patient_in_two_is_left_out(tmp_path):
    table = scores(fold=np.arange(40) // 20)
    table["score"] += table["fold"]
    twice = table[:1].assign(image="again.jpg", fold=1)
    within = [roc_auc_score(rows["label"], rows["score"]) for _, rows in table[1:].groupby("fold")]
    run = evaluate(tmp_path, table, twice)
    assert auroc(run) == (pytest.approx(np.mean(within), abs=0.01), 39)
    assert run.rows("fold_variances")[0]["factor"] == 2


def test_validate_leaves_out_the_patients_of_training_rows(tmp_path):
    rows = pd.read_csv(manifest := clinic(tmp_path / "new", 6))
    write(tmp_path / "reader.py", "def blue(pictures): return pictures[..., 2].mean(axis=(1, 2)) / 255")
    model = model_file(tmp_path, "function = 'reader:blue'", "size = 48")
    marks = ["train", "test", "validation", *["test"] * 9]
    rows.assign(subset=marks).to_csv(manifest, index=False)
    with pytest.raises(api.InputError, match="the column subset marks training rows"):
        api.validate(manifest, model, out=tmp_path / "out", quiet=True)
    rows.assign(split=marks, label=[*rows["label"][:-1], "suspect"]).to_csv(manifest, index=False)
    run = api.validate(manifest, model, out=tmp_path / "out", quiet=True)._stored
    assert auroc(run)[1] == 7 and len(run.rows("seen_in_training")) == 4 and len(run.rows("left_out")) == 1
    again = api.evaluate(run.folder / "scores.csv", tmp_path / "again", quiet=True)._stored
    assert auroc(again) == auroc(run)


def test_the_tables_of_cohorts_and_participants_count_only_those_who_were_tested(tmp_path):
    tested, trained = scores(trained_on="a"), scores(split="train", patients=range(10), trained_on="a")
    data = RunData(evaluate(tmp_path / "one", tested, trained))
    (sizes,) = cohort_sizes(data).rows.to_dict("records")
    assert (sizes["test"], sizes["seen_in_training"], sizes["test_glaucoma"]) == (30, 10, 15)
    patients = participants(data).rows.set_index("characteristic").loc["Patients"]
    assert (patients["a, test"], patients["a, seen in training"]) == ("30", "10")
    data = RunData(evaluate(tmp_path / "two", tested, trained, scores(model="vendor", trained_on="elsewhere")))
    assert cohort_sizes(data).rows["test"].tolist() == [40]
    assert "10 photographs of patients whom only some classifiers saw" in participants(data).line


def test_the_altered_photographs_are_of_unseen_patients(tmp_path):
    rows = pd.read_csv(manifest := clinic(tmp_path / "own", 6))
    rows.assign(split=["train", "test", "validation", *["test"] * 9]).to_csv(manifest, index=False)
    write(tmp_path / "reader.py", "def blue(pictures): return pictures[..., 2].mean(axis=(1, 2)) / 255")
    model = model_file(tmp_path, "function = 'reader:blue'", "size = 48", "trained_on = ['own']")
    run = api.validate([manifest, clinic(tmp_path / "new", 4)], model, out=tmp_path / "out", quiet=True)._stored
    seen, probes = set(run.table("seen_in_training")["image_id"]), run.table("probes", probe="disc blanked")
    assert len(seen) == 4 and len(probes) and seen.isdisjoint(run.table("probes")["image_id"])
