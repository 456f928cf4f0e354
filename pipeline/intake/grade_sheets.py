"""A sheet of grades for a finished run: a row for each grade, or a column for each reader."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from pipeline.core.problems import Findings, InputError, Problem, counted, some_of
from pipeline.core.screening_terms import NO_MAJORITY
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Kind
from pipeline.intake.columns.dialect import Dialect
from pipeline.store.tables import Tables
from pipeline.study.photographs import comparable_id, shareable_path
from pipeline.study.readings import Reading, majority_labels, readings_of
from pipeline.tables.cells import MISSING_WORDS, as_word, folded
from pipeline.tables.paths import one_spelling
from pipeline.tables.reading import Table
from pipeline.tables.sheets import TableSource

SOLE_READER = "reader"  # whose grades are in a column that names nobody
_PLACE = ("image", "cohort", "patient")
_NOT_A_READER = re.compile(
    r"image|cohort|patient|stratum|sampling_probability|eye|visit|data|.*(note|comment|remark)s?"
)
_YES_OR_NO = {"yes", "no"}
_UNKNOWN_IMAGE = "Name it as the run does, and add cohort and patient columns if several photographs have that name"


def read_grade_sheet(
    source: TableSource, photographs: pd.DataFrame, drawn: Collection[str], dialect: Dialect, findings: Findings
) -> list[Reading]:
    """`photographs` has the run's `image_id`, `path`, `cohort` and `patient`. An empty cell is a grade to come."""
    table = dialect.read(source, ["image"], [*_PLACE, "reader", "grade"])
    if "reader" in table.columns and "grade" not in table.columns:
        fix = f"Add one, or give your own heading {dialect.naming('grade')}"
        raise InputError(Problem(table.file, "it has a column of readers, but none named grade", fix, 1))
    if "reader" in table.columns:
        columns = [(table.columns["reader"], table.columns["grade"])]
    else:
        names = _reader_columns(table, dialect, findings)
        columns = [([reader] * len(table.rows), table.columns[name]) for name, reader in names.items()]
    image_ids = _identified(table, photographs, set(drawn))
    cells = [
        (table.rows[index], table.columns["image"][index], image_ids[index], readers[index], grades[index])
        for index in range(len(table.rows))
        for readers, grades in columns
        if grades[index].casefold() not in MISSING_WORDS
    ]
    if not cells:
        raise InputError(Problem(table.file, "it holds no grade", "Fill in the grades, and save it"))
    rows, *values = map(list, zip(*cells, strict=True))
    # `readings_of` asks for a photograph by its image and cohort, so the id goes in place of the cohort.
    long = replace(table, rows=rows, columns=dict(zip(("image", "cohort", "reader", "grade"), values, strict=True)))
    dialect.report_unused_names()
    grades = dialect.choices(long, "grade")
    return readings_of(long, grades, lambda _, image_id: image_id or None, _UNKNOWN_IMAGE, findings)


def _reader_columns(table: Table, dialect: Dialect, findings: Findings) -> dict[str, str]:
    """The reader of each column that holds any grade."""
    words, others = {}, []
    for name, cells in table.columns.items():
        filled = {as_word(cell) for cell in set(cells)} - MISSING_WORDS
        if filled and not _NOT_A_READER.fullmatch(name):
            if filled & dialect.meanings(replace(table, columns={"grade": cells}), "grade").keys():
                words[name] = filled
            else:
                others.append(name)
    if not words:
        fix = f"Fill in a column for each reader. If the grades are codes, explain them {dialect.explaining('grade')}"
        raise InputError(Problem(table.file, "no column holds grades, such as nonglaucoma or probable glaucoma", fix))
    in_words = [name for name, filled in words.items() if not filled <= _YES_OR_NO]
    for name in words:
        if (name == "label" and len(words) > 1) or (in_words and name not in in_words):
            fix = f"If it is not, add --ignore-column {name}. If it is, head it with a name and write it in grades"
            findings.error(table.file, f"the column {name} may or may not be a reader's", fix, 1)
    if others:
        findings.warn(
            f"In the sheet of grades, these columns hold no grade and are not used: {some_of(others, 10)}.",
            kind=Kind.HOW_READ,
        )
    if list(words) in (["grade"], ["label"]):
        return dict.fromkeys(words, SOLE_READER)
    return {name: table.headings.get(name, name).strip() for name in words}


