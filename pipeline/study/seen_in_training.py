"""Test photographs of patients whom a model was trained or tuned on. They are in none of that model's results."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from pipeline.core.arrays import Row
from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST, TRAIN, VALIDATION
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph, Use
from pipeline.tables import spellings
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


def seen_by_classifiers(
    learnt_from: Mapping[str, Iterable[str]], tested: Iterable[str], groups: Mapping[str, str]
) -> Seen:
    """The `tested` photographs that share a patient with those that each model `learnt_from`. All are image ids."""
    of_patient = defaultdict(list)
    for image_id in tested:
        of_patient[groups[image_id]].append(image_id)
    return {
        (CLASSIFICATION, model, image_id)
        for model, learnt in learnt_from.items()
        for patient in {groups[image_id] for image_id in learnt}
        for image_id in of_patient.get(patient, ())
    }


def refuse_unread_split(
    file: str, columns: Mapping[str, Iterable[str]], meanings: Mapping[str, str], findings: Findings
) -> None:
    """A row with no split is test, so training rows that are marked in one of these `columns` would flatter a model."""
    for name, cells in columns.items():
        if any(meanings.get(as_word(cell)) == TRAIN for cell in set(cells)):
            what = f"the column {name} marks training rows, which would be scored as test"
            findings.error(file, what, "Rename it split; or, if these models never trained on them, add a split column")


def refuse_external_validation(
    uses: Iterable[Use], photographs: Mapping[str, Photograph], training_cohorts: Collection[str], findings: Findings
) -> None:
    """A cohort that is all "validation" may be a tuning set or an outside test. Only the first is a training cohort."""
    by_cohort = defaultdict(list)
    for use in uses:
        by_cohort[use.cohort].append(use)
    for cohort, of_cohort in by_cohort.items():
        labelled = [use for use in of_cohort if use.given_split == VALIDATION or photographs[use.image_id].label]
        if cohort not in training_cohorts and {use.given_split for use in labelled} == {VALIDATION}:
            first = photographs[labelled[0].image_id]
            what = (
                f"every row of the cohort {cohort} has the split validation, which here means tuning, but no model is "
                "trained_on it, so its rows would serve neither a test nor a threshold"
            )
            fix = f"For external validation, write test. If a model was tuned on them, name {cohort} in its trained_on"
            findings.error(first.listed_in, what, fix, first.row)


def seen_by_given_splits(
    uses: Sequence[Use],
    photographs: Mapping[str, Photograph],
    groups: Mapping[str, str],
    trained_on: Mapping[str, Collection[str]],
    findings: Findings,
) -> Seen:
    """A model learnt from the rows marked train or validation in its training cohorts, or in all if it names none."""
    attributes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    with_split = {photographs[use.image_id].listed_in for use in uses if use.given_split}
    for photograph in (photographs[use.image_id] for use in uses):
        for name, cell in photograph.attributes.items():
            attributes[photograph.listed_in][name].add(cell)
    for file in attributes.keys() - with_split:
        refuse_unread_split(file, attributes[file], spellings.SPLIT, findings)
    refuse_external_validation(uses, photographs, set().union(*trained_on.values()), findings)
    marked = [use for use in uses if use.given_split not in (None, TEST)]
    learnt_from = {
        model: [use.image_id for use in marked if use.cohort in cohorts or not cohorts]
        for model, cohorts in trained_on.items()
    }
    tested = {use.image_id for use in uses}
    seen = seen_by_classifiers(learnt_from, tested, groups)
    fix = "Add photographs of other patients. If it never saw these, remove the split column"
    for model in trained_on:
        require_unseen(model, tested, seen, "DATA", fix, findings)
    return seen


def require_unseen(model: str, tested: Collection[str], seen: Seen, file: str, fix: str, findings: Findings) -> None:
    if tested and all((CLASSIFICATION, model, image_id) in seen for image_id in tested):
        what = f"{model} was trained or tuned on every patient whom it is tested on, so none is left to test it"
        findings.error(file, what, fix)
