"""The weights of contrasts among one family of means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import product
from math import gcd, lcm, prod
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._analysis.means.families import Alternative, Procedure
from linfit._analysis.means.marginal import Margin
from linfit._analysis.means.predictors import level_named
from linfit._data.contrasts import orthogonal_polynomials
from linfit._data.values import label
from linfit._errors import LinfitError, check_choice, listed
from linfit._inference.linear import UnknownName, read_linear
from linfit._linalg.arrays import WIDE, Array, Matrix, as_dense

MAX_COMPARISONS = 50_000
_MOST_WEIGHTS = 25_000_000
# Gaps that agree this well are even. Levels in single precision, such as thirds, have only seven digits.
_EVEN_GAPS = 1e-6
_DEGREES = ["linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6"]
_NUMBER = re.compile(r"-?[\d.]+(e[-+]\d+)?")
_SYNONYMS = {"dunnett": "trt.vs.ctrl", "control": "trt.vs.ctrl", "polynomial": "poly"}
# The methods, each with its usual adjustment.
_METHODS = {
    "pairwise": "tukey",
    "revpairwise": "tukey",
    "trt.vs.ctrl": "dunnett",
    "consec": "dunnett",
    "eff": "fdr",
    "poly": "none",
}


class ContrastWeights(NamedTuple):
    """A row for each contrast and a column for each mean."""

    matrix: Matrix
    labels: list[list[str]]  # For each level of the table's index that names them.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ContrastChoice:
    """The user's choice, for any family: one method or, if they are `crossed`, one for each factor."""

    methods: list[Any]
    names: list[str]  # Of the levels of the table's index that label them.
    crossed: bool
    ref: Any
    scores: Any

    @classmethod
    def of(cls, factors: list[str], method: Any, interaction: Any, ref: Any, scores: Any) -> ContrastChoice:
        crossed = interaction is not None and interaction is not False
        methods = _interaction_methods(factors, method, interaction) if crossed else [method]
        kinds = list(map(_kind_of, methods))
        if ref is not None and "trt.vs.ctrl" not in kinds:
            raise LinfitError("ref only applies to method='trt.vs.ctrl'")
        if scores is not None and "poly" not in kinds:
            raise LinfitError("scores only applies to method='poly'")
        names = list(map("{}_{}".format, factors, kinds, strict=True)) if crossed else ["contrast"]
        return cls(methods, names, crossed, ref, scores)

    @property
    def kinds(self) -> list[str]:
        return list(map(_kind_of, self.methods))

    def procedure(self, adjust: Any, alternative: Alternative, level: float) -> Procedure:
        usual = "none" if self.crossed else _METHODS.get(self.kinds[0], "none")
        procedure = Procedure.of(usual if adjust is None else adjust, alternative, level)
        if "tukey" in (procedure.adjust, procedure.replaced) and self.kinds not in (["pairwise"], ["revpairwise"]):
            raise LinfitError(
                "Tukey's adjustment is for all pairs. Use adjust='dunnett', which is exact for any contrasts."
            )
        return procedure

    def among(self, margins: Sequence[Margin]) -> ContrastWeights:
        if self.crossed:
            return _interaction_weights(margins, self.methods, self.ref, self.scores)
        return _weights_of(margins, self.methods[0], self.ref, self.scores)


def _kind_of(method: Any) -> str:
    """One word is a method's name, or a slip for one. Other text is a contrast, such as "a - b"."""
    if not isinstance(method, str) or not re.fullmatch(r"[\w.]*", method):
        return "custom"
    kind = _SYNONYMS.get(method, method)
    check_choice("method", kind, _METHODS)
    return kind


def _name(margin: Margin, level: str) -> str:
    """As in emmeans, a level that is a number follows its factor's name: cyl4 - cyl6."""
    return margin.name + level if _NUMBER.fullmatch(level) else level


def bracketed(name: str) -> str:
    """A mean's name as it stands in a difference: a - (b-c)."""
    return f"({name})" if set(name) & set("-+*/") else name


