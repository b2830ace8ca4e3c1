"""The worker that times calls in Python. `harness.Call` describes them, and timer.R does the same in R."""

import json
import sys
import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

MISSING = 3  # The exit status for a package that is not installed.


def report(**values):
    print(json.dumps(values), flush=True)


def resident(field):
    """VmRSS or VmHWM, in MiB. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def fewest_repeats(call, first):
    """The first call may compile, as pyfixest's does, so it stands alone only if it is very long."""
    return call["repeats"] or (3 if first < 2 else 1 if first < 10 else 0)


def timed(number, call, names):
    code, prepare = compile(call["code"], "<call>", "eval"), compile(call["prepare"], "<prepare>", "exec")

    def once():
        start = perf_counter()
        names["result"] = eval(code, names)
        if (seconds := perf_counter() - start) > 1:
            report(running=number)  # The time limit is on one call.
        return seconds

    exec(prepare, names)
    report(running=number)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    first = once()
    memory = resident("VmHWM") - before

    times, fewest, end = [], fewest_repeats(call, first), perf_counter() + call["budget"]
    while len(times) < fewest or (fewest and perf_counter() < end):
        if call["afresh"]:
            exec(prepare, names)
        times.append(once())
    if call["traced"]:  # Last, so that what the first call imports does not count.
        exec(prepare, names)
        tracemalloc.start()
        once()
        memory = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    found = {"seconds": np.median(times or first), "first": first, "memory": memory, "peak": resident("VmHWM")}
    return found | {"answer": np.ravel(eval(call["answer"] or "[]", names)).astype(float).tolist()}


def main(folder):
    job, names = json.loads((folder / "job.json").read_text()), {"np": np, "pd": pd, "folder": folder}
    if (folder / "data.pickle").exists():
        names["data"] = pd.read_pickle(folder / "data.pickle")
    try:
        exec(job["setup"], names)
        for number, call in enumerate(job["calls"]):
            report(running=number)
            report(**timed(number, call, names))
    except ImportError:
        sys.exit(MISSING)
    except Exception as error:
        report(error=repr(error))
        raise


if __name__ == "__main__":
    main(Path(sys.argv[1]))
