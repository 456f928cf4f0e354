"""Time and memory of `score` with a study's first classifier, on its whole photographs turned to several angles."""

import math
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.timing import WITHOUT_BF16, Tables, timed
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import ARTIFACTS, CLASSIFICATION
from pipeline.imaging.reading import read_photograph
from pipeline.intake.checked_study import read_study
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from pipeline.tables.writing import write_table

COUNTS = 1000, 5000


def measure(study: Path | None) -> Tables:
    if study is None:
        raise SystemExit("The score benchmark needs STUDY=study.toml, of a study that has run.")
    checked = read_study(Training(Data([str(study)])), Findings(), Progress())
    originals = [each for each in checked.members(CLASSIFICATION) if not each.cropped]
    turns, rows = math.ceil(max(COUNTS) / len(originals)), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def turned(number: int) -> dict[str, str]:
            original, turn = originals[number // turns], number % turns
            picture = Image.fromarray(read_photograph(original.file)).rotate(turn * 360 / turns)
            picture.save(folder / f"{number}.jpg", quality=92)
            patient = f"{checked.groups[original.id]}-{turn}"
            return {"image": f"{number}.jpg", "patient": patient, "label": original.label or ""}

        manifest = list(in_threads(turned, range(max(COUNTS))))
        for count in COUNTS:
            write_table(folder / f"{count}.csv", manifest[:count])
            command = "score", ARTIFACTS / checked.file.name, folder / f"{count}.csv", "--cohort", "turned"
            command += "--model", next(iter(checked.models(CLASSIFICATION)))
            rows.append(
                {"photographs": count} | timed(*command, "--out", folder / f"out-{count}", command=WITHOUT_BF16)
            )
            print(rows[-1], flush=True)
    return {f"fundusgap score with one model of {checked.file.name}": rows}
