"""Several fits in one table."""

import math
from collections.abc import Sequence

from linfit._display import numbers
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_count
from linfit._fit import Model, record_of
from linfit._inference import goodness
from linfit._inference.coefficients import coef_values, df_values, se_values
from linfit._inference.estimates import t_test
from linfit._linalg.arrays import quiet

_LEGEND = "Standard errors are in brackets. *** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1. NA is aliased."


@quiet
def side_by_side(*fits: Model, names: Sequence[str] | None = None, digits: int = 4) -> Table:
    """A table of text with a column for each fit: coefficients with standard errors and stars, then the fit's measures.

    Parameters
    ----------
    *fits : LinearModel
    names : list of str, optional
        The columns' labels; by default (1), (2), ...
    digits : int
        Significant digits.

    Examples
    --------
    >>> lf.side_by_side(lf.lm("y ~ x", df), lf.lm("y ~ x + z", df), digits=3).loc["x"].tolist()
    ['1.5 (0.162)***', '1.42 (0.0915)***']
    """
    check_count("digits", digits)
    labels = [f"({i + 1})" for i in range(len(fits))] if names is None else list(map(str, names))
    if not fits or len(labels) != len(fits):
        raise LinfitError("side_by_side needs at least one fit, and one name for each")

    def text(value: float) -> str:
        return numbers.common([value], digits)[0]

    coefficients, measures, notes = [], [], [_LEGEND]
    records = list(map(record_of, fits))
    for name, fit in zip(labels, records, strict=True):
        values, errors = coef_values(fit), se_values(fit)
        cells = [
            "NA" if math.isnan(value) else f"{text(value)} ({text(error)}){numbers.stars(p)}"
            for value, error, p in zip(values, errors, t_test(values, errors, df_values(fit))[1], strict=True)
        ]
        coefficients.append(dict(zip(fit.design.names, cells, strict=True)))
        sizes = goodness.r_squared(fit), goodness.adj_r_squared(fit), fit.sigma, goodness.aic(fit)
        measures.append([fit.response_text, str(fit.nobs), *map(text, sizes)])
        notes += [f"{name}: {note}" for note in fit.covariance.notes()]
    rows = list(dict.fromkeys(name for own in coefficients for name in own))
    data = [*([own.get(row, "") for own in coefficients] for row in rows), *map(list, zip(*measures, strict=True))]
    index = [*rows, "Response", "Observations", "R-squared", "Adj. R-squared", "Residual SE", "AIC"]
    if len({(fit.response_text, fit.nobs) for fit in records}) > 1:  # AIC compares only fits to the same values.
        del data[-1], index[-1]
    return Table.of(data, index, Style(notes=tuple(notes)), labels)
