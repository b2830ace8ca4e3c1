"""A fit for each group of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from linfit._analysis.report import groups
from linfit._analysis.report.stacked import SHOWN, coefficient_grid, stacked_glance, stacked_tidy
from linfit._analysis.report.summary import call_text
from linfit._display.printable import Printable
from linfit._display.styles import Style
from linfit._display.text import Note, Section
from linfit._errors import LinfitError, NoSuchKey, check_between, check_choice, listed
from linfit._fitting.by_group import GroupFits, own_fits
from linfit._inference.estimates import margins
from linfit._inference.multiplicity import Adjustment
from linfit._linalg.arrays import Array, quiet
from linfit._models.binding import no_attribute
from linfit._models.linear import LinearModel
from linfit._storage.stacks import save_groups
from linfit._variables.by_group import learns_by_group


@dataclass(frozen=True, repr=False, eq=False)
class GroupedModel(Printable):
    """The fits of `lm(..., by=)`, in the sorted order of the groups. `fits[key]` is one group's own LinearModel.

    Each group learns its own transforms. What stacks the groups has the levels and the baseline of them all, so a
    coefficient is NaN in a group that cannot estimate it, as when the baseline level is absent there.

    Examples
    --------
    >>> fits = lf.lm("y ~ x", df, by="h")
    >>> fits.coef.index.tolist(), fits["u"].nobs
    (['u', 'v'], 4)
    """

    _fits: GroupFits

    @cached_property
    def _coefficients(self) -> tuple[Array, Array]:
        return groups.coefficients(self._fits)

    def _by_group(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._fits.keys.view(), self._fits.design.index.view(), copy=True)

    @property
    def formula(self) -> str:
        """The formula, as text."""
        return self._fits.design.formula.text

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients, with a row for each group."""
        return self._by_group(self._coefficients[0])

    @property
    def se(self) -> pd.DataFrame:
        """Their standard errors, each from its group's own σ."""
        return self._by_group(self._coefficients[1])

    @property
    def fitted(self) -> "pd.Series[float]":
        """Each row's fitted value, from its group's fit."""
        places, found = groups.by_row(self._fits, None, errors=False)
        return places.series(found[0])

    @property
    def residuals(self) -> "pd.Series[float]":
        """Each row's residual."""
        places, found = groups.by_row(self._fits, None, errors=False)
        return places.series(found[1])

    def __len__(self) -> int:
        return len(self._fits.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits.keys)

    def __contains__(self, key: Any) -> bool:
        return self._place(key) is not None

    def _place(self, key: Any) -> int | None:
        """A key is as the tables show it, or as the data has it: a Period is shown as its first day."""
        keys = self._fits.keys
        if not pd.api.types.is_hashable(key):
            return None
        place = keys.get_loc(key) if key in keys else self._fits.place_of_values(key if keys.nlevels > 1 else (key,))
        return int(place) if isinstance(place, int | np.integer) else None

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            no_attribute(self, name, LinearModel, "fits[key]")

    def __getitem__(self, key: Any) -> LinearModel:
        if (place := self._place(key)) is None:
            raise NoSuchKey(f"there is no group {key!r}. The groups are {listed(self._fits.keys)}.")
        return LinearModel(next(own_fits(self._fits, [place])))

    def keys(self) -> list[Any]:
        """The groups that have rows, so that `dict(fits)` has each one's own fit.

        Examples
        --------
        >>> lf.lm("y ~ x", df, by="h").keys()
        ['u', 'v']
        """
        return list(self._fits.keys[self._fits.nobs > 0].tolist())

    def items(self) -> Iterator[tuple[Any, LinearModel]]:
        """Each group that has rows, with its own fit. That is quicker than `fits[key]` for each.

        Examples
        --------
        >>> {key: fit.nobs for key, fit in lf.lm("y ~ x", df, by="h").items()}
        {'u': 4, 'v': 6}
        """
        places = np.flatnonzero(self._fits.nobs).tolist()
        return zip(self._fits.keys[places], map(LinearModel, own_fits(self._fits, places)), strict=True)

    def tidy(self, level: float = 0.95, *, adjust: Adjustment = "none") -> pd.DataFrame:
        """A row for each group and coefficient.

        Parameters
        ----------
        level : float
        adjust : {"none", "fdr", "holm", "bonferroni", "sidak"}
            Add `p_adjusted`, with each coefficient's tests across the groups as one family.

        Examples
        --------
        >>> lf.lm("y ~ x", df, by="h").tidy()["h"].tolist()
        ['u', 'u', 'v', 'v']
        """
        fits, (coef, se) = self._fits, self._coefficients
        df = fits.nobs - fits.solutions.kept.sum(axis=0)
        return stacked_tidy(fits.keys, fits.design.index, coef, se, df[:, None], ~np.isnan(coef), level, adjust)

    def glance(self) -> pd.DataFrame:
        """A row for each group.

        Examples
        --------
        >>> lf.lm("y ~ x", df, by="h").glance()["nobs"].tolist()
        [4, 6]
        """
        return stacked_glance(self._fits.keys, groups.measures(self._fits))

    @quiet
    def predict(
        self,
        newdata: Any = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        unseen: Literal["error", "nan"] = "error",
    ) -> Any:
        """Predict each row from its group's fit, as `LinearModel.predict` does. `unseen` applies to groups too.

        Examples
        --------
        >>> len(lf.lm("y ~ x", df, by="h").predict({"x": [1, 1], "h": ["u", "v"]}))
        2
        """
        check_choice("interval", interval, (None, "confidence", "prediction"))
        check_choice("unseen", unseen, ("error", "nan"))
        check_between("level", level)
        if interval == "prediction" and self._fits.design.spec.weights is not None:
            raise LinfitError("the fits are weighted, so a prediction interval needs weights: use fits[key].predict")
        places, (means, _, variances, which) = groups.by_row(self._fits, newdata, bool(interval), unseen == "nan")
        if interval is None:
            return places.series(means)
        found, own = groups.measures(self._fits), which.astype(int)
        errors = np.sqrt(found.variance[own] * (variances + (interval == "prediction")))
        margin = margins(errors, (found.nobs - found.rank)[own], level)
        return places.table(np.array([means, means - margin, means + margin]), ["fit", "lwr", "upr"], Style("rows"))

    def save(self, path: Any) -> None:
        """Write all the fits to one file, as `LinearModel.save` does. Each group's own fit is made for it.

        Examples
        --------
        >>> path = getfixture("tmp_path") / "groups.linfit"
        >>> lf.lm("y ~ x", df, by="h").save(path)
        >>> lf.load(path)["u"].nobs
        4
        """
        save_groups(self._fits, path)

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        fits, coef = self._fits, self.coef
        rank, names = fits.solutions.kept.sum(axis=0), ", ".join(map(str, fits.keys.names))
        counts = {
            "a transform that fails on their rows": fits.failed,
            "no rows left to fit": (fits.nobs == 0) & ~fits.failed,
            "too few rows for standard errors": (fits.nobs > 0) & (fits.nobs == rank),
            "some coefficient that is not estimable (NA)": (fits.nobs > 0) & coef.isna().any(axis=1).to_numpy(),
        }
        cut = brief and len(coef) > 2 * SHOWN
        sections = [
            call_text(fits.design.spec, self.formula, f"by = {names}"),
            f"Coefficients of {len(coef):,} groups:",
        ]
        shown: list[Section] = [
            coefficient_grid(coef[:SHOWN] if cut else coef),
            *[f"... and {len(coef) - SHOWN:,} more"] * cut,
        ]
        notes = [Note(f"Groups with {what}: {found.sum():,}") for what, found in counts.items() if found.any()]
        if own := [node.label for node in fits.design.spec.nodes if learns_by_group(node, fits.design.learned)]:
            notes.append(Note(f"Each group has its own {listed(own)}, learned from its own rows."))
        return [*sections, *shown, "", *notes]
