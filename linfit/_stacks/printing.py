"""How a stack prints: its call, its first coefficients, and what became of its members."""

import numpy as np
import pandas as pd

from linfit._analysis.report.summary import call_text
from linfit._display import numbers
from linfit._display.text import Column, Grid, Note, Section
from linfit._errors import listed
from linfit._linalg.arrays import Array
from linfit._stacks.groups import GroupStack
from linfit._stacks.linear import coef
from linfit._stacks.mapping import SHOWN
from linfit._stacks.stack import Stack
from linfit._variables.by_group import learns_by_group


def stack_sections(stack: Stack, brief: bool) -> list[Section]:
    spec, values = stack.design.spec, coef(stack)
    shown = SHOWN if brief and len(stack) > 2 * SHOWN else len(stack)
    more = f"... and {len(stack) - shown:,} more"
    if isinstance(stack, GroupStack):
        call = call_text(spec, spec.formula.text, f"by = {', '.join(map(str, stack.keys.names))}")
        sections = [call, f"Coefficients of {len(stack):,} groups:", _grid(values[:shown])]
        notes = _counts(stack, values.isna().any(axis=1).to_numpy(), stack.failed)
        if own := [node.label for node in spec.nodes if learns_by_group(node, stack.design.learned)]:
            notes.append(f"Each group has its own {listed(own)}, learned from its own rows.")
    else:
        sections = [call_text(spec, spec.formula.text), "Coefficients:", _grid(values.iloc[:, :shown])]
        more, notes = f"{more} responses", _missing_rows(stack)
    return [*sections, *[more] * (shown < len(stack)), "", *map(Note, [*notes, *stack.notes])]


def _counts(stack: Stack, lacks_some: Array, failed: Array) -> list[str]:
    has_rows = stack.nobs > 0
    counts = {
        "a transform that fails on their rows": failed,
        "no rows left to fit": ~has_rows & ~failed,
        "too few rows for standard errors": has_rows & (stack.df_residual == 0),
        "some coefficient that is not estimable (NA)": has_rows & lacks_some,
    }
    return [f"{stack.noun.capitalize()}s with {what}: {found.sum():,}" for what, found in counts.items() if found.any()]


def _missing_rows(stack: Stack) -> list[str]:
    survey = stack.template.survey
    lost = survey.chosen - survey.complete
    notes = [f"Rows with a missing value are left out for every response: {lost:,} of {survey.chosen:,}."] * bool(lost)
    if stack.shares_rows:
        return notes
    notes.append(f"Each response has its own rows: from {stack.nobs.min():,} to {stack.nobs.max():,}.")
    return notes + _counts(stack, stack.deficient, np.zeros(len(stack), bool))


def _grid(coef: pd.DataFrame) -> Section:
    texts = np.reshape(numbers.common(coef.to_numpy().ravel(), 4), coef.shape)
    width = max(map(len, texts.ravel()), default=0)
    columns = [
        Column(str(name), [text.replace("NaN", "NA").rjust(width) for text in cells], left=True)
        for name, cells in zip(coef.columns, texts.T, strict=True)
    ]
    levels = [coef.index.get_level_values(i) for i in range(coef.index.nlevels)]
    return Grid([Column(str(level.name or ""), list(map(str, level)), True) for level in levels], columns, 2)
