"""A copy of a run that may leave the clinic. Every export is made from such a copy, and from nothing else.

The schema says which columns may leave at all. What is replaced or withheld within those goes by a column's name.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import LABELS
from pipeline.stats.bands import MISSING
from pipeline.store.filling import create_tables, index_pictures, insert
from pipeline.store.reader import Run
from pipeline.store.schema import DATABASE, SCHEMA
from pipeline.store.shared_levels import OWN_WORDS, SOURCE, shared_edges, shared_levels
from pipeline.store.tables import Tables, meta

# Image ids are hashes of paths, which anyone could guess at, so they are replaced too: by their rank.
# Visits are numbered within a patient, so that nothing shows who came on the same day.
_PSEUDONYMS = """
CREATE TEMP TABLE pseudonyms AS SELECT image_id AS id, path, patient, has_patient_id,
    printf('photo-%05d', row_number() OVER (ORDER BY image_id)) AS photo,
    printf('patient-%05d', dense_rank() OVER (ORDER BY first_image)) AS person,
    if(visit IS NULL, NULL, printf('%03d', dense_rank() OVER (PARTITION BY patient_group ORDER BY visit))) AS visit
FROM (SELECT *, min(image_id) OVER (PARTITION BY lower(source), patient) AS first_image FROM stored_images)
"""
_KEY = """
SELECT photo AS image, path, person AS patient, CASE WHEN has_patient_id THEN pseudonyms.patient END AS patient_id
FROM pseudonyms ORDER BY photo
"""
# Without this count, the comparisons that are left would pass for all that were made.
_COUNT_WITHHELD = """
INSERT INTO withheld_comparisons SELECT model, test_cohort, unit, ungradable, sum(count) FROM (
    SELECT model, test_cohort, unit, ungradable, 0 AS count FROM {screening}
    UNION ALL SELECT model, test_cohort, unit, ungradable, 1 FROM {fairness}
    UNION ALL SELECT model, test_cohort, unit, ungradable, -1 FROM fairness
) GROUP BY ALL ORDER BY ALL
"""
# By column. In these, `t` is the stored table.
_REPLACEMENTS = {
    "image_id": "(SELECT photo FROM pseudonyms WHERE id = t.image_id)",
    "neighbour_id": "(SELECT photo FROM pseudonyms WHERE id = t.neighbour_id)",
    "patient_group": "(SELECT photo FROM pseudonyms WHERE id = t.patient_group)",
    "path": "(SELECT photo FROM pseudonyms WHERE id = t.image_id)",
    "patient": "(SELECT person FROM pseudonyms WHERE id = t.image_id)",
    "visit": "(SELECT visit FROM pseudonyms WHERE id = t.image_id)",
    "stratum": "(SELECT number FROM stratum_numbers WHERE stratum = t.stratum)",
    "eye": "if(t.eye IN ('left', 'right'), t.eye, NULL)",
    "view": "if(t.view IN ('full', 'crop'), t.view, NULL)",
}
_WITH_BURNED_IN_TEXT = "SELECT image_id FROM stored_images WHERE burned_in"
_LEVEL_COLUMNS = ("level", "reference_level")
_NO_SUBGROUPS = re.compile(r"No subgroups by (\S+):")
_PREDICTS_THE_LABEL = re.compile(r"(?<=, )\S+(?= alone predicts the label)")


def copy_with_pseudonyms(run: Run, copy: Path, photographs: bool, attributes: Sequence[str] = ()) -> pd.DataFrame:
    """Returns the key from pseudonyms back to file names and patient ids. One run always gets the same pseudonyms.

    `attributes` are those that the user has named as safe to share.
    """
    images, screening = run.table("images"), run.description.screening
    of_photographs = (
        run.table("levels").merge(run.table("attributes"), how="left").merge(images[["image_id", "patient_group"]])
    )
    levels = shared_levels(of_photographs, attributes, screening.bands)
    copy.mkdir(parents=True)
    with duckdb.connect(copy / DATABASE) as connection:
        stored = run.attach_to(connection)
        create_tables(connection)
        connection.register("stored_images", images.astype({"visit": "string"}))
        connection.execute(_PSEUDONYMS)
        connection.register("stratum_numbers", _stratum_numbers(run))
        connection.register("shared_levels", levels)
        connection.register("named", pd.DataFrame({"attribute": attributes}, dtype="string"))
        connection.register("shared_statistics", _levels_with_statistics(levels))
        for table in (table for table in run.tables_with_rows() if table not in ("meta", "warnings")):
            columns = [
                name
                for name, column in SCHEMA[table].items()
                if column.shared and name in stored[table] and (photographs or column.kind != "BLOB")
            ]
            if columns:
                connection.execute(f"INSERT INTO {table} BY NAME {_selection(run, table, columns)}")
        if "fairness" in stored and (not run.pseudonymised or len(run.table("withheld_comparisons"))):
            connection.execute(
                _COUNT_WITHHELD.format(screening=run.source("screening"), fairness=run.source("fairness"))
            )
        shared = {*attributes, SOURCE, *OWN_WORDS}
        insert(connection, _shared_meta(run, shared) + Tables(warnings=_shared_warnings(run, shared)))
        index_pictures(connection)
        return connection.execute(_KEY).df()


def _selection(run: Run, table: str, columns: Sequence[str]) -> str:
    """The query that gives a table's rows as they may leave."""
    expressions = {column: _REPLACEMENTS.get(column, f't."{column}"') for column in columns}
    for column in (column for column in columns if SCHEMA[table][column].kind == "BLOB"):
        expressions[column] = f'if(t.image_id IN ({_WITH_BURNED_IN_TEXT}), NULL, t."{column}")'
    source = f"{run.source(table)} t"
    if table == "images":
        source += " ORDER BY t.image_id"  # which is the order of the pseudonyms
    elif table in ("levels", "attributes"):  # An attribute's value leaves only as its subgroup.
        expressions |= {"level": "s.name", "rank": "s.rank"} if table == "levels" else {"value": "s.name"}
        source = f"run.levels t JOIN shared_levels s USING (attribute, level) SEMI JOIN run.{table} USING (attribute)"
    elif table == "expert_ratios":  # Those from the user's columns are attributes.
        source += " WHERE t.headings IS NULL OR list_has_all((SELECT list(attribute) FROM named), t.headings)"
    elif "attribute" in SCHEMA[table]:
        tests = ["t.attribute IN (SELECT attribute FROM shared_statistics)"]
        for column in (column for column in _LEVEL_COLUMNS if column in columns):
            name = f"(SELECT name FROM shared_statistics s WHERE s.attribute = t.attribute AND s.level = t.{column})"
            expressions[column] = name
            tests.append(f"{name} IS NOT NULL")
        source += f" WHERE t.attribute IS NULL OR ({' AND '.join(tests)}) ORDER BY t.rowid"
    selected = ", ".join(f'{expression} AS "{column}"' for column, expression in expressions.items())
    return f"SELECT {selected} FROM {source}"


