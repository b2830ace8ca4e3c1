"""One column of a response that is a matrix, as a response of its own."""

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
    """Whether a column holds what its name says. That of scale(Y) does not."""
    return isinstance(matrix, Name) or (is_cbind(matrix) and all(map(is_as_given, matrix.children)))


def is_spelled_out(response: Node, count: int) -> bool:
    """Whether each of the `count` columns is an expression in the formula."""
    return is_cbind(matrix := matrix_in(response)) and len(matrix.children) == count


def column_variable(matrix: Node, name: str, *, is_taken: bool = False) -> str:
    """What a formula calls a column: a, or Y$a if the name alone would mean something else."""
    return name if is_as_given(matrix) and not is_taken else f"{matrix.label}${name}"


def column_text(response: Node, names: tuple[str, ...], place: int, variable: str | None = None) -> str:
    """For the second of (a, b), log(Y + 1) gives log(b + 1), and cbind(x, 2 * y) gives 2 * y."""
    matrix = matrix_in(response)
    text = quoted(variable or column_variable(matrix, names[place]))
    if is_spelled_out(response, len(names)):
        own = matrix.children[place]
        text = own.label if matrix is response or isinstance(own, Name | Call) else f"({own.label})"
    before, after = response.source[response.start : matrix.start], response.source[matrix.end : response.end]
    return f"{before}{text}{after}".replace("\n", " ")
