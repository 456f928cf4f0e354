"""From a reader's key press to the next photograph, in Chromium. The tests use its sample and its server too."""

import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import PATIENCE_SECONDS, Server, chromium, started
from benchmarks.timing import COMMAND, Tables
from pipeline.core.cache import file_digest
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.store.grades import GradeStore
from pipeline.store.samples import DrawnPhotograph, GradingSample, Stratum, write_sample

PHOTOGRAPHS = 800
PRESSES = 30
LOOK_SECONDS = 3  # at each photograph, which is quick for a specialist
CAMERA_SIZE = (3456, 2995)
WINDOW = {"width": 1920, "height": 1080}
STRATUM = "highest scores"

# From the key's own time stamp to the frame after the one in which the next photograph was drawn.
_STOPWATCH = """() => {
    const root = window.readerPage.root
    window.delays = []
    const grade = window.readerPage.grade
    window.readerPage.grade = function (name, event) {
        window.pressedAt = event.timeStamp
        grade.call(this, name, event)
    }
    new MutationObserver(() => requestAnimationFrame(() => requestAnimationFrame(
        () => window.delays.push((performance.now() - window.pressedAt) / 1000)
    ))).observe(root, {attributeFilter: ['data-presentation']})
}"""


def write_drawn_sample(folder: Path, files: Sequence[Path], disc_window: tuple[int, int, int] | None) -> GradingSample:
    """A sample of these photographs, two to a patient."""
    photographs = [
        DrawnPhotograph(
            image_id=f"archive/{number}/{file.name}",
            image=file.name,
            cohort="archive",
            patient_group=f"patient-{number // 2}",
            stratum=STRATUM,
            batch=1 + number // 80,
            file=os.path.relpath(file, folder),
            digest=file_digest(file),
            disc_window=disc_window,
        )
        for number, file in enumerate(files)
    ]
    patients = list(dict.fromkeys(drawn.patient_group for drawn in photographs))
    stratum = Stratum(name=STRATUM, cohort="archive", definition="", patients=patients, drawn=len(patients))
    origin = {"study": "invented", "run": "invented", "scores_digest": "", "synthetic": True, "seed": 0}
    sample = GradingSample(
        folder=folder, cohorts=["archive"], models=["vendor"], strata=[stratum], photographs=photographs, **origin
    )
    write_sample(sample, {})
    return sample


@contextmanager
def grading_server(folder: Path, *flags: str, port: int | None = None) -> Iterator[Server]:
    """Ends by killing the server, which gets no chance to tidy up."""
    with started([*COMMAND, "grade", str(folder), *flags, "--port"], port=port) as server:
        yield server


def link_of(server: Server, folder: Path, name: str) -> str:
    """The organiser's name is empty."""
    token = next(person.token for person in GradeStore.find(folder).people() if person.name == name)
    return f"{server.address}/?key={token}"


def wait_for_state(page: Page, *states: str) -> str:
    """Returns the state that the reader's page is in."""
    found = "states => states.find(state => state === window.readerPage?.state)"
    return page.wait_for_function(found, arg=states, timeout=PATIENCE_SECONDS * 1000).json_value()


def open_reader(page: Page, link: str) -> Page:
    page.goto(link)
    wait_for_state(page, "ready", "finished")
    if page.locator("#guide").is_visible():
        page.keyboard.press("Enter")
    return page


def measure(study: Path | None) -> Tables:
    rows = []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder, random = Path(scratch) / "grading", np.random.default_rng(0)
        files = [_camera_sized(Path(scratch) / f"{number}.jpg", random) for number in range(8)]
        write_drawn_sample(folder, files * (PHOTOGRAPHS // len(files)), (1500, 1100, 800))
        with grading_server(folder, "--reader", "A", "--reader", "B", "--reader", "C") as server:
            pages = [open_reader(browser.new_page(viewport=WINDOW), link_of(server, folder, name)) for name in "ABC"]
            for page in pages:
                page.evaluate(_STOPWATCH)
            rows.append(_timed("one reader", pages[:1]))
            rows.append(_timed("three readers at once", pages))
            pages[0].keyboard.press("r")
            rows.append(_timed("one reader, red-free", pages[:1]))
    return {f"Seconds from a key press to the next photograph, in a sample of {PHOTOGRAPHS}": rows}


def _timed(case: str, pages: Sequence[Page]) -> dict[str, object]:
    for _ in range(PRESSES // len(pages)):
        pages[0].wait_for_timeout(LOOK_SECONDS * 1000)
        for page in pages:
            page.keyboard.press("1")
        for page in pages:
            wait_for_state(page, "ready")
    delays = [delay for page in pages for delay in page.evaluate("window.delays.splice(0)")]
    assert len(delays) == PRESSES
    seconds = {"median": statistics.median(delays), "95th percentile": np.percentile(delays, 95), "worst": max(delays)}
    rounded = {name: round(float(value), 3) for name, value in seconds.items()}
    return {"case": case} | rounded | {"load average": round(os.getloadavg()[0], 1)}


def _camera_sized(file: Path, random: np.random.Generator) -> Path:
    """A synthetic photograph with a real camera's size and grain, on which the time to decode it depends."""
    pixels = photograph(paint_eye(0.5, False, 0.5, random), False, STUDIO, random).pixels
    enlarged = np.asarray(Image.fromarray(pixels).resize(CAMERA_SIZE), np.int16)
    grain = random.integers(-3, 4, enlarged.shape, np.int16)
    Image.fromarray((enlarged + grain).clip(0, 255).astype(np.uint8)).save(file, quality=92)
    return file
