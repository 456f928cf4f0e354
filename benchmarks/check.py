"""`fundusgap check` on a study and on ten times its photographs, and the share of planted copies that it finds."""

import io
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from benchmarks.timing import Tables, timed
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import TASKS
from pipeline.datasets.demo.study import write_demo
from pipeline.imaging.reading import read_photograph
from pipeline.intake.checked_study import read_study
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from pipeline.study.copies import find_copies
from pipeline.study.inspection import inspect_files
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.tables.writing import write_table

PLANTED_OF_EACH = 100
TIMES = 10


def _recompressed(picture: Image.Image, quality: int) -> Image.Image:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def _scaled(picture: Image.Image, factor: float) -> Image.Image:
    return picture.resize((round(picture.width * factor), round(picture.height * factor)))


def _lit(picture: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(picture).enhance(factor)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "half the size": lambda picture: _scaled(picture, 0.5),
    "squeezed to 224 × 224": lambda picture: picture.resize((224, 224)),
    "JPEG quality 70": lambda picture: _recompressed(picture, 70),
    "JPEG quality 30": lambda picture: _recompressed(picture, 30),
    "30% brighter": lambda picture: _lit(picture, 1.3),
    "30% darker": lambda picture: _lit(picture, 0.7),
    "half the size, 20% brighter, quality 60": lambda picture: _recompressed(_lit(_scaled(picture, 0.5), 1.2), 60),
}


def measure(study: Path | None) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = study or write_demo(folder / "demo", "quick", Progress())
        checked = read_study(Training(Data([str(path)]), folder), Findings(), Progress())
        size = len(checked.photographs)
        return {
            f"fundusgap check on {checked.file.name}": [
                {"photographs": size, **timed("check", path)},
                {"photographs": TIMES * size, **timed("check", _enlarged(checked, folder))},
            ],
            "Planted copies": planted_copies(list(checked.photographs.values()), folder),
        }


def planted_copies(originals: Sequence[Photograph], folder: Path) -> list[dict[str, object]]:
    """A wrong match joins two photographs that were not copies before the planting."""
    random = np.random.default_rng(0)
    planted: dict[str, tuple[str, Photograph, Photograph]] = {}
    # No photograph is copied twice while others remain, or one copy could be found by way of another.
    order = iter(np.resize(random.permutation(len(originals)), PLANTED_OF_EACH * len(CHANGES)))
    for kind, change in CHANGES.items():
        for _ in range(PLANTED_OF_EACH):
            original, name = originals[next(order)], f"planted{len(planted)}"
            copy = replace(original, id=name, file=folder / f"{name}.bmp", disc_mask=None, cup_mask=None)
            change(Image.fromarray(read_photograph(original.file))).save(copy.file)
            planted[name] = kind, original, copy
    photographs = {each.id: each for each in (*originals, *(copy for *_, copy in planted.values()))}
    inspections = inspect_files(photographs.values(), lambda: None)

    def sets_of(ids: Sequence[str]) -> dict[str, str]:
        copies = find_copies(photographs, {key: inspections[key] for key in ids})
        return {key: key for key in ids} | {
            member.id: each.photographs[0].id for each in copies for member in each.photographs
        }

    before, after = sets_of([each.id for each in originals]), sets_of(list(photographs))
    found: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for name, (kind, original, _) in planted.items():
        found[kind] += after[name] == after[original.id]
        relatives = (planted[key][1].id if key in planted else key for key in after if after[key] == after[name])
        wrong[kind] += any(before[key] != before[original.id] for key in relatives)
    return [
        {"change": kind, "planted": PLANTED_OF_EACH, "found": found[kind], "wrong matches": wrong[kind]}
        for kind in CHANGES
    ]


def _enlarged(study: Study, folder: Path) -> Path:
    """Each photograph turned to ten angles, which makes ten files that are no copies of each other."""

    def write(job: tuple[Photograph, int]) -> None:
        photograph, turn = job
        picture = Image.fromarray(read_photograph(photograph.file)).rotate(turn * 360 / TIMES)
        picture.save(folder / f"{photograph.id}-{turn}.jpg", quality=92)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, ((each, turn) for each in study.photographs.values() for turn in range(TIMES))))
    lines = []
    for number, (name, cohort) in enumerate(study.file.cohorts.items()):
        lines += [f"[cohorts.cohort{number}]", f"test_only = {str(cohort.test_only).lower()}"]
        for task in (task for task in TASKS if getattr(cohort, task)):
            rows = [
                {"image": f"{each.id}-{turn}.jpg", "label": each.label or "", "source": each.source, "view": each.view}
                | {"patient": f"{each.patient}-{turn}" if each.patient else ""}
                | {"disc_mask": str(each.disc_mask.resolve()) if each.disc_mask else ""}
                | {"cup_mask": str(each.cup_mask.resolve()) if each.cup_mask else ""}
                | each.attributes
                for each in study.members(task, [name])
                for turn in range(TIMES)
            ]
            names = list(dict.fromkeys(key for row in rows for key in row))
            write_table(folder / f"{task}{number}.csv", [{key: row.get(key, "") for key in names} for row in rows])
            lines.append(f'{task} = "{task}{number}.csv"')
    (folder / "enlarged.toml").write_text("\n".join(lines), encoding="utf-8")
    return folder / "enlarged.toml"
