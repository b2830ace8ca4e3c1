"""The functions that users call."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from linfit._analysis.anova.multivariate import Test
from linfit._data.chunk import Source
from linfit._data.contrasts import Contrast, Contrasts
from linfit._data.sources import open_source
from linfit._data.sources.matrix import matrix_frame
from linfit._data.untidy import check_named
from linfit._display.table import Table
from linfit._errors import FormulaError, LinfitError, check_between, check_choice
from linfit._fit import record_of
from linfit._fitting.fit import fit_model
from linfit._fitting.prepare import prepare
from linfit._formula.formula import Formula, check_text, read_formula
from linfit._formula.tree import quoted
from linfit._inference.nesting import spans_same
from linfit._inference.residuals import matrix_of
from linfit._linalg.arrays import quiet
from linfit._model import LinearModel
from linfit._multivariate import MultivariateModel, wrapped
from linfit._variables.spec import NaAction, Spec, row_argument, subset_of


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Contrasts = None,
    singular_ok: bool = True,
    tol: float = 1e-7,
    env: Mapping[str, Any] | None = None,
) -> LinearModel | Any:
    """Fit a linear model, as R's `lm` does.

    Parameters
    ----------
    formula : str
        Such as "y ~ x1 + x2 + C(group)".
    data : DataFrame, dict, Table, Dataset or path
        A pandas, polars or Dask frame; a dict of columns; a pyarrow Table or Dataset; or a Parquet file or folder.
    weights, subset, offset : str, array or Series, optional
        A column's name or an expression, an array (by position) or a Series (by index). A row's variance is
        σ² / weight. `subset` is True for the rows to use, or lists their positions.
    na_action : {"omit", "exclude", "fail"}
        Drop incomplete rows; drop them, but show them as NaN in results by row; or refuse them.
    contrasts : str or dict, optional
        "treatment", "sum", "helmert", "poly", "sas" or "indicator"; or a dict of those, or of matrices, by factor.
    singular_ok : bool
        If False, an aliased column is an error.
    tol : float
        A column is aliased when its residual on the earlier ones is at most `tol` times its length.
    env : dict, optional
        Constants and functions that the formula may name.

    Returns
    -------
    LinearModel
        Or a MultivariateModel, if the response is `cbind(...)`.

    Examples
    --------
    >>> lf.lm("y ~ x + I(2 * x) + h", df).coef.round(3).to_dict()
    {'(Intercept)': 0.849, 'x': 1.447, 'I(2 * x)': nan, 'hv': 0.818}
    """
    check_text(formula)
    source = open_source(data)
    check_choice("na_action", na_action, get_args(NaAction))
    check_choice("singular_ok", singular_ok, (True, False))
    if not isinstance(tol, Real) or tol != 0:
        check_between("tol", tol)
    spec = Spec(
        _formula(formula, source),
        _environment(env),
        _contrasts(contrasts),
        None if weights is None else row_argument(weights, "weights", source),
        None if offset is None else row_argument(offset, "offset", source),
        None if subset is None else subset_of(subset, source),
        na_action,
    )
    if spec.formula.response is None:
        raise FormulaError(f"the formula needs a response on the left of a '~', as in 'y {spec.formula.text[:60]}'")
    return wrapped(fit_model(spec, source, tol, singular_ok))


def _formula(text: str, source: Source) -> Formula:
    formula = read_formula(text, lambda: source.header.names)
    # The variables that `.` brought in have no place in the text.
    check_named([name for node in formula.variables if node.source != text for name in node.names])
    return formula


def _environment(env: Any) -> dict[str, Any]:
    if env is not None and not isinstance(env, Mapping):
        raise LinfitError(f"env must be a dict of constants and functions, not {type(env).__name__}")
    # Later changes to a list or an array must not reach the fit.
    return {name: deepcopy(value) if pd.api.types.is_list_like(value) else value for name, value in (env or {}).items()}


def _contrasts(given: Contrasts) -> Contrast | dict[str, Contrast] | None:
    if isinstance(given, Mapping):
        return {str(name): Contrast.of(contrast) for name, contrast in given.items()}
    if given is not None and not isinstance(given, str):
        raise LinfitError("contrasts must be a name such as 'sum', or a dict from factors to names or matrices")
    return None if given is None else Contrast.of(given)


def lm_fit(X: Any, y: Any, *, weights: Any = None) -> LinearModel | Any:
    """Fit a matrix of columns, each one a term. No intercept is added.

    Parameters
    ----------
    X : array or DataFrame
        An array's columns are named x1, x2, ...
    y : array, Series or DataFrame
        Several columns give a MultivariateModel.
    weights : array or Series, optional

    Examples
    --------
    >>> lf.lm_fit([[1, 1], [1, 2], [1, 3]], [2, 4, 7]).coef.round(3).to_dict()
    {'x1': -0.667, 'x2': 2.5}
    """
    data, columns, names = matrix_frame(X, y)
    left = quoted(names[0]) if len(names) == 1 else f"cbind({', '.join(map(quoted, names))})"
    source = open_source(data)
    formula = read_formula(f"{left} ~ {' + '.join(['0', *map(quoted, columns)])}")
    spec = Spec(
        formula, {}, weights=None if weights is None else row_argument(weights, "weights", source), from_matrix=True
    )
    return wrapped(fit_model(spec, source, tol=1e-7, singular_ok=True))


@quiet
def model_matrix(
    formula: str, data: Any, *, contrasts: Contrasts = None, env: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """The model matrix of a formula, for the complete rows. The left side may be omitted.

    Examples
    --------
    >>> lf.model_matrix("~ g", df, contrasts="sum").iloc[[0, 9]]
       (Intercept)   g1   g2
    0          1.0  1.0  0.0
    9          1.0 -1.0 -1.0
    """
    check_text(formula)
    source = open_source(data)
    given = _formula(formula, source)
    spec = Spec(
        replace(given, response=None),
        _environment(env),
        _contrasts(contrasts),
        required=(given.response,) if given.response else (),
    )
    return matrix_of(prepare(spec, source).rows)


def anova(fit: Any, *bigger: Any, type: Literal[1, 2, 3] = 1, test: Test | None = None) -> Table:
    """`fit.anova(*bigger)`: the table of one fit, or the comparison of nested ones. `test` is for several responses.

    Examples
    --------
    >>> lf.anova(lf.lm("y ~ x", df), lf.lm("y ~ x + z", df))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: y ~ x
    Model 2: y ~ x + z
      Res.Df     RSS Df Sum of Sq      F   Pr(>F)
    1      8 17.2242
    2      7  4.6744  1     12.55 18.793 0.003416 **
    ...
    """
    if isinstance(fit, MultivariateModel):
        check_choice("type, for several responses,", type, (1,))
        return fit.anova(*bigger, test=test or "Pillai")
    record_of(fit)
    check_choice("test, for one response,", test, (None,))
    return LinearModel.anova(fit, *bigger, type=type)


def summary(fit: Any) -> Any:
    """`fit.summary()`.

    Examples
    --------
    >>> round(lf.summary(lf.lm("y ~ x", df)).r_squared, 4)
    0.9148
    """
    if not isinstance(fit, MultivariateModel):
        record_of(fit)
    return fit.summary()


@quiet
def equivalent(a: Any, b: Any) -> bool:
    """Whether two fits or model matrices span the same space on the same rows, and so are one model.

    Examples
    --------
    >>> lf.equivalent(lf.lm("y ~ g", df), lf.lm("y ~ 0 + g", df))
    True
    """

    def fit_of(given: Any) -> Any:
        if isinstance(given, np.ndarray | pd.DataFrame):
            return record_of(lm_fit(given, np.zeros(len(given))))
        given = given[given.responses[0]] if isinstance(given, MultivariateModel) else given
        return record_of(given)

    return spans_same(fit_of(a), fit_of(b))
