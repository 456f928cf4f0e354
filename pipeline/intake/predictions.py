"""A table of scores from models trained elsewhere."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.settings import Settings
from pipeline.config.study_file import Cohort, StudyFile, Terms
from pipeline.core.problems import Findings, InputError, Problem, one_of, some_of
from pipeline.core.screening_terms import GRADED_WITHOUT_LABEL
from pipeline.core.vocabulary import CLASSIFICATION, LABELS, SUSPECT, TEST
from pipeline.core.warning_kinds import Kind
from pipeline.intake.columns.dialect import Dialect
from pipeline.intake.columns.doubtful_scores import refuse_doubtful_scores
from pipeline.intake.columns.folds import FOLD, VARIANCE_FACTOR, folds_of, variance_factors
from pipeline.intake.columns.gradability import gradability
from pipeline.intake.columns.labels import read_labels
from pipeline.intake.columns.sampling import PROBABILITY, STRATUM, probabilities_of, settle_sampling, strata_of
from pipeline.intake.columns.score_columns import read_scores
from pipeline.intake.columns.visits import VISIT, visits_of
from pipeline.study.patient_ids import drop_placeholder_ids, patient_ids
from pipeline.study.photographs import Photograph, Use, shareable_path, short_id
from pipeline.study.readings import COLUMNS, Reading, label_by_majority, readings_of
from pipeline.study.seen_in_training import (
    refuse_unread_split,
)
from pipeline.study.study import Study
from pipeline.study.supplied_scores import SuppliedScores
from pipeline.tables import spellings
from pipeline.tables.cells import MISSING_WORDS, as_word
from pipeline.tables.paths import one_spelling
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


def read_predictions(
    source: TableSource,
    readings: TableSource | None,
    labels_from_readers: Collection[str],
    terms: Terms,
    findings: Findings,
    trust_scores: bool = False,
) -> Study:
    """A photograph is known by its cohort and its name: two hospitals may each have a 1.jpg."""
    dialect = Dialect(terms, "--column, --value or --ignore-column", findings)
    table = read_scores(source, REQUIRED, KNOWN, dialect)
    _refuse_unclear_splits(table, dialect.meanings(table, "split"), findings)
    images, cohorts, models = (table.filled(column, findings) for column in ("image", "cohort", "model"))
    _refuse_past_limits(table.file, models, cohorts)
    ids = list(map(cache(lambda cohort, image: short_id(cohort, one_spelling(image))), cohorts, images))
    supplied, gradable = SuppliedScores(len(table.rows)), gradability(table, dialect, findings)
    photographs, uses, supplied.folds = _photographs(table, ids, dialect, findings)
    scores = _scores(table, gradable, findings)
    supplied.refusals = _mark_ungradable(photographs, ids, models, scores, gradable)
    first_rows: dict[tuple[str, str], int] = {}
    for row, image, image_id, model, score in zip(table.rows, images, ids, models, scores, strict=True):
        if (first := first_rows.setdefault((model, image_id), row)) != row:
            findings.error(
                table.file, f"a duplicate: {model} already scored {image} in row {first}", "Keep one of the rows", row
            )
        supplied.by_model.setdefault(model, {})[image_id] = score
    listed = {
        name: Cohort(classification=[table.file], test_only=True, labels_from_readers=name in labels_from_readers)
        for name in dict.fromkeys(use.cohort for use in uses)
    }
    _add_training_cohorts(supplied, listed, table, findings)
    if SEEN in table.columns:
        flags = zip(models, ids, table.choices(SEEN, spellings.TRUTH, findings), strict=True)
        supplied.marked_seen = [(model, image_id) for model, image_id, flag in flags if flag == "true"]
    grades = [] if readings is None else _read_readings(readings, images, cohorts, ids, dialect, findings)
    file = StudyFile(cohorts=listed, synthetic=table.synthetic)
    study = Study(Path(table.file), file, Settings(), photographs, uses, grades, scores=supplied)
    _label_from_readers(study, labels_from_readers, findings)
    dialect.report_unused_names()
    supplied.variance_factors = variance_factors(table, findings)
    if not findings.errors:
        drop_placeholder_ids(photographs.values(), findings)
        settle_sampling(uses, photographs, findings)
        _require_same_photographs(study, supplied, findings)
        _require_a_score(study, supplied, findings)
        if not trust_scores:
            labels = [photographs[image_id].label for image_id in ids]
            rows = pd.DataFrame({"row": table.rows, "model": models, "label": labels, "score": scores})
            refuse_doubtful_scores(table.file, rows, table.attributes(KNOWN), findings)
    return study


def _label_from_readers(study: Study, cohorts: Collection[str], findings: Findings) -> None:
    """The readers' majority fills the empty labels of `cohorts`."""
    by_cohort = defaultdict(list)
    for reading in study.readings:
        by_cohort[study.photographs[reading.image_id].cohort].append(reading)
    for cohort in sorted(cohorts):
        if cohort in by_cohort:
            label_by_majority(cohort, by_cohort[cohort], study.photographs, findings)
        else:
            fix = f"Name {one_of(sorted(by_cohort))}" if by_cohort else "Give its readings with --readings"
            findings.error("--labels-from-readers", f"no cohort {cohort!r} has readings", fix)


