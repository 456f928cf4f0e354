"""Run an importer, and write its manifest, masks and readings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, InputError, Problem, counted, one_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import LABELS, SUSPECT
from pipeline.datasets.importers import DATASETS, folders
from pipeline.datasets.importers.dataset import Dataset, Entry
from pipeline.datasets.importers.download import Download
from pipeline.imaging.reading import PictureError
from pipeline.intake.manifests import COLUMNS
from pipeline.tables.cells import as_word
from pipeline.tables.writing import write_table


@dataclass(frozen=True)
class Choices:
    suspects: str | None = None  # the label that they get
    published_split: bool = False
    source: str | None = None
    view: str | None = None
    labels: Sequence[str] = ()  # each FOLDER=LABEL


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    counts: Counter[str]
    manifest: Path


def import_dataset(
    name: str, folder: Path, out: Path, choices: Choices, findings: Findings, progress: Progress
) -> Imported:
    dataset = _dataset_named(name)
    _check_arguments(folder, out, choices)
    folder, target = folder.resolve(), out.resolve()
    entries = list(dataset.read(Download(folder, findings, target, _folder_labels(dataset, choices.labels))))
    findings.raise_errors()
    if not entries:
        fix = f"Name the folder that holds the unpacked download, with {dataset.looks_for}"
        raise InputError(Problem(str(folder), f"it holds no {name if dataset.source else 'labelled'} photograph", fix))
    source = choices.source or dataset.source or folder.name
    try:
        target.mkdir(parents=True, exist_ok=True)
        rows, broken = [], []
        with progress.task(f"Importing {source}", len(entries)) as tick:
            for number, entry in enumerate(entries, 1):
                rows.append({"image": _relative(entry.image, target), "source": source} | _columns(entry, choices))
                try:
                    rows[-1] |= _save_masks(entry, target / "masks" / f"{number:04d}_{entry.image.stem}", target)
                except (PictureError, ValueError, UnidentifiedImageError):
                    broken.append(entry.image.name)
                tick()
        if broken:
            findings.warn(
                f"The outlines of {counted(len(broken), 'photograph')} cannot be read, so they have no mask.", broken
            )
        _write_tables(target, entries, rows)
    except OSError as error:
        raise InputError(
            Problem(str(error.filename or out), str(error.strerror), "Check the folder's space and permissions")
        ) from None
    counts = _count(entries, rows)
    _warn_of_lacking(dataset, counts, findings)
    return Imported(dataset, counts, out / "manifest.csv")


def _warn_of_lacking(dataset: Dataset, counts: Counter[str], findings: Findings) -> None:
    for noun, found, files in (
        ("label", sum(counts[label] for label in (*LABELS, SUSPECT)), dataset.labels_in),
        ("disc mask", counts["disc masks"], dataset.masks_in),
    ):
        if files and (lacking := counts["photographs"] - found):
            findings.warn(f"No {noun} was found for {counted(lacking, 'photograph')}. It is looked for in {files}.")
    if differing := [
        f"{counts[key]:,} {key} for {published:,}"
        for key, published in dataset.published.items()
        if counts[key] != published
    ]:
        findings.warn(f"This is not the whole published set: it has {', '.join(differing)}. Is the download partial?")


def _folder_labels(dataset: Dataset, options: Sequence[str]) -> dict[str, str]:
    if options and dataset is not folders.DATASET:
        raise InputError(Problem("--label", f"{dataset.source} has labels of its own", "Use it with folders alone"))
    allowed, labels = (*LABELS, SUSPECT, folders.LEFT_OUT), {}
    for option in options:
        folder, _, label = option.rpartition("=")
        if not folder or label not in allowed:
            raise InputError(Problem("--label", f"it is {option!r}", f"Write FOLDER=LABEL, with {one_of(allowed)}"))
        labels[as_word(Path(folder).name)] = label
    return labels


def _dataset_named(name: str) -> Dataset:
    """By any unambiguous start of its name, with or without dashes: Drishti, RIM-ONE, rimone_dl."""

    def bare(text: str) -> str:
        return re.sub(r"[^a-z0-9]", "", text.casefold())

    fitting = [key for key in DATASETS if bare(key).startswith(bare(name)) or bare(name) == f"{bare(key)}1"]
    if len(fitting) != 1:
        raise InputError(Problem("DATASET", f"there is no importer {name!r}", f"Use {one_of(list(DATASETS))}"))
    return DATASETS[fitting[0]]


def _check_arguments(folder: Path, out: Path, choices: Choices) -> None:
    findings = Findings()
    if not folder.is_dir():
        findings.error(str(folder), "it is not a folder", "Unpack the download, and name its folder")
    for table in (out / name for name in ("manifest.csv", "readings.csv")):
        if table.exists():
            findings.error(
                str(table), "it exists already, and may hold your edits", "Remove it, or choose another --out"
            )
    for option, value, allowed in (
        ("--suspects", choices.suspects, LABELS),
        ("--view", choices.view, ("full", "crop")),
    ):
        if value is not None and value not in allowed:
            findings.error(option, f"it is {value!r}", f"Use {one_of(allowed)}")
    findings.raise_errors()


def _columns(entry: Entry, choices: Choices) -> dict[str, str]:
    columns = dict(entry.columns) | {"label": entry.label or ""}
    if entry.label == SUSPECT:
        columns |= {"label": choices.suspects or "", "suspect": "yes"}
    if choices.view:
        columns["view"] = choices.view
    if choices.published_split:
        columns["split"] = columns.pop("published_split", "")
    return columns


def _save_masks(entry: Entry, stem: Path, out: Path) -> dict[str, str]:
    columns = {}
    for part, mask in zip(("disc", "cup"), entry.masks(), strict=True):
        if isinstance(mask, np.ndarray) and mask.any():
            file = stem.with_name(f"{stem.name}_{part}.png")
            file.parent.mkdir(exist_ok=True)
            Image.fromarray(mask.astype(np.uint8) * 255).save(file)
            columns[f"{part}_mask"] = _relative(file, out)
        elif isinstance(mask, Path):
            columns[f"{part}_mask"] = _relative(mask, out)
    return columns


def _write_tables(out: Path, entries: Sequence[Entry], rows: Sequence[dict[str, str]]) -> None:
    readings = [
        {"image": row["image"], "reader": reader, "grade": grade}
        for entry, row in zip(entries, rows, strict=True)
        for reader, grade in entry.grades.items()
    ]
    if readings:
        write_table(out / "readings.csv", readings)
    used = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
    order = [name for name in dict.fromkeys([*COLUMNS, *used]) if name in used]
    write_table(out / "manifest.csv", [{name: row.get(name, "") for name in order} for row in rows])


def _count(entries: Sequence[Entry], rows: Sequence[dict[str, str]]) -> Counter[str]:
    counts = Counter(entry.label for entry in entries if entry.label)
    counts["photographs"] = len(entries)
    counts["patients"] = len({row["patient"] for row in rows if row.get("patient")})
    counts["disc masks"] = sum("disc_mask" in row for row in rows)
    counts["cup masks"] = sum("cup_mask" in row for row in rows)
    return counts


def _relative(file: Path, out: Path) -> str:
    path = relative_path(file, out)
    return path if path[0].isalnum() or path[0] in "./" else f"./{path}"  # A spreadsheet would run =name.jpg.
