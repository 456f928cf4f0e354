"""What sentences, captions and marks claim, against the rows behind them."""

import re

import pytest

from dashboard.export.methods import methods_text
from dashboard.figures.forest import subgroup_chart
from dashboard.figures.shift import distance_chart
from dashboard.views import sentences
from dashboard.views.cards import no_link, outline_cards
from dashboard.views.classification import metric_tables, readers
from dashboard.views.run_data import RunData
from dashboard.views.shift.colouring import coloured
from fundusgap import evaluate
from pipeline.core.wording import threshold_text
from pipeline.store.blobs import pixels_of
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run, locate_run
from tests.drawing import write


@pytest.fixture
def invented(studies):
    return RunData(Run(locate_run(studies / "invented")))


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Forty patients, a quarter with glaucoma and half without a sex, whose one reader made the labels."""
    folder = tmp_path_factory.mktemp("scored")
    rows = (f"{n}.jpg,c,m,{int(n % 4 == 0)},0.{n},p{n},MRN{n}_OD,{'F' * (n < 20)}" for n in range(40))
    table = write(folder / "p.csv", "image,cohort,model,label,score,patient,eye,sex", *rows)
    grades = (f"{n}.jpg,A,{'normal' if n % 4 else 'glaucoma'}" for n in range(40))
    readings = write(folder / "r.csv", "image,reader,grade", *grades)
    return RunData(Run(evaluate(table, folder / "run", readings=readings, labels_from_readers="c").folder))


@pytest.fixture
def exported(scored, tmp_path):
    copy_with_pseudonyms(scored.run, tmp_path / "copy", photographs=False, attributes=["sex"])
    return RunData(Run(tmp_path / "copy"))


@pytest.mark.parametrize(("p_holm", "verb"), [(0.04, "falls"), (0.12, "goes"), (float("nan"), "goes")])
def test_the_headline_claims_a_fall_only_after_adjustment(invented, p_holm, verb):
    gaps = invented.table("gaps", task="classification", metric="auroc")
    gaps["ci_low"], gaps["p_holm"] = 0.01, p_holm
    assert re.findall(
        r"AUROC (?:of [a-z ]+ )?(falls|goes) from", " ".join(sentences.finding(invented, "classification"))
    ) == [verb]


@pytest.mark.parametrize(
    ("value", "text"), [(0.5, "0.5"), (0.123456, "0.1235"), (0.999961234, "0.99996123"), (1.0, "1"), (-2.5, "-2.5")]
)
def test_a_threshold_near_one_is_not_rounded_to_one(value, text):
    assert threshold_text(value) == text


def test_a_distance_is_drawn_against_the_upper_limit_of_chance(invented):
    rows = invented.table("shift", statistic="wasserstein_features")
    bars, marks = distance_chart(invented, "untuned:crop", "wasserstein_features").figure.data
    assert (list(bars.x), list(marks.x)) == (rows["value"].tolist(), rows["null_high"].tolist())
    rows = invented.table("shift", statistic="classifier_auroc")
    bars, marks = distance_chart(invented, "untuned:crop", "classifier_auroc").figure.data
    assert (rows["value"] - list(bars.error_x.arrayminus)).tolist() == pytest.approx(rows["ci_low"].tolist())
    assert set(marks.x) == {0.5}


def test_a_source_named_after_its_cohort_keeps_that_colour(invented):
    by_source, by_cohort = (coloured(invented, "untuned:crop", name)[1] for name in ("source", "cohort"))
    assert by_cohort.items() <= by_source.items()


def test_a_subgroups_n_is_that_of_its_metric(scored):
    labels = subgroup_chart(scored, "classification", "m", "c", "sensitivity").figure.layout.yaxis.ticktext
    assert "sex: F (n = 5)" in labels


def test_a_level_that_holds_every_photograph_is_not_counted_as_a_subgroup(scored):
    chart = subgroup_chart(scored, "classification", "m", "c", "accuracy")
    assert len(chart.figure.layout.yaxis.ticktext) > 2 and "With 2 subgroups" in chart.line


def test_every_table_of_readers_says_when_they_made_the_labels(scored):
    for view in (readers.readers, readers.model_against_readers, readers.model_at_readers):
        assert set(view(scored).shown()["Against"]) == {"label (flatters the reader)"}


def test_the_methods_claim_only_what_the_run_did(scored):
    text = methods_text(scored)
    assert "we used 40 test photographs" in text and "other readers" not in text and "all gaps" not in text


def test_an_export_keeps_the_missing_subgroup_and_says_that_small_ones_are_withheld(exported):
    view = metric_tables.subgroups(exported, "classification", attribute="sex", metric="accuracy")
    assert dict(view.rows[["level", "n_images"]].to_numpy()) == {"F": 20, "(missing)": 20}
    assert "fewer than 5 patients in the whole study is withheld" in view.line


def test_ids_in_the_eye_column_stay_behind(scored, exported):
    assert scored.images["eye"].str.startswith("MRN").all() and exported.images["eye"].isna().all()


def test_against_another_model_both_outlines_are_on_one_photograph(invented):
    rows = invented.run.table("segmentations", ["image_id", "model", "iou"]).pivot(index="image_id", columns="model")[
        "iou"
    ]
    image_id = (rows["public"] - rows["clinic"]).abs().idxmax()

    def green_pixels(versus):
        (card,) = outline_cards(invented, "public", [image_id], no_link, versus=versus)
        red, green, blue = pixels_of(card.pictures[0][0]).astype(int).T
        return ((green > red + 60) & (green > blue + 100)).sum()

    assert green_pixels(None) < 20 < 200 < green_pixels("clinic")
