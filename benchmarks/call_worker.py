"""Times one call in Python. The job has its `setup`, the `call`, and an expression for its `answer` in `result`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import report, timed


def main(folder):
    job, names = json.loads(Path(folder, "job.json").read_text()), {"np": np, "pd": pd}
    names["data"] = pd.read_pickle(Path(folder, "data.pickle"))
    try:
        exec(job["setup"], names)
    except ImportError:
        sys.exit(3)
    call = compile(job["call"], "<call>", "eval")
    result, found = timed(lambda: eval(call, names), 1)
    report(**found, answer=np.ravel(eval(job["answer"], names | {"result": result})).astype(float).tolist())


if __name__ == "__main__":
    main(sys.argv[1])
