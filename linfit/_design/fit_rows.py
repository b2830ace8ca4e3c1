"""The rows of a fit, wherever they are, and passes over them."""

import operator
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linfit._data.chunk import Chunk, Header, Source
from linfit._data.sources import open_new
from linfit._data.sources.absent import NoRows
from linfit._data.sources.matrix import open_new_matrix
from linfit._data.values import NO_VALUES, Factor, Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.grid_totals import GridTotals
from linfit._design.matrix_names import matched_by_name, matrix_names
from linfit._design.survey import MANY_RESPONSES
from linfit._errors import CHANGED, DataError, LinfitError, nearest
from linfit._formula.formula import Formula
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array, quiet
from linfit._variables.by_group import evaluator_for
from linfit._variables.learned import Learned
from linfit._variables.model_frame import ModelFrame, evaluate_frame
from linfit._variables.spec import Spec

# With absorbed factors, panels take a further pass. That pays once the responses are half as many as the rows, but
# never below the first number and always above the second.
_MANY_ABSORBED = 128, 512


def model_frame(chunk: Chunk, spec: Spec, learned: Learned, whole: bool) -> ModelFrame:
    if not learned.frozen:
        learned.update(matrix_names(spec.formula, chunk))
    return evaluate_frame(spec, evaluator_for(chunk, spec.env, learned, whole))


def checksums(frame: ModelFrame, formula: Formula) -> Counter[str]:
    """For each variable's key, and for the rows as a whole under "", a number that changes with their values.

    Each value is tied to its row's response. The order of the rows and their division into chunks do not matter.
    Of files that are watched for changes, it is enough to know which they are, which rows are kept, and a few values.
    """
    chunk, some, total = frame.evaluator.chunk, slice(None), 0
    if chunk.origin is not None:
        start = chunk.index[0] if frame.size else 0
        some = slice(-start % 64, None, 64)
        dropped = 0 if frame.keep is None else ((np.flatnonzero(~frame.keep) + start + 1).astype(np.uint64) ** 2).sum()
        total = chunk.origin * frame.size + int(dropped)

    def bits(values: Array) -> Array:
        return values[..., some].astype(float, copy=False).view(np.uint64)

    rows = np.bitwise_xor.reduce(bits(np.ones((1, frame.size)) if frame.response is None else frame.response.columns))
    rows = (rows ^ rows >> np.uint64(32) | np.uint64(1)) * (True if frame.keep is None else frame.keep[some])
    total += int(rows.sum()) + sum(int(bits(v) @ rows) for v in (frame.weights, frame.offset) if v is not None)
    found = Counter({"": total})
    grouped = [(f"| {key}", value) for key, value in frame.grouped_by.items()]
    for key, value in [*zip((node.key for node in formula.variables), frame.values, strict=True), *grouped]:
        if isinstance(value, Factor):
            hashes = np.array([*(zlib.crc32(label.encode(errors="replace")) for label in value.keys), 0], np.uint64)
            found[key] = int(hashes[value.codes[some]] @ rows)
        else:
            found[key] = int((bits(value.columns) @ rows).sum())
    return found


def agree(first: Counter[str], second: Counter[str], keys: Iterable[str]) -> bool:
    return not any((first[key] - second[key]) % 2**64 for key in keys)


def add_each(first: Sequence[Any], second: Sequence[Any]) -> Any:
    return [a + b for a, b in zip(first, second, strict=True)]


class ShownResiduals(NamedTuple):
    """What a summary shows of the weighted residuals: their quartiles or, with row labels, all of a few."""

    labels: list[Any] | None
    values: Array  # A row for each response.
    weighted: bool


class View(NamedTuple):
    """How some rows are made from others, chunk by chunk."""

    original: FitRows
    change: Callable[[CodedRows], CodedRows]


