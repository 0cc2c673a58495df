"""Puts the right rows on the right rank: shuffles, aggregates and sorts."""

from rankwise._rows.aggregating import aggregate
from rankwise._rows.shuffling import shuffle
from rankwise._rows.sorting import sort

__all__ = ["aggregate", "shuffle", "sort"]
