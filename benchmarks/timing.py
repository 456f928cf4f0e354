"""Time and peak memory of one `fundusgap` command, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

Tables = dict[str, list[dict[str, object]]]

COMMAND = (sys.executable, "-m", "fundusgap")
# The targets are for a processor without bf16, so one that has it is made to answer that it has not.
WITHOUT_BF16 = (
    sys.executable,
    "-c",
    "import pipeline.learning.compute as c; c._has_native_bf16 = lambda device: False; "
    "from fundusgap.cli import main; main()",
)


def timed(
    *arguments: object,
    command: tuple[str, ...] = COMMAND,
    checkout: Path | None = None,
    awaited: Mapping[str, str] | None = None,
    until: str | None = None,
) -> dict[str, float]:
    """Runs the code in `checkout`, if given. For each text in `awaited`, also gives the seconds until it is printed.

    The command is ended once it prints `until`.
    """
    environment = os.environ | {"PYTHONUNBUFFERED": "1"} | ({"PYTHONPATH": str(checkout)} if checkout else {})
    started, printed, stopped = time.perf_counter(), {}, False
    process = subprocess.Popen(
        [*command, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=checkout,
        env=environment,
    )
    for line in process.stdout:
        for name, text in (awaited or {}).items():
            if text.encode() in line:
                printed.setdefault(name, round(time.perf_counter() - started, 1))
        if stopped := bool(until and until.encode() in line):
            process.kill()
            break
    _, status, usage = os.wait4(process.pid, 0)
    if status and not stopped:
        raise RuntimeError(f"fundusgap {arguments[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    unit = 1 if sys.platform == "darwin" else 1024
    seconds = {
        "seconds": round(time.perf_counter() - started, 1),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime),
    }
    return seconds | printed | {"peak MB": round(usage.ru_maxrss * unit / 1e6)}
