"""A progress bar for long passes."""

import sys
from collections.abc import Callable
from typing import Any

from linfit._errors import require

DELAY = 2  # Seconds before it shows.


def progress_bar(count_rows: Callable[[], int]) -> Any:
    """A tqdm bar that draws on a terminal or in a notebook, and is silent elsewhere."""
    shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    options = {"desc": "linfit", "unit": " rows", "unit_scale": True, "delay": DELAY, "leave": False}
    return require("tqdm", "arrow").tqdm(total=count_rows() if shown else None, disable=not shown, **options)
