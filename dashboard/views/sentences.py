"""The main finding in words, and the phrases that other sentences share."""

import numpy as np
import pandas as pd

from dashboard.views.folds import fold_count
from dashboard.views.names import NOUN, capitalised, model_phrase
from dashboard.views.run_data import Pair, RunData
from dashboard.views.screening_data import screening_of
from dashboard.views.sites.sentences import sites_finding
from dashboard.views.weighting import is_weighted, sampling_sentences
from pipeline.analysis.phases import INTERIM
from pipeline.core.arrays import Row
from pipeline.core.cup_terms import CROSS_VALIDATED
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import Unit, percent, points
from pipeline.core.vocabulary import CLASSIFICATION, FEWEST_PATIENTS_IN_A_LEVEL, SEGMENTATION, SIGNIFICANT, TEST
from pipeline.core.wording import (
    HEADLINE_METRIC,
    NEVER_FLIPPED,
    interval,
    is_below_chance,
    is_notable_fall,
    metric_name,
    number,
    stated_p,
    threshold_name,
    with_interval,
)
from pipeline.stats.clusters import PAIRED_BY_PATIENT

_FALLS = {"sensitivity": "misses more glaucoma", "specificity": "refers more patients without glaucoma"}


def main_task(data: RunData) -> str:
    return CLASSIFICATION if data.models(CLASSIFICATION) else SEGMENTATION


def largest_gap(data: RunData, task: str, cohort: str | None = None) -> Row | None:
    """Of the models that were tested on `cohort`, or on any cohort."""
    gaps = data.plain(data.table("gaps", task=task, metric=HEADLINE_METRIC[task])).dropna(subset="difference")
    gaps = gaps if cohort is None else gaps[gaps["other_cohort"] == cohort]
    return None if gaps.empty else gaps.loc[gaps["difference"].idxmax()]


def largest_fall_at_threshold(data: RunData, cohort: str | None = None) -> Row | None:
    """In sensitivity or specificity by patient, at each model's threshold in use. One that is notable comes first."""
    falls = data.plain(screening_of(data).primary_gaps())
    falls = falls[(falls["difference"] > 0) & (cohort is None or falls["other_cohort"] == cohort)]
    clear = falls.loc[[is_notable_fall(fall) for fall in falls.to_dict("records")]]
    return None if falls.empty else falls.loc[(clear if len(clear) else falls)["difference"].idxmax()]


def is_clear_fall(gap: Row | None) -> bool:
    return gap is not None and gap["difference"] > 0 and gap["p_holm"] < SIGNIFICANT


def has_clear_fall(data: RunData, cohort: str) -> bool:
    """Whether a classifier does worse on the cohort than where it trained, by its AUROC or at its threshold."""
    fall = largest_fall_at_threshold(data, cohort)
    return is_clear_fall(largest_gap(data, CLASSIFICATION, cohort)) or (fall is not None and is_notable_fall(fall))


def default_pair(data: RunData, task: str) -> Pair:
    """The model and cohort that a page opens on: those of the finding."""
    return data.keep(("default pair", task), lambda: _pair_of_the_finding(data, task))


def _pair_of_the_finding(data: RunData, task: str) -> Pair:
    gap, fall = largest_gap(data, task), largest_fall_at_threshold(data) if task == CLASSIFICATION else None
    leading = fall if fall is not None and is_notable_fall(fall) and not is_clear_fall(gap) else gap
    if leading is not None:
        return leading["model"], leading["other_cohort"]
    return data.pairs("metrics", task=task)[0]


def finding(data: RunData, task: str) -> tuple[str, str]:
    """A headline on one tested cohort, and the sentences that bear it out."""
    if data.combined:
        return sites_finding(data)
    if data.table("metrics", task=task).empty:
        return nothing_classified(data)
    headline, detail = _leading_finding(data, task)
    if task == CLASSIFICATION:
        detail = " ".join([detail, *sampling_sentences(data, *data.cohorts)])
    return (f"{INTERIM}. {headline}" if data.interim else headline), detail


