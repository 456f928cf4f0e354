"""What a study's design forbids, and what a reader of its results should know."""

from collections import Counter, defaultdict
from functools import partial

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    FIRST_FOLD,
    GLAUCOMA,
    LABELS,
    POOLED,
    SEGMENTATION,
    SPLITS,
    TASKS,
    TEST,
    TRAIN,
    VALIDATION,
)
from pipeline.study.checks.finders_data import warn_of_finders_data
from pipeline.study.checks.patients import warn_of_doubtful_ids
from pipeline.study.checks.shared_patients import STUDY_CURE, IdOverlaps, ids_by_place, is_settled
from pipeline.study.checks.shortcuts import warn_of_shortcuts
from pipeline.study.study import Study

NOTABLE_PREVALENCE_GAP = 0.1
FEW_TEST_PATIENTS = 10


def audit(study: Study, findings: Findings) -> None:
    for fold in study.fold_numbers:
        _require_enough_to_train(study.in_fold(fold), fold, findings)
    _warn_of_uncalibrated_folds(study, findings)
    _warn_of_left_out(study, findings)
    _warn_of_missing_ids(study, findings)
    warn_of_doubtful_ids(study.photographs.values(), findings)
    _report_overlapping_ids(study, findings)
    _warn_of_copies(study, findings)
    _warn_of_sharing(study, findings)
    _warn_of_small_tests(study, findings)
    _warn_of_pooling(study, findings)
    _warn_of_whole_photographs(study, findings)
    _warn_of_finders_data(study, findings)
    warn_of_shortcuts(study, findings)


def audit_test_sets(study: Study, findings: Findings) -> None:
    """For a study that trains nothing."""
    _warn_of_left_out(study, findings)
    _warn_of_missing_ids(study, findings)
    warn_of_doubtful_ids(study.photographs.values(), findings)
    _warn_of_copies(study, findings)
    _warn_of_sharing(study, findings)
    _warn_of_small_tests(study, findings)
    _warn_of_finders_data(study, findings)


def _require_enough_to_train(study: Study, fold: int, findings: Findings) -> None:
    file = str(study.path)
    for task in TASKS:
        needs = "a disc_mask" if task == SEGMENTATION else "a label"
        if study.cohorts(task) and not study.models(task):
            findings.error(file, f"only test_only cohorts list {task}", f"Add a cohort that trains for {task}")
        for cohort in study.cohorts(task):
            place = f"cohort {cohort!r} has no {task} photograph"
            members, trains = study.members(task, [cohort]), not study.file.cohorts[cohort].test_only
            if not members and (trains or fold == FIRST_FOLD):  # A test-only cohort is in the first fold alone.
                findings.error(file, f"{place} with {needs}", f"Give its photographs {needs}, or remove the task")
            elif trains and len(members) > 1 and len({each.patient_key for each in members}) == 1:
                what = "PatientID tag" if members[0].patient_from_tag else "patient id"
                findings.error(
                    file,
                    f"every {task} file of cohort {cohort!r} has the same {what}, so the cohort is one patient",
                    "Give each patient's own id in the manifest's patient column, which wins over DICOM's tag",
                )
            elif trains:
                cure = "Add patients, or set test_only = true"
                training = study.members(task, [cohort], (TRAIN,))
                if lacking := [split for split in (TRAIN, VALIDATION) if not study.members(task, [cohort], (split,))]:
                    findings.error(file, f"{place} left for the {lacking[0]} split", cure)
                elif task == CLASSIFICATION and (absent := set(LABELS) - {member.label for member in training}):
                    findings.error(file, f"{place} labelled {absent.pop()} to train on", cure)


def _warn_of_uncalibrated_folds(study: Study, findings: Findings) -> None:
    folds = [study.in_fold(fold) for fold in study.fold_splits]
    for model, cohorts in study.models(CLASSIFICATION).items():
        labels = [{each.label for each in fold.members(CLASSIFICATION, cohorts, (VALIDATION,))} for fold in folds]
        if lacking := sum(len(own) == 1 for own in labels):
            findings.warn(
                f"In {lacking} of {len(folds)} folds, the validation photographs of the classifier {model} have one "
                "label. It cannot be calibrated on them, so distrust its sensitivity and specificity, or add patients."
            )


def _warn_of_left_out(study: Study, findings: Findings) -> None:
    counts = Counter((use.task, use.cohort, reason) for use, reason in study.left_out.items())
    for (task, cohort, reason), count in counts.items():
        findings.warn(f"Left out of {task} in {cohort}: {counted(count, 'photograph')} with {reason}.")


