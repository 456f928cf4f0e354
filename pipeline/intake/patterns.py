"""Patient, eye and label from the names of files and folders, by a pattern such as {patient}_{eye}_*.jpg."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import PurePosixPath

from pipeline.core.problems import Findings, InputError, Problem, counted, some_of
from pipeline.core.warning_kinds import Kind
from pipeline.tables import spellings
from pipeline.tables.cells import as_column_name, as_word
from pipeline.tables.reading import Table

MOST_OF_ONE_PATIENT = 12  # photographs, on average, for a part of their names to be taken for a patient's id
_WITH_EYE = (
    *("{patient}_{eye}_*", "{patient}_{eye}", "{patient}_*_{eye}_*", "{patient}_*_{eye}", "{eye}_{patient}_*"),
    *("{eye}_{patient}", "{patient}/{eye}/*", "{patient}/*/{eye}/*", "{patient}/{eye}_*", "{patient}/{eye}"),
    *("{patient}/*_{eye}_*", "{patient}/*_{eye}", "{patient}{eye}_*", "{patient}{eye}"),
)
_WITHOUT_EYE = ("{patient}/*", "{patient}_*")
_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DATE = re.compile(rf"(?<!\d)({_YEAR}[-_.]?{_MONTH}[-_.]?{_DAY}(\d{{6}})?|{_DAY}[-_.]{_DAY}[-_.]{_YEAR})(?!\d)")


def compiled(pattern: str, given_in: str = "pattern") -> re.Pattern[str]:
    """The pattern as an expression that matches the end of a path, in any letter case. `*` and each {name} stay within
    one file's or folder's name.
    """
    parts, names = re.split(r"\{([^{}]*)\}", pattern.replace("\\", "/")), []
    expression = ""
    for place, part in enumerate(parts):
        if place % 2:
            names.append(as_column_name(part))
            eyes = "|".join(sorted(spellings.EYE, key=len, reverse=True))
            expression += f"(?P<{names[-1]}>{eyes if names[-1] == 'eye' else '[^/]+?'})"
        else:
            expression += re.escape(part).replace(r"\*", "[^/]*")
    if not names or len(set(names)) < len(names) or not all(map(str.isidentifier, names)) or "image" in names:
        fix = "Name each part once, in braces, as in {patient}_{eye}_*.jpg"
        raise InputError(Problem(given_in, f"the pattern {pattern!r} cannot be used", fix))
    return re.compile(f"(?:^|/){expression}$", re.IGNORECASE)


def with_pattern(table: Table, pattern: str, findings: Findings) -> Table:
    """The table with its empty cells filled from the pattern. A name that does not fit is an error: it would be its own
    patient.
    """
    images, expression = table.columns["image"], compiled(pattern, table.file)
    found = _matches(expression, images)
    if not any(found) and all(table.text("patient")):
        return table  # The pattern is for another of the command's sources.
    if unfit := [image for image, match in zip(images, found, strict=True) if image and not match]:
        better = suggested(images)
        fix = "Correct the pattern, in which * is any text, or those names" + (f". {better} fits all" if better else "")
        findings.error(
            table.file, f"the pattern {pattern} does not fit {counted(len(unfit), 'name')}: {some_of(unfit)}", fix
        )
    filled = {
        name: [cell or (match[name] if match else "") for cell, match in zip(table.text(name), found, strict=True)]
        for name in expression.groupindex
    }
    return replace(table, columns=table.columns | filled)


def suggested(images: Sequence[str]) -> str | None:
    """The usual pattern that fits every name with the fewest patients, so that a visit is not taken for one."""
    paths = [PurePosixPath(image.replace("\\", "/")) for image in images if image]
    suffixes = {path.suffix.lower() for path in paths}
    suffix = suffixes.pop() if len(suffixes) == 1 else ".*"
    # The same file name in several folders is more likely a visit's number than a patient's.
    repeated = len({path.name for path in paths}) < len(paths)
    with_eye = sorted(_WITH_EYE, key=lambda pattern: repeated and "/" not in pattern)
    counts = {
        pattern: count
        for pattern in (pattern.replace("_", gap) + suffix for pattern in (*with_eye, *_WITHOUT_EYE) for gap in "_- ")
        if (count := _patients_by(pattern, paths)) and ("{eye}" in pattern or count < len(paths))
    }
    return min(counts, key=lambda pattern: ("{eye}" not in pattern, counts[pattern]), default=None)


def patients_of(images: Sequence[str], pattern: str) -> dict[str, str]:
    found = zip(images, _matches(compiled(pattern), images), strict=True)
    return {image: match["patient"] for image, match in found if match}


def warn_of_guess(pattern: str, cohort: str, patients: Mapping[str, str | None], findings: Findings) -> None:
    """`patients` are by file name."""
    findings.warn(
        f"The file names of {cohort} are read as {pattern}, which gives "
        f"{counted(len(set(patients.values())), 'patient')}. To change that, give --pattern.",
        (f"{image} is of {patient}" for image, patient in islice(patients.items(), 1)),
        kind=Kind.HOW_READ,
    )


def _matches(expression: re.Pattern[str], images: Sequence[str]) -> list[re.Match[str] | None]:
    return [expression.search(image.replace("\\", "/")) for image in images]


def _patients_by(pattern: str, paths: Sequence[PurePosixPath]) -> int | None:
    """The number of patients, if what the pattern takes for patients could be their ids."""
    expression = compiled(pattern)
    found = list(takewhile(bool, (expression.search(str(path)) for path in paths)))
    patients = {match["patient"] for match in found if match}
    if len(found) < len(paths) or len(patients) < 2 or len(paths) / len(patients) > MOST_OF_ONE_PATIENT:
        return None
    is_label = any(as_word(patient) in spellings.LABEL and len(patient) > 5 for patient in patients)
    # In {patient}{eye}, the end of any word could pass for an eye.
    joined = "}{" in pattern and not all(patient[-1].isdigit() for patient in patients)
    return None if is_label or joined or all(match and _holds_a_date(match) for match in found) else len(patients)


def _holds_a_date(match: re.Match[str]) -> bool:
    """Whether the patient's id holds a date, or a part of one. Each visit would then be a patient."""
    start, end = match.span("patient")
    return any(date.start() < end and date.end() > start for date in _DATE.finditer(match.string))
