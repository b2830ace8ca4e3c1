"""The t table: estimates and their errors, with tests and intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from linfit._inference.estimates import margins
from linfit._linalg.arrays import Array, divide


@dataclass(frozen=True, eq=False)
class TTests:
    """A row for each function. Those of a stack of fits have a last axis for the member."""

    values: Array
    errors: Array
    df: Any  # One number, or an array that broadcasts to the values.

    @cached_property
    def t(self) -> Array:
        return np.asarray(divide(self.values, self.errors))

    @cached_property
    def p(self) -> Array:
        """Two-sided."""
        tail: Array = scipy.special.stdtr(self.df, -np.abs(self.t))
        return 2 * tail

    def limits(self, level: float) -> tuple[Array, Array]:
        margin = margins(self.errors, self.df, level)
        return self.values - margin, self.values + margin

    def columns(self, level: float | None = None, *, with_df: bool = False) -> dict[str, Array]:
        """By R's names. A `level` adds the limits."""
        limits = {} if level is None else dict(zip(("lwr", "upr"), self.limits(level), strict=True))
        df = {"df": np.asarray(self.df)} if with_df else {}
        return {
            "Estimate": self.values,
            "Std. Error": self.errors,
            **limits,
            "t value": self.t,
            **df,
            "Pr(>|t|)": self.p,
        }

    def tidy_columns(self, level: float) -> dict[str, Array]:
        """By broom's names."""
        low, high = self.limits(level)
        tests = {"estimate": self.values, "std_error": self.errors, "statistic": self.t, "p_value": self.p}
        return tests | {"conf_low": low, "conf_high": high}

    def confint_columns(self, level: float) -> dict[str, Array]:
        limits, shares = self.limits(level), ((1 - level) / 2, (1 + level) / 2)
        return {f"{100 * share:.10g} %": limit for share, limit in zip(shares, limits, strict=True)}
