"""Tables of marginal means, of contrasts among them, and of the letters that group them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linfit._analysis.means.contrasts import ContrastChoice, all_pairs, differences
from linfit._analysis.means.families import Family, Procedure, sum_to_zero
from linfit._analysis.means.letters import letters
from linfit._analysis.means.marginal import Margin, MarginalMeans
from linfit._analysis.means.response import ResponseScale, response_node
from linfit._errors import LinfitError
from linfit._formula.tree import Name
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array

# Weights that the user wrote to some ten digits, as thirds may be, still add up to zero.
_TYPED_ROUNDING = 1e-9


class Result(NamedTuple):
    """What a table is made from. The estimates are the first column."""

    columns: dict[str, Any]
    margins: list[Margin]
    by: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Report:
    """Means, and how to show them."""

    means: MarginalMeans
    level: float
    scale: ResponseScale | None = None  # For type="response".
    var: str | None = None  # For trends.

    @property
    def column(self) -> str:
        return f"{self.var}.trend" if self.var is not None else "emmean" if self.scale is None else "response"

    @property
    def quantity(self) -> str:
        """What the table holds, in words."""
        response = self.means.fit.response_text
        if self.var is not None:
            return f"Slope of {response} on {self.var}"
        if self.scale is None or not self.scale.steps:
            return f"Mean {response}"
        return f"Back-transformed mean {self.scale.label}"

    def _scale_notes(self, back: bool) -> list[str]:
        fit = self.means.fit
        if back and self.scale is not None and self.scale.steps:
            return [f"Results are back-transformed from the scale of {fit.response_text}."]
        return (
            [] if isinstance(response_node(fit), Name) else [f"Results are given on the scale of {fit.response_text}."]
        )

    def table(self) -> Result:
        means, found = self.means, self.means.estimates()
        values, errors = found.values + means.offsets, found.errors
        lower, upper = TTests(values, errors, found.df).limits(self.level)
        if self.scale is not None:
            values, errors, lower, upper = self.scale.back(values, errors, lower, upper)
        columns = {self.column: values, "SE": errors, "df": found.df, "lower.CL": lower, "upper.CL": upper}
        notes = (*means.notes, *self._scale_notes(True), f"Confidence level used: {self.level:g}", *found.notes)
        return Result(columns, means.margins, means.by, notes)

    def compared(self, chosen: ContrastChoice, procedure: Procedure) -> tuple[Result, str]:
        """The contrasts, and what their intervals are, in words."""
        means, split = self.means, len(self.means.margins) - self.means.by
        found = [
            (rows, chosen.among([margin.take(rows) for margin in means.margins[:split]])) for rows in means.families()
        ]
        if not (found := [(rows, weights) for rows, weights in found if weights.matrix.shape[0]]):
            raise LinfitError("there is only one mean, so there is nothing to compare")
        tested = procedure.test(means, [Family(rows, weights.matrix) for rows, weights in found])
        labels = [[text for _, weights in found for text in weights.labels[i]] for i in range(len(chosen.kinds))]

        name, shown = "estimate", (tested.estimate, tested.errors, tested.lower, tested.upper)
        notes = [*means.notes, *dict.fromkeys(note for _, weights in found for note in weights.notes)]
        ratios = None if self.scale is None else self.scale.ratios
        if ratios is not None and all(sum_to_zero(weights.matrix, _TYPED_ROUNDING) for _, weights in found):
            name, shown = ratios[0], ratios[1].back(*shown)
            for own, kind in zip(labels, chosen.kinds, strict=True):
                own[:] = own if kind == "custom" else map(_as_ratio, own)
            notes.append(f"Tests are performed on the scale of {means.fit.response_text}.")
        else:
            notes += self._scale_notes(False)
        notes += [*tested.procedure.notes, *tested.estimates.notes]

        columns = {name: shown[0], "SE": shown[1], "df": tested.df, "lower.CL": shown[2], "upper.CL": shown[3]}
        columns |= {"t.ratio": tested.t, "p.value": tested.p}
        margins = [Margin(name, own, None, np.arange(len(own))) for name, own in zip(chosen.names, labels, strict=True)]
        # A contrast has the `by` levels of its family's first mean.
        firsts = np.repeat([rows[0] for rows, _ in found], [weights.matrix.shape[0] for _, weights in found])
        margins += [margin.take(firsts) for margin in means.margins[split:]]
        return Result(columns, margins, means.by, tuple(notes)), tested.procedure.interval_text

    def lettered(self, adjust: Any, alpha: float) -> Result:
        table, means, procedure = self.table(), self.means, Procedure.of(adjust, "two-sided", 1 - alpha)
        estimates = table.columns[self.column]
        pairs = [(rows, *all_pairs(len(rows))) for rows in means.families()]
        families = [Family(rows, differences(first, second, len(rows))) for rows, first, second in pairs if len(first)]
        tested = procedure.test(means, families) if families else None
        every_p = np.empty(0) if tested is None else tested.p
        groups, stop, untested = np.full(len(estimates), "", object), 0, False
        for rows, first, second in pairs:
            p = np.ones((len(rows), len(rows)))
            p[first, second] = p[second, first] = every_p[stop : (stop := stop + len(first))]
            order = _comparable(estimates[rows], p)
            among = p[np.ix_(order, order)]
            groups[rows[order]] = letters(among < alpha)
            untested |= bool(np.isnan(among).any())
        notes = [*table.notes, *(tested.procedure.test_notes if tested else ())]
        notes.append(f"Means that share a letter were not shown to differ at the level {alpha:g}.")
        if untested:
            notes.append("Some share a letter only because their comparison could not be tested. See pairs().")
        if (~np.isnan(estimates) & (groups == "")).any():
            notes.append("A mean has no letter if none of its comparisons could be tested. See pairs().")
        return table._replace(columns=table.columns | {"group": groups}, notes=tuple(notes))


def _comparable(estimates: Array, p: Array) -> Array:
    """The means of one family that get letters, from the lowest up.

    `p` has the test of each pair, and 1 on its diagonal. A mean's own error does not matter: it may be unknown when
    those of its comparisons are not.
    """
    known = np.flatnonzero(~np.isnan(estimates))
    if len(known) > 1:
        tests = np.count_nonzero(~np.isnan(p[np.ix_(known, known)]), axis=1) - 1
        known = known[tests > 0]
    return known[estimates[known].argsort(kind="stable")]


def _as_ratio(label: str) -> str:
    """A name that has a minus of its own is in brackets, so the contrast's is the one outside them all."""
    parts = label.split(" - ")
    for i in range(1, len(parts)):
        if (left := " - ".join(parts[:i])).count("(") + left.count("[") == left.count(")") + left.count("]"):
            return f"{left} / {' - '.join(parts[i:])}"
    return label
