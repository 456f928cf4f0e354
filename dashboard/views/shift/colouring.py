"""What a t-SNE map can be coloured by."""

import numpy as np
import pandas as pd

from dashboard.views.colours import COLOURS, GREY, palette
from dashboard.views.names import model_label
from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, NORMAL
from pipeline.stats.bands import MISSING

ERROR, ATTRIBUTE = "error:", "attribute:"
_FIXED = {
    GLAUCOMA: COLOURS[4],
    NORMAL: COLOURS[5],
    "wrong": COLOURS[4],
    "right": COLOURS[5],
    MISSING: GREY,
    "not scored": GREY,
}


def colourings(data: RunData, task: str) -> list[str]:
    errors = [ERROR + model for model in data.models(task) if data.threshold_in_use(model)]
    of_classifiers = ["label", *errors] if task == CLASSIFICATION else []
    sliced = [name for name in data.sliced_by() if name != "source"]
    return ["cohort", "source", *of_classifiers, *(ATTRIBUTE + name for name in sliced)]


def colouring_name(data: RunData, colouring: str) -> str:
    if colouring.startswith(ERROR):
        return f"errors: {model_label(data, colouring.removeprefix(ERROR))}"
    return colouring.removeprefix(ATTRIBUTE)


def colouring_line(data: RunData, colouring: str) -> str:
    if not colouring.startswith(ERROR):
        return ""
    return f"Right and wrong are at the threshold of {data.threshold_in_use(colouring.removeprefix(ERROR))}."


def splits_of(data: RunData, space: str) -> pd.Series:
    """The split of each of the space's points. With folds every photograph is tested, so it is the first fold's."""

    def make() -> pd.Series:
        task = data.table("spaces", space=space)["task"].iloc[0]
        splits = data.run.stored_models_splits().loc[lambda rows: rows["task"] == task]
        return data.points(space)[["cohort", "image_id"]].merge(splits, how="left")["split"]

    return data.keep(("splits of points", space), make)


def coloured(data: RunData, space: str, colouring: str, split: str = "all") -> tuple[pd.DataFrame, dict[str, str]]:
    """The space's points with a `level`, which those of other splits lack, and each level's colour."""
    points, splits = data.points(space), splits_of(data, space)
    model = colouring.removeprefix(ERROR)
    if colouring.startswith(ERROR) and (threshold := data.threshold_in_use(model)):
        scores = data.table("predictions", model=model).set_index("image_id")["score"]
        score = points["image_id"].map(scores)
        right = (score >= threshold.value) == points["glaucoma"]
        level = pd.Series(
            np.where(score.isna() | points["label"].isna(), "not scored", np.where(right, "right", "wrong"))
        )
        colours = {name: _FIXED[name] for name in ("not scored", "right", "wrong")}
    elif colouring in ("cohort", "label"):
        level = points[colouring].fillna(MISSING)
        colours = (
            {name: data.colours[name] for name in data.cohorts}
            if colouring == "cohort"
            else {name: _FIXED[name] for name in (NORMAL, GLAUCOMA, MISSING)}
        )
    else:
        levels = data.levels(colouring.removeprefix(ATTRIBUTE))
        level = points["image_id"].map(levels).astype(object)
        names = list(levels.cat.categories)
        # A source is often named after its cohort, and then keeps that cohort's colour.
        known = palette([*data.cohorts, *names] if set(names) & set(data.cohorts) else names)
        colours = {name: known[name] for name in names} | {MISSING: GREY}
    return points.assign(split=splits, level=level if split == "all" else level.where(splits == split)), colours
