from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.flow import ANALYSED, flow_of
from pipeline.analysis.screening.screened import screen
from pipeline.core.screening_terms import Handling, Outcome, Unit
from pipeline.store.tables import Tables
from tests.flows import assert_each_box_is_the_one_before_less_its_exclusions

MARK = st.sampled_from([None, True, False])
PHOTOGRAPH = st.fixed_dictionaries(
    {
        "cohort": st.sampled_from("ab"),
        "patient": st.sampled_from("pqrst"),
        "label": st.sampled_from(["glaucoma", "normal", None]),
        "fate": st.sampled_from(["test", "test", "test", "train", "validation", "an unreadable file", "no label"]),
        "manifest": MARK,
        "finder": MARK,
        "score": st.sampled_from([None, 0.1, 0.5, 0.9]),
    }
)
TESTED = {
    "cohort": "a",
    "patient": "p",
    "label": "normal",
    "fate": "test",
    "manifest": None,
    "finder": None,
    "score": 0,
}


def observed(photographs):
    tables = defaultdict(list)
    for number, each in enumerate(photographs):
        key, split = {"image_id": f"{number:02d}"}, each["fate"] in ("train", "validation", "test")
        about = {"label": each["label"], "patient_group": each["patient"], "gradable": each["manifest"]}
        tables["images"].append(key | about)
        tables["disc_checks"].append(key | {"gradable": each["finder"]})
        for task in ("classification", "segmentation"):
            use = key | {"task": task, "cohort": each["cohort"], "split" if split else "reason": each["fate"]}
            tables["splits" if split else "left_out"].append(use)
        if each["score"] is not None:
            tables["predictions"].append(key | {"model": "m", "score": each["score"]})
    model = {"task": "classification", "model": "m", "trained_on": [], "probabilities": True}
    return Observations(Tables(**tables, models=[model], cohorts=[{"cohort": "a"}, {"cohort": "b"}]))


@given(st.lists(PHOTOGRAPH, max_size=30))
def test_the_counts_add_up_from_the_rows_read_to_the_two_by_two_table(others):
    photographs = [TESTED, *others]
    study = observed(photographs)
    screened = screen(study, study.samples("classification", "predictions", ["score"]), {"m": {"protocol": 0.5}})
    boxes = flow_of(study, screened["m", "a"])
    listed = [each for each in photographs if each["cohort"] == "a"]
    assert (boxes[0].photographs, boxes[0].patients) == (len(listed), len({each["patient"] for each in listed}))
    assert_each_box_is_the_one_before_less_its_exclusions(boxes)
    analysed = [each for each in listed if each["fate"] == "test" and each["label"]]
    (last,) = (box for box in boxes if box.name == ANALYSED)
    assert (last.photographs, last.patients) == (len(analysed), len({each["patient"] for each in analysed}))
    graded = [
        each
        for each in listed
        if each["fate"] == "test" and each["label"] and each["score"] is not None
        if each["manifest"] is not False
    ]
    above, below, *_ = (box for box in boxes if box.kind == "result")
    assert above.photographs == sum(each["score"] >= 0.5 for each in graded) == len(graded) - below.photographs
    table = screened["m", "a"].referrals(Unit.PHOTOGRAPH, Handling.LEFT_OUT)
    cells = [above.glaucoma, below.glaucoma, above.photographs - above.glaucoma, below.photographs - below.glaucoma]
    assert [table.count(outcome) for outcome in Outcome] == cells
