"""R's columns: in terms of the working columns, and written out for given rows."""

from functools import partial, reduce

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.layout import Atom, subsets, without
from linfit._linalg.arrays import WIDE, Array, Matrix


def _codings(design: Design, term: int, sparse: bool = False) -> dict[int, Matrix]:
    """For each variable of a term, R's columns from its own: from a factor's levels, or from numeric columns."""
    layout, codings = design.layout, {}
    identity = partial(scipy.sparse.eye_array, format="csr") if sparse else np.eye
    for v in layout.terms[term]:
        variable = design.variables[v]
        if v not in layout.top(term).factors:
            codings[v] = identity(len(variable.names))
        elif v not in layout.contrasted[term]:
            codings[v] = identity(len(variable.levels))
        else:
            codings[v] = variable.contrast.sparse_matrix(variable.levels) if sparse else variable.matrix
    return codings


def coding_matrix(design: Design) -> Matrix:
    """K, with R's columns = unshifted working columns · K. It is sparse if it is wide.

    A factor's coding is its first row, times a constant, plus each other level's difference from that row. Sum
    contrasts of three levels have the rows (1, 0), (0, 1) and (-1, -1). So R's first column is 1 - g2 - 2·g3, and its
    second is g2 - g3, where g2 and g3 are indicators.
    """
    layout = design.layout
    sparse = layout.width > WIDE
    kron = partial(scipy.sparse.kron, format="coo") if sparse else np.kron
    parts = []
    for term in range(len(layout.terms)):
        top, codings = layout.top(term), _codings(design, term, sparse)
        firsts = {v: codings[v][[0]] for v in top.factors}
        others = codings | {
            v: codings[v][1:] - first[np.zeros(codings[v].shape[0] - 1, int)] for v, first in firsts.items()
        }
        for absent in subsets(tuple(v for v, first in firsts.items() if abs(first).sum())):
            sides = [firsts[v] if v in absent else others[v] for v in reversed(codings)]
            corner = layout.atoms[Atom(top.numbers, without(top.factors, absent))].start, layout.full_coded_edges[term]
            parts.append((corner, reduce(kron, sides) if sides else np.ones((1, 1))))
    return _assembled(parts, (layout.width, layout.full_coded_edges[-1]), sparse)


def _assembled(parts: list[tuple[tuple[int, int], Matrix]], shape: tuple[int, int], sparse: bool) -> Matrix:
    """A matrix from its parts, each given with the row and column of its corner."""
    if sparse:
        placed = [(row, column, scipy.sparse.coo_array(part)) for (row, column), part in parts]
        rows = np.concatenate([row + part.row for row, _, part in placed])
        columns = np.concatenate([column + part.col for _, column, part in placed])
        return scipy.sparse.csc_array((np.concatenate([part.data for *_, part in placed]), (rows, columns)), shape)
    matrix = np.zeros(shape)
    for (row, column), part in parts:
        matrix[row : row + part.shape[0], column : column + part.shape[1]] = part
    return matrix


def coded_columns(rows: CodedRows) -> Array:
    """The model matrix, transposed."""
    design, layout = rows.design, rows.design.layout
    matrix = np.empty((layout.coded_edges[-1], rows.size))
    for term in range(layout.hidden, len(layout.terms)):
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
