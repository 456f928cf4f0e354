"""What the Overview and the report open with."""

from dataclasses import dataclass

from dashboard.views import cups, sentences
from dashboard.views.classification.readers import graded_pairs, reader_finding
from dashboard.views.run_data import RunData
from dashboard.views.screening.sentences import answer
from dashboard.views.screening_data import screening_of
from dashboard.views.sites.sentences import sites_finding
from dashboard.views.sites.tables import pooled_models
from dashboard.views.weighting import is_weighted
from dashboard.views.why.causes import explained_gaps, why_finding
from pipeline.analysis.phases import HOW_TO_SAMPLE
from pipeline.core.vocabulary import CLASSIFICATION

MOST_MODELS_SUMMED_UP = 4


@dataclass(frozen=True)
class Lead:
    """A finding, and the page that bears it out."""

    text: str
    words: str
    page: str
    selection: dict[str, str]


def main_finding(data: RunData) -> tuple[str, str]:
    def make() -> tuple[str, str]:
        headline, detail = sentences.finding(data, sentences.main_task(data))
        return headline, detail + sentences.warned(data)

    return data.keep(("main finding",), make)


def further_findings(data: RunData) -> list[Lead]:
    """Further findings on the main finding's model and cohort, where there are any."""

    def make() -> list[Lead]:
        models = pooled_models(data)
        # The first model's is a combined run's main finding.
        leads = [
            Lead(sites_finding(data, model)[0], "See the sites", "sites", {"model": model})
            for model in (models[1:MOST_MODELS_SUMMED_UP] if data.combined else models[:1])
        ]
        if data.phases and data.tested_cohorts(CLASSIFICATION):
            model, cohort = sentences.default_pair(data, CLASSIFICATION)
            if is_weighted(data, cohort):  # A sample is graded mainly to learn how many are missed.
                screening = screening_of(data)
                headline, _ = answer(screening, screening.as_stated(model, cohort))
                leads.append(Lead(headline, "See its sensitivity", "screening", {"model": model, "cohort": cohort}))
        if data.tested_cohorts(CLASSIFICATION):
            model, cohort = sentences.default_pair(data, CLASSIFICATION)
            if against_cup := cups.comparison_finding(data, model, cohort):
                selection = {"model": model, "cohort": cohort, "open": "cup"}
                leads.append(Lead(against_cup, "See both curves", CLASSIFICATION, selection))
        for cohort, reference in cups.compared_with_experts(data)[:1]:
            selection = {"experts": f"{cohort}:{reference}"}
            leads.append(
                Lead(cups.agreement_finding(data, cohort, reference), "See the plot", CLASSIFICATION, selection)
            )
        for gap in explained_gaps(data)[:1]:
            selection = {"model": gap.model, "cohort": gap.other_cohort, "own": gap.own_cohort}
            leads.append(Lead(why_finding(data, gap)[0], "See why", "why", selection))
        for model, cohort in graded_pairs(data)[:1]:
            selection = {"model": model, "cohort": cohort, "open": "readers"}
            leads.append(
                Lead(" ".join(reader_finding(data, model, cohort)), "See each reader", CLASSIFICATION, selection)
            )
        labelled = data.members(CLASSIFICATION).groupby("cohort")["label"].count()
        page, words = ("model", "See its stress test") if data.supplied else ("shift", "See how its photographs differ")
        if not data.has_photographs or data.run.description.tests_cup_ratio:
            page, words = "case", "See its scores"
        for cohort in labelled.index[labelled == 0] if labelled.any() or data.has_photographs else ():
            text = f"The cohort {cohort} has no labels, so it has no AUROC."
            leads.append(Lead(f"{text} {HOW_TO_SAMPLE}" if labelled.any() else text, words, page, {"cohort": cohort}))
        return leads

    return data.keep(("further findings",), make)
