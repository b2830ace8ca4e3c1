"""A function learns its levels from all rows, before the subset and the missing values are known. Which are used?"""

import operator
from collections.abc import Sequence

from linfit._data.values import Factor, Numbers, as_factor
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows
from linfit._design.survey import Survey
from linfit._formula.tree import Call, Node
from linfit._variables.levels import Levels


def keys_in_use(fit_rows: FitRows, arguments: Sequence[Node]) -> set[str]:
    """The keys of the levels that some expressions have in the kept rows, and any that they name as text."""

    def found(rows: CodedRows) -> set[str]:
        frame, keys = rows.frame, set[str]()
        for node in arguments:
            if isinstance(value := frame.evaluator.evaluate(node), Factor | Numbers):
                factor = as_factor(value if frame.positions is None else value.take(frame.positions))
                keys.update(Levels.of(factor, node.label, frame.keep).values)
            elif isinstance(value, str):
                keys.add(value)
        return keys

    return fit_rows.reduce(found, operator.or_)


def periods_in_use(fit_rows: FitRows, survey: Survey) -> dict[tuple[str, str], Levels]:
    """What each i(f, x) must learn instead, if some of its levels are only in rows that the fit leaves out.

    A reference that the formula names stays. With ref=TRUE, the first level in use becomes the reference.
    """
    design, fewer = fit_rows.design, {}
    if design.spec.subset is None and survey.complete == survey.chosen:
        return {}
    for variable in design.variables:
        if variable.expansion is None:
            continue
        call = next(part for part in variable.node.walk() if (part.key, "levels") in design.learned)
        assert isinstance(call, Call)
        learned = design.learned[call.key, "levels"]
        used = keys_in_use(fit_rows, [call.argument("f", 0) or call])
        named = () if any(child.key in ("TRUE", "True", "T") for child in call.children) else variable.expansion.omitted
        labelled = zip(learned.in_order(), variable.expansion.levels, strict=True)
        values = {key: learned.values[key] for key, label in labelled if key in used or label in named}
        if len(values) < len(learned.values):
            fewer[call.key, "levels"] = Levels.fixed(values, learned.meant)
    return fewer
