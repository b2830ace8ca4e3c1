"""How much each row matters. As in R, rows of weight zero are left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.room import check_room
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._fitting.reduce import is_small
from linfit._inference.leverage import NEAR_ONE, HighLeverage, MeanVariances, basis_rows
from linfit._inference.places import Places
from linfit._inference.row_values import ByBlock, FittedBlock, each_block, each_row, joined, own_places
from linfit._linalg.arrays import Array, quiet, row_squares
from linfit._linalg.whitened import Whitened


class _Reading(NamedTuple):
    places: Places
    values: Array  # A column for each kept row: its residual, its leverage, its directions, and any more.
    high: list[Whitened]  # The rows of Q whose leverage is near 1.
    summary: list[Any]  # The sum of its blocks' summaries, once there is one.
    gathered: Any


@dataclass(frozen=True)
class _Reader:
    """The one reading of the rows. `Influence` describes the fields."""

    fit: Fit
    variances: MeanVariances
    coefficients: int  # How many directions each row has: one for each kept coefficient, or none.
    more: ByBlock
    count: int
    gather: Callable[[CodedRows], Any]
    summarize: Callable[[Whitened], Any] | None

    def read(self, rows: CodedRows) -> _Reading:
        fit, high, summary = self.fit, list[Whitened](), list[Any]()
        room = self.coefficients + _absorbed_width(fit) + (0 if self.summarize is None else fit.solution.root.shape[1])

        def values(part: FittedBlock) -> list[Array]:
            leverage = self._leverages(part, summary)
            if leverage.max() > NEAR_ONE:
                high.append(basis_rows(part.take(np.flatnonzero(leverage > NEAR_ONE))))
            return [part.weighted(part.residuals), leverage, *self._directions(part), *self.more(part)]

        found = each_block(fit, rows, values, 2 + self.coefficients + self.count, room)
        return _Reading(own_places(fit, rows), found, high, summary, self.gather(rows))

    def _leverages(self, part: FittedBlock, summary: list[Any]) -> Array:
        """A summary needs the rows of Q written out, and then they give the leverages too."""
        if self.summarize is None:
            return self.variances.leverages(part)
        leverage, used = np.zeros(len(part)), None if part.weights is None else np.flatnonzero(part.weights)
        if used is None or len(used):
            basis = basis_rows(part if used is None or len(used) == len(part) else part.take(used))
            leverage[slice(None) if used is None else used] = basis.squares
            summary[:] = [reduce(add, [*summary, self.summarize(basis)])]
        return leverage

    def _directions(self, part: FittedBlock) -> Array | list[Array]:
        """(X'WX)⁻¹x·√w for each row x."""
        if not self.coefficients:
            return []
        return part.weighted(self.fit.translation.whitened.products(self.fit.solution.whiten_rows(part.block)))


class Influence:
    """What one reading gives, for each row of positive weight: its weighted residual e, its leverage h, and 1 - h.

    Without a row, the RSS falls by e² / (1 - h), and the coefficients by its direction times e / (1 - h). The mean of
    (1, 2, 6) has h = 1/3 and the direction 1/3. The last row has e = 3, so without it the mean falls by 1.5.

    `changes` also asks for the directions, and `more` for `count` further vectors, which `more` holds, and `extra` for
    the rows of weight zero too. `gather` is applied to each chunk, and `gathered` lists its results.
    `summarize` is applied to each block of rows of Q, and `summary` is the sum of its results, in order.
    """

    def __init__(
        self,
        fit: Fit,
        changes: bool = False,
        more: ByBlock = lambda part: [],
        count: int = 0,
        gather: Callable[[CodedRows], Any] = lambda rows: None,
        summarize: Callable[[Whitened], Any] | None = None,
    ) -> None:
        coefficients = len(fit.translation.kept) if changes else 0
        check_room(fit.design, "the change in each coefficient for each row", fit.nobs // 2, coefficients)
        chunks = fit.rows.gather(_Reader(fit, MeanVariances(fit), coefficients, more, count, gather, summarize).read)
        self.fit, self.gathered = fit, [chunk.gathered for chunk in chunks]
        self.summary = None if summarize is None else reduce(add, (own for chunk in chunks for own in chunk.summary))
        self.all_places = Places.joined([chunk.places for chunk in chunks])
        self.places, values = self.all_places.weighted_only(), joined([chunk.values for chunk in chunks])
        directions, further = slice(2, 2 + coefficients), slice(2 + coefficients, None)
        self.extra = values[further]
        if self.places is not self.all_places and self.all_places.weights is not None:
            values = values[:, self.all_places.weights > 0]
        self._directions, self.more = values[directions], values[further]
        high = [basis for chunk in chunks for basis in chunk.high]
        self.residuals, self.leverage, self.rest = _settled(fit, values[0], values[1], high)

    @cached_property
    def sigmas(self) -> Array:
        """σ without each row."""
        df = self.fit.df_residual - 1
        squares = self.fit.rss - np.where(self.rest > 0, self.residuals**2 / self.rest, 0)
        return np.asarray(np.sqrt(np.maximum(squares, 0) / (df if df > 0 else np.nan)))

    @cached_property
    def standardized(self) -> Array:
        return np.asarray(self.residuals / (self.fit.sigma * np.sqrt(self.rest)))

    @cached_property
    def studentized(self) -> Array:
        return np.asarray(self.residuals / (self.sigmas * np.sqrt(self.rest)))

    @property
    def cooks(self) -> Array:
        return np.asarray(self.standardized**2 * self.leverage / self.rest / self.fit.rank)

    @property
    def dffits(self) -> Array:
        return np.asarray(self.studentized * np.sqrt(self.leverage / self.rest))

    @property
    def covratio(self) -> Array:
        return np.asarray((self.sigmas / self.fit.sigma) ** (2 * self.fit.rank) / self.rest)

    def changes(self, scaled: bool) -> Array:
        changes = self._directions * (self.residuals / self.rest / (self.sigmas if scaled else 1))
        if scaled:
            changes /= np.sqrt(self.fit.translation.whitened.squares)[:, None]
        return np.asarray(changes)


def _settled(fit: Fit, residuals: Array, leverage: Array, bases: list[Whitened]) -> tuple[Array, Array, Array]:
    """e, h and 1 - h. Where h is near 1 they have lost their digits, and are found again from the other rows."""
    rest = 1 - leverage
    if bases:
        high, rows = HighLeverage.of(fit, bases), leverage > NEAR_ONE
        residuals[rows], leverage[rows] = high.residuals, 1 - high.rest
        # A row with leverage 1 has its own parameter, so leaving it out is undefined, not infinite.
        rest[rows] = np.where(high.rest > 0, high.rest, np.nan)
    return residuals, leverage, rest


def _absorbed_width(fit: Fit) -> int:
    """How many dense columns the absorbed factors add to Q."""
    absorption = fit.design.absorption
    return 0 if absorption is None else absorption.rank - max(absorption.absorber.sizes)


def dfb_label(name: str) -> str:
    """A coefficient's column in `influence_measures`."""
    return f"dfb.{name.replace('(Intercept)', '1_')}"


def _kept_names(fit: Fit) -> list[str]:
    return [fit.design.names[j] for j in fit.translation.kept]


def _series(fit: Fit, measure: str) -> "pd.Series[float]":
    influence = Influence(fit)
    return influence.places.series(getattr(influence, measure))


@quiet
def hatvalues(fit: Fit) -> "pd.Series[float]":
    """The leverage of each row: the diagonal of the hat matrix.

    Examples
    --------
    >>> float(lf.lm("y ~ x", df).hatvalues().sum().round(9))
    2.0
    """
    places, leverage = _leverages(fit)
    if leverage.max() > NEAR_ONE:
        return _series(fit, "leverage")
    return places.weighted_only().series(leverage if places.weights is None else leverage[places.weights > 0])


def _leverages(fit: Fit) -> tuple[Places, Array]:
    solution = fit.solution
    if not is_small(fit.rows) or solution.has_block or fit.design.absorption is not None:
        variances = MeanVariances(fit)
        places, (leverage,) = each_row(fit, lambda part: [variances.leverages(part)], 1)
        return places, leverage

    def written_out(rows: CodedRows) -> tuple[Places, Array]:
        """Few rows are quicker with every column written out than with the shortcuts for factors."""
        parts = [row_squares(block.dense[: solution.width].T @ solution.root) for block in rows.blocks(expand=True)]
        return own_places(fit, rows), joined(parts)

    return fit.rows.gather(written_out)[0]


@quiet
def rstandard(fit: Fit) -> "pd.Series[float]":
    """Each residual over its standard error.

    Examples
    --------
    >>> float(lf.lm("y ~ x", df).rstandard()[0].round(3))
    0.368
    """
    return _series(fit, "standardized")


@quiet
def rstudent(fit: Fit) -> "pd.Series[float]":
    """Each residual over its standard error, with σ estimated without that row.

    Examples
    --------
    >>> float(lf.lm("y ~ x", df).rstudent()[0].round(3))
    0.347
    """
    return _series(fit, "studentized")


@quiet
def cooks_distance(fit: Fit) -> "pd.Series[float]":
    """How far all fitted values move when one row is left out.

    Examples
    --------
    >>> int(lf.lm("y ~ x", df).cooks_distance().idxmax())
    8
    """
    return _series(fit, "cooks")


@quiet
def press(fit: Fit) -> float:
    """The sum of squared errors in predicting each row from all the others, weighted if the fit is.

    It is NaN if a row has leverage 1, since the others cannot predict that one.
    """
    influence = Influence(fit)
    errors = influence.residuals / influence.rest
    return float(errors @ errors)


@quiet
def dffits(fit: Fit) -> "pd.Series[float]":
    """How far a row's own fitted value moves when it is left out, in standard errors.

    Examples
    --------
    >>> float(lf.lm("y ~ x", df).dffits()[0].round(3))
    0.252
    """
    return _series(fit, "dffits")


@quiet
def covratio(fit: Fit) -> "pd.Series[float]":
    """The factor by which the determinant of the coefficients' covariance changes when a row is left out.

    Examples
    --------
    >>> float(lf.lm("y ~ x", df).covratio()[0].round(2))
    1.93
    """
    return _series(fit, "covratio")


@quiet
def dfbeta(fit: Fit) -> pd.DataFrame:
    """Each coefficient that is not aliased, less its value without a row.

    Examples
    --------
    >>> lf.lm("y ~ x", df).dfbeta().shape
    (10, 2)
    """
    influence = Influence(fit, changes=True)
    return influence.places.frame(influence.changes(scaled=False), _kept_names(fit))


@quiet
def dfbetas(fit: Fit) -> pd.DataFrame:
    """`dfbeta`, in standard errors.

    Examples
    --------
    >>> lf.lm("y ~ x", df).dfbetas().columns.tolist()
    ['(Intercept)', 'x']
    """
    influence = Influence(fit, changes=True)
    return influence.places.frame(influence.changes(scaled=True), _kept_names(fit))


@quiet
def influence_measures(fit: Fit) -> Table:
    """`dfbetas`, `dffits`, `covratio`, Cook's distance and leverage together. `inf` marks rows past R's cut-offs.

    Examples
    --------
    >>> lf.lm("y ~ x", df).influence_measures().columns.tolist()
    ['dfb.1_', 'dfb.x', 'dffit', 'cov.r', 'cook.d', 'hat', 'inf']
    """
    influence, k, df = Influence(fit, changes=True), fit.rank, np.float64(fit.df_residual)
    changes, own, ratio, cooks = influence.changes(scaled=True), influence.dffits, influence.covratio, influence.cooks
    marked = (np.abs(changes) > 1).any(axis=0) | (np.abs(own) > 3 * np.sqrt(k / df)) | (np.abs(1 - ratio) > 3 * k / df)
    marked |= (cooks > scipy.special.fdtri(k, df, 0.5)) | (influence.leverage > 3 * k / fit.nobs)
    names = list(map(dfb_label, _kept_names(fit)))
    values = np.vstack([changes, own, ratio, cooks, influence.leverage])
    table = influence.places.table(values, [*names, "dffit", "cov.r", "cook.d", "hat"], Style("measures"))
    table["inf"] = influence.places.spread(marked) == 1
    return table
