"""Time and memory of `validate` on 2,000 synthetic photographs without labels, and on ten times as many.

The photographs and the model are small: their size changes the cost of each photograph, and not how that adds up.
With REPLAY=1 the finder and the cup segmenter run only once, and it takes minutes in place of a quarter of an hour.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import WITHOUT_BF16, Tables, timed
from benchmarks.validate import CHECKING, SCORED, TINY, draw_archive, write_manifest, write_model

FEWER, REPLAY = int(os.environ.get("PHOTOGRAPHS", "2000")), bool(os.environ.get("REPLAY"))
SIDE = 256


def measure(study: Path | None) -> Tables:
    command, rows = (sys.executable, "-m", "benchmarks.replayed_crops") if REPLAY else WITHOUT_BF16, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files, model_file = draw_archive(folder, 10 * FEWER, SIDE), write_model(folder, TINY)
        for count in (FEWER, 10 * FEWER):
            arguments = write_manifest(folder, files[:count]), "--model", model_file, "--out", folder / str(count)
            stages = {"checking from": CHECKING, "scored by": SCORED}
            figures = timed("validate", *arguments, "--device", "cpu", command=command, awaited=stages)
            rows.append({"photographs": count} | figures)
    growth = {name: round(rows[1][name] / rows[0][name], 2) for name in ("seconds", "CPU seconds", "peak MB")}
    title = f"validate on synthetic photographs of {SIDE} px{', with one crop replayed' if REPLAY else ''}"
    return {title: rows, "The larger over the smaller": [growth]}
