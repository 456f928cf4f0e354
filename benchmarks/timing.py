"""Time and peak memory of one `fundusgap` command, start-up included."""

import os
import subprocess
import sys
import time

Tables = dict[str, list[dict[str, object]]]

COMMAND = (sys.executable, "-m", "fundusgap")


def timed(*arguments: object) -> dict[str, float]:
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"fundusgap {arguments[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": round(time.perf_counter() - started, 1), "peak MB": round(usage.ru_maxrss * unit / 1e6)}