def _leading_finding(data: RunData, task: str) -> tuple[str, str]:
    """An AUROC clearly under 0.5 comes before all else."""
    headline, detail = gap_finding(data, default_pair(data, task)[1], task) or _without_a_gap(data, task)
    if not (below := below_chance(data, task)):
        return headline, detail
    lowest, others = below[0], [f"{row['model']} on {row['test_cohort']}" for row in below[1:]]
    opening = (
        f"The AUROC of {model_phrase(data, lowest['model'])} on {lowest['test_cohort']} is clearly under 0.5, at "
        f"{with_interval(lowest)}: it ranks normal above glaucoma."
    )
    also = f" The same holds for {some_of(others)}." if others else ""
    return opening, f"{NEVER_FLIPPED}{also} {headline} {detail}"


def below_chance(data: RunData, task: str) -> list[Row]:
    """The AUROCs that are clearly under 0.5, the lowest first."""
    aurocs = data.plain(data.table("metrics", task=task, metric="auroc")).sort_values("value").to_dict("records")
    return list(filter(is_below_chance, aurocs))


def gap_finding(data: RunData, cohort: str, task: str = CLASSIFICATION) -> tuple[str, str] | None:
    """How far the models drop when tested on one cohort, if that was measured.

    A notable fall at the threshold in use is always in the headline.
    """
    gap = largest_gap(data, task, cohort)
    fall = largest_fall_at_threshold(data, cohort) if task == CLASSIFICATION else None
    if gap is None and fall is None:
        return None
    if gap is None:
        headline, detail = _without_a_gap(data, task, cohort)
    else:
        name = metric_name(gap["metric"])
        headline = (
            f"{capitalised(model_phrase(data, gap['model'], task))} {_does(gap)}: its {name} {change(data, gap)}."
        )
        detail = evidence(gap, data.plain(data.table("gaps", task=task, metric=gap["metric"])), name)
    if fall is None:
        return headline, detail
    whose, same = model_phrase(data, fall["model"]), gap is not None and gap["model"] == fall["model"]
    sentence = at_threshold(data, fall, "its") if same else at_threshold(data, fall, "the", f" of {whose}")
    support = evidence(fall, data.plain(screening_of(data).primary_gaps()), fall["metric"])
    if not is_notable_fall(fall):
        return headline, f"{detail} {sentence} {support}"
    if is_clear_fall(gap):
        return f"{headline} {sentence}", f"{detail} {support}"
    does = f"{_FALLS[fall['metric']]} when tested" if is_clear_fall(fall) else "may do worse when tested"
    if gap is not None:
        headline = f"{'Its AUROC' if same else 'The AUROC of ' + model_phrase(data, gap['model'])} {change(data, gap)}."
    fell = at_threshold(data, fall, "its").removeprefix("At ")
    return f"{capitalised(whose)} {does} on {fall['other_cohort']}: at {fell}", f"{support} {headline} {detail}"


def at_threshold(data: RunData, fall: Row, before: str, after: str = "") -> str:
    """A row of `screening_gaps` as a sentence. `before` and `after` surround the metric's name, to say whose it is."""
    moved = _from_to(fall, percent(fall["own"]), percent(fall["other"]))
    if pd.isna(fall["ci_low"]):
        moved += " (no interval)"
    if shares := _ungradable_shares(data, fall):
        moved += f", with ungradable photographs referred ({shares})"
    return f"At {threshold_name(fall['rule'], fall['threshold'])}, {before} {fall['metric']}{after} by patient {moved}."


def _ungradable_shares(data: RunData, fall: Row) -> str:
    rates = screening_of(data).table("ungradable_rates")
    rates = rates[(rates["model"] == fall["model"]) & (rates["unit"] == Unit.PHOTOGRAPH) & rates["attribute"].isna()]
    shares = rates.set_index("test_cohort")["value"][[fall["own_cohort"], fall["other_cohort"]]]
    return " and ".join(f"{percent(share)} on {cohort}" for cohort, share in shares.items()) if shares.any() else ""


