"""One intake and one audit: what one command reads or finds, every command does."""

import pandas as pd
import pytest

import fundusgap as api
from pipeline.intake import checked_study
from tests.drawing import cohort, save, write
from tests.supplied import model_file

FINDINGS = [
    "The patient id of 1 photograph stands for a missing one",
    "Left out of classification in new: 1 photograph with a suspect's diagnosis",
    "No patient id for 2 photographs (new 2)",
    "Taken for one patient each: 1 id written in several letter cases",
    "Labelled glaucoma in one photograph and normal in another: 1 eye",
    "old and new have 12 patient ids in common",
    "The classification test set of new has 7 glaucoma patients",
    "In new, camera alone predicts the label (AUROC 1.00 on 23 photographs)",
]


class Audited(Exception):
    pass


@pytest.fixture
def audited(monkeypatch):
    """Calls a command, and stops it once its study is audited. Returns that study and its findings."""
    audit = checked_study.audit

    def audit_and_stop(study, findings):
        audit(study, findings)
        raise Audited(study, [*map(str, findings.errors), *map(str, findings.warnings)])

    def call(command, *arguments, **options):
        with monkeypatch.context() as patch, pytest.raises(Audited) as stopped:
            patch.setattr(checked_study, "audit", audit_and_stop)
            command(*arguments, quiet=True, **options)
        return stopped.value.args

    return call


def record_number(patient):
    return f"MRN{480000 + 37 * patient}"


