"""A few of the altered pictures are kept, for the Why page to show beside each cause."""

from collections.abc import Iterator, Mapping

import pandas as pd

from pipeline.analysis.why.evidence import BLANKED, DISC_ALONE, UNCHANGED, Evidence, Gap
from pipeline.analysis.why.examples import typical
from pipeline.core.arrays import Pixels, Row
from pipeline.core.vocabulary import Cause
from pipeline.imaging.windows import shrink
from pipeline.steps.alterations import Change, Inputs, disc_alone, without_disc
from pipeline.store.blobs import jpeg

SHOWN_SIDE = 224


def altered_examples(
    evidence: Evidence, gaps: Mapping[Gap, Mapping[Cause, Change]], inputs: Inputs, probes: pd.DataFrame
) -> Iterator[Row]:
    """Examples for one model's gaps: for each change, typical photographs before and after it, each with the score it
    got.
    """
    predictions = evidence.observed.frame("predictions")
    for gap, changes in gaps.items():
        scores = predictions.loc[predictions["model"] == gap.model, ["image_id", "score"]]
        models_probes = probes[probes["model"] == gap.model]
        gaps_probes = models_probes[models_probes["against"].isna() | (models_probes["against"] == gap.other)]
        tried = [(cause, gap.own, {gap.probe_of(cause): change}) for cause, change in changes.items()]
        tried += [
            (Cause.SHORTCUT, gap.own, {BLANKED: without_disc}),
            (Cause.SHORTCUT, gap.other, {BLANKED: without_disc, DISC_ALONE: disc_alone}),
        ]
        for cause, cohort, changes_by_probe in tried:
            rows = evidence.tested(cohort).merge(scores, on="image_id")
            for probe in changes_by_probe:
                after = gaps_probes.loc[gaps_probes["probe"] == probe, ["image_id", "score"]]
                rows = rows.merge(after.rename(columns={"score": probe}), on="image_id")
            place = {"model": gap.model, "own_cohort": gap.own, "other_cohort": gap.other}
            place |= {"cause": cause.value, "cohort": cohort}
            for row in typical(rows, cause).to_dict("records"):
                if region := inputs(row["image_id"]):
                    yield place | example(UNCHANGED, row["image_id"], row["score"], region.pixels)
                    for probe, change in changes_by_probe.items():
                        if (altered := change(region)) is not None:
                            yield place | example(probe, row["image_id"], row[probe], altered)


def example(probe: str, image_id: str, score: float, pixels: Pixels) -> dict[str, object]:
    return {"probe": probe, "image_id": image_id, "score": score, "picture": jpeg(shrink(pixels, SHOWN_SIDE))}
