"""Open a study's photographs and masks, to find those that are damaged, implausible or copies of one another."""

from dataclasses import replace

from pipeline.core.problems import Findings, counted
from pipeline.core.progress import Progress
from pipeline.core.warning_kinds import Kind
from pipeline.study.copies import find_copies
from pipeline.study.inspection import inspect_files, warn_of_implausible_files
from pipeline.study.known_inspections import KnownInspections
from pipeline.study.study import Study


def open_photographs(study: Study, findings: Findings, progress: Progress, known: KnownInspections | None) -> Study:
    photographs = study.photographs
    with progress.task("Checking photographs", len(photographs)) as tick:
        inspections = inspect_files(photographs.values(), tick, known)
    faults = {image_id: inspection.problems for image_id, inspection in inspections.items() if inspection.problems}
    if not study.file.leave_out_unreadable:
        findings.errors.extend(problem for problems in faults.values() for problem in problems)
    elif faults:
        for image_id in faults:
            photographs[image_id].readable = False
        examples = (f"{photographs[image_id].name} (row {photographs[image_id].row})" for image_id in faults)
        findings.warn(
            f"The files of {counted(len(faults), 'photograph')} are missing or cannot be read.",
            examples,
            kind=Kind.LEFT_OUT,
        )
    warn_of_implausible_files(photographs, inspections, findings)
    patterns = {
        key: found.pattern for key, found in inspections.items() if found.pattern is not None and key not in faults
    }
    return replace(study, copies=find_copies(photographs, inspections), vessel_patterns=patterns)
