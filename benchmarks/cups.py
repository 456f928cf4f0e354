"""Files to cup-to-disc ratios: how many photographs a second `discs`, and `validate` with no model, get through."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import Tables, timed
from pipeline.core.arrays import Pixels
from pipeline.core.problems import Findings
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.imaging.reading import read_photograph
from pipeline.intake.data import Data, read_data

SIDE = 1024
MOST_PHOTOGRAPHS = 750
DRAWN = 300


def measure(study: Path | None) -> Tables:
    """On a study's or a manifest's whole photographs, or else on drawn eyes. Each is first saved as a JPEG of 1,024 px.

    The time is that of the whole command, from the start of Python.
    """
    with tempfile.TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        photos.mkdir()
        for number, pixels in enumerate(_whole_photographs(study) if study else _drawn_eyes()):
            size = [round(side * SIDE / max(pixels.shape)) for side in pixels.shape[1::-1]]
            Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC).save(photos / f"{number}.jpg", quality=92)
        count, rows = len(list(photos.iterdir())), []
        for command in ("discs", "validate"):
            took = timed(command, photos, "--out", Path(scratch, command))
            rate = round(count / took["seconds"], 1)
            rows.append({"command": command, "photographs": count, "a second": rate} | took)
    return {f"Files to ratios, at {SIDE:,} px": rows}


def _whole_photographs(study: Path) -> Iterator[Pixels]:
    listed = read_data(Data([str(study)]), Findings()).photographs.values()
    files = [member.file for member in listed if not member.cropped]
    return map(read_photograph, files[:MOST_PHOTOGRAPHS])


def _drawn_eyes() -> Iterator[Pixels]:
    random = np.random.default_rng(0)
    for number in range(DRAWN):
        yield photograph(
            paint_eye(random.uniform(0.2, 0.8), False, 0.3, random), bool(number % 2), STUDIO, random
        ).pixels
