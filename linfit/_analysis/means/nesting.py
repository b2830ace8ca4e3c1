"""Which factors are nested in which."""

from collections.abc import Mapping
from itertools import permutations

from linfit._formula.formula import Term
from linfit._inference.cells import CellWeights


def find_parents(weights: CellWeights, counts: Mapping[int, int]) -> dict[int, Term]:
    """For each factor, all those that it is nested in. `counts` has the number of each one's levels that have weight.

    The formula nests u in g if it has u only together with g, as in g/u. The data does if each level of u occurs with
    one level of g, and the model has both for the same purpose: as in g + u or x:g + x:u, but not in x:g + u.
    """
    terms = [set(term) for term in weights.fit.design.formula.terms]
    having = {v: [term for term in terms if v in term] for v in counts}
    purposes = {v: {frozenset(term - counts.keys()) for term in own} for v, own in having.items()}

    def is_inside(child: int, parent: int) -> bool:
        if all(parent in term for term in having[child]):
            return True
        confounded = counts[child] > counts[parent] > 1 and not purposes[child].isdisjoint(purposes[parent])
        return confounded and weights.determines(child, parent)

    inside = {pair for pair in permutations(counts, 2) if is_inside(*pair)}
    # Factors that only occur together, as in a lone a:b, are crossed.
    inside = {(child, parent) for child, parent in inside if (parent, child) not in inside}
    while further := {(child, top) for child, parent in inside for other, top in inside if other == parent} - inside:
        inside |= further
    return {
        v: tuple(parent for parent in counts if (v, parent) in inside and (parent, v) not in inside) for v in counts
    }
