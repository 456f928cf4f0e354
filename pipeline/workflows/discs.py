"""`discs`: outline discs with the built-in finder, and write their masks with a manifest."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pipeline.core.arrays import Pixels
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads, one_ahead
from pipeline.core.vocabulary import SUSPECT, Disc
from pipeline.imaging.reading import PictureError, check_header, read_reduced
from pipeline.learning.compute import choose_compute
from pipeline.learning.disc_finding import Outline
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.steps.discs import DiscCheck, checked_outlines
from pipeline.store.blobs import png
from pipeline.store.writer import writing_to
from pipeline.study.data import Source, read_data
from pipeline.study.drafting import Naming
from pipeline.study.finders_data import warn_of_finders_data
from pipeline.study.photographs import Photograph
from pipeline.tables.writing import as_csv

DISCS = "discs.csv"
MASKS = "masks"
AT_ONCE = 32
LEAST_SIDE = 1000  # A disc then has more pixels than the finder looks at.
UNREADABLE = "unreadable file"

Read = tuple[Pixels, tuple[int, int]]


def discs(sources: Sequence[Source], out: Path, device: str, progress: Progress) -> pd.DataFrame:
    """Returns the manifest, which is written last, so that a command that was stopped can be given again."""
    if (out / DISCS).exists():
        raise InputError(Problem(str(out / DISCS), "it exists already", "Remove it, or choose another --out"))
    findings = Findings()
    data = read_data(sources, Naming(), findings)
    photographs, faults = list(data.catalogue.photographs.values()), Findings()

    def read(each: Photograph, whole: bool = True) -> Read | None:
        try:
            return read_reduced(each.file, LEAST_SIDE) if whole else check_header(each.file)  # type: ignore[func-returns-value]
        except PictureError as error:
            faults.error(each.listed_in, f"the photograph {each.file} {error.what}", error.cure, each.row)
            return None

    def stop_at_faults() -> None:
        if not data.file.leave_out_unreadable:
            faults.raise_errors()

    for each in photographs:
        read(each, whole=False)
    stop_at_faults()
    warn_of_finders_data(photographs, findings)
    compute = choose_compute(device)
    progress.warn([*findings.warnings, *compute.notices])
    finder, rows = built_in_finder(Runtime(compute)), []
    chunks = [list(enumerate(photographs))[start : start + AT_ONCE] for start in range(0, len(photographs), AT_ONCE)]

    def written(number: int, found: Read | None, outline: Outline | None, check: DiscCheck | None) -> dict[str, object]:
        each, mask = photographs[number], None
        if found and outline:
            mask = f"{MASKS}/{number + 1:0{len(str(len(photographs)))}d}_{each.file.stem[:100]}.png"
            (out / mask).write_bytes(png(outline.mask(found[1])))
        return _row(each, out, mask, check)

    with writing_to(out), progress.task("Finding discs", len(chunks)) as tick:
        (out / MASKS).mkdir(parents=True, exist_ok=True)
        for chunk in one_ahead(lambda chunk: [(number, read(each)) for number, each in chunk], chunks):
            stop_at_faults()
            pictures = [(found[0], photographs[number].cropped) for number, found in chunk if found]
            outlined = iter(checked_outlines(finder, pictures, careful=True) if pictures else ())
            answers = [(number, found, *(next(outlined) if found else (None, None))) for number, found in chunk]
            rows += in_threads(lambda answer: written(*answer), answers)
            tick()
        table = pd.DataFrame(rows)
        table = table[[name for name in table if table[name].notna().any() or name in ("disc_mask", "reason")]]
        (out / DISCS).write_bytes(
            as_csv(table.assign(gradable=table["gradable"].map({True: "true", False: "false"})), data.file.synthetic)
        )
    return table


def _row(photograph: Photograph, out: Path, mask: str | None, check: DiscCheck | None) -> dict[str, object]:
    """With what its own manifest said of it, so that a study can name this one in that one's place."""
    reason = (check.ungradable and check.ungradable.value) if check else UNREADABLE
    found = {
        "image": Path(
            os.path.relpath(photograph.file.parent.resolve() / photograph.file.name, out.resolve())
        ).as_posix(),
        "disc_mask": mask,
        "disc": (check.disc if check else Disc.NOT_FOUND).value,
        "gradable": reason is None,
        "reason": reason,
        "confidence": check and check.confidence and round(check.confidence, 3),
        "mask_origin": mask and "model-labelled",
    }
    given = {
        "source": photograph.source,
        "patient": photograph.patient,
        "eye": photograph.eye,
        "label": SUSPECT if photograph.suspect else photograph.label,
        "view": photograph.given_view,
    }
    return found | {name: value for name, value in (given | photograph.attributes).items() if name not in found}
