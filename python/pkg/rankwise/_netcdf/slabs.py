"""Blocks and sizes of variables."""

from typing import SupportsIndex

from rankwise._grid.slabs import Integers, Slab, integers, sizes

__all__ = ["Integers", "Slab", "integers", "size_of"]


def size_of(size: SupportsIndex | None) -> int:
    """The size of a dimension, as the core takes it: 0 is unlimited."""
    return 0 if size is None else sizes([size], "size")[0]
