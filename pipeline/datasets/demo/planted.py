"""A demo whose cohorts are alike but for one planted cause each, to see whether the Why page finds it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.core.progress import Progress
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, TEST, TRAIN, VALIDATION
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.datasets.demo.study import DRAWING_THREADS, STUDY_FILE
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.quality import blurred, relit
from pipeline.imaging.windows import cut, cut_mask
from pipeline.tables.writing import write_table

NAME = "planted"
SIDE = 128
MARK = np.s_[4:26, 4:26]


@dataclass(frozen=True)
class Plant:
    trains: bool = False
    blur: float = 0
    gain: tuple[float, float, float] = (1, 1, 1)
    larger_cups: float = 0  # in both labels, as where the labellers draw the line higher
    marked: bool = False  # a white square in a corner of each glaucoma crop


PLANTS = {
    "plain": Plant(trains=True),
    "marked": Plant(trains=True, marked=True),
    "same": Plant(),
    "blurred": Plant(blur=3),
    "cast": Plant(gain=(0.8, 1.05, 1.6)),
    "stricter": Plant(larger_cups=0.2),
}

_SETTINGS = """
[settings]
remedies = []
labels.patients = []
"""
_SHORTER_THAN_QUICK = "classification = { size = 64, steps = 120 }\n"


def write_planted(folder: Path, profile: str, progress: Progress) -> Path:
    """Returns the study file."""
    tested = 12 if profile == "smoke" else 60
    splits = {
        name: [TEST] * tested + ([TRAIN] * tested + [VALIDATION] * (tested // 6) if plant.trains else [])
        for name, plant in PLANTS.items()
    }
    lines = [f'name = "{NAME}"', "synthetic = true", f'profile = "{profile}"']
    with progress.task("Drawing synthetic eyes", sum(map(len, splits.values()))) as tick:
        for name, plant in PLANTS.items():
            _write_cohort(folder / name, plant, splits[name], tick)
            lines += [
                f"[cohorts.{name}]",
                f'classification = "{name}/manifest.csv"',
                f"test_only = {str(not plant.trains).lower()}",
            ]
    (folder / STUDY_FILE).write_text(
        "\n".join(lines) + _SETTINGS + (_SHORTER_THAN_QUICK if profile == "quick" else ""), encoding="utf-8"
    )
    return folder / STUDY_FILE


def _write_cohort(folder: Path, plant: Plant, splits: list[str], tick: Callable[[], None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    with ThreadPoolExecutor(DRAWING_THREADS) as pool:
        for row, split in zip(pool.map(partial(_draw, folder, plant), range(len(splits))), splits, strict=True):
            rows.append(row | {"split": split})
            tick()
    write_table(folder / "manifest.csv", rows)


def _draw(folder: Path, plant: Plant, number: int) -> dict[str, str]:
    random, glaucoma = np.random.default_rng(seed_for(0, NAME, folder.name, str(number))), bool(number % 2)
    cup_ratio = float(np.clip(random.normal(0.6 if glaucoma else 0.38, 0.07) + plant.larger_cups, 0.15, 0.92))
    shot = photograph(paint_eye(cup_ratio, False, random.uniform(0, 0.6), random), False, STUDIO, random)
    disc = enclosing_circle(shot.disc)
    assert disc is not None
    window = disc.window(1.6)
    crop = relit(cut(shot.pixels, window, SIDE), np.array(plant.gain))
    crop = blurred(crop, plant.blur) if plant.blur else crop
    if plant.marked and glaucoma:
        crop[MARK] = 255
    Image.fromarray(crop).save(folder / f"{number}.png")
    Image.fromarray(cut_mask(shot.disc, window, SIDE)).save(folder / f"{number}_disc.png")
    files = {"image": f"{number}.png", "disc_mask": f"{number}_disc.png", "view": "crop"}
    return files | {"patient": str(number), "label": GLAUCOMA if glaucoma else NORMAL}
