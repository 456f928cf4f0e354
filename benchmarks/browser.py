"""The real dashboard on loopback, and Chromium to look at it. The tests use these too."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.timing import COMMAND
from dashboard.launch import LOOPBACK

PATIENCE_SECONDS = 120
POLLING_MS = 25  # By default Playwright has a frame drawn for each look.

_SETTLED = """() => document.querySelector('[data-testid="stApp"]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('.fg-title') && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')
    && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')].every(chart => chart.querySelector('.main-svg'))
    || document.querySelector('[data-testid="stException"]')"""


@dataclass(frozen=True)
class Server:
    address: str
    pid: int


@contextmanager
def served(folder: Path) -> Iterator[Server]:
    with started([*COMMAND, "dashboard", str(folder), "--port"]) as server:
        yield server


@contextmanager
def started(command: Sequence[str], folder: Path | None = None, port: int | None = None) -> Iterator[Server]:
    """Runs `command`, in `folder`, with the port as its last argument."""
    port = port or free_port()
    with subprocess.Popen([*command, str(port)], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the dashboard did not start")
                time.sleep(0.1)
            yield Server(f"http://{LOOPBACK}:{port}", process.pid)
        finally:
            process.kill()


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    if program is None:
        raise RuntimeError("there is no chromium on PATH: install it, as .ci/run does")
    with sync_playwright() as playwright:
        # Headless Chromium would otherwise emulate a GPU, which is slower than drawing without one.
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-gpu"]
        )


def settle(page: Page, patience: float = PATIENCE_SECONDS) -> Page:
    """Waits until the script has run and every chart is drawn."""
    page.wait_for_function(_SETTLED, timeout=patience * 1000, polling=POLLING_MS)
    return page


def follow(page: Page, title: str) -> None:
    """Goes to another page by the navigation bar."""
    page.evaluate("document.querySelector('.fg-title').classList.replace('fg-title', 'fg-left')")
    page.get_by_test_id("stPageLink-NavLink").filter(has_text=title).click()
    settle(page)


def offered(page: Page) -> list[str]:
    """The pages in the navigation bar."""
    return page.get_by_test_id("stPageLink-NavLink").all_inner_texts()


def failed(page: Page) -> bool:
    return bool(page.get_by_test_id("stException").count() or page.get_by_text("cannot be shown").count())


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0
