"""Grids and meshes that are cut over the ranks."""

from rankwise._grid.decomposition import Decomposition
from rankwise._grid.index_map import IndexMap
from rankwise._grid.slabs import Slab

__all__ = ["Decomposition", "IndexMap", "Slab"]
