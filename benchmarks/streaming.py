"""A fit from Parquet at 10 and 100 million rows, beside pyarrow's bare read and R's biglm.

python -m benchmarks.streaming   (writes about 5 GB to the temporary folder)
"""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import LINFIT, PYTHON, R, figure, measure, show
from benchmarks.workloads import Workload

WORKLOAD = Workload("a file", 0, 10**6, 5, {"g": 10}, variant="text")
FILES = 10, 100
FIT = f"repr((fit := lf.lm('{WORKLOAD.formula}', path)).summary()) and fit.nobs"
SCAN = "sum(len(batch) for batch in ds.dataset(path).to_batches())"
_EACH_FILE = "(pq.ParquetFile(file, read_dictionary=['g']) for file in Path(path).iterdir())"
TUNED = f"sum(len(batch) for file in {_EACH_FILE} for batch in file.iter_batches(1 << 18))"
BIGLM = R.of(
    f"Reduce(update, chunks[-1], biglm({WORKLOAD.formula}, chunks[[1]]))",
    setup="need('biglm'); data$g <- factor(data$g); chunks <- split(data, ceiling(seq_len(nrow(data)) / 1e5))",
    budget=3,
)


def row_of(path):
    each = {"prepare": f"path = {path!r}", "answer": "result", "budget": 0, "repeats": 3}
    calls = [
        LINFIT.of(FIT, **each),
        PYTHON.of(SCAN, setup="import pyarrow.dataset as ds", **each),
        PYTHON.of(TUNED, setup="from pathlib import Path; import pyarrow.parquet as pq", **each),
    ]
    ours, *reads = map(measure(calls).get, calls)
    [rows], seconds = ours.answer, ours.seconds
    speed = figure(rows / seconds / 1e6, 1)
    return [figure(rows), figure(seconds, 2), speed, figure(ours.peak), *(figure(read.seconds, 2) for read in reads)]


def main():
    table = []
    with tempfile.TemporaryDirectory() as path:
        for i in range(max(FILES)):
            pq.write_table(pa.Table.from_pandas(WORKLOAD.data(i)), Path(path, f"{i:03}.parquet"))
            if i + 1 in FILES:
                table.append(row_of(path))
    show("Parquet", ["Rows", "Seconds", "Million rows a second", "Peak MiB", "Dataset scan, s", "Tuned read, s"], table)
    peer = measure([BIGLM], WORKLOAD.data())[BIGLM]
    speed = peer.failure or f"{WORKLOAD.rows / peer.seconds / 1e6:.1f} million rows a second"
    print(f"biglm, on chunks that are already in memory: {speed}")


if __name__ == "__main__":
    main()
