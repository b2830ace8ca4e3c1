"""Many fits, as an entry of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit._data.sources.absent import NoRows
from linfit._design.fit_rows import FitRows
from linfit._design.groups import Groups
from linfit._fit import Fit
from linfit._fitting.by_group import GroupFits, own_fits
from linfit._fitting.members import membership
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.stack import Solutions
from linfit._storage.archive import ArrayReader, ArrayWriter, decoding, write_archive
from linfit._storage.designs import argument_entry, argument_of, design_entry, design_of
from linfit._storage.fits import fit_entry, fit_of
from linfit._storage.groupings import grouping_entry, grouping_of
from linfit._variables.by_group import BY_GROUP
from linfit._variables.learned import Key

_STACKED = ("kept", "lost", "scales", "root", "coef", "rss")


@quiet
def save_groups(fits: GroupFits, path: Any) -> None:
    arrays, places = ArrayWriter(), np.flatnonzero(fits.nobs).tolist()
    by, (grouping, order) = fits.design.spec.required, fits.groups.grouping.only(fits.present)
    renumbered = np.empty(len(fits.groups), int)
    renumbered[order] = np.arange(len(order))
    entry = {
        **design_entry(fits.rows, arrays, order),
        "by": list(map(argument_entry, by)),
        "names": list(fits.keys.names),
        **grouping_entry(grouping, by, arrays),
        "tol": float(fits.tol),
        "present": arrays(renumbered[fits.present]),
        **{name: arrays(getattr(fits, name)) for name in ("nobs", "log_weights", "explained")},
        **{name: arrays(getattr(fits.solutions, name)) for name in _STACKED},
        "models": {
            str(place): fit_entry(fit, arrays) for place, fit in zip(places, own_fits(fits, places), strict=True)
        },
    }
    write_archive(path, {"groups": entry}, arrays)


@dataclass(frozen=True)
class _SavedFits:
    """Each group's own fit, which is decoded when it is asked for."""

    entries: Mapping[str, Any]
    arrays: ArrayReader
    env: Mapping[str, Any]
    path: Any
    groups: Groups
    present: Array
    learned: Mapping[Key, Any]

    @quiet
    def __call__(self, place: int) -> Fit:
        with decoding(self.path):
            fit = fit_of(self.entries[str(place)], self.arrays, self.env)
        # Version 1 does not say which group a model is.
        by = tuple(node for node in self.groups.arguments if isinstance(node, Node))
        spec = replace(fit.design.spec, group=membership(by, self.groups.grouping, self.present[place], self.learned))
        return replace(fit, rows=replace(fit.rows, design=replace(fit.design, spec=spec)))


def stack_of(document: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any], path: Any) -> GroupFits:
    entry = document
    entry = document["groups"]
    design, header = design_of(entry, arrays, env)
    groups, present = (
        Groups(tuple(map(argument_of, entry["by"])), grouping_of(entry, arrays)),
        arrays(entry["present"], -1),
    )
    if any(step.startswith(BY_GROUP) for _, step in design.learned):  # In version 1, groups shared their transforms.
        design.learned.groups = design.spec.required, groups.grouping
    width, count = design.layout.width, len(present)
    shapes = {"root": (width, width, count), "rss": (count,)}
    solutions = Solutions(**{name: arrays(entry[name], *shapes.get(name, (width, count))) for name in _STACKED})
    nobs, log_weights, explained = (arrays(entry[name], count) for name in ("nobs", "log_weights", "explained"))
    keys, saved = (
        groups.grouping.index(entry["names"])[present],
        _SavedFits(entry["models"], arrays, design.spec.env, path, groups, present, design.learned),
    )
    return GroupFits(
        FitRows(NoRows(header), design),
        groups,
        present,
        keys,
        entry["tol"],
        solutions,
        nobs,
        log_weights,
        explained,
        saved,
    )
