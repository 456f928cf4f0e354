"""Methods for a paper's main text, in about 250 words at most. methods.py has them in full."""

from collections.abc import Iterable, Iterator, Mapping

from dashboard.export.part import Paragraph
from dashboard.views.folds import fold_count
from dashboard.views.names import all_of
from dashboard.views.run_data import RunData
from dashboard.views.screening.methods import threshold_methods
from dashboard.views.screening_data import screening_of
from dashboard.views.sites.sentences import what_was_combined
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, SEGMENTATION, TEST
from pipeline.core.wording import SYNTHETIC

MOST_NAMED = 4
# The tables that show an analysis to have run, and what it is called.
_FURTHER_ANALYSES = {
    "stress": "the stress test",
    "attention": "attention maps",
    "shift": "the shift between cohorts",
    "causes": "the causes of a gap",
    "remedies": "remedies",
    "meta_analysis": "the meta-analysis",
}


def short_methods(data: RunData) -> list[Paragraph]:
    if data.combined:
        sentences = {"Data": what_was_combined(data, MOST_NAMED), "Statistics": _meta_analysis(data)}
    else:
        sentences = {"Data": _data(data), "Models": _models(data), "Statistics": _statistics(data)}
    return under_headings(sentences)


def under_headings(sentences: Mapping[str, Iterable[str]]) -> list[Paragraph]:
    """A heading with no sentence is left out."""
    return [(heading, text) for heading, some in sentences.items() if (text := " ".join(some))]


def what_was_analysed(data: RunData, most_named: int) -> Iterator[str]:
    description, images = data.run.description, data.table("splits")["image_id"].nunique()
    if data.run.synthetic:
        yield SYNTHETIC
    yield (
        f"We analysed {counted(images, 'fundus photograph')} in {counted(len(data.cohorts), 'cohort')} "
        f"({some_of(data.cohorts, most_named)}) with fundusgap {description.versions['fundusgap']} "
        f"(run {description.run})."
    )


def without_patient_id(data: RunData) -> Iterator[str]:
    images = data.images.loc[data.table("splits")["image_id"].unique()]
    if nameless := int((~images["has_patient_id"]).sum()):
        yield f"Photographs without a patient id ({nameless:,}) were each treated as one patient."


def _data(data: RunData) -> Iterator[str]:
    yield from what_was_analysed(data, MOST_NAMED)
    yield from without_patient_id(data)
    if weighted := [cohort for cohort, phases in data.phases.items() if phases.weighted]:
        yield (
            f"Only a sample of {some_of(weighted, MOST_NAMED)} was graded, so estimates were weighted by the inverse "
            "of the probability of being graded."
        )
    if data.interim:
        yield "These results are interim, since grading was not finished."
    if data.table("reader_matched_metrics")["value"].count():
        graded = some_of(data.table("reader_metrics")["test_cohort"].unique(), MOST_NAMED)
        yield f"Readers graded test photographs of {graded}, and were compared with the models on the same ones."


def _models(data: RunData) -> Iterator[str]:
    description = data.run.description
    if description.from_scores:
        yield "The models were trained elsewhere, and their scores were supplied."
        return
    if data.supplied:
        were = "was" if len(data.supplied) == 1 else "were"
        names = some_of(data.supplied, MOST_NAMED)
        yield f"The {'model' if len(data.supplied) == 1 else 'models'} {names} {were} tested as supplied."
    if not description.validated:
        yield from _training(data)
    if data.table("baselines")["value"].count() or CUP_RATIO in data.all_models:
        role = "was tested" if CUP_RATIO in data.all_models else "served as a comparator"
        yield f"The vertical cup-to-disc ratio, measured by a segmenter (model-labelled), {role}."


def _training(data: RunData) -> Iterator[str]:
    settings = data.run.description.settings
    if data.models(CLASSIFICATION, remedied=False).keys() - set(data.supplied):
        if settings.get(CLASSIFICATION, {}).get("frozen"):
            yield "Each glaucoma classifier was a logistic regression on the features of a pretrained network."
        else:
            yield "We trained ResNet-50 networks to classify glaucoma."
    if data.models(SEGMENTATION):
        tuned = settings.get(SEGMENTATION, {}).get("network") == "finder"
        how = "copies of fundusgap's disc finder, tuned" if tuned else "DeepLabv3-ResNet50 networks, trained"
        yield f"The optic disc was segmented by {how} on disc masks."
    if folds := fold_count(data):
        yield f"Classifiers were cross-validated in {folds} folds by patient."
    elif (data.table("splits")["split"] != TEST).any():
        yield "Data were split by patient into training, validation and test sets."
    if len(data.table("gaps")):
        yield "A model's gap was its result on its training cohort minus that on another."


def _statistics(data: RunData) -> Iterator[str]:
    metrics = data.table("metrics").dropna(subset="value")
    measures = {
        "classifiers by the area under the ROC curve (AUROC)": (metrics["metric"] == "auroc").any(),
        "segmenters by the intersection over union (IoU)": (metrics["task"] == SEGMENTATION).any(),
    }
    if assessed := [words for words, was_measured in measures.items() if was_measured]:
        yield f"We assessed {', and '.join(assessed)}."
    if thresholds := list(threshold_methods(data, MOST_NAMED)):
        yield from thresholds
        yield from _screening(data)
    if metrics["ci_low"].count():
        unit = "the patient" if data.images["has_patient_id"].any() else "the photograph"
        yield f"All 95% confidence intervals treat {unit} as the unit."
    differences = {"cohorts": data.table("gaps"), "models": data.table("comparisons")}
    if tested := [between for between, rows in differences.items() if rows["p_holm"].count()]:
        yield f"Tests between {' and between '.join(tested)} were Holm-adjusted."
    further = [words for table, words in _FURTHER_ANALYSES.items() if len(data.table(table))]
    yield f"The supplement gives the details{', and describes ' + all_of(further) if further else ''}."


def _screening(data: RunData) -> Iterator[str]:
    screening = screening_of(data)
    if data.images["has_patient_id"].any():
        yield "For sensitivity and specificity in screening, a patient was referred if either eye was."
    if any(screened.ungradable.any() for screened in screening.screened.values()):
        yield "Ungradable photographs counted as referred."
    if len(screening.table("verdicts")):
        goal = "A goal, stated beforehand," if data.prespecified else "A goal"
        yield f"{goal} was met if its whole 95% interval lay above its bound."


def _meta_analysis(data: RunData) -> Iterator[str]:
    pooled = data.table("meta_analysis")
    if not (pooled["n_sites"] > 1).any():
        yield "No model had results from more than one site, so there was no meta-analysis."
    else:
        yield (
            "Each measure of accuracy was combined in a random-effects meta-analysis, with the variance between sites "
            "estimated by restricted maximum likelihood (REML), and intervals after Hartung and Knapp. Heterogeneity "
            "is given as I²."
        )
    if pooled["prediction_low"].count():
        yield "A 95% prediction interval gives the range of the true value at a new site."
    yield "The supplement gives the details."
