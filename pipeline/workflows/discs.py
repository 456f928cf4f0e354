"""`discs`: outline discs with the built-in finder, and write their masks with a manifest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.core.arrays import Pixels
from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads, one_ahead
from pipeline.core.vocabulary import SUSPECT, Disc
from pipeline.imaging.reading import PictureError, check_header, read_reduced, write_mask
from pipeline.intake.checked_study import read_study
from pipeline.intake.columns.gradability import MARKED_UNGRADABLE
from pipeline.intake.data import Data
from pipeline.intake.manifests import DISCS_MASKS, DISCS_TABLE, MODEL_LABELLED
from pipeline.intake.purposes.outlining import Outlining
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.steps.discs import DiscCheck, checked_outlines
from pipeline.store.writer import writing_to
from pipeline.study.photographs import Photograph
from pipeline.tables.writing import as_csv

AT_ONCE = 32
LEAST_SIDE = 1000  # A disc then has more pixels than the finder looks at.
UNREADABLE = "unreadable file"


@dataclass(frozen=True)
class _Read:
    pixels: Pixels
    shape: tuple[int, int]  # the photograph's own


def discs(data: Data, out: Path, device: str, progress: Progress) -> pd.DataFrame:
    """Returns the manifest, which is written last, so that a command that was stopped can be given again."""
    if (out / DISCS_TABLE).exists():
        raise InputError(Problem(str(out / DISCS_TABLE), "it exists already", "Remove it, or choose another --out"))
    findings = Findings()
    study = read_study(Outlining(data), findings, progress)
    photographs, faults = study.readable_photographs, None if study.file.leave_out_unreadable else findings
    for photograph in photographs:
        with _noted(photograph, faults):
            check_header(photograph.file)
    findings.raise_errors()
    compute = choose_compute(device)
    progress.warn([*findings.warnings, *compute.notices])
    finder, starts = built_in_finder(Runtime(compute)), range(0, len(photographs), AT_ONCE)
    masks = {
        photograph.id: f"{DISCS_MASKS}/{number:0{len(str(len(photographs)))}d}_{photograph.file.stem[:100]}.png"
        for number, photograph in enumerate(photographs, 1)
    }
    checks: dict[str, DiscCheck] = {}
    with writing_to(out), compute.repeatable(), progress.task("Finding discs", len(starts)) as tick:
        (out / DISCS_MASKS).mkdir(parents=True, exist_ok=True)
        for read in one_ahead(lambda start: _read(photographs[start : start + AT_ONCE], faults), starts):
            findings.raise_errors()
            pictures = [(decoded.pixels, study.photographs[key].cropped) for key, decoded in read.items()]
            found = dict(zip(read, checked_outlines(finder, pictures, careful=True), strict=True))
            checks |= {key: check for key, (_, check) in found.items()}
            outlined = [(outline, read[key].shape, out / masks[key]) for key, (outline, _) in found.items() if outline]
            list(in_threads(lambda item: write_mask(item[2], item[0].mask(item[1])), outlined))
            tick()
        splits = {use.image_id: use.given_split for use in study.uses if use.given_split}
        table = pd.DataFrame(
            _row(photograph, out, masks[photograph.id], checks.get(photograph.id), splits.get(photograph.id))
            for photograph in photographs
        )
        table = table[[name for name in table if table[name].notna().any() or name in ("disc_mask", "reason")]]
        written = table.assign(gradable=table["gradable"].map({True: "true", False: "false"}))
        (out / DISCS_TABLE).write_bytes(as_csv(written, study.file.synthetic))
    return table


@contextmanager
def _noted(photograph: Photograph, faults: Findings | None) -> Iterator[None]:
    try:
        yield
    except PictureError as error:
        if faults:
            what = f"the photograph {photograph.file} {error.what}"
            faults.error(photograph.listed_in, what, error.cure, photograph.row)


def _read(photographs: Sequence[Photograph], faults: Findings | None) -> dict[str, _Read]:
    """The photographs that can be read."""

    def read(photograph: Photograph) -> _Read | None:
        with _noted(photograph, faults):
            return _Read(*read_reduced(photograph.file, LEAST_SIDE))
        return None

    return {
        photograph.id: found
        for photograph, found in zip(photographs, in_threads(read, photographs), strict=True)
        if found
    }


def _row(photograph: Photograph, out: Path, mask: str, check: DiscCheck | None, split: str | None) -> dict[str, object]:
    """A photograph's row, with what its manifest said of it, so that a study can name the new manifest in the old one's
    place.
    """
    reason = (check.ungradable and check.ungradable.value) if check else UNREADABLE
    reason = MARKED_UNGRADABLE if photograph.gradable is False else reason
    outlined = check is not None and check.disc != Disc.NOT_FOUND
    found = {
        "image": relative_path(photograph.file.parent.resolve() / photograph.file.name, out.resolve()),
        "disc_mask": mask if outlined else None,
        "disc": (check.disc if check else Disc.NOT_FOUND).value,
        "gradable": reason is None or photograph.gradable is True,
        "reason": reason,
        "confidence": check and check.confidence and round(check.confidence, 3),
        "mask_origin": MODEL_LABELLED if outlined else None,
    }
    given = {
        "source": photograph.source,
        "patient": photograph.patient,
        "eye": photograph.eye,
        "label": SUSPECT if photograph.suspect else photograph.label,
        "view": photograph.given_view,
        "split": split,
    }
    return found | {name: value for name, value in (given | photograph.attributes).items() if name not in found}