def _warn_of_missing_ids(study: Study, findings: Findings) -> None:
    used = (study.photographs[image_id] for image_id in {use.image_id for use in study.splits})
    counts = Counter(photograph.source for photograph in used if photograph.patient is None)
    if counts:
        sources = some_of((f"{source} {count:,}" for source, count in sorted(counts.items())), most=6)
        leak = "two photographs of one person may lie in training and test, and " * any(map(study.models, TASKS))
        findings.warn(
            f"No patient id for {counted(counts.total(), 'photograph')} ({sources}). Each counts as its own patient, "
            f"so {leak}intervals may be too narrow."
        )


def _report_overlapping_ids(study: Study, findings: Findings) -> None:
    settled = partial(is_settled, study.file.cohorts)
    training = [name for name, cohort in study.file.cohorts.items() if not cohort.test_only]
    overlaps = IdOverlaps(str(study.path), STUDY_CURE, training)
    overlaps.report(ids_by_place(study.splits, study.photographs), settled, findings)


def _warn_of_copies(study: Study, findings: Findings) -> None:
    kinds = {
        "Copies of one photograph, each kept in one split and counted as one patient": study.copies,
        "Copies under different patient ids": [each for each in study.copies if each.patients_differ],
        "Copies with different labels, which cannot both be right": [
            each for each in study.copies if each.labels_differ
        ],
    }
    for kind, sets in kinds.items():
        if sets:
            examples = (" = ".join(copy.name for copy in each.photographs) for each in sets)
            findings.warn(f"{kind}: {counted(len(sets), 'set')}.", examples)


def _warn_of_sharing(study: Study, findings: Findings) -> None:
    places = defaultdict(set)
    for use in study.splits:
        places[study.groups[use.image_id]].add((use.task, use.cohort))
    pairs = Counter((a, b) for used in places.values() for a in used for b in used if a < b and a[1] != b[1])
    for ((task_a, cohort_a), (task_b, cohort_b)), count in sorted(pairs.items()):
        patients = counted(count, "patient")
        if task_a == task_b:
            findings.warn(
                f"{cohort_a} and {cohort_b} share {patients} for {task_a}. Each lies in the same split of both, "
                "so the two cohorts are not independent."
            )
        else:
            findings.warn(
                f"Photographs of {patients} serve {task_a} in {cohort_a} and {task_b} in {cohort_b}. "
                "A segmenter may have trained on photographs that a classifier is tested on."
            )


def _warn_of_small_tests(study: Study, findings: Findings) -> None:
    for task in TASKS:
        for cohort in study.cohorts(task):
            tested = study.members(task, [cohort], SPLITS if study.folds and task == CLASSIFICATION else (TEST,))
            if task == CLASSIFICATION and tested and not any(member.label for member in tested):
                continue
            for label in LABELS if task == CLASSIFICATION else [None]:
                patients = {study.groups[member.id] for member in tested if label in (None, member.label)}
                if len(patients) < FEW_TEST_PATIENTS:
                    who = counted(len(patients), f"{label or ''} patient".strip())
                    findings.warn(f"The {task} test set of {cohort} has {who}: too few for a useful interval.")


def _warn_of_pooling(study: Study, findings: Findings) -> None:
    prevalence = {
        cohort: sum(member.label == GLAUCOMA for member in members) / len(members)
        for cohort in study.models(CLASSIFICATION).get(POOLED, [])
        if (members := study.members(CLASSIFICATION, [cohort], (TRAIN,)))
    }
    if prevalence and max(prevalence.values()) - min(prevalence.values()) > NOTABLE_PREVALENCE_GAP:
        shares = some_of((f"{share:.0%} in {cohort}" for cohort, share in prevalence.items()), most=6)
        findings.warn(
            f"The share of glaucoma in training differs between cohorts ({shares}), so the pooled classifier "
            "can gain by recognising the camera."
        )


def _warn_of_whole_photographs(study: Study, findings: Findings) -> None:
    uncroppable = [member for member in study.members(CLASSIFICATION) if not member.cropped and not member.disc_mask]
    if uncroppable and not study.models(SEGMENTATION) and not study.crops_by_finder:
        findings.warn(
            "Classified whole, for want of a disc_mask or a segmenter to crop by: "
            f"{counted(len(uncroppable), 'photograph')}. To have them cropped, add a segmentation manifest, or "
            'set settings.crop.by = "finder".'
        )


def _warn_of_finders_data(study: Study, findings: Findings) -> None:
    if study.crops_by_finder or (study.models(SEGMENTATION) and study.settings.segmentation.network == "finder"):
        warn_of_finders_data((study.photographs[use.image_id] for use in study.splits), findings)
