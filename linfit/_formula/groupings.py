"""Terms that only say how rows are grouped: clusters, absorbed factors and error strata."""

from linfit._formula.tree import Chain, Group, Literal, Node

# The variables whose combinations make the groups.
GroupTerm = tuple[Node, ...]


def group_terms(node: Node, nesting: bool = False) -> list[GroupTerm]:
    """`a + b` is two terms, and `a:b` or `a^b` one. `a*b` is all three and, with `nesting`, `a/b` is a and a:b."""
    if isinstance(node, Group):
        return group_terms(node.children[0], nesting)
    if isinstance(node, Literal):
        raise node.error(f"{node.label} does not name a column to group the rows by", "Arithmetic goes inside I().")
    if not isinstance(node, Chain) or not set(node.operators) <= {"+", "-", "*", "/", ":", "^"}:
        return [(node,)]
    terms = group_terms(node.children[0], nesting)
    for operator, child in zip(node.operators, node.children[1:], strict=True):
        if operator == "-" or (operator == "/" and not nesting):
            raise node.error(f"'{operator}' has no meaning among groups", "Use + or :, or put arithmetic inside I().")
        right = group_terms(child, nesting)
        crossed = [first + second for first in ([sum(terms, ())] if operator == "/" else terms) for second in right]
        terms = {"+": terms + right, "*": terms + right + crossed, "/": terms + crossed}.get(operator, crossed)
        distinct = [tuple({part.key: part for part in term}.values()) for term in terms]
        terms = list({frozenset(part.key for part in term): term for term in distinct}.values())
    return terms


def group_label(term: GroupTerm) -> str:
    return ":".join(node.label for node in term)
