"""One column of a response that is a matrix, as a response of its own."""

from typing import NamedTuple

from linfit._formula.tree import Call, Chain, Group, Name, Node, Unary, quoted

# Functions that take each value alone, so that a column of f(Y) is f of that column of Y.
_BY_VALUE = {"I", "abs", "exp", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "square", "power", "qlogis", "logit"}


def matrix_in(response: Node) -> Node:
    """The part that has the columns: Y in log(Y + 1), but scale(Y) in 2 * scale(Y)."""
    by_value = isinstance(response, Group | Unary)
    by_value |= isinstance(response, Chain) and set(response.operators) <= set("+-*/^")
    by_value |= isinstance(response, Call) and response.bare.removeprefix("np.").removeprefix("numpy.") in _BY_VALUE
    named = [child for child in response.children if child.names]
    return matrix_in(named[0]) if by_value and len(named) == 1 else response


def is_cbind(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "cbind"


def is_as_given(matrix: Node) -> bool:
    """Whether its columns are the data's, and no function of them."""
    return isinstance(matrix, Name) or (is_cbind(matrix) and all(map(is_as_given, matrix.children)))


class MatrixColumn(NamedTuple):
    matrix: Node
    name: str  # Among the responses.

    @property
    def variable(self) -> str:
        """What a formula calls it. Its name alone could mean a column of the data, now or after an update."""
        label = self.matrix.label if isinstance(self.matrix, Name | Call) else f"({self.matrix.label})"
        number = self.name.removeprefix(label)
        return f"{label}${number if number.isdigit() else self.name}"


def one_response(response: Node, names: tuple[str, ...], place: int) -> tuple[str, MatrixColumn | None]:
    """Its text, and any column of a matrix that stands in that as a variable.

    For the second of (a, b), log(Y + 1) gives log(`Y$b` + 1), and cbind(x, 2 * y) gives 2 * y.
    """
    column: MatrixColumn | None
    matrix = matrix_in(response)
    if not is_cbind(matrix) or (part := _part_of(matrix, names, place)) is None:
        column = MatrixColumn(matrix, names[place])
        text = quoted(column.variable)
    else:
        child, places = part
        own_names = names[places.start : places.stop]
        text, column = one_response(child, own_names, place - places.start) if len(places) > 1 else (child.label, None)
        text = text if matrix is response or isinstance(child, Name | Call) else f"({text})"
    before, after = response.source[response.start : matrix.start], response.source[matrix.end : response.end]
    return f"{before}{text}{after}".replace("\n", " "), column


def _part_of(call: Node, names: tuple[str, ...], place: int) -> tuple[Node, range] | None:
    """The argument of cbind that has a place, and all its places. It is known if at most one is a matrix.

    In cbind(u, Y, v) with the names (u, a, b, v), one name matches at each end, so Y has the places 1 and 2.
    """
    assert isinstance(call, Call)
    children = call.children
    if not (extra := len(names) - len(children)):
        return children[place], range(place, place + 1)
    labels = [keyword or child.label for keyword, child in zip(call.keywords, children, strict=True)]
    wide = [i for i in range(len(labels)) if [*names[:i], *names[i + extra + 1 :]] == labels[:i] + labels[i + 1 :]]
    if len(wide) != 1:
        return None
    if place in (places := range(wide[0], wide[0] + extra + 1)):
        return children[wide[0]], places
    return children[place if place < wide[0] else place - extra], range(place, place + 1)
