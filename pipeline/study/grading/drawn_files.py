"""Find the files of the photographs that are drawn, and make sure that they are the ones that were scored."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from pipeline.core.cache import file_digest
from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, Problem, counted
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads
from pipeline.imaging.reading import PictureError, read_reduced
from pipeline.imaging.windows import shrink
from pipeline.store.blobs import jpeg, pixels_of
from pipeline.store.photograph_files import noted_photograph_files
from pipeline.store.reader import Run
from pipeline.store.samples import DrawnPhotograph, GradingSample
from pipeline.tables.cells import folded
from pipeline.tables.paths import Locator, is_file

FLAG = "--photographs"
# Thumbnails of a file and of the run's JPEG of it differ by at most this many levels: on average, and anywhere.
THUMBNAIL_SIDE, MEAN_TOLERANCE, LOCAL_TOLERANCE = 32, 1.5, 20


def with_files(
    sample: GradingSample, run: Run, folder: Path | None, findings: Findings, progress: Progress
) -> GradingSample:
    """Looks in `folder` if one is given, and otherwise where the sample or the run last knew a photograph to be."""
    if folder is not None and not folder.is_dir():
        findings.error(FLAG, f"{folder} is not a folder", "Name the folder that holds the photographs")
        findings.raise_errors()
    files = _files(sample, run, folder, findings)
    missing = [drawn.image for drawn in sample.photographs if drawn.image_id not in files]
    if folder is not None:
        for image in missing:
            fix = "Name the folder from which the run's image names start, or one with a subfolder for each cohort"
            findings.error(FLAG, f"{folder} holds no single file {image}", fix)
    elif missing and (files or noted_photograph_files(run.folder)):
        what = f"{counted(len(missing), 'photograph')} cannot be found, and `fundusgap grade` needs them all."
        findings.warn(f"{what} Give the same command with {FLAG} FOLDER.", missing)
    for file in (file for file, count in Counter(files.values()).items() if count > 1):
        fix = "Put each cohort's photographs in a subfolder of its name"
        findings.error(FLAG, f"{file} fits several of the photographs that are drawn", fix)
    findings.raise_errors()
    if not files:
        return sample

    def checked(drawn: DrawnPhotograph) -> DrawnPhotograph | Problem:
        return _checked(drawn, files[drawn.image_id], sample.folder, run) if drawn.image_id in files else drawn

    photographs = []
    with progress.task("Checking the photographs", len(sample.photographs)) as tick:
        for outcome in in_threads(checked, sample.photographs):
            if isinstance(outcome, Problem):
                findings.errors.append(outcome)
            else:
                photographs.append(outcome)
            tick()
    findings.raise_errors()
    place = sample.photograph_folder if folder is None else _from(sample.folder, folder.resolve())
    return sample.model_copy(update={"photographs": photographs, "photograph_folder": place})


def _files(sample: GradingSample, run: Run, folder: Path | None, findings: Findings) -> dict[str, Path]:
    noted = {} if folder else noted_photograph_files(run.folder)
    searched = folder or (sample.folder / sample.photograph_folder if sample.photograph_folder else None)
    search = _searcher(searched, findings) if searched else None
    files = {}
    for drawn in sample.photographs:
        known = () if folder else filter(None, (sample.file_of(drawn), noted.get(drawn.image_id)))
        if file := next(filter(is_file, known), None) or (search and search(drawn)):
            files[drawn.image_id] = file.parent.resolve() / file.name
    return files


def _searcher(folder: Path, findings: Findings) -> Callable[[DrawnPhotograph], Path | None]:
    """By the photograph's name from its cohort's subfolder or from `folder`; failing that, in any one subfolder."""
    locator = Locator(findings)

    @cache
    def by_name() -> dict[str, list[Path]]:
        listing = defaultdict(list)
        for file in filter(is_file, folder.rglob("*")):
            for name in {file.name, file.stem}:
                listing[folded(name)].append(file)
        return listing

    def search(drawn: DrawnPhotograph) -> Path | None:
        for start in (folder / drawn.cohort, folder):
            if is_file(file := locator.locate(start, drawn.image)):
                return file
        written = PureWindowsPath(drawn.image)
        fitting = by_name().get(folded(written.name), [])
        if written.parent.name:  # 17/OD.jpg is not 18/OD.jpg.
            fitting = [file for file in fitting if folded(file.parent.resolve().name) == folded(written.parent.name)]
        return fitting[0] if len(fitting) == 1 else None

    return search


def _checked(drawn: DrawnPhotograph, file: Path, sample_folder: Path, run: Run) -> DrawnPhotograph | Problem:
    fix = f"Put the original file back, or name its folder with {FLAG}. If the change was meant, score it again"
    try:
        if drawn.digest is None and not _was_scored(file, drawn, run):
            return Problem(str(file.parent), f"{file.name} is not the photograph that the run scored", fix)
        digest = file_digest(file)
    except (PictureError, OSError) as error:
        what = error.what if isinstance(error, PictureError) else f"cannot be read ({error.strerror})"
        return Problem(str(file.parent), f"{file.name} {what}", "Put a readable copy of it there")
    if drawn.digest not in (None, digest):
        return Problem(str(file.parent), f"{file.name} has changed since it was drawn", fix)
    return drawn.model_copy(update={"file": _from(sample_folder, file), "digest": digest})


def _was_scored(file: Path, drawn: DrawnPhotograph, run: Run) -> bool:
    """True where the run, being made from a table of scores, has no picture to compare it with."""
    pixels = read_reduced(file, 640)[0]
    stored = [row["photograph"] for row in run.rows("pictures", image_id=drawn.image_id) if row["photograph"]]
    if not stored:
        return True
    scored = pixels_of(stored[0])
    now, then = (
        np.asarray(Image.fromarray(picture).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX), float)
        for picture in (pixels_of(jpeg(shrink(pixels, max(scored.shape[:2])))), scored)
    )
    return bool(np.abs(now - then).mean() <= MEAN_TOLERANCE and np.abs(now - then).max() <= LOCAL_TOLERANCE)


def _from(sample_folder: Path, path: Path) -> str:
    return relative_path(path, sample_folder.resolve())
