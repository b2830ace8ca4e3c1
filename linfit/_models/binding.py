"""Analyses, which are functions of a fit's record, as the typed methods and properties of what users hold."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, NoReturn, overload

from linfit._errors import close_name
from linfit._fit import Fit, Model


def method[**P, T](function: Callable[Concatenate[Fit, P], T]) -> Callable[Concatenate[Model, P], T]:
    @wraps(function)
    def bound(self: Model, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(self._fit, *args, **kwargs)

    return bound


class value[T]:
    """A read-only property. Unlike `property(function)`, it keeps the function's type."""

    def __init__(self, function: Callable[[Fit], T], doc: str | None = None) -> None:
        self.function, self.__doc__ = function, doc or function.__doc__

    @overload
    def __get__(self, instance: None, owner: Any = None) -> value[T]: ...

    @overload
    def __get__(self, instance: Model, owner: Any = None) -> T: ...

    def __get__(self, instance: Model | None, owner: Any = None) -> Any:
        return self if instance is None else self.function(instance._fit)


# What statsmodels, scikit-learn, pyfixest and R call things.
_OUR_NAMES = {
    "coef": "params coefficients coef_ intercept_ coeftable",
    "se": "bse std_errors stderr",
    "residuals": "resid",
    "fitted": "fittedvalues fitted_values",
    "t_values": "tvalues tstat",
    "p_values": "pvalues pvalue",
    "r_squared": "rsquared r2 score",
    "adj_r_squared": "rsquared_adj",
    "confint()": "conf_int",
    "vcov": "cov_params",
    "df_residual": "df_resid",
    "rss": "ssr deviance",
    "sigma": "scale mse_resid",
    "loglik": "llf logLik",
    "aic": "AIC",
    "bic": "BIC",
    "absorbed": "fixef",
    "summary()": "fvalue f_pvalue summary2",
    "robust()": "get_robustcov_results HC0_se HC1_se HC2_se HC3_se",
    "predict(interval=...)": "get_prediction",
    "influence_measures()": "get_influence",
    "estimate()": "t_test",
    "linear_hypothesis()": "f_test wald_test linearHypothesis",
    "anova()": "compare_f_test Anova",
    "model_matrix()": "model exog",
}


def no_attribute(model: object, name: str, single: type = object, one: str = "") -> NoReturn:
    """If `model` holds several fits, `single` is their class, and `one` the text that picks one."""
    hint = next((f" linfit has it in {ours}." for ours, others in _OUR_NAMES.items() if name in others.split()), "")
    if name == "fit":
        hint = " lf.lm has fitted the model already."
    elif name[0] != "_" and hasattr(single, name):
        hint = f" Each of its fits has: {one}.{name}"
    elif not hint and (close := close_name(name, (own for own in dir(type(model)) if own[0] != "_"))):
        hint = f" The nearest is {close!r}."
    raise AttributeError(f"{type(model).__name__} has no attribute {name!r}.{hint}")