def _levels_with_statistics(levels: pd.DataFrame) -> pd.DataFrame:
    """A level that was merged with another has none, since the stored ones are of its parts."""
    rows = levels.loc[~levels["merged"], ["attribute", "level", "name"]].to_numpy().tolist()
    rows += [[attribute, MISSING, MISSING] for attribute in levels["attribute"].unique()]
    rows += [["label", label, label] for label in LABELS]
    return pd.DataFrame(rows, columns=["attribute", "level", "name"]).drop_duplicates(["attribute", "level"])


def _stratum_numbers(run: Run) -> pd.DataFrame:
    """A user's strata may be postcodes or dates. One stratum has the same number in every table."""
    tables = (table for table, columns in SCHEMA.items() if "stratum" in columns)
    strata = sorted({stratum for table in tables for stratum in run.table(table, ["stratum"])["stratum"].dropna()})
    numbers = [f"{number:0{len(str(len(strata)))}d}" for number in range(1, len(strata) + 1)]
    return pd.DataFrame({"stratum": strata, "number": numbers}, dtype="string")


def _shared_meta(run: Run, shared: Collection[str]) -> Tables:
    screening = run.description.screening
    bands = {name: shared_edges(name, edges) for name, edges in screening.bands.items() if name in shared}
    named = [name for name in screening.attributes if name in shared]
    settings = replace(screening, bands={name: edges for name, edges in bands.items() if edges}, attributes=named)
    marked = Tables(meta=run.rows("meta")) + meta(pseudonymised=True)
    return marked if settings == screening else marked + meta(screening=settings)


def _shared_warnings(run: Run, shared: Collection[str]) -> Iterator[Row]:
    """The run's warnings, without what they say of an attribute that is withheld."""
    columns = [name for name, column in SCHEMA["warnings"].items() if column.shared]
    for row in run.rows("warnings"):
        if (without_subgroups := _NO_SUBGROUPS.match(row["message"])) and without_subgroups[1] not in shared:
            continue
        message = _PREDICTS_THE_LABEL.sub(
            lambda attribute: attribute[0] if attribute[0] in shared else "a withheld attribute", row["message"]
        )
        yield dict.fromkeys(row) | {column: row[column] for column in columns} | {"message": message}
