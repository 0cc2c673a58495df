"""Tables in the core's wire format, to travel inside other values. Import it late, as `tables`."""

import pickle
from typing import Any

import pyarrow as pa

from rankwise._convert.tables import batches_of, from_batches
from rankwise._runtime import core


def encode(rows: pa.Table) -> memoryview:
    """The rows without their schema."""
    return memoryview(core.call("rw_table_encode", batches=batches_of(rows)).buffers[0])


def decode(message: bytes | memoryview, schema: pa.Schema) -> pa.Table:
    sample = batches_of(pa.Table.from_batches([], schema))
    reply = core.call("rw_table_decode", arrays=[message], batches=sample)
    return from_batches(reply.batches, schema)


class OwnRows:
    """Unpickles as the table. Pickling a slice of one would send all that it was cut from."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __reduce__(self) -> tuple[Any, ...]:
        schema = self._table.schema.serialize().to_pybytes()
        try:
            return _load, (pickle.PickleBuffer(encode(self._table)), schema)
        except TypeError:  # a type that the core lacks, such as a struct without fields
            return pa.table, (self._table,)


def _load(message: bytes | memoryview, schema: bytes) -> pa.Table:
    return decode(message, pa.ipc.read_schema(pa.py_buffer(schema)))
