"""A published run, read back so that a cohort can be added to it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.analysis.shift import Features
from pipeline.analysis.why.evidence import PREDICTED_DISC, TRUE_DISC
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE
from pipeline.learning.finder import FINDER_FILE, built_in_finder
from pipeline.learning.models import DiscSegmenter, Runtime, TrainedClassifier
from pipeline.learning.predictor import Predictor
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.learning.weights import classifier_weights
from pipeline.remedies import Blend
from pipeline.remedies.model import RemediedClassifier
from pipeline.steps.crops import Crop
from pipeline.steps.cups import CupMeasurer, StudyTrainedCups, built_in_cups
from pipeline.steps.records import CUP_SEGMENTER_WEIGHTS, FINDER_WEIGHTS, SEGMENTER_WEIGHTS
from pipeline.steps.segmentation import Cropper
from pipeline.store.blobs import pixels_of
from pipeline.store.observations import stored_settings
from pipeline.store.reader import Run
from pipeline.store.schema import CUP_WEIGHTS, READ_BY_SCORE, UNTUNED_WEIGHTS
from pipeline.store.tables import Tables
from pipeline.study.earlier_run import crops_by_finder


@dataclass(frozen=True)
class StoredModels:
    segmenters: dict[str, DiscSegmenter]
    classifiers: dict[str, Predictor]
    remedied: dict[str, Predictor]
    cropper: Cropper | None
    cups: CupMeasurer
    untuned: Path | None
    supplied: Sequence[SuppliedModel] = ()


def stored_models(run: Run, runtime: Runtime, only: Collection[str] = (), by_finder: bool = False) -> StoredModels:
    """`only` names the models that are wanted, if not all are."""
    description, rows = run.description, [row for row in run.rows("models") if row["weights"]]
    segmenters = {
        row["model"]: DiscSegmenter(row["model"], run.folder / row["weights"], runtime)
        for row in rows
        if row["task"] == SEGMENTATION
    }
    classifiers: dict[str, Predictor] = {}
    remedied: dict[str, Predictor] = {}
    for row in (row for row in rows if row["task"] == CLASSIFICATION and row["model"] in (only or [row["model"]])):
        name = row["model"]
        network = TrainedClassifier(name, classifier_weights(run.folder / row["weights"]), runtime, mapped=True)
        if row["parent"]:
            blends = tuple(Blend(**blend) for blend in json.loads(row["blends"] or "[]"))
            remedied[name] = RemediedClassifier(name, network, blends)
        else:
            classifiers[name] = network
    cropper, finder = None, _copy_in(run, FINDER_WEIGHTS, FINDER_FILE)
    if by_finder or crops_by_finder(run):
        cropper = Cropper(built_in_finder(runtime, finder))
    elif description.cropper:
        ious = description.cropper_validation_iou, description.cropper_crop_iou
        cropper = Cropper(segmenters[description.cropper], *ious)
    elif description.segmenter:
        cropper = Cropper(DiscSegmenter(description.segmenter, run.folder / SEGMENTER_WEIGHTS, runtime))
    cups: CupMeasurer = (
        StudyTrainedCups("the run's cup segmenter", run.folder / CUP_WEIGHTS, runtime)
        if description.cup_masks
        else built_in_cups(runtime.compute, _copy_in(run, CUP_SEGMENTER_WEIGHTS, CUP_SEGMENTER_FILE), finder)
    )
    wanted = {name: model for name, model in segmenters.items() if name in (only or [name])}
    untuned = run.folder / UNTUNED_WEIGHTS
    return StoredModels(wanted, classifiers, remedied, cropper, cups, untuned if untuned.exists() else None)


def _copy_in(run: Run, name: str, packaged: Path) -> Path:
    """The run's copy of a built-in network, or the package's file if the run never used that network."""
    return run.folder / name if (run.folder / name).exists() else packaged


def stored_tables(run: Run) -> Tables:
    tables = stored_settings(run) + Tables(**{table: run.rows(table) for table in READ_BY_SCORE})
    unmeasured = [] if tables["quality"] else run.rows("crops")
    return tables + Tables(quality=(Crop.stored(row).quality(row["image_id"]) for row in unmeasured))


def stored_probes(run: Run) -> Tables:
    """A run's probes, with the gaps that they were for. A run that kept no exact crops has its other
    probes made again.
    """
    if run.table("probed_crops", ["image_id"]).empty:
        return Tables(probes=run.rows("probes", probe=[TRUE_DISC, PREDICTED_DISC]))
    return Tables(probes=run.rows("probes"), causes=run.rows("causes"))


def stored_crops(run: Run, size: int) -> dict[str, Crop]:
    """A run's crops. Only the crops that were probed have their pixels."""
    crops = {row["image_id"]: Crop.stored(row) for row in run.rows("crops")}
    exact = {row["image_id"]: pixels_of(row["picture"]) for row in run.rows("probed_crops")}
    if not exact:  # A run that holds only the display JPEGs.
        exact = {
            key: crops[key].shown(size) for key in run.table("splits", task=CLASSIFICATION, split=TEST)["image_id"]
        }
    return crops | {key: replace(crops[key], pixels=pixels) for key, pixels in exact.items()}


def with_stored_features(run: Run, new: list[Features]) -> tuple[list[Features], Tables]:
    """Joined by space, since each t-SNE map must be one joint map; and the rows of the spaces that gain nothing."""
    stored = {row["space"]: row for row in run.rows("spaces")}
    joined = []
    for features in (
        candidate
        for candidate in new
        if candidate.vectors and (candidate.space["space"] in stored or not candidate.space.get("model"))
    ):
        rows = run.table("embeddings", ["image_id", "vector"], space=features.space["space"])
        vectors = dict(zip(rows["image_id"], (np.asarray(row, np.float32) for row in rows["vector"]), strict=True))
        joined.append(Features(stored.pop(features.space["space"], features.space), {**vectors, **features.vectors}))
    tables = "spaces", "embeddings", "spread", "neighbours", "shift"
    return joined, Tables(**{table: run.rows(table, space=list(stored)) for table in tables})
