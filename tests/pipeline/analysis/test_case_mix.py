"""Cohorts that are simulated alike but for their cups, their camera or their blur."""

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.case_mix import Cohort, as_tables, draw_both, graded_by_score
from pipeline.analysis.analyse import analyse
from pipeline.core.progress import Progress


def analysed(photographs):
    return analyse(as_tables(photographs), Progress(quiet=True))


def drawn(other, patients=200):
    return draw_both(other, patients, np.random.default_rng(0))


def named(results):
    return {row["cause"]: row["verdict"] for row in results["causes"] if row["verdict"] in ("costs", "differs")}


def case_mix(results):
    return next(row for row in results["causes"] if row["cause"] == "case mix")


def parts(results):
    return {row["cause"]: row for row in results["explanations"] if row["measure"] == "part_of_gap"}


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (Cohort(cups=0.08), "costs"),
        (Cohort(cups=0.08, offset=0.09), "costs"),
        (Cohort(cups=0.3), "differs"),
        (Cohort(offset=0.09), "not seen"),
        (Cohort(error=0.09), "not seen"),
        (Cohort(stretch=0.7), "cannot tell"),
    ],
)
def test_case_mix_is_named_for_other_cups_and_never_for_another_camera(other, verdict):
    assert case_mix(analysed(drawn(other)))["verdict"] == verdict


def test_cohorts_alike_in_all_have_no_cause_and_no_part():
    results = analysed(drawn(Cohort()))
    assert named(results) == {} and list(parts(results)) == ["case mix", "quality", "unexplained"]
    assert all(row["ci_low"] < 0 < row["ci_high"] for row in parts(results).values())


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (Cohort(cups=0.1, error=0), "case mix"),
        (Cohort(sharpness=-1.5), "quality"),
        (Cohort(other_sign=-0.5), "unexplained"),
    ],
)
def test_a_gap_with_one_cause_falls_to_that_part(other, cause):
    results = analysed(drawn(other, 1000))
    gap = next(row["difference"] for row in results["gaps"] if row["metric"] == "auroc")
    assert sum(row["difference"] for row in parts(results).values()) == pytest.approx(gap)
    assert parts(results)[cause]["difference"] == pytest.approx(gap, rel=0.25) and parts(results)[cause]["ci_low"] > 0


@pytest.mark.parametrize(
    ("other", "split"),
    [
        (Cohort(sharpness=-12), ["case mix", "unexplained"]),
        (Cohort(cups=0.9), ["quality", "unexplained"]),
        (Cohort(cups=0.9, sharpness=-12), []),
    ],
)
def test_a_factor_in_which_the_cohorts_do_not_overlap_gets_no_part(other, split):
    results = analysed(drawn(other))
    assert list(parts(results)) == split
    assert ("Too few cups" in case_mix(results)["finding"]) == ("case mix" not in split)


def test_case_mix_cannot_be_told_where_most_glaucoma_has_no_ratio():
    rows = drawn(Cohort(cups=0.08))
    rows.loc[(rows["cohort"] == "other") & rows["glaucoma"] & (rows["patient"] % 3 > 0), "ratio"] = np.nan
    results = analysed(rows)
    assert case_mix(results)["verdict"] == "cannot tell" and "of other have no" in case_mix(results)["finding"]
    assert "case mix" not in parts(results)


@pytest.mark.parametrize("sampled", [False, True])
def test_sensitivity_by_size_of_cup_in_one_cohort_is_the_true_one_whoever_was_graded(sampled):
    random = np.random.default_rng(0)
    rows = Cohort().draw(3000, random).assign(cohort="clinic")
    # Glaucoma is found in 30% of the smallest third of its cups, 60% of the middle, and 90% of the largest.
    rows["ratio"] = random.normal(0.5 + 0.15 * rows["glaucoma"], 0.1)
    third = np.searchsorted(norm.ppf([1 / 3, 2 / 3], 0.65, 0.1), rows["ratio"])
    rows["score"] = 0.2 + 0.6 * (random.random(len(rows)) < np.where(rows["glaucoma"], 0.3 + 0.3 * third, 0.1))
    found = analysed(graded_by_score(rows, random) if sampled else rows).frame("cup_sensitivity")
    assert found["cup_size"].tolist() == ["smallest", "middle", "largest"] and set(found["threshold"]) == {0.5}
    assert found["value"].tolist() == pytest.approx([0.3, 0.6, 0.9], abs=0.05)
    assert found["ratio_high"][:2].tolist() == pytest.approx([0.607, 0.693], abs=0.01)
    assert (found["ci_low"] < found["value"]).all() and (found["method"].str.contains("weighted") == sampled).all()
