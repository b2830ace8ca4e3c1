"""Tests of the model's assumptions, on the weighted residuals."""

from dataclasses import replace

import numpy as np
import scipy

from linfit._analysis.diagnostics.durbin_watson import durbin_watson, summarizer
from linfit._analysis.diagnostics.influence import Influence
from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._fitting.reduce import by_best_route
from linfit._inference.goodness import is_perfect
from linfit._inference.row_values import each_block
from linfit._linalg.arrays import quiet
from linfit._linalg.solve import solve

_FEWEST, _MOST = 3, 5000


def _breusch_pagan(fit: Fit) -> tuple[float, float, float]:
    """Koenker's form: n·R² of the squared residuals on the model's columns and a constant, without weights."""
    design = replace(fit.design, response_shift=(0.0, 0.0))

    def view(rows: CodedRows) -> CodedRows:
        frame, responses = rows.frame, np.ones((2, rows.frame.size))
        squares = each_block(fit, rows, lambda part: [part.weighted(part.residuals / fit.sigma) ** 2], 1)[0]
        responses[1, slice(None) if frame.keep is None else frame.keep] = squares - fit.df_residual / fit.nobs
        used = None if frame.weights is None else (frame.weights > 0).astype(float)
        return CodedRows(design, replace(frame, response=Numbers(responses, names=("", "")), offset=None, weights=used))

    reduced = by_best_route(fit.rows, view)
    thresholds = 1e-10 * reduced.norms[:-1]
    thresholds[fit.solution.aliased] = np.inf
    solution = solve(reduced, thresholds)
    explained = float((solution.effects**2).sum())
    statistic, df = fit.nobs * explained / (explained + solution.rss[0]), solution.rank - 1
    return (statistic, df, scipy.special.chdtrc(df, statistic)) if df else (np.nan, 0, np.nan)


@quiet
def diagnostics(fit: Fit) -> Table:
    """Tests for unequal variance, positive autocorrelation, non-normality and one outlier.

    Examples
    --------
    >>> lf.lm("y ~ x", df).diagnostics().index.tolist()
    ['Breusch-Pagan', 'Durbin-Watson', 'Shapiro-Wilk', 'Bonferroni outlier']
    """
    if not fit.rss or is_perfect(fit):
        raise LinfitError("the fit is perfect, so there are no residuals to test")
    influence = Influence(fit, gather=summarizer(fit))
    watson, watson_p = durbin_watson(fit, influence.residuals, influence.gathered)
    notes, shapiro, shapiro_p = [], np.nan, np.nan
    if _FEWEST <= fit.nobs <= _MOST and np.ptp(influence.residuals):
        shapiro, shapiro_p = scipy.stats.shapiro(influence.residuals / fit.sigma)
    else:
        notes.append(f"The Shapiro-Wilk test is defined for {_FEWEST} to {_MOST:,} rows. See the Q-Q plot.")
    known = ~np.isnan(influence.studentized)
    row = int(np.where(known, np.abs(influence.studentized), -1).argmax())
    extreme, df = influence.studentized[row], fit.df_residual - 1
    outlier_p = np.minimum(2 * known.sum() * scipy.special.stdtr(df, -abs(extreme)), 1)
    if known.any():
        label = influence.places.labels[[row]].tolist()[0]
        notes.append(f"The largest studentized residual is in row {label!r}.")
    rows = {
        "Breusch-Pagan": _breusch_pagan(fit),
        "Durbin-Watson": (watson, np.nan, watson_p),
        "Shapiro-Wilk": (shapiro, np.nan, shapiro_p),
        "Bonferroni outlier": (extreme, df, outlier_p),
    }
    return Table.of(
        np.array(list(rows.values())), list(rows), Style(notes=tuple(notes)), ["statistic", "df", "p.value"]
    )
