"""How much each row matters. As in R, rows of weight zero are left out."""

import numpy as np
import pandas as pd
import scipy

from linfit._caching import cached_property
from linfit._design.coded_rows import CodedRows, Span
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._inference.leverage import leverages
from linfit._inference.row_values import each_row, places, residual_weights, whitening
from linfit._linalg.arrays import Array, quiet, row_norms
from linfit._linalg.block import Block


class Influence:
    """What one pass gives, for each row of positive weight. `changes` also asks for the change in each coefficient."""

    def __init__(self, fit: Fit, changes: bool = False) -> None:
        weights, whiten, leverage = residual_weights(fit), whitening(fit), leverages(fit)
        count = fit.rank if changes else 0

        def compute(rows: CodedRows, span: Span, block: Block) -> list[Array]:
            directions = list(fit.translation.whitened @ block.times(whiten).T) if changes else []
            return [block.times(weights)[:, 0], leverage(block), *directions]

        found = each_row(fit, compute, 2 + count, weighted=True, room=count)
        every = places(fit)
        self.fit, self.places = fit, every.weighted_only()
        if self.places is not every and every.weights is not None:
            found = found[:, every.weights > 0]
        self.residuals, self.leverage, self._directions = found[0], found[1], found[2:]

    @cached_property
    def rest(self) -> Array:
        # A row with leverage 1 has its own parameter, so leaving it out is undefined, not infinite.
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    @cached_property
    def sigmas(self) -> Array:
        """σ without each row."""
        df = self.fit.df_residual - 1
        squares = self.fit.rss - np.where(self.leverage < 1, self.residuals**2 / self.rest, 0)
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
            changes /= row_norms(self.fit.translation.whitened)[:, None]
        return np.asarray(changes)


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
    return _series(fit, "leverage")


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
    names = [f"dfb.{name.replace('(Intercept)', '1_')}" for name in _kept_names(fit)] + [
        "dffit",
        "cov.r",
        "cook.d",
        "hat",
    ]
    table = influence.places.table(np.vstack([changes, own, ratio, cooks, influence.leverage]), names, Style("rows"))
    table["inf"] = influence.places.spread(marked) == 1
    return table
