"""Test photographs of patients whom a model was trained or tuned on. They are in none of that model's results."""

from collections.abc import Iterable, Mapping

from pipeline.core.arrays import Row
from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TRAIN
from pipeline.store.tables import Tables
from pipeline.tables.cells import as_word

Seen = set[tuple[str, str, str]]  # each a task, a model and an image id
_TASK_OF_TABLE = dict.fromkeys(("predictions", "refusals", "cams"), CLASSIFICATION) | {"segmentations": SEGMENTATION}


def set_aside(results: Tables, seen: Seen) -> Tables:
    """Move the results on `seen` photographs to `seen_in_training`, where no statistic reads them."""
    if not seen:
        return results
    kept: dict[str, list[Row]] = {table: [] for table in _TASK_OF_TABLE}
    scores: dict[tuple[str, str, str], float | None] = {}
    for table, task in _TASK_OF_TABLE.items():
        for row in results[table]:
            if (key := (task, row["model"], row["image_id"])) in seen:
                scores.setdefault(key, row.get("score"))
            else:
                kept[table].append(row)
    rows = (
        {"task": task, "model": model, "image_id": image_id, "score": score}
        for (task, model, image_id), score in scores.items()
    )
    return results.without(*kept) + Tables(seen_in_training=rows, **kept)


def refuse_unread_split(
    file: str, columns: Mapping[str, Iterable[str]], meanings: Mapping[str, str], findings: Findings
) -> None:
    """A row with no split is test, so training rows that are marked in one of these `columns` would flatter a model."""
    for name, cells in columns.items():
        if any(meanings.get(as_word(cell)) == TRAIN for cell in set(cells)):
            what = f"the column {name} marks training rows, which would be scored as test"
            findings.error(file, what, "Rename it split; or, if these models never trained on them, add a split column")
