"""A model against the measured cup, and the measured cup against experts, on invented ratios."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fundusgap as api
from pipeline.analysis.cup_comparison import compare_with_cup_ratio
from pipeline.analysis.expert_ratios import is_ratio_heading, measure_ratio_agreement, ratios_in
from pipeline.analysis.observations import Observations
from pipeline.core.cup_terms import comparison_sentence
from pipeline.stats.bland_altman import errors, limits_of_agreement
from pipeline.store.observations import stored_observations
from pipeline.store.tables import Tables
from pipeline.tables.cells import as_column_name

PHOTOGRAPHS = 160


@pytest.fixture(scope="module")
def table():
    """Two photographs a patient. Odd patients have glaucoma, and half as good a chance to be graded."""
    random, patient = np.random.default_rng(0), np.arange(PHOTOGRAPHS) // 2
    glaucoma = patient % 2

    def scores(separation):
        return 1 / (1 + np.exp(-separation * (glaucoma - 0.5) - random.normal(size=PHOTOGRAPHS)))

    ratio = scores(1.3)
    return pd.DataFrame(
        {"image": [f"{number}.jpg" for number in range(PHOTOGRAPHS)], "patient": [f"p{code}" for code in patient]}
        | {"cohort": "site", "label": glaucoma, "ratio": ratio}
        | {"better": scores(4), "worse": scores(0), "alike": (ratio + random.normal(0, 0.05, PHOTOGRAPHS)).clip(0, 1)}
    )


def stored(table, folder):
    """The observations of the table's three models, and the table with its image ids."""
    kept = [name for name in ("image", "patient", "cohort", "label", "sampling_probability") if name in table]
    scores = table.melt(kept, ["better", "worse", "alike"], "model", "score")
    tables = stored_observations(api.evaluate(scores, folder, quiet=True)._stored)
    return tables, table.merge(tables.frame("images")[["image_id", "path"]], left_on="image", right_on="path")


@pytest.fixture(scope="module")
def observations(table, tmp_path_factory):
    return stored(table, tmp_path_factory.mktemp("cups"))


def with_ratios(tables, rows):
    columns = [name for name in ("image_id", "ratio", "learnt_from", "mask_ratio") if name in rows]
    return Observations(tables + Tables(cup_ratios=rows[columns].to_dict("records")))


def compared(tables, rows):
    observed = with_ratios(tables, rows)
    found = compare_with_cup_ratio(observed, observed.samples("classification", "predictions", ["score"]))
    return {row["model"]: row for row in found["baseline_comparisons"]}


def test_the_sentence_is_right_for_a_better_a_worse_and_an_equal_model(observations):
    tables, rows = observations
    found = compared(tables, rows)
    answers = {"better": "it beats measuring", "worse": "it does worse than", "alike": "it is not shown to beat"}
    for model, answer in answers.items():
        expected = roc_auc_score(rows["label"], rows[model]) - roc_auc_score(rows["label"], rows["ratio"])
        assert found[model]["difference"] == pytest.approx(expected)
        assert comparison_sentence(found[model], "it", False).startswith(f"On site, {answer}")
    assert found["alike"]["ci_high"] - found["alike"]["ci_low"] < 0.06  # Unpaired, it would be about 0.2 wide.
    lost_to_holm = comparison_sentence({**found["better"], "p_value": 0.02, "p_holm": 0.12}, "it", False)
    assert "is not shown to beat" in lost_to_holm and lost_to_holm.endswith("and the interval does not.")
    assert "interval does not" not in comparison_sentence(found["alike"], "it", False)


def test_both_aurocs_leave_out_photographs_without_a_ratio_and_those_learnt_from(observations):
    tables, rows = observations
    row = compared(tables, rows[10:].assign(learnt_from=lambda rows: rows.index < 30))["worse"]
    assert row["auroc"] == pytest.approx(roc_auc_score(rows["label"][30:], rows["worse"][30:]))
    assert row["baseline_auroc"] == pytest.approx(roc_auc_score(rows["label"][30:], rows["ratio"][30:]))
    sentence = comparison_sentence(row, "it", False)
    assert "same 130 photographs" in sentence and "10 photographs without a ratio and 20 photographs that" in sentence