def _without_a_gap(data: RunData, task: str, cohort: str | None = None) -> tuple[str, str]:
    name = metric_name(HEADLINE_METRIC[task])
    pair = default_pair(data, task) if cohort is None else (data.tested_models(task, cohort)[0], cohort)
    headline, detail = result(data, task, *pair)
    return headline, (
        f"{detail} No gap is measured: that takes a model with an {name} both on a cohort that it was trained on "
        "and on another."
    )


def result(data: RunData, task: str, model: str, cohort: str) -> tuple[str, str]:
    """One model's headline metric on one cohort."""
    row = data.metrics(task, model, cohort).loc[HEADLINE_METRIC[task]]
    subject, name = capitalised(model_phrase(data, model, task)), metric_name(row["metric"])
    if task == CLASSIFICATION and (phases := data.phases.get(cohort)) and phases.unrepresented:
        headline = f"{subject} cannot be judged on {cohort} yet: {phases.whom_to_grade}."
        return headline, f"So far, it scored {sample_size(row)} with a label."
    if pd.isna(row["value"]):
        return f"{subject} has no {name} when tested on {cohort}.", f"It is {row['method']}."
    limits = capitalised(row["method"]) if pd.isna(row["ci_low"]) else f"95% interval {interval(row)}"
    article = "a mean" if task == SEGMENTATION else "a weighted" if is_weighted(data, cohort) else "an"
    refused = _refused(data, model, cohort) if task == CLASSIFICATION else ""
    return (
        f"{subject} has {article} {name} of {number(row['value'])} when tested on {cohort}{refused}.",
        f"{limits}, from {sample_size(row)}.",
    )


def _refused(data: RunData, model: str, cohort: str) -> str:
    """An AUROC is of the photographs that have a score, which can be the easy ones."""
    if data.table("refusals", model=model).empty:
        return ""
    screened = screening_of(data).screened[model, cohort]
    share = np.average(np.isnan(screened.scores), weights=screened.weights)
    which = "with no disc to measure" if data.run.description.tests_cup_ratio else "that it refused"
    return f", apart from the {percent(share)} of photographs {which}" if share else ""


def _does(gap: Row) -> str:
    """The largest of several gaps is picked, so its own interval would overstate it: the adjusted p-value decides."""
    if gap["p_holm"] < SIGNIFICANT:
        return f"does {'worse' if gap['difference'] > 0 else 'better'} when tested on {gap['other_cohort']}"
    return f"{'was' if pd.isna(gap['p_holm']) else 'is not shown to do worse when'} tested on {gap['other_cohort']}"


def change(data: RunData, gap: Row) -> str:
    """A row of `gaps` in words: “falls from 0.950 on public to 0.766 on clinic”."""
    own, other = (
        data.metrics(gap["task"], gap["model"], gap[side]).at[gap["metric"], "value"]
        for side in ("own_cohort", "other_cohort")
    )
    return _from_to(gap, number(own), number(other))


def _from_to(gap: Row, own: str, other: str) -> str:
    verb = ("falls" if gap["difference"] > 0 else "rises") if gap["p_holm"] < SIGNIFICANT else "goes"
    return f"{verb} from {own} on {gap['own_cohort']} to {other} on {gap['other_cohort']}"


def evidence(gap: Row, family: pd.DataFrame, metric: str) -> str:
    by_patient = "unit" in gap
    difference = f"{_in_points(gap['difference'])} points" if by_patient else number(gap["difference"])
    size = f"The gap in {metric} is {difference}"
    if pd.isna(gap["ci_low"]):
        return f"{size}, with {gap['method']}."
    tests = family["p_value"].count()
    largest = "the largest" if gap["difference"] >= family["difference"].max() else "one"
    among = f", {largest} of {tests} tested" if tests > 1 else ""
    doubt = " That could be chance." if gap["p_holm"] >= SIGNIFICANT else ""
    limits = f"{_in_points(gap['ci_low'])} to {_in_points(gap['ci_high'])}" if by_patient else interval(gap)
    paired = ", paired by patient" if PAIRED_BY_PATIENT in gap["method"] else ""
    return f"{size} (95% interval {limits}{paired}; Holm-adjusted {stated_p(gap['p_holm'])}){among}.{doubt}"