def _scores(table: Table, gradable: list[bool | None], findings: Findings) -> list[float]:
    """Each row's score. It is NaN where the cell says ungradable, or is empty in a row that is marked so."""
    cells = table.columns["score"]
    words = {cell for cell in set(cells) if cell[:1].isalpha() and as_word(cell) in spellings.UNGRADABLE}
    refused = [
        cell in words or (marked is False and cell.casefold() in MISSING_WORDS)
        for cell, marked in zip(cells, gradable, strict=True)
    ]
    return table.numbers("score", findings, refused, ", or write ungradable where the model refused the photograph")


def _mark_ungradable(
    photographs: dict[str, Photograph],
    ids: list[str],
    models: list[str],
    scores: list[float],
    gradable: list[bool | None],
) -> list[tuple[str, str]]:
    """Returns the refusals. Where a photograph's rows disagree on whether it is gradable, each holds for its model."""
    unmarked = {image_id for image_id, marked in zip(ids, gradable, strict=True) if marked is not False}
    said = {image_id for image_id, marked in zip(ids, gradable, strict=True) if marked is not None}
    for image_id in said:
        photographs[image_id].gradable = image_id in unmarked
    return [
        (model, image_id)
        for image_id, model, score, marked in zip(ids, models, scores, gradable, strict=True)
        if math.isnan(score) or (marked is False and image_id in unmarked)
    ]


def _require_a_score(study: Study, supplied: SuppliedScores, findings: Findings) -> None:
    file, tested = str(study.path), {use.image_id for use in study.uses if use.given_split == TEST}
    for model, scores in supplied.by_model.items():
        test_scores = [score for image_id, score in scores.items() if image_id in tested]
        if all(map(math.isnan, test_scores or scores.values())):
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
            fix = "Check that the model and cohort columns are the right ones, or split the table"
            raise InputError(Problem(file, f"it has {count:,} {what}, and the limit is {limit:,}", fix))


def _refuse_unclear_splits(table: Table, meanings: dict[str, str], findings: Findings) -> None:
    if "split" not in table.columns:
        refuse_unread_split(table.file, table.attributes(set(KNOWN) - {FOLD}), meanings, findings)
    elif any(meanings.get(as_word(cell)) == TEST for cell in set(table.columns["split"])):
        for row, cell, label in zip(table.rows, table.columns["split"], table.columns["label"], strict=True):
            if cell.casefold() in MISSING_WORDS and label.casefold() not in MISSING_WORDS:
                what = "split is empty, while other rows say test"
                findings.error(table.file, what, "Write train, validation or test", row)


