"""The functions that users call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, get_args, overload

import numpy as np
import pandas as pd

from linfit._analysis.anova.multivariate import Test
from linfit._analysis.anova.types import AnovaType
from linfit._analysis.strata.combined import Combined
from linfit._data.contrasts import Contrasts
from linfit._data.sources.matrix import first_constant, matrix_source
from linfit._display.table import Table
from linfit._errors import FormulaError, check_between, check_choice
from linfit._fit import record_of
from linfit._fitting.aliasing import TOL
from linfit._fitting.arguments import checked_env, contrasts_of, formula_of, group_variables, source_of, with_arguments
from linfit._fitting.fit import fit_model
from linfit._fitting.prepare import prepare
from linfit._formula.formula import check_text, matrix_formula
from linfit._inference.nesting import spans_same
from linfit._inference.residuals import matrix_of
from linfit._linalg.arrays import Array, quiet
from linfit._models.aov import AovModel
from linfit._models.binding import Bound
from linfit._models.linear import LinearModel
from linfit._models.stacks import GroupedModel, MultivariateModel, wrapped
from linfit._stacks.group_fitting import fit_groups
from linfit._storage.files import read
from linfit._variables.spec import NaAction, Spec, row_argument

type Grouped = str | pd.Series[Any] | Array | Sequence[str | pd.Series[Any] | Array]


@overload
def lm(
    formula: str,
    data: Any = ...,
    *,
    weights: Any = ...,
    subset: Any = ...,
    offset: Any = ...,
    na_action: NaAction = ...,
    contrasts: Contrasts = ...,
    singular_ok: bool = ...,
    tol: float = ...,
    env: Mapping[str, Any] | None = ...,
    by: None = ...,
) -> LinearModel: ...


@overload
def lm(
    formula: str,
    data: Any = ...,
    *,
    weights: Any = ...,
    subset: Any = ...,
    offset: Any = ...,
    na_action: NaAction = ...,
    contrasts: Contrasts = ...,
    singular_ok: bool = ...,
    tol: float = ...,
    env: Mapping[str, Any] | None = ...,
    by: Grouped,
) -> GroupedModel: ...


def lm(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Contrasts = None,
    singular_ok: bool = True,
    tol: float = TOL,
    env: Mapping[str, Any] | None = None,
    by: Grouped | None = None,
) -> Any:
    """Fit a linear model, as R's `lm` does.

    Parameters
    ----------
    formula : str
        Such as "y ~ x1 + x2 + C(group)". Factors after a `|` are absorbed, as in "y ~ x | unit + period".
    data : DataFrame, dict, Table, Dataset or path, optional
        A pandas, polars or Dask frame; a dict of columns; a pyarrow Table or Dataset, or any Arrow stream; or Parquet
        files, as a path, a pattern or a list. It may be left out if `env` has all the variables.
    weights, subset, offset : str, array or Series, optional
        A column's name or an expression, an array (by position) or a Series (by index). A row's variance is
        σ² / weight. `subset` is True for the rows to use, or lists their positions.
    na_action : {"omit", "exclude", "fail", "each"}
        Drop incomplete rows; drop them, but show them as NaN in results by row; refuse them; or, with several
        responses, fit each on its own complete rows.
    contrasts : str or dict, optional
        "treatment", "sum", "helmert", "poly", "sas", "diff" or "indicator"; or a dict of those, or of matrices, by
        factor.
    singular_ok : bool
        If False, an aliased column is an error.
    tol : float
        A column is aliased when its residual on the earlier ones is at most `tol` times its length.
    env : dict, optional
        Constants, functions, variables (a Series, an array or a matrix) and fits that the formula may name.
    by : str, Series, array or a list of them, optional
        Columns, expressions or values whose groups each get a fit of their own.

    Returns
    -------
    LinearModel
        Or a MultivariateModel, if the response is `cbind(...)` or a matrix; or, with `by`, a GroupedModel.
        A type checker cannot read the formula, so cast a fit of several responses.

    Examples
    --------
    >>> lf.lm("y ~ x + I(2 * x) + h", df).coef.round(3).to_dict()
    {'(Intercept)': 0.849, 'x': 1.447, 'I(2 * x)': nan, 'hv': 0.818}
    """
    check_text(formula)
    source = source_of(data, formula, env)
    check_choice("na_action", na_action, get_args(NaAction))
    check_choice("singular_ok", singular_ok, (True, False))
    if not isinstance(tol, Real) or tol != 0:
        check_between("tol", tol)
    groups, source = ((), source) if by is None else group_variables(by, source)
    spec = Spec(formula_of(formula, source, groups), {}, contrasts_of(contrasts), na_action=na_action, required=groups)
    if spec.formula.response is None:
        raise FormulaError(f"the formula needs a response on the left of a '~', as in 'y {spec.formula.text[:60]}'")
    spec, source = with_arguments(spec, source, env, weights=weights, offset=offset, subset=subset)
    if groups:
        check_choice("singular_ok, with by=,", singular_ok, (True,))
        return GroupedModel(fit_groups(spec, source, groups, tol))
    return wrapped(fit_model(spec, source, tol, singular_ok))


def lm_fit(X: Any, y: Any, *, weights: Any = None) -> LinearModel | Any:
    """Fit a matrix of columns, each one a term. No intercept is added, but a constant column is one.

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
    source, columns, names, constant = matrix_source(X, y)
    by_row = None if weights is None else row_argument(weights, "weights", source)
    spec = Spec(matrix_formula(tuple(names), tuple(columns)), {}, weights=by_row, constant=constant, from_matrix=True)
    fit, chunk = fit_model(spec, source, tol=TOL, singular_ok=True), source.first([])
    if fit.rows.held is not None and fit.nobs < chunk.size:  # Only the rows that are used say which is constant.
        used = fit.rows.held.frame.used
        if (found := first_constant(np.array([chunk.series(name).to_numpy()[used] for name in columns]))) != constant:
            fit = fit_model(replace(spec, constant=found), source, tol=TOL, singular_ok=True)
    return wrapped(fit)


