"""Write the demo as an ordinary study on disk, so that it runs through the same code as any other."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.core.progress import Progress
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, NORMAL, SEGMENTATION
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import CLINIC, STUDIO, Camera, photograph
from pipeline.tables.writing import write_table

NAME = "demo"
STUDY_FILE = "study.toml"
DRAWING_THREADS = 4
# Each reader's threshold on the cup-to-disc ratio, and how much their judgement of it scatters.
READERS = {"Simulated A": (0.5, 0.06), "Simulated B": (0.55, 0.05), "Simulated C": (0.6, 0.08)}

_STUDY = f"""\
name = "{NAME}"
synthetic = true

[cohorts.public]
segmentation = ["public/segmentation.csv"]
classification = ["public/classification.csv"]

[cohorts.clinic]
segmentation = ["clinic/segmentation.csv"]
classification = ["clinic/classification.csv"]
readings = ["clinic/readings.csv"]
"""
_SETTINGS = {
    "fast": """
# Drawn eyes are simpler than real ones, so more of them can be kept for testing.
[settings]
segmentation.steps = 30
classification = { validation_share = 0.15, test_share = 0.4 }
remedy.regularise.class_tokens = false  # On drawn eyes, unlike real ones, the other features help.
""",
    "quick": """
# Drawn eyes are simpler than real ones, and are learnt in fewer steps.
[settings]
segmentation = { size = 96, steps = 120 }
classification = { size = 96, steps = 100, validation_share = 0.15, test_share = 0.4 }
shift.whole_size = 128
""",
}


@dataclass(frozen=True)
class Population:
    camera: Camera
    prevalence: float
    cup_ratios: tuple[float, float]  # the means of normal and of glaucomatous eyes
    pigment: tuple[float, float]
    tessellation: tuple[tuple[float, float], tuple[float, float]]  # its range in normal and in glaucomatous eyes


# The gap's cause: in `public`, only the patients with glaucoma are myopic, and so have a tessellated fundus.
POPULATIONS = {
    "public": Population(STUDIO, 0.5, (0.43, 0.61), (0.0, 0.6), ((0, 0.1), (0.3, 0.7))),
    "clinic": Population(CLINIC, 0.5, (0.38, 0.7), (0.3, 1.0), ((0, 0.7), (0, 0.7))),
}


def write_demo(folder: Path, profile: str, progress: Progress) -> Path:
    """Returns the study file."""
    small = profile == "smoke"
    patients = {SEGMENTATION: 7, CLASSIFICATION: 20} if small else {SEGMENTATION: 20, CLASSIFICATION: 120}
    with progress.task("Drawing synthetic eyes", len(POPULATIONS) * sum(patients.values())) as tick:
        for cohort in POPULATIONS:
            for task, count in patients.items():
                _write_manifest(folder, cohort, task, count, tick)
    study = folder / STUDY_FILE
    study.write_text(f'profile = "{profile}"\n' + _STUDY + _SETTINGS.get(profile, ""), encoding="utf-8")
    return study


def _write_manifest(folder: Path, cohort: str, task: str, patients: int, tick: Callable[[], None]) -> None:
    rows, readings = [], []

    def visit(number: int) -> list[tuple[dict[str, str], float]]:
        generator = np.random.default_rng(seed_for(0, NAME, cohort, task, str(number)))
        glaucoma = number < POPULATIONS[cohort].prevalence * patients
        return list(_visit(folder / cohort, POPULATIONS[cohort], f"{task[0]}{number:03d}", glaucoma, task, generator))

    random = np.random.default_rng(seed_for(0, NAME, cohort, task))
    with ThreadPoolExecutor(DRAWING_THREADS) as pool:
        for shots in pool.map(visit, range(patients)):
            for row, cup_ratio in shots:
                rows.append(row)
                for reader, habits in READERS.items():
                    grade = _grade(cup_ratio, float(row["quality"]), *habits, random)
                    readings.append({"image": row["image"], "reader": reader, "grade": grade})
            tick()
    write_table(folder / cohort / f"{task}.csv", rows)
    if (cohort, task) == ("clinic", CLASSIFICATION):
        write_table(folder / cohort / "readings.csv", readings)


def _visit(
    folder: Path, population: Population, patient: str, glaucoma: bool, task: str, random: np.random.Generator
) -> Iterator[tuple[dict[str, str], float]]:
    """Both eyes, some of them twice: a manifest row and the true cup-to-disc ratio for each photograph."""
    folder.mkdir(parents=True, exist_ok=True)
    typical_cup = random.normal(population.cup_ratios[glaucoma], 0.075)
    pigment, age = random.uniform(*population.pigment), round(random.normal(67 if glaucoma else 60, 9))
    tessellation = random.uniform(*population.tessellation[glaucoma])
    for side in ("right", "left"):
        cup_ratio = float(np.clip(random.normal(typical_cup, 0.04), 0.15, 0.9))
        eye = paint_eye(cup_ratio, glaucoma, pigment, random, tessellation)
        for take in range(1 + (random.random() < 0.25)):
            shot = photograph(eye, side == "left", population.camera, random)
            stem = f"{patient}_{side}_{take + 1}"
            Image.fromarray(shot.pixels).save(folder / f"{stem}.jpg", quality=92)
            row = {"image": f"{stem}.jpg", "source": population.camera.name, "patient": patient, "eye": side}
            row |= {"age": str(age), "quality": str(shot.quality)}
            if task == SEGMENTATION:
                for part, mask in (("disc", shot.disc), ("cup", shot.cup)):
                    row[f"{part}_mask"] = f"{stem}_{part}.png"
                    Image.fromarray(mask).save(folder / row[f"{part}_mask"])
                row["true_cdr"] = f"{shot.cup.any(axis=1).sum() / shot.disc.any(axis=1).sum():.3f}"
            row["label"] = GLAUCOMA if glaucoma else NORMAL
            yield row, cup_ratio


def _grade(cup_ratio: float, quality: float, threshold: float, scatter: float, random: np.random.Generator) -> str:
    if random.normal(quality, 0.7) < 2.8:
        return "nongradable"
    if random.random() < 0.02:
        return "anomalous"
    excess = random.normal(cup_ratio, scatter) - threshold
    return "nonglaucoma" if excess < 0 else "probable glaucoma" if excess < 0.12 else "definite glaucoma"
