"""Running a contender in a process of its own, on data that is handed over in files."""

import json
import queue
import subprocess
import threading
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


def r_worker(script):
    return ["Rscript", str(HERE / script)]
