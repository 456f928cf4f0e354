"""A published run, read back so that a cohort can be added to it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.analysis.shift import Features
from pipeline.analysis.why.evidence import PREDICTED_DISC, TRUE_DISC
from pipeline.core.vocabulary import CLASSIFICATION, CUPS, SEGMENTATION, TEST
from pipeline.learning.models import CupSegmenter, DiscSegmenter, Runtime, TrainedClassifier
from pipeline.learning.predictor import Predictor
from pipeline.remedies import Blend
from pipeline.remedies.model import RemediedClassifier
from pipeline.steps.crops import Crop
from pipeline.steps.segmentation import Cropper
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run
from pipeline.store.schema import CUP_WEIGHTS, UNTUNED_WEIGHTS
from pipeline.store.tables import Tables

# Tables that are copied as they are, and those that the statistics read. All others are computed anew.
COPIED = ("pictures", "crops", "left_out", "trials", "training_curves", "crop_checks", "remedies", "label_draws")
READ = (
    *("warnings", "cohorts", "images", "attributes", "splits", "copies", "readings", "models"),
    *("segmentations", "predictions", "cams", "seed_results", "quality", "cup_ratios", "thresholds"),
)


@dataclass(frozen=True)
class StoredModels:
    segmenters: dict[str, DiscSegmenter]
    classifiers: dict[str, Predictor]
    remedied: dict[str, Predictor]
    cropper: Cropper | None
    cups: CupSegmenter | None
    untuned: Path | None


def stored_models(run: Run, runtime: Runtime) -> StoredModels:
    about = run.meta
    cups = CupSegmenter(CUPS, run.folder / CUP_WEIGHTS, runtime) if "cup_masks" in about else None
    segmenters = {
        row["model"]: DiscSegmenter(row["model"], run.folder / row["weights"], runtime)
        for row in run.rows("models", task=SEGMENTATION)
    }
    classifiers: dict[str, Predictor] = {}
    remedied: dict[str, Predictor] = {}
    for row in run.rows("models", task=CLASSIFICATION):
        name, network = row["model"], TrainedClassifier(row["model"], run.folder / row["weights"], runtime)
        if row["parent"]:
            blends = tuple(Blend(**blend) for blend in json.loads(row["blends"] or "[]"))
            remedied[name] = RemediedClassifier(name, network, blends, cups)
        else:
            classifiers[name] = network
    ious = (float(about[key]) for key in ("cropper_validation_iou", "cropper_crop_iou"))
    cropper = Cropper(segmenters[about["cropper"]], *ious) if "cropper" in about else None
    untuned = run.folder / UNTUNED_WEIGHTS
    return StoredModels(segmenters, classifiers, remedied, cropper, cups, untuned if untuned.exists() else None)


def stored_tables(run: Run) -> Tables:
    about = (row for row in run.rows("meta") if row["key"] != "same_as")
    tables = Tables(meta=about, **{table: run.rows(table) for table in READ})
    unmeasured = [] if tables["quality"] else run.rows("crops")
    return tables + Tables(quality=(Crop.stored(row).quality(row["image_id"]) for row in unmeasured))


def stored_cropping_probes(run: Run) -> Tables:
    return Tables(probes=run.rows("probes", probe=[TRUE_DISC, PREDICTED_DISC]))


def stored_crops(run: Run, size: int) -> dict[str, Crop]:
    """Only those that were probed have their pixels."""
    crops = {row["image_id"]: Crop.stored(row) for row in run.rows("crops")}
    exact = {row["image_id"]: pixels_of(row["picture"]) for row in run.rows("probed_crops")}
    if not exact:  # A run that holds only the display JPEGs.
        exact = {
            key: crops[key].shown(size) for key in run.table("splits", task=CLASSIFICATION, split=TEST)["image_id"]
        }
    return crops | {key: replace(crops[key], pixels=pixels) for key, pixels in exact.items()}


def with_stored_features(run: Run, new: list[Features]) -> list[Features]:
    """Joined by space, since each t-SNE map must be one joint map."""
    added = {each.space["space"]: each for each in new}
    spaces = {name: each.space for name, each in added.items() if not each.space.get("model")}
    spaces |= {row["space"]: row for row in run.rows("spaces")}
    joined = []
    for name, space in spaces.items():
        rows = run.table("embeddings", ["image_id", "vector"], space=name)
        vectors = {
            key: np.asarray(vector, np.float32) for key, vector in zip(rows["image_id"], rows["vector"], strict=True)
        }
        joined.append(Features(space, {**vectors, **(added[name].vectors if name in added else {})}))
    return joined
