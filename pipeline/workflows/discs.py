"""`discs`: outline discs and cups with the built-in networks, and write their masks with a manifest of the ratios."""

from collections.abc import Iterator, Mapping, Sequence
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
from pipeline.intake.manifests import CUP_ORIGIN, DISCS_MASKS, DISCS_TABLE, MEASURED_COLUMNS, MODEL_LABELLED
from pipeline.intake.purposes.outlining import Outlining
from pipeline.learning.compute import choose_compute
from pipeline.learning.cores import on_each_core
from pipeline.learning.cup_measuring import CupMeasurement
from pipeline.learning.disc_finding import Outline
from pipeline.steps.cups import BuiltInCups, built_in_cups, is_doubtful
from pipeline.steps.discs import DiscCheck, checked_outlines
from pipeline.store.writer import writing_to
from pipeline.study.photographs import Photograph
from pipeline.tables.writing import as_csv

AT_ONCE = 16
LEAST_SIDE = 1000  # A disc then has more pixels than the finder looks at.
UNREADABLE = "unreadable file"
GIVEN = "given_"  # before the heading of a user's column that this command writes too
_DISC_COLUMNS = ("image", "disc_mask", "disc", "gradable", "reason", "confidence", "mask_origin")
_COLUMNS = (*_DISC_COLUMNS, "cup_mask", *MEASURED_COLUMNS)
_ALWAYS_WRITTEN = ("disc_mask", "reason", "cup_mask", *MEASURED_COLUMNS)


@dataclass(frozen=True)
class _Read:
    photograph: Photograph
    pixels: Pixels
    shape: tuple[int, int]  # the photograph's own


@dataclass(frozen=True)
class _Outlined:
    photograph: Photograph
    shape: tuple[int, int]
    disc: Outline | None
    check: DiscCheck
    cup: CupMeasurement | None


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
    networks, starts = built_in_cups(compute), range(0, len(photographs), AT_ONCE)
    mask_names = {
        photograph.id: f"{DISCS_MASKS}/{number:0{len(str(len(photographs)))}d}_{photograph.file.stem[:100]}"
        for number, photograph in enumerate(photographs, 1)
    }
    measured: dict[str, dict[str, object]] = {}

    def measure(read: Sequence[_Read]) -> dict[str, dict[str, object]]:
        """Each core takes its photographs from pixels to masks, so that none waits while another cuts or writes."""
        outlined = _outline(networks, read)
        cells = in_threads(lambda found: _write_masks(found, out, mask_names[found.photograph.id]), outlined)
        return {found.photograph.id: row for found, row in zip(outlined, cells, strict=True)}

    with writing_to(out), compute.repeatable(), progress.task("Finding discs and cups", len(starts)) as tick:
        (out / DISCS_MASKS).mkdir(parents=True, exist_ok=True)
        for network in (networks.finder, networks.segmenter):
            network.network()  # Loaded once, before several threads ask for it.
        batches = one_ahead(lambda start: _read(photographs[start : start + AT_ONCE], faults), starts)
        for cells in on_each_core(measure, batches, compute):
            findings.raise_errors()
            measured |= cells
            tick()
        splits = {use.image_id: use.given_split for use in study.uses if use.given_split}
        table = pd.DataFrame(
            _row(photograph, out, measured.get(photograph.id, {}), splits.get(photograph.id))
            for photograph in photographs
        ).astype({"vertical_cdr": float, "rim_to_disc": float})
        table = table[[name for name in table if table[name].notna().any() or name in _ALWAYS_WRITTEN]]
        flags = {name: table[name].map({True: "true", False: "false"}) for name in ("gradable", "cup_doubtful")}
        (out / DISCS_TABLE).write_bytes(as_csv(table.assign(**flags), study.file.synthetic))
    return table


def _outline(networks: BuiltInCups, read: Sequence[_Read]) -> list[_Outlined]:
    pictures = [(decoded.pixels, decoded.photograph.cropped) for decoded in read]
    found = checked_outlines(networks.finder, pictures, careful=True)
    located = [
        (decoded.pixels, outline.circle() if outline else None, check)
        for decoded, (outline, check) in zip(read, found, strict=True)
    ]
    return [
        _Outlined(decoded.photograph, decoded.shape, outline, check, cup)
        for decoded, (outline, check), cup in zip(read, found, networks.measure_at(located), strict=True)
    ]


def _write_masks(outlined: _Outlined, out: Path, name: str) -> dict[str, object]:
    """Returns the photograph's cells of the manifest, without those that stay empty."""
    check, cup = outlined.check, outlined.cup
    cells: dict[str, object] = {
        "disc": check.disc.value,
        "reason": check.ungradable and check.ungradable.value,
        "confidence": check.confidence and round(check.confidence, 3),
    }
    if outlined.disc is None:
        return cells
    disc_mask = outlined.disc.mask(outlined.shape)
    write_mask(out / f"{name}.png", disc_mask)
    cells |= {"disc_mask": f"{name}.png", "mask_origin": MODEL_LABELLED}
    if cup is None:
        return cells
    write_mask(out / f"{name}_cup.png", cup.cup.mask(outlined.shape) & disc_mask)
    return cells | {
        "cup_mask": f"{name}_cup.png",
        "vertical_cdr": round(cup.vertical_ratio, 4),
        "rim_to_disc": round(cup.rim_to_disc, 4),
        "cup_doubtful": is_doubtful(cup, check),
        CUP_ORIGIN: MODEL_LABELLED,
    }


@contextmanager
def _noted(photograph: Photograph, faults: Findings | None) -> Iterator[None]:
    try:
        yield
    except PictureError as error:
        if faults:
            what = f"the photograph {photograph.file} {error.what}"
            faults.error(photograph.listed_in, what, error.cure, photograph.row)


def _read(photographs: Sequence[Photograph], faults: Findings | None) -> list[_Read]:
    """The photographs that can be read."""

    def read(photograph: Photograph) -> _Read | None:
        with _noted(photograph, faults):
            return _Read(photograph, *read_reduced(photograph.file, LEAST_SIDE))
        return None

    return list(filter(None, in_threads(read, photographs)))


def _row(photograph: Photograph, out: Path, measured: Mapping[str, object], split: str | None) -> dict[str, object]:
    """A photograph's row, with all that its manifest said of it, so that the new manifest can replace the old one.

    `measured` is empty for a file that cannot be read.
    """
    found: dict[str, object] = dict.fromkeys(_COLUMNS) | {"disc": Disc.NOT_FOUND.value, "reason": UNREADABLE}
    found |= measured
    if photograph.gradable is False:
        found["reason"] = MARKED_UNGRADABLE
    found["image"] = relative_path(photograph.file.parent.resolve() / photograph.file.name, out.resolve())
    found["gradable"] = found["reason"] is None or photograph.gradable is True
    given = {
        "source": photograph.source,
        "patient": photograph.patient,
        "eye": photograph.eye,
        "label": SUSPECT if photograph.suspect else photograph.label,
        "view": photograph.given_view,
        "split": split,
        "visit": photograph.visit,
        "stratum": photograph.stratum,
        "sampling_probability": photograph.sampling_probability,
    }
    return found | given | _attributes(photograph)


def _attributes(photograph: Photograph) -> dict[str, str]:
    """The user's other columns. One with a heading of ours is renamed, unless this command wrote it earlier."""
    written_earlier = photograph.attributes.get("disc") in [disc.value for disc in Disc]
    return {
        f"{GIVEN}{name}" if name in _COLUMNS else name: cell
        for name, cell in photograph.attributes.items()
        if name not in _COLUMNS or not (written_earlier or name == "gradable")
    }
