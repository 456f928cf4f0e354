"""The decision says what the goals and the paired differences show, and no more. Every count can be made by hand."""

import base64
import math
import re
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fundusgap
from dashboard.views.overview.decision import sheet, wording
from dashboard.views.overview.decision.choice import choice_for, decided_cohorts
from dashboard.views.overview.decision.columns import columns_of
from pipeline.analysis.screening.head_to_head import is_better, patients_to_show
from pipeline.stats.estimate import Difference
from tests.dashboard.decisions import drawn, table_of, with_ratios
from tests.dashboard.reading import as_text, html_of, text_of
from tests.dashboard.test_weighted import archive

CASES, CONTROLS = 100, 200
LABELS = np.repeat([1, 0], [CASES, CONTROLS])


def referring(found, needless):
    """Scores that refer the first `found` of the cases, and the first `needless` of the controls."""
    return np.where(np.r_[np.arange(CASES) < found, np.arange(CONTROLS) < needless], 0.9, 0.1)


@pytest.fixture
def decide(tmp_path):
    folders = (tmp_path / str(number) for number in count())

    def decided(table, **goals):
        if isinstance(table, dict):
            table = table_of({model: referring(*calls) for model, calls in table.items()}, LABELS)
        data = fundusgap.evaluate(table, next(folders), quiet=True, **goals)._data
        return choice_for(data, decided_cohorts(data)[0])

    return decided


# By Wilson's interval, of 100 cases 95 clear a sensitivity of 80%, 85 leave it open, and 60 fail it.
@pytest.mark.parametrize(
    ("models", "least", "first_sentence"),
    [
        ({"a": (95, 20)}, 0.8, "The a classifier meets the goal on clinic."),
        ({"a": (60, 20)}, 0.8, "The a classifier does not meet the goal on clinic."),
        ({"a": (85, 20)}, 0.8, "The data cannot tell yet whether the a classifier meets the goal on clinic."),
        ({"a": (95, 20)}, None, "With no goal to meet, the data cannot tell whether the a classifier is good enough"),
        ({"a": (60, 0), "b": (95, 20)}, 0.8, "Choose the b classifier for clinic: it is the only model that is shown"),
        ({"a": (60, 0), "b": (65, 20)}, 0.8, "Choose none of these models for clinic"),
        ({"a": (60, 20), "b": (85, 20)}, 0.8, "on clinic: only the b classifier still could."),
        ({"a": (95, 20), "b": (96, 22)}, 0.8, "to choose for clinic: the a classifier and the b classifier both meet"),
        ({"a": (95, 60), "b": (95, 10)}, 0.8, "Choose the b classifier for clinic: it meets the goal, and is clearly"),
        ({"a": (60, 20), "b": (90, 20)}, None, "Choose the b classifier for clinic: it is clearly better than the a"),
        ({"a": (80, 20), "b": (80, 20)}, None, "cannot tell which model to choose for clinic: neither is shown"),
        (
            {"a": (95, 50), "b": (75, 12)},
            None,
            "the a classifier finds more glaucoma, and the b classifier refers fewer",
        ),
        ({"a": (90, 20), "b": (88, 20), "c": (50, 20)}, None, "it lies between the a classifier and the b classifier."),
        ({"a": (90, 20), "b": (10, 180)}, None, "No model can be chosen while the AUROC of the b classifier on clinic"),
    ],
)
def test_the_first_sentence(decide, models, least, first_sentence):
    choice = decide(models, min_sensitivity=least)
    headline, _ = wording.opening(choice, None)
    assert first_sentence in headline
    assert (">Choose<" in sheet.evidence(choice, None)) == headline.startswith("Choose the")


def test_a_handful_of_patients_get_no_choice_and_no_thousand_people(decide):
    choice = decide(table_of({"a": [0.9, 0.8, 0.1, 0.2], "b": [0.9, 0.1, 0.8, 0.2]}, [1, 1, 0, 0]))
    assert wording.opening(choice, None)[0].startswith("The test set of clinic has too few patients")
    assert "fg-people" not in sheet.evidence(choice, 0.03)


