"""Sentences that give a verdict, each written out beside the hand-made rows that call for it."""

import pytest

import fundusgap
from dashboard.views.attention import attention_finding
from dashboard.views.classification.readers import reader_finding
from dashboard.views.overview.decision.choice import choice_for
from dashboard.views.overview.decision.wording import next_steps
from dashboard.views.run_data import RunData
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening.sentences import answer, goal_findings
from dashboard.views.screening_data import Selection, screening_of
from dashboard.views.sentences import finding
from dashboard.views.sites.sentences import comparison_finding, leave_one_out_finding, sites_finding
from dashboard.views.why.causes import Gap, why_finding
from pipeline.analysis.phases import Phases
from pipeline.core.target_terms import chosen_thresholds, target_findings
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.store.reader import Run
from pipeline.store.tables import Tables
from tests.dashboard.runs import scores_table

AWAY = {"model": "m", "test_cohort": "away"}
BY_PATIENT = {"unit": "patient", "ungradable": "referred"}
SELECTION = Selection("m", "away", None)
COUNTS = {"n_images": 120, "n_patients": 60, "method": "by patient"}
FEW = "no interval: fewer than 5 patients"


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    """A run of the models m and n, trained on home and tested on away too, with the given tables for its own."""
    table = scores_table().drop(columns=["gradable", "sex"])
    run = Run(fundusgap.evaluate(table, tmp_path_factory.mktemp("verdicts"), threshold=0.4, quiet=True).folder)
    return lambda **tables: RunData(run.with_tables(Tables(**tables)))


def estimate(value, low=None, high=None):
    return COUNTS | {"value": value, "ci_low": low, "ci_high": high} | ({"method": FEW} if low is None else {})


def difference(size, low=None, high=None, p_holm=None):
    method = FEW if low is None else "by patient"
    return {"difference": size, "ci_low": low, "ci_high": high, "p_value": p_holm, "p_holm": p_holm, "method": method}


def aurocs(home, away, *gap):
    """The tables of m's AUROC at home and away, and of the gap between them."""
    auroc = {"task": "classification", "model": "m", "metric": "auroc"}
    return {
        "metrics": [
            auroc | {"test_cohort": cohort} | estimate(value, value - 0.05, value + 0.04)
            for cohort, value in (("home", home), ("away", away))
        ],
        "gaps": [auroc | {"own_cohort": "home", "other_cohort": "away"} | difference(home - away, *gap)],
        "screening_gaps": [],
    }


def fall(metric, home, away, *gap):
    place = {"model": "m", "own_cohort": "home", "other_cohort": "away", "rule": "stated", "threshold": 0.4}
    row = place | BY_PATIENT | {"metric": metric, "own": home, "other": away} | difference(home - away, *gap)
    return {"screening_gaps": [row]}


