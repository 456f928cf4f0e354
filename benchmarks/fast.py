"""The demo and a study in five folds with the `fast` profile, from nothing cached, in float32 as without bf16.

`BESIDE=folder` runs the same with the checkout in that folder too, so that two versions stand side by side.
"""

import os
import tempfile
from pathlib import Path

import pandas as pd

import fundusgap
from benchmarks.timing import WITHOUT_BF16, Tables, timed

FIRST_AUROC = {"first AUROC, seconds": "AUROC (95% interval)"}


def measure(study: Path | None) -> Tables:
    studies = {"the demo": []} | ({f"{study.stem}, five folds": [study.absolute(), "--folds", 5]} if study else {})
    checkouts = {"this checkout": Path(__file__).parents[1]}
    if beside := os.environ.get("BESIDE"):
        checkouts[beside] = Path(beside).absolute()
    rows, stages, aurocs = [], [], []
    for name, arguments in studies.items():
        for code, checkout in checkouts.items():
            with tempfile.TemporaryDirectory() as out:
                command = "run", *arguments, "--profile", "fast", "--out", out
                took = timed(*command, command=WITHOUT_BF16, checkout=checkout, awaited=FIRST_AUROC)
                run, place = fundusgap.load(out), {"study": name, "code": code}
                size = sum(file.stat().st_size for file in run.folder.rglob("*") if file.is_file())
                rows.append(place | took | {"folder MB": round(size / 1e6)})
                stages.append(run.table("timings").assign(**place))
                metrics = run.table("metrics", metric="auroc")
                aurocs.append(metrics[metrics["model"] == metrics["test_cohort"]].assign(**place))
    return {
        "The fast profile": rows,
        "Its stages, in seconds": _by_code(stages, "stage", "seconds", digits=1),
        "The AUROC on each model's own cohort": _by_code(aurocs, "model", "value", digits=4),
    }


def _by_code(frames: list[pd.DataFrame], key: str, value: str, digits: int) -> list[dict[str, object]]:
    """A row for each study and `key`, with a column for each checkout."""
    table = pd.concat(frames).pivot_table(value, ["study", key], "code", sort=False).round(digits)
    return table.astype(object).fillna("–").reset_index().to_dict("records")
