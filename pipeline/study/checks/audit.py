"""The audit: what a study's design forbids, and what a reader of its results should know."""

from collections.abc import Callable
from typing import NamedTuple

from pipeline.core.problems import Findings, Notice
from pipeline.core.vocabulary import SEGMENTATION
from pipeline.study.checks.outside_models import (
    refuse_external_validation,
    require_unseen_patients,
    warn_of_folds_with_one_label,
    warn_of_score_scales,
)
from pipeline.study.checks.patients import warn_of_doubtful_ids, warn_of_missing_ids
from pipeline.study.checks.photographs import warn_of_copies, warn_of_left_out, warn_of_small_tests
from pipeline.study.checks.shared_patients import report_overlapping_ids, warn_of_shared_patients
from pipeline.study.checks.shortcuts import warn_of_shortcuts
from pipeline.study.checks.training_data import warn_of_cup_segmenters_data, warn_of_finders_data
from pipeline.study.checks.training_sets import (
    require_enough_to_train,
    warn_of_pooling,
    warn_of_uncalibrated_folds,
    warn_of_whole_photographs,
)
from pipeline.study.study import Study

MOST_WARNINGS_OF_A_CHECK = 40  # A score table may have a thousand cohorts.


def tables(study: Study) -> bool:
    return True


def splits(study: Study) -> bool:
    return bool(study.splits or study.left_out)


def training(study: Study) -> bool:
    return study.trains


def outside_models(study: Study) -> bool:
    """The study tests only models that were trained elsewhere, so a split column tells what they learnt from."""
    return bool(study.trained_elsewhere) and not study.trains


def supplied_scores(study: Study) -> bool:
    return study.scores is not None


def finder(study: Study) -> bool:
    tunes_it = bool(study.models(SEGMENTATION)) and study.settings.segmentation.network == "finder"
    return study.crops_by_finder or tunes_it


def cup_segmenter(study: Study) -> bool:
    """The built-in one measures the study's photographs."""
    return not study.scores and not (study.earlier_run and study.earlier_run.trained_a_cup_segmenter)


class Check(NamedTuple):
    report: Callable[[Study, Findings], None]
    needs: Callable[[Study], bool]


CHECKS = (
    Check(require_enough_to_train, needs=training),
    Check(refuse_external_validation, needs=outside_models),
    Check(require_unseen_patients, needs=outside_models),
    Check(warn_of_uncalibrated_folds, needs=training),
    Check(warn_of_left_out, needs=splits),
    Check(warn_of_missing_ids, needs=splits),
    Check(warn_of_doubtful_ids, needs=tables),
    Check(report_overlapping_ids, needs=splits),
    Check(warn_of_copies, needs=splits),
    Check(warn_of_shared_patients, needs=splits),
    Check(warn_of_small_tests, needs=splits),
    Check(warn_of_pooling, needs=training),
    Check(warn_of_whole_photographs, needs=training),
    Check(warn_of_finders_data, needs=finder),
    Check(warn_of_cup_segmenters_data, needs=cup_segmenter),
    Check(warn_of_shortcuts, needs=splits),
    Check(warn_of_folds_with_one_label, needs=supplied_scores),
    Check(warn_of_score_scales, needs=supplied_scores),
)


def audit(study: Study, findings: Findings) -> None:
    """Run every check for which the study has what it needs."""
    for check in CHECKS:
        if check.needs(study):
            end = len(findings.warnings) + MOST_WARNINGS_OF_A_CHECK
            check.report(study, findings)
            if findings.warnings[end:]:
                kind = findings.warnings[end].kind
                findings.warnings[end:] = [Notice("More warnings like the last one are not listed.", kind=kind)]
