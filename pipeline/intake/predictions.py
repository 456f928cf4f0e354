"""A table of scores from models trained elsewhere."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.study_file import Terms
from pipeline.core.problems import Findings, InputError, Problem, counted, one_of, some_of
from pipeline.core.vocabulary import CLASSIFICATION, SUSPECT, TEST
from pipeline.intake.columns.dialect import Dialect
from pipeline.intake.columns.doubtful_scores import refuse_doubtful_scores
from pipeline.intake.columns.folds import FOLD, VARIANCE_FACTOR, StatedFolds, folds_of, variance_factors
from pipeline.intake.columns.gradability import gradability
from pipeline.intake.columns.labels import read_labels
from pipeline.intake.columns.sampling import PROBABILITY, STRATUM, probabilities_of, settle_sampling, strata_of
from pipeline.intake.columns.visits import VISIT, visits_of
from pipeline.study.checks.patients import warn_of_doubtful_ids
from pipeline.study.checks.shared_patients import IdOverlaps, ids_by_place
from pipeline.study.groups import patient_groups
from pipeline.study.patient_ids import drop_placeholder_ids, patient_ids
from pipeline.study.photographs import Photograph, Use, shareable_path, short_id
from pipeline.study.readings import COLUMNS, Reading, label_by_majority, readings_of
from pipeline.study.seen_in_training import (
    Seen,
    refuse_external_validation,
    refuse_unread_split,
    require_unseen,
    seen_by_classifiers,
)
from pipeline.tables import spellings
from pipeline.tables.cells import MISSING_WORDS, as_word
from pipeline.tables.reading import Table
from pipeline.tables.sheets import TableSource

SEEN = "seen_in_training"
REQUIRED = ("image", "cohort", "model", "label", "score")
KNOWN = (
    *REQUIRED,
    "patient",
    "split",
    "trained_on",
    "source",
    "eye",
    "view",
    VISIT,
    PROBABILITY,
    STRATUM,
    FOLD,
    VARIANCE_FACTOR,
    SEEN,
)
MOST_MODELS = MOST_COHORTS = 1000
MOST_MODELS_BY_COHORTS = 5000


@dataclass
class SuppliedScores:
    photographs: dict[str, Photograph] = field(default_factory=dict)
    splits: dict[Use, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # by model and image id; NaN where it gave none
    refusals: list[tuple[str, str]] = field(default_factory=list)  # each a model and an image id
    rows_read: int = 0
    synthetic: bool = False  # whether the table is marked so
    trained_on: dict[str, list[str]] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    folds: StatedFolds = field(default_factory=StatedFolds)
    seen: Seen = field(default_factory=set)

    @property
    def cohorts(self) -> list[str]:
        return list(dict.fromkeys(use.cohort for use in self.splits))


def read_predictions(
    source: TableSource,
    readings: TableSource | None,
    labels_from_readers: Collection[str],
    terms: Terms,
    findings: Findings,
    trust_scores: bool = False,
) -> SuppliedScores:
    """A photograph is known by its cohort and its name: two hospitals may each have a 1.jpg."""
    dialect = Dialect(terms, "--column, --value or --ignore-column", findings)
    table = dialect.read(source, REQUIRED, KNOWN)
    _refuse_unclear_splits(table, dialect.meanings(table, "split"), findings)
    images, cohorts, models = (table.filled(column, findings) for column in ("image", "cohort", "model"))
    _refuse_past_limits(table.file, models, cohorts)
    ids = list(map(cache(lambda cohort, image: short_id(cohort, _one_spelling(image))), cohorts, images))
    predictions = SuppliedScores(rows_read=len(table.rows), synthetic=table.synthetic)
    gradable = gradability(table, dialect, findings)
    _add_photographs(predictions, table, ids, dialect, findings)
    scores = _scores(table, gradable, findings)
    _add_ungradable(predictions, ids, models, scores, gradable)
    first_rows: dict[tuple[str, str], int] = {}
    for row, image, image_id, model, score in zip(table.rows, images, ids, models, scores, strict=True):
        if (first := first_rows.setdefault((model, image_id), row)) != row:
            findings.error(
                table.file, f"a duplicate: {model} already scored {image} in row {first}", "Keep one of the rows", row
            )
        predictions.scores.setdefault(model, {})[image_id] = score
    _add_training_cohorts(predictions, table, findings)
    if readings is not None:
        predictions.readings = _read_readings(readings, images, cohorts, ids, dialect, findings)
    _label_from_readers(predictions, labels_from_readers, findings)
    dialect.report_unused_names()
    predictions.folds.factors = variance_factors(table, findings)
    if not findings.errors:
        drop_placeholder_ids(predictions.photographs.values(), findings)
        settle_sampling(predictions.splits, predictions.photographs, findings)
        predictions.groups = patient_groups(predictions.photographs.values())
        _require_same_photographs(predictions, table.file, findings)
        _require_a_score(predictions, table.file, findings)
        _audit_patients(predictions, table, findings)
        _find_seen(predictions, table, ids, findings)
        if not trust_scores:
            labels = [predictions.photographs[image_id].label for image_id in ids]
            rows = pd.DataFrame({"row": table.rows, "model": models, "label": labels, "score": scores})
            refuse_doubtful_scores(table.file, rows, table.attributes(KNOWN), findings)
    return predictions


def _label_from_readers(predictions: SuppliedScores, cohorts: Collection[str], findings: Findings) -> None:
    """The readers' majority fills the empty labels of `cohorts`."""
    by_cohort = defaultdict(list)
    for reading in predictions.readings:
        by_cohort[predictions.photographs[reading.image_id].cohort].append(reading)
    for cohort in sorted(cohorts):
        if cohort in by_cohort:
            label_by_majority(cohort, by_cohort[cohort], predictions.photographs, findings)
        else:
            fix = f"Name {one_of(sorted(by_cohort))}" if by_cohort else "Give its readings with --readings"
            findings.error("--labels-from-readers", f"no cohort {cohort!r} has readings", fix)


