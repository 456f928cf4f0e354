"""The demo and a study with the `fast` profile, from nothing cached, in float32 as on a processor without bf16."""

import tempfile
from pathlib import Path

import fundusgap
from benchmarks.timing import WITHOUT_BF16, Tables, timed


def measure(study: Path | None) -> Tables:
    rows, stages = [], []
    with tempfile.TemporaryDirectory() as scratch:
        studies = (
            {study.stem: [study, "--folds", 1], f"{study.stem}, five folds": [study, "--folds", 5]} if study else {}
        )
        for name, given in {"the demo": [], **studies}.items():
            took = timed("run", *given, "--profile", "fast", "--out", Path(scratch, name), command=WITHOUT_BF16)
            run = fundusgap.load(Path(scratch, name))
            size = sum(file.stat().st_size for file in run.folder.rglob("*") if file.is_file())
            rows.append(
                {"study": name, "precision": run.table("meta", key="precision")["value"].item()}
                | took
                | {"folder MB": round(size / 1e6)}
            )
            stages += [
                {"study": name, "stage": stage, "seconds": round(each)}
                for stage, each in run.table("timings").to_numpy()
            ]
    return {"The fast profile": rows, "Its stages": stages}
