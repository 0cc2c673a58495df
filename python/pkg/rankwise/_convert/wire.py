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
        if any(map(_defies_ipc, self._table.schema.types)):
            return tuple(self._table.__reduce__())
        schema = self._table.schema.serialize().to_pybytes()
        try:
            return _load, (pickle.PickleBuffer(encode(self._table)), schema)
        except (TypeError, NotImplementedError):  # a type that the core or the C interface lacks
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, self._table.schema) as writer:
                writer.write_table(self._table)
            return _load_stream, (sink.getvalue().to_pybytes(),)


def _defies_ipc(kind: pa.DataType) -> bool:
    """Whether it has categories that a serialized schema misstates, such as `pandas.cut` makes."""
    if isinstance(kind, pa.BaseExtensionType):
        return _defies_ipc(kind.storage_type)
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        return isinstance(values, pa.BaseExtensionType | pa.DictionaryType) or _defies_ipc(values)
    return any(_defies_ipc(kind.field(i).type) for i in range(kind.num_fields))


def _load(message: bytes | memoryview, schema: bytes) -> pa.Table:
    return decode(message, pa.ipc.read_schema(pa.py_buffer(schema)))


def _load_stream(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
