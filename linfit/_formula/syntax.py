"""Text to an expression tree, with R's precedence and the spellings of both R and Python."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from linfit._errors import FormulaError
from linfit._formula.tree import NAME, RESERVED, Call, Chain, Dot, Group, Literal, Name, Node, Unary, error_at, quoted

MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    | (?P<name>(?:[A-Za-z]+::)?{NAME})
    | (?P<backquoted>`(?:[^`\\]|\\.)*`)
    | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<symbol>%in%|%/%|%%|\*\*|//|&&|\|\||[<>=!]=|[-+*/^:~!&|<>=%(),\[\]])
    | (?P<end>\Z)
    | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
# These mean what R's do, but bind as Python's do: a * b % c is (a * b) % c.
_PYTHON = {"//": "%/%", "%": "%%"}
_HINTS = {
    "and": "Write & for and, as in I(a & b).",
    "or": "Write | for or, as in I(a | b).",
    "in": "Write %in%, as in I(g %in% c('a', 'b')).",
    "if": "Write ifelse(test, yes, no).",
    "is": "Write == or is.na().",
    "~": "A formula has one ~. Instruments are not fitted.",
    "[": "A formula cannot index. Name the column itself; for a slope in each level, write factor(f):x.",
    "$": "Name the column itself, and pass its frame as data.",
}
_VARYING_SLOPES = re.compile(r"(?P<group>[^\[]+)\[(?P<only_slopes>\[)?(?P<covariates>[^\[\]]+)\]")
_COMPARISON, _POWER = 4, 10
_INFIX = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/", *_PYTHON], 6),
    **dict.fromkeys(["%in%", "%%", "%/%"], 7),
    ":": 8,
    "^": _POWER,
}
_PREFIX = {"!": 3, "+": 9, "-": 9, "~": 9}


class _Token(NamedTuple):
    kind: str  # A symbol is its own kind.
    text: str
    start: int
    end: int


def _tokens(source: str, pattern: re.Pattern[str]) -> list[_Token]:
    tokens = []
    for match in pattern.finditer(source):
        kind = str(match.lastgroup)
        text = match[kind]
        if kind == "stray":
            problem = "this quote is never closed" if text in "`'\"" else f"a formula cannot contain {text!r}"
            hint = _HINTS.get(text, "Put a column's name in back-quotes if it has spaces or symbols.")
            raise error_at(source, *match.span(kind), problem, hint)
        tokens.append(_Token(_SYNONYMS.get(text, text) if kind == "symbol" else kind, text, *match.span(kind)))
    return tokens


def _unquoted(text: str) -> str:
    return re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])


class _Parser:
    def __init__(self, source: str, pattern: re.Pattern[str] = _TOKEN) -> None:
        self.source = source
        self.tokens = _tokens(source, pattern)
        self.position = 0

    @property
    def token(self) -> _Token:
        return self.tokens[self.position]

    def advance(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def error(self, message: str, hint: str = "") -> FormulaError:
        return error_at(self.source, self.token.start, self.token.end, message, hint)

    def unexpected(self, wanted: str) -> FormulaError:
        found = "the end" if self.token.kind == "end" else repr(self.token.text)
        spaced = self.token.kind in ("name", "number")
        hint = "Put a column's name in back-quotes if it has spaces or starts with a digit." if spaced else ""
        if self.position and self.tokens[self.position - 1].text == "not":
            hint = "Write ! for not, as in I(!a)."
        hint = self.slopes_hint() or _HINTS.get(self.token.text, hint)
        return self.error(f"expected {wanted}, but found {found}", hint)

    def slopes_hint(self) -> str:
        """At the [ of fixest's `| f[x]`, how to write that model. `f[[x]]` has the slopes without f's own effects."""
        bars = [token for token in self.tokens[: self.position] if token.kind == "|"]
        if self.token.kind != "[" or not bars:
            return ""
        last = [token for token in self.tokens[: self.position] if token.kind in ("|", "+")][-1]
        if not (match := _VARYING_SLOPES.match(self.source, last.end)):
            return ""
        group, covariates = match["group"].strip(), [name.strip() for name in match["covariates"].split(",")]
        factors = ":".join(f"factor({name.strip()})" for name in re.split(r"[:^]", group))
        terms = " + ".join(f"{factors}:{name}" for name in covariates)
        effects = "" if match["only_slopes"] else f", and {group} after it"
        return f"Slopes are not absorbed. For one in each level of {group}, write {terms} before the |{effects}."

    def expect(self, kind: str, wanted: str) -> _Token:
        if self.token.kind != kind:
            raise self.unexpected(wanted)
        return self.advance()

    def expression(self, least: int, depth: int) -> Node:
        """The longest expression whose operators have a precedence of at least `least`."""
        node = self.operand(depth)
        while (level := _INFIX.get(self.token.kind, 0)) >= least:
            children, operators = [node], list[str]()
            while _INFIX.get(self.token.kind) == level:
                if operators and level == _COMPARISON:
                    raise self.error("comparisons cannot be chained", "Join two of them with &.")
                operators.append(_PYTHON.get(kind := self.advance().kind, kind))
                # Only ^ groups to the right, and so nests.
                right = self.expression(level, depth + 1) if level == _POWER else self.expression(level + 1, depth)
                children.append(right)
            key = node.key + "".join(sign + child.key for sign, child in zip(operators, children[1:], strict=True))
            node = Chain(self.source, node.start, children[-1].end, key, tuple(children), tuple(operators))
        return node

    def operand(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.error(f"expressions can be nested at most {MAX_DEPTH} deep")
        kind, text, start, end = self.token
        if kind not in ("number", "string", "name", "backquoted", "known", "(", "[", *_PREFIX) or (
            kind == "~" and not depth
        ):
            raise self.unexpected("a name, a number or a bracket")
        self.advance()
        if kind in _PREFIX:
            inner = self.expression(_PREFIX[kind], depth + 1)
            key = f"!({inner.key})" if kind in "!~" else kind + inner.key  # ~ is pandas's spelling of "not".
            return Unary(self.source, start, inner.end, key, (inner,), kind.replace("~", "!"))
        if kind == "(":
            inner = self.expression(1, depth + 1)
            if self.token.kind == "," and depth:  # A tuple.
                return self.call("c", start, ")", depth, inner)
            return Group(self.source, start, self.expect(")", "')'").end, f"({inner.key})", (inner,))
        if kind == "[":
            return self.call("c", start, "]", depth)
        if kind == "name" and self.token.kind == "(":
            self.advance()
            return self.call(text, start, ")", depth)
        if kind == "name" and text == ".":
            return Dot(self.source, start, end, text, ())
        if kind == "name" and text in RESERVED:
            return Literal(self.source, start, end, text, (), RESERVED[text])
        if kind in ("name", "backquoted", "known"):
            name = _unquoted(text) if kind == "backquoted" else text
            return Name(self.source, start, end, quoted(name), (), name)
        value = float(text.rstrip("L")) if kind == "number" else _unquoted(text)
        if kind == "number" and text.isdigit() and 15 < len(text) < 40 and int(text) > 2**53:  # A float would round it.
            value = int(text)
        return Literal(self.source, start, end, repr(value), (), value)

    def call(self, function: str, start: int, closing: str, depth: int, first: Node | None = None) -> Node:
        """`first` is an argument that has been read already, up to its comma."""
        children, keywords = list[Node](), list[str | None]()
        if first is not None:
            children, keywords = [first], [None]
            self.advance()
        while self.token.kind != closing:
            keyword = None
            if self.token.kind == "name" and self.tokens[self.position + 1].kind == "=":
                keyword = self.advance().text
                self.advance()
            keywords.append(keyword)
            children.append(self.expression(1, depth + 1))
            if self.token.kind != closing:
                self.expect(",", f"',' or '{closing}'")
        end = self.advance().end
        if function == "Q":
            if len(children) != 1 or not isinstance(children[0], Literal):
                raise error_at(self.source, start, end, "Q() takes one column name, in quotes")
            name = children[0].value if isinstance(children[0].value, str) else children[0].label
            return Name(self.source, start, end, quoted(name), (), name)
        inside = ",".join(f"{keyword or ''}={child.key}" for keyword, child in zip(keywords, children, strict=True))
        return Call(self.source, start, end, f"{function}({inside})", tuple(children), function, tuple(keywords))

    def side(self) -> Node:
        try:
            return self.expression(1, 0)
        except RecursionError:  # Each bracket may hold operators of every precedence.
            raise self.error("this expression is nested too deeply") from None


def parse_expression(source: str) -> Node:
    parser = _Parser(source)
    node = parser.side()
    parser.expect("end", "an operator")
    return node


def parse_listing(source: str, names: Iterable[str]) -> list[Node]:
    """Expressions or equations, between commas or semicolons, in names that need no quotes however they are spelt."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    pattern = rf"\s*(?:(?<![\w.])(?P<known>(?-x:{known}))(?![\w.])|(?P<separator>;))|{_TOKEN.pattern}"
    parser = _Parser(source, re.compile(pattern, _TOKEN.flags))
    parser.tokens = [
        token._replace(kind={"=": "==", "separator": ","}.get(token.kind, token.kind)) for token in parser.tokens
    ]
    nodes = []
    while parser.token.kind != "end":
        nodes.append(parser.side())
        if parser.token.kind != "end":
            parser.expect(",", "an operator")
    return nodes


@lru_cache(maxsize=256)
def parse_formula(source: str) -> tuple[Node | None, Node]:
    """The two sides of `left ~ right`. The left side, with or without its `~`, may be absent."""
    parser = _Parser(source)
    left = None if parser.token.kind == "~" else parser.side()
    if left is not None and parser.token.kind == "end":
        return None, left
    parser.expect("~", "an operator or '~'")
    right = parser.side()
    parser.expect("end", "an operator")
    return left, right
