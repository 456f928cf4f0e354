"""Page times in Chromium, the server's memory, and many viewers while a new run is published."""

import os
import re
import tempfile
import time
import tomllib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import numpy as np
from playwright.sync_api import Browser, Page

import fundusgap
from benchmarks.browser import chromium, failed, follow, offered, served, settle
from benchmarks.evaluate import write_predictions
from benchmarks.invented_run import publish_invented_run
from benchmarks.timing import Tables
from pipeline.core.wording import number
from pipeline.store.reader import Run

LARGE = 50_000
WARM_ROUNDS = 3
VIEWERS = 20
ROUNDS_OF_VIEWS = 3
CROWD_PATIENCE_SECONDS = 900  # All the browsers share this machine with the server.
SIZE = {"width": 1280, "height": 720}


def measure(study: Path | None) -> Tables:
    tables: Tables = {}
    # Runs are made in another process, which gives their memory back.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as maker:
        folders = {f"{LARGE:,} invented photographs": Path(scratch, "large")}
        maker.submit(publish_invented_run, Path(scratch, "large"), LARGE, remedied=True).result()
        folders[f"three models' scores of {LARGE:,} photographs"] = Path(scratch, "validation")
        maker.submit(_publish_validation, Path(scratch, "validation")).result()
        if study:
            name = tomllib.loads(study.read_text(encoding="utf-8-sig")).get("name", study.stem)
            folders[name] = Path("artifacts", name)
        with chromium() as browser:
            for name, folder in folders.items():
                tables |= page_times(browser, name, folder)
            tables[f"{VIEWERS} viewers while a run is published"] = [_crowd(browser, Path(scratch, "busy"), maker)]
    return tables


def _publish_validation(folder: Path) -> None:
    """Three models on one cohort, with goals: the Overview is then the decision."""
    write_predictions(table := folder.with_suffix(".csv"), 1, LARGE, 3)
    goals = {"threshold": 0.4, "prevalence": 0.03, "min_sensitivity": 0.8, "min_specificity": 0.6}
    fundusgap.evaluate(table, folder, synthetic=True, quiet=True, **goals)


def page_times(browser: Browser, name: str, folder: Path, warm_rounds: int = WARM_ROUNDS) -> Tables:
    """From the click in the navigation bar until every chart is drawn. CPU seconds also hold on a busy machine."""
    visits = defaultdict(list)
    with served(folder) as server, browser.new_context(viewport=SIZE) as context:
        page, session = context.new_page(), browser.new_browser_cdp_session()

        def clocks() -> np.ndarray:
            ticks = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            in_browser = sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])
            return np.array([time.perf_counter(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), in_browser])

        page.goto(f"{server.address}/run")
        settle(page)
        for title in offered(page) * (1 + warm_rounds):
            started = clocks()
            follow(page, title)
            visits[title].append(clocks() - started)
            if failed(page):
                raise RuntimeError(f"the page {title} failed")
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    return {
        f"Seconds a page: {name}": [
            {"page": title, "first": round(float(first[0]), 2)}
            | dict(zip(("warm", "server CPU", "browser CPU"), np.median(later, axis=0).round(2).tolist(), strict=True))
            for title, (first, *later) in visits.items()
        ],
        f"The server: {name}": [{"peak MB": round(int(peak) * 1024 / 1e6)}],
    }


def _crowd(browser: Browser, folder: Path, maker: ProcessPoolExecutor) -> dict[str, object]:
    """All viewers load at once, each round another cell. Half follow a link to the first run, and half the latest."""
    first = publish_invented_run(folder, 2000)
    cells = [(model, cohort) for model in ("public", "clinic", "pooled") for cohort in ("public", "clinic")]
    errors = wrong = 0
    shown = set()
    with served(folder) as server:
        pages = [browser.new_context(viewport=SIZE).new_page() for _ in range(VIEWERS)]
        for turn in range(ROUNDS_OF_VIEWS):
            if turn == 1:
                publishing = maker.submit(publish_invented_run, folder, 2000, seed=1)
            if turn == ROUNDS_OF_VIEWS - 1:
                publishing.result()
            asked = [(*cells[(turn + place) % len(cells)], place % 2 == 0) for place in range(VIEWERS)]
            for page, (model, cohort, pinned) in zip(pages, asked, strict=True):
                run = f"&run={first.name}" if pinned else ""
                link = f"{server.address}/classification?model={model}&cohort={cohort}{run}"
                page.goto(link, wait_until="commit", timeout=CROWD_PATIENCE_SECONDS * 1000)
            for page, (model, cohort, pinned) in zip(pages, asked, strict=True):
                if failed(settle(page, CROWD_PATIENCE_SECONDS)):
                    errors += 1
                    continue
                (run_id,) = parse_qs(urlparse(page.evaluate("location.href")).query)["run"]
                shown.add(run_id)
                wrong += (pinned and run_id != first.name) or not _is_right(page, folder / run_id, model, cohort)
    return {"views": VIEWERS * ROUNDS_OF_VIEWS, "runs shown": len(shown), "errors": errors, "wrong": wrong}


def _is_right(page: Page, folder: Path, model: str, cohort: str) -> bool:
    """The headline, and each photograph's score in the gallery, against the run's own file."""
    with closing(Run(folder)) as run:
        area = run.table("metrics", model=model, test_cohort=cohort, metric="auroc")["value"].item()
        scores = run.table("predictions", model=model).merge(run.table("images")).set_index("path")["score"]
    cards = re.findall(r"scored (\S+)\s+(scans/\S+)", page.locator(".fg-gallery").first.inner_text())
    subject = f"{model} classifier" if model == "pooled" else f"classifier trained on {model}"
    headline = f"The {subject} has an AUROC of {number(area)} when tested on {cohort}."
    right = [score == number(scores[path]) for score, path in cards]
    return page.locator(".fg-title h1").inner_text() == headline and bool(right) and all(right)
