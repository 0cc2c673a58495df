"""Parquet: pyarrow reads and writes the files, and this shares them among the ranks."""

from rankwise._parquet.readers import read_parquet, scan_parquet
from rankwise._parquet.writers import write_parquet

__all__ = ["read_parquet", "scan_parquet", "write_parquet"]