def test_a_sampled_cohort_is_weighted_and_an_unfinished_one_gets_no_final_choice(decide):
    table = archive()
    both = pd.concat([table, table.assign(model="half", score=table["score"].mask(table["image"] % 2 == 1, 0.01))])
    choice = decide(both)
    assert 'alt="60 found, 40 missed"' in sheet.evidence(choice, None)
    assert "190 graded patients stand for all 1,000" in wording.opening(choice, None)[1]
    choice = decide(both.assign(label=both["label"].mask(both["image"] // 10 % 4 == 1)), min_sensitivity=0.1)
    assert wording.opening(choice, None)[0].startswith("Interim result. ")
    assert "Choose" not in sheet.document(choice.data, "archive", None).partition("<main>")[2]


def test_being_no_worse_than_the_model_in_use_is_no_reason_to_choose_another(decide):
    choice = decide({"old": (90, 20), "new": (90, 20)}, margin=0.1, against="old")
    assert choice.verdicts == {"old": None, "new": "met"} and wording.chosen_model(choice) is None


def test_a_paired_difference_is_mcnemars_and_the_people_are_the_counts_at_the_prevalence(decide):
    choice = decide({"a": (90, 20), "b": (70, 24)})
    differences = choice.differences("b", "a")
    for metric, discordant, size in (("sensitivity", 20, CASES), ("specificity", 4, CONTROLS)):
        assert differences[metric].difference == pytest.approx(-discordant / size)
        assert differences[metric].p_value == pytest.approx(2 * norm.sf((discordant - 1 / 8) / math.sqrt(discordant)))
    html = sheet.evidence(choice, 0.1)
    # Of 100 with glaucoma a misses 10, and of 900 without it refers a tenth.
    assert re.findall(r'alt="(.*?)"', html) == [
        *("90 found, 10 missed", "70 found, 30 missed", "90 referred needlessly", "108 referred needlessly")
    ]
    drawings = [base64.b64decode(found).decode() for found in re.findall(r'base64,(.*?)"', html)]
    counts = [
        tuple(sum(map(int, re.findall(rf'href="#(?:{kind})(\d+)"', drawing))) for kind in ("people|missed", "missed"))
        for drawing in drawings
    ]
    assert counts == [(100, 10), (100, 30), (900, 0), (900, 0)]


def test_sensitivity_that_a_lower_threshold_could_have_bought_is_not_better():
    clear_gain, doubtful_loss = Difference(0.2, 0.1, 0.3, 1e-4, ""), Difference(-0.1, -0.3, 0.1, 0.3, "")
    rates = {"sensitivity": clear_gain, "specificity": doubtful_loss}
    assert not is_better(rates, 0.01) and is_better(rates | {"auroc": clear_gain}, 0.01)
    assert not is_better({"auroc": Difference(0.05, 0.005, 0.1, 0.03, "")}, 0.05 / 3)


def test_the_patients_needed_follow_the_textbook_formula():
    """A difference of one standard error needs (1.96 + 0.84)² times the patients."""
    assert patients_to_show(Difference(0.01, 0.01 - 0.0196, 0.03, 0.32, ""), 100, 0.05) == 785
    assert patients_to_show(Difference(0.0, -0.02, 0.02, 1.0, ""), 100, 0.05) is None


def test_the_ratio_is_matched_to_the_leaders_referrals_and_never_chosen(tmp_path):
    run = fundusgap.evaluate(table_of({"a": referring(70, 20)}, LABELS), tmp_path, quiet=True)

    def ratio_of(images):
        """Every case is above every control. The last control has no disc."""
        number = images["path"].str.extract(r"(\d+)")[0].astype(int)
        return (0.9 - number / 1000).where(number < CASES + CONTROLS - 1)

    choice = choice_for(with_ratios(run, ratio_of, prevalence=0.1)._data, "clinic")
    _, ratio = columns_of(choice, 0.1)
    # a refers 0.1 × 0.7 + 0.9 × 0.1 = 16%. The ratio refers all cases, and so at most 13 controls, one for its disc.
    assert ratio.rates["sensitivity"]["value"] == 1 and ratio.rates["specificity"]["value"] == pytest.approx(187 / 200)
    assert "0.789 (matched here to the referrals of a)" in ratio.threshold
    assert wording.opening(choice, 0.1)[0].endswith("The cup-to-disc ratio alone has a clearly higher AUROC.")


def test_a_model_without_a_threshold_stands_at_the_cross_validated_one(decide):
    table = drawn({"a": 2})
    choice = decide(table.assign(score=100 * table["score"]), target_sensitivity=0.9)
    (column,) = columns_of(choice, None)
    assert "cross-validated" in column.threshold and column.rates["sensitivity"]["value"] == pytest.approx(
        0.9, abs=0.01
    )


def test_the_overview_keeps_to_the_selected_cohort_and_names_whom_a_model_fails(tmp_path):
    sex = np.tile(["F", "M"], (CASES + CONTROLS) // 2)
    misses_men = np.where((sex == "M") & (LABELS == 1), 0.1, referring(100, 20))
    north = table_of({"a": referring(95, 20), "b": misses_men}, LABELS, "north", sex=sex)
    south = table_of({"a": referring(50, 20), "b": referring(95, 20)}, LABELS, "south", sex=sex)
    run = fundusgap.evaluate(pd.concat([north, south]), tmp_path, quiet=True)
    for cohort, other, model in (("north", "south", "a"), ("south", "north", "b")):
        pieces = html_of(run.folder, "Overview", cohort=cohort, open="none")
        text = as_text(" ".join(piece for piece in pieces if "fg-title" in piece or "fg-decision" in piece))
        assert f"Choose the {model} classifier for {cohort}" in text and other not in text
        assert ("Where sex is M, sensitivity is 0.0%, against 100.0% where it is F." in text) == (cohort == "north")
    assert "this test set’s own prevalence of 33.3%" in text
    assert "at a prevalence of 2%" in text_of(run.folder, "Overview", prevalence="0.02", open="none")


def test_three_models_and_the_ratio_print_on_one_a4_page_and_fit_a_phone(tmp_path, browser):
    """With every kind of row and a warning: age predicts the label."""
    signals = {"A vendor’s model, version 2.1": 2.4, "another": 2.3, "a third": 2}
    age = np.r_[np.arange(60) % 30 + 55, np.arange(90) % 30 + 40]
    table = pd.concat(drawn(signals, 60, 90, cohort=cohort, trained_on="home", age=age) for cohort in ("home", "away"))
    graded = table[table["model"] == "another"]
    readings = graded[["image"]].assign(reader="Dr A", grade=np.where(graded["score"] > 0.6, "glaucoma", "normal"))
    goals = {"min_sensitivity": 0.8, "min_specificity": 0.8, "margin": 0.1, "target_sensitivity": 0.9}
    run = fundusgap.evaluate(table, tmp_path / "run", readings=readings, quiet=True)
    run = with_ratios(run, lambda images: np.linspace(0.2, 0.9, len(images)), **goals)
    exported = fundusgap.export(run, tmp_path / "export", only="decision", quiet=True).folder / "decision.html"
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        page = context.new_page()
        page.goto(exported.as_uri())
        assert page.locator("thead th").count() == 4 and page.locator(".fg-decision .warning").count()
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) == 1
        page.set_viewport_size({"width": 360, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