@quiet
def model_matrix(
    formula: str, data: Any = None, *, contrasts: Contrasts = None, env: Mapping[str, Any] | None = None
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
    source = source_of(data, formula, env)
    given = formula_of(formula, source)
    spec = Spec(
        given.without_response, {}, contrasts_of(contrasts), required=(given.response,) if given.response else ()
    )
    spec, source = with_arguments(spec, source, env)
    return matrix_of(prepare(spec, source).rows)


def anova(fit: Any, *bigger: Any, type: AnovaType = 1, test: Test | Literal["F"] | None = None) -> Table:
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
    _check_model(fit)
    if isinstance(fit, MultivariateModel):
        return fit.anova(*bigger, test=test, type=type)
    check_choice("test, for one response,", test, (None,))
    table: Table = fit.anova(*bigger, type=type)
    return table


def _check_model(fit: Any) -> None:
    if not isinstance(fit, Bound):
        record_of(fit)


def summary(fit: Any) -> Any:
    """`fit.summary()`.

    Examples
    --------
    >>> round(lf.summary(lf.lm("y ~ x", df)).r_squared, 4)
    0.9148
    """
    _check_model(fit)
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


def load(path: Any, env: Mapping[str, Any] | None = None) -> LinearModel | Any:
    """Open a fit that `save` wrote. It runs no code from the file.

    The fit predicts, and gives its summary, tables, hypotheses and means. What needs its rows says so.

    Parameters
    ----------
    path : str or Path
    env : dict, optional
        The functions that the formula needs. Its constants are in the file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "line.linfit"
    >>> lf.lm("y ~ x", df).save(path)
    >>> lf.load(path).formula
    'y ~ x'
    """
    found = read(path, checked_env(env))
    return AovModel(found) if isinstance(found, Combined) else wrapped(found)