NO_CLEAR_GAP = aurocs(0.9, 0.88, -0.05, 0.09, 0.6)
FINDINGS = {
    "a clear fall": (
        aurocs(0.95, 0.75, 0.1, 0.3, 0.0002),
        "The m classifier does worse when tested on away: its AUROC falls from 0.950 on home to 0.750 on away.",
        "The gap in AUROC is 0.200 (95% interval 0.100 to 0.300; Holm-adjusted p < 0.001).",
    ),
    "a clear rise": (
        aurocs(0.75, 0.95, -0.3, -0.1, 0.004),
        "The m classifier does better when tested on away: its AUROC rises from 0.750 on home to 0.950 on away.",
        "The gap in AUROC is −0.200 (95% interval −0.300 to −0.100; Holm-adjusted p = 0.004).",
    ),
    "an interval above 0, but no adjusted p below 0.05": (
        aurocs(0.9, 0.8, 0.01, 0.19, 0.06),
        "The m classifier is not shown to do worse when tested on away: its AUROC goes from 0.900 on home to 0.800 on "
        "away.",
        "The gap in AUROC is 0.100 (95% interval 0.010 to 0.190; Holm-adjusted p = 0.060). That could be chance.",
    ),
    "a tiny rise": (
        aurocs(0.9, 0.9001, -0.08, 0.08, 1),
        "The m classifier is not shown to do worse when tested on away: its AUROC goes from 0.900 on home to 0.900 on "
        "away.",
        "The gap in AUROC is 0.000 (95% interval −0.080 to 0.080; Holm-adjusted p = 1.000). That could be chance.",
    ),
    "too few patients": (
        aurocs(0.95, 0.6),
        "The m classifier was tested on away: its AUROC goes from 0.950 on home to 0.600 on away.",
        "The gap in AUROC is 0.350, with no interval: fewer than 5 patients.",
    ),
    "ranked the wrong way round": (
        aurocs(0.9, 0.2, 0.6, 0.8, 0.0001),
        "The AUROC of the m classifier on away is clearly under 0.5, at 0.200 (0.150 to 0.240): it ranks normal above "
        "glaucoma.",
        "its AUROC falls from 0.900 on home to 0.200 on away.",
    ),
    "only the sensitivity falls": (
        NO_CLEAR_GAP | fall("sensitivity", 0.9, 0.5, 0.2, 0.6, 0.002),
        "The m classifier misses more glaucoma when tested on away: at the given threshold of 0.4, its sensitivity by "
        "patient falls from 90.0% on home to 50.0% on away.",
        "The gap in sensitivity is 40.0 points (95% interval 20.0 to 60.0; Holm-adjusted p = 0.002). Its AUROC goes "
        "from 0.900 on home to 0.880 on away.",
    ),
    "a collapse that cannot be tested": (
        NO_CLEAR_GAP | fall("specificity", 0.9, 0.2),
        "The m classifier may do worse when tested on away: at the given threshold of 0.4, its specificity by patient "
        "goes from 90.0% on home to 20.0% on away (no interval).",
        "The gap in specificity is 70.0 points, with no interval: fewer than 5 patients.",
    ),
    "a small fall at the threshold stays out of the headline": (
        NO_CLEAR_GAP | fall("sensitivity", 0.9, 0.85, -0.1, 0.2, 0.5),
        "The m classifier is not shown to do worse when tested on away: its AUROC goes from 0.900 on home to 0.880 on "
        "away.",
        "its sensitivity by patient goes from 90.0% on home to 85.0% on away. The gap in sensitivity is 5.0 points",
    ),
}


@pytest.mark.parametrize(("tables", "headline", "detail"), FINDINGS.values(), ids=FINDINGS)
def test_the_main_finding(run_with, tables, headline, detail):
    said = finding(run_with(**tables), "classification")
    assert said[0] == headline and detail in said[1]


def goal(metric, bound, limits, verdict, needed=None, **changes):
    judged = {"goal": "minimum", "metric": metric, "bound": bound, "verdict": verdict, "patients_needed": needed}
    return (
        AWAY
        | BY_PATIENT
        | judged
        | dict(zip(("value", "ci_low", "ci_high"), limits, strict=True))
        | {"n_patients": 60, "method": "by patient"}
        | changes
    )


OPEN = "too few patients to tell"
MET = goal("sensitivity", 0.7, (0.9, 0.8, 0.95), "met")
PROMISING = goal("specificity", 0.8, (0.82, 0.7, 0.9), OPEN, 4512)
DOUBTFUL = goal("sensitivity", 0.7, (0.65, 0.5, 0.8), OPEN, 301)
FAILED = goal("specificity", 0.8, (0.6, 0.5, 0.7), "not met")
RIVAL = {"goal": "model", "comparator": "n", "model_value": 0.6, "comparator_value": 0.9}
INFERIOR = goal("sensitivity", -0.1, (-0.3, -0.45, -0.15), "not met", **RIVAL)


@pytest.mark.parametrize(
    ("verdicts", "sentence"),
    [
        ([MET], "On the goal of sensitivity of at least 70%, the verdict is: met."),
        ([MET, FAILED], "at least 70% and specificity of at least 80%, the verdict is: not met."),
        ([MET, PROMISING], "to tell (60 tested); about 4,600 would be needed to show that the goal is met."),
        ([DOUBTFUL, PROMISING], "to tell (60 tested); about 310 would be needed to show that the goal is not met."),
        ([MET, INFERIOR], "Of the 2 goals given by the user: 1 met, 1 not met."),
        ([MET, PROMISING, INFERIOR], "Of the 2 goals given by the user: 1 not met, 1 that this sample cannot tell."),
    ],
)
def test_goals(run_with, verdicts, sentence):
    assert sentence in answer(screening_of(run_with(verdicts=verdicts)), SELECTION)[1]


