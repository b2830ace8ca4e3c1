"""A frame's rows as blocks of a design's working columns."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linfit._data.values import Factor, Numbers, Value, as_factor
from linfit._design.absorption import Absorption
from linfit._design.block_plan import BlockPlan, plan_blocks
from linfit._design.design import Design, Variable
from linfit._design.layout import Piece
from linfit._errors import DataError, warn
from linfit._formula.formula import Term
from linfit._formula.groupings import group_label
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block, CellColumns
from linfit._linalg.tallies import cell_codes
from linfit._variables.grouping import UNSEEN, Grouping
from linfit._variables.learned import Use
from linfit._variables.levels import check_seen, recoding
from linfit._variables.model_frame import ModelFrame

# A block of about this many values stays in the cache.
_BLOCK_VALUES, _MOST_VALUES = 1 << 18, 1 << 22
_FEWEST_ROWS, _MOST_ROWS = 1 << 12, 1 << 15
# Many responses are taken about this many values at a time, which the cache can hold.
_PANEL = 1 << 16


class Span(NamedTuple):
    """Some consecutive rows of a frame, less those that are not kept."""

    rows: slice
    kept: Array | None
    size: int

    def of(self, values: Array) -> Array:
        return values[..., self.rows] if self.kept is None else values[..., self.rows].take(self.kept, axis=-1)

    def take(self, some: Array) -> Span:
        return Span(self.rows, some if self.kept is None else self.kept[some], len(some))


# From some rows and their unweighted block, what each row is to be multiplied by.
Scaling = Callable[[Span, Block], Array]


def plan_of(design: Design, responses: int, expand: bool = False, only: frozenset[int] | None = None) -> BlockPlan:
    """Absorbed factors take a part from every column, so none is left as cell codes."""
    return plan_blocks(design.layout, responses, expand or bool(design.formula.absorbed), only)


def _block_size(plan: BlockPlan, room: int) -> int:
    """As many rows as stay in the cache; but enough to be worth a block's steps, if memory allows."""
    by_row = len(plan.dense_columns) + room + 1
    cached = _BLOCK_VALUES // (by_row + 2 * len(plan.sparse))
    fewest = min(_FEWEST_ROWS, _MOST_VALUES // by_row + 16)
    return min(max(cached, fewest), _MOST_ROWS)


def _buffer(columns: int, rows: int, padded: bool) -> Array:
    """Room for a block's dense columns. See `Block.padded`."""
    # Columns that are a power of two apart would share their places in the cache.
    buffer = np.empty((-(-columns // 4) * 4 if padded else columns, rows // 16 * 16 + 24))
    buffer[columns:] = 0
    return buffer


def _spans_in(order: Array, most: int) -> Iterator[Span]:
    parts = (order[start : start + most] for start in range(0, len(order), most))
    return (Span(slice(None), part, len(part)) for part in parts)


class CodedRows:
    """The kept rows of a frame, coded by a design."""

    def __init__(
        self,
        design: Design,
        frame: ModelFrame,
        absorbed_codes: list[Array] | None = None,
        scaling: Scaling | None = None,
    ) -> None:
        self.design, self.frame, self._absorbed_codes = design, frame, absorbed_codes
        self.size = frame.count(frame.keep)
        self.values = [self._conformed(*pair) for pair in zip(design.variables, frame.values, strict=True)]
        self.scaling = scaling  # In place of the roots of the weights.
        self._recodings: dict[int, Array] = {}
        lenient = frame.evaluator.learned.use is Use.UNSEEN_AS_MISSING
        for v, (variable, value) in enumerate(zip(design.variables, self.values, strict=True)):
            if self.size and isinstance(value, Factor) and tuple(value.keys) != variable.keys:
                self._recodings[v] = recoding(value.keys, variable.keys)
                if lenient:
                    self._drop(self._recodings[v][value.codes] < 0)
                check_seen(value, self._recodings[v], variable.node.label, variable.keys, self.frame.keep)
        if design.absorption is not None and absorbed_codes is None:
            self._absorbed_codes = self.codes_in(design.absorption.groupings)
            self._check_absorbed(design.absorption, lenient)

    def _drop(self, unwanted: Array) -> None:
        self.frame = replace(self.frame, keep=~unwanted if self.frame.keep is None else ~unwanted & self.frame.keep)
        self.size = self.frame.count(self.frame.keep)

    def codes_in(self, groupings: Sequence[Grouping]) -> list[Array]:
        """Every row's level of each absorbed factor."""
        pairs = zip(groupings, self.design.formula.absorbed, strict=True)
        return [grouping.codes([self.frame.grouped_by[node.key] for node in term]) for grouping, term in pairs]

    def _check_absorbed(self, absorption: Absorption, lenient: bool) -> None:
        if self.frame.response is not None:
            return  # These are the fit's own rows.
        for term, codes, weights in zip(
            self.design.formula.absorbed, self._absorbed_codes or [], absorption.absorber.weights, strict=True
        ):
            unseen = (codes == UNSEEN) | (
                (codes >= 0) & (weights.take(codes, mode="clip") == 0) & (self.design.spec.weights is None)
            )
            unseen = unseen if self.frame.keep is None else unseen & self.frame.keep
            if unseen.any() and not lenient and self.design.has_unnamed_levels:
                warn(
                    f"the prediction is not estimable, and so is NaN, in {np.count_nonzero(unseen):,} rows: their "
                    f"level of {group_label(term)!r} had no weight in the fit."
                )
            elif unseen.any() and not lenient:
                raise DataError(
                    f"{group_label(term)!r} has a level that the fit never saw, in {self.frame.first_row(unseen)}. "
                    "With unseen='nan', such rows are NaN."
                )
            self._drop(unseen)

    def absorbed_codes(self, span: Span) -> list[Array]:
        return [span.of(codes) for codes in self._absorbed_codes or []]

    def _conformed(self, variable: Variable, value: Value) -> Value:
        kind = "factor" if isinstance(value, Factor) else value.kind
        if variable.levels and (isinstance(value, Factor) or value.values.ndim == 1):
            return as_factor(value)
        if self.size and (kind != variable.kind or len(getattr(value, "names", ())) != len(variable.names)):
            raise DataError(f"{variable.node.label!r} was a {variable.kind} column in the fit, but is a {kind} here")
        return value

    @property
    def width(self) -> int:
        """The number of working columns and responses."""
        return self.design.layout.width + (0 if self.frame.response is None else len(self.frame.response.names))

    @property
    def disjoint(self) -> Array:
        return self.design.disjoint

    @property
    def form(self) -> Block:
        """A block of no rows, which says how the others hold their columns."""
        plan = plan_of(self.design, self.width - self.design.layout.width)
        return Block(self.width, np.empty((len(plan.dense_columns), 0)), plan.dense_columns, plan.no_cells)

    def without_responses(self) -> CodedRows:
        rows = copy(self)
        rows.frame = replace(self.frame, response=None)
        return rows

    def response_panels(self, span: Span) -> Iterator[tuple[slice, Array]]:
        """Many responses, a few at a time: which they are, and (rows, responses) as a block has them, unweighted."""
        frame, design = self.frame, self.design
        assert frame.response is not None
        shifts, step, width = np.array(design.response_shift), _PANEL // span.size + 16, design.layout.width
        codes = self.absorbed_codes(span)
        for panel in (slice(start, start + step) for start in range(0, len(shifts), step)):
            values = frame.response.values[panel, span.rows].T
            values = (values if span.kept is None else values[span.kept]) - shifts[panel]
            if frame.offset is not None:
                values -= span.of(frame.offset)[:, None]
            if design.absorption is not None:
                design.absorption.subtract_from_run(values.T, width + panel.start, codes)
            yield panel, values

    def scaled_by(self, scaling: Scaling) -> CodedRows:
        rows = copy(self)
        rows.scaling = scaling
        return rows

    def under(self, design: Design, absorbed_codes: list[Array] | None = None) -> CodedRows:
        """The same frame, coded by that design."""
        return self if design is self.design else CodedRows(design, self.frame, absorbed_codes, self.scaling)

    def among(self, wanted: Array) -> CodedRows:
        """Only those of the kept rows that are `wanted`."""
        rows = copy(self)
        rows._drop(~wanted)
        return rows

    def spans(self, most: int = _MOST_ROWS) -> Iterator[Span]:
        total, keep = self.frame.size, self.frame.keep
        for start in range(0, total if self.size else 0, most):
            rows = slice(start, min(start + most, total))
            if keep is None or keep[rows].all():
                yield Span(rows, None, rows.stop - start)
            elif len(kept := keep[rows].nonzero()[0]):
                yield Span(rows, kept, len(kept))

    def codes(self, factors: Term, span: Span) -> Array:
        """The cell of each row, with the first factor varying fastest."""
        sizes = [len(self.design.variables[v].levels) for v in factors]
        return cell_codes([self._levels(v, span) for v in factors], sizes, span.size)

    def _levels(self, v: int, span: Span) -> Array:
        value = self.values[v]
        assert isinstance(value, Factor)
        codes = span.of(value.codes).astype(np.intp)
        return self._recodings[v].take(codes) if v in self._recodings else codes

    def column(self, v: int, j: int, span: Span) -> Array:
        """Column j of a numeric variable, in its own type, or of a factor's contrasts."""
        value = self.values[v]
        if isinstance(value, Numbers):
            return span.of(value.values if value.values.ndim == 1 else value.values[j])
        return self.design.variables[v].matrix[:, j].take(self.codes((v,), span))

    def _product(self, piece: Piece, span: Span, out: Array) -> Array:
        """Write the product of the piece's numeric columns to `out`."""
        for position, (v, j, shifted) in enumerate(piece.numbers):
            column = self.column(v, j, span)
            if shifted:
                shift = self.design.variables[v].shift[j]
                column = np.subtract(column, shift, out=None if position else out, dtype=float)
            if position:
                out *= column
            elif not shifted:
                out[:] = column
        return out

    def written_out(self, some: Array | None = None) -> Array:
        """The weighted [B Y], whole and transposed; or only `some` of its rows."""
        columns, start = np.empty((self.width, self.size if some is None else len(some))), 0
        order = some if some is None or self.frame.keep is None else np.flatnonzero(self.frame.keep)[some]
        for _, block in self.spans_and_blocks(expand=True, order=order):
            columns[:, start : (start := start + len(block))] = block.dense
        return columns

    def blocks(
        self, *, expand: bool = False, weighted: bool = True, room: int = 0, only: frozenset[int] | None = None
    ) -> Iterator[Block]:
        """Blocks of [B Y], with Y less offsets and shifts, and each row times the root of its weight.

        `expand` writes out every column. `room` is the number of values a row that the caller will need.
        Working columns that are not in `only` may be left out. A block's arrays are reused for the next.
        """
        return (block for _, block in self.spans_and_blocks(expand=expand, weighted=weighted, room=room, only=only))

    def spans_and_blocks(
        self,
        *,
        expand: bool = False,
        weighted: bool = True,
        room: int = 0,
        only: frozenset[int] | None = None,
        order: Array | None = None,
    ) -> Iterator[tuple[Span, Block]]:
        """`blocks`, each with its rows. `order` lists the positions of the kept rows, if another order is wanted.

        Take y ~ x + g, where g has 9 levels, and a row with x = 12, g = 3, y = 5 and the weight 4. If x is shifted by
        10, the dense columns (1, x, y) are (1, 2, 5), and g's eight are only the cell code 3. Weighted, that is
        (2, 4, 10), and the value 2 in cell 3.
        """
        design, weights, width = self.design, self.frame.weights, self.width
        plan = plan_of(design, width - design.layout.width, expand, only)
        count, most = len(plan.dense_columns), _block_size(plan, room)
        buffer = _buffer(count, min(most, self.frame.size), padded=not expand)
        for span in self.spans(most) if order is None else _spans_in(order, most):
            dense = buffer[:, : span.size]
            codes = {factors: self.codes(factors, span) for factors in plan.factors}
            self._write_columns(plan, span, codes, dense)
            self._write_responses(span, dense[count - (width - design.layout.width) : count])
            if design.absorption is not None:
                design.absorption.subtract(dense[:count], plan.dense_columns, self.absorbed_codes(span))
            cells = [CellColumns(codes[own.factors], self._in_cells(own, span), places) for own, places in plan.sparse]
            block = Block(width, dense, plan.dense_columns, cells)
            if weighted and self.scaling is not None:
                block = block.scaled(self.scaling(span, block))
            elif weighted and weights is not None:
                block = block.scaled(np.sqrt(span.of(weights)))
            yield span, block

    def _in_cells(self, piece: Piece, span: Span) -> Array | None:
        """Each row's value in its own cell of the piece, or None for ones."""
        return self._product(piece, span, np.empty(span.size)) if piece.numbers else None

    def _write_columns(self, plan: BlockPlan, span: Span, codes: dict[Term, Array], out: Array) -> None:
        for piece, rows in plan.dense:
            if piece.factors:
                inside, values = codes[piece.factors] == piece.cells[:, None], self._in_cells(piece, span)
                out[rows] = inside if values is None else inside * values
            elif piece.numbers:
                self._product(piece, span, out[rows])
            else:
                out[rows] = 1

    def _write_responses(self, span: Span, out: Array) -> None:
        frame, shifts = self.frame, self.design.response_shift
        if frame.response is None:
            return
        out[:] = span.of(frame.response.columns)
        if frame.offset is not None:
            out -= span.of(frame.offset)
        if any(shifts):
            out -= np.array(shifts)[:, None]
