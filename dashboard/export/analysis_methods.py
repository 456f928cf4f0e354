"""The methods of the analyses. Each sentence is written only where the run holds a result of that analysis."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dashboard.views.attention import CHANCE
from dashboard.views.names import all_of
from dashboard.views.run_data import RunData
from dashboard.views.screening_data import screening_of
from pipeline.analysis.comparisons import MOST_MODELS_IN_PAIRS
from pipeline.analysis.why.evidence import LEAST_HARM, MEASURES
from pipeline.analysis.why.matched import AT_EQUAL_RATIO, PART
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SAMPLED, SEGMENTATION, Cause, Reference
from pipeline.stats.clusters import PAIRED_BY_PATIENT

_MAPS = {
    "Grad-CAM": "Grad-CAM maps were taken at the last spatial layer for the likelier class",
    "occlusion": "Occlusion maps were made on a sample, by covering each of 7 × 7 tiles in turn",
    "class activation": "Class activation maps were taken of the pretrained network for the likelier class",
}
_DISTANCES = {
    "wasserstein_features": "between pooled features",
    "wasserstein_tsne": "in a t-SNE plane scaled to unit total variance",
}


def statistics_methods(data: RunData) -> Iterator[str]:
    with_intervals = data.table("metrics").dropna(subset="ci_low")
    if len(with_intervals) and data.images["has_patient_id"].any():
        yield "All 95% confidence intervals treat the patient as the unit."
    elif len(with_intervals):
        yield "With no patient ids, the 95% confidence intervals treat photographs as independent."
    if len(data.table("metrics", task=SEGMENTATION)):
        yield "Overlap was measured per photograph at the mask's resolution."
    if (with_intervals["task"] == SEGMENTATION).any():
        yield "Its means have jackknife t intervals, adjusted for skew."
    metrics = set(with_intervals.loc[with_intervals["task"] == CLASSIFICATION, "metric"])
    if "auroc" in metrics:
        yield (
            "The variance of the AUROC is DeLong's in Obuchowski's clustered form, with a score interval after "
            "Newcombe."
        )
    if metrics & {"sensitivity", "specificity"}:
        yield "Proportions have Wilson intervals at the effective sample size."
    if len(data.table("metrics_in_use").dropna(subset="threshold")):
        yield "A score at or above a model's threshold classified a photograph as glaucoma, in every analysis."
    yield from _comparisons(data)
    yield from _cup_ratio(data)
    yield from _readers(data)


def _cup_ratio(data: RunData) -> Iterator[str]:
    ratios, description = data.table("cup_ratios").dropna(subset="ratio"), data.run.description
    if ratios.empty:
        return
    if description.cup_masks:
        yield (
            f"Vertical cup-to-disc ratios were model-labelled by a segmenter trained on {description.cup_masks} cup "
            "masks, and are reported only for patients that it did not train on."
        )
    else:
        yield (
            "Vertical cup-to-disc ratios were model-labelled by the cup segmenter that is built into fundusgap, on "
            "every photograph with a disc."
        )
    if learnt_from := int(ratios["learnt_from"].isin([True]).sum()):
        yield f"No figure on the ratio includes the {counted(learnt_from, 'photograph')} that it had learnt from."
    if len(_tested(data.table("baseline_comparisons"))):
        yield (
            "Each model's AUROC was compared with that of the ratio alone, on the photographs that had both, by a "
            "paired DeLong test clustered by patient, Holm-adjusted over all models and cohorts."
        )
    if len(data.table("ratio_agreement")):
        yield "Agreement with experts' ratios is given as Bland and Altman's bias and 95% limits of agreement."


def _comparisons(data: RunData) -> Iterator[str]:
    comparisons = _tested(data.table("comparisons"))
    if not comparisons["model_a"].isin(data.parents.keys()).all():  # Remedies have a sentence of their own.
        with_first = len(data.models(CLASSIFICATION, remedied=False)) > MOST_MODELS_IN_PAIRS
        yield (
            f"{'Each model was compared with the first' if with_first else 'Models were compared'} on the same "
            "photographs with paired tests clustered by patient, Holm-adjusted over all those pairs and all cohorts "
            "within a task and metric."
        )
    if len(gaps := _tested(data.table("gaps"))):
        yield (
            "The interval of a gap between cohorts joins the two cohorts' intervals (MOVER), "
            "and its p-value was Holm-adjusted over all gaps within a task and metric."
        )
    if len(_tested(data.table("threshold_gaps"))):
        referred = ", with ungradable photographs referred," if _any_ungradable(data) else ""
        yield (
            f"Gaps in sensitivity and specificity were taken by patient{referred} at each model's threshold in use, "
            "and Holm-adjusted together."
        )
    if gaps["method"].str.contains(PAIRED_BY_PATIENT).any():
        yield "Where two cohorts shared patients, the gap's interval allowed for the correlation of the two estimates."


def _any_ungradable(data: RunData) -> bool:
    return any(screened.ungradable.any() for screened in screening_of(data).screened.values())


def _readers(data: RunData) -> Iterator[str]:
    readers = data.table("reader_metrics").dropna(subset="value")
    if readers.empty:
        return
    models_too = ", and the models on the same ones" if data.table("reader_matched_metrics")["value"].count() else ""
    yield f"Readers were scored on the test photographs that they found gradable{models_too}."
    comparisons = _tested(data.table("reader_comparisons"))
    if len(comparisons):
        yield (
            "Their differences were Holm-adjusted over all models and readers "
            "within a cohort, reference standard, threshold and metric."
        )
    if (comparisons["metric"] == "balanced_accuracy").any():
        yield "Whether a model did better or worse than a reader was judged by balanced accuracy."
    if (readers["reference"] == Reference.OTHER_READERS).any():
        yield (
            "Where their majority was the label, each reader and model was also scored against "
            "the other readers' majority."
        )


def attention_methods(data: RunData) -> Iterator[str]:
    rows = data.table("attention")
    for method in dict.fromkeys(map(data.map_method, rows["model"])):
        yield f"{_MAPS[method]}, and enlarged bilinearly."
    if rows["value"].count():
        yield "We measured their share on the disc, and how often they peaked there."
    if rows["other_maps"].count():
        yield CHANCE


def shift_methods(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    distances = data.table("shift").dropna(subset="value")
    if not (spaces := [words for name, words in _DISTANCES.items() if name in set(distances["statistic"])]):
        return
    tested = f", against {settings['shift']['permutations']} permutations of patients, with unadjusted p-values"
    yield (
        f"Shift was measured as the 1-Wasserstein distance {', and '.join(spaces)}"
        f"{tested if distances['p_value'].count() else ''}."
    )
    if "classifier_auroc" in set(distances["statistic"]):
        yield "Cohorts were also told apart by a logistic regression on the features, cross-validated by patient."
    of_models = data.table("spaces").merge(distances[["space"]])["model"].notna()
    if data.run.description.validated and not of_models.all():
        yield f"The pretrained features were those of {data.run.description.weights}."
    if distances["method"].str.contains(SAMPLED).any():
        most = settings["shift"]["most_photographs"]
        yield f"A group of more than {most:,} photographs was first sampled down to that, by patient."
    if of_models.any():
        yield "In a classifier's own features, cohorts were compared on test photographs alone."


def why_methods(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    rows = data.table("explanations").dropna(subset="difference")
    measures, causes = set(rows["measure"]), set(rows["cause"])
    compared = _done(
        ("the cohorts' scores within each label", "drift" in measures),
        ("the distance between the mean cup-to-disc ratios with and without glaucoma", "ratio_distance" in measures),
        ("the quality of their crops", bool(causes & MEASURES.keys())),
        ("their shares of photographs with no disc found", "discs_lost" in measures),
        ("how well colour statistics alone predict the label in each", Cause.COLOUR_SHORTCUT in causes),
    )
    if compared:
        yield f"To explain a gap, we compared {all_of(compared)}."
    tested = data.table("causes").dropna(subset="p_holm")
    if tested[tested["cause"] != Cause.RANKING].duplicated(["model", "own_cohort", "other_cohort"]).any():
        yield "The possible causes of one gap were Holm-adjusted together."
    if "local_threshold" in measures:
        yield "The cost of a shift in the scores was the balanced accuracy that a threshold from that cohort won back."
    matchings = _done(
        ("equal quality", any(name.startswith("matched_") for name in measures - {AT_EQUAL_RATIO})),
        ("equal cup-to-disc ratio, counted from the cohort's normal mean", AT_EQUAL_RATIO in measures),
    )
    if matchings:
        yield f"The gap was also taken at {' and at '.join(matchings)}, by overlap weights within each label."
    if PART in measures:
        yield (
            "The part of a gap that goes with case mix or with quality is what it lost by matching on that, averaged "
            "over both orders where both could be matched, with a delta-method interval by patient."
        )
    if data.table("cup_sensitivity")["value"].count():
        yield "Sensitivity was also taken in thirds of each cohort's glaucoma photographs by their cup-to-disc ratio."
    alterations = _done(
        ("blanked out the disc", Cause.SHORTCUT in causes),
        ("hid everything but the disc", "disc_alone" in measures),
        ("altered those of the training cohort to match the other's quality", "made_alike" in measures),
    )
    if alterations:
        yield (
            f"On at most {settings['why']['most_photographs']:,} test photographs of each cohort, drawn at random by "
            f"patient, we {all_of(alterations)}, and scored them again."
        )
    if "disc_alone" in measures:
        yield (
            "A shortcut was said to harm a model only if hiding it raised the AUROC on the other cohort by at least "
            f"{LEAST_HARM}, with a paired 95% interval above zero."
        )
    if "calls_changed" in measures:
        yield "Held-out photographs with masks were scored twice, cropped by the given disc and by the predicted one."


def _tested(differences: pd.DataFrame) -> pd.DataFrame:
    return differences.dropna(subset="p_value")


def _done(*steps: tuple[str, bool]) -> list[str]:
    return [words for words, was_done in steps if was_done]
