"""A methods paragraph for a paper, filled in from the run."""

import json
from collections.abc import Iterator
from typing import Any

from dashboard.views.cohorts import sample_of, why_left_out
from dashboard.views.folds import fold_count, fold_methods
from dashboard.views.remedies import remedy_methods
from dashboard.views.run_data import RunData
from dashboard.views.screening_methods import screening_methods
from dashboard.views.supplied import methods_sentences
from pipeline.analysis.why.evidence import BLANKED
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    SAMPLED,
    SEGMENTATION,
    TASKS,
    TEST,
    TRAIN,
    VALIDATION,
    Disc,
    DiscOrigin,
    Reference,
    was_not_drawn,
)
from pipeline.core.wording import SYNTHETIC, number
from pipeline.stats.clusters import PAIRED_BY_PATIENT

_MAPS = {
    "Grad-CAM": "Grad-CAM maps were taken at the last spatial layer for the likelier class",
    "occlusion": "Occlusion maps were made on a sample, by covering each of 7 × 7 tiles in turn",
    "class activation": "Class activation maps were taken of the frozen backbone's patches for the likelier class",
}


def methods_paragraph(data: RunData) -> str:
    settings = json.loads(data.run.meta["settings"])
    parts = (
        _data(data),
        _models(data, settings),
        fold_methods(data),
        _statistics(data),
        screening_methods(data),
        _attention_and_shift(data, settings),
        _why(data, settings),
        remedy_methods(data),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _data(data: RunData) -> Iterator[str]:
    meta, images = data.run.meta, data.images.loc[data.table("splits")["image_id"].unique()]
    if data.run.synthetic:
        yield SYNTHETIC
    yield (
        f"We analysed {counted(len(images), 'fundus photograph')} in {counted(len(data.cohorts), 'cohort')} "
        f"({some_of(data.cohorts, 8)}) with fundusgap {json.loads(meta['versions'])['fundusgap']} (run {meta['run']})."
    )
    classified = data.images.loc[data.members(CLASSIFICATION)["image_id"].unique()]
    if unlabelled := int(classified["label"].isna().sum()):
        yield f"Photographs without a label ({unlabelled:,}) were scored, but entered no measure of accuracy."
    if nameless := int((~images["has_patient_id"]).sum()):
        yield f"Photographs without a patient id ({nameless:,}) were each treated as one patient."
    for (task, reason), count in data.table("left_out").groupby(["task", "reason"])["image_id"].nunique().items():
        if was_not_drawn(reason):
            yield (
                f"For {task}, each cohort that trained a model was cut down to a random sample of "
                f"{sample_of(data, task)}, drawn by patient, which left out {counted(count, 'photograph')}."
            )
        else:
            yield f"We left {counted(count, 'photograph')} with {why_left_out(data, task, reason)} out of {task}."
    if meta["profile"] == "evaluate":
        yield "The scores and splits were supplied; no model was trained by fundusgap."
    elif meta["profile"] == "validate":
        yield "Every photograph was a test photograph; no model was trained by fundusgap."
    else:
        yield (
            "Data were split by patient, stratified by label and source where no split was given "
            f"(seed {meta['seed']}); copies of a photograph "
            f"({counted(data.table('copies')['copy_set'].nunique(), 'set')}) were kept in one split."
        )
    for task in TASKS:
        if task == CLASSIFICATION and fold_count(data):
            yield f"For {task} we used {counted(data.members(task)['image_id'].nunique(), 'photograph')}."
        elif sizes := data.members(task).drop_duplicates("image_id")["split"].value_counts().to_dict():
            names = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}
            *first, last = (f"{sizes[split]:,} {name}" for split, name in names.items() if split in sizes)
            yield f"For {task} we used {', '.join(first)}{' and ' * bool(first)}{last} photographs."