def _photographs(
    table: Table, ids: list[str], dialect: Dialect, findings: Findings
) -> tuple[dict[str, Photograph], list[Use], dict[str, str]]:
    """The photographs by image id, their uses, and the fold of each test photograph that has one."""
    eyes = dialect.eyes(table)
    facts: dict[str, list[Any]] = {
        "label": _labels(table, eyes, dialect, findings),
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
        findings.warn(f"No subgroups by {name}: it differs between the rows of one photograph.", kind=Kind.NO_SUBGROUPS)
        del attributes[name]
    no_file, photographs, uses, folds = Path(), {}, [], {}
    for image_id, index in firsts.items():
        shown, label = shareable_path(images[index]), facts["label"][index]
        photographs[image_id] = Photograph(
            id=image_id,
            file=no_file,
            path=shown,
            name=shown,
            listed_in=table.file,
            row=table.rows[index],
            cohort=cohorts[index],
            given_source=facts["source"][index] or None,
            patient=facts["patient"][index] or None,
            label=label if label in LABELS else None,
            why_no_label=label if label in GRADED_WITHOUT_LABEL else None,
            suspect=label == SUSPECT,
            visit=facts[VISIT][index],
            stratum=facts[STRATUM][index],
            sampling_probability=facts[PROBABILITY][index],
            eye=facts["eye"][index] or None,
            given_view=facts["view"][index],
            attributes={name: cells[index] for name, cells in attributes.items() if cells[index]},
        )
        split = facts["split"][index]
        uses.append(Use(CLASSIFICATION, cohorts[index], image_id, split))
        if split == TEST and facts[FOLD][index]:
            folds[image_id] = facts[FOLD][index]
    return photographs, uses, folds


def _labels(table: Table, eyes: Sequence[str | None], dialect: Dialect, findings: Findings) -> list[str | None]:
    """GRADED_WITHOUT_LABEL is kept apart from an empty cell, since the sampling weights count it as graded."""
    cells = table.columns["label"]
    decided = ["" if cell in GRADED_WITHOUT_LABEL else cell for cell in cells]
    labels = read_labels(replace(table, columns=table.columns | {"label": decided}), eyes, dialect, findings)
    return [cell if cell in GRADED_WITHOUT_LABEL else label for cell, label in zip(cells, labels, strict=True)]


def _add_training_cohorts(supplied: SuppliedScores, names: Iterable[str], table: Table, findings: Findings) -> None:
    stated: dict[str, tuple[str, int]] = {}
    for row, model, cell in zip(table.rows, table.names("model"), table.names("trained_on"), strict=True):
        if cell and (first := stated.setdefault(model, (cell, row)))[0] != cell:
            what = f"{model} is trained_on {cell!r}, but on {first[0]!r} in row {first[1]}"
            findings.error(table.file, what, "Give each model one name, and join several cohorts with +", row)
    cohorts = {cohort.casefold(): cohort for cohort in names}
    supplied.with_trained_on = set(stated)
    for model in supplied.by_model:
        cell = stated.get(model, ("", 0))[0]
        named = [cell] if cell.casefold() in cohorts else [part.strip() for part in cell.split("+")]
        supplied.trained_on[model] = [cohorts[key] for key in dict.fromkeys(map(str.casefold, named)) if key in cohorts]
        if cell and (unknown := [name for name in named if name.casefold() not in cohorts]):
            findings.warn(
                f"{model} is trained_on {some_of(unknown)}, which is not a cohort here: it gives no gap.",
                kind=Kind.NO_GAP,
            )
    if len(cohorts) > 1 and (silent := [model for model in supplied.by_model if model not in stated]):
        findings.warn(
            f"No gap is measured for {some_of(silent)}: add a trained_on column that names each model's own cohort.",
            kind=Kind.NO_GAP,
        )


def _read_readings(
    source: TableSource, images: list[str], cohorts: list[str], ids: list[str], dialect: Dialect, findings: Findings
) -> list[Reading]:
    known: dict[str, dict[str, str]] = defaultdict(dict)
    for image, cohort, image_id in zip(images, cohorts, ids, strict=True):
        known[one_spelling(image)][cohort.casefold()] = image_id

    def identify(image: str, cohort: str) -> str | None:
        candidates = known.get(one_spelling(image), {})
        if cohort:
            return candidates.get(cohort.casefold())
        return next(iter(candidates.values())) if len(candidates) == 1 else None

    fix = "Name it as the predictions do, and add a cohort column if two cohorts use that name"
    table = dialect.read(source, COLUMNS, ["cohort"])
    return readings_of(table, dialect.choices(table, "grade"), identify, fix, findings)


def _require_same_photographs(study: Study, supplied: SuppliedScores, findings: Findings) -> None:
    file, tested = str(study.path), defaultdict(set)
    for use in study.uses:
        if use.given_split == TEST:
            tested[use.cohort].add(use.image_id)
    if not tested:
        findings.error(file, "no row's split is test", "Mark the held-out rows as test, or remove the split column")
    for model, scores in supplied.by_model.items():
        lacking = {cohort: {image_id for image_id in ids if image_id not in scores} for cohort, ids in tested.items()}
        if skipped := [cohort for cohort, ids in lacking.items() if ids == tested[cohort]]:
            findings.warn(f"{model} has no test scores on {some_of(skipped)}.", kind=Kind.NOT_COMPARED)
        for cohort, ids in lacking.items():
            if ids and cohort not in skipped:
                missed = sorted((study.photographs[image_id] for image_id in ids), key=attrgetter("row"))
                what = (
                    f"the models are scored on different photographs: {model} lacks {len(ids):,} of the "
                    f"{len(tested[cohort]):,} in {cohort} ({some_of(photograph.name for photograph in missed)})"
                )
                findings.error(
                    file,
                    what,
                    "Add those scores, with ungradable where it refused, or remove those photographs for every model",
                    missed[0].row,
                )
