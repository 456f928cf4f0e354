"""What went into a run, as its tables hold it."""

import platform
from collections.abc import Iterable, Iterator
from importlib import metadata

from pipeline import __version__
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import FIRST_FOLD, TRAIN
from pipeline.store.description import NONE
from pipeline.store.tables import Tables, meta
from pipeline.study.photographs import Use, shareable_path
from pipeline.study.seen_in_training import set_aside
from pipeline.study.study import Study

STATISTICS_LIBRARIES = ("numpy", "scipy", "pandas", "duckdb")
LEARNING_LIBRARIES = (
    "torch",
    "torchvision",
    "timm",
    "opencv-python-headless",
    "pillow",
    "scikit-learn",
    "POT",
)


def describe_study(study: Study) -> Tables:
    """Every table that the inputs alone give. For a cohort that is added to a run, they are the rows to add."""
    first_copy_set = study.earlier_run.last_copy_set + 1 if study.earlier_run else 1
    design = Tables(
        cohorts=(
            {"cohort": name, "labels_from_readers": cohort.labels_from_readers}
            | {"test_only": None if study.scores else cohort.test_only}  # A score table may hold training rows.
            for name, cohort in study.file.cohorts.items()
        ),
        images=_image_rows(study),
        attributes=(
            {"image_id": photograph.id, "attribute": name, "value": shareable_path(value)}
            for photograph in study.photographs.values()
            for name, value in photograph.attributes.items()
        ),
        splits=(_place(use) | {"split": split} for use, split in study.splits.items()),
        folds=(
            _place(use) | {"fold": fold, "first_fold_split": study.fold_splits[FIRST_FOLD][use]}
            for use, fold in study.folds.items()
        ),
        left_out=(_place(use) | {"reason": reason} for use, reason in study.left_out.items()),
        copies=(
            {"copy_set": number, "image_id": copy.id}
            | {name: getattr(copies, name) for name in ("identical", "patients_differ", "labels_differ")}
            for number, copies in enumerate(study.copies, first_copy_set)
            for copy in copies.photographs
        ),
        readings=map(vars, study.readings),
    )
    if study.scores:
        held_out = {use.image_id for use in study.uses if use.given_split != TRAIN}
        design += set_aside(study.scores.describe(held_out, study.photographs), study.seen)
    return _describe_run(study) + design


def _describe_run(study: Study) -> Tables:
    if study.earlier_run:
        return meta(synthetic=True) if study.file.synthetic else Tables()
    common = meta(study=study.file.name, profile=study.file.profile, synthetic=study.file.synthetic)
    if study.scores:
        common += meta(seed=None, device=NONE, weights=NONE, settings_json="{}")
        return common + meta(versions=versions(STATISTICS_LIBRARIES), rows_read=study.scores.rows_read)
    common += meta(
        seed=study.file.seed,
        settings_json=study.settings.shareable().model_dump_json(),
        versions=versions(STATISTICS_LIBRARIES + LEARNING_LIBRARIES),
    )
    return common + meta(folds=len(study.fold_numbers)) if study.folds else common


def _image_rows(study: Study) -> Iterator[Row]:
    spelling: dict[tuple[str, ...], str] = {}  # 007 and 7 are stored alike.
    for photograph in study.photographs.values():
        yield {
            "image_id": photograph.id,
            "path": photograph.path,
            "source": photograph.source,
            "patient": spelling.setdefault(photograph.patient_key, photograph.patient or f"photograph {photograph.id}"),
            "has_patient_id": photograph.patient is not None,
            "patient_group": study.groups[photograph.id],
            "label": photograph.label,
            "view": photograph.view,
            "eye": photograph.eye,
            "gradable": photograph.gradable,
            "burned_in": photograph.burned_in,
            "visit": photograph.visit,
            "stratum": photograph.stratum,
            "sampling_probability": photograph.sampling_probability,
            "width": photograph.width or None,
            "height": photograph.height or None,
        }


def versions(libraries: Iterable[str]) -> dict[str, str]:
    ours = {"fundusgap": __version__, "python": platform.python_version()}
    return ours | {name: metadata.version(name) for name in libraries}


def _place(use: Use) -> dict[str, str]:
    return {"task": use.task, "cohort": use.cohort, "image_id": use.image_id}
