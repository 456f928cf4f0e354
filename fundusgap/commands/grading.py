"""The commands that plan, draw and grade a sample of patients."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fundusgap.arguments import (
    Location,
    as_list,
    as_optional_path,
    as_path,
    require_between,
)
from fundusgap.runs import load
from fundusgap.shadowing import require_own
from pipeline.config.screening import Names
from pipeline.core.progress import Progress

if TYPE_CHECKING:
    from pipeline.workflows.plan import Plan
    from pipeline.workflows.sample import Drawn


def plan(
    *,
    sensitivity: float,
    specificity: float,
    prevalence: float,
    width: float | None = None,
    margin: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    power: float = 0.8,
    shared_errors: float = 0,
    eyes: int = 1,
    correlation: float = 0.5,
    bilateral: float = 0.5,
    ungradable: float = 0,
    archive: int | None = None,
    json: bool = False,
) -> Plan:
    """The `patients` to enrol, and the `glaucoma_patients` among them, at the rates that you expect.

    Aim for a 95% interval's whole `width`, or with some `power` for least rates or non-inferiority within `margin` to a
    comparator whose errors correlate by `shared_errors`. With `eyes=2` the rates are by photograph, the eyes' errors
    have that `correlation`, and that share of glaucoma is `bilateral`. `ungradable` is the share of patients lost.
    With the number of patients in an `archive`, the result is how many of them to grade, as `sample` draws them.
    `json` changes only what the command prints, which is the result's `as_json()`.
    """
    require_between("--archive", 100 if archive is None else archive, 100, 1_000_000)
    from pipeline.stats.planning import Population
    from pipeline.workflows.plan import Aims, plan

    population = Population(sensitivity, specificity, prevalence, eyes, correlation, bilateral, ungradable)
    return plan(population, Aims(width, margin, min_sensitivity, min_specificity, shared_errors, power), archive)


def sample(
    run: Location,
    out: Location,
    *,
    patients: int,
    cohort: Names = (),
    model: Names = (),
    seed: int | None = None,
    photographs: Location | None = None,
    prevalence: float | None = None,
    auroc: float | None = None,
    quiet: bool = False,
) -> Drawn:
    """Draw `patients` of a finished run for grading, within strata of the score, and write them in `out`.

    Where `out` holds a smaller sample of that run, it is enlarged. By default the sample covers each `cohort` that
    lacks labels, and serves every `model`. `photographs` is their folder, if the run does not know it. The
    `prevalence` and `auroc` that you expect tune the draw and the predicted widths; wrong ones bias nothing.
    The result has the drawn `photographs`, the `strata` and the expected `precision`, as DataFrames.
    """
    require_between("--patients", patients, 1, 1_000_000)
    from pipeline.workflows.sample import Request, draw_sample

    folder = as_optional_path(photographs)
    request = Request(int(patients), as_list(cohort), as_list(model), seed, folder, prevalence, auroc)
    return draw_sample(load(run)._stored, as_path(out), request, Progress(quiet))


def grade(
    folder: Location,
    *,
    reader: Names | None = None,
    adjudicator: str | None = None,
    port: int = 8502,
    host: str = "127.0.0.1",
    quiet: bool = False,
) -> None:
    """Serve the pages on which specialists grade a sample, blind, until it is interrupted. Prints each person's link.

    `folder` is one that `sample` wrote, and the grades are kept there. With no `reader`, the people are those of the
    last time. Other computers can reach the pages only with `host`, this computer's address or "0.0.0.0".
    """
    require_between("--port", port, 1, 65535)
    require_own("dashboard")
    from dashboard.grading.server import serve_grading
    from dashboard.launch import LOOPBACK, require_free_port
    from pipeline.store.samples import read_sample
    from pipeline.workflows.grade import prepare_grading, write_grading_log

    progress, drawn = Progress(quiet), read_sample(as_path(folder))
    host = host or LOOPBACK  # To a socket, an empty host means every address.
    require_free_port(host, port)
    store = prepare_grading(drawn, as_list(reader), adjudicator, progress)
    try:
        serve_grading(store, host, port, progress)
    finally:
        write_grading_log(drawn, store, progress)
