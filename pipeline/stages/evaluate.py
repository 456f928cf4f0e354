"""The statistics alone, for models trained elsewhere."""

import json
from collections.abc import Collection
from pathlib import Path

from pipeline.problems import Findings, counted, one_of
from pipeline.progress import Progress
from pipeline.stages.describe import STATISTICS_LIBRARIES, describe_photographs, versions
from pipeline.stages.measure import measure
from pipeline.stages.why.explain import explain
from pipeline.store.results import Results
from pipeline.store.writer import draft_run
from pipeline.study.predictions import Predictions, read_predictions
from pipeline.study.study_file import Terms
from pipeline.vocabulary import CLASSIFICATION, TRAIN


def evaluate_predictions(
    table: Path,
    readings: Path | None,
    out: Path,
    labels_from_readers: Collection[str],
    synthetic: bool,
    progress: Progress,
    terms: Terms | None = None,
) -> Path:
    """`labels_from_readers` names the cohorts whose labels are their readers' majority. Returns the run's folder."""
    findings = Findings()
    predictions = read_predictions(table, readings, terms or Terms(), findings)
    graded = sorted({predictions.photographs[reading.image_id].cohort for reading in predictions.readings})
    for cohort in sorted(set(labels_from_readers) - set(graded)):
        cure = f"Name {one_of(graded)}" if graded else "Give its readings with --readings"
        findings.error("--labels-from-readers", f"no cohort {cohort!r} has readings", cure)
    findings.raise_errors()
    results = Results()
    results.add("warnings", map(vars, findings.warnings))
    results.note(
        study=out.resolve().name, profile="evaluate", seed="none", device="none", weights="none", settings="{}"
    )
    results.note(synthetic=json.dumps(synthetic), versions=versions(STATISTICS_LIBRARIES))
    results.add(
        "cohorts",
        ({"cohort": name, "labels_from_readers": name in labels_from_readers} for name in predictions.cohorts),
    )
    describe_photographs(
        predictions.photographs.values(), predictions.groups, predictions.splits, predictions.readings, results
    )
    _add_scores(predictions, results)
    with draft_run(out) as draft:
        measure(results, progress)
        explain(results)
        return draft.publish(results)


def _add_scores(predictions: Predictions, results: Results) -> None:
    held_out = {use.image_id for use, split in predictions.splits.items() if split != TRAIN}
    for model, scores in predictions.scores.items():
        probabilities = all(0 <= score <= 1 for score in scores.values())
        about = {"trained_on": predictions.trained_on[model], "probabilities": probabilities}
        results.add("models", [{"task": CLASSIFICATION, "model": model} | about])
        rows = ({"model": model, "image_id": key, "score": score} for key, score in scores.items() if key in held_out)
        results.add("predictions", rows)
        if not probabilities:
            results.warn(f"The scores of {model} reach outside 0 to 1, so it has no calibration and no metrics at 0.5.")
        elif certain := sum(score in (0, 1) for score in scores.values()):
            results.warn(
                f"{model} has {counted(certain, 'score')} of exactly 0 or 1, whose logits are unknown, so its "
                "calibration slope and intercept are rough. Give scores unrounded."
            )
