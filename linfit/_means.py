"""The table of marginal means, which binds their comparisons and their plot."""

from collections.abc import Mapping
from typing import Any, Literal

from linfit._analysis.means.comparisons import Adjust, compare_means
from linfit._analysis.means.marginal import Means, Names, marginal_means
from linfit._binding import method
from linfit._display.table import Table
from linfit._fit import Fit, Model
from linfit._linalg.arrays import quiet
from linfit._plots.line import plot_fit
from linfit._plots.means import plot_means


class MeansTable(Table):
    """Estimated marginal means, indexed by level. One that is not estimable is NaN, and prints as `nonEst`.

    Examples
    --------
    >>> float(lf.lm("y ~ g", df).emmeans("g").loc["a", "emmean"].round(9))
    4.0
    """

    _metadata = ["_style", "_means", "_level"]  # noqa: RUF012
    _means: Means
    _level: float

    @quiet
    def pairs(self, adjust: Adjust = "tukey") -> Table:
        """Compare all pairs of means, within each level of `by`.

        Parameters
        ----------
        adjust : {"tukey", "holm", "bonferroni", "scheffe", "dunnett", "none"}

        Examples
        --------
        >>> lf.lm("y ~ z + g", df).emmeans("g").pairs()
        contrast estimate   SE df t.ratio p.value
        a - b       -3.44 1.63  6  -2.113  0.1672
        ...
        """
        return compare_means(self._means, "pairwise", adjust)

    @quiet
    def contrast(self, method: Any = "trt.vs.ctrl", *, ref: Any = None, adjust: Adjust | None = None) -> Table:
        """Test contrasts among the means, within each level of `by`.

        Parameters
        ----------
        method : "trt.vs.ctrl", "poly", "pairwise", or weights
            Each mean against a control; orthogonal polynomials; all pairs; or your own weights on the means, as a
            vector, a matrix, or a dict from names to vectors.
        ref : optional
            The control's level; by default the first.
        adjust : {"dunnett", "holm", "bonferroni", "scheffe", "tukey", "none"}, optional
            By default "dunnett" against a control, "tukey" for pairs, and otherwise "none".

        Examples
        --------
        >>> means = lf.lm("y ~ g", df).emmeans("g")
        >>> means.contrast({"c - rest": [-0.5, -0.5, 1]})["estimate"].round(3).tolist()
        [7.417]
        """
        return compare_means(self._means, method, adjust, ref)

    def plot(self, *, ax: Any = None) -> Any:  # type: ignore[override]
        """Draw the means with their intervals, and return the matplotlib figure.

        With several factors it is an interaction plot, with the first along the axis.

        Examples
        --------
        >>> lf.lm("y ~ g * h", df).emmeans("g", by="h").plot().axes[0].get_xlabel()
        'g'
        """
        return plot_means(self, self._means.fit.response_text, self._level, ax)


@quiet
def emmeans(
    fit: Fit,
    factors: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    weights: Literal["equal", "proportional"] = "equal",
    level: float = 0.95,
) -> MeansTable:
    """The model's mean at each level of some factors, averaged over the others, with covariates at their means.

    Parameters
    ----------
    factors : str or list of str
        Factors, by label or by column, or covariates whose values are in `at`.
    by : str or list of str, optional
        Further ones, within whose levels comparisons are made.
    at : dict, optional
        Values for covariates, or the levels of a factor to keep.
    weights : {"equal", "proportional"}
        Whether levels that are averaged over count equally, or by their weight in the data.
    level : float
        The level of the intervals.

    Examples
    --------
    >>> lf.lm("y ~ g * h", df.drop(6)).emmeans("g")
    g emmean    SE df lower.CL upper.CL
    a  3.750 0.919  4    1.200    6.300
    b  9.250 0.919  4    6.700   11.800
    c nonEst    NA NA       NA       NA
    <BLANKLINE>
    Results are averaged over the levels of: h
    Confidence level used: 0.95
    """
    means = marginal_means(fit, factors, by, at, weights)
    columns, style = means.table(level)
    return MeansTable.of(columns, means.index.view(), style).carrying(_means=means, _level=level)


class MeansMethods(Model):
    """The methods of a fit that use its reference grid."""

    emmeans = method(emmeans)
    plot_fit = method(plot_fit)
