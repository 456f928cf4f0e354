"""`export --only model`: a run's classifiers as ONNX files with their model files, for another hospital to validate."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pipeline.config.model_file import as_toml
from pipeline.config.settings import CropSettings, Settings
from pipeline.core.arrays import Row
from pipeline.core.problems import InputError, Notice, Problem, one_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, Framing, Rule
from pipeline.learning.exporting import write_onnx
from pipeline.learning.heads import Head
from pipeline.learning.weights import classifier_weights, head_of
from pipeline.remedies import Blend
from pipeline.store.reader import Run
from pipeline.study.earlier_run import training_crops

SEGMENTER = "segmenter.safetensors"
FIRST_FOLD_ONLY = (
    "The run was cross-validated, and only the first fold's model is exported. It trained on most patients of its "
    "cohorts, so validating it on them would be too optimistic."
)


def exportable(run: Run, names: Sequence[str]) -> list[Row]:
    """The classifiers that are named, or else all classifiers without a remedy."""
    trained = {row["model"]: row for row in run.rows("models", task=CLASSIFICATION) if row["weights"]}
    if not trained or not all((run.folder / row["weights"]).is_file() for row in trained.values()):
        fix = "Name results that `fundusgap run` wrote, with their weights folder"
        raise InputError(Problem("--only model", "this run holds no classifier's weights", fix))
    for name in names:
        if name not in trained:
            raise InputError(
                Problem("--model", f"the run trained no classifier {name!r}", f"Name {one_of(list(trained))}")
            )
        if any(blend.cup_slope for blend in _blends(trained[name])):
            raise InputError(
                Problem(
                    "--model", f"{name} also needs the cup segmenter, so it cannot be one ONNX file", "Name another"
                )
            )
    return [row for name, row in trained.items() if (name in names if names else not row["parent"])]


def export_models(run: Run, models: Sequence[Row], folder: Path, progress: Progress) -> None:
    folder.mkdir(parents=True)
    notes = [FIRST_FOLD_ONLY] if run.description.folds else []
    progress.warn(map(Notice, notes))
    crop, stems = Settings.model_validate_json(run.description.settings_json).crop, set[str]()
    crops = training_crops(run)
    if cropper := run.description.cropper:
        shutil.copyfile(
            run.folder / run.table("models", task=SEGMENTATION, model=cropper)["weights"].item(), folder / SEGMENTER
        )
    with progress.task("Writing models as ONNX", len(models)) as tick:
        for number, row in enumerate(models):
            stem = re.sub(r"[^A-Za-z0-9]+", "_", row["model"]).strip("_")[:80] or "model"
            stem += f"_{number + 1}" if stem.casefold() in stems else ""
            stems.add(stem.casefold())
            weights = classifier_weights(run.folder / row["weights"])
            head = head_of(weights)
            for blend in _blends(row):
                head = Head(blend.slope * head.weights, blend.slope * head.intercept + blend.intercept)
            write_onnx(weights, head, folder / f"{stem}.onnx")
            enhance = [name for name in ("even_colour", "clahe") if getattr(weights.recipe, name)]
            learnt_from = crops.loc[crops["cohort"].isin(row["trained_on"]), "framing"]
            keys = {"name": row["model"].replace("+", " with ")[:60], "file": f"{stem}.onnx"} | _framing(
                run, crop, learnt_from
            )
            keys |= {
                "size": weights.recipe.size,
                "resize": "pad",
                "interpolation": "opencv area",
                "enhance": enhance or None,
            }
            keys |= {"output": "logits", "output_name": "logit", "synthetic": run.synthetic or None}
            keys["threshold"] = _threshold(run, row)
            lines = [
                f"# From fundusgap, run {run.description.run}. A research tool, not a diagnostic device.",
                "# It takes RGB values from 0 to 1. Its threshold was chosen on its own validation photographs.",
                *(f"# {note}" for note in notes),
                *(f"{key} = {as_toml(value)}" for key, value in keys.items() if value is not None),
            ]
            (folder / f"{stem}.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
            tick()


def _framing(run: Run, crop: CropSettings, learnt_from: pd.Series) -> dict[str, Any]:
    """As most of a model's own training photographs were."""
    if (learnt_from == Framing.WHOLE).mean() > 0.5:
        return {"view": "field"}
    margin = {"margin": crop.margin} if crop.margin_px is None else {"margin_px": crop.margin_px}
    return {"view": "crop", **margin, "segmenter": SEGMENTER if run.description.cropper else None}


def _threshold(run: Run, model: Row) -> float | None:
    """The file has no map to the parent's quantiles, so the threshold is mapped back, and refers the same eyes."""
    threshold: float | None = run.rows("thresholds", model=model["model"], rule=Rule.VALIDATION)[0]["threshold"]
    for blend in _blends(model)[-1:]:
        if blend.quantiles and threshold is not None:
            inverse = Blend(quantiles=(blend.quantiles[1], blend.quantiles[0]))
            threshold = float(expit(inverse(logit(np.array([threshold])), np.array([np.nan]))[0]))
    return threshold


def _blends(model: Row) -> list[Blend]:
    return [Blend(**blend) for blend in json.loads(model["blends"] or "[]")]
