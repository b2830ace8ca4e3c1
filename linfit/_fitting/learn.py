"""The passes in which transforms learn from rows that are read in pieces."""

from collections.abc import Mapping, Sequence
from typing import Any

from linfit._data.chunk import Chunk, Source
from linfit._formula.tree import Node
from linfit._linalg.arrays import quiet
from linfit._variables.by_group import evaluator_for
from linfit._variables.learned import Key, Learned, Unlearned


def learn(nodes: Sequence[Node], env: Mapping[str, Any], source: Source, learned: Learned, first: Chunk) -> None:
    """Make as many passes as the deepest transform has steps. Each reads only the columns that it needs."""
    by = () if learned.groups is None else learned.groups[0]

    @quiet
    def shares(chunk: Chunk, pending: Sequence[Node]) -> dict[Key, Any]:
        evaluator, found = evaluator_for(chunk, env, learned, source.whole), {}
        for node in pending:
            try:
                evaluator.variable(node)
            except Unlearned as unlearned:
                found[unlearned.key] = unlearned.share
        return found

    def merge(a: dict[Key, Any], b: dict[Key, Any]) -> dict[Key, Any]:
        return a | b | {key: a[key] + b[key] for key in a.keys() & b.keys()}

    while pending := [node for node in nodes if shares(first, [node])]:
        learned.update(source.reduce(source.header.used_by(*pending, *by), lambda chunk: shares(chunk, pending), merge))
