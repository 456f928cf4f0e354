"""Every sensitivity of one model and cohort is the same, or is labelled with what differs."""

import re
import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import fundusgap
from tests.dashboard.reading import as_text, exported_html, html_of, passages, text_of

THRESHOLD = 0.3
PAGES = [
    ("Overview", {}),
    ("Overview", {"metric": "sensitivity"}),
    ("Classification", {"metric": "sensitivity"}),
    ("Screening", {}),
    ("Why", {}),
]


def scores_table():
    """Two eyes of 400 patients in each cohort. The model drops on the second, and refuses some photographs."""
    random, rows = np.random.default_rng(3), []
    for cohort, signal in {"home": 5, "away": 1.2}.items():
        for eye in range(800):
            glaucoma = eye < 274
            score = expit(signal * glaucoma - 2.2 + random.normal())
            rows.append(
                {"image": f"{cohort}{eye}", "cohort": cohort, "model": "m", "trained_on": "home", "label": glaucoma}
                | {"patient": f"{cohort}{eye // 2}", "eye": "LR"[eye % 2], "score": np.nan if eye % 11 == 0 else score}
            )
    return pd.DataFrame(rows)


def saved(table, folder):
    table.to_csv(folder / "scores.csv", index=False, na_rep="ungradable")
    return folder / "scores.csv"


def sensitivities(threshold):
    """On the second cohort, by unit and by what becomes of a refused photograph."""
    cases = scores_table().query("cohort == 'away' and label")
    gradable = cases.dropna(subset="score")
    referrals = {"referred": ~(cases["score"] < threshold), "left out": gradable["score"] >= threshold}
    by_photograph = {("photograph", way): referred.mean() for way, referred in referrals.items()}
    return by_photograph | {("patient", "referred"): referrals["referred"].groupby(cases["patient"]).any().mean()}


def shows(text, share):
    """As an estimate, and not as one end of an interval."""
    return re.search(rf"(?<![\d.(])(?<!\d to )(?<!interval )({share:.3f}|{100 * share:.1f}%)(?!\d| to \d)", text)


def statements(html):
    """Each passage with its tiles, and each cell of a sensitivity with its row, its heading and its table's caption."""
    html = re.sub(r"<(script|style)\b.*?</\1>", "", html, flags=re.DOTALL)
    yield from (passage for passage in passages(html) if "ensitivity" in passage)
    yield from map(as_text, re.findall(r'<div class="fg-tiles">.*?</p>', html))
    for caption, table, after in re.findall(
        r"(?:<p[^>]*>((?:(?!<p).)*?)</p>)?(?:</div>| )*<div[^>]*><table(.*?)</table></div>(<p.*?</p>)?", html
    ):
        for row in table.split("<tr>"):
            if "ensitivity" in row + after and "% specificity" not in as_text(row):
                yield as_text(f"{row} {after if 'fg-matrix' in table else caption}")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threshold")
    table = saved(scores_table(), folder)
    return fundusgap.evaluate(table, folder / "out", threshold=THRESHOLD, min_sensitivity=0.7, quiet=True)


def test_each_sensitivity_on_the_pages_in_the_report_and_on_the_terminal_says_how_it_was_counted(
    run, tmp_path, request
):
    report = exported_html(fundusgap.export(run, tmp_path / "export", only="report", quiet=True).folder)
    pages = [" ".join(html_of(run.folder, title, **parameters)) for title, parameters in PAGES]
    texts = [text for html in (*pages, report) for text in statements(html)]
    command = ("evaluate", saved(scores_table(), tmp_path), "--out", tmp_path / "out", "--threshold", THRESHOLD)
    printed = request.getfixturevalue("fundusgap")(*command).out
    texts += [" ".join(table.split()) for table in re.split(r"\n(?=(?:Falls|Screening|Goals))", printed)]
    in_use, at_default = sensitivities(THRESHOLD), sensitivities(0.5)
    assert len({round(share, 3) for share in [*in_use.values(), *at_default.values()]}) == 6
    for (unit, handling), share in in_use.items():
        showing = [text.lower() for text in texts if shows(text, share)]
        assert len(showing) >= 2
        assert [text for text in showing if unit not in text or handling not in text] == []
    for share in at_default.values():
        assert [text for text in texts if shows(text, share) and "0.5 (the default) no" not in text] == []
    assert "beforehand" not in " ".join([*map(as_text, pages), printed, *passages(report)])


