"""A copy of a run that may leave the clinic. Every export is made from such a copy, and from nothing else."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import pandas as pd

from pipeline.core.vocabulary import FEWEST_PATIENTS_IN_A_LEVEL, ROW_ID
from pipeline.stats.bands import MISSING
from pipeline.store.reader import attach
from pipeline.store.schema import DATABASE, TABLES
from pipeline.store.writer import create_tables, index_pictures

LEAST_SHARED = 0.9  # of an attribute's photographs, that must have a value which enough known patients share

_ID_COLUMNS = ("image_id", "neighbour_id", "patient_group")
_NEVER = {("embeddings", "vector"), ("warnings", "examples"), ("models", "weights"), ("probed_crops", "picture")}

# Image ids are hashes of paths, which anyone could guess at, so they are replaced too: by their rank.
_NAMES = """
CREATE TEMP TABLE names AS SELECT image_id AS id, path, patient, has_patient_id,
    printf('photo-%05d', row_number() OVER (ORDER BY image_id)) AS photo,
    printf('patient-%05d', dense_rank() OVER (ORDER BY first_image)) AS person
FROM (SELECT *, min(image_id) OVER (PARTITION BY lower(source), patient) AS first_image FROM run.images)
"""
# Without patient ids, nothing shows that a value is more than one person's: the column could be their name.
# Patients are counted within a source, since one person may have an id in each.
_KNOWN_PATIENTS = (
    f"count(DISTINCT patient_group) FILTER (has_patient_id AND NOT regexp_matches(patient, '{ROW_ID}')) AS patients"
)
_CLEARED = f"""
CREATE TEMP TABLE cleared AS SELECT unnest($1::VARCHAR[]) AS attribute UNION
SELECT attribute FROM (
    SELECT attribute, sum(photographs) AS photographs, max(patients) AS patients FROM (
        SELECT attribute, lower(value) AS value, lower(source), count(*) AS photographs, {_KNOWN_PATIENTS}
        FROM run.attributes JOIN run.images USING (image_id) GROUP BY ALL
    ) GROUP BY attribute, value
) GROUP BY ALL
HAVING sum(photographs) FILTER (patients >= {FEWEST_PATIENTS_IN_A_LEVEL}) >= {LEAST_SHARED} * sum(photographs)
"""
# An attribute leaves only as its subgroups, and only those large enough to hide in.
_LEVELS = f"""
CREATE TEMP TABLE safe AS SELECT attribute, level FROM (
    SELECT attribute, level, lower(source), count(DISTINCT patient_group) AS groups, {_KNOWN_PATIENTS}
    FROM run.levels JOIN run.images USING (image_id) GROUP BY ALL
)
WHERE attribute IN (FROM cleared) OR attribute IN ('source', 'view')
    OR (attribute = 'eye' AND level IN ('left', 'right'))
GROUP BY attribute, level HAVING attribute = 'source' OR CASE
    WHEN attribute IN ('view', 'eye') OR list_contains($1::VARCHAR[], attribute) THEN sum(groups) ELSE max(patients)
END >= {FEWEST_PATIENTS_IN_A_LEVEL}
"""
_KEY = """
SELECT photo AS image, path, person AS patient, CASE WHEN has_patient_id THEN names.patient END AS patient_id
FROM names ORDER BY photo
"""
_SAFE = "SEMI JOIN safe USING (attribute, level)"
_SOURCES = {
    "images": """(SELECT i.* REPLACE (
            photo AS path, person AS patient, CASE WHEN eye IN ('left', 'right') THEN eye END AS eye)
        FROM run.images i JOIN names ON id = image_id ORDER BY photo)""",
    "attributes": f"""(SELECT image_id, attribute, level AS value FROM run.levels {_SAFE}
        WHERE attribute IN (SELECT attribute FROM run.attributes))""",
    "levels": f"(SELECT * FROM run.levels {_SAFE})",
    **{
        table: f"""(SELECT * FROM run.{table} s
        SEMI JOIN safe ON s.attribute = safe.attribute AND s.level IN (safe.level, '{MISSING}') ORDER BY s.rowid)"""
        for table in ("subgroups", "subgroups_in_use")
    },
    "ungradable_rates": """(SELECT * FROM run.ungradable_rates r WHERE attribute IS NULL OR attribute = 'label'
        OR EXISTS (FROM safe WHERE (safe.attribute, safe.level) = (r.attribute, r.level)) ORDER BY r.rowid)""",
    "missing_values": "(SELECT * FROM run.missing_values WHERE attribute IN (SELECT attribute FROM safe))",
    "fairness": """(SELECT * FROM run.fairness f
        SEMI JOIN safe a ON (a.attribute, a.level) = (f.attribute, f.level)
        SEMI JOIN safe b ON (b.attribute, b.level) = (f.attribute, f.reference_level) ORDER BY f.rowid)""",
}


def copy_with_pseudonyms(run: Path, copy: Path, photographs: bool, attributes: Sequence[str] = ()) -> pd.DataFrame:
    """Returns the key from pseudonyms back to file names and patient ids. One run always gets the same pseudonyms.

    `attributes` are those that the user has named as safe to share.
    """
    copy.mkdir(parents=True)
    with duckdb.connect(copy / DATABASE) as connection:
        stored = attach(connection, run)
        connection.execute(_NAMES)
        for statement in (_CLEARED, _LEVELS):
            connection.execute(statement, [list(attributes)])
        create_tables(connection)
        for table in (table for table in TABLES if table in stored):
            withheld = {column for owner, column in _NEVER if owner == table}
            withheld |= {column for column, kind in TABLES[table].items() if kind == "BLOB" and not photographs}
            columns = [column for column in TABLES[table] if column in stored[table] and column not in withheld]
            selected = ", ".join(
                f'(SELECT photo FROM names WHERE id = t."{column}") AS "{column}"'
                if column in _ID_COLUMNS
                else f't."{column}"'
                for column in columns
            )
            connection.execute(
                f"INSERT INTO {table} BY NAME SELECT {selected} FROM {_SOURCES.get(table, f'run.{table}')} t"
            )
        connection.execute("INSERT INTO meta SELECT 'pseudonyms', 'true' EXCEPT FROM meta")
        index_pictures(connection)
        return connection.execute(_KEY).df()
