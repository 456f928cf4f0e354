from collections import Counter, defaultdict

from tests.drawing import checked, cohort, write

ONE = ("[cohorts.a]", 'classification = "a/manifest.csv"')
TWO = (*ONE, "[cohorts.b]", 'classification = "b/manifest.csv"')


def splits_by(study, key):
    found = defaultdict(set)
    for use, split in study.splits.items():
        found[key(study.photographs[use.image_id])].add(split)
    return found


def test_patients_are_dealt_70_10_20_within_each_label_and_source(tmp_path):
    cohort(tmp_path / "a", 80, source=lambda patient: "north" if patient < 40 else "south")
    study, errors, _ = checked(tmp_path, *ONE)
    patients = splits_by(study, lambda each: (each.source, each.label, each.patient))
    assert not errors
    assert all(len(splits) == 1 for splits in patients.values())
    assert Counter((source, label, *splits) for (source, label, _), splits in patients.items()) == {
        (source, label, split): count
        for source in ("north", "south")
        for label in ("glaucoma", "normal")
        for split, count in (("train", 14), ("validation", 2), ("test", 4))
    }


def test_the_seed_decides_the_split_and_the_order_of_rows_does_not(tmp_path):
    manifest = cohort(tmp_path / "a")
    first = checked(tmp_path, *ONE)[0].splits
    heading, *rows = manifest.read_text().splitlines()
    write(manifest, heading, *reversed(rows))
    assert checked(tmp_path, *ONE)[0].splits == first
    assert checked(tmp_path, "seed = 1", *ONE)[0].splits != first


def test_a_test_only_cohort_is_all_test_and_has_no_model(tmp_path):
    cohort(tmp_path / "a"), cohort(tmp_path / "b")
    study, *_ = checked(tmp_path, *TWO, "test_only = true")
    assert splits_by(study, lambda each: each.cohort)["b"] == {"test"}
    assert study.models("classification") == {"a": ["a"]}


def test_a_patient_in_a_test_only_cohort_is_trained_on_nowhere(tmp_path):
    cohort(tmp_path / "a", source=lambda _: "hospital"), cohort(tmp_path / "b", 6, source=lambda _: "Hospital")
    study, _, warnings = checked(tmp_path, *TWO, "test_only = true")
    assert all(splits_by(study, lambda each: each.patient)[f"p{number}"] == {"test"} for number in range(6))
    assert "a and b share 6 patients" in warnings


def test_one_id_in_two_sources_is_two_patients(tmp_path):
    cohort(tmp_path / "a"), cohort(tmp_path / "b")
    assert len(set(checked(tmp_path, *TWO)[0].groups.values())) == 40


def test_a_patient_used_for_both_tasks_is_held_out_for_both(tmp_path):
    cohort(tmp_path / "a", masks=True)
    study, *_ = checked(tmp_path, *ONE, 'segmentation = "a/manifest.csv"')
    assert len(study.splits) == 80
    assert all(len(splits) == 1 for splits in splits_by(study, lambda each: each.patient).values())


def test_a_given_split_is_kept_but_never_divides_a_patient(tmp_path):
    manifest = cohort(tmp_path / "a", split=lambda patient: "test" if patient < 4 else "Training")
    write(manifest, manifest.read_text().replace("9l.png,p9,glaucoma,Training", "9l.png,p9,glaucoma,test"))
    study, _, warnings = checked(tmp_path, *ONE)
    patients = splits_by(study, lambda each: each.patient)
    assert {patient for patient, splits in patients.items() if "test" in splits} == {"p0", "p1", "p2", "p3", "p9"}
    assert patients["p9"] == {"test"}
    assert "divides 1 patient" in warnings
    assert {"validation"} in patients.values()
