"""The invented remedy is stored as in the first release: as the best on validation, with no test of its lead."""

import pytest

from dashboard.views import remedies
from dashboard.views.run_data import RunData
from pipeline.store.reader import Run, locate_run
from tests.dashboard.reading import text_of


@pytest.fixture
def data(studies):
    return RunData(Run(locate_run(studies / "marked")))


def test_a_stored_recommendation_that_lost_to_its_parent_is_not_shown(data, odd_names):
    stored = data.table("remedies")
    stored["validation_auroc"], stored["parent_validation_auroc"] = 0.669, 0.773
    headline, detail = remedies.remedy_finding(data, *odd_names)
    assert headline.endswith("as it is") and "0.669 against 0.773" in detail
    assert stored["recommended"].all() and not remedies.remedies(data).rows["recommended"].any()


@pytest.mark.parametrize(
    ("p_holm", "words"), [(0.01, "by your remedy “invented”"), (1.0, "no remedy is shown to help")]
)
def test_a_gain_is_announced_only_if_its_test_bears_it_out(data, odd_names, p_holm, words):
    rows = remedies.remedy_rows(data)
    rows["p_holm"] = p_holm
    headline, detail = remedies.remedy_finding(data, *odd_names)
    assert words in headline and f"{rows['difference'].item():.3f}" in detail and "%" not in detail.replace("5%_", "")


def test_the_table_of_labels_is_the_selections(data, odd_names):
    parent, cohort = odd_names
    assert remedies.labels(data, (parent, cohort)).rows["patients"].tolist() == [0, 10, 25]
    assert remedies.labels(data, (cohort, cohort)).rows.empty


def test_bare_scores_get_no_local_threshold_without_one_to_compare_it_with(studies):
    assert "This run tried no remedies" in text_of(studies / "scores", "Remedies")