def _scores(table: Table, gradable: list[bool | None], findings: Findings) -> list[float]:
    """NaN where it says ungradable, or is empty in a row that is marked so."""
    cells = table.columns["score"]
    words = {cell for cell in set(cells) if cell[:1].isalpha() and as_word(cell) in spellings.UNGRADABLE}
    refused = [
        cell in words or (marked is False and cell.casefold() in MISSING_WORDS)
        for cell, marked in zip(cells, gradable, strict=True)
    ]
    return table.numbers("score", findings, refused, ", or write ungradable where the model refused the photograph")


def _add_ungradable(
    predictions: SuppliedScores, ids: list[str], models: list[str], scores: list[float], gradable: list[bool | None]
) -> None:
    """Where the rows of one photograph disagree on whether it is gradable, each speaks for its own model."""
    unmarked = {image_id for image_id, marked in zip(ids, gradable, strict=True) if marked is not False}
    said = {image_id for image_id, marked in zip(ids, gradable, strict=True) if marked is not None}
    for image_id in said:
        predictions.photographs[image_id].gradable = image_id in unmarked
    predictions.refusals = [
        (model, image_id)
        for image_id, model, score, marked in zip(ids, models, scores, gradable, strict=True)
        if math.isnan(score) or (marked is False and image_id in unmarked)
    ]


def _require_a_score(predictions: SuppliedScores, file: str, findings: Findings) -> None:
    tested = {use.image_id for use, split in predictions.splits.items() if split == TEST}
    for model, scores in predictions.scores.items():
        own = [score for image_id, score in scores.items() if image_id in tested]
        if all(map(math.isnan, own or scores.values())):
            findings.error(
                file, f"{model} refused every photograph as ungradable", "Give its scores, or remove its rows"
            )


def _refuse_past_limits(file: str, models: list[str], cohorts: list[str]) -> None:
    for count, limit, what in (
        (len(set(models)), MOST_MODELS, "models"),
        (len(set(cohorts)), MOST_COHORTS, "cohorts"),
        (len(set(zip(models, cohorts, strict=True))), MOST_MODELS_BY_COHORTS, "pairs of a model and a cohort"),
    ):
        if count > limit:
            cure = "Check that the model and cohort columns are the right ones, or split the table"
            raise InputError(Problem(file, f"it has {count:,} {what}, and the limit is {limit:,}", cure))


def _refuse_unclear_splits(table: Table, meanings: dict[str, str], findings: Findings) -> None:
    if "split" not in table.columns:
        refuse_unread_split(table.file, table.attributes(set(KNOWN) - {FOLD}), meanings, findings)
    elif any(meanings.get(as_word(cell)) == TEST for cell in set(table.columns["split"])):
        for row, cell, label in zip(table.rows, table.columns["split"], table.columns["label"], strict=True):
            if cell.casefold() in MISSING_WORDS and label.casefold() not in MISSING_WORDS:
                what = "split is empty, while other rows say test"
                findings.error(table.file, what, "Write train, validation or test", row)


