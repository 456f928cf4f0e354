"""Cross-validation by patient: each is tested in one fold, and trains or validates in the others."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, cycle

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, LABELS, TEST, TRAIN, VALIDATION
from pipeline.study.photographs import Use
from pipeline.study.splits import Unit, assign, stratified
from pipeline.study.study import Study

NO_FOLDS = "leave out folds (--folds 1)"


def with_folds(study: Study, findings: Findings) -> Study:
    """Every classified photograph becomes a test photograph. Segmenters keep their one split."""
    count, file = study.settings.folds, study.file
    classified = [use for use in study.splits if use.task == CLASSIFICATION]
    rotating = [use for use in classified if not file.cohorts[use.cohort].test_only]
    if count == 1 or not rotating or _report_obstacles(study, rotating, findings):
        return study
    by_patient = defaultdict(list)
    for use in rotating:
        by_patient[study.groups[use.image_id]].append(use)
    # A test-only cohort is scored by the first fold's models, so its patients must train nowhere.
    never_trained = {study.groups[use.image_id] for use in classified if file.cohorts[use.cohort].test_only}
    units = [Unit(group, uses) for group, uses in by_patient.items() if group not in never_trained]
    in_turn = chain.from_iterable(stratified(units, study.photographs, file.seed))
    fold_of = dict(zip((unit.group for unit in in_turn), cycle(range(FIRST_FOLD, FIRST_FOLD + count)), strict=False))
    folds = {use: fold_of.get(study.groups[use.image_id], FIRST_FOLD) for use in rotating}
    fold_splits = {
        fold: {use: TEST for use in classified if folds.get(use, FIRST_FOLD) == fold}
        | dict(_trained_or_validated(study, [unit for unit in units if fold_of[unit.group] != fold], fold))
        for fold in range(FIRST_FOLD, FIRST_FOLD + count)
    }
    return replace(study, splits=study.splits | dict.fromkeys(rotating, TEST), folds=folds, fold_splits=fold_splits)


def _trained_or_validated(study: Study, units: list[Unit], fold: int) -> Iterator[tuple[Use, str]]:
    for stratum in stratified(units, study.photographs, seed_for(study.file.seed, f"fold {fold}")):
        assign(stratum, study.settings.classification, (TRAIN, VALIDATION))
        yield from ((use, unit.split or TRAIN) for unit in stratum for use in unit.uses)


def _report_obstacles(study: Study, rotating: list[Use], findings: Findings) -> bool:
    count, before = study.settings.folds, len(findings.errors)
    if given := sorted({use.cohort for use in rotating if use.given_split}):
        fix = f'Give those cohorts ignore_columns = ["split"], or {NO_FOLDS}'
        findings.error("folds", f"they cannot be drawn, since the manifest of {some_of(given)} gives a split", fix)
    if study.file.splits:
        fix = f"Remove splits from the study file, since the seed alone decides the folds, or {NO_FOLDS}"
        findings.error("folds", f"they cannot be drawn, since {study.file.splits} gives a split", fix)
    for cohort in dict.fromkeys(use.cohort for use in rotating):
        members = study.members(CLASSIFICATION, [cohort])
        fewest, label = min(
            (len({study.groups[member.id] for member in members if member.label == label}), label) for label in LABELS
        )
        if fewest < count:
            fix = f"Use at most {fewest} folds, or " if fewest > 1 else "Add patients, or "
            what = f"{count} folds need {count} patients of each label, but {cohort} has "
            findings.error("folds", what + counted(fewest, f"{label} patient"), fix + NO_FOLDS)
    return len(findings.errors) > before
