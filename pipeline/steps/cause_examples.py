"""A few of the altered pictures are kept, for the Why page to show beside each cause."""

from collections.abc import Iterator, Mapping

import pandas as pd

from pipeline.analysis.why.evidence import BLANKED, UNCHANGED, Evidence, Gap
from pipeline.analysis.why.examples import typical
from pipeline.core.arrays import Pixels, Row
from pipeline.core.vocabulary import Cause
from pipeline.imaging.windows import shrink
from pipeline.steps.alterations import Change, Inputs, without_disc
from pipeline.store.blobs import jpeg

SHOWN_SIDE = 224


def altered_examples(
    evidence: Evidence, gaps: Mapping[Gap, Mapping[Cause, Change]], inputs: Inputs, probes: pd.DataFrame
) -> Iterator[Row]:
    """Of one model's gaps: for each change, typical photographs before and after it, each with the score it got."""
    predictions = evidence.observed.frame("predictions")
    for gap, changes in gaps.items():
        scores = predictions.loc[predictions["model"] == gap.model, ["image_id", "score"]]
        own = probes[(probes["model"] == gap.model) & (probes["against"].isna() | (probes["against"] == gap.other))]
        tried = [(cause, gap.own, gap.probe_of(cause), change) for cause, change in changes.items()]
        tried += [(Cause.SHORTCUT, cohort, BLANKED, without_disc) for cohort in (gap.own, gap.other)]
        for cause, cohort, kind, change in tried:
            after = own.loc[own["probe"] == kind, ["image_id", "score"]].rename(columns={"score": "after"})
            rows = evidence.tested(cohort).merge(scores, on="image_id").merge(after, on="image_id")
            place = {"model": gap.model, "own_cohort": gap.own, "other_cohort": gap.other}
            place |= {"cause": cause.value, "cohort": cohort}
            for row in typical(rows, cause).itertuples():
                if (region := inputs(row.image_id)) and (altered := change(region)) is not None:
                    yield place | example(UNCHANGED, row.image_id, row.score, region.pixels)
                    yield place | example(kind, row.image_id, row.after, altered)


def example(probe: str, image_id: str, score: float, pixels: Pixels) -> dict[str, object]:
    return {"probe": probe, "image_id": image_id, "score": score, "picture": jpeg(shrink(pixels, SHOWN_SIDE))}
