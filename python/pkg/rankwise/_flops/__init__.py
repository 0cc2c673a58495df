"""Flop counts and their report."""

from rankwise._flops.counter import FlopCounter
from rankwise._flops.report import FlopReport

__all__ = ["FlopCounter", "FlopReport"]
