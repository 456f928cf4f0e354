"""Every metric again, by source and by each attribute."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from pipeline.stages.samples import Sample
from pipeline.stats.bands import MISSING, levels_of
from pipeline.stats.estimate import Estimate, count
from pipeline.store.results import Results, Row


def subgroup_levels(results: Results) -> dict[str, pd.Categorical]:
    """Each attribute's level for every row of `images`."""
    images = results.table("images").set_index("image_id")
    columns = {"source": images["source"]} | {
        name: images[name] for name in ("eye", "view") if images[name].nunique() > 1
    }
    for name, rows in results.table("attributes").groupby("attribute", sort=False):
        columns[name] = rows.set_index("image_id")["value"].reindex(images.index)
    levels = {name: levels_of(column, as_text=name == "source") for name, column in columns.items()}
    for name in [name for name, found in levels.items() if found is None]:
        results.warn(f"No subgroups by {name}: nearly every photograph has a value of its own.")
    kept = {name: found for name, found in levels.items() if found is not None}
    for name, found in kept.items():
        names = found.categories.tolist()
        ranks = zip(images.index.tolist(), found.codes.tolist(), strict=True)
        results.add(
            "levels",
            (
                {"image_id": key, "attribute": name, "level": names[rank], "rank": rank}
                for key, rank in ranks
                if rank >= 0
            ),
        )
    return kept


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
            for name, each in (whole if len(part) == len(sample) else metrics(part)).items():
                yield place | {"metric": name} | each.row()
