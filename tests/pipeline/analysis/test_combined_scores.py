"""A model and a ratio with independent normal noise, for which the AUROC of any weighted sum has a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from pipeline.analysis.analyse import analyse
from pipeline.core.advice import is_advised, local_update
from pipeline.core.progress import Progress
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables

RATIO_SEPARATION = 1.3  # between the labels, in standard deviations: an AUROC of 0.82


def photographs(count, separation, prevalence=0.1, cohort="clinic"):
    random, glaucoma = np.random.default_rng(0), np.arange(count) < prevalence * count
    return pd.DataFrame(
        {
            "image_id": [f"{cohort}{number:05}" for number in range(count)],
            "cohort": cohort,
            "label": np.where(glaucoma, "glaucoma", "normal"),
            "score": expit(random.normal(separation * glaucoma) - 1),
            "ratio": 0.5 + 0.1 * random.normal(RATIO_SEPARATION * glaucoma),
        }
    )


def analysed(rows, probabilities=True):
    """The rows of the combination by metric, and each photograph with its combined score."""

    def table(columns, **same):
        return rows[columns].assign(**same).replace({np.nan: None}).to_dict("records")

    tables = Tables(
        cohorts=[{"cohort": name, "labels_from_readers": False} for name in rows["cohort"].unique()],
        models=[{"task": "classification", "model": "m", "trained_on": [], "probabilities": probabilities}],
        images=table(["image_id", "label"], source="s", patient_group=rows["image_id"]),
        splits=table(["image_id", "cohort"], task="classification", split="test"),
        predictions=table(["image_id", "score"], model="m"),
        cup_ratios=table(["image_id", "ratio"], learnt_from=rows.get("learnt_from", False)),
    )
    results = analyse(tables, Progress(quiet=True))
    updates = {
        row["metric"]: dict.fromkeys(TABLES["local_updates"]) | row
        for row in results["local_updates"]
        if row["change"] == "cup-to-disc ratio"
    }
    combined = results.frame("combined_scores").set_index("image_id")["score"].astype(float)
    return updates, rows.assign(combined=rows["image_id"].map(combined))


def expected_auroc(separation, prevalence=0.1):
    separations = np.array([separation, RATIO_SEPARATION])
    weights = np.array([0.4, 0.6]) / np.sqrt(1 + prevalence * (1 - prevalence) * separations**2)
    return norm.cdf(weights @ separations / np.linalg.norm(weights) / np.sqrt(2))


@pytest.mark.parametrize(("separation", "advised"), [(0.8, True), (3.4, False)])
def test_a_weak_model_gains_and_a_good_one_is_left_alone(separation, advised):
    updates, _ = analysed(photographs(4000, separation))
    row = updates["auroc"]
    assert row["after"] == pytest.approx(expected_auroc(separation), abs=0.02) and is_advised(row) == advised
    sentence = local_update(row, updates.values())
    assert ("That is a loss" in sentence) == (not advised) and "benchmark" not in sentence


@pytest.mark.parametrize("rounded", [False, True])
def test_every_threshold_refers_as_many_and_fewer_cases_are_missed(rounded):
    rows = photographs(4000, 0.8)
    updates, rows = analysed(rows.assign(score=rows["score"].round(1)) if rounded else rows)
    for threshold in (0.2, 0.5, 0.7):
        assert (rows["combined"] >= threshold).mean() == pytest.approx((rows["score"] >= threshold).mean(), abs=0.006)
    assert updates["sensitivity"]["after"] > updates["sensitivity"]["before"] + 0.1
    assert rows["combined"].is_unique


def test_a_photograph_with_no_usable_ratio_keeps_its_score_and_bare_scores_are_combined_too():
    rows = photographs(400, 0.8).assign(score=lambda rows: 100 * rows["score"], learnt_from=np.arange(400) % 10 == 1)
    rows.loc[::10, "ratio"] = np.nan
    updates, rows = analysed(rows, probabilities=False)
    assert list(updates) == ["auroc"]
    assert (rows["combined"] == rows["score"]).tolist() == (np.arange(400) % 10 < 2).tolist()


def test_no_figure_is_given_for_photographs_that_the_cup_segmenter_learnt_from():
    updates, rows = analysed(photographs(400, 0.8).assign(learnt_from=np.arange(400) % 4 > 0))
    assert not updates and rows["combined"].isna().all()


def test_no_label_changes_a_combined_score():
    rows = photographs(400, 0.8)
    updates, unlabelled = analysed(rows.assign(label=None))
    assert not updates and unlabelled["combined"].equals(analysed(rows)[1]["combined"])


def test_one_later_photograph_gets_the_score_that_it_would_have_had_in_the_earlier_cohort():
    rows = photographs(400, 0.8)
    later = rows.iloc[[7]].assign(image_id="later", cohort="later", label=None)
    combined = analysed(pd.concat([rows, later], ignore_index=True))[1]["combined"]
    assert combined.iloc[-1] == combined.iloc[7] != rows["score"][7]


def test_advice_that_few_labels_cannot_prove_says_that_it_rests_on_the_benchmark():
    updates, _ = analysed(photographs(60, 0.8))
    assert updates["auroc"]["basis"] == "benchmark"
    assert "rests on a benchmark of public photographs" in local_update(updates["auroc"], updates.values())
