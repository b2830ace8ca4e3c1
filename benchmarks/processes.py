"""Running a contender in a process of its own, on data that is handed over in files."""

import json
import os
import platform
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
LIMIT = 60  # Seconds for one call.


def save(frame, folder):
    """Once for Python, and as raw columns for R."""
    frame.to_pickle(Path(folder, "data.pickle"))
    columns = {}
    for name, column in frame.items():
        columns[name] = {}
        if column.dtype.kind != "f":
            values = pd.Categorical(column)
            columns[name] = {"levels": list(values.categories), "text": column.dtype != "category"}
            column = values.codes + 1
        np.asarray(column, float).tofile(Path(folder, f"{name}.bin"))
    Path(folder, "columns.json").write_text(json.dumps({"rows": len(frame), "columns": columns}))


def run(command, folder, job, limit=LIMIT):
    """Yield the worker's reports, one for each line of JSON that it prints, and last any reason why it stopped."""
    Path(folder, "job.json").write_text(json.dumps(job))
    try:
        worker = subprocess.Popen([*command, folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    except FileNotFoundError:
        yield {"failure": "missing"}
        return
    lines = queue.Queue()
    threading.Thread(target=lambda: [*map(lines.put, worker.stdout), lines.put(None)], daemon=True).start()
    with worker:
        try:
            while (line := lines.get(timeout=limit)) is not None:
                if line.startswith("{"):
                    yield json.loads(line)
        except queue.Empty:
            worker.kill()
            yield {"failure": "over a minute"}
            return
    if worker.returncode:
        yield {"failure": "missing" if worker.returncode == 3 else "failed"}


def python_worker(module):
    return [sys.executable, "-W", "ignore", "-m", f"benchmarks.{module}"]


def r_worker(script):
    return ["Rscript", str(HERE / script)]


def measure(folder, language, setup, call, answer, limit=LIMIT):
    """One call's report, from a process of its own."""
    command = r_worker("call_worker.R") if language == "R" else python_worker("call_worker")
    return list(run(command, folder, {"setup": setup, "call": call, "answer": answer}, limit))[-1]


def beside(ours, theirs, tolerance):
    """A peer's milliseconds, marked if its answer is not ours."""
    if "failure" in theirs:
        return theirs["failure"]
    gap = np.abs(np.divide(theirs["answer"], ours["answer"]) - 1).max()
    return milliseconds(theirs["seconds"]) + ("" if gap <= tolerance else f" (differs by {gap:.0e})")


def report(**values):
    print(json.dumps(values), flush=True)


def resident(field):
    """VmRSS or VmHWM, in MiB. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def timed(call, budget):
    """The result, the first call's seconds and extra peak memory, and the median of the calls that fit the budget."""
    Path("/proc/self/clear_refs").write_text("5")
    before, times = resident("VmRSS"), []
    report()
    # The first call may compile, as pyfixest's does, so it stands alone only if it is very long.
    while not times or (times[0] < 10 and sum(times[1:]) < budget) or (len(times) < 4 and times[0] < 2 * budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            memory = resident("VmHWM") - before
    return result, {"first": times[0], "seconds": float(np.median(times[1:] or times)), "memory": memory}


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.machine())
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def milliseconds(seconds):
    return f"{seconds * 1e3:,.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f}"