@pytest.mark.parametrize(
    ("verdicts", "needed", "outcome"),
    [([MET, PROMISING], "4,600", "meets its goals"), ([DOUBTFUL, PROMISING], "310", "fails a goal")],
)
def test_the_patients_that_would_settle_the_goals(run_with, verdicts, needed, outcome):
    data = run_with(verdicts=[*verdicts, FAILED | {"model": "n"}])
    step = next_steps(choice_for(data, "away"), None, is_warned=False)[0]
    assert step.startswith(f"About {needed} patients would be needed to show that the m classifier {outcome},")


def test_a_goal_of_non_inferiority(run_with):
    ((name, verdict, text, _),) = goal_findings(screening_of(run_with(verdicts=[INFERIOR])), SELECTION)
    assert (name, verdict) == ("Non-inferiority to the model n within 10 points", "not met")
    assert text == "Sensitivity: 60.0% against 90.0%, a difference of −30.0 points (−45.0 to −15.0), not met."


def by_sex(metric, women, men, *tested):
    levels = {"attribute": "sex", "level": "F", "reference_level": "M", "value": women, "reference_value": men}
    return AWAY | BY_PATIENT | levels | {"metric": metric} | difference(women - men, *tested)


ALIKE = by_sex("specificity", 0.8, 0.82, -0.23, 0.19, 1)


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        (
            [ALIKE, by_sex("sensitivity", 0.5, 0.9, -0.6, -0.2, 0.003)],
            "A difference is clear in 1 of 2 comparisons: sensitivity is 50.0% where sex is F, against 90.0% where it "
            "is M (Holm-adjusted p = 0.003).",
        ),
        (
            [ALIKE, by_sex("sensitivity", 0.9, 0.7, 0.01, 0.39, 0.08)],
            "By sex, no difference is clear after adjustment, out of 2 comparisons. That does not show the subgroups "
            "to be served alike: the intervals reach to a difference of 39 points.",
        ),
        (
            [ALIKE, by_sex("sensitivity", 0.25, 0.9)],
            "These results cannot tell whether the subgroups are served alike. Too few patients of a label left 1 "
            "comparison untested; in the one that differs most, sensitivity is 25.0% where sex is F, against 90.0% "
            "where it is M.",
        ),
        ([], "There are no subgroups to compare by patient: add a column such as age or sex."),
    ],
)
def test_subgroups(run_with, rows, sentence):
    assert fairness_finding(screening_of(run_with(fairness=rows)), SELECTION) == sentence


def readers(**differences):
    """The tables of m, with a balanced accuracy of 0.8, against each named reader."""
    tables = {"reader_metrics": [], "reader_matched_metrics": [], "reader_comparisons": []}
    for reader, compared in differences.items():
        place = {"test_cohort": "away", "reference": "label", "reader": reader, "metric": "balanced_accuracy"}
        of_model = place | {"model": "m", "rule": "stated"}
        tables["reader_metrics"].append(place | estimate(0.8 - compared[0]) | {"flattered": False})
        tables["reader_matched_metrics"].append(of_model | estimate(0.8))
        tables["reader_comparisons"].append(of_model | difference(*compared))
    return tables


BETTER, WORSE, UNCLEAR = (0.15, 0.05, 0.25, 0.01), (-0.15, -0.25, -0.05, 0.01), (0.1, 0.01, 0.19, 0.09)


@pytest.mark.parametrize(
    ("tables", "headline"),
    [
        (readers(A=WORSE, B=WORSE), "Tested on away, the m classifier does worse than each of the 2 readers."),
        (readers(A=UNCLEAR), "Tested on away, the m classifier is not shown to differ from the reader A."),
        (readers(A=(0.3,)), "Tested on away, the m classifier cannot be compared with the reader A."),
        (
            readers(A=BETTER, B=UNCLEAR, C=BETTER, D=WORSE),
            "Against 4 readers on away, the m classifier does better than 2, and does worse than 1, and is not shown "
            "to differ from 1.",
        ),
        (
            readers(A=BETTER, B=BETTER, C=BETTER, majority=WORSE),
            "Tested on away, the m classifier does worse than the majority vote of 3 readers.",
        ),
    ],
)
def test_readers(run_with, tables, headline):
    assert reader_finding(run_with(**tables), "m", "away")[0] == headline


