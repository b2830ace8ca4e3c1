"""Tables of marginal means, of contrasts among them, and of the letters that group them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linfit._analysis.means import contrasts
from linfit._analysis.means.families import Alternative, Procedure, Tested
from linfit._analysis.means.letters import letters
from linfit._analysis.means.marginal import Margin, Means
from linfit._analysis.means.response import ResponseScale, response_node
from linfit._errors import LinfitError
from linfit._formula.tree import Name
from linfit._inference.estimates import margins as half_widths
from linfit._linalg.arrays import Array

_DEFAULT_ADJUST = {
    "pairwise": "tukey",
    "revpairwise": "tukey",
    "trt.vs.ctrl": "dunnett",
    "consec": "dunnett",
    "eff": "fdr",
}


class Result(NamedTuple):
    """What a table is made from. The estimates are the first column."""

    columns: dict[str, Any]
    margins: list[Margin]
    by: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Report:
    """Means, and how to show them."""

    means: Means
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
        margin = half_widths(errors, found.df, self.level)
        lower, upper = values - margin, values + margin
        if self.scale is not None:
            values, errors, lower, upper = self.scale.back(values, errors, lower, upper)
        columns = {self.column: values, "SE": errors, "df": found.df, "lower.CL": lower, "upper.CL": upper}
        notes = (*means.notes, *self._scale_notes(True), f"Confidence level used: {self.level:g}", *found.notes)
        return Result(columns, means.margins, means.by, notes)

    def compared(
        self,
        method: Any,
        interaction: Any,
        ref: Any,
        scores: Any,
        adjust: Any,
        alternative: Alternative,
        level: float | None,
    ) -> tuple[Result, Procedure]:
        means, split = self.means, len(self.means.margins) - self.means.by
        own, groups = means.margins[:split], means.margins[split:]
        crossed = interaction is not None and interaction is not False
        methods = contrasts.interaction_methods([m.name for m in own], method, interaction) if crossed else [method]
        kinds = list(map(contrasts.kind_of, methods))
        adjust = _checked_adjust(kinds, crossed, adjust, ref, scores)
        procedure = Procedure.of(adjust, alternative, self.level if level is None else level)
        if "tukey" in (procedure.adjust, procedure.replaced) and kinds not in (["pairwise"], ["revpairwise"]):
            raise LinfitError(
                "Tukey's adjustment is for all pairs. Use adjust='dunnett', which is exact for any contrasts."
            )

        families, tested, firsts = [], [], []
        for rows in means.families():
            members = [margin.take(rows) for margin in own]
            if crossed:
                weights = contrasts.interaction_weights(members, methods, ref, scores)
            else:
                weights = contrasts.weights_of(members, method, ref, scores)
            if count := weights.matrix.shape[0]:
                families.append(weights)
                tested.append(procedure.test(means, rows, weights.matrix))
                firsts += [rows[0]] * count
        if not tested:
            raise LinfitError("there is only one mean, so there is nothing to compare")
        found = Tested(*np.concatenate(tested, axis=1))
        names = [f"{margin.name}_{kind}" for margin, kind in zip(own, kinds, strict=True)] if crossed else ["contrast"]
        labels = [[text for family in families for text in family.labels[i]] for i in range(len(names))]

        name, shown = "estimate", found[:2] + found[3:5]
        ratios = None if self.scale is None else self.scale.ratios
        if back := ratios is not None and all(_sum_to_zero(family.matrix) for family in families):
            assert ratios is not None
            name, shown = ratios[0], ratios[1].back(*shown)
            labels = [
                level if kind == "custom" else list(map(_as_ratio, level))
                for level, kind in zip(labels, kinds, strict=True)
            ]
        columns = {name: shown[0], "SE": shown[1], "df": found.df, "lower.CL": shown[2], "upper.CL": shown[3]}
        columns |= {"t.ratio": found.t, "p.value": found.p}
        notes = [*means.notes, *dict.fromkeys(note for family in families for note in family.notes)]
        notes += (
            [f"Tests are performed on the scale of {means.fit.response_text}."] if back else self._scale_notes(False)
        )
        notes += [
            *procedure.notes,
            *means.fit.covariance.notes(bool((np.isnan(found.errors) > np.isnan(found.estimate)).any())),
        ]
        margins = [Margin(name, level, None, np.arange(len(level))) for name, level in zip(names, labels, strict=True)]
        margins += [margin.take(np.array(firsts)) for margin in groups]
        return Result(columns, margins, means.by, tuple(notes)), procedure

    def lettered(self, adjust: Any, alpha: float) -> Result:
        table, means, procedure = self.table(), self.means, Procedure.of(adjust, "two-sided", 1 - alpha)
        estimates = next(iter(table.columns.values()))
        groups = np.full(len(estimates), "", object)
        for rows in means.families():
            first, second = contrasts.all_pairs(len(rows))
            differ = np.zeros((len(rows), len(rows)), bool)
            if len(first):
                p = procedure.test(means, rows, contrasts.differences(first, second, len(rows))).p
                differ[first, second] = differ[second, first] = p < alpha
            # A mean with no standard error was not tested, and so gets no letter.
            known = np.flatnonzero(~np.isnan(table.columns["SE"][rows]))
            order = known[estimates[rows[known]].argsort(kind="stable")]
            groups[rows[order]] = letters(differ[np.ix_(order, order)])
        meaning = f"Means that share a letter were not shown to differ at the level {alpha:g}. They need not be equal."
        return table._replace(
            columns=table.columns | {"group": groups}, notes=(*table.notes, *procedure.test_notes, meaning)
        )


def _checked_adjust(kinds: list[str], crossed: bool, adjust: Any, ref: Any, scores: Any) -> Any:
    if ref is not None and "trt.vs.ctrl" not in kinds:
        raise LinfitError("ref only applies to method='trt.vs.ctrl'")
    if scores is not None and "poly" not in kinds:
        raise LinfitError("scores only applies to method='poly'")
    return adjust if adjust is not None else "none" if crossed else _DEFAULT_ADJUST.get(kinds[0], "none")


def _sum_to_zero(weights: Any) -> bool:
    ones: Array = np.ones(weights.shape[1])
    return bool((np.abs(weights @ ones) <= 1e-9 * (abs(weights) @ ones)).all())


def _as_ratio(label: str) -> str:
    """A name that has a minus of its own is in brackets, so the contrast's is the one outside them all."""
    parts = label.split(" - ")
    for i in range(1, len(parts)):
        if (left := " - ".join(parts[:i])).count("(") + left.count("[") == left.count(")") + left.count("]"):
            return f"{left} / {' - '.join(parts[i:])}"
    return label
