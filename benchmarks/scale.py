"""Time and memory of `run` with the `fast` profile as the photographs grow tenfold."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.timing import Tables, timed
from pipeline.core.vocabulary import GLAUCOMA, NORMAL
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.textures import texture
from pipeline.imaging.windows import cut
from pipeline.tables.writing import write_table

SIDE = 256
_STUDY = """\
profile = "fast"
cohorts.a.classification = "a/manifest.csv"
cohorts.b.classification = "b/manifest.csv"
"""


def measure(study: Path | None) -> Tables:
    """SCALE=photographs shrinks it for a slow machine."""
    smaller, rows = int(os.environ.get("SCALE", "2000").split()[0]), []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (smaller, 10 * smaller):
            folder = Path(scratch, str(count))
            for number, cohort in enumerate("ab"):
                _write_cohort(folder / cohort, count // 2, 2 * count + number)
            (folder / "study.toml").write_text(_STUDY, encoding="utf-8")
            rows.append({"photographs": count} | timed("run", folder / "study.toml", "--out", folder / "out"))
            print(rows[-1], flush=True)
    return {"The fast profile on synthetic crops": rows}


def _write_cohort(folder: Path, count: int, seed: int) -> Path:
    """A few drawn discs, each time turned and under other noise, so that none is a copy."""
    folder.mkdir(parents=True)
    random, rows = np.random.default_rng(seed), []
    shots = [photograph(paint_eye(0.4 + 0.2 * (n % 2), n % 2, 0.3, random), False, STUDIO, random) for n in range(64)]
    crops = [cut(each.pixels, enclosing_circle(each.disc).window(1.6), SIDE) for each in shots]
    for number in range(count):
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(0, 360), 1)
        crop = cv2.warpAffine(crops[number // 2 % 64], turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
        pixels = (crop + 9 * texture(random, 48, SIDE)[..., None]).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
        label = GLAUCOMA if number // 2 % 2 else NORMAL
        rows.append({"image": f"{number}.jpg", "patient": str(number // 2), "label": label, "view": "crop"})
    write_table(folder / "manifest.csv", rows)
    return folder / "manifest.csv"
