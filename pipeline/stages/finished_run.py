"""A published run, taken up again so that a cohort can be added to it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.arrays import Floats
from pipeline.remedies import Blend
from pipeline.stages.crop import Crop
from pipeline.stages.cups import CUP_WEIGHTS
from pipeline.stages.embed import UNTUNED_WEIGHTS
from pipeline.stages.why.evidence import PREDICTED_DISC, TRUE_DISC
from pipeline.stages.workshop import Model, Workshop
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION, TEST

# Tables that are copied as they are, and those that the statistics read. All others are computed anew.
COPIED = ("pictures", "crops", "left_out", "trials", "training_curves", "crop_checks", "remedies", "label_draws")
READ = (
    *("meta", "warnings", "cohorts", "images", "attributes", "splits", "copies", "readings", "models"),
    *("segmentations", "predictions", "cams", "seed_results", "quality", "cup_ratios", "thresholds"),
)


@dataclass(frozen=True)
class Models:
    segmenters: dict[str, Model]
    classifiers: dict[str, Model]
    remedied: dict[str, Model]
    cropper: Model | None
    cups: Model | None

    @classmethod
    def of(cls, run: Run) -> Self:
        def models(task: str, remedied: bool) -> dict[str, Model]:
            return {
                row["model"]: Model(
                    row["model"],
                    run.folder / row["weights"],
                    row["trained_on"],
                    tuple(Blend(**blend) for blend in json.loads(row["blends"] or "[]")),
                )
                for row in run.rows("models", task=task)
                if bool(row["parent"]) == remedied
            }

        segmenters = models(SEGMENTATION, False)
        cups = Model("cups", run.folder / CUP_WEIGHTS, []) if "cup_masks" in run.meta else None
        cropper = segmenters.get(run.meta.get("cropper", ""))
        return cls(segmenters, models(CLASSIFICATION, False), models(CLASSIFICATION, True), cropper, cups)


def take_up(shop: Workshop, run: Run) -> dict[str, Crop]:
    """Returns its crops."""
    shop.draft.carry_over(run.folder, COPIED)
    for table in READ:
        shop.results.add(table, run.rows(table))
    shop.results.add("probes", run.rows("probes", probe=[TRUE_DISC, PREDICTED_DISC]))
    shop.results.rows["meta"] = [row for row in shop.results.rows["meta"] if row["key"] != "same_as"]
    crops = {row["image_id"]: Crop.stored(row) for row in run.rows("crops")}
    exact = {row["image_id"]: pixels_of(row["picture"]) for row in run.rows("probed_crops")}
    if not exact:  # A run that holds only the display JPEGs.
        tested = run.table("splits", task=CLASSIFICATION, split=TEST)["image_id"]
        exact = {key: crops[key].shown(shop.settings.classification.size) for key in tested}
    crops |= {key: replace(crops[key], pixels=pixels) for key, pixels in exact.items()}
    if not shop.results.rows["quality"]:  # A run from before quality was measured.
        shop.results.add("quality", (crop.quality(key) for key, crop in crops.items()))
    return crops


def stored_vectors(run: Run, space: str) -> Mapping[str, Floats]:
    rows = run.table("embeddings", ["image_id", "vector"], space=space)
    return {key: np.asarray(vector, np.float32) for key, vector in zip(rows["image_id"], rows["vector"], strict=True)}


def untuned_weights(shop: Workshop) -> Path | None:
    if (kept := shop.draft.folder / UNTUNED_WEIGHTS).exists():
        return kept
    shop.results.warn("The run holds no untuned weights, so shift is measured only in its classifiers' features.")
    return None
