"""The decision in words: what to choose, why, and what would settle what is still open."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dashboard.views import sentences
from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.overview.decision.choice import Choice
from dashboard.views.overview.decision.columns import MOST_MODELS_SHOWN, ratio_comparison
from dashboard.views.screening.sentences import answer
from dashboard.views.screening_data import screening_of
from dashboard.views.weighting import sampling_sentences
from pipeline.analysis.phases import INTERIM
from pipeline.analysis.screening.head_to_head import clearly_higher, negated, patients_to_show, possibly_lower
from pipeline.core.problems import one_of, some_of
from pipeline.core.screening_terms import GoalVerdict, patients_to_settle, rounded_up
from pipeline.core.vocabulary import CLASSIFICATION, SIGNIFICANT, Rule
from pipeline.core.wording import NEVER_FLIPPED, is_below_chance, with_interval

MANY_MODELS = 4
_GAINS = {"sensitivity": "finds more glaucoma", "specificity": "refers fewer patients without glaucoma"}


def opening(choice: Choice, prevalence: float | None) -> tuple[str, str]:
    """The headline, whose first sentence is the decision, and the sentences that bear it out."""
    headline, detail = [_decision(choice)], [*_reasons(choice, prevalence)]
    if is_interim(choice):
        headline.insert(0, f"{INTERIM}.")
    if (ratio := ratio_comparison(choice)) and ratio["difference"] < 0 and ratio["p_holm"] < SIGNIFICANT:
        headline.append("The cup-to-disc ratio alone has a clearly higher AUROC.")
    if opens_with_the_gap(choice) and (gap := sentences.gap_finding(choice.data, choice.cohort)):
        headline.append(gap[0].replace(capitalised(_named(choice, choice.leader)), "It", 1))
        detail.append(gap[1])
    if not is_unrepresented(choice):  # The headline has said it.
        detail += sampling_sentences(choice.data, choice.cohort)
    return " ".join(headline), " ".join(detail)


def opens_with_the_gap(choice: Choice) -> bool:
    """With one model, a clear fall from its training cohort matters as much as the goals."""
    return len(choice.models) == 1 and sentences.has_clear_fall(choice.data, choice.cohort)


def is_interim(choice: Choice) -> bool:
    return choice.cohort in choice.data.phases and choice.data.phases[choice.cohort].interim


def is_unrepresented(choice: Choice) -> bool:
    """Whether some range of scores has no label, so that nothing can be estimated."""
    return choice.cohort in choice.data.phases and bool(choice.data.phases[choice.cohort].unrepresented)


def chosen_model(choice: Choice) -> str | None:
    """The model that the headline says to choose."""
    is_settled = choice.verdicts[choice.leader] in (GoalVerdict.MET, None) and not _obstacle(choice)
    return choice.winner if is_settled and len(choice.models) > 1 else None


def _decision(choice: Choice) -> str:
    if obstacle := _obstacle(choice):
        return obstacle
    cohort, leader, verdict = choice.cohort, _named(choice, choice.leader), choice.verdicts[choice.leader]
    goals = "the goal" if max(map(len, choice.goals.values())) == 1 else "the goals"
    if len(choice.models) == 1:
        return {
            GoalVerdict.MET: f"{capitalised(leader)} meets {goals} on {cohort}.",
            GoalVerdict.NOT_MET: f"{capitalised(leader)} does not meet {goals} on {cohort}.",
            GoalVerdict.TOO_FEW: f"The data cannot tell yet whether {leader} meets {goals} on {cohort}.",
            None: f"With no goal to meet, the data cannot tell whether {leader} is good enough for {cohort}.",
        }[verdict]
    if not choice.eligible:
        return f"Choose none of these models for {cohort}: at these thresholds, none meets {goals}."
    if verdict == GoalVerdict.TOO_FEW:
        only = f": only {leader} still could" if len(choice.eligible) == 1 else ""
        return f"The data cannot tell yet whether any model meets {goals} on {cohort}{only}."
    if chosen_model(choice):
        advice = f"So far, {leader} is the choice" if is_interim(choice) else f"Choose {leader}"
        return f"{advice} for {cohort}: {_why_chosen(choice, goals)}."
    return f"The data cannot tell which model to choose for {cohort}{_why_undecided(choice, goals)}."


def _obstacle(choice: Choice) -> str:
    """A first sentence, where these data allow no decision."""
    cohort, phases = choice.cohort, choice.data.phases.get(choice.cohort)
    subject = _named(choice, choice.leader) if len(choice.models) == 1 else "the models"
    if phases and phases.unrepresented:
        return f"{capitalised(subject)} cannot be judged on {cohort} yet: {phases.whom_to_grade}."
    # A model that meets its goals shows that the labels are the right way round.
    if (model := _below_chance(choice)) and choice.verdicts[choice.leader] != GoalVerdict.MET:
        return (
            f"No model can be chosen while the AUROC of {_named(choice, model)} on {cohort} is clearly under 0.5, at "
            f"{with_interval(choice.aurocs[model])}: it ranks normal above glaucoma."
        )
    if choice.eligible and all(pd.isna(auroc["ci_low"]) for auroc in choice.aurocs.values()):
        return f"The test set of {cohort} has too few patients, with glaucoma or without, to judge {subject}."
    return ""


def _below_chance(choice: Choice) -> str | None:
    return next((model for model in reversed(choice.models) if is_below_chance(choice.aurocs[model])), None)


def _why_chosen(choice: Choice, goals: str) -> str:
    others = [model for model in choice.eligible if model != choice.leader]
    meets = choice.verdicts[choice.leader] == GoalVerdict.MET
    if not others:
        return f"it is the only model that is shown to meet {goals}" if meets else "every other model fails a goal"
    whom = _named(choice, others[0]) if len(others) == 1 else "each other model"
    if meets:
        also = " that does" if len(others) > 1 and len(choice.eligible) < len(choice.models) else ""
        return f"it meets {goals}, and is clearly better than {whom}{also}"
    left = " that may meet the goals" if len(others) > 1 and len(choice.eligible) < len(choice.models) else ""
    return f"it is clearly better than {whom}{left}"


def _why_undecided(choice: Choice, goals: str) -> str:
    contenders = [choice.leader, *choice.rivals]
    if len(choice.rivals) == 1 and (gains := _trade_off(choice, choice.rivals[0])):
        return ": " + ", and ".join(f"{_named(choice, model)} {_GAINS[rate]}" for model, rate in gains.items())
    if all(choice.verdicts[model] == GoalVerdict.MET for model in contenders):
        return f": {_listed(choice, contenders)} {'both' if len(contenders) == 2 else 'all'} meet {goals}"
    if len(contenders) < len(choice.models):
        return f": it lies between {_listed(choice, contenders)}"
    return f": {'neither is shown to be better' if len(contenders) == 2 else 'none is shown to be the best'}"


def _trade_off(choice: Choice, rival: str) -> dict[str, str]:
    """The rate in which each of the two is clearly higher, if each has one."""
    differences = choice.differences(choice.leader, rival)
    sides = {choice.leader: differences, rival: negated(differences)}
    gains = {
        model: rate for model, side in sides.items() for rate in clearly_higher(side, choice.level) if rate in _GAINS
    }
    return gains if len(gains) == 2 else {}


def _reasons(choice: Choice, prevalence: float | None) -> Iterator[str]:
    data, threshold = choice.data, choice.data.threshold_in_use(choice.leader)
    if _obstacle(choice):
        yield from [NEVER_FLIPPED] if _below_chance(choice) else []
        return
    if threshold is None or (len(choice.models) == 1 and not opens_with_the_gap(choice)):
        yield from sentences.result(data, CLASSIFICATION, choice.leader, choice.cohort)
    if threshold is not None:
        screening, _ = answer(screening_of(data), choice.selection(choice.leader, prevalence))
        yield screening.removeprefix(f"{INTERIM}. ")
    others = [model for model in dict.fromkeys([*choice.rivals, *choice.models]) if model != choice.leader][:2]
    comparisons = {other: _against(choice, other) for other in others}
    yield from filter(None, comparisons.values())
    if alike := [_named(choice, other) for other, sentence in comparisons.items() if not sentence]:
        yield f"It is not shown to differ from {one_of(alike)}."
    if (ratio := ratio_comparison(choice)) and pd.notna(ratio["p_holm"]) and not ratio["n_learnt_from"]:
        if ratio["p_holm"] >= SIGNIFICANT:
            yield "Its AUROC is not shown to differ from that of the cup-to-disc ratio alone."
        elif ratio["difference"] > 0:
            yield "Its AUROC is clearly higher than that of the cup-to-disc ratio alone."
    if chosen_model(choice) and not choice.has_goals:
        yield "With no goal to meet, the best is not shown to be good enough."
    if len(choice.models) >= MANY_MODELS:
        yield "Among so many models, the one that looks best will probably do a little worse on new patients."
    if choice.cohort in data.trained_on[choice.leader]:
        yield f"It was trained on {choice.cohort}, so this says little of another clinic."


def _against(choice: Choice, other: str) -> str:
    """The leader against another model. It is empty if no difference is clear."""
    differences = choice.differences(choice.leader, other)
    higher, lower = (clearly_higher(side, choice.level) for side in (differences, negated(differences)))
    if not higher and not lower:
        return ""
    doubtful = [metric for metric in possibly_lower(differences, choice.level) if metric not in lower]
    parts = (
        f"its {all_of(metrics).replace('auroc', 'AUROC')} {verbs[len(metrics) > 1]}"
        for metrics, verbs in (
            (higher, ("is clearly higher", "are clearly higher")),
            (lower, ("is clearly lower", "are clearly lower")),
            (doubtful, ("may be lower", "may be lower")),
        )
        if metrics
    )
    return f"Against {_named(choice, other)}, {', and '.join(parts)}."


def next_steps(choice: Choice, prevalence: float | None, is_warned: bool) -> list[str]:
    """What would settle what is still open."""
    if is_unrepresented(choice) and not is_interim(choice):
        return ["Grade the patients whom “fundusgap sample” draws."]
    if is_interim(choice):
        steps = ["Finish the grading, and evaluate the sample again."]
    elif _obstacle(choice):
        reversed_scores = "Check which way round the scores and the labels are, and evaluate them again."
        return [reversed_scores if _below_chance(choice) else "Test more patients, with glaucoma and without."]
    else:
        steps = ["Look into the warnings above first, since they could change the conclusion."] if is_warned else []
        steps += [*_to_settle_goals(choice), *_to_settle_the_choice(choice)]
    settled = (
        f"This conclusion needs no more patients. It holds for patients and cameras like those of {choice.cohort}."
    )
    return [*steps, *_lacking_settings(choice, prevalence)] or [settled]


def _lacking_settings(choice: Choice, prevalence: float | None) -> Iterator[str]:
    settings = choice.data.run.description.screening
    thresholds = {model: choice.data.threshold_in_use(model) for model in choice.models}
    if not choice.has_goals:
        yield "State what is good enough, with --min-sensitivity and --min-specificity."
    if lacking := [model for model, threshold in thresholds.items() if threshold is None]:
        yield f"Give a threshold for {_listed(choice, lacking)}, with --threshold."
    is_default = (threshold := thresholds[choice.leader]) is None or threshold.rule == Rule.PROTOCOL
    if settings.target_sensitivity is None and settings.max_referrals is None and (is_default or not choice.eligible):
        yield "Have a threshold chosen for this clinic, with --target-sensitivity or --max-referrals."
    if prevalence is None and choice.cohort not in choice.data.phases:
        yield "Give your clinic’s prevalence, with --prevalence: referrals and misses depend on it."


def _to_settle_goals(choice: Choice) -> Iterator[str]:
    for model in choice.models[:MOST_MODELS_SHOWN]:
        if choice.verdicts[model] != GoalVerdict.TOO_FEW or not choice.goals[model]:
            continue
        needed, failing = patients_to_settle(choice.goals[model])
        if failing and choice.verdicts[choice.leader] == GoalVerdict.MET:
            continue  # Proof that it fails would change nothing.
        if needed is None:
            yield (
                f"More patients might settle the goals of {_named(choice, model)}. How many cannot be estimated: it "
                "lies very near a goal, or one rests on very few patients."
            )
        else:
            yield (
                f"About {rounded_up(needed):,} patients would be needed to show that {_named(choice, model)} "
                f"{'fails a goal' if failing else 'meets its goals'}, if the present estimates are right."
            )


def _to_settle_the_choice(choice: Choice) -> Iterator[str]:
    if not choice.eligible or not choice.rivals:
        return
    rival = choice.rivals[0]
    differences, pair = choice.differences(choice.leader, rival), _listed(choice, [choice.leader, rival])
    if any(clearly_higher(side, choice.level) for side in (differences, negated(differences))):
        yield (
            f"At these thresholds, {pair} make different errors. Compare their referrals at the same sensitivity, "
            "with --target-sensitivity."
        )
    elif "auroc" in differences and differences["auroc"].ci_low is not None:
        needed = patients_to_show(differences["auroc"], int(choice.aurocs[choice.leader]["n_patients"]), choice.level)
        yield (
            f"About {rounded_up(needed):,} patients would be needed to tell the AUROCs of {pair} apart, if they "
            "differ as they do here."
            if needed
            else f"The AUROCs of {pair} are so close here that more patients may never tell them apart."
        )
    else:
        yield f"These scores do not tell {pair} apart. Other grounds, such as cost, may have to decide."


def _named(choice: Choice, model: str) -> str:
    return model_phrase(choice.data, model)


def _listed(choice: Choice, models: Sequence[str]) -> str:
    phrases = [_named(choice, model) for model in models]
    return all_of(phrases) if len(phrases) <= 3 else some_of(phrases, 2)