def _identified(table: Table, photographs: pd.DataFrame, drawn: set[str]) -> list[str]:
    """Each row's image id, or "". A spreadsheet drops leading zeros, so names are compared without them."""
    names = [one_spelling(shareable_path(image)) for image in table.columns["image"]]
    keyed = photographs.assign(key=[comparable_id(one_spelling(path)) for path in photographs["path"].tolist()])
    by_name = defaultdict(list)
    for photograph in keyed[keyed["key"].isin(set(map(comparable_id, names)))].itertuples():
        by_name[photograph.key].append(photograph)
    image_ids = []
    for name, cohort, patient in zip(names, table.text("cohort"), table.text("patient"), strict=True):
        fitting = by_name.get(comparable_id(name), [])
        fitting = [found for found in fitting if not cohort or _same(found.cohort, cohort)]
        fitting = [found for found in fitting if _same(found.patient, patient)] or fitting
        fitting = [found for found in fitting if found.image_id in drawn] or fitting
        fitting = [found for found in fitting if one_spelling(found.path) == name] or fitting
        candidates = {found.image_id for found in fitting}
        image_ids.append(candidates.pop() if len(candidates) == 1 else "")
    return image_ids


def _same(ours: str, theirs: str) -> bool:
    return comparable_id(ours) == comparable_id(theirs)


def with_readings(
    observed: Tables,
    photographs: pd.DataFrame,
    readings: Sequence[Reading],
    labels_from_readers: Collection[str],
    findings: Findings,
) -> Tables:
    """The tables of `observed` that change, each whole. A reader in `readings` replaces the one of that name.

    In the cohorts named in `labels_from_readers`, a photograph with no label gets the readers' majority.
    """
    new_readers = {folded(reading.reader) for reading in readings}
    kept = [Reading(**row) for row in observed["readings"] if folded(row["reader"]) not in new_readers]
    tables = Tables(readings=map(vars, [*kept, *readings]))
    read = photographs[photographs["image_id"].isin({reading.image_id for reading in readings})]
    for cohort in sorted(set(labels_from_readers) - set(read["cohort"])):
        fix = f"Name one of: {some_of(read['cohort'].unique(), 20)}"
        findings.error("--labels-from-readers", f"no cohort {cohort!r} has readings", fix)
    if not labels_from_readers:
        return tables
    tested = {row["image_id"] for row in observed["splits"] if row["task"] == CLASSIFICATION}
    unlabelled = tested & set(read.loc[read["cohort"].isin(labels_from_readers) & read["label"].isna(), "image_id"])
    sampled = photographs.loc[photographs["sampling_probability"] < 1, "cohort"]
    not_drawn = read[read["image_id"].isin(unlabelled) & read["cohort"].isin(sampled)]
    for cohort, rows in not_drawn[not_drawn["sampling_probability"].isna()].groupby("cohort"):
        what = (
            f"{cohort} is weighted by sampling probabilities, and the sheet would label "
            f"{counted(len(rows), 'photograph')} of patients who have none ({some_of(rows['path'])})"
        )
        fix = "Remove their grades from the sheet. To grade more patients, draw them with `fundusgap sample`"
        findings.error("--labels-from-readers", what, fix)
    labels = {key: label for key, label in majority_labels([*kept, *readings]).items() if key in unlabelled}
    if undecided := unlabelled - labels.keys():
        findings.warn(
            f"The readers have no majority on {counted(len(undecided), 'photograph')}, which are left out. The rest "
            "are the easier cases, so the figures are too optimistic.",
            kind=Kind.UNDECIDED_LEFT_OUT,
        )
    dropped = [row for row in observed["splits"] if row["task"] == CLASSIFICATION and row["image_id"] in undecided]
    return tables + Tables(
        images=({**row, "label": labels.get(row["image_id"], row["label"])} for row in observed["images"]),
        splits=(row for row in observed["splits"] if row["task"] != CLASSIFICATION or row["image_id"] not in undecided),
        left_out=[
            *observed["left_out"],
            *({key: row[key] for key in ("task", "cohort", "image_id")} | {"reason": NO_MAJORITY} for row in dropped),
        ],
        cohorts=(
            {**row, "labels_from_readers": True} if row["cohort"] in labels_from_readers else row
            for row in observed["cohorts"]
        ),
    )
