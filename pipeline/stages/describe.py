"""Record what went into a run."""

import json
import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import TYPE_CHECKING

from pipeline import __version__
from pipeline.store.results import Results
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


def describe_study(study: "Study", results: Results) -> None:
    results.note(
        study=study.file.name,
        profile=study.file.profile,
        seed=study.file.seed,
        synthetic=json.dumps(study.file.synthetic),
        settings=study.settings.shareable().model_dump_json(),
        versions=versions(STATISTICS_LIBRARIES + LEARNING_LIBRARIES),
    )
    results.add(
        "cohorts",
        (
            {"cohort": name, "test_only": cohort.test_only, "labels_from_readers": cohort.labels_from_readers}
            for name, cohort in study.file.cohorts.items()
        ),
    )
    results.add("left_out", (_place(use) | {"reason": reason} for use, reason in study.left_out.items()))
    describe_copies(study.copies, results)
    describe_photographs(study.photographs.values(), study.groups, study.splits, study.readings, results)


def describe_copies(sets: Iterable["Copies"], results: Results) -> None:
    for number, copies in enumerate(sets, 1 + max((row["copy_set"] for row in results.rows["copies"]), default=0)):
        about = {name: getattr(copies, name) for name in ("identical", "patients_differ", "labels_differ")}
        results.add("copies", ({"copy_set": number, "image_id": copy.id} | about for copy in copies.photographs))


def describe_photographs(
    photographs: Iterable[Photograph],
    groups: Mapping[str, str],
    splits: Mapping[Use, str],
    readings: Iterable[Reading],
    results: Results,
) -> None:
    for photograph in photographs:
        image = {
            "image_id": photograph.id,
            "path": photograph.path,
            "source": photograph.source,
            "patient": photograph.patient or f"photograph {photograph.id}",
            "has_patient_id": photograph.patient is not None,
            "patient_group": groups[photograph.id],
            "label": photograph.label,
            "view": photograph.view,
            "eye": photograph.eye,
            "width": photograph.width or None,
            "height": photograph.height or None,
        }
        results.add("images", [image])
        results.add(
            "attributes",
            (
                {"image_id": photograph.id, "attribute": name, "value": shareable_path(value)}
                for name, value in photograph.attributes.items()
            ),
        )
    results.add("splits", (_place(use) | {"split": split} for use, split in splits.items()))
    results.add("readings", map(vars, readings))


def versions(libraries: Iterable[str]) -> str:
    own = {"fundusgap": __version__, "python": platform.python_version()}
    return json.dumps(own | {name: metadata.version(name) for name in libraries})


def _place(use: Use) -> dict[str, str]:
    return {"task": use.task, "cohort": use.cohort, "image_id": use.image_id}
