"""The Sites page, and a combined run on every other page and in an export."""

import pandas as pd
import pytest

from fundusgap import InputError, combine, evaluate, export
from tests.dashboard.claims import Claims
from tests.dashboard.reading import as_text, exported_html, html_of, passages, text_of, texts_of
from tests.sites import score_table, write_summary

COUNTS = [(40, 40, 0.95), (44, 55, 0.85), (29, 31, 0.9), (93, 120, 0.8)]  # metafor's case with no missed case


def combined(folder, counts, names="ABCD", **changes):
    files = {
        name: write_summary(folder / f"{n}.json", *site, **changes)
        for n, (name, site) in enumerate(zip(names, counts, strict=False))
    }
    return combine(files, folder / "study", min_sensitivity=0.8, quiet=True)


def wrong_numbers(run):
    claims = Claims(run.folder / "results.duckdb")
    return list(claims.faults(passages(" ".join(html_of(run.folder, "Sites")))))


def test_every_page_opens_and_the_sentences_are_the_tables(tmp_path):
    run = combined(tmp_path, COUNTS)
    texts, auroc = texts_of(run.folder), run.table("meta_analysis", metric="auroc").iloc[0]
    for title in ("Overview", "Sites"):
        assert f"an AUROC of {auroc.prediction_low:.3f} to {auroc.prediction_high:.3f}" in texts[title]
        # From metafor: the logit's mean is 1.849, and its prediction interval reaches 4.760, with 3 degrees of freedom.
        assert "a sensitivity of 25.7% to 99.2%" in texts[title] and "about 68% for a sensitivity of" in texts[title]
        assert "sensitivity is 86.4% (52.6% to 97.3%)" in texts[title]
    assert "There was no missed case at A. Such a site is kept" in texts["Sites"]
    assert "runs from 0.800 at D to 0.950 at A. The sites differ by more than chance" in texts["Sites"]
    assert "continuity correction of 0.5" in texts["Sites"] and not wrong_numbers(run)
    without = run.table("leave_one_out", metric="auroc").set_index("site")["value"]
    site = (without - auroc.value).abs().idxmax()
    assert (
        f"Leaving out {site} moves the mean AUROC most: from {auroc.value:.3f} to {without[site]:.3f}" in texts["Sites"]
    )
    assert "For the specificity, the variance between sites is estimated as 0" in texts["Sites"]
    assert "specificity is 85.0% at every site" in text_of(run.folder, "Sites", metric="specificity")
    assert {title for title, text in texts.items() if "no photographs or scores" not in text} == {
        "Overview",
        "Sites",
        "Audit",
        "Run",
    }


@pytest.mark.parametrize(("count", "headline"), [(1, "One site is too few"), (2, "Two sites are too few")])
def test_fewer_than_three_sites_give_no_prediction_and_say_why(tmp_path, count, headline):
    run = combined(tmp_path, COUNTS[:count])
    assert run.table("meta_analysis")[["prediction_low", "prediction_high", "goal_chance"]].isna().all(axis=None)
    text = text_of(run.folder, "Sites")
    assert headline in run.headline and "takes at least 3 sites" in text and "goal there is" not in text
    assert ("there was no meta-analysis" in text) == (count == 1) and not wrong_numbers(run)


def test_text_from_a_summary_stays_text_on_the_page_in_the_export_and_on_the_terminal(tmp_path, odd_names, fundusgap):
    markup, formula = odd_names
    changes = {"model": {"name": markup}, "cohort": {"labels": f"{markup}\x1b[2J\ud800"}}
    run = combined(tmp_path, COUNTS, [formula, markup, "007"], **changes)
    out = export(run, tmp_path / "export", only="report,tables,bundle", quiet=True).folder
    report = exported_html(out)
    for html in (" ".join(html_of(run.folder, "Sites")), report):
        assert "<b id=x>" not in html and "\x1b" not in html and all(name in as_text(html) for name in odd_names)
    assert f"'{formula}" in (out / "tables/site_estimates.csv").read_text("utf-8-sig")
    assert "REML" in (out / "methods.txt").read_text("utf-8")
    assert "The next hospital can expect" in text_of(out / "bundle/artifacts", "Sites")
    assert "<b>" not in "".join(run.figure("sites").layout.yaxis.ticktext).replace("<br>", "")
    file = write_summary(tmp_path / "x.json", model={"name": "[red]m\x1b[2J"})
    printed = fundusgap("combine", file, "--out", tmp_path / "other").out
    assert "[red]m" in printed and "\x1b" not in printed


def test_the_forest_plot_draws_the_stored_estimates(tmp_path):
    run = combined(tmp_path, COUNTS)
    sites, mean, prediction = run.figure("sites", metric="sensitivity").data
    assert sites.x == pytest.approx([found / cases for found, cases, _ in COUNTS])
    assert (min(mean.x), max(mean.x), min(prediction.x)) == pytest.approx((0.5257, 0.9733, 0.2572), abs=1e-4)
    assert run.figure("roc_space").data[0].x == pytest.approx([0.15] * 4)
    assert len(run.figure("leave_one_out").data[0].x) == 4
    with pytest.raises(InputError, match="itself combined"):
        export(run, tmp_path / "again", only="summary")
    with pytest.raises(InputError, match="no scores to analyse"):
        evaluate(run, tmp_path / "again")


def test_a_run_with_several_cohorts_has_the_page_and_says_which_do_not_count(tmp_path, studies):
    table = pd.concat(score_table(seed, cohort=name) for seed, name in enumerate(["home", "a", "b", "c"]))
    run = evaluate(table.assign(trained_on=table["model"].map({"vendor": "home"})), tmp_path / "out", quiet=True)
    text = text_of(run.folder, "Sites", model="vendor")
    assert "not counted on home, where it trained" in text and "Over 3 sites" in text and not wrong_numbers(run)
    difference = run.table("meta_comparisons", metric="auroc").iloc[0]
    assert difference.n_sites == 3 and f"{abs(difference.value):.3f} (95% interval" in text
    assert "A new cohort can expect the open classifier" in text_of(run.folder, "Overview")
    assert "no analysis of several sites" in text_of(studies / "scores", "Sites")
