"""Spark's INT96 timestamps, which reach further than pyarrow's nanoseconds."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankwise._parquet.files import File, parquet_reader

_MOST_MILLISECONDS = 2**63 // 10**6


def has_far_times(file: File, footer: pq.FileMetaData, columns: Collection[str] | None) -> bool:
    """Whether an INT96 among the columns is beyond nanoseconds. The type has no statistics."""
    old = [i for i in range(footer.num_columns) if footer.schema.column(i).physical_type == "INT96"]
    if not old:
        return False
    with file.open() as opened:
        reader = parquet_reader(opened, footer, int96_unit="ms").reader
        paths = reader.column_paths
        names = {paths[i][0] for i in old if columns is None or paths[i][0] in columns}
        if not names:
            return False
        leaves = [i for i, path in enumerate(paths) if path[0] in names]
        batches = reader.iter_batches(1 << 16, range(footer.num_row_groups), leaves, False)
        return any(_is_far(column) for batch in batches for column in batch.columns)


def _is_far(values: pa.Array) -> bool:
    if pa.types.is_struct(values.type):
        return any(map(_is_far, values.flatten()))
    if values.type.num_fields:
        return _is_far(values.values)
    if not pa.types.is_timestamp(values.type) or values.type.unit != "ms":
        return False
    return (pc.max(pc.abs(values.cast(pa.int64()))).as_py() or 0) >= _MOST_MILLISECONDS
