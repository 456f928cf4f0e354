"""What the Why page says of case mix, on simulated cohorts."""

import numpy as np
import pytest

from benchmarks.case_mix import Cohort, as_tables, draw_both
from pipeline.analysis.analyse import analyse
from pipeline.core.progress import Progress
from pipeline.store.writer import draft_run
from tests.dashboard.claims import Claims
from tests.dashboard.reading import as_text, html_of, passages


def why_page(folder, photographs):
    """Its text, once every number in it has been held to the tables."""
    tables = as_tables(photographs)
    with draft_run(folder) as draft:
        run = draft.publish(tables + analyse(tables, Progress(quiet=True)))
    html = " ".join(html_of(folder, "Why"))
    assert not list(Claims(run / "results.duckdb").faults(passages(html)))
    return as_text(html)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (Cohort(cups=0.08), ["evidence points to case mix", "goes with image quality, and", "The gap in parts"]),
        (Cohort(cups=0.08, sharpness=-12), ["goes with case mix, and", "includes any effect of image quality"]),
    ],
)
def test_smaller_cups_are_in_the_headline_and_the_gap_is_split(tmp_path, other, words):
    text = why_page(tmp_path, draw_both(other, 200, np.random.default_rng(0)))
    assert all(phrase in text for phrase in [*words, "Size of the cups in own and other", "with the smallest cups"])
    assert "or hold equally advanced disease" not in text


def test_a_run_without_ratios_still_says_that_it_cannot_tell_how_advanced_the_disease_is(tmp_path):
    text = why_page(tmp_path, draw_both(Cohort(cups=0.08), 100, np.random.default_rng(0)).assign(ratio=np.nan))
    assert "or hold equally advanced disease" in text and "since too few photographs have a ratio" in text
    assert "Which cups" not in text


def test_one_cohort_has_no_gap_but_has_its_sensitivity_by_size_of_cup(tmp_path):
    text = why_page(tmp_path, Cohort().draw(100, np.random.default_rng(0)).assign(cohort="own"))
    assert "no gap to explain" in text and "Tested on own at the default threshold of 0.5, the m classifier has" in text
