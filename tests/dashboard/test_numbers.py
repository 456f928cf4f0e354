"""Every number in a sentence, on each page and in the report, against the tables of the run."""

import pytest

import fundusgap
from dashboard.shell import PAGES
from pipeline.store.reader import locate_run
from tests.dashboard import runs
from tests.dashboard.claims import Claims
from tests.dashboard.reading import exported_html, html_of, passages

MAKERS = {
    "evaluate": lambda folder: runs.evaluated(folder / "out"),
    "sampled": runs.sampled,
    "released": runs.released,
    "score": lambda folder: runs.scored(runs.released(folder).parent, folder),
}
FIXTURES = {"validate": "validated_run", "run": "smoke_run"}


@pytest.mark.parametrize("kind", [*MAKERS, *FIXTURES])
def test_every_number_in_a_sentence_is_the_stored_one(kind, tmp_path, request):
    run = request.getfixturevalue(FIXTURES[kind]) if kind in FIXTURES else MAKERS[kind](tmp_path)
    out = fundusgap.export(run, tmp_path / "export", only="report,bundle", quiet=True).folder
    # The report is of the copy that leaves, which lacks small subgroups.
    own, shared = Claims(run / "results.duckdb"), Claims(next(out.rglob("results.duckdb")))
    faults = {title: list(own.faults(passages(" ".join(html_of(run, title))))) for title in PAGES}
    faults["report"] = list(shared.faults(passages(exported_html(out))))
    if kind == "run":  # Which sentences so short a training gives depends on the processor, and some have no claim.
        faults = {where: [each for each in found if each.startswith("wrong")] for where, found in faults.items()}
    assert {where: found for where, found in faults.items() if found} == {}
    assert min(own.checked, shared.checked) > 40


def test_a_wrong_number_a_swapped_cohort_and_a_number_that_no_claim_covers_are_all_caught(studies):
    claims = Claims(locate_run(studies / "invented") / "results.duckdb")
    headline = next(
        text for text in passages(" ".join(html_of(studies / "invented", "Classification"))) if "AUROC" in text
    )
    swapped = headline.replace("public", "\0").replace("clinic", "public").replace("\0", "clinic")
    assert not list(claims.faults([headline]))
    for changed in (
        headline.replace(" 60 photographs", " 61 photographs"),
        swapped,
        f"{headline} It is 12 times as good.",
    ):
        assert changed != headline and list(claims.faults([changed]))
