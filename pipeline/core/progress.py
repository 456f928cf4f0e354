"""Progress and time left: a bar on a terminal or in a notebook, a line now and then in a log."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Protocol

from rich import progress as bars
from rich.console import Console

from pipeline.core.problems import Notice

SECONDS_BETWEEN_LINES = 30
SECONDS_BETWEEN_BARS = 0.5


class Tick(Protocol):
    def __call__(self, skipped: int = 0) -> None:
        """One step is done. `skipped` others need no work, and leave the total."""


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._quiet, self._warned = quiet, set[Notice]()
        self.stage_seconds: dict[str, float] = {}

    def warn(self, notices: Iterable[Notice]) -> None:
        """Show each warning once."""
        for notice in (notice for notice in notices if notice not in self._warned):
            self._warned.add(notice)
            self.say(f"Warning: {notice}")

    def remark(self, remarks: Iterable[str]) -> None:
        for remark in remarks:
            self.say(remark)

    def pass_over(self, notices: Iterable[Notice]) -> None:
        """Mark warnings as shown, because an earlier command has shown them."""
        self._warned.update(notices)

    def say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.say(name, "bold")
        started = time.perf_counter()
        yield
        self.stage_seconds[name] = self.stage_seconds.get(name, 0) + time.perf_counter() - started

    @contextmanager
    def task(self, name: str, total: int) -> Iterator[Tick]:
        """Yields a function to call once for each of `total` steps."""
        started = time.perf_counter()
        in_notebook = self._console.is_jupyter and not self._quiet
        shown = self._notebook_bar if in_notebook else self._bar if self._console.is_terminal else self._lines
        with shown(name, total) as tick:
            yield tick
        self.say(f"  {name}: done in {clock(time.perf_counter() - started)}")

    @contextmanager
    def _bar(self, name: str, total: int) -> Iterator[Tick]:
        columns = (
            bars.TextColumn("  {task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
        )
        with bars.Progress(*columns, console=self._console, transient=True, refresh_per_second=2) as display:
            bar = display.add_task(name, total=total)

            def tick(skipped: int = 0) -> None:
                nonlocal total
                total -= skipped
                display.update(bar, advance=1, total=total)

            yield tick

    @contextmanager
    def _notebook_bar(self, name: str, total: int) -> Iterator[Tick]:
        """Rich's own bar needs ipywidgets there, which a notebook may lack."""
        from IPython.display import HTML, display

        def bar(done: int, total: int, left: str) -> HTML:
            return HTML(
                f'{escape(name)} <progress value="{done}" max="{total}"></progress> {done:,} of {total:,}{left}'
            )

        shown = display(bar(0, total, ""), display_id=True)
        try:
            yield _now_and_then(SECONDS_BETWEEN_BARS, total, lambda *state: shown.update(bar(*state)))
        finally:
            shown.update(HTML(""))

    @contextmanager
    def _lines(self, name: str, total: int) -> Iterator[Tick]:
        yield _now_and_then(
            SECONDS_BETWEEN_LINES, total, lambda done, total, left: self.say(f"  {name}: {done:,} of {total:,}{left}")
        )


def _now_and_then(seconds: float, total: int, show: Callable[[int, int, str], None]) -> Tick:
    """`show` gets the steps done, their total, and the time left in words."""
    started = last_shown = time.perf_counter()
    done = 0

    def tick(skipped: int = 0) -> None:
        nonlocal done, total, last_shown
        done, total = done + 1, total - skipped
        now = time.perf_counter()
        if now - last_shown >= seconds:
            last_shown = now
            show(done, total, f", {clock((now - started) * (total - done) / done)} left")

    return tick


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02d}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
