"""Whether the training sets are fit to train on."""

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    FIRST_FOLD,
    GLAUCOMA,
    LABELS,
    POOLED,
    SEGMENTATION,
    TASKS,
    TRAIN,
    VALIDATION,
)
from pipeline.core.warning_kinds import Kind
from pipeline.study.study import Study

NOTABLE_PREVALENCE_GAP = 0.1


def require_enough_to_train(study: Study, findings: Findings) -> None:
    for fold in study.fold_numbers:
        _require_enough_in_fold(study.in_fold(fold), fold, findings)


def _require_enough_in_fold(study: Study, fold: int, findings: Findings) -> None:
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
            elif trains and len(members) > 1 and len({member.patient_key for member in members}) == 1:
                what = "PatientID tag" if members[0].patient_from_tag else "patient id"
                findings.error(
                    file,
                    f"every {task} file of cohort {cohort!r} has the same {what}, so the cohort is one patient",
                    "Give each patient's own id in the manifest's patient column, which wins over DICOM's tag",
                )
            elif trains:
                fix = "Add patients, or set test_only = true"
                training = study.members(task, [cohort], (TRAIN,))
                if lacking := [split for split in (TRAIN, VALIDATION) if not study.members(task, [cohort], (split,))]:
                    findings.error(file, f"{place} left for the {lacking[0]} split", fix)
                elif task == CLASSIFICATION and (absent := set(LABELS) - {member.label for member in training}):
                    findings.error(file, f"{place} labelled {absent.pop()} to train on", fix)


def warn_of_uncalibrated_folds(study: Study, findings: Findings) -> None:
    folds = [study.in_fold(fold) for fold in study.fold_splits]
    for model, cohorts in study.models(CLASSIFICATION).items():
        labels = [{member.label for member in fold.members(CLASSIFICATION, cohorts, (VALIDATION,))} for fold in folds]
        if lacking := sum(len(of_fold) == 1 for of_fold in labels):
            findings.warn(
                f"In {lacking} of {len(folds)} folds, the validation photographs of the classifier {model} have one "
                "label. It cannot be calibrated on them, so distrust its sensitivity and specificity, or add patients.",
                kind=Kind.DOUBTFUL_THRESHOLD,
            )


def warn_of_pooling(study: Study, findings: Findings) -> None:
    prevalence = {
        cohort: sum(member.label == GLAUCOMA for member in members) / len(members)
        for cohort in study.models(CLASSIFICATION).get(POOLED, [])
        if (members := study.members(CLASSIFICATION, [cohort], (TRAIN,)))
    }
    if prevalence and max(prevalence.values()) - min(prevalence.values()) > NOTABLE_PREVALENCE_GAP:
        shares = some_of((f"{share:.0%} in {cohort}" for cohort, share in prevalence.items()), most=6)
        findings.warn(
            f"The share of glaucoma in training differs between cohorts ({shares}), so the pooled classifier "
            "can gain by recognising the camera.",
            kind=Kind.POOLED_COHORTS_DIFFER,
        )


def warn_of_whole_photographs(study: Study, findings: Findings) -> None:
    uncroppable = [member for member in study.members(CLASSIFICATION) if not member.cropped and not member.disc_mask]
    if uncroppable and not study.models(SEGMENTATION) and not study.crops_by_finder:
        findings.warn(
            "Classified whole, for want of a disc_mask or a segmenter to crop by: "
            f"{counted(len(uncroppable), 'photograph')}. To have them cropped, add a segmentation manifest, or "
            'set settings.crop.by = "finder".',
            kind=Kind.CROPS,
        )
