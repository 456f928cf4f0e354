"""What went into a run, as its tables hold it."""

import platform
from collections.abc import Collection, Iterable, Mapping
from importlib import metadata
from typing import TYPE_CHECKING

from pipeline import __version__
from pipeline.core.vocabulary import FIRST_FOLD
from pipeline.store.tables import Tables, meta
from pipeline.study.photographs import Photograph, Use, shareable_path
from pipeline.study.readings import Reading

if TYPE_CHECKING:  # Importing it would load OpenCV into `evaluate`.
    from pipeline.study.copies import Copies
    from pipeline.study.study import Study

STATISTICS_LIBRARIES = ("numpy", "scipy", "pandas", "duckdb")
LEARNING_LIBRARIES = (
    "torch",
    "torchvision",
    "timm",
    "optuna",
    "opencv-python-headless",
    "pillow",
    "scikit-learn",
    "POT",
)


def describe_study(study: "Study") -> Tables:
    about = meta(
        study=study.file.name,
        profile=study.file.profile,
        seed=study.file.seed,
        synthetic=study.file.synthetic,
        settings_json=study.settings.shareable().model_dump_json(),
        versions=versions(STATISTICS_LIBRARIES + LEARNING_LIBRARIES),
    )
    design = Tables(
        cohorts=(
            {"cohort": name, "test_only": cohort.test_only, "labels_from_readers": cohort.labels_from_readers}
            for name, cohort in study.file.cohorts.items()
        ),
        folds=(
            _place(use) | {"fold": fold, "first_fold_split": study.fold_splits[FIRST_FOLD][use]}
            for use, fold in study.folds.items()
        ),
    )
    photographs = describe_photographs(study.photographs.values(), study.groups, study.splits, study.readings)
    about += meta(folds=len(study.fold_numbers)) if study.folds else Tables()
    return about + design + describe_left_out(study.left_out) + describe_copies(study.copies, 1) + photographs


def describe_left_out(reasons: Mapping[Use, str]) -> Tables:
    return Tables(left_out=(_place(use) | {"reason": reason} for use, reason in reasons.items()))


def describe_copies(sets: Iterable["Copies"], first_number: int) -> Tables:
    return Tables(
        copies=(
            {"copy_set": number, "image_id": copy.id}
            | {name: getattr(copies, name) for name in ("identical", "patients_differ", "labels_differ")}
            for number, copies in enumerate(sets, first_number)
            for copy in copies.photographs
        )
    )


def describe_photographs(
    photographs: Collection[Photograph],
    groups: Mapping[str, str],
    splits: Mapping[Use, str],
    readings: Iterable[Reading],
) -> Tables:
    spelling: dict[tuple[str, ...], str] = {}  # 007 and 7 are stored alike.
    return Tables(
        images=(
            {
                "image_id": each.id,
                "path": each.path,
                "source": each.source,
                "patient": spelling.setdefault(each.patient_key, each.patient or f"photograph {each.id}"),
                "has_patient_id": each.patient is not None,
                "patient_group": groups[each.id],
                "label": each.label,
                "view": each.view,
                "eye": each.eye,
                "gradable": each.gradable,
                "visit": each.visit,
                "stratum": each.stratum,
                "sampling_probability": each.sampling_probability,
                "width": each.width or None,
                "height": each.height or None,
            }
            for each in photographs
        ),
        attributes=(
            {"image_id": each.id, "attribute": name, "value": shareable_path(value)}
            for each in photographs
            for name, value in each.attributes.items()
        ),
        splits=(_place(use) | {"split": split} for use, split in splits.items()),
        readings=map(vars, readings),
    )


def versions(libraries: Iterable[str]) -> dict[str, str]:
    ours = {"fundusgap": __version__, "python": platform.python_version()}
    return ours | {name: metadata.version(name) for name in libraries}


def _place(use: Use) -> dict[str, str]:
    return {"task": use.task, "cohort": use.cohort, "image_id": use.image_id}
