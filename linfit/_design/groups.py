"""The group of each of a fit's rows, such as its cluster, wherever the rows are."""

from dataclasses import dataclass
from typing import Any

from linfit._data.chunk import Chunk, Source
from linfit._data.values import Value
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, quiet
from linfit._variables.evaluate import Evaluator
from linfit._variables.grouping import Grouping
from linfit._variables.learned import Learned
from linfit._variables.model_frame import ModelFrame
from linfit._variables.spec import RowArgument, Spec


@dataclass(frozen=True, eq=False)
class Groups:
    arguments: tuple[RowArgument, ...]
    grouping: Grouping
    # For rows in memory: their chunk, and the codes that were found on the way.
    known: tuple[Chunk, Array] | None = None

    @classmethod
    def of(cls, arguments: tuple[RowArgument, ...], source: Source, spec: Spec, learned: Learned) -> Groups:
        """Only the arguments' own columns are read."""
        columns = source.header.used_by(*(argument for argument in arguments if isinstance(argument, Node)))

        @quiet
        def values(chunk: Chunk) -> list[Value]:
            evaluator = Evaluator(chunk, spec.env, Learned(learned), source.whole)
            return [evaluator.variable(given) if isinstance(given, Node) else given for given in arguments]

        if not source.whole:
            piles = source.reduce(columns, lambda chunk: Grouping.of(values(chunk))[0].piled(), lambda a, b: a + b)
            grouping, known = piles.total, None
        else:
            grouping, codes = Grouping.of(values(source.first(columns)))
            known = source.first([]), codes
        grouping.check_tidy(arguments)
        return cls(arguments, grouping, known)

    def __reduce__(self) -> tuple[Any, ...]:
        return Groups, (self.arguments, self.grouping)  # The chunk has all of the data's columns.

    def __len__(self) -> int:
        return len(self.grouping)

    @property
    def label(self) -> str:
        return self.label_of(self.arguments)

    @staticmethod
    def label_of(arguments: tuple[RowArgument, ...]) -> str:
        return ":".join(given.label if isinstance(given, Node) else "the given values" for given in arguments)

    @property
    def unread(self) -> list[str]:
        """The names that a pass must read as well, for `codes`."""
        return (
            [] if self.known else [name for given in self.arguments if isinstance(given, Node) for name in given.names]
        )

    def codes(self, frame: ModelFrame) -> Array:
        """For every row of the frame, kept or not. Negative for one that has no group."""
        if self.known is not None and self.known[0] is frame.evaluator.chunk:
            return self.known[1] if frame.positions is None else self.known[1][frame.positions]
        return self.grouping.codes([frame.value(given) for given in self.arguments])
