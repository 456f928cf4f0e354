"""The methods in full, under headings, filled in from the run."""

from collections.abc import Iterator
from typing import Any

from dashboard.export.analysis_methods import attention_methods, shift_methods, statistics_methods, why_methods
from dashboard.export.part import Paragraph
from dashboard.export.short_methods import short_methods, under_headings, what_was_analysed, without_patient_id
from dashboard.views.folds import fold_count, fold_methods
from dashboard.views.names import all_of
from dashboard.views.overview.cohorts import sample_of, why_left_out
from dashboard.views.remedies import remedy_methods
from dashboard.views.run_data import RunData
from dashboard.views.screening.methods import screening_methods
from dashboard.views.screening.sampling import sampling_methods
from dashboard.views.sites.sentences import site_methods
from dashboard.views.supplied import methods_sentences
from pipeline.core.problems import counted
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    SEGMENTATION,
    TASKS,
    TEST,
    TRAIN,
    VALIDATION,
    Disc,
    DiscOrigin,
    Framing,
    was_not_drawn,
)
from pipeline.core.wording import number

SUPPLEMENTARY = "Supplementary methods"
DATA, MODELS, FOLDS, STATISTICS = "Data", "Models", "Cross-validation and whole cohorts", "Statistics"


def methods_text(data: RunData) -> str:
    """Those for the main text, and then those for the supplement."""
    short = (f"{heading}. {text}" for heading, text in short_methods(data))
    full = (f"{heading}\n{text}" for heading, text in full_methods(data))
    return "\n\n".join(["METHODS", *short, SUPPLEMENTARY.upper(), *full]) + "\n"


def full_methods(data: RunData) -> list[Paragraph]:
    if data.combined:
        return under_headings({"Sites and meta-analysis": site_methods(data)})
    settings = data.run.description.settings
    return under_headings(
        {
            DATA: _data(data),
            MODELS: _models(data, settings),
            FOLDS: fold_methods(data),
            "Sampling and grading": sampling_methods(data),
            STATISTICS: statistics_methods(data),
            "Screening": screening_methods(data),
            "Meta-analysis": site_methods(data),
            "Attention": attention_methods(data),
            "Shift between cohorts": shift_methods(data, settings),
            "Causes of a gap": why_methods(data, settings),
            "Remedies": remedy_methods(data),
        }
    )


def _data(data: RunData) -> Iterator[str]:
    description = data.run.description
    yield from what_was_analysed(data, 8)
    classified = data.images.loc[data.members(CLASSIFICATION)["image_id"].unique()]
    if unlabelled := int(classified["label"].isna().sum()):
        role = "but entered no measure of accuracy"
        if any(phases.weighted for phases in data.phases.values()):
            role = "and in a sampled cohort were represented by the graded ones"
        yield f"Photographs without a label ({unlabelled:,}) were scored, {role}."
    yield from without_patient_id(data)
    for (task, reason), count in data.table("left_out").groupby(["task", "reason"])["image_id"].nunique().items():
        if was_not_drawn(reason):
            yield (
                f"For {task}, each cohort that trained a model was cut down to a random sample of "
                f"{sample_of(data, task)}, drawn by patient, which left out {counted(count, 'photograph')}."
            )
        else:
            yield f"We left {counted(count, 'photograph')} with {why_left_out(data, task, reason)} out of {task}."
    if seen := data.table("seen_in_training")["image_id"].nunique():
        yield f"Patients whom a model learnt from were left out of its results ({counted(seen, 'photograph')})."
    if description.from_scores:
        divided = (data.members(CLASSIFICATION)["split"] != TEST).any()
        yield f"The scores{' and splits' if divided else ''} were supplied; no model was trained by fundusgap."
    elif description.validated:
        yield "Every photograph was a test photograph; no model was trained by fundusgap."
    else:
        stratified = f"stratified by label and source where no split was given (seed {description.seed})"
        yield f"Data were split by patient, {stratified}."
        if copies := data.table("copies")["copy_set"].nunique():
            yield f"The copies of a photograph ({counted(copies, 'set')}) were kept in one split."
    for task in TASKS:
        if task == CLASSIFICATION and fold_count(data):
            yield f"For {task} we used {counted(data.members(task)['image_id'].nunique(), 'photograph')}."
        elif sizes := data.participants(task).drop_duplicates("image_id")["split"].value_counts().to_dict():
            names = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}
            *first, last = (f"{sizes[split]:,} {name}" for split, name in names.items() if split in sizes)
            yield f"For {task} we used {', '.join(first)}{' and ' if first else ''}{last} photographs."


