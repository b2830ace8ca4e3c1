"""Times linfit's calls in a job of benchmarks.experiments."""

import json
import sys
from functools import partial
from pathlib import Path

import pandas as pd

import linfit as lf
from benchmarks.processes import report, timed


def main(folder):
    job, data = json.loads(Path(folder, "job.json").read_text()), pd.read_pickle(Path(folder, "data.pickle"))
    names = {"lf": lf, "data": data, "gaps": data.drop(range(0, len(data), 101))}
    for code in job["calls"]:
        report(name=code, seconds=timed(partial(eval, code, names), 0.25)[1]["seconds"])


if __name__ == "__main__":
    main(sys.argv[1])
