"""The study that `validate` makes of its data: every photograph is a test photograph, with a label or without."""

from dataclasses import replace
from pathlib import Path

from pipeline.config.profiles import FAST, resolve_settings
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.intake.check import inspect_all
from pipeline.intake.data import Data
from pipeline.intake.model_files import ModelFiles
from pipeline.store.description import VALIDATE
from pipeline.study.checks.audit import audit_test_sets
from pipeline.study.checks.shared_patients import join_patient_ids
from pipeline.study.copies import find_copies
from pipeline.study.groups import patient_groups
from pipeline.study.inspection import Inspection
from pipeline.study.seen_in_training import seen_by_given_splits
from pipeline.study.study import Study

_TAKEN_OVER = ("why", "shift", "precision")  # of a study file's settings


def planned_validation(data: Data, models: ModelFiles, out: Path) -> Study:
    """Before any photograph is read. Its settings are `fast`'s, whose backbone measures shift."""
    given = {key: each for key, each in data.file.settings.items() if key in _TAKEN_OVER}
    settings = resolve_settings(FAST, given | {"remedies": [], "why": {"most_photographs": 200} | given.get("why", {})})
    cohorts = {
        name: cohort.model_copy(update={"test_only": True, "segmentation": []})
        for name, cohort in data.file.cohorts.items()
        if cohort.classification
    }
    file = data.file.model_copy(update={"name": out.resolve().name, "profile": VALIDATE, "cohorts": cohorts})
    uses = [use for use in data.catalogue.uses if use.task == CLASSIFICATION]
    photographs = {use.image_id: data.catalogue.photographs[use.image_id] for use in uses}
    groups = patient_groups(photographs.values(), ())
    return Study(out, file, settings, photographs, groups, [], dict.fromkeys(uses, TEST), {}, data.readings, [], models)


def inspected(study: Study, findings: Findings, progress: Progress, known: dict[str, Inspection]) -> Study:
    photographs = study.photographs
    inspections = inspect_all(photographs, study.file, findings, progress, known)
    left_out = {use: reason for use in study.splits if (reason := photographs[use.image_id].why_left_out)}
    if not any(photograph.readable for photograph in photographs.values()) and not findings.errors:
        findings.error("DATA", "it has no photograph to classify that can be read", "Add one")
    findings.raise_errors()
    join_patient_ids(study.file.cohorts, list(study.splits), photographs)
    copies = find_copies(photographs, inspections)
    groups = patient_groups(photographs.values(), (each.photographs for each in copies))
    splits = {use: split for use, split in study.splits.items() if use not in left_out}
    study = replace(study, groups=groups, copies=copies, splits=splits, left_out=left_out)
    trained_on = {model.name: model.trained_on for model in study.model_files.values()}
    study = replace(study, seen=seen_by_given_splits(list(splits), photographs, groups, trained_on, findings))
    findings.raise_errors()
    audit_test_sets(study, findings)
    return study
