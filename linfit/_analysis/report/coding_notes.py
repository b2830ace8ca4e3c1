"""What a summary says of contrasts that may not be the ones that the user expects."""

from collections.abc import Iterator
from itertools import pairwise

from linfit._design.design import Variable
from linfit._fit import Fit
from linfit._formula.tree import Call, Literal

# Steps that agree this well are even: those between 0.1, 0.2 and 0.3 differ only by rounding.
_EVEN_STEPS = 1e-9


def contrast_notes(fit: Fit) -> Iterator[str]:
    contrasted = set().union(*fit.design.layout.contrasted)
    for v, variable in enumerate(fit.design.variables):
        label, polynomial = variable.node.label, variable.contrast.scheme == "poly" and v in contrasted
        if polynomial and variable.defaulted:
            yield (
                f"{label} is ordered, so its coefficients are polynomial trends (.L, .Q, ...), not differences between "
                "levels. For those, pass contrasts='treatment'."
            )
        if polynomial and _is_uneven(variable):
            yield f"The levels of {label} are unevenly spaced numbers, but its polynomial contrasts take them as even."
        if (reference := _reference(variable)) is not None:
            if v not in contrasted:
                yield f"The reference level of {label} has no effect: here each of its levels has a coefficient."
            elif variable.contrast.scheme != "treatment" or reference not in (True, *variable.levels):
                why = "no row used has it" if variable.contrast.scheme == "treatment" else "it has other contrasts"
                yield f"The reference level of {label} has no effect, since {why}."


def _is_uneven(variable: Variable) -> bool:
    try:
        numbers = list(map(float, variable.levels))
    except ValueError:
        return False
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return max(steps) - min(steps) > _EVEN_STEPS * max(map(abs, steps))


def _reference(variable: Variable) -> str | bool | None:
    """The reference level that the formula names, or True if it is known only to be one that exists."""
    for node in variable.node.walk() if variable.levels else []:
        if isinstance(node, Call) and node.function == "relevel":
            named = [child.value for child in node.children if isinstance(child, Literal)]
            return named[0] if named and isinstance(named[0], str) and variable.contrast.base is None else True
    return None if variable.contrast.base is None else True
