"""The methods, the checklists and the finding on subgroups say only what a run did."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fundusgap
from dashboard.export.documents import documents_of
from dashboard.export.methods import methods_text
from dashboard.views.run_data import RunData
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening_data import screening_of
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run

NUMBERS = np.arange(120)


def scores(**columns):
    """One model on one cohort, with one photograph a patient. It misses the glaucoma of the last 40."""
    logits = np.where(NUMBERS % 2 & (NUMBERS < 80), 3, -3) + np.random.default_rng(0).normal(size=120)
    table = pd.DataFrame({"image": NUMBERS, "cohort": "c", "model": "m", "label": NUMBERS % 2, "score": expit(logits)})
    return table.assign(**columns)


def evaluated(table, folder, **options):
    return RunData(Run(fundusgap.evaluate(table, folder, quiet=True, **options).folder))


def answers(data):
    """By guideline and item: who answers it, and what the authors must add."""
    (part,) = (part for part in documents_of(data).supplement.parts if part.title == "Checklists")
    return pd.concat({table.name: table.rows.set_index("item") for table in part.tables})


def finding(data):
    screening = screening_of(data)
    return fairness_finding(screening, screening.as_stated("m", "c"))


def test_bare_scores_on_one_cohort_claim_nothing_that_did_not_run(tmp_path):
    data = evaluated(scores(score=lambda rows: 10 * rows["score"]), tmp_path)
    methods = methods_text(data)
    absent = [
        "cause",
        "MOVER",
        "split",
        "threshold",
        "ungradable",
        "subgroup",
        "reader",
        "compared",
        "Wilson",
        "Holm",
        "eye",
    ]
    assert [word for word in absent if word.lower() in methods.lower()] == []
    assert "treat photographs as independent" in methods and "DeLong" in methods
    rows = answers(data)
    unanswered = {"stard_ai": "15c 19 21 23 29 30 34 35", "tripod_ai": "7 12a 12d 14 15 16 20c 23b 27a"}
    for guideline, items in unanswered.items():
        assert [item for item in items.split() if rows.loc[guideline, item]["answered_by"] != "the authors"] == []
    assert "by subgroup" in rows.loc["tripod_ai", "23a"]["authors_must_add"]


def test_a_second_cohort_brings_the_sentences_on_its_gap_and_none_on_photographs(tmp_path):
    away = scores(cohort="away", image=NUMBERS + 120, score=lambda rows: rows["score"] / 2)
    table = pd.concat([scores(), away]).assign(trained_on="c", patient=lambda rows: rows["image"])
    data = evaluated(table, tmp_path)
    methods = methods_text(data)
    assert all(words in methods for words in ("MOVER", "To explain a gap", "patient as the unit", "either eye"))
    assert [word for word in ("quality", "blanked", "maps", "ungradable", "Models were") if word in methods] == []
    assert answers(data).loc["tripod_ai", "20c"]["answered_by"] == "the export in part"


def test_a_withheld_comparison_never_reads_as_no_difference(tmp_path):
    table = scores(patient=NUMBERS, sex=np.where(NUMBERS // 2 % 2, "F", "M"), ward=np.where(NUMBERS < 80, "a", "b"))
    data = evaluated(table, tmp_path / "run")
    assert "A difference is clear in 1 of 4 comparisons: sensitivity is 0.0% where ward is b" in finding(data)
    for name, attributes, count in (("sex", ["sex"], 2), ("neither", [], 4)):
        copy_with_pseudonyms(data.run, tmp_path / name, False, attributes)
        shared = RunData(Run(tmp_path / name))
        assert f"withholds {count} comparisons" in finding(shared) and "no difference" not in finding(shared).lower()
        assert "withheld" in methods_text(shared)
        assert "withholds" in answers(shared).loc["tripod_ai", "23a"]["authors_must_add"]
    copy_with_pseudonyms(shared.run, tmp_path / "again", False)
    assert "withholds 4 comparisons" in finding(RunData(Run(tmp_path / "again")))


@pytest.mark.parametrize(
    ("last_of_group", "words"),
    [(4, "2 comparisons untested; in the one that differs most, sensitivity is 0.0%"), (0, "By sex, no difference")],
)
def test_no_difference_is_said_only_where_every_comparison_was_tested(tmp_path, last_of_group, words):
    ward = np.where(120 - last_of_group <= NUMBERS, "b", "a")
    data = evaluated(scores(patient=NUMBERS, sex=np.where(NUMBERS // 2 % 2, "F", "M"), ward=ward), tmp_path / "run")
    assert words in finding(data) and ("no difference" in finding(data)) == (not last_of_group)
    assert ("too few patients" in methods_text(data)) == bool(last_of_group)