def test_the_stored_tables_stay_at_one_half_and_their_namesakes_are_at_the_threshold_in_use(run):
    for name, threshold in {"metrics": 0.5, "subgroups": 0.5, "metrics_in_use": 0.3, "subgroups_in_use": 0.3}.items():
        row = run.table(name, test_cohort="away", metric="sensitivity").iloc[0]
        assert row["value"] == pytest.approx(sensitivities(threshold)["photograph", "left out"])
    home = scores_table().query("cohort == 'home' and label")["score"].dropna()
    expected = (home >= THRESHOLD).mean() - sensitivities(THRESHOLD)["photograph", "left out"]
    assert run.table("gaps_in_use", metric="sensitivity")["difference"].item() == pytest.approx(expected)
    assert "at a threshold of 0.3 (given by the user)" in run.figure("subgroups", metric="sensitivity").layout.meta


def test_models_are_compared_each_at_its_threshold_also_where_scores_are_not_probabilities(tmp_path):
    table = scores_table().query("cohort == 'away'").drop(columns="trained_on")
    table = pd.concat([table, table.assign(model="logits", score=logit(table["score"]))])
    run = fundusgap.evaluate(saved(table, tmp_path), tmp_path / "out", threshold={"logits": logit(0.3)}, quiet=True)
    at_half, in_use = (sensitivities(threshold)["photograph", "left out"] for threshold in (0.5, 0.3))
    compared = run.table("comparisons_in_use", metric="sensitivity").iloc[0]
    assert (compared["threshold_a"], compared["difference"]) == (0.5, pytest.approx(at_half - in_use))
    assert run.table("metrics", model="logits", metric="sensitivity")["value"].isna().all()
    assert shows(text_of(run.folder, "Overview", metric="sensitivity"), in_use)


def test_a_run_that_was_stored_at_one_half_is_shown_at_the_threshold_in_use(run, tmp_path):
    earlier = shutil.copytree(run.folder, tmp_path / "earlier" / run.id)
    with duckdb.connect(earlier / "results.duckdb") as connection:
        for name in (name for name in run.tables if name.endswith("_in_use")):
            connection.execute(f"DROP TABLE {name}")
    text = text_of(earlier, "Overview", metric="sensitivity")
    assert shows(text, sensitivities(THRESHOLD)["photograph", "left out"])
    assert "at 0.5" not in text and "An earlier release stored this run" in text
    assert "threshold of 0.3 (given by the user)" in text_of(earlier, "Classification")


def test_only_the_user_can_say_that_a_threshold_and_goals_were_stated_beforehand(tmp_path):
    goals = {"threshold": THRESHOLD, "min_sensitivity": 0.7, "prespecified": True}
    run = fundusgap.evaluate(saved(scores_table(), tmp_path), tmp_path / "out", quiet=True, **goals)
    text = text_of(run.folder, "Screening")
    assert "0.3 (stated beforehand)" in text and "Goals stated beforehand" in text


def test_a_threshold_that_is_changed_later_is_no_longer_prespecified():
    from pipeline.config.screening import ScreeningSettings as Settings

    registered = Settings(threshold=0.3, prespecified=True)
    assert registered.overridden_by(Settings(threshold=0.3, prevalence=0.03)).prespecified
    assert not registered.overridden_by(Settings(threshold=0.4)).prespecified
    assert not registered.overridden_by(Settings(min_sensitivity=0.8)).prespecified
    assert registered.overridden_by(Settings(threshold=0.4, prespecified=True)).prespecified
