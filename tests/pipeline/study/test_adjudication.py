import random
from collections import Counter

import pytest

from pipeline.store.grades import GradedPhotograph, GradeStore, Panel, Submission
from pipeline.study.grading.adjudication import decide, first_grades, stored_decisions
from pipeline.study.grading.order import enrol

NON, PROBABLE, DEFINITE = "nonglaucoma", "probable glaucoma", "definite glaucoma"


@pytest.mark.parametrize(
    ("grades", "adjudication", "options", "outcome", "disagreed"),
    [
        ([NON], None, {}, "normal", False),
        ([PROBABLE, DEFINITE], None, {"has_adjudicator": True}, "glaucoma", False),
        (["glaucoma", PROBABLE], None, {}, "glaucoma", False),
        (["nongradable", "nongradable"], None, {}, "ungradable", False),
        (["nongradable", "anomalous"], None, {"has_adjudicator": True}, "anomalous", False),
        ([NON, PROBABLE], None, {}, "unresolved", True),
        ([NON, "nongradable"], None, {}, "unresolved", True),
        ([NON, PROBABLE, "anomalous"], None, {}, "unresolved", True),
        ([NON, PROBABLE, DEFINITE], None, {}, "glaucoma", True),
        ([NON, PROBABLE, DEFINITE], None, {"has_adjudicator": True}, "awaiting the adjudicator", True),
        ([NON, PROBABLE, DEFINITE], NON, {}, "normal", True),
        ([NON, PROBABLE], "anomalous", {}, "anomalous", True),
        ([NON], None, {"complete": False}, "awaiting readers", False),
        ([], None, {}, "awaiting readers", False),
    ],
)
def test_the_rule(grades, adjudication, options, outcome, disagreed):
    decision = decide(grades, adjudication, **options)
    assert (decision.outcome, decision.disagreed) == (outcome, disagreed)
    assert decision.label == (outcome if outcome in ("glaucoma", "normal") else None)
    assert decision.is_pending == outcome.startswith("awaiting")


def photographs(patients):
    return [
        GradedPhotograph(f"{patient}{eye}", str(patient), "", patient // 25)
        for patient in range(patients)
        for eye in "LR"
    ]


def enrolled(folder, patients, panel, seed=0):
    store = GradeStore.create(folder)
    enrol(store, photographs(patients), panel, random.Random(seed))
    return store


def give(store, shown, grade):
    store.record(Submission(f"{shown.id}{shown.revision}", shown.id, shown.revision, grade))


def test_a_repeat_never_counts_and_a_correction_does(tmp_path):
    store = enrolled(tmp_path, 2, Panel(("A",)))
    for shown in store.presentations("A"):
        give(store, shown, DEFINITE if shown.is_repeat else NON)
    assert len(store.presentations("A")) == 5
    assert [decision.label for decision in stored_decisions(store).values()] == ["normal"] * 4
    corrected = store.presentations("A")[0]
    give(store, corrected, PROBABLE)
    assert stored_decisions(store)[corrected.image_id].label == "glaucoma"


def test_a_photograph_waits_only_for_the_people_who_are_still_named(tmp_path):
    store = enrolled(tmp_path, 1, Panel(("A", "B"), "C"))
    for shown in store.presentations("A"):
        give(store, shown, NON)
    disputed = store.presentations("B")[0]
    give(store, disputed, DEFINITE)

    def outcomes():
        return Counter(decision.outcome for decision in stored_decisions(store).values())

    assert outcomes() == {"awaiting readers": 1, "awaiting the adjudicator": 1}
    enrolled(tmp_path, 1, Panel(("A",)))
    assert outcomes() == {"normal": 1, "unresolved": 1}
    give(store, next(shown for shown in store.presentations("C") if shown.image_id == disputed.image_id), PROBABLE)
    assert outcomes() == {"normal": 1, "glaucoma": 1}
    assert first_grades(store.presentations())[disputed.image_id] == {"A": NON, "B": DEFINITE}


def test_each_reader_has_an_order_that_a_restart_and_a_larger_sample_keep(tmp_path):
    panel = Panel(("A", "B"))
    store = enrolled(tmp_path, 100, panel)
    before, people = store.presentations("A"), store.people()
    orders = [[shown.image_id for shown in store.presentations(name) if not shown.is_repeat] for name in "AB"]
    assert sorted(orders[0]) == sorted(orders[1]) == sorted(photograph.image_id for photograph in photographs(100))
    assert sum(a == b for a, b in zip(*orders, strict=True)) < 20
    assert set(orders[0][:100]) == set(orders[1][:100])
    assert [image_id[:-1] for image_id in orders[0][::2]] == [image_id[:-1] for image_id in orders[0][1::2]]
    listed = [shown.image_id for shown in before]
    gaps = [place - listed.index(shown.image_id) for place, shown in enumerate(before) if shown.is_repeat]
    assert len(gaps) == 10 and min(gaps) > 30

    enrolled(tmp_path, 100, panel, seed=1)
    assert store.presentations("A") == before
    enrolled(tmp_path, 120, panel, seed=2)
    assert store.presentations("A")[:210] == before and len(store.presentations("A")) == 252
    assert store.people() == people


def test_a_patient_with_many_photographs_is_as_likely_as_any_to_come_early(tmp_path):
    drawn = [
        GradedPhotograph(f"{patient} {number}", str(patient), "", 0)
        for patient in range(1000)
        for number in range(1 + 5 * (patient < 500))
    ]
    store = GradeStore.create(tmp_path)
    enrol(store, drawn, Panel(("A",)), random.Random(0))
    patients = list(dict.fromkeys(int(shown.image_id.split()[0]) for shown in store.presentations("A")))
    assert 225 < sum(patient < 500 for patient in patients[:500]) < 275  # hypergeometric: 250, with an SD of 8
