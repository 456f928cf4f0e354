"""What the Overview and the report open with."""

from collections.abc import Iterator
from dataclasses import dataclass

from dashboard.views import cups, sentences
from dashboard.views.classification.readers import graded_pairs, reader_finding
from dashboard.views.names import model_phrase
from dashboard.views.overview.decision import wording
from dashboard.views.overview.decision.choice import Choice, choice_for, decided_cohorts
from dashboard.views.run_data import RunData
from dashboard.views.screening.sentences import answer
from dashboard.views.screening_data import screening_of
from dashboard.views.sites.sentences import sites_finding
from dashboard.views.sites.tables import pooled_models
from dashboard.views.weighting import is_weighted
from dashboard.views.why.causes import Gap, explained_gaps, why_finding
from pipeline.analysis.phases import HOW_TO_SAMPLE
from pipeline.core.advice import advice, is_advised, local_update
from pipeline.core.vocabulary import CLASSIFICATION, Update
from pipeline.core.wording import is_notable_fall

MOST_MODELS_SUMMED_UP = 4


@dataclass(frozen=True)
class Lead:
    """A finding, and the page that bears it out."""

    text: str
    words: str
    page: str
    selection: dict[str, str]


def main_finding(data: RunData) -> tuple[str, str]:
    """`finding`, for wherever the warnings are not beside it."""
    headline, detail = finding(data)
    return headline, detail + sentences.warned(data)


def finding(data: RunData) -> tuple[str, str]:
    """A headline and its evidence: a validation's decision with its gap, or else a study's largest gap."""

    def make() -> tuple[str, str]:
        if (choice := _first_choice(data)) is None:
            return sentences.finding(data, sentences.main_task(data))
        headline, detail = wording.opening(choice, data.run.description.screening.prevalence)
        return headline, " ".join([detail, *(_gap(choice) or ())]).strip()

    return data.keep(("main finding",), make)


def further_findings(data: RunData) -> list[Lead]:
    """Further findings on the main finding's model and cohort, and then on the other cohorts."""

    def make() -> list[Lead]:
        if choice := _first_choice(data):
            return [*_on_one_pair(data, choice.leader, choice.cohort), *findings_on_other_cohorts(data)]
        leads: list[Lead] = []
        if data.tested_cohorts(CLASSIFICATION):
            model, cohort = sentences.default_pair(data, CLASSIFICATION)
            if is_weighted(data, cohort):  # A sample is graded mainly to learn how many are missed.
                screening = screening_of(data)
                headline, _ = answer(screening, screening.as_stated(model, cohort))
                leads.append(Lead(headline, "See its sensitivity", "screening", {"model": model, "cohort": cohort}))
            leads += _against_the_cup(data, model, cohort)
        leads += [_against_experts(data, *compared) for compared in cups.compared_with_experts(data)[:1]]
        leads += [_why(data, gap) for gap in explained_gaps(data)[:1]]
        leads += _what_helps(data)
        leads += [_against_readers(data, *pair) for pair in graded_pairs(data)[:1]]
        return [*leads, *_fall_elsewhere(data), *findings_on_other_cohorts(data)]

    return data.keep(("further findings",), make)


def findings_on(choice: Choice) -> list[Lead]:
    """What follows a decision. All of it is of the decision's cohort."""
    data, model, cohort = choice.data, choice.leader, choice.cohort

    def make() -> list[Lead]:
        leads = list(_on_one_pair(data, model, cohort))
        if gap := _gap(choice):
            leads.append(Lead(gap[0], "See every gap", "", {"cohort": cohort, "open": "gaps"}))
        return leads

    return data.keep(("findings on", cohort), make)


