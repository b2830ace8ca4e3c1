"""The delta method: a nonlinear function of the coefficients, as its tangent at their estimates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._errors import LinfitError, NotEstimableError, nearest
from linfit._formula.tree import Call, Chain, Group, Literal, Name, Node, Unary
from linfit._inference.linear import Linear, NotLinear, equations, position_of, read_linear
from linfit._linalg.arrays import Array

# Each function, and its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, np.reciprocal),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, lambda x: x / np.abs(x)),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: np.cos(x) ** -2),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "tanh": (np.tanh, lambda x: np.cosh(x) ** -2),
    "plogis": (lambda x: scipy.special.expit(x), lambda x: 0.25 * np.cosh(x / 2) ** -2),
    "pnorm": (lambda x: scipy.special.ndtr(x), lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi)),
}


class _Tangent(NamedTuple):
    value: np.float64
    gradient: Array


def read_functions(given: Any, names: Sequence[str], coef: Callable[[], Array]) -> Linear:
    """`read_linear`, where text may be nonlinear. `coef` gives the point of the tangent, with NaN where aliased."""
    try:
        return read_linear(given, names)
    except NotLinear:
        entries = (
            given.items()
            if isinstance(given, Mapping)
            else [("", part) for part in (given if isinstance(given, list | tuple) else [given])]
        )
        if not all(isinstance(text, str) for _, text in entries):
            raise
    point, tangents, labels = np.nan_to_num(coef()), [], []
    for label, text in entries:
        for node, left, *right in equations(text, names):
            tangent = _at(left, names, point)
            tangent = _combined("-", tangent, _at(right[0], names, point)) if right else tangent
            labels.append(str(label) or node.source[node.start : node.end])
            if not np.isfinite([tangent.value, *tangent.gradient]).all():
                aliased = any(np.isnan(coef()[position_of(name, names)]) for name in node.names if name != "pi")
                problem = (
                    "is not estimable: it needs an aliased coefficient"
                    if aliased
                    else "has no finite value and slope at the estimates"
                )
                raise (NotEstimableError if aliased else LinfitError)(f"{labels[-1]!r} {problem}")
            tangents.append(tangent)
    matrix = np.array([tangent.gradient for tangent in tangents])
    return Linear(matrix, matrix @ point - [tangent.value for tangent in tangents], labels)


def _at(node: Node, names: Sequence[str], point: Array) -> _Tangent:
    gradient = np.zeros(len(names))
    match node:
        case Name(name="pi") if "pi" not in names:
            return _Tangent(np.float64(np.pi), gradient)
        case Name():
            gradient[position := position_of(node.name, names)] = 1
            return _Tangent(point[position], gradient)
        case Literal(value=float(value)):
            return _Tangent(np.float64(value), gradient)
        case Group() | Unary(operator="+"):
            return _at(node.children[0], names, point)
        case Unary(operator="-"):
            return _combined("-", _Tangent(np.float64(0), gradient), _at(node.children[0], names, point))
        case Chain() if set(node.operators) <= set("+-*/^"):
            tangent = _at(node.children[0], names, point)
            for operator, child in zip(node.operators, node.children[1:], strict=True):
                tangent = _combined(operator, tangent, _at(child, names, point))
            return tangent
        case Call() if node.function.removeprefix("np.") in _FUNCTIONS and len(node.children) == 1:
            (function, derivative), inner = (
                _FUNCTIONS[node.function.removeprefix("np.")],
                _at(node.children[0], names, point),
            )
            return _Tangent(function(inner.value), derivative(inner.value) * inner.gradient)
    raise node.error("this is not a coefficient, nor a smooth function of them", nearest(node.label, names))


def _combined(operator: str, left: _Tangent, right: _Tangent) -> _Tangent:
    (a, da), (b, db) = left, right
    if operator == "^":
        return _Tangent(a**b, b * a ** (b - 1) * da + (a**b * np.log(a) * db if db.any() else 0))
    if operator in "*/":
        return _Tangent(a * b, b * da + a * db) if operator == "*" else _Tangent(a / b, (da - a / b * db) / b)
    return _Tangent(a + b, da + db) if operator == "+" else _Tangent(a - b, da - db)