@dataclass(frozen=True, eq=False)
class FitRows:
    source: Source
    design: Design
    held: CodedRows | None = None  # All the rows, if they are in memory.
    # What the fit's own pass found, if they are not.
    checksums: Counter[str] = field(default_factory=Counter)
    grid_totals: GridTotals | None = None
    also: tuple[str, ...] = ()  # Columns that the fit uses beyond its spec's, such as its clusters.
    residuals: ShownResiduals | None = None  # For a fit that has no rows, what its summary shows of them.
    view: View | None = None  # See `viewed`.

    @cached_property
    def columns(self) -> list[str]:
        return self.design.spec.columns(self.source.header)

    @property
    def has_many_responses(self) -> bool:
        """Whether the responses are too many for their cross-products, and are in memory to be taken in panels."""
        if self.held is None or (count := self.held.width - self.design.layout.width) <= MANY_RESPONSES:
            return False
        fewest, most = _MANY_ABSORBED
        return not self.design.formula.absorbed or count > min(max(self.held.size // 2, fewest), most)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has only the columns that the fit uses."""
        source = self.source.only([*self.columns, *self.also])
        return _unpickled, (source, self.design, self.checksums, self.grid_totals, self.also, self.residuals)

    def reduce[T](
        self, function: Callable[[CodedRows], T], merge: Callable[[T, T], T] = operator.add, also: Sequence[str] = ()
    ) -> T:
        """Apply `function` to every chunk and merge the results. `also` names further columns that it will read."""
        design, source = self.design, self.source
        if self.view is not None and self.held is None:
            original, change = self.view
            return original.reduce(lambda rows: function(change(rows).under(design)), merge, also)
        if self.held is not None:
            if self.view is None:
                source.first(self._with(also))  # It checks that they have not changed.
            with np.errstate(all="ignore"):
                return function(self.held)

        @quiet
        def on_chunk(chunk: Chunk) -> tuple[T, Counter[str]]:
            frame = model_frame(chunk, design.spec, design.learned, False)
            return function(CodedRows(design, frame)), checksums(frame, design.formula)

        result, found = source.reduce(self._with(also), on_chunk, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]))
        if not agree(found, self.checksums, self.checksums):
            raise DataError(CHANGED)
        return result

    def _with(self, also: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*self.columns, *(name for name in also if name in self.source.header)]))

    def viewed(self, change: Callable[[CodedRows], CodedRows], design: Design | None = None) -> FitRows:
        """Other responses, weights or multiples of the same rows, for the same reducers. No fit keeps such rows.

        `change` makes each chunk into one of `design`, if that is another. Rows in memory are changed once, here, since
        a reducer may take several passes.
        """
        held = self.held and self.reduce(change)
        return FitRows(self.source, design or self.design, held, self.checksums, view=View(self, change))

    def as_just_read(self) -> FitRows:
        """A view that changes nothing, so that the call which read the rows does not check them at each pass."""
        return self if self.held is None else replace(self, view=View(self, lambda rows: rows))

    def under(self, design: Design, absorbed_codes: list[Array] | None = None) -> FitRows:
        """The same rows, with more or less absorbed from their columns."""
        return replace(self, design=design, held=self.held and self.held.under(design, absorbed_codes))

    def without_rows(self) -> FitRows:
        spec = self.design.spec
        given = {name: getattr(spec, name) for name in ("weights", "offset", "subset")}
        emptied: Any = {name: NO_VALUES for name, value in given.items() if not isinstance(value, Node | None)}
        design = replace(self.design, spec=replace(spec, **emptied)) if emptied else self.design
        return FitRows(NoRows(self.source.header), design, grid_totals=self.grid_totals)

    def gather[T](self, function: Callable[[CodedRows], T], also: Sequence[str] = ()) -> list[T]:
        """The result of `function` on each chunk."""
        return self.reduce(lambda rows: [function(rows)], operator.iadd, also)

    @quiet
    def new_rows(self, data: Any, also: Sequence[str] = (), lenient: bool = False) -> CodedRows:
        """New data, coded as the fit's own was. Rows with a missing predictor are not kept.

        Nor, if `lenient`, are those with a level that the fit never saw.
        """
        old = self.design.spec
        if isinstance(old.offset, Numbers | Factor):
            raise LinfitError("the offset was given as values, so new data has none. Fit with offset(column) instead.")
        spec = Spec(replace(old.formula, response=None, removed=()), old.env, offset=old.offset)
        columns = list(dict.fromkeys([*spec.columns(self.source.header), *also]))
        if old.from_matrix:
            plain = [v.node for v in self.design.variables if v.kind == "number" and isinstance(v.node, Name)]
            source = open_new_matrix(data, columns, self.source.header.used_by(*plain))
        else:
            source = open_new(data)
        # A name that was a column must not turn into a constant, nor the other way round.
        if absent := [name for name in columns if name not in source.header]:
            raise DataError(f"the new data has no column {absent[0]!r}. {nearest(absent[0], source.header.names)}")
        chunk = copy(matched_by_name(self.design, source).first(columns))
        chunk.header = Header([source.header.key(name) for name in columns])
        return CodedRows(self.design, model_frame(chunk, spec, self.design.learned.for_new_rows(lenient), True))


@quiet
def _unpickled(source: Source, design: Design, *rest: Any) -> FitRows:
    if not source.whole:
        return FitRows(source, design, None, *rest)
    frame = model_frame(source.first(design.spec.columns(source.header)), design.spec, design.learned, True)
    return FitRows(source, design, CodedRows(design, frame), *rest)