def _one_spelling(image: str) -> str:
    return image.replace("\\", "/").removeprefix("./")


def _add_photographs(
    predictions: SuppliedScores, table: Table, ids: list[str], dialect: Dialect, findings: Findings
) -> None:
    eyes = dialect.eyes(table)
    facts: dict[str, list[Any]] = {
        "label": read_labels(table, eyes, dialect, findings),
        "split": [split or TEST for split in dialect.choices(table, "split")],
        "view": dialect.choices(table, "view"),
        "eye": eyes,
        "patient": patient_ids(table, findings, dialect.naming("patient")),
        "source": table.names("source"),
        FOLD: folds_of(table),
        VISIT: visits_of(table),
        STRATUM: strata_of(table),
        PROBABILITY: probabilities_of(table, findings),
    }
    images, cohorts = table.columns["image"], table.names("cohort")
    firsts: dict[str, int] = {}
    first_of = [firsts.setdefault(image_id, index) for index, image_id in enumerate(ids)]

    def conflicts(cells: Sequence[str | None]) -> list[int]:
        return [index for index, first in enumerate(first_of) if cells[index] != cells[first]]

    for column, cells in facts.items():
        for index in conflicts(cells):
            first = first_of[index]
            if cells[first] is None:  # What one row of a photograph leaves empty, another may give.
                cells[first] = cells[index]
            elif cells[index] not in (None, cells[first]):
                earlier = f"{cells[first]!r} in row {table.rows[first]}"
                what = f"conflicting {column}s: {images[index]} has {cells[index]!r}, but {earlier}"
                findings.error(table.file, what, "Make the two agree", table.rows[index])
    attributes = table.attributes(KNOWN)
    for name in [name for name, cells in attributes.items() if conflicts(cells)]:
        findings.warn(f"No subgroups by {name}: it differs between the rows of one photograph.")
        del attributes[name]
    no_file = Path()
    for image_id, index in firsts.items():
        shown = shareable_path(images[index])
        predictions.photographs[image_id] = Photograph(
            id=image_id,
            file=no_file,
            path=shown,
            name=shown,
            listed_in=table.file,
            row=table.rows[index],
            cohort=cohorts[index],
            given_source=facts["source"][index] or None,
            patient=facts["patient"][index] or None,
            label=None if facts["label"][index] == SUSPECT else facts["label"][index],
            suspect=facts["label"][index] == SUSPECT,
            visit=facts[VISIT][index],
            stratum=facts[STRATUM][index],
            sampling_probability=facts[PROBABILITY][index],
            eye=facts["eye"][index] or None,
            given_view=facts["view"][index],
            attributes={name: cells[index] for name, cells in attributes.items() if cells[index]},
        )
        split = facts["split"][index]
        predictions.splits[Use(CLASSIFICATION, cohorts[index], image_id, split)] = split
        if split == TEST and facts[FOLD][index]:
            predictions.folds.names[image_id] = facts[FOLD][index]


def _add_training_cohorts(predictions: SuppliedScores, table: Table, findings: Findings) -> None:
    stated: dict[str, tuple[str, int]] = {}
    for row, model, cell in zip(table.rows, table.names("model"), table.names("trained_on"), strict=True):
        if cell and (first := stated.setdefault(model, (cell, row)))[0] != cell:
            what = f"{model} is trained_on {cell!r}, but on {first[0]!r} in row {first[1]}"
            findings.error(table.file, what, "Give each model one name, and join several cohorts with +", row)
    cohorts = {cohort.casefold(): cohort for cohort in predictions.cohorts}
    for model in predictions.scores:
        cell = stated.get(model, ("", 0))[0]
        named = [cell] if cell.casefold() in cohorts else [part.strip() for part in cell.split("+")]
        predictions.trained_on[model] = [
            cohorts[key] for key in dict.fromkeys(map(str.casefold, named)) if key in cohorts
        ]
        if cell and (unknown := [name for name in named if name.casefold() not in cohorts]):
            findings.warn(f"{model} is trained_on {some_of(unknown)}, which is not a cohort here: it gives no gap.")
    if len(cohorts) > 1 and (silent := [model for model in predictions.scores if model not in stated]):
        findings.warn(
            f"No gap is measured for {some_of(silent)}: add a trained_on column that names each model's own cohort."
        )