def findings_on_other_cohorts(data: RunData) -> list[Lead]:
    """What the next site can expect, and the cohorts that have no labels."""

    def make() -> list[Lead]:
        models = pooled_models(data)
        if data.combined:
            models = models[1:MOST_MODELS_SUMMED_UP]  # The first model's is the main finding.
        else:
            predicted = set(data.table("meta_analysis").dropna(subset="prediction_low")["model"])
            models = [model for model in models[:1] if model in predicted]
        leads = [Lead(sites_finding(data, model)[0], "See the sites", "sites", {"model": model}) for model in models]
        labelled = data.members(CLASSIFICATION).groupby("cohort")["label"].count()
        page, words = ("model", "See its stress test") if data.supplied else ("shift", "See how its photographs differ")
        if not data.has_photographs or data.run.description.tests_cup_ratio:
            page, words = "case", "See its scores"
        for cohort in labelled.index[labelled == 0] if labelled.any() or data.has_photographs else ():
            text = f"The cohort {cohort} has no labels, so it has no AUROC."
            leads.append(Lead(f"{text} {HOW_TO_SAMPLE}" if labelled.any() else text, words, page, {"cohort": cohort}))
        return leads

    return data.keep(("other cohorts",), make)


def _first_choice(data: RunData) -> Choice | None:
    return next((choice_for(data, cohort) for cohort in decided_cohorts(data)), None)


def _on_one_pair(data: RunData, model: str, cohort: str) -> Iterator[Lead]:
    if (model, cohort) in graded_pairs(data):
        yield _against_readers(data, model, cohort)
    yield from _against_the_cup(data, model, cohort)
    updates = data.run.rows("local_updates", model=model, test_cohort=cohort)
    for update in (row for row in updates if row["metric"] == "auroc"):
        if update["change"] == Update.CUP_RATIO or is_advised(update):
            yield Lead(local_update(update, updates), "See what helps", "remedies", {"model": model, "cohort": cohort})
    yield from (_against_experts(data, *compared) for compared in cups.compared_with_experts(data, cohort=cohort)[:1])
    gaps = sorted(
        (gap for gap in explained_gaps(data) if gap.other_cohort == cohort), key=lambda gap: gap.model != model
    )
    yield from (_why(data, gap) for gap in gaps[:1])


def _gap(choice: Choice) -> tuple[str, str] | None:
    """The drop from the training cohort, unless the decision's headline has it."""
    return None if wording.opens_with_the_gap(choice) else sentences.gap_finding(choice.data, choice.cohort)


def _fall_elsewhere(data: RunData) -> Iterator[Lead]:
    """The headline keeps to one cohort, which must not hide a collapse at the threshold on another."""
    fall = sentences.largest_fall_at_threshold(data)
    if fall is not None and is_notable_fall(fall):
        model, cohort = fall["model"], fall["other_cohort"]
        if cohort != sentences.default_pair(data, CLASSIFICATION)[1]:
            text = sentences.at_threshold(data, fall, "the", f" of {model_phrase(data, model)}")
            yield Lead(text, "See whom it would refer", "screening", {"model": model, "cohort": cohort})


def _what_helps(data: RunData) -> Iterator[Lead]:
    """The remedy that is recommended for the main finding's model and cohort."""
    if data.tested_cohorts(CLASSIFICATION):
        model, cohort = sentences.default_pair(data, CLASSIFICATION)
        for row in data.run.rows("recommendations", parent=model, target_cohort=cohort):
            if row["model"]:
                yield Lead(". ".join(advice(row)), "See what helps", "remedies", {"model": model, "cohort": cohort})


def _against_readers(data: RunData, model: str, cohort: str) -> Lead:
    headline, _ = reader_finding(data, model, cohort)
    return Lead(headline, "See the physicians on the ROC curve", "physicians", {"model": model, "cohort": cohort})


def _against_the_cup(data: RunData, model: str, cohort: str) -> Iterator[Lead]:
    if text := cups.comparison_finding(data, model, cohort):
        yield Lead(text, "See both curves", CLASSIFICATION, {"model": model, "cohort": cohort, "open": "cup"})


def _against_experts(data: RunData, cohort: str, reference: str) -> Lead:
    text = cups.agreement_finding(data, cohort, reference)
    return Lead(text, "See the plot", CLASSIFICATION, {"experts": f"{cohort}:{reference}"})


def _why(data: RunData, gap: Gap) -> Lead:
    selection = {"model": gap.model, "cohort": gap.other_cohort, "own": gap.own_cohort}
    return Lead(why_finding(data, gap)[0], "See why", "why", selection)
