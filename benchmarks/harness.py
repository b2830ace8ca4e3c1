"""What every table of cases is made of: a `Call` to time, `measure`, and the ways to show a `Result`.

found = measure([ours := LINFIT.of("lf.lm('y ~ x', data).se"), theirs := R.of("vcov(lm(y ~ x, data))")], frame)
show("Milliseconds", ["linfit", "R", "Ratio"], [[found[ours], found[theirs], lead(found[ours], found[theirs])]])
"""

import argparse
import os
import platform
import sys
import tempfile
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from math import isnan, nan
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.processes import LIMIT, r_worker, run, save

WORKERS = {"Python": [sys.executable, "-W", "ignore", "-m", "benchmarks.timer"], "R": r_worker("timer.R")}


@dataclass(frozen=True)
class Call:
    """Code for a worker, in which `data` is the frame and `folder` is a temporary folder. Only `code` is timed."""

    code: str = ""
    language: str = "Python"
    peer: bool = True
    setup: str = ""  # Run once. Calls with the same setup share a process.
    prepare: str = ""  # Run before this call.
    afresh: bool = False  # Whether it is run before every repeat too, so that nothing that is cached is timed.
    answer: str = ""  # Numbers from the call's `result`, to compare with another contender's.
    budget: float = 1  # Seconds of repeats, after a first call.
    repeats: int = 0  # The fewest. With 0, the worker chooses by the first call's time.
    traced: bool = False  # Whether memory is the peak that Python allocates in one more call.

    def of(self, code, **changes):
        """This contender's call of some code; or None, if it has no code for the case."""
        return replace(self, code=code, **changes) if code else None


LINFIT, PYTHON, R = Call(peer=False, setup="import linfit as lf"), Call(), Call(language="R")
FIXEST = "need('fixest'); setFixest_nthreads(0); setFixest_notes(FALSE)"


@dataclass(frozen=True)
class Result:
    seconds: float = nan  # The median of the repeats.
    first: float = nan
    memory: float = nan  # What the process gained at the first call's peak, in MiB.
    peak: float = nan  # The whole process's.
    answer: list | tuple = ()
    failure: str = ""

    def __str__(self):
        return self.failure or milliseconds(self.seconds)


def measure(calls, data=None, *, alone=False, limit=LIMIT):
    """The result of each call. One that was not run, as no peer's is if `alone`, has an empty result."""
    by_process, found = defaultdict(list), defaultdict(Result)
    for call in dict.fromkeys(calls):
        if call and not (alone and call.peer):
            by_process[call.language, call.setup].append(call)
    with tempfile.TemporaryDirectory() as folder:
        if data is not None:
            save(data, folder)
        for pending in by_process.values():
            while pending := [call for call in pending if call not in found]:
                found |= _until_failure(pending, folder, limit)
    return found


def _until_failure(calls, folder, limit):
    """From one worker. If it stops, the call that it had reached has failed; or all have, if it reached none."""
    found, reached = {}, calls
    job = {"setup": calls[0].setup, "calls": list(map(asdict, calls))}
    for report in run(WORKERS[calls[0].language], folder, job, limit):
        if "running" in report:
            reached = [calls[report["running"]]]
        elif "error" in report:
            print(f"{reached[0].code}: {report['error']}", file=sys.stderr)
        else:
            found |= dict.fromkeys(reached, Result(**report))
            reached = calls[len(found) :][:1]
    return found


def parser(doc):
    found = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    found.add_argument("--only", default="", help="run only the cases whose names contain this")
    found.add_argument("--alone", action="store_true", help="time linfit and no peer")
    return found


def chosen(cases, options):
    return {name: case for name, case in cases.items() if options.only in name}


def figure(value, places=0):
    return "" if isnan(value) else f"{value:,.{places}f}"


def milliseconds(seconds):
    return figure(seconds * 1e3, 0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2)


def least(values):
    return min((value for value in values if not isnan(value)), default=nan)


def ratio(seconds, base):
    times = seconds / base
    return figure(times, 2 if times < 1 else 1 if times < 100 else 0)


def lead(ours, *peers):
    """How many times as fast as the fastest peer."""
    return ratio(least(peer.seconds for peer in peers), ours.seconds)


def checked(theirs, ours, tolerance, scale=None):
    """A peer's time, marked if its answer is not ours. The gap is relative to each value, or else to `scale`."""
    if not (theirs.answer and ours.answer):
        return str(theirs)
    expected = np.array(ours.answer if scale is None else ours.answer[: len(theirs.answer)])
    gap = np.abs((theirs.answer - expected) / (expected if scale is None else scale)).max()
    return f"{theirs}" if gap <= tolerance else f"{theirs} (differs by {gap:.0e})"


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.machine())
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def show(title, headers, rows):
    """Print a table, as Markdown."""
    if cells := [list(map(str, row)) for row in rows]:
        print(f"{title} ({machine()})\n\n{tabulate(cells, headers, 'pipe', disable_numparse=True)}\n", flush=True)