def _models(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    if not settings:
        return
    description = data.run.description
    yield from methods_sentences(data)
    if description.validated:
        yield from _disc_checks(data)
        return

    def names(task: str) -> str:
        return ", ".join(model for model in data.models(task, remedied=False) if model not in data.supplied)

    def trained(task: str) -> str:
        recipe = settings[task]
        words = f"({names(task)}) at {recipe['size']} × {recipe['size']} px "
        searched = recipe.get("search", {})
        steps, batch, rate = (
            "a searched number of" if key in searched else f"{recipe[key]:,g}"
            for key in ("steps", "batch_size", "learning_rate")
        )
        rate = "a searched learning rate" if "learning_rate" in searched else f"learning rate {rate}"
        if published(task):
            stop = f", stopping after {recipe['patience']:,} without a better one" if recipe["patience"] else ""
            return words + (
                f"in batches of {batch} photographs with Adam ({rate}) for at most {recipe['epochs']:,} epochs, "
                f"keeping the epoch with the best validation accuracy{stop},"
            )
        return words + f"for {steps} steps of {batch} photographs with AdamW (one cycle, {rate} at its peak)"

    def published(task: str) -> bool:
        return bool(settings[task].get("procedure") == "published")

    def searched(task: str) -> Iterator[str]:
        recipe = settings[task]
        if recipe.get("trials", 1) > 1:
            drawn = (
                f", drawn at random over {', '.join(recipe['search']).replace('_', ' ')}" if recipe["search"] else ""
            )
            halved = " and pruned by successive halving" if recipe["pruning"] else ""
            yield f"Each was the best on validation of {recipe['trials']} trials{drawn}{halved}."

    yield f"Networks started from the weights {description.weights}."
    for remedy, weights in description.remedy_weights.items():
        yield f"The remedy {remedy} started from {weights}."
    frozen = settings[CLASSIFICATION].get("frozen")
    if data.models(SEGMENTATION):
        tuned = settings[SEGMENTATION].get("network") == "finder"
        what = "tuned copies of fundusgap's disc finder" if tuned else "trained DeepLabv3-ResNet50 disc segmenters"
        yield f"We {what} {trained(SEGMENTATION)} " + (
            "on binary cross-entropy; each outlines the disc on the whole photograph."
            if published(SEGMENTATION)
            else "on cross-entropy plus Dice loss; "
            "each locates the disc on the whole photograph and then outlines it on a zoomed window."
        )
        yield from searched(SEGMENTATION)
    if data.models(CLASSIFICATION):
        crop = settings["crop"]
        margin = f"{crop['margin']:g} disc radii" if crop["margin_px"] is None else f"{crop['margin_px']} px"
        crops = data.crops().loc[data.members(CLASSIFICATION)["image_id"].unique()]
        framing = crops["framing"].value_counts()
        framings = {
            Framing.DISC: f"cropped to the disc with a margin of {margin}",
            Framing.AS_GIVEN: "supplied as crops",
            Framing.WHOLE: "used whole for want of a disc",
        }
        counts = [f"{words} ({framing[kind]:,})" for kind, words in framings.items() if kind in framing]
        yield f"For classification, photographs were {all_of(counts)}."
        if description.cropper and (crops["disc_origin"] != DiscOrigin.GIVEN).any():
            yield (
                f"Where no mask was given, the disc was model-labelled by the segmenter that was best on validation "
                f"({description.cropper}, IoU {number(description.cropper_validation_iou)})."
            )
        yield from _disc_checks(data)
        if frozen:
            size = settings[CLASSIFICATION]["size"]
            yield (
                f"The glaucoma classifiers ({names(CLASSIFICATION)}) were ridge-penalised logistic regressions, "
                f"with balanced labels, on the features of one pretrained network at {size} × {size} px, "
                "calibrated on validation data."
            )
        else:
            batches = "on cross-entropy" if published(CLASSIFICATION) else "on label-balanced batches"
            yield f"We trained ResNet-50 glaucoma classifiers {trained(CLASSIFICATION)} {batches}."
            yield from searched(CLASSIFICATION)
    if len(data.table("seed_metrics")):
        yield (
            f"Each trained model's recipe ran with {settings['seeds']} seeds in all; unless stated, results are "
            "the first's."
        )
    for cohort in data.cohorts:
        if cohort in description.added_cohorts:
            yield f"The cohort {cohort} was added afterwards, wholly as a test set and without retraining."


def _disc_checks(data: RunData) -> Iterator[str]:
    checks = data.disc_checks().reindex(data.members(CLASSIFICATION)["image_id"].unique()).dropna(subset="gradable")
    if data.run.description.finder and (checks["disc"] != Disc.GIVEN).any():
        yield "Discs that had no mask or segmenter were model-labelled by fundusgap's built-in disc finder."
    if len(checks):
        yield (
            f"The disc was doubtful on {(checks['disc'] == Disc.DOUBTFUL).sum():,} photographs, and fixed rules on the "
            f"disc's brightness and vessel contrast judged {checks['reason'].count():,} ungradable."
        )
