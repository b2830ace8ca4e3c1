"""Functions that make or change factors."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.contrasts import Contrast
from linfit._data.values import Expansion, Factor, Numbers, text_factor
from linfit._errors import LinfitError, listed
from linfit._formula.tree import Call
from linfit._linalg.arrays import Array
from linfit._variables.functions import arguments, elementwise
from linfit._variables.learned import Site
from linfit._variables.levels import MAX_COLUMNS, recoding

# The functions whose result is their first argument's own levels, or those of all their arguments.
CONVERSIONS = {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "interaction", "as.character"}
CONVERSIONS |= {"droplevels", "addNA", "i"}
_MOST_INDICATORS = 1000


def _own_values(found: Factor, labels: list[str]) -> Any:
    """The levels of these labels as the data has them, where it has them."""
    values, levels = dict(zip(found.labels, found.level_values, strict=True)), np.empty(len(labels), object)
    levels[:] = [values.get(name, name) for name in labels]
    return levels


def _with_levels(found: Factor, levels: list[str]) -> Factor:
    if len(set(levels)) < len(levels):
        raise LinfitError(f"the levels must all differ: {listed(levels)}")
    return replace(
        found,
        codes=recoding(found.labels, levels)[found.codes],
        levels=_own_values(found, levels),
        sort=False,
        drop_unused=False,
    )


def _relabelled(found: Factor, labels: Any) -> Factor:
    names = arguments.labels(labels, "labels")
    if len(names) != len(found.levels):
        raise LinfitError(f"there are {len(names)} labels for {len(found.levels)} levels")
    codes, distinct = pd.factorize(np.array(names, object))
    return replace(found, codes=found.lookup(codes, -1), levels=distinct)


def as_factor(x: Any) -> Factor:
    return replace(arguments.factor(x), text=False, logical=False)


def factor(site: Site, x: Any, levels: Any = None, labels: Any = None, ordered: Any = None) -> Factor:
    found = replace(as_factor(x), drop_unused=True)
    if levels is not None:
        found = _with_levels(found, arguments.labels(levels, "levels"))
    if labels is not None:
        found = _relabelled(site.settled(found) if levels is None else found, labels)
    return found if ordered is None else replace(found, ordered=arguments.flag(ordered, "ordered"))


def with_contrast(site: Site, x: Any, contr: Any = None, *, levels: Any = None, base: Any = None) -> Factor:
    found = as_factor(x) if levels is None else factor(site, x, levels)
    if base is not None:
        if contr is not None and Contrast.of(contr).scheme != "treatment":
            raise LinfitError("base only applies to treatment contrasts")
        contr = contr_treatment(base=base)
    if isinstance(contr, Numbers | Factor):
        raise LinfitError("the second argument must be a contrast, such as contr.sum, not a column")
    return found if contr is None else replace(found, contrast=Contrast.of(contr, padded=True))


def treatment(reference: Any = None) -> Contrast:
    if isinstance(reference, float | np.ndarray) and np.asarray(reference).dtype == float and np.size(reference) == 1:
        return Contrast("treatment", number=np.asarray(reference).item())
    return Contrast("treatment", None if reference is None else "".join(arguments.labels(reference, "reference")))


def contr_treatment(n: Any = None, base: Any = None) -> Contrast:
    return Contrast("treatment", None if base is None else arguments.whole(base, "base", 1, MAX_COLUMNS) - 1)


def relevel(site: Site, x: Any, ref: Any) -> Factor:
    found = site.settled(arguments.factor(x), unused=True)
    # As in R, a number is a position.
    base = ref if isinstance(ref, str) else arguments.whole(ref, "ref", 1, len(found.labels)) - 1
    first = found.labels[Contrast("treatment", base).reference(found.labels)]
    return _with_levels(found, [first, *(level for level in found.labels if level != first)])


def interaction(site: Site, x: Any, *others: Any, sep: Any = ".", drop: Any = False) -> Factor:
    joint = "".join(arguments.labels(sep, "sep"))
    first, *rest = (site.settled(arguments.factor(value), f"levels {i}", True) for i, value in enumerate((x, *others)))
    codes, names = first.codes.astype(np.intp), first.labels
    for part in rest:
        if len(names) * len(part.labels) > 50 * MAX_COLUMNS:
            raise LinfitError(f"this has more than {MAX_COLUMNS:,} levels, the limit on a model's columns")
        codes = np.where((codes < 0) | (part.codes < 0), -1, codes + len(names) * part.codes.astype(np.intp))
        names = [name + joint + level for level in part.labels for name in names]
    if len(set(names)) < len(names):
        raise LinfitError(f"joined by {joint!r}, different cells get the same name. Choose another sep.")
    return Factor(codes, np.array(names, object), drop_unused=arguments.flag(drop, "drop"))


def _edges(site: Site, values: Array, breaks: Any) -> Array:
    edges = np.sort(arguments.constant(breaks, "breaks").ravel())
    if len(edges) == 1:
        moments = site.moments(values)
        edges = np.linspace(moments.low, moments.high, arguments.whole(breaks, "breaks", 2) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (moments.high - moments.low) / 1000
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise LinfitError("the breaks must all differ")
    return edges


def cut(
    site: Site,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Factor | Numbers:
    values = arguments.column(x)
    edges = site.shared("edges", lambda: _edges(site.pooled, values, breaks))
    closed_right, lowest = arguments.flag(right, "right"), arguments.flag(include_lowest, "include.lowest")
    codes = edges.searchsorted(values, "left" if closed_right else "right") - 1
    codes[codes == len(edges) - 1] = -1
    for digits in range(arguments.whole(dig_lab, "dig.lab", most=17), 18):
        ends = [f"{edge + 0:.{digits}g}".replace("inf", "Inf" if edge < 0 else " Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if lowest:
        end = 0 if closed_right else -1
        codes[values == edges[end]] = end % len(names)
        names[end] = f"[{names[end][1:-1]}]"
    found = Factor(codes, np.array(names, object), ordered=arguments.flag(ordered_result, "ordered_result"))
    if labels is False:
        return Numbers(found.lookup(np.arange(1.0, len(names) + 1)))
    return found if labels is None else _relabelled(found, labels)


def as_numeric(site: Site, x: Any) -> Any:
    """As in R, text is read as numbers, and a factor gives the positions of its levels."""
    # New data may hold a factor's levels as plain text or numbers.
    if not site.knows("levels"):
        if not isinstance(x, Factor):
            return elementwise.apply(np.positive, x)
        if x.text or site.learned.frozen:  # The fit had numbers, so these levels stand for numbers.
            return Numbers(x.lookup(pd.to_numeric(pd.Series(x.labels, dtype=object), errors="coerce").to_numpy(float)))
    return _positions(site.settled(arguments.factor(x), unused=True))


def as_character(x: Any) -> Factor:
    found = arguments.factor(x)
    return text_factor(found.codes, found.labels)


def ifelse(site: Site, test: Any, yes: Any, no: Any) -> Any:
    """As in R, a factor gives the positions of its levels. Text stays text."""

    def plain(value: Any, step: str) -> Any:
        declared = site.knows(step) if site.learned.frozen else isinstance(value, Factor) and not value.text
        return _positions(site.settled(arguments.factor(value), step, unused=True)) if declared else value

    return elementwise.where(test, plain(yes, "yes"), plain(no, "no"))


def _positions(found: Factor) -> Numbers:
    return Numbers(found.lookup(np.arange(1.0, len(found.levels) + 1)))


def add_na(site: Site, x: Any, ifany: Any = False) -> Factor:
    """Missing becomes a last level. Like any other, it is dropped if no row has it."""
    found = site.settled(arguments.factor(x), unused=True)
    if "NA" in found.labels:
        raise LinfitError("there is a level named 'NA' already")
    codes = np.where(found.codes < 0, len(found.levels), found.codes.astype(np.intp))
    return replace(found, codes=codes, levels=np.append(found.levels, np.array(["NA"], object)))


def indicators(site: Site, f: Any, x: Any = None, ref: Any = None) -> Numbers | Factor:
    """fixest's i(): a column for each level of f but `ref`, times x.

    Alone, i(f) is a factor, so each term drops its first level only if the rest of the model makes up for it.
    """
    assert isinstance(site.node, Call)
    # In a file of format version 1, i(f) has learned its levels, and is the columns of all but the first.
    if x is None and ref is None and not site.knows("levels"):
        return replace(as_factor(f), drop_unused=True, contrast=Contrast("treatment"))
    typed = {
        keyword or i: child.label
        for i, (keyword, child) in enumerate(zip(site.node.keywords, site.node.children, strict=True))
    }
    given = arguments.factor(f)
    found = site.settled(given)
    if x is not None and not isinstance(x, Numbers | Factor):  # As in i(period, 3).
        x, ref = None, x
    if ref is True or (ref is None and x is None):
        omitted = found.labels[:1]
    else:
        omitted = [] if ref is None else arguments.labels(ref, "ref")
    if unknown := [name for name in omitted if name not in found.labels]:
        raise LinfitError(f"the reference {unknown[0]!r} is not one of the levels {listed(found.labels)}")
    places = [j for j, name in enumerate(found.labels) if name not in omitted]
    if not 0 < len(places) <= _MOST_INDICATORS:
        raise LinfitError(
            f"i() makes from 1 to {_MOST_INDICATORS:,} columns, not {len(places):,}. Use f:x, or absorb f."
        )
    columns = (found.codes == np.array(places)[:, None]) * (1.0 if x is None else arguments.column(x))
    # One of the fit's own rows whose level has no place is left out already, and has no further missing value.
    columns[:, (found if site.learned.on_new_rows else given).codes < 0] = np.nan
    start, end = typed.get("f", typed.get(0)), "" if x is None else f":{typed.get('x', typed.get(1))}"
    names = tuple(f"{start}::{found.labels[j]}{end}" for j in places)
    return Numbers(columns, names=names, expansion=Expansion(tuple(found.labels), tuple(omitted)))


CONTRASTS = {
    spelling: Contrast(scheme.lower())
    for scheme in ("treatment", "sum", "helmert", "poly", "SAS", "Diff")
    for spelling in (f"contr.{scheme}", scheme, scheme[0].upper() + scheme[1:])
    if spelling != "contr.Diff"
} | {"contr.sdif": Contrast("diff")}


def _scheme(name: str) -> Callable[..., Contrast]:
    return lambda n=None: CONTRASTS[name]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _scheme(name) for name in CONTRASTS if name[0].isupper() or "." in name},
    "Treatment": treatment,
    "contr.treatment": contr_treatment,
    "factor": factor,
    "as.factor": as_factor,
    "droplevels": lambda x: replace(as_factor(x), drop_unused=True),
    "addNA": add_na,
    "ifelse": ifelse,
    "i": indicators,
    "ordered": lambda site, x, levels=None, labels=None: factor(site, x, levels, labels, True),
    "as.ordered": lambda site, x: factor(site, x, ordered=True),
    "C": with_contrast,
    "relevel": relevel,
    "interaction": interaction,
    "cut": cut,
    "as.numeric": as_numeric,
    "as.double": as_numeric,
    "as.integer": lambda site, x: elementwise.apply(np.trunc, as_numeric(site, x)),
    "as.character": as_character,
}
