"""Grids and meshes that are cut over the ranks."""

from rankwise._netcdf.slabs import Decomposition

__all__ = ["Decomposition"]