def _weights_of(margins: Sequence[Margin], method: Any, ref: Any, scores: Any) -> ContrastWeights:
    """Among the rows of `margins`, taken as the levels of one factor."""
    parts = [[_name(margin, label(margin.labels[i])) for i in margin.places.tolist()] for margin in margins]
    names, kind = list(map(" ".join, zip(*parts, strict=True))), _kind_of(method)
    count = len(names)
    if kind == "poly":
        _check_order(margins)
        degrees = _DEGREES[: count - 1]
        if scores is not None:
            return ContrastWeights(_orthonormal_polynomials(scores, count, len(degrees)), [degrees])
        return ContrastWeights(_integer_polynomials(count, len(degrees)), [degrees], _uneven(margins))
    if kind == "custom":
        if isinstance(method, Mapping) and not method:
            raise LinfitError("there are no contrasts")
        return _own_weights(method, names)
    shown = list(map(bracketed, names))
    if kind == "eff":
        if count**2 > _MOST_WEIGHTS:
            raise LinfitError(f"the effects of {count:,} means are too many: the limit is {_MOST_WEIGHTS**0.5:,.0f}")
        rows = count if count > 1 else 0
        return ContrastWeights((np.eye(count) - 1 / count)[:rows], [[f"{name} effect" for name in shown[:rows]]])
    first, second = _pairs(kind, count, 0 if ref is None else _control(margins, names, ref))
    labels = [f"{shown[i]} - {shown[j]}" for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    return ContrastWeights(differences(first, second, count), [labels])


def _pairs(kind: str, count: int, control: int) -> tuple[Array, Array]:
    if kind == "consec":
        return np.arange(1, count), np.arange(count - 1)
    if kind == "trt.vs.ctrl":
        return np.delete(np.arange(count), control), np.full(count - 1, control)
    return all_pairs(count) if kind == "pairwise" else all_pairs(count, reverse=True)


def all_pairs(count: int, reverse: bool = False) -> tuple[Array, Array]:
    if count * (count - 1) // 2 > MAX_COMPARISONS:
        raise LinfitError(f"{count:,} means make more than {MAX_COMPARISONS:,} pairs, which is the limit")
    first, second = np.tril_indices(count, -1) if reverse else np.triu_indices(count, 1)
    return first, second


def differences(first: Array, second: Array, count: int) -> Matrix:
    """Row i has 1 for the mean first[i], and -1 for second[i]."""
    if count > WIDE // 4:
        columns, starts = np.column_stack([first, second]).ravel(), 2 * np.arange(len(first) + 1)
        return scipy.sparse.csr_array((np.tile([1.0, -1.0], len(first)), columns, starts), shape=(len(first), count))
    identity = np.eye(count)
    return identity[first] - identity[second]


def _control(margins: Sequence[Margin], names: list[str], ref: Any) -> int:
    given = ref if isinstance(ref, tuple) else (ref,)
    wanted = " ".join(
        _name(margin, level_named(level, margin.by_value or {})) for margin, level in zip(margins, given, strict=False)
    )
    if wanted not in names or len(given) > len(margins):
        raise LinfitError(f"ref must be one of {listed(names)}, not {ref!r}. It is a level, not a position.")
    return names.index(wanted)


def _own_weights(given: Any, names: list[str]) -> ContrastWeights:
    try:
        linear = read_linear(given, names, "a contrast")
    except UnknownName as error:
        raise UnknownName(error.name, names, "mean") from None
    # In "(1 + 3)/2 - 2", the levels 1, 2 and 3 are read as numbers, which cancel.
    if linear.constants.any() or not linear.matrix.any(axis=1).all():
        raise LinfitError(f"a contrast weighs means, and cannot have a constant. They are named {listed(names)}.")
    return ContrastWeights(linear.matrix, [linear.labels])


def _check_order(margins: Sequence[Margin]) -> None:
    """A trend runs along one factor, in an order that the data or the user gave."""
    varying = [margin for margin in margins if np.ptp(margin.places)]
    if len(varying) > 1:
        raise LinfitError(
            f"the combinations of {listed([margin.name for margin in varying])} have no order to take a trend over. "
            "Put all but one of them in by=, or use interaction='poly' for the products of their trends."
        )
    for margin in varying:
        if not margin.ordered:
            raise LinfitError(
                f"a trend needs the levels of {margin.name!r} in their own order, but none was given: they stand as "
                f"{listed(margin.labels)}. Give it with at={{{margin.name!r}: [...]}}, with levels= in factor(), or "
                "with pd.Categorical(column, categories=[...])."
            )


def _uneven(margins: Sequence[Margin]) -> tuple[str, ...]:
    levels = [label(margins[0].labels[i]) for i in margins[0].places.tolist()]
    if len(margins) > 1 or not all(re.fullmatch(r"-?\d*\.?\d+(e[-+]\d+)?", level) for level in levels):
        return ()
    gaps = np.diff(np.array(levels, float))
    if np.allclose(gaps, gaps[:1], rtol=_EVEN_GAPS, atol=0):
        return ()
    shown = ", ".join(levels) if len(levels) <= 12 else "..."
    return (
        f"The levels of {margins[0].name} are taken as evenly spaced. For their own spacing, give scores=[{shown}].",
    )


def _integer_polynomials(count: int, degrees: int) -> Array:
    """The tabled orthogonal polynomials, in their smallest whole numbers, from Gram's recurrence."""
    points = [Fraction(2 * i - count + 1, 2) for i in range(count)]
    before, current, rows = [Fraction(1)] * count, points, []
    for k in range(1, degrees + 1):
        denominator = lcm(*{value.denominator for value in current})
        whole = [int(value * denominator) for value in current]
        divisor = gcd(*whole)
        rows.append([value // divisor for value in whole])
        step = Fraction(k * k * (count * count - k * k), 4 * (4 * k * k - 1))
        before, current = current, [x * p - step * q for x, p, q in zip(points, current, before, strict=True)]
    return np.array(rows, float).reshape(degrees, count)


def _orthonormal_polynomials(scores: Any, count: int, degrees: int) -> Array:
    try:
        points = np.array(scores, float)
    except TypeError, ValueError:
        points = np.empty(0)
    if points.shape != (count,) or not np.isfinite(points).all() or len(set(points)) < count:
        raise LinfitError(f"scores must be {count} different numbers, one for each mean, not {scores!r}")
    return orthogonal_polynomials(points - points.mean(), degrees)


def _interaction_methods(names: list[str], method: Any, interaction: Any) -> list[Any]:
    """A method for each of the factors `names`."""
    if interaction is True or isinstance(interaction, str):
        return [method if interaction is True else interaction] * len(names)
    if isinstance(interaction, Mapping) and set(interaction) == set(names):
        return [interaction[name] for name in names]
    if isinstance(interaction, list | tuple) and len(interaction) in (1, len(names)):
        return list(interaction) * (len(names) // len(interaction))
    raise LinfitError(
        f"interaction must be a method, or a list or dict with one for each of {listed(names)}, not {interaction!r}"
    )


def _interaction_weights(margins: Sequence[Margin], methods: list[Any], ref: Any, scores: Any) -> ContrastWeights:
    """The products of a contrast of each factor, with the first's varying fastest, as the means' levels do."""
    alone = [margin._replace(places=np.unique(margin.places)) for margin in margins]
    if prod(len(margin.places) for margin in alone) != len(margins[0].places):
        raise LinfitError("interaction contrasts need crossed factors, but here one is nested in another")
    for option in ref, scores:
        if isinstance(option, Mapping) and (unknown := set(option) - {margin.name for margin in margins}):
            raise LinfitError(f"{listed(list(unknown))} is not a factor of these contrasts")

    def own(option: Any, margin: Margin) -> Any:
        return option.get(margin.name) if isinstance(option, Mapping) else option

    parts = [
        _weights_of(
            [margin], method, own(ref, margin) if _kind_of(method) == "trt.vs.ctrl" else None, own(scores, margin)
        )
        for margin, method in zip(alone, methods, strict=True)
    ]
    count = prod(part.matrix.shape[0] for part in parts)
    if count > MAX_COMPARISONS or count * len(margins[0].places) > _MOST_WEIGHTS:
        raise LinfitError(f"these factors have {count:,} interaction contrasts, which is too many")
    matrix = reduce(np.kron, [as_dense(part.matrix) for part in reversed(parts)])
    keys = list(product(*(part.labels[0] for part in reversed(parts))))
    labels = [[key[-1 - i] for key in keys] for i in range(len(parts))]
    return ContrastWeights(matrix, labels, tuple(note for part in parts for note in part.notes))