def _read_readings(
    source: TableSource, images: list[str], cohorts: list[str], ids: list[str], dialect: Dialect, findings: Findings
) -> list[Reading]:
    known: dict[str, dict[str, str]] = defaultdict(dict)
    for image, cohort, image_id in zip(images, cohorts, ids, strict=True):
        known[_one_spelling(image)][cohort.casefold()] = image_id

    def identify(image: str, cohort: str) -> str | None:
        candidates = known.get(_one_spelling(image), {})
        if cohort:
            return candidates.get(cohort.casefold())
        return next(iter(candidates.values())) if len(candidates) == 1 else None

    cure = "Name it as the predictions do, and add a cohort column if two cohorts use that name"
    table = dialect.read(source, COLUMNS, ["cohort"])
    return readings_of(table, dialect.choices(table, "grade"), identify, cure, findings)


def _require_same_photographs(predictions: SuppliedScores, file: str, findings: Findings) -> None:
    tested: dict[str, set[str]] = defaultdict(set)
    for use, split in predictions.splits.items():
        if split == TEST:
            tested[use.cohort].add(use.image_id)
    if not tested:
        findings.error(file, "no row's split is test", "Mark the held-out rows as test, or remove the split column")
    for model, scores in predictions.scores.items():
        lacking = {cohort: {image_id for image_id in ids if image_id not in scores} for cohort, ids in tested.items()}
        if skipped := [cohort for cohort, ids in lacking.items() if ids == tested[cohort]]:
            findings.warn(f"{model} has no test scores on {some_of(skipped)}.")
        for cohort, ids in lacking.items():
            if ids and cohort not in skipped:
                missed = sorted((predictions.photographs[image_id] for image_id in ids), key=lambda each: each.row)
                what = (
                    f"the models are scored on different photographs: {model} lacks {len(ids):,} of the "
                    f"{len(tested[cohort]):,} in {cohort} ({some_of(each.name for each in missed)})"
                )
                findings.error(
                    file,
                    what,
                    "Add those scores, with ungradable where it refused, or remove those photographs for every model",
                    missed[0].row,
                )


def _audit_patients(predictions: SuppliedScores, table: Table, findings: Findings) -> None:
    if nameless := sum(photograph.patient is None for photograph in predictions.photographs.values()):
        findings.warn(
            f"No patient id for {counted(nameless, 'photograph')}. Each counts as its own patient, "
            "so intervals may be too narrow."
        )
    warn_of_doubtful_ids(predictions.photographs.values(), findings)
    training = {use.cohort for use, split in predictions.splits.items() if split != TEST}
    fix = "give their rows the same value in a source column; if they are not, different values"
    overlaps = IdOverlaps(table.file, fix, set() if "source" in table.columns else training)
    overlaps.report(ids_by_place(predictions.splits, predictions.photographs), lambda a, b: False, findings)


def _find_seen(predictions: SuppliedScores, table: Table, ids: list[str], findings: Findings) -> None:
    """A model learnt from the rows marked train or validation in its training cohorts, or in all if it names none."""
    models, photographs = table.names("model"), predictions.photographs
    refuse_external_validation(predictions.splits, photographs, set().union(*predictions.trained_on.values()), findings)
    marked = [use for use, split in predictions.splits.items() if split != TEST]
    named_its_data = {model for model, cell in zip(models, table.text("trained_on"), strict=True) if cell}
    across_folds = predictions.folds.in_several_folds(predictions.groups)
    learnt_from = {}
    for model, cohorts in predictions.trained_on.items():
        if cohorts:
            learnt = [use.image_id for use in marked if use.cohort in cohorts]
        else:
            scores = predictions.scores[model]
            learnt = [use.image_id for use in marked if use.image_id in scores or model not in named_its_data]
        learnt_from[model] = learnt + [key for key in across_folds if not cohorts or photographs[key].cohort in cohorts]
    if SEEN in table.columns:
        flags = table.choices(SEEN, spellings.TRUTH, findings)
        for model, image_id, flag in zip(models, ids, flags, strict=True):
            if flag == "true":
                learnt_from[model].append(image_id)
    tested = {use.image_id for use, split in predictions.splits.items() if split == TEST}
    predictions.seen = seen_by_classifiers(learnt_from, tested, predictions.groups)
    fix = "Keep each patient in one split or fold. If different people share an id, give each their own"
    for model, scores in predictions.scores.items():
        require_unseen(model, tested & scores.keys(), predictions.seen, table.file, fix, findings)
