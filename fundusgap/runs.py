"""Published results, for scripts and notebooks."""

from __future__ import annotations

from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from fundusgap.arguments import Location, as_list, as_path, as_values
from fundusgap.shadowing import require_own
from pipeline.core.problems import InputError, Problem, ranked, some_of
from pipeline.core.progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

    from dashboard.views.run_data import RunData
    from pipeline.store import reader


class Run:
    """One published run, read-only. It can be given wherever a function takes a results folder."""

    def __init__(self, folder: Location) -> None:
        from pipeline.store import reader

        self.folder: Path = reader.locate_run(as_path(folder)).resolve()
        self._reader: reader.Run | None = reader.Run(self.folder)

    @property
    def _stored(self) -> reader.Run:
        from pipeline.store import reader

        self._reader = self._reader or reader.Run(self.folder)
        return self._reader

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def synthetic(self) -> bool:
        """Whether its results say nothing about real eyes."""
        return self._stored.synthetic

    @property
    def warnings(self) -> list[str]:
        """Read these before quoting a figure. Those that could change the conclusion come first."""
        return list(map(str, ranked(self._stored.warnings)))

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes. docs/results.md describes each."""
        from pipeline.store.schema import TABLES

        return list(TABLES)

    @property
    def headline(self) -> str:
        """The main finding, as on the dashboard's overview."""
        return " ".join(filter(None, self._finding()[:2]))

    def table(self, name: str, /, **where: object) -> pd.DataFrame:
        """A stored table. Each keyword keeps the rows with that value in its column, or one of those. None is empty."""
        from pipeline.store.schema import TABLES

        if name not in TABLES:
            raise InputError(Problem("table", f"there is none named {name!r}", f"Name one of: {', '.join(TABLES)}"))
        if unknown := [column for column in where if column not in TABLES[name]]:
            raise InputError(Problem(name, f"it has no column {some_of(unknown)}", f"Use {', '.join(TABLES[name])}"))
        rows = self._stored.table(name)
        for column, wanted in where.items():
            cells = rows[column].explode() if TABLES[name][column].endswith("[]") else rows[column]
            matching = cells.isin(as_values(wanted)) | cells.isin(as_list(wanted))
            matching |= cells.isna() & (None in as_values(wanted))
            rows = rows[rows.index.isin(cells.index[matching])]
        rows = rows.reset_index(drop=True)
        rows.attrs["synthetic"] = self.synthetic
        return rows

    def figure(self, name: str, /, **selection: str) -> go.Figure:
        """One of the dashboard's figures, such as "roc", for a `cohort` or a `model`. docs/python.md lists them.

        What is not selected is that of the headline. `figure.layout.meta` says how to read it.
        """
        data = self._data
        from dashboard.figures.catalogue import titled_figure

        return titled_figure(data, name, selection)

    def close(self) -> None:
        """Closes the results file until its next use. Windows cannot move or delete a run that is open."""
        self._stored.close()
        self._reader = None
        vars(self).pop("_data", None)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<fundusgap.Run {self.folder}{', synthetic' if self.synthetic else ''}>"

    def _repr_html_(self) -> str:
        mark, headline, detail = map(escape, self._finding())
        warnings = "".join(f"<li>{escape(str(warning))}</li>" for warning in ranked(self._data.run.warnings))
        return (
            # Else a notebook would read names with dollar signs as formulas.
            '<div class="tex2jax_ignore mathjax_ignore">'
            + (f"<p><mark>{mark}</mark></p>" if mark else "")
            + f"<p><strong>{headline}</strong></p><p>{detail}</p>"
            + (f"<p>Warnings:</p><ul>{warnings}</ul>" if warnings else "")
            + f"<p><small>Run {escape(self.id)} of {escape(self.folder.parent.name)}</small></p></div>"
        )

    def _finding(self) -> tuple[str, str, str]:
        data = self._data
        from dashboard.views.overview import summary
        from pipeline.core.wording import SYNTHETIC

        return SYNTHETIC if self.synthetic else "", *summary.finding(data)

    @cached_property
    def _data(self) -> RunData:
        require_own("dashboard")
        from dashboard.views.run_data import RunData

        return RunData(self._stored)


def load(folder: Location, run: str | None = None) -> Run:
    """The latest run in a study's results folder, or the one with the id `run`."""
    from pipeline.store.reader import locate_run

    return Run(locate_run(as_path(folder), run))


def announced(published: Path, progress: Progress) -> Run:
    """Opens a run that was just published, and prints its warnings."""
    run = Run(published)
    progress.warn(ranked(run._stored.warnings))
    return run