@pytest.mark.parametrize(
    ("share", "low", "high", "verdict"),
    [
        (0.5, 0.1, 0.3, "puts 50% of its attention on the disc, more than the 30%"),
        (0.1, -0.3, -0.1, "puts 10% of its attention on the disc, less than the 30%"),
        (0.4, -0.05, 0.25, "puts 40% of its attention on the disc, not clearly different from the 30%"),
        (0.302, 0.001, 0.003, "puts 30% of its attention on the disc, about the 30%"),
        (0.5, None, None, "puts 50% of its attention on the disc, beside the 30%"),
    ],
)
def test_attention(run_with, share, low, high, verdict):
    excess = {"other_maps": 0.3, "excess": share - 0.3, "excess_ci_low": low, "excess_ci_high": high}
    row = AWAY | estimate(share) | excess | {"measure": "mass_in_disc", "chance": 0.2, "n_no_disc": 0, "n_no_map": 0}
    headline = f"Tested on away, the m classifier {verdict} that its maps of other patients give by chance."
    assert attention_finding(run_with(attention=[row]), "m", "away")[0] == headline


POOLED = {"model": "m", "metric": "sensitivity", "value": 0.8, "ci_low": 0.7, "ci_high": 0.87, "n_sites": 3}


@pytest.mark.parametrize(("chance", "words"), [(0.97, "over 95%"), (0.684, "about 68%"), (0.02, "under 5%")])
def test_the_chance_that_a_new_site_meets_a_goal(run_with, chance, words):
    row = POOLED | {"prediction_low": 0.6, "prediction_high": 0.9, "threshold": 0.4, "goal": 0.7, "goal_chance": chance}
    sites = [{"site": "away"} | BY_PATIENT]
    assert sites_finding(run_with(meta_analysis=[row], sites=sites), "m")[0] == (
        "A new cohort can expect the m classifier to have a sensitivity of 60.0% to 90.0%. The chance of meeting the "
        f"goal there is {words} for a sensitivity of at least 70%."
    )


@pytest.mark.parametrize(
    ("means", "sentence"),
    [
        ((0.83, 0.74, 0.81), "Leaving out B moves the mean sensitivity most: from 80.0% to 74.0%."),
        ((0.8, 0.8001, 0.7999), "The mean sensitivity stays at 80.0% whichever site is left out."),
    ],
)
def test_leaving_out_a_site(run_with, means, sentence):
    rows = [POOLED | {"site": site, "value": mean} for site, mean in zip("ABC", means, strict=True)]
    assert leave_one_out_finding(run_with(meta_analysis=[POOLED], leave_one_out=rows), "m", "sensitivity") == sentence


@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        ((0.02, -0.01, 0.05, -0.1, 0.1), "over 3 sites. Neither is shown to be higher."),
        ((0.05, 0.02, 0.08, -0.01, 0.11), "At a new site, either could be the higher ("),
        ((0.05, 0.02, 0.08, 0.01, 0.09), "At a new site, the m classifier can be expected to be the higher ("),
        ((-0.05, -0.08, -0.02, -0.09, -0.01), "At a new site, the n classifier can be expected to be the higher ("),
    ],
)
def test_two_models_over_several_sites(run_with, limits, verdict):
    row = dict(zip(("value", "ci_low", "ci_high", "prediction_low", "prediction_high"), limits, strict=True))
    row |= {"model": "m", "comparator": "n", "metric": "auroc", "n_sites": 3}
    assert verdict in comparison_finding(run_with(meta_comparisons=[row]), "m", "n", "auroc")


def chosen(target, value, threshold, stated=True):
    row = AWAY | {"target": target, "target_value": value, "threshold": threshold, "miss_chance": 0.42}
    row |= {"prevalence": 0.03, "prevalence_stated": stated}
    if threshold is None:
        return [row | {"metric": "sensitivity", "method": "not estimable: there are too few patients with glaucoma"}]
    return [
        row | {"metric": "sensitivity"} | estimate(0.885, 0.8, 0.94),
        row | {"metric": "referred"} | estimate(0.12, 0.0952, 0.15),
    ]


def target_sentences(*rows):
    return [" ".join(said) for said in target_findings(chosen_thresholds(rows)["m", "away"], "the m classifier")]