def _models(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    if not settings:
        return
    meta = data.run.meta
    yield from methods_sentences(data)
    if meta["profile"] == "validate":
        yield from _disc_checks(data)
        yield from [f"Shift was measured in the features of {meta['weights']}."] * (meta["weights"] != "none")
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
            stop = f", stopping after {recipe['patience']:,} without a better one" * bool(recipe["patience"])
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
            drawn = f", drawn at random over {', '.join(recipe['search']).replace('_', ' ')}" * bool(recipe["search"])
            halved = " and pruned by successive halving" * recipe["pruning"]
            yield f"Each was the best on validation of {recipe['trials']} trials{drawn}{halved}."

    yield f"Networks started from the weights {meta['weights']}."
    for key in (key for key in meta if key.startswith("weights_of_")):
        yield f"The remedy {key.removeprefix('weights_of_')} started from {meta[key]}."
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
        yield (
            f"For classification, {framing.get('disc', 0):,} photographs were cropped to the disc "
            f"with a margin of {margin}, {framing.get('as given', 0):,} arrived cropped, "
            f"and {framing.get('whole', 0):,} were used whole for want of a disc."
        )
        if "cropper" in meta and (crops["disc_origin"] != DiscOrigin.GIVEN).any():
            yield (
                f"Where no mask was given, the disc was model-labelled by the segmenter that was best on validation "
                f"({meta['cropper']}, IoU {number(float(meta['cropper_validation_iou']))})."
            )
        yield from _disc_checks(data)
        if frozen:
            size = settings[CLASSIFICATION]["size"]
            yield (
                f"The glaucoma classifiers ({names(CLASSIFICATION)}) were ridge-penalised logistic regressions, "
                f"with balanced labels, on the features of one frozen backbone at {size} × {size} px, "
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
        if f"scored_{cohort}_on" in meta:
            yield f"The cohort {cohort} was added afterwards, wholly as a test set and without retraining."


def _disc_checks(data: RunData) -> Iterator[str]:
    checks = data.disc_checks().reindex(data.members(CLASSIFICATION)["image_id"].unique()).dropna(subset="disc")
    if "finder" in data.run.meta and (checks["disc"] != Disc.GIVEN).any():
        yield "Discs that had no mask or segmenter were model-labelled by fundusgap's built-in disc finder."
    if len(checks):
        yield (
            f"The disc was doubtful on {(checks['disc'] == Disc.DOUBTFUL).sum():,} photographs, and fixed rules on the "
            f"disc's brightness and vessel contrast judged {checks['reason'].count():,} ungradable."
        )


def _statistics(data: RunData) -> Iterator[str]:
    yield "All 95% confidence intervals treat the patient as the unit."
    if data.models(SEGMENTATION):
        yield "Overlap was measured per photograph at the mask's resolution."
        yield "Its means have jackknife t intervals, adjusted for skew."
    if data.models(CLASSIFICATION):
        yield (
            "The variance of the AUROC is DeLong's in Obuchowski's clustered form, with a score interval "
            "after Newcombe; proportions have Wilson intervals at the effective sample size."
        )
        if len(data.table("metrics_in_use").dropna(subset="threshold")):
            yield "A score at or above a model's threshold classified a photograph as glaucoma, in every analysis."
    if len(data.table("comparisons")):
        yield (
            "Models were compared on the same photographs with paired tests clustered by patient, "
            "Holm-adjusted over all pairs of models and all cohorts within a task and metric."
        )
    if len(data.table("gaps")):
        yield (
            "The interval of a gap between cohorts joins the two cohorts' intervals (MOVER), "
            "and its p-value was Holm-adjusted over all gaps within a task and metric."
        )
    if len(data.table("threshold_gaps")):
        yield (
            "Gaps in sensitivity and specificity were taken by patient, with ungradable photographs referred, at each "
            "model's threshold in use, and Holm-adjusted together."
        )
    if data.table("gaps")["method"].str.contains(PAIRED_BY_PATIENT).any():
        yield "Where two cohorts shared patients, the gap's interval allowed for the correlation of the two estimates."
    if len(readers := data.table("reader_metrics")):
        yield "Readers were scored on the test photographs that they found gradable, and the models on the same ones."
        if len(data.table("reader_comparisons")):
            yield (
                "Their differences were Holm-adjusted over all models and readers "
                "within a cohort, reference standard, threshold and metric."
            )
            yield "Whether a model did better or worse than a reader was judged by balanced accuracy."
        if (readers["reference"] == Reference.OTHER_READERS).any():
            yield (
                "Where their majority was the label, each reader and model was also scored against "
                "the other readers' majority."
            )


def _attention_and_shift(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    for method in dict.fromkeys(map(data.map_method, data.table("attention")["model"])):
        yield f"{_MAPS[method]}, and enlarged bilinearly. Their share on the disc was set beside chance."
    if len(distances := data.table("shift")):
        yield (
            "Shift was measured as the 1-Wasserstein distance between pooled features, and in a t-SNE "
            f"plane scaled to unit total variance, each against {settings['shift']['permutations']} "
            "permutations of patients, with unadjusted p-values."
        )
        if distances["method"].str.contains(SAMPLED).any():
            most = settings["shift"]["most_photographs"]
            yield f"A group of more than {most:,} photographs was first sampled down to that, by patient."
        if data.table("spaces")["model"].notna().any():
            yield "In a classifier's own features, cohorts were compared on test photographs alone."


def _why(data: RunData, settings: dict[str, Any]) -> Iterator[str]:
    if len(data.table("causes")) and len(data.table("quality")):
        yield (
            "To explain a gap, we compared the cohorts' scores, crop quality and lost discs, and matched on quality by "
            "overlap weights; the possible causes of one gap were Holm-adjusted together."
        )
    tried = set(data.run.table("probes", ["probe"])["probe"]) if len(data.table("causes")) else set()
    changes = ["blanked out the disc"] * (BLANKED in tried)
    changes += ["altered those of the training cohort to match the other's quality"] * any(
        " of " in each for each in tried
    )
    if changes:
        yield (
            f"On at most {settings['why']['most_photographs']:,} test photographs of each cohort, drawn at random by "
            f"patient, we {' and '.join(changes)}, and scored them again."
        )
    if "cup_masks" in data.run.meta:
        yield (
            f"Vertical cup-to-disc ratios were model-labelled by a segmenter trained on {data.run.meta['cup_masks']} "
            "cup masks, and are reported only for patients that it did not train on."
        )
