"""Changing a model by one term: `drop1` and `add1`."""

import numpy as np

from linfit._analysis.selection.scope import Scope, own_keys, positions_in, rows_note, widest_fit
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.estimates import require_classical
from linfit._inference.f_tests import FTest
from linfit._inference.submodels import Submodel, Submodels
from linfit._linalg.arrays import Array, quiet


def _table(fit: Fit, title: str, labels: list[str], models: list[Submodel], squares: Array, widest: Fit) -> Table:
    """`models` starts with the current one, and each other is tested against it."""
    rank, rss = np.array(models, float).T
    df, squares = np.append(np.nan, np.abs(rank[1:] - rank[0])), np.append(np.nan, squares)
    squares[df == 0] = 0
    # Each pair's larger model gives the error.
    tests = FTest.of_squares(df, squares, np.minimum(rss, rss[0]), widest.nobs - np.maximum(rank, rank[0]))
    columns = {"Df": df, "Sum of Sq": squares, "RSS": rss, "AIC": [model.criterion(widest.nobs, 2) for model in models]}
    columns |= {"F value": tests.f, "Pr(>F)": tests.p_value}
    notes = rows_note(widest) if widest.nobs != fit.nobs else ()
    return Table.of(columns, ["<none>", *labels], Style("anova", f"{title}\n\nModel:\n{fit.formula}", notes=notes))


@quiet
def drop1(fit: Fit) -> Table:
    """The F test and AIC for dropping each term that no other contains.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).drop1()
    Single term deletions
    <BLANKLINE>
    Model:
    y ~ x + z
           Df Sum of Sq     RSS    AIC F value    Pr(>F)
    <none>                4.674 -1.605
    x       1    161.96 166.631 32.132 242.531 1.088e-06 ***
    z       1     12.55  17.224  9.437  18.793  0.003416 **
    ...
    """
    require_classical(fit, "drop1", "Use anova(type=2).")
    submodels, every, full = Submodels(fit), range(len(fit.terms)), Submodel(fit.rank, fit.rss)
    terms = submodels.droppable(every)
    gains = submodels.deletions(every, terms)
    models, squares = [full, *map(full.less, gains)], np.array([gain.squares.item() for gain in gains])
    return _table(fit, "Single term deletions", [fit.terms[term] for term in terms], models, squares, fit)


@quiet
def add1(fit: Fit, scope: Scope) -> Table:
    """The F test and AIC for adding each term of `scope` whose margins there are in the model already.

    Parameters
    ----------
    scope : str, list of str or LinearModel
        The terms: those of a fit, or as in "z + g", "~ . + z" or ".^2".

    Examples
    --------
    >>> lf.lm("y ~ x", df).add1("x * z + g").index.tolist()
    ['<none>', 'z', 'g']
    """
    require_classical(fit, "add1")
    widest = widest_fit(fit, scope)
    if widest is fit:
        raise LinfitError("the scope has no term that the model lacks")
    submodels, current = Submodels(widest), positions_in(widest, own_keys(fit))
    terms = submodels.addable(current)
    start, gains = submodels.model(current), submodels.additions(current, terms)
    models, squares = [start, *map(start.plus, gains)], np.array([gain.squares.item() for gain in gains])
    return _table(fit, "Single term additions", [widest.terms[term] for term in terms], models, squares, widest)
