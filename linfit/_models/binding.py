"""How an analysis becomes a typed method or property of every kind of fit.

It is a function of one fit's record, and a second of a stack's. Each class says which of the two it holds.
"""

from collections.abc import Callable
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, overload

from linfit._errors import NoSuchResult, close_name
from linfit._fit import Fit
from linfit._stacks.stack import Stack


class Bound:
    """What users hold. A name that it lacks gets a hint."""

    def _record(self, name: str) -> Any:
        """What the analysis `name` is a function of. It refuses one that has no meaning for this fit."""
        raise NotImplementedError

    if not TYPE_CHECKING:  # A type checker must go on refusing other names.

        def __getattr__(self, name: str) -> Any:
            # Python also comes here when a property raises NoSuchResult, which then has the better message.
            return object.__getattribute__(self, name) if hasattr(type(self), name) else no_attribute(self, name)


class Many(Bound):
    """What holds a stack."""


class _Analysis:
    def __init__(self, one: Callable[..., Any], many: Callable[..., Any] | None, doc: str | None = None) -> None:
        self.__doc__, self.one, self.many = doc or one.__doc__, one, many

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def _chosen(self, instance: Bound) -> tuple[Callable[..., Any], Any]:
        record = instance._record(self.name)
        if not isinstance(record, Stack):
            return self.one, record
        if self.many is None:
            raise NoSuchResult(f"{self.name} is for one fit. Choose a {record.noun} first: fits[key].{self.name}")
        return self.many, record


class method[**P, T, **Q, S](_Analysis):
    def __init__(self, one: Callable[Concatenate[Fit, P], T], many: Callable[Concatenate[Stack, Q], S]) -> None:
        super().__init__(one, _described_as(one, many))

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    @overload
    def __get__(self, instance: Many, owner: type) -> Callable[Q, S]: ...
    @overload
    def __get__(self, instance: Bound, owner: type) -> Callable[P, T]: ...
    def __get__(self, instance: Bound | None, owner: type) -> Any:
        if instance is None:
            return self.many if issubclass(owner, Many) else self.one
        return MethodType(*self._chosen(instance))


class for_one[**P, T](_Analysis):
    """A method that a stack refuses."""

    def __init__(self, one: Callable[Concatenate[Fit, P], T]) -> None:
        super().__init__(one, None)

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    @overload
    def __get__(self, instance: Bound, owner: type) -> Callable[P, T]: ...
    def __get__(self, instance: Bound | None, owner: type) -> Any:
        return self.one if instance is None else MethodType(*self._chosen(instance))


class value[T, S](_Analysis):
    """A read-only property."""

    def __init__(self, one: Callable[[Fit], T], many: Callable[[Stack], S] | None, doc: str | None = None) -> None:
        super().__init__(one, many, doc)

    @overload
    def __get__(self, instance: None, owner: type) -> value[T, S]: ...
    @overload
    def __get__(self, instance: Many, owner: type) -> S: ...
    @overload
    def __get__(self, instance: Bound, owner: type) -> T: ...
    def __get__(self, instance: Bound | None, owner: type) -> Any:
        if instance is None:
            return self
        function, record = self._chosen(instance)
        return function(record)


def _described_as[**Q, S](one: Callable[..., Any], many: Callable[Q, S]) -> Callable[Q, S]:
    """With its own parameters, and the other's name and manual."""

    @wraps(many)
    def described(*args: Q.args, **kwargs: Q.kwargs) -> S:
        return many(*args, **kwargs)

    described.__name__, described.__doc__ = one.__name__, one.__doc__
    return described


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


def no_attribute(model: object, name: str) -> NoReturn:
    hint = next((f" linfit has it in {ours}." for ours, others in _OUR_NAMES.items() if name in others.split()), "")
    if name == "fit":
        hint = " lf.lm has fitted the model already."
    elif not hint and (close := close_name(name, (own for own in dir(type(model)) if own[0] != "_"))):
        hint = f" The nearest is {close!r}."
    raise AttributeError(f"{type(model).__name__} has no attribute {name!r}.{hint}")
