"""The arguments that say which rank gets what: root, counts, ranges and lists by rank."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Root: TypeAlias = SupportsIndex
Counts: TypeAlias = Iterable[SupportsIndex]
Ranges: TypeAlias = Iterable[Iterable[SupportsIndex]]


def _integers(rule: str, values: Iterable[SupportsIndex]) -> list[int]:
    try:
        return [operator.index(value) for value in values]
    except TypeError as error:
        raise TypeError(f"{rule}: {error}") from None


def to_root(root: SupportsIndex, ranks: int) -> int:
    rank = _integers("root must be an integer", [root])[0]
    if not 0 <= rank < ranks:
        raise ValueError(f"root={rank} is not a rank; it must be from 0 to {ranks - 1}")
    return rank


def to_counts(counts: Counts | None) -> list[int] | None:
    return None if counts is None else _integers("counts must be a list of integers", counts)


def to_ranges(ranges: Ranges) -> list[list[int]]:
    rule = "ranges must be a (start, stop) pair of integers for each rank"
    try:
        pairs = [_integers(rule, pair) for pair in ranges]
    except TypeError:
        raise TypeError(rule) from None
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(rule)
    return pairs


def one_for_each_rank(call: str, x: object, ranks: int, what: str) -> Sequence[Any]:
    if not isinstance(x, list | tuple):
        raise TypeError(f"{call} takes {what} with an item for each rank, not {type(x).__name__}")
    if len(x) != ranks:
        raise ValueError(
            f"{call} was given a list of {len(x)} items; it needs one for each of the {ranks} ranks"
        )
    return x


def blocks(call: str, array: Any, counts: list[int] | None, ranks: int) -> list[Any]:
    """Each rank's block of axis 0."""
    if not array.shape:
        raise ValueError(f"{call} cannot split a 0-dimensional array; reshape it to (1,)")
    rows = len(array)
    if counts is None:
        counts = [rows // ranks + (rank < rows % ranks) for rank in range(ranks)]
    elif len(counts) != ranks or min(counts) < 0 or sum(counts) != rows:
        raise ValueError(
            f"counts must have an entry for each of the {ranks} ranks, none negative, "
            f"adding up to the array's {rows} rows"
        )
    return [array[a:b] for a, b in itertools.pairwise([0, *itertools.accumulate(counts)])]


def refuse(reason: str, **arguments: object) -> None:
    """Raise if any of these was given."""
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"{name}= {reason}")
