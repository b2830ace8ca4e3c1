"""Requests to R, and its answers, live or recorded."""

import gzip
import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import linfit as lf

HERE = Path(__file__).parent
OPTIONS = ("weights", "subset", "offset", "contrasts")


def ask_r(requests):
    """{"versions": ..., "answers": ...} for a dict of requests. Needs Rscript on the PATH."""
    with tempfile.TemporaryDirectory() as folder:
        question, reply = Path(folder, "requests.json"), Path(folder, "answers.json")
        question.write_text(json.dumps(requests))
        subprocess.run(["Rscript", HERE / "answer.R", question, reply], check=True, stdout=subprocess.DEVNULL)
        return json.loads(reply.read_text())


def record(name, requests):
    content = json.dumps({"requests": requests, **ask_r(requests)}, separators=(",", ":"))
    (HERE / "recorded" / f"{name}.json.gz").write_bytes(gzip.compress(content.encode(), mtime=0))


@cache
def recorded(name):
    return json.loads(gzip.decompress((HERE / "recorded" / f"{name}.json.gz").read_bytes()))


def encode_frame(frame):
    def encode(column):
        found = {"values": [None if pd.isna(value) else value for value in column.tolist()]}
        if isinstance(column.dtype, pd.CategoricalDtype):
            found |= {"levels": column.cat.categories.tolist(), "ordered": column.cat.ordered}
        return found

    return {name: encode(column) for name, column in frame.items()}


def decode_frame(columns):
    """A frame as JSON has it, or the name of one of R's datasets."""
    if isinstance(columns, str):
        columns = recorded("datasets")["answers"][columns]["frame"]

    def decode(column):
        values = [None if value == "NA" else value for value in column["values"]]
        return pd.Categorical(values, column["levels"], column["ordered"]) if "levels" in column else values

    return pd.DataFrame({name: decode(column) for name, column in columns.items()})


def grid(answer):
    """One of R's numeric answers, as a DataFrame."""
    values = np.array([np.nan if value in ("NA", None) else float(value) for value in answer["values"]])
    columns = answer["columns"] or None
    shape = (
        (len(answer["rows"]), -1)
        if answer["rows"] and len(values)
        else (len(answer["rows"]) or -1, len(answer["columns"]) or 1)
    )
    return pd.DataFrame(
        values.reshape(shape if len(values) else (len(answer["rows"]), len(answer["columns"]))),
        answer["rows"] or None,
        columns,
    )


def fit_of(request):
    options = {name: request[name] for name in OPTIONS if request.get(name)}
    return lf.lm(request["formula"], decode_frame(request["data"]), **options)


def assert_close(ours, theirs, tolerance=1e-9, floor=0.0, what=""):
    """Equal, with NaN in the same places, to `tolerance` times the larger of each value and `floor`."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.size == theirs.size, f"{what}: {ours.shape} values, against {theirs.shape}"
    theirs = theirs.reshape(ours.shape)
    with np.errstate(invalid="ignore"):
        close = np.abs(ours - theirs) <= tolerance * np.fmax(np.abs(theirs), floor)
    wrong = ~(close | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs)))
    assert not wrong.any(), f"{what}: {ours[wrong][:4]}, against {theirs[wrong][:4]}"