def photographed(folder, rows):
    for image in rows["image"]:
        save(folder / image)
    rows.to_csv(folder / "manifest.csv", index=False)
    return rows.assign(cohort=folder.name)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A sound cohort `old`, with a run on it, and a cohort `new` that has the faults in FINDINGS."""
    folder = tmp_path_factory.mktemp("site")
    old = pd.DataFrame({"image": f"{n}.png", "patient": record_number(n), "label": n % 2} for n in range(20))
    new = pd.DataFrame(
        {"image": f"{n}.png", "patient": record_number(n if n < 12 else 100 + n), "eye": "right"}
        | {"label": "glaucoma" if n < 6 else "normal"}
        for n in range(24)
    )
    new.loc[19:22, "patient"] = ["unknown", "", new["patient"][12].lower(), new["patient"][13]]
    new.loc[22:23, "label"] = ["glaucoma", "suspect"]
    new["camera"] = new["label"].map({"glaucoma": "Topcon"}).fillna("Canon")
    scores = pd.concat([photographed(folder / "old", old), photographed(folder / "new", new)])
    scores.assign(model="m", score=[0.2, 0.4, 0.6, 0.8] * 11).to_csv(folder / "scores.csv", index=False)
    cohort(folder / "training", 100)
    write(
        folder / "study.toml",
        "cohorts.training.classification = 'training/manifest.csv'",
        *(
            f"cohorts.{name} = {{ classification = '{name}/manifest.csv', test_only = true }}"
            for name in ("old", "new")
        ),
    )
    write(folder / "blue.py", "def blue(pictures): return pictures[..., 2].mean(axis=(1, 2)) / 255")
    model = model_file(folder, "function = 'blue:blue'", "size = 48")
    api.validate(folder / "old/manifest.csv", model, out=folder / "earlier", quiet=True)
    return folder


@pytest.mark.parametrize("command", ["check", "run", "validate", "score", "evaluate"])
def test_the_same_faulty_data_gives_the_same_findings(site, tmp_path, audited, command):
    manifests = [site / name / "manifest.csv" for name in ("old", "new")]
    arguments, options = {
        "check": ([site / "study.toml"], {}),
        "run": ([site / "study.toml"], {}),
        "validate": ([manifests, site / "m.toml"], {}),
        "score": ([site / "earlier", manifests[1]], {"cohort": "new"}),
        "evaluate": ([site / "scores.csv"], {}),
    }[command]
    _, found = audited(getattr(api, command), *arguments, out=tmp_path, **options)
    found = [message for message in found if "add a trained_on column" not in message]  # Only a score table has one.
    assert len(found) == len(FINDINGS), found
    for expected, message in zip(FINDINGS, found, strict=True):
        assert expected in message


@pytest.mark.parametrize("command", ["check", "run", "validate", "score", "discs"])
@pytest.mark.parametrize("form", ["export", "folder", "frame"])
def test_every_command_reads_an_export_a_folder_and_a_frame(site, tmp_path, audited, command, form):
    expected = [(f"{n}", "glaucoma" if n % 2 else "normal") for n in range(1, 9)]
    files = [save(tmp_path / "photos" / label / f"{patient}_OD.png") for patient, label in expected]
    rows = pd.DataFrame(expected, columns=["patient", "label"]).assign(image=list(map(str, files)))
    rows.set_axis(["MRN", "Diagnosis", "File name"], axis=1).to_csv(tmp_path / "export.csv", index=False)
    data = {"export": tmp_path / "export.csv", "folder": tmp_path / "photos", "frame": rows}[form]
    arguments, options = {
        "validate": ([data, site / "m.toml"], {}),
        "score": ([site / "earlier", data], {"cohort": "new"}),
    }.get(command, ([data], {}))
    study, _ = audited(getattr(api, command), *arguments, out=tmp_path / "out", **options)
    assert sorted((photograph.patient, photograph.label) for photograph in study.photographs.values()) == expected


def test_score_takes_a_pattern_and_a_sheet_of_patients(site, tmp_path, audited):
    for name in ("R-7.png", "L-7.png"):
        save(tmp_path / "photos" / name)
    sheet = write(tmp_path / "sheet.csv", "MRN,Glaucoma OD,Glaucoma OS", "7,yes,no")
    options = {"cohort": "new", "labels": sheet, "pattern": "{eye}-{patient}.png"}
    study, _ = audited(api.score, site / "earlier", tmp_path / "photos", **options)
    labels = {photograph.eye: photograph.label for photograph in study.photographs.values()}
    assert labels == {"right": "glaucoma", "left": "normal"}


def test_readings_beside_a_manifest_may_cover_more_photographs(site, tmp_path, audited):
    manifest = cohort(tmp_path / "part", 2)
    write(tmp_path / "part/readings.csv", "image,reader,grade", "0r.png,A,normal", "other.png,A,normal")
    study, found = audited(api.score, site / "earlier", manifest, cohort="new")
    assert len(study.readings) == 1 and found[0].startswith("readings.csv grades 1 photograph that its manifest does")


def test_validate_stops_where_a_training_row_may_be_of_a_test_patient(site, tmp_path):
    rows = pd.read_csv(site / "old/manifest.csv").assign(image=lambda rows: f"{site}/old/" + rows["image"])
    data = {"old": rows.assign(split="train"), "new": site / "new/manifest.csv"}
    with pytest.raises(api.InputError, match=r"old and new have 12 patient ids in common.*both training and test"):
        api.validate(data, site / "m.toml", out=tmp_path, quiet=True)


def test_a_training_row_counts_though_it_is_left_out_as_a_suspect(site, tmp_path, audited):
    rows = pd.read_csv(cohort(tmp_path, 2)).assign(split=["train", "test", "test", "test"])
    rows.loc[0, "label"] = "suspect"
    rows.to_csv(tmp_path / "manifest.csv", index=False)
    validated, _ = audited(api.validate, tmp_path / "manifest.csv", site / "m.toml", out=tmp_path / "out")
    evaluated, _ = audited(api.evaluate, rows.assign(cohort="a", model="m", score=0.3), tmp_path / "out")
    for study in (validated, evaluated):
        assert [study.photographs[image_id].path for _, _, image_id in study.seen] == ["0l.png"]


def test_more_of_a_models_output_is_not_taken_for_a_shortcut(tmp_path, audited):
    labels = [0, 1] * 20
    scores = pd.DataFrame({"image": range(40), "label": labels, "logit": labels, "predicted": labels, "site": labels})
    _, found = audited(api.evaluate, scores.assign(cohort="a", model="m", score=[0.2, 0.7] * 20), tmp_path)
    assert [message.split()[2] for message in found if "alone predicts" in message] == ["site"]


def test_a_hundred_small_cohorts_do_not_give_two_hundred_warnings(tmp_path, audited):
    rows = ({"image": n, "cohort": n // 2, "label": n % 2, "model": "m", "score": 0.3} for n in range(200))
    _, found = audited(api.evaluate, pd.DataFrame(rows), tmp_path)
    assert sum("too few" in message for message in found) == 40
    assert found[-1] == "More warnings like the last one are not listed."
