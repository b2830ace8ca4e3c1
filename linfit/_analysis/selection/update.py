"""Fitting a model again, with changes."""

from dataclasses import replace
from typing import Any

from linfit._data.chunk import Source
from linfit._data.sources import open_source
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._fitting.arguments import checked_env, contrasts_of, with_arguments
from linfit._fitting.fit import fit_model
from linfit._fitting.members import taught_by, within_group
from linfit._fitting.refit import changed_formula, siblings_in, source_for, spec_for, with_new_column
from linfit._formula.tree import Node
from linfit._inference.covariances.robust import request_for_refit, with_sandwich
from linfit._inference.covariances.sandwich import Sandwich
from linfit._variables.spec import Spec


def update(
    fit: Fit,
    formula: str | None = None,
    *,
    data: Any = ...,
    weights: Any = ...,
    subset: Any = ...,
    offset: Any = ...,
    contrasts: Any = ...,
    env: Any = ...,
) -> Fit:
    """Fit again with some arguments changed. Those left out stay as they are, and None removes one.

    Parameters
    ----------
    formula : str, optional
        `.` stands for that side of the old one. Absorbed factors stay, unless it has a `|`: `| 0` removes them.
    data, weights, subset, offset, contrasts
        As for `lm`. With other data, values that were given for the old rows must be given again.
        One group's fit takes its own rows from other data, and `subset` chooses among those.
    env : dict
        Names to add or replace.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).update(". ~ . - z + g").formula
    'y ~ x + g'
    >>> lf.lm("y ~ x", df).update(subset="z > 1").nobs
    8
    """
    changes = {"data": data, "weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts, "env": env}
    new = fit_model(*changed_arguments(fit, formula, **changes), fit.tol, fit.singular_ok)
    if len(new.design.responses) > 1:
        raise LinfitError("update cannot turn a fit of one response into one of several. Call lf.lm.")
    if not isinstance(fit.own_covariance, Sandwich) or fit.own_covariance.request is None:
        return new
    return with_sandwich(new, request_for_refit(fit.own_covariance.request, same_rows=data is ...))


def changed_arguments(
    fit: Fit, formula: str | None, data: Any = ..., contrasts: Any = ..., env: Any = ..., **given: Any
) -> tuple[Spec, Source]:
    """`given` holds weights, subset and offset."""
    unchanged = formula is None and fit.formula == fit.design.formula.text
    spec = spec_for(
        fit, fit.design.formula if unchanged else changed_formula(fit, ". ~ ." if formula is None else formula)
    )
    by_row = {name: value for name, value in given.items() if value is not ...}
    stale = [
        name
        for name in ("weights", "subset", "offset")
        if name not in by_row and not isinstance(getattr(spec, name), Node | None)
    ]
    if data is not ... and stale:
        raise LinfitError(f"{stale[0]} was given as values for the old rows. Give it again, or pass {stale[0]}=None.")
    if data is not ... or env is not ...:
        spec = replace(spec, shared_by_groups={})
    if contrasts is not ...:
        spec = replace(spec, contrasts=contrasts_of(contrasts), unused_contrasts_ok=False)
    source, env = source_for(fit) if data is ... else open_source(data), checked_env(None if env is ... else env)
    spec, source = with_arguments(spec, with_new_column(spec, source, env), env, **by_row)
    if data is not ...:
        spec = replace(spec, siblings=siblings_in(spec, fit.rows.source.header, source.header))
    if data is not ... and spec.group is not None:
        spec, source = within_group(spec, source, shares_levels=bool(taught_by(fit.design)))
    return spec, source