def test_chosen_thresholds():
    assert target_sentences(*chosen("sensitivity", 0.9, 0.312345), *chosen("referred", 0.125, 0.25, stated=False)) == [
        "To catch 90% of patients with glaucoma on away with the m classifier, refer from a score of 0.312345. On new "
        "patients, that threshold should catch 88.5% (80.0 to 94.0%) of those with glaucoma, and refer 120 (95 to 150) "
        "of 1,000 at a prevalence of 3%. The chance that it catches less than 90% is 42%.",
        "To refer at most 125 of 1,000 patients on away with the m classifier, refer from a score of 0.25. On new "
        "patients, that threshold should catch 88.5% (80.0 to 94.0%) of those with glaucoma, and refer 120 (95 to 150) "
        "of 1,000 at this cohort’s prevalence of 3.0%. The chance that it refers more than 125 is 42%.",
        "Any threshold from 0.25 to 0.312345 reaches both targets in the patients of away. These patients chose that "
        "range, so it may not hold on new ones.",
    ]


def test_targets_that_conflict_or_cannot_be_reached():
    assert target_sentences(*chosen("sensitivity", 0.9, 0.3), *chosen("referred", 0.05, 0.6))[2] == (
        "No threshold reaches both targets in the patients of away. Choose one of the two thresholds, or relax a "
        "target."
    )
    assert target_sentences(*chosen("sensitivity", 0.99, None), *chosen("referred", 0.05, 0.6))[::2] == [
        "No threshold was chosen to catch 99% of patients with glaucoma on away with the m classifier. The reason is "
        "that there are too few patients with glaucoma."
    ]


@pytest.mark.parametrize(
    ("phases", "text"),
    [
        (
            Phases("away", 5000, 400, 400, interim=False, strata=8),
            "Estimates on away are weighted, so that the 400 graded patients stand for all 5,000; counts are of the "
            "graded.",
        ),
        (
            Phases("away", 5000, 400, 150, interim=True, strata=8, estimated=True),
            "Interim result: 150 of the 400 patients drawn from away are graded. Estimates on away are weighted, so "
            "that the 150 graded patients stand for all 5,000; counts are of the graded. The chance of being graded "
            "was estimated from the scores. This assumes that nothing but the scores decided who was graded.",
        ),
        (
            Phases("away", 5000, 400, 3, interim=True, strata=8, unrepresented=4200),
            "Interim result: 3 of the 400 patients drawn from away are graded. On away, there is no label for any of "
            "the 4,200 patients in some strata. Glaucoma among them would go unseen, so there is no sensitivity until "
            "some of them are graded. Go on grading.",
        ),
        (Phases("away", 400, 400, 400, interim=True), "Interim result: some grades are still to come."),
    ],
)
def test_weighted_and_interim_results(phases, text):
    assert " ".join(phases.sentences()) == text


@pytest.mark.parametrize(
    ("cause", "measure", "loss", "ending"),
    [
        (Cause.SHARPNESS, "made_alike", 0.15, "blur."),
        (Cause.SHARPNESS, "made_alike", 0.08, "blur, but for less than half of the gap in AUROC."),
        (Cause.SHARPNESS, "made_alike", 0.02, "blur, but for only a small part of the gap in AUROC."),
        (Cause.THRESHOLD, "local_threshold", 0.15, "a shift in the scores, but not to a cause of the gap in AUROC."),
    ],
)
def test_a_cause_is_not_made_to_stand_for_more_of_a_gap_than_it_explains(run_with, cause, measure, loss, ending):
    gap = Gap("m", "home", "away")
    losses = [(Cause.RANKING.value, "auroc", 0.2), (cause.value, measure, loss)]
    data = run_with(
        **aurocs(0.95, 0.75, 0.1, 0.3, 0.0002),
        causes=[gap._asdict() | {"cause": name, "verdict": Verdict.COSTS.value} for name, _, _ in losses],
        explanations=[
            gap._asdict() | {"cause": name, "measure": how, "difference": size, "ci_low": 0.01, "ci_high": 0.3}
            for name, how, size in losses
        ],
    )
    start = "The m classifier does worse when tested on away, and the evidence points to "
    assert why_finding(data, gap)[0] == start + ending
