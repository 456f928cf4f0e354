"""Progress and time left: a bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import progress as bars
from rich.console import Console

SECONDS_BETWEEN_LINES = 30


class Tick(Protocol):
    def __call__(self, skipped: int = 0) -> None:
        """One step is done. `skipped` others need no work, and leave the total."""


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.stage_seconds: dict[str, float] = {}

    def say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.say(name, "bold")
        started = time.perf_counter()
        yield
        self.stage_seconds[name] = time.perf_counter() - started

    @contextmanager
    def task(self, name: str, total: int) -> Iterator[Tick]:
        """Yields a function to call once for each of `total` steps."""
        started = time.perf_counter()
        with (self._bar if self._console.is_terminal else self._lines)(name, total) as tick:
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
    def _lines(self, name: str, total: int) -> Iterator[Tick]:
        started = last_line = time.perf_counter()
        done = 0

        def tick(skipped: int = 0) -> None:
            nonlocal done, total, last_line
            done, total = done + 1, total - skipped
            now = time.perf_counter()
            if now - last_line >= SECONDS_BETWEEN_LINES:
                last_line = now
                self.say(f"  {name}: {done:,} of {total:,}, {clock((now - started) * (total - done) / done)} left")

        yield tick


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02d}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
