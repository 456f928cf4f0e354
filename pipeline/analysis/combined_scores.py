"""Each model combined with the cup-to-disc ratio, on each cohort for which the study chose no remedy.

The combination reads no label, so it is fitted to the very photographs that it scores, the unlabelled ones too.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.analysis.comparisons import with_holm
from pipeline.analysis.local_updates import MOST_MODELS, update_of
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Floats, Row
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, TEST, THRESHOLD_METRICS, Update, rule_in_use
from pipeline.stats.auroc import auroc, has_both
from pipeline.stats.blends import FEWEST_RATIOS, Outputs, mostly_measured, with_cup_ratio
from pipeline.stats.calibration import logits_of
from pipeline.stats.calls import call_metrics
from pipeline.stats.comparisons import paired_auroc, paired_calls
from pipeline.stats.design import as_read, lacking, weights_of
from pipeline.stats.selection import choose, simultaneous_gains
from pipeline.store.tables import Tables


def combine_with_ratio(observed: Observations, samples: Samples, thresholds: Thresholds) -> Tables:
    """The ratios of a cup segmenter that an earlier release trained are too rough for the fixed shares."""
    if observed.cup_ratios.empty or observed.description.cup_masks:
        return Tables()
    models = [name for name in observed.trained_on(CLASSIFICATION) if name not in {*observed.parents, CUP_RATIO}]
    scores: list[Row] = []
    updates: list[Row] = []
    for model in models[:MOST_MODELS]:
        for cohort, rows in _combined(observed, model):
            scores += rows[["model", "cohort", "image_id", "score", "reference_cohort"]].to_dict("records")
            if (sample := samples.get((model, cohort))) and has_both(sample.glaucoma) and not lacking(sample.patients):
                combined = rows.set_index("image_row")["score"][sample.columns["image_row"]].to_numpy()
                threshold = thresholds[model].get(rule_in_use(thresholds[model]) or "")
                update = update_of(model, cohort, sample, Update.CUP_RATIO)
                updates += ({**update, **change} for change in _changes(sample, combined, threshold))
    return Tables(
        combined_scores=scores,
        local_updates=with_holm(updates, lambda row: f"{row['metric']}: all combinations with the cup-to-disc ratio"),
    )


def _combined(observed: Observations, model: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The model's test photographs with their new scores, for each cohort in which at least half have a ratio.

    A cohort with too few to measure the spreads on, such as one photograph, takes the combination of the largest.
    """
    photographs, predictions = observed.photographs(CLASSIFICATION, unlabelled=True), observed.frame("predictions")
    rows = photographs[photographs["split"] == TEST].merge(predictions[predictions["model"] == model], on="image_id")
    scores, is_probability = rows["score"].to_numpy(float), model in observed.probabilities
    rows = rows.assign(
        score=scores,
        logit=logits_of(scores) if is_probability else scores,
        ratio=rows["image_id"].map(observed.cup_ratios.set_index("image_id")["ratio"]).astype(float),
    )
    measured = {cohort: group for cohort, group in rows.groupby("cohort") if mostly_measured(group["ratio"].to_numpy())}
    trained_on = observed.trained_on(CLASSIFICATION)[model]
    external = {cohort: group for cohort, group in measured.items() if cohort not in trained_on}
    sizes = {cohort: size for cohort, group in external.items() if (size := group["ratio"].count()) >= FEWEST_RATIOS}
    chosen_for = {row["target_cohort"] for row in observed.rows("remedy_choices") if row["parent"] == model}
    for cohort, group in external.items() if sizes else ():
        if cohort in chosen_for or observed.is_cross_validated(model, cohort):
            continue
        reference = cohort if cohort in sizes else max(sizes, key=sizes.__getitem__)
        blend = with_cup_ratio(_outputs(observed, external[reference]))
        if blend.cup_slope:
            logits = blend(group["logit"].to_numpy(), group["ratio"].to_numpy())
            new = np.where(group["ratio"].isna(), group["score"], expit(logits) if is_probability else logits)
            yield cohort, group.assign(score=new, reference_cohort=reference)


def _outputs(observed: Observations, rows: pd.DataFrame) -> Outputs:
    weights = weights_of(observed.sampling.listed_patients_of(rows))
    return Outputs(rows["logit"].to_numpy(), rows["ratio"].to_numpy(), None, weights)


def _changes(sample: Sample, combined: Floats, threshold: float | None) -> Iterator[Row]:
    """Rows of `local_updates`. The figures are given whatever `basis` says, so the labels choose no figure."""
    glaucoma, patients = sample.glaucoma, sample.patients
    gains = simultaneous_gains(glaucoma, patients, sample.scores, {CUP_RATIO: combined})
    yield paired_auroc(glaucoma, combined, sample.scores, patients).row() | {
        "metric": "auroc",
        "before": auroc(glaucoma, sample.scores, patients).value,
        "after": auroc(glaucoma, combined, patients).value,
        "basis": choose(glaucoma, patients, sample.scores, gains, {CUP_RATIO}).basis,
    }
    if threshold is None:
        return
    patients = as_read(patients)  # A sample's strata follow the model's scores, and not the new ones.
    old, new = sample.scores >= threshold, combined >= threshold
    before, after = (call_metrics(glaucoma, referred, patients) for referred in (old, new))
    differences = paired_calls(glaucoma, new, old, patients)
    for name in THRESHOLD_METRICS:
        yield {"metric": name, "before": before[name].value, "after": after[name].value} | differences[name].row()
