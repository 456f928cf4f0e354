"""Every metric again, by source and by each attribute."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations, Sample
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Kind
from pipeline.stats.bands import MISSING, levels_of, named_bands, with_oldest_grouped
from pipeline.stats.estimate import Estimate, count
from pipeline.store.tables import Tables, warnings


def subgroup_levels(observed: Observations) -> tuple[dict[str, pd.Categorical], Tables]:
    """Each attribute's level for every row of `images`, and the same as a table."""
    images = observed.frame("images").set_index("image_id")
    columns = {"source": images["source"]} | {
        name: images[name] for name in ("eye", "view") if images[name].nunique() > 1
    }
    for name, rows in observed.frame("attributes").groupby("attribute", sort=False):
        columns[name] = rows.set_index("image_id")["value"].reindex(images.index)
    bands = observed.screening.bands
    levels = {
        name: named_bands(column, bands[name])
        if name in bands
        else levels_of(with_oldest_grouped(name, column), as_text=name == "source")
        for name, column in columns.items()
    }
    kept = {name: found for name, found in levels.items() if found is not None}
    rows = (
        {"image_id": key, "attribute": name, "level": names[rank], "rank": rank}
        for name, found in kept.items()
        for names in [found.categories.tolist()]
        for key, rank in zip(images.index.tolist(), found.codes.tolist(), strict=True)
        if rank >= 0
    )
    notes = (
        f"No subgroups by {name}: nearly every photograph has a value of its own."
        for name in levels
        if name not in kept
    )
    return kept, Tables(levels=rows, missing_values=_missing_values(observed, kept)) + warnings(
        *notes, kind=Kind.NO_SUBGROUPS
    )


def _missing_values(observed: Observations, levels: Mapping[str, pd.Categorical]) -> Iterator[Row]:
    """An export cannot count these, since there a withheld level looks missing too."""
    for cohort, rows in observed.photographs(CLASSIFICATION, unlabelled=True).groupby("cohort")["image_row"]:
        for attribute, level_of_image in levels.items():
            missing = int((level_of_image.codes[rows] < 0).sum())
            yield {"cohort": cohort, "attribute": attribute, "n_missing": missing, "n_images": len(rows)}


def subgroup_rows(
    sample: Sample,
    levels: Mapping[str, pd.Categorical],
    whole: dict[str, Estimate],
    metrics: Callable[[Sample], dict[str, Estimate]],
) -> Iterator[Row]:
    for attribute, level_of_image in levels.items():
        codes = level_of_image.codes[sample.columns["image_row"]]
        if (codes < 0).all():
            continue  # Another cohort's attribute.
        for code in sorted(np.unique(codes), key=lambda code: (code < 0, code)):
            part = sample.where(codes == code)
            level = MISSING if code < 0 else level_of_image.categories[code]
            place = {
                "attribute": attribute,
                "level": level,
                "level_images": len(part),
                "level_patients": count(part.patients),
            }
            for name, estimate in (whole if len(part) == len(sample) else metrics(part)).items():
                yield place | {"metric": name} | estimate.row()
