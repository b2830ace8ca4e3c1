"""The tables of marginal means and of their comparisons, which bind their methods and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from linfit._analysis.means.comparisons import Report, Result
from linfit._analysis.means.contrasts import ContrastChoice
from linfit._analysis.means.families import Adjust, Alternative
from linfit._analysis.means.lookup import LevelTable
from linfit._analysis.means.marginal import MeansRequest, Weights, marginal_means
from linfit._analysis.means.predictors import Names
from linfit._analysis.means.response import response_scale
from linfit._display.styles import Style
from linfit._errors import check_between, check_choice
from linfit._fit import Fit
from linfit._linalg.arrays import quiet
from linfit._plots.means import plot_comparisons, plot_means


def _style(result: Result) -> Style:
    return Style("means", notes=result.notes, by=result.by)


class ComparisonTable(LevelTable):
    """Contrasts among marginal means. Their intervals are adjusted as their tests are.

    Examples
    --------
    >>> lf.lm("y ~ g", df).emmeans("g").pairs().columns.tolist()
    ['estimate', 'SE', 'df', 'lower.CL', 'upper.CL', 't.ratio', 'p.value']
    """

    _metadata = [*LevelTable._metadata, "_interval"]  # noqa: RUF012
    _interval: str

    def plot(self, *, ax: Any = None) -> Any:  # type: ignore[override]
        """Draw the contrasts with their intervals, and return the matplotlib figure.

        Examples
        --------
        >>> [tick.get_text() for tick in lf.lm("y ~ g", df).emmeans("g").pairs().plot().axes[0].get_yticklabels()]
        ['a - b', 'a - c', 'b - c']
        """
        return plot_comparisons(self, self._style.by, self._interval, ax)


class MeansTable(LevelTable):
    """Estimated marginal means or trends, indexed by level. One that is not estimable is NaN, and prints as `nonEst`.

    The index holds a factor's levels as text, and `.loc` also finds them by the values that the data has.

    Examples
    --------
    >>> float(lf.lm("y ~ g", df).emmeans("g").loc["a", "emmean"].round(9))
    4.0
    """

    _metadata = [*LevelTable._metadata, "_report"]  # noqa: RUF012
    _report: Report

    def pairs(
        self, adjust: Adjust = "tukey", *, alternative: Alternative = "two-sided", level: float | None = None
    ) -> ComparisonTable:
        """Compare all pairs of means, within each level of `by`.

        Parameters
        ----------
        adjust, alternative, level
            As for `contrast`.

        Examples
        --------
        >>> lf.lm("y ~ z + g", df).emmeans("g").pairs()
        contrast estimate   SE df lower.CL upper.CL t.ratio p.value
        a - b       -3.44 1.63  6    -8.42     1.55  -2.113  0.1672
        ...
        """
        return self.contrast("pairwise", adjust=adjust, alternative=alternative, level=level)

    @quiet
    def contrast(
        self,
        method: Any = "trt.vs.ctrl",
        *,
        interaction: bool | str | Sequence[Any] | Mapping[str, Any] | None = None,
        ref: Any = None,
        scores: Any = None,
        adjust: Adjust | None = None,
        alternative: Alternative = "two-sided",
        level: float | None = None,
    ) -> ComparisonTable:
        """Test contrasts among the means, within each level of `by`, and give their intervals.

        Parameters
        ----------
        method : "trt.vs.ctrl", "pairwise", "revpairwise", "consec", "eff", "poly", or weights
            Each mean against a control; all pairs, either way round; each against the one before; each against the
            average of all; orthogonal polynomials; or your own weights on the means, as a vector, a matrix, text
            such as "a - b", or a dict from names to vectors. "poly" needs levels in a known order: numbers, a
            Categorical, `factor(g, levels=...)`, or the order of `at`.
        interaction : method, list or dict of methods, or True, optional
            Contrasts of contrasts, with one method for all the factors or one for each. True takes `method`.
        ref : optional
            The control's level, not its position; by default the first. With `interaction`, it may be a dict by factor.
        scores : list of numbers, optional
            Where the levels lie, for "poly"; by default they are evenly spaced. It too may be a dict by factor.
        adjust : {"tukey", "dunnett", "holm", "bonferroni", "sidak", "fdr", "scheffe", "none"}, optional
            By default "tukey" for pairs, "dunnett" for "trt.vs.ctrl" and "consec", "fdr" for "eff", and otherwise
            "none". "holm" and "fdr" have Bonferroni's intervals. One-sided "tukey" and "scheffe" become "sidak".
        alternative : {"two-sided", "greater", "less"}
            What each contrast is, against zero, if the null hypothesis is false.
        level : float, optional
            The level of the intervals; by default that of the means.

        Examples
        --------
        >>> means = lf.lm("y ~ g", df).emmeans("g")
        >>> means.contrast({"c - rest": [-0.5, -0.5, 1]})["estimate"].round(3).tolist()
        [7.417]
        """
        report, means = self._report, self._report.means
        factors = [margin.name for margin in means.margins[: len(means.margins) - means.by]]
        chosen = ContrastChoice.of(factors, method, interaction, ref, scores)
        procedure = chosen.procedure(adjust, alternative, report.level if level is None else level)
        result, interval = report.compared(chosen, procedure)
        table = ComparisonTable.by_level(result.columns, result.margins, _style(result))
        return table.carrying(_interval=interval)

    @quiet
    def cld(self, *, adjust: Adjust = "tukey", alpha: float = 0.05) -> MeansTable:
        """The means, with letters in the column `group`. Two share a letter unless their comparison is significant.

        Parameters
        ----------
        adjust : str
            As for `contrast`.
        alpha : float
            The level of the tests.

        Examples
        --------
        >>> lf.lm("y ~ g", df).emmeans("g").cld()["group"].tolist()
        ['a', 'ab', 'b']
        """
        check_between("alpha", alpha)
        return _means_table(self._report, self._report.lettered(adjust, alpha))

    def plot(self, *, ax: Any = None) -> Any:  # type: ignore[override]
        """Draw the means with their intervals, and any letters, and return the matplotlib figure.

        With several factors it is an interaction plot, with the first along the axis.

        Examples
        --------
        >>> lf.lm("y ~ g * h", df).emmeans("g", by="h").plot().axes[0].get_xlabel()
        'g'
        """
        return plot_means(self, self._report.column, self._report.quantity, self._report.level, self._style.by, ax)


def _means_table(report: Report, result: Result) -> MeansTable:
    kept = replace(report, means=replace(report.means, fit=report.means.fit.without_rows()))
    return MeansTable.by_level(result.columns, result.margins, _style(result)).carrying(_report=kept)


@quiet
def emmeans(
    fit: Fit,
    factors: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    weights: Weights = "equal",
    type: Literal["link", "response"] = "link",
    level: float = 0.95,
) -> MeansTable:
    """The model's mean at each level of some factors, averaged over the others, with covariates at their means.

    Parameters
    ----------
    factors : str or list of str
        Factors, by label or by column, or covariates that have two values or are in `at`. Text may be written as for
        emmeans, such as "a*b" or "~ a | b", where b is `by`.
    by : str or list of str, optional
        Further ones, within whose levels comparisons are made.
    at : dict, optional
        Values for covariates, or the levels of a factor to keep, in their order.
    weights : {"equal", "proportional"}
        Whether levels that are averaged over count equally, or by their weight in the data.
    type : {"link", "response"}
        "response" undoes a log, power or logit of the response, and makes the comparisons of logs ratios.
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
    Results may mislead, because the model has the interaction g:h.
    Confidence level used: 0.95
    """
    check_choice("type", type, ("link", "response"))
    scale = response_scale(fit) if type == "response" else None
    report = Report(marginal_means(MeansRequest(fit, factors, by, at, weights)), level, scale)
    return _means_table(report, report.table())


@quiet
def emtrends(
    fit: Fit,
    factors: Names,
    var: str,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    weights: Weights = "equal",
    level: float = 0.95,
) -> MeansTable:
    """The slope of each marginal mean by a numeric column, through every term, transform and offset that uses it.

    Parameters
    ----------
    var : str
        The column. The slope is taken at its mean, or at its values in `at`.
    factors, by, at, weights, level
        As for `emmeans`.

    Examples
    --------
    >>> lf.lm("y ~ h * x", df).emtrends("h", var="x").columns[0]
    'x.trend'
    """
    report = Report(marginal_means(MeansRequest(fit, factors, by, at, weights), var), level, None, var)
    return _means_table(report, report.table())
