"""The one way from a command's inputs to a checked study, with every problem listed before any work is done."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import TEST
from pipeline.study.checks.audit import audit
from pipeline.study.groups import join_patient_ids, patient_groups
from pipeline.study.study import Study

if TYPE_CHECKING:
    from pipeline.study.known_inspections import KnownInspections


class Purpose(ABC):
    """A command's inputs, and what the command does with their photographs."""

    opens_photographs = True

    @abstractmethod
    def read(self, findings: Findings) -> Study:
        """The study as its tables and model files give it, before any photograph is opened."""

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        """Put each photograph in a split, or leave it out. By default, every one is a test photograph."""
        if not any(photograph.readable for photograph in study.photographs.values()) and not findings.errors:
            findings.error(str(study.path), "it lists no photograph to classify that can be read", "Add one")
        findings.raise_errors()
        left_out = {use: reason for use in study.uses if (reason := study.photographs[use.image_id].why_left_out)}
        return replace(study, splits={use: TEST for use in study.uses if use not in left_out}, left_out=left_out)


def read_study(
    purpose: Purpose,
    findings: Findings,
    progress: Progress,
    known: "KnownInspections | None" = None,
    listed: Study | None = None,
) -> Study:
    """The study as far as it could be read. It is fit for use only if `findings` has no error.

    Files in `known` are not decoded again, and new ones join it. `listed` is the result of `purpose.read`, from a
    caller that needed it earlier. Raises InputError where a fault leaves nothing more to check.
    """
    study = listed or purpose.read(findings)
    progress.remark(findings.remarks)
    if purpose.opens_photographs:
        from pipeline.intake.opening import open_photographs  # It loads OpenCV, which `evaluate` does without.

        study = open_photographs(study, findings, progress, known)
    join_patient_ids(study.file.cohorts, study.uses, study.photographs)
    study = replace(study, groups=patient_groups(study.photographs.values(), study.copies))
    study = purpose.assign(study, findings, progress)
    if study.complete:  # Otherwise the audit would report the same faults again, as empty cohorts.
        audit(study.in_fold(), findings)
    return study
