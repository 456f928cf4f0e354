"""Time and memory of `run` and of `score` as the photographs grow tenfold."""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import Tables, timed
from pipeline.core.vocabulary import GLAUCOMA, NORMAL
from pipeline.imaging.textures import texture
from pipeline.tables.writing import write_table

SIDE = 256
_STUDY = """\
profile = "smoke"
cohorts.a.classification = "a/manifest.csv"
cohorts.b.classification = "b/manifest.csv"

[settings]
shift = {{ most_photographs = {sample} }}
classification = {{ procedure = "published", size = {size}, epochs = 1, batch_size = 32 }}
"""


def measure(study: Path | None) -> Tables:
    """SCALE="photographs size" shrinks it for a slow machine."""
    smaller, size = map(int, os.environ.get("SCALE", "2000 128").split())
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (smaller, 10 * smaller):
            folder = Path(scratch, str(count))
            for number, cohort in enumerate("ab"):
                _write_cohort(folder / cohort, count // 2, 2 * count + number)
            (folder / "study.toml").write_text(_STUDY.format(size=size, sample=smaller // 2), encoding="utf-8")
            command = "run", folder / "study.toml", "--out", folder / "out"
            rows.append({"command": "run, one epoch", "photographs": count} | timed(*command))
            rows.append({"command": "run again, unchanged", "photographs": count} | timed(*command))
        first = Path(scratch, str(smaller), "out")
        for count in (smaller // 4, 10 * smaller // 4):
            manifest = _write_cohort(Path(scratch, f"new-{count}"), count, count + 1)
            command = "score", first, manifest, "--cohort", "new", "--out", manifest.parent / "out"
            rows.append({"command": "score", "photographs": count} | timed(*command))
    return {f"Synthetic crops at {size} px": rows}


def _write_cohort(folder: Path, count: int, seed: int) -> Path:
    """Smooth noise, each picture its own, so that none is a copy."""
    folder.mkdir(parents=True)
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        pixels = (np.array([170, 90, 50]) + 25 * texture(random, 48, SIDE)[..., None]).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
        label = GLAUCOMA if number // 2 % 2 else NORMAL
        rows.append({"image": f"{number}.jpg", "patient": str(number // 2), "label": label, "view": "crop"})
    write_table(folder / "manifest.csv", rows)
    return folder / "manifest.csv"
