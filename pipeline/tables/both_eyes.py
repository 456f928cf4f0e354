"""Tables with a row for each patient and a column of photographs for each eye."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.warning_kinds import Kind
from pipeline.tables import spellings
from pipeline.tables.cells import as_column_name
from pipeline.tables.reading import Table

ONE_LABEL_A_PATIENT = (
    "a healthy eye counts as glaucoma where its fellow eye has it. Figures by photograph, such as the AUROC and the "
    "sensitivity, therefore understate a model that is right about each eye. Quote the screening results by patient, "
    "which this does not affect, or give each eye its own label."
)


def side_of(heading: str) -> str | None:
    """The eye that a heading such as `Left-Fundus` or `image_OD` is about."""
    sides = {spellings.EYE.get(word) for word in _words(heading)} - {None}
    return sides.pop() if len(sides) == 1 else None


def without_side(heading: str) -> list[str]:
    return [word for word in _words(heading) if word not in spellings.EYE]


def numbered_names(columns: Mapping[str, list[str]]) -> dict[str, str]:
    """A name for each of the user's headings: `image`, `image 2` and so on. No heading is read with a space."""
    return {
        _numbered(ours, place): heading for ours, headings in columns.items() for place, heading in enumerate(headings)
    }


def one_row_a_photograph(table: Table, columns: Mapping[str, list[str]], findings: Findings) -> Table:
    images = columns.get("image", [])
    if _numbered("image", 1) not in table.columns:
        return table
    for ours, headings in columns.items():
        for image, heading in zip(images, headings if len(headings) > 1 else (), strict=False):
            if {side_of(image), side_of(heading)} == {"left", "right"}:
                what = f"the {ours} in {heading} would go with the photograph in {image}, of the other eye"
                raise InputError(Problem(table.file, what, f"List the headings of {ours} in the order of image's"))
    places = [
        (index, place)
        for index in range(len(table.rows))
        for place in range(len(images))
        if table.text(_numbered("image", place))[index]
    ]
    long = {
        name: [table.columns.get(_numbered(name, place), cells)[index] for index, place in places]
        for name, cells in table.columns.items()
        if " " not in name
    }
    long.setdefault("eye", [side_of(images[place]) or "" for _, place in places])
    if "label" in table.columns and _numbered("label", 1) not in table.columns:
        findings.warn(
            f"{Path(table.file).name} has one label for the {len(images)} photographs of a row, so the label is the "
            f"patient's: {ONE_LABEL_A_PATIENT}",
            kind=Kind.ONE_LABEL_FOR_BOTH_EYES,
        )
    return replace(table, rows=[table.rows[index] for index, _ in places], columns=long, row_is_patient=True)


def _numbered(name: str, place: int) -> str:
    return f"{name} {place + 1}" if place else name


def _words(heading: str) -> list[str]:
    return re.findall(r"(?:left|right)(?=[a-z])|[^\W_]+", as_column_name(heading))
