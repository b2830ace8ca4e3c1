"""Repeated measures with their replicates averaged, so that each cell of a subject counts once."""

from dataclasses import replace

import numpy as np

from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Trial, fit_strata
from linfit._data.sources.memory import MemorySource
from linfit._data.values import Numbers
from linfit._fitting.fit import fit_model
from linfit._formula.tree import Name

_MEANS = "(the means of the replicates)"


def averaged(trial: Trial, subjects: Subjects) -> Trial:
    """One row of each measure stands for it. So no variable but the response and the offsets may vary within one."""
    pooled, measures = trial.pooled, subjects.measures
    rows, source, spec = pooled.rows.held, pooled.rows.source, pooled.design.spec
    assert rows is not None and isinstance(source, MemorySource)
    frame, size = rows.frame, rows.frame.evaluator.chunk.size
    assert frame.response is not None
    responses = frame.kept(frame.response.columns[0] - (0.0 if frame.offset is None else frame.offset))
    chosen = measures.one_each(frame.kept(np.arange(size) if frame.positions is None else frame.positions))
    means = np.zeros(size)
    means[chosen] = measures.means(responses)
    spec = replace(spec, formula=replace(spec.formula, response=Name.of(_MEANS), offsets=()), subset=chosen)
    fit = fit_model(spec, source.with_variables({_MEANS: Numbers(means)}), pooled.tol, True, warnings=False)
    return fit_strata(trial.formula, fit, trial.errors, trial.converted)