def test_a_cohort_that_was_learnt_from_or_is_tiny_gets_no_answer(observations):
    tables, rows = observations
    learnt = compared(tables, rows.assign(learnt_from=True))["better"]
    assert "auroc" not in learnt and "cannot be told: the cup segmenter learnt" in comparison_sentence(learnt, "it", 0)
    assert "cannot be told" in comparison_sentence(compared(tables, rows[:4])["better"], "it", False)
    assert "cannot be told" in comparison_sentence(compared(tables, rows[:2])["better"], "it", False)


def test_the_comparison_is_weighted_in_a_sampled_cohort(table, tmp_path):
    highest = table.groupby("patient")["worse"].transform("max")
    tables, rows = stored(table.assign(sampling_probability=np.where(highest > 0.6, 1, 0.2)), tmp_path)
    row, weights = compared(tables, rows)["worse"], 1 / rows["sampling_probability"]
    for column, scores in (("auroc", "worse"), ("baseline_auroc", "ratio")):
        assert row[column] == pytest.approx(roc_auc_score(rows["label"], rows[scores], sample_weight=weights))
    assert "weighted" in row["method"]


def test_bland_and_altmans_peak_flow_meters():
    """Their paper gives a mean difference of −2.1 l/min, and a standard deviation of 38.8."""
    differences = np.array([-18, -35, -4, 6, -24, -43, 49, 62, -8, -12, -15, 30, 7, 1, -81, 73, -24], float)
    limits = limits_of_agreement(differences, np.arange(17))
    assert errors(differences, np.arange(17))["mean_error"].value == pytest.approx(-2.1, abs=0.05)
    assert limits["lower_limit"].value == pytest.approx(-2.1 - 1.96 * 38.8, abs=0.1)
    assert limits["upper_limit"].value == pytest.approx(-2.1 + 1.96 * 38.8, abs=0.1)
    twice = limits_of_agreement(np.repeat(differences, 2), np.repeat(np.arange(17), 2))["upper_limit"]
    assert twice.std_error == pytest.approx(limits["upper_limit"].std_error, rel=0.05)  # Copies add no patient.


def test_experts_columns_are_averaged_and_masks_are_a_reference_of_their_own(observations):
    tables, rows = observations
    rows = rows.assign(ratio=0.6, mask_ratio=0.7, learnt_from=rows.index >= 100)
    cells = {"cdr_1": "0,4", "cdr_2": "60%", "horizontal_cdr": "0.9"}
    attributes = [
        {"image_id": key, "attribute": name, "value": cell} for key in rows["image_id"] for name, cell in cells.items()
    ]
    found = measure_ratio_agreement(with_ratios(tables + Tables(attributes=attributes), rows))
    bias = found.frame("ratio_agreement").query("statistic == 'mean_error'").set_index("reference")
    assert bias["value"].to_dict() == pytest.approx({"column": 0.1, "masks": -0.1})
    assert set(bias["n_images"]) == {100} and not found["warnings"]


@pytest.mark.parametrize(
    "heading", ["expert_cdr", "CDR", "vCDR", "C/D", "C:D ratio", "Cup-to-disc ratio", "Vertical cup/disk", "ExpCDR"]
)
def test_the_usual_headings_of_an_experts_ratio(heading):
    assert is_ratio_heading(as_column_name(heading))


@pytest.mark.parametrize("heading", ["hCDR", "Horizontal CDR", "cup/disc area ratio", "predicted_cdr", "icd", "acd"])
def test_headings_of_something_else(heading):
    assert not is_ratio_heading(as_column_name(heading))


def test_codes_and_other_scales_are_not_read_as_ratios():
    assert ratios_in(pd.Series(["0.3"] * 8 + ["999", "large"])).count() == 8
    assert ratios_in(pd.Series(["0", "0.5", "1", "2", "0"])).count() == 0  # a dementia rating
    assert ratios_in(pd.Series(["3", "6", "1", "8"])).count() == 0  # tenths
