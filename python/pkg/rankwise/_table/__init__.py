"""Text tables: reading, balancing and writing."""

from rankwise._table.balancing import balance
from rankwise._table.readers import kernel_name, read_csv, read_csv2, read_table
from rankwise._table.result import Table
from rankwise._table.writers import write_csv, write_csv2, write_table

__all__ = [
    "Table",
    "balance",
    "kernel_name",
    "read_csv",
    "read_csv2",
    "read_table",
    "write_csv",
    "write_csv2",
    "write_table",
]