def _in_points(difference: float) -> str:
    return points(difference).removeprefix("+")


def warned(data: RunData) -> str:
    """To follow a figure wherever it is shown without the warnings themselves."""
    count = len(data.table("warnings"))
    return f" Read the run’s {counted(count, 'warning')} before quoting this." if count else ""


def sample_size(row: Row) -> str:
    return f"{counted(int(row['n_images']), 'photograph')} of {counted(int(row['n_patients']), 'patient')}"


def size_of(photographs: pd.DataFrame) -> str:
    return sample_size({"n_images": len(photographs), "n_patients": photographs["patient_code"].nunique()})


def seen_by_some_models(data: RunData) -> str:
    """A sentence, where a test set is smaller for some classifiers than for others."""
    rows = data.participants(CLASSIFICATION)
    seen = data.table("seen_in_training", task=CLASSIFICATION)["image_id"]
    if count := rows.loc[(rows["split"] == TEST) & rows["image_id"].isin(seen), "image_id"].nunique():
        return (
            f" The test sets include {counted(count, 'photograph')} of patients whom only some classifiers saw in "
            "training. Those classifiers’ results leave them out."
        )
    return ""


def missing(data: RunData, what: str) -> str:
    if data.run.description.from_scores:
        return f"This run has no {what}: it was made by “fundusgap evaluate”, from scores alone."
    if data.run.description.tests_cup_ratio:
        return f"This run has no {what}: it only measures the cup, since “fundusgap validate” was given no model."
    if data.run.description.validated:
        return f"This run has no {what}: “fundusgap validate” tests finished models, and trains nothing."
    return f"This run has no {what}: its study does not ask for them."


def nothing_classified(data: RunData) -> tuple[str, str]:
    if not data.models(CLASSIFICATION):
        return missing(data, "classifiers"), ""
    scored = data.table("predictions")["image_id"].nunique()
    if data.run.description.tests_cup_ratio and not scored:
        if len(data.table("seen_in_training")):
            return (
                "The ratio has no figures here, since the cup segmenter learnt from these photographs.",
                CROSS_VALIDATED,
            )
        return "No photograph has a cup-to-disc ratio, since no disc could be outlined on any.", ""
    return (
        f"{counted(scored, 'photograph')} were scored, and none has a label: the next step is “fundusgap sample”.",
        "It chooses the patients who are worth grading. Then “fundusgap grade” shows them to readers, and “fundusgap "
        "evaluate --sample” measures accuracy from their grades. The Case page shows each photograph’s score.",
    )


def marks(data: RunData) -> list[str]:
    """What a figure must say on its face."""
    return [mark for mark, applies in (("synthetic data", data.run.synthetic), ("interim", data.interim)) if applies]


def kinds_of_model(data: RunData) -> str:
    """For every page, so that a frozen backbone's figures are never taken for a trained network's."""
    if data.combined:
        return "Models: tested at each site, which shared only a summary."
    if data.run.description.from_scores:
        return "Models: supplied as scores, and trained elsewhere."
    rows, sentences = data.plain(data.table("models")), []
    for task in (CLASSIFICATION, SEGMENTATION):
        kinds = rows[rows["task"] == task].groupby("kind", sort=False)["model"].agg(some_of)
        if len(kinds):
            named = (
                kinds.index[0] if len(kinds) == 1 else "; ".join(f"{kind} ({names})" for kind, names in kinds.items())
            )
            is_folded = task == CLASSIFICATION and fold_count(data)
            folded = f", cross-validated in {fold_count(data)} folds" if is_folded else ""
            sentences.append(f"{NOUN[task].capitalize()}s: {named}{folded}.")
    return " ".join(sentences)


def withheld_levels(data: RunData) -> str:
    """The rule of `store.pseudonyms`, which counts the patients of all splits."""
    if not data.run.pseudonymised:
        return ""
    return (
        f" A subgroup with fewer than {FEWEST_PATIENTS_IN_A_LEVEL} patients in the whole study is withheld, unless it "
        "is a source or those with no value, and so is any attribute that could name a patient. One that is shown "
        "can have fewer test patients than that."
    )
