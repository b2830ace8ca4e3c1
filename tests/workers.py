"""A pytest plugin that sets up each process that runs tests. It must be loaded before numpy is."""

import gc
import os

# With a worker on each core, BLAS's own threads would only take turns, and spin while they wait.
for library in "OPENBLAS", "MKL", "OMP":
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def pytest_collection_finish():
    """The modules, the cases and R's recorded answers last to the end, so no search for garbage need visit them."""
    gc.freeze()
