"""Contrasts among marginal means, with p-values adjusted within each family."""

import re
from collections.abc import Mapping
from fractions import Fraction
from itertools import chain, repeat
from math import gcd, lcm
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import scipy

from linfit._analysis.means.marginal import Means
from linfit._data.values import label
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, listed
from linfit._inference.distributions import dunnett_tail, tukey_tail
from linfit._inference.estimates import Estimates, f_tail, independent_rows, infer, t_test
from linfit._inference.linear import read_linear
from linfit._linalg.arrays import EPS, Array

Adjust = Literal["tukey", "dunnett", "holm", "bonferroni", "scheffe", "none"]
MAX_COMPARISONS = 50_000
_DEGREES = ["linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6"]
_DEFAULT_ADJUST = {"pairwise": "tukey", "trt.vs.ctrl": "dunnett", "poly": "none"}
_SYNONYMS = {"dunnett": "trt.vs.ctrl", "control": "trt.vs.ctrl", "polynomial": "poly"}


def compare_means(means: Means, method: Any, adjust: str | None, ref: Any = None) -> Table:
    kind = _SYNONYMS.get(method, method) if isinstance(method, str) else "custom"
    if isinstance(method, str):
        check_choice("method", kind, _DEFAULT_ADJUST)
    if adjust is None:
        adjust = _DEFAULT_ADJUST.get(kind, "none")
    adjust = adjust.lower().replace("é", "e") if isinstance(adjust, str) else adjust
    check_choice("adjust", adjust, get_args(Adjust))
    if adjust == "tukey" and kind != "pairwise":
        raise LinfitError(
            "Tukey's adjustment is for all pairs. Use adjust='dunnett', which is exact for any contrasts."
        )
    if ref is not None and kind != "trt.vs.ctrl":
        raise LinfitError("ref only applies to method='trt.vs.ctrl'")

    families: dict[tuple[Any, ...], dict[str, int]] = {}
    split = means.index.nlevels - means.by
    for row, key in enumerate(means.index.tolist()):
        parts = key if isinstance(key, tuple) else (key,)
        families.setdefault(parts[split:], {})[_mean_name(means, parts[:split])] = row
    keys, blocks = [], []
    control = None if ref is None else _mean_name(means, ref if isinstance(ref, tuple) else (ref,))
    for group, members in families.items():
        weights, labels = _contrasts(kind, method, list(members), control)
        keys += [(name, *group) for name in labels]
        blocks.append(_tested(means, np.array(list(members.values())), weights, adjust))
    if not keys:
        raise LinfitError("there is only one mean, so there is nothing to compare")
    data, names = np.concatenate(blocks), ["contrast", *means.index.names[split:]]
    index = (
        pd.MultiIndex.from_tuples(keys, names=names)
        if means.by
        else pd.Index([key[0] for key in keys], name="contrast")
    )
    notes = means.notes + (() if adjust == "none" else (f"P value adjustment: {adjust} method",))
    notes += means.fit.covariance.notes(bool((np.isnan(data[:, 1]) > np.isnan(data[:, 0])).any()))
    return Table.of(
        data, index, Style("means", notes=notes, by=means.by), ["estimate", "SE", "df", "t.ratio", "p.value"]
    )


def _mean_name(means: Means, levels: tuple[Any, ...]) -> str:
    """As in emmeans, a level that is a number follows its factor's name: cyl4 - cyl6."""
    pairs = zip(chain(means.index.names, repeat("")), map(label, levels), strict=False)
    return " ".join(f"{name}{level}" if re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", level) else level for name, level in pairs)


def _contrasts(kind: str, method: Any, names: list[str], control: str | None) -> tuple[Any, list[str]]:
    """A sparse or dense matrix with a column for each mean, and the labels of its rows."""
    count = len(names)
    if kind == "poly":
        degrees = _DEGREES[: count - 1]
        return _integer_polynomials(count, len(degrees)), degrees
    if kind == "custom":
        if isinstance(method, Mapping) and not method:
            raise LinfitError("there are no contrasts")
        linear = read_linear(method, names, "a contrast")
        if linear.constants.any():
            raise LinfitError("a contrast cannot have a constant")
        return linear.matrix, linear.labels
    if kind == "pairwise":
        if count * (count - 1) // 2 > MAX_COMPARISONS:
            raise LinfitError(f"{count:,} means make more than {MAX_COMPARISONS:,} pairs, which is the limit")
        first, second = np.triu_indices(count, 1)
    else:
        control = names[0] if control is None else control
        if control not in names:
            raise LinfitError(f"ref must be one of {listed(names)}, not {control!r}")
        first = np.delete(np.arange(count), names.index(control))
        second = np.full(len(first), names.index(control))
    entries = np.tile([1.0, -1.0], len(first)), np.column_stack([first, second]).ravel(), 2 * np.arange(len(first) + 1)
    shown = [f"({name})" if set(name) & set("-+*/") else name for name in names]
    labels = [f"{shown[i]} - {shown[j]}" for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    return scipy.sparse.csr_array(entries, shape=(len(first), count)), labels


def _integer_polynomials(count: int, degrees: int) -> Array:
    """The tabled orthogonal polynomials, in their smallest whole numbers, from Gram's recurrence."""
    points = [Fraction(2 * i - count + 1, 2) for i in range(count)]
    before, current, rows = [Fraction(1)] * count, points, []
    for k in range(1, degrees + 1):
        whole = [int(value * lcm(*{value.denominator for value in current})) for value in current]
        divisor = gcd(*whole)
        rows.append([value // divisor for value in whole])
        step = Fraction(k * k * (count * count - k * k), 4 * (4 * k * k - 1))
        before, current = current, [x * p - step * q for x, p, q in zip(points, current, before, strict=True)]
    return np.array(rows, float).reshape(degrees, count)


def _tested(means: Means, rows: Array, weights: Any, adjust: str) -> Array:
    fit, own = means.fit, means.functions[rows]
    functions, rounding = weights @ own, 16 * EPS * (abs(weights) @ np.abs(own))
    functions[np.abs(functions) <= rounding] = 0
    found = infer(fit, functions, rounding)
    values, errors = found.values + weights @ means.offsets[rows], found.errors
    t, p = t_test(values, errors, found.df)
    known = ~np.isnan(p)
    if adjust == "scheffe":
        rank = len(independent_rows(functions))
        p = f_tail(t**2 / rank, rank, found.df)
    elif known.sum() > 1 and adjust != "none":
        involved = int(np.count_nonzero(abs(weights).T @ known))
        p[known] = _adjusted(found.take(known), adjust, np.abs(t[known]), p[known], involved)
    return np.column_stack([values, errors, found.df, t, p])


def _adjusted(found: Estimates, adjust: str, t: Array, p: Array, involved: int) -> Any:
    count, df = len(p), found.df.min()
    if adjust == "tukey":
        return tukey_tail(t, involved, df)
    if adjust == "bonferroni":
        return np.minimum(count * p, 1)
    if adjust == "holm":
        order = np.argsort(p)
        return np.minimum(np.maximum.accumulate(np.arange(count, 0, -1) * p[order]), 1)[np.argsort(order)]
    if count > 1000:
        raise LinfitError("Dunnett's adjustment is limited to 1,000 contrasts. Use adjust='holm'.")
    covariance = found.covariance
    errors = np.sqrt(covariance.diagonal())
    return dunnett_tail(t, covariance / np.outer(errors, errors), df)
