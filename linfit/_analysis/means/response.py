"""Back from the scale of a transformed response to its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.means.points import Points, as_constant
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._fitting.refit import changed_formula, matrix_column
from linfit._formula.matrices import is_as_given
from linfit._formula.tree import Call, Chain, Group, Node, Unary
from linfit._linalg.arrays import Array

_LOGS = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
_POWERS = {"sqrt": 0.5, "reciprocal": -1.0, "square": 2.0, "cbrt": 1 / 3}


class Operation(NamedTuple):
    """One operation of a transform: "times", "plus", "log" or "power", with its constant, or "logit"."""

    kind: str
    constant: float = 0.0

    def undo(self, values: Array, centres: Array) -> tuple[Array, Array]:
        """The inverse at `values`, and its derivative. `centres` are the estimates that they are limits of."""
        constant = self.constant
        if self.kind == "plus":
            return values - constant, np.ones_like(values)
        if self.kind == "times":
            return values / constant, np.full_like(values, 1 / constant)
        if self.kind == "log":
            return constant**values, constant**values * math.log(constant)
        if self.kind == "logit":
            return scipy.special.expit(values), scipy.special.expit(values) * scipy.special.expit(-values)
        # A limit that passes zero stops there, unless the power is smooth through it, as a cube is.
        signs = np.sign(values if constant > 0 else centres) if constant % 2 == 1 else 1.0
        sizes = np.maximum(signs * values, 0)
        return signs * sizes ** (1 / constant), sizes ** (1 / constant - 1) / constant


@dataclass(frozen=True)
class ResponseScale:
    steps: tuple[Operation, ...]  # The outermost first.
    label: str  # What is left when they are undone.

    def back(self, estimates: Array, errors: Array, lower: Array, upper: Array) -> tuple[Array, Array, Array, Array]:
        """The errors are by the delta method."""
        for step in self.steps:
            lower, upper = step.undo(lower, estimates)[0], step.undo(upper, estimates)[0]
            estimates, slopes = step.undo(estimates, estimates)
            errors = errors * np.abs(slopes)
        return estimates, errors, np.minimum(lower, upper), np.maximum(lower, upper)

    @property
    def ratios(self) -> tuple[str, ResponseScale] | None:
        """If a difference is the log of a ratio: that ratio's name, and the way back to it."""
        factor = 1.0
        for i, step in enumerate(self.steps):
            if step.kind == "times":
                factor *= step.constant
            elif step.kind != "plus":
                if step.kind == "power" or i + 1 < len(self.steps) or factor < 0:
                    return None
                undo = Operation("times", factor), Operation("log", step.constant or math.e)
                return "ratio" if step.kind == "log" else "odds.ratio", ResponseScale(undo, self.label)
        return None


def response_node(fit: Fit) -> Node:
    node = (fit.design.formula if fit.formula == fit.design.formula.text else changed_formula(fit, ". ~ 1")).response
    assert node is not None
    return node


def response_scale(fit: Fit) -> ResponseScale:
    """Peel operations off the response for as long as they can be undone.

    In 2 * sqrt(y + 1), they are times 2, the power 0.5 and plus 1. As in emmeans, a change of units inside a function
    stays: the response of qlogis(y / 100) is y / 100.
    """

    node, column = response_node(fit), matrix_column(fit) or fit.design.spec.column_of
    variable = column and column.variable
    if column and variable in node.names and not is_as_given(column.matrix):
        raise LinfitError(f"type='response' cannot undo {column.matrix.label}, which does not go value by value")

    def constant(node: Node) -> float | None:
        if variable in node.names or fit.rows.source.header.used_by(node):
            return None
        return as_constant(Points(fit.design, {}, 1).value(node))

    steps = list[Operation]()
    while (peeled := _peel(node, constant)) is not None:
        curved = any(step.kind not in ("plus", "times") for step in steps)
        if curved and {step.kind for step in peeled[0]} & {"times", "power"} == {"times"}:
            break
        steps, node = steps + peeled[0], peeled[1]
    if isinstance(node, Call) and not steps and node.function not in ("as.numeric", "as.double"):
        raise LinfitError(
            f"type='response' cannot undo {node.label}. It knows logs, powers, sqrt, reciprocals and logits (qlogis)."
        )
    return ResponseScale(tuple(steps), node.label)


Peeled = tuple[list[Operation], Node] | None


def _peel(node: Node, constant: Callable[[Node], float | None]) -> Peeled:
    """The outermost operation, as steps, and what it was applied to."""
    if isinstance(node, Group):
        return [], node.children[0]
    if isinstance(node, Unary) and node.operator in "+-":
        return [Operation("times", -1.0)] * (node.operator == "-"), node.children[0]
    if isinstance(node, Chain):
        return _peel_arithmetic(node, [constant(child) for child in node.children])
    if not isinstance(node, Call) or not node.children:
        return None
    name, (inner, *others) = node.bare.removeprefix("np.").removeprefix("numpy."), node.children
    second = constant(others[0]) if len(others) == 1 else None
    if name == "power" and second:
        return [Operation("power", second)], inner
    if name == "log" and second:
        return [Operation("log", second)], inner
    if others:
        return None
    if name == "log" and (share := _share_of_odds(inner)) is not None:
        return [Operation("logit")], share
    if name in _LOGS:
        return [Operation("log", _LOGS[name]), *[Operation("plus", 1.0)] * (name == "log1p")], inner
    if name in _POWERS:
        return [Operation("power", _POWERS[name])], inner
    return {"I": ([], inner), "qlogis": ([Operation("logit")], inner), "logit": ([Operation("logit")], inner)}.get(name)


def _peel_arithmetic(node: Chain, constants: list[float | None]) -> Peeled:
    if constants.count(None) != 1:
        return None
    place, operators = constants.index(None), set(node.operators)
    if operators == {"^"} and place == 0 and len(constants) == 2 and constants[1]:
        return [Operation("power", constants[1])], node.children[0]
    # The first operand is added, or multiplied. Each other one is so too, or else is subtracted, or divided by.
    signs = [1, *(-1 if operator in "-/" else 1 for operator in node.operators)]
    known = [(value, sign) for value, sign in zip(constants, signs, strict=True) if value is not None]
    if operators <= {"+", "-"}:
        steps = [Operation("plus", sum(value * sign for value, sign in known)), Operation("times", -1.0)]
    elif operators <= {"*", "/"} and all(value for value, _ in known):
        steps = [Operation("times", math.prod(value**sign for value, sign in known)), Operation("power", -1.0)]
    else:
        return None
    return steps[: 1 + (signs[place] < 0)], node.children[place]


def _share_of_odds(node: Node) -> Node | None:
    """p, if this is p / (1 - p)."""
    if isinstance(node, Chain) and node.operators == ("/",) and isinstance(node.children[1], Group):
        share, rest = node.children[0], node.children[1].children[0]
        if isinstance(rest, Chain) and rest.operators == ("-",) and rest.children[1].key == share.key:
            return share if getattr(rest.children[0], "value", None) == 1 else None
    return None
