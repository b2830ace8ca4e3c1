"""Which factors are nested in which."""

from collections.abc import Mapping
from itertools import permutations

from linfit._formula.formula import Term
from linfit._inference.cells import CellWeights


def find_parents(weights: CellWeights, counts: Mapping[int, int]) -> dict[int, Term]:
    """For each factor, all those that it is nested in. `counts` has the number of each one's levels that have weight.

    The formula nests u in g if it has u only together with g, as in g/u. The data does if each level of u occurs with
    only one level of g.
    """
    having = {v: [term for term in weights.fit.design.formula.terms if v in term] for v in counts}
    pairs = list(permutations(counts, 2))
    by_formula = {(child, parent) for child, parent in pairs if all(parent in term for term in having[child])}
    by_data = {pair for pair in pairs if counts[pair[0]] > counts[pair[1]] > 1 and weights.determines(*pair)}
    # Factors that only occur together, as in a lone a:b, are crossed.
    inside = {pair for pair in by_formula | by_data if pair[::-1] not in by_formula | by_data}
    # In store + region:year, the stores hold the regions' own effects, so region is crossed with year after all.
    inside -= {
        (middle, top)
        for middle, top in inside - by_data
        if any(other == middle and (child, top) not in inside for child, other in by_data)
    }
    while further := {(child, top) for child, parent in inside for other, top in inside if other == parent} - inside:
        inside |= further
    return {
        v: tuple(parent for parent in counts if (v, parent) in inside and (parent, v) not in inside) for v in counts
    }
