"""Analyses, which are functions of a fit's record, as the typed methods and properties of what users hold."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from linfit._fit import Fit, Model

_P = ParamSpec("_P")
_T = TypeVar("_T")


def method(function: Callable[Concatenate[Fit, _P], _T]) -> Callable[Concatenate[Model, _P], _T]:
    @wraps(function)
    def bound(self: Model, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return function(self._fit, *args, **kwargs)

    return bound


class value(Generic[_T]):
    """A read-only property. Unlike `property(function)`, it keeps the function's type."""

    def __init__(self, function: Callable[[Fit], _T], doc: str | None = None) -> None:
        self.function, self.__doc__ = function, doc or function.__doc__

    @overload
    def __get__(self, instance: None, owner: Any = None) -> "value[_T]": ...

    @overload
    def __get__(self, instance: Model, owner: Any = None) -> _T: ...

    def __get__(self, instance: Model | None, owner: Any = None) -> Any:
        return self if instance is None else self.function(instance._fit)
