"""Find out how far a glaucoma model drops on your own fundus photographs. A research tool, not a diagnostic device.

Each command of `fundusgap` is a function here, with its flags as keywords. `load` opens results that exist.
"""

from fundusgap.shadowing import require_own

require_own("pipeline")

from fundusgap.commands.evaluation import evaluate, run, score, validate  # noqa: E402
from fundusgap.commands.grading import grade, plan, sample  # noqa: E402
from fundusgap.commands.preparation import cache, check, discs, import_, init  # noqa: E402
from fundusgap.commands.sharing import combine, dashboard, export  # noqa: E402
from fundusgap.estimates import auroc  # noqa: E402
from fundusgap.runs import Run, load  # noqa: E402
from pipeline import __version__  # noqa: E402
from pipeline.core.problems import InputError  # noqa: E402

__all__ = [
    "InputError",
    "Run",
    "__version__",
    "auroc",
    "cache",
    "check",
    "combine",
    "dashboard",
    "discs",
    "evaluate",
    "export",
    "grade",
    "import_",
    "init",
    "load",
    "plan",
    "run",
    "sample",
    "score",
    "validate",
]
