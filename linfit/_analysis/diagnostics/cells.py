"""The cells that a model's factors make of its rows."""

from linfit._fit import Fit
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array


def factors_of(fit: Fit) -> list[int]:
    """Their positions among the variables."""
    return [v for v, variable in enumerate(fit.design.variables) if variable.levels]


def level_codes(part: FittedBlock, factors: list[int]) -> list[Array]:
    return [part.rows.codes((v,), part.span) for v in factors]
