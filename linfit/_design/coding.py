"""R's columns: in terms of the working columns, and written out for given rows."""

from functools import reduce

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.layout import Atom, subsets, without
from linfit._linalg.arrays import Array


def _codings(design: Design, term: int) -> dict[int, Array]:
    """For each variable of a term, R's columns from its own: from a factor's levels, or from numeric columns."""
    layout, codings = design.layout, {}
    for v in layout.terms[term]:
        variable = design.variables[v]
        if v not in layout.top(term).factors:
            codings[v] = np.eye(len(variable.names))
        else:
            codings[v] = variable.matrix if v in layout.contrasted[term] else np.eye(len(variable.levels))
    return codings


def coding_matrix(design: Design) -> Array:
    """K, with R's columns = unshifted working columns · K.

    A factor's coding is its first row, times a constant, plus each other level's difference from that row.
    """
    layout = design.layout
    matrix = np.zeros((layout.width, layout.coded_edges[-1]))
    for term in range(len(layout.terms)):
        top, codings = layout.top(term), _codings(design, term)
        for absent in subsets(tuple(v for v in top.factors if codings[v][0].any())):
            parts = [
                coding[:1] if v in absent else coding[1:] - coding[0] if v in top.factors else coding
                for v, coding in codings.items()
            ]
            rows = layout.atoms[Atom(top.numbers, without(top.factors, absent))]
            matrix[rows, slice(*layout.coded_edges[term : term + 2])] = reduce(np.kron, parts[::-1]) if parts else 1
    return matrix


def coded_columns(rows: CodedRows) -> Array:
    """The model matrix, transposed."""
    design, layout = rows.design, rows.design.layout
    matrix = np.empty((layout.coded_edges[-1], rows.size))
    for term in range(len(layout.terms)):
        factors, codings, start = layout.top(term).factors, _codings(design, term), 0
        for span in rows.spans():
            columns = np.ones((1, span.size))
            for v, coding in codings.items():
                if v in factors:
                    own = coding.T.take(rows.codes((v,), span), axis=1)
                else:
                    own = np.array([rows.column(v, j, span) for j in range(len(coding))])
                columns = (own[:, None] * columns).reshape(-1, span.size)
            # Adding zero turns -0 into 0.
            np.add(columns, 0.0, out=matrix[slice(*layout.coded_edges[term : term + 2]), start : start + span.size])
            start += span.size
    return matrix
