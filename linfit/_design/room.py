"""Refusing, before it starts, a calculation whose dense matrices the machine cannot hold."""

import os

import numpy as np

from linfit._design.design import Design
from linfit._errors import LinfitError

# How many matrices of a calculation's size are alive at its peak.
_COPIES = 8
_ALWAYS_FITS = 1 << 28


def memory() -> int:
    """The machine's memory in bytes, or 16 GiB where the system does not say."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 1 << 34


def check_room(design: Design, what: str, rows: int, columns: int, beside_block: bool = False) -> None:
    """Name the widest term or, if the cost is in the columns `beside_block`, the widest but for the eliminated one."""
    needed = 8 * _COPIES * rows * columns
    if needed <= _ALWAYS_FITS or needed <= memory():
        return
    edges = np.array(design.layout.edges)
    widths = np.diff(edges) - np.diff(design.disjoint.searchsorted(edges)) * beside_block
    term = int(widths[design.formula.intercept :].argmax())
    raise LinfitError(
        f"{what} would need about {needed / 2**30:,.0f} GiB of memory, and there are {memory() / 2**30:,.0f}. The term "
        f"{design.formula.labels[term]!r} has {widths.max():,} columns. If their effects are not of interest, absorb "
        "its factors, as in 'y ~ x | f + g'."
    )
