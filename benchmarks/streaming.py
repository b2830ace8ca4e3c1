"""A fit from Parquet at 10 and 100 million rows, beside pyarrow's bare read and R's biglm.

python -m benchmarks.streaming   (writes about 5 GB to the temporary folder)
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from tabulate import tabulate

from benchmarks.processes import machine, python_worker, r_worker, report, resident, run, save
from benchmarks.workloads import Workload

WORKLOAD = Workload("a file", 0, 10**6, 5, {"g": 10}, variant="text")


def read_with_dataset(path):
    return sum(len(batch) for batch in ds.dataset(path).to_batches())


def read_by_file(path):
    files = (pq.ParquetFile(file, read_dictionary=["g"]) for file in Path(path).iterdir())
    return sum(len(batch) for file in files for batch in file.iter_batches(1 << 18))


def fit(path):
    import linfit as lf

    model = lf.lm(WORKLOAD.formula, path)
    return repr(model.summary()) and model.nobs


def worker(folder):
    job, times = json.loads(Path(folder, "job.json").read_text()), []
    for _ in range(3):
        start = time.perf_counter()
        rows = globals()[job["call"]](job["path"])
        times.append(time.perf_counter() - start)
        report()
    report(rows=rows, seconds=sorted(times)[1], memory=resident("VmHWM"))


def main():
    table = []
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows")).mkdir()
        for i in range(100):
            pq.write_table(pa.Table.from_pandas(WORKLOAD.data(i)), path / f"{i:03}.parquet")
            if i + 1 in (10, 100):
                jobs = [{"call": call, "path": str(path)} for call in ("fit", "read_with_dataset", "read_by_file")]
                ours, *reads = (list(run(python_worker("streaming"), folder, job))[-1] for job in jobs)
                seconds, reads = ours["seconds"], [result["seconds"] for result in reads]
                table.append([ours["rows"], seconds, ours["rows"] / seconds / 1e6, ours["memory"], *reads])
        save(WORKLOAD.data(), folder)
        peer = list(run(r_worker("streaming_worker.R"), folder, {"formula": WORKLOAD.formula}))[-1]
    headers = ["Rows", "Seconds", "Million rows a second", "Peak MiB", "Dataset scan, s", "Tuned read, s"]
    text = tabulate(table, headers, "pipe", floatfmt=["", ".2f", ".1f", ".0f", ".2f", ".2f"], intfmt=",")
    print(f"{machine()}\n\n{text}")
    speed = peer.get("failure") or f"{WORKLOAD.rows / peer['seconds'] / 1e6:.1f} million rows a second"
    print(f"\nbiglm, on chunks that are already in memory: {speed}")


if __name__ == "__main__":
    worker(sys.argv[1]) if len(sys.argv) > 1 else main()
