"""Time and memory of `validate` on 2,000 synthetic photographs without labels, and on ten times as many.

The photographs are small, so that it ends in minutes: their size changes the cost of each, and not how that adds up.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.timing import WITHOUT_BF16, Tables, timed
from benchmarks.validate import CHECKING, SCORED, SMALL, draw_archive, write_manifest, write_model

FEWER = int(os.environ.get("PHOTOGRAPHS", "2000"))
SIDE = 256


def measure(study: Path | None) -> Tables:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files, model_file = draw_archive(folder, 10 * FEWER, SIDE), write_model(folder, SMALL)
        for count in (FEWER, 10 * FEWER):
            arguments = write_manifest(folder, files[:count]), "--model", model_file, "--out", folder / str(count)
            stages = {"checking from": CHECKING, "scored by": SCORED}
            figures = timed("validate", *arguments, "--device", "cpu", command=WITHOUT_BF16, awaited=stages)
            rows.append({"photographs": count} | figures)
    growth = {name: round(rows[1][name] / rows[0][name], 2) for name in ("seconds", "CPU seconds", "peak MB")}
    return {f"validate on synthetic photographs of {SIDE} px": rows, "The larger over the smaller": [growth]}
