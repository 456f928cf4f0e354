"""Does a model beat measuring the cup? Its AUROC against that of the vertical ratio, on the same photographs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.analysis.comparisons import paired_ranking, with_holm
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.core.arrays import Floats, Row
from pipeline.core.vocabulary import CUP_RATIO
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import undecided
from pipeline.stats.estimate import count
from pipeline.store.tables import Tables


def compare_with_cup_ratio(observed: Observations, samples: Samples) -> Tables:
    """A row for each model on each cohort in which a cup was measured."""
    if not observed.rows("cup_ratios") or observed.description.tests_cup_ratio:
        return Tables()

    def family(row: Row) -> str:
        models = "remedied models" if row["model"] in observed.parents else "models"
        return f"classification auroc: all {models} against the cup-to-disc ratio on all cohorts"

    return Tables(baseline_comparisons=with_holm(_comparisons(observed, samples), family))


def _comparisons(observed: Observations, samples: Samples) -> Iterator[Row]:
    image_ids, measured = observed.frame("images")["image_id"], observed.frame("cup_ratios")
    ratios = image_ids.map(observed.cup_ratios.set_index("image_id")["ratio"]).to_numpy(float)
    learnt_from = image_ids.isin(measured.loc[measured["learnt_from"].isin([True]), "image_id"]).to_numpy()
    for (model, cohort), sample in samples.items():
        image_rows = sample.columns["image_row"]
        has_ratio, n_learnt_from = ~np.isnan(ratios[image_rows]), int(learnt_from[image_rows].sum())
        place = {"baseline": CUP_RATIO, "model": model, "test_cohort": cohort, "n_learnt_from": n_learnt_from}
        place["n_without_ratio"] = int((~has_ratio).sum()) - n_learnt_from
        if has_ratio.any():
            yield place | _paired(sample.where(has_ratio), ratios[image_rows][has_ratio])
        elif n_learnt_from:
            reason = undecided("the cup segmenter learnt from these photographs")
            yield place | {"n_images": 0, "n_patients": 0} | reason.row()


def _paired(of_model: Sample, ratios: Floats) -> dict[str, object]:
    of_ratio = replace(of_model, columns=of_model.columns | {"ranking": ratios})
    model_auroc, ratio_auroc = (
        auroc(sample.glaucoma, sample.ranking, sample.patients).value for sample in (of_model, of_ratio)
    )
    sizes = {"n_images": len(of_model), "n_patients": count(of_model.patients)}
    return {"auroc": model_auroc, "baseline_auroc": ratio_auroc} | sizes | paired_ranking(of_model, of_ratio).row()
