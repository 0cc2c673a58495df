"""pandas keeps an evenly spaced index in a schema's metadata, where it cannot follow its rows."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

_PANDAS = b"pandas"


class RangeIndex(NamedTuple):
    name: str
    labels: range

    def values(self, first: int, count: int) -> pa.Array:
        some = self.labels[first : first + count]
        return pa.array(np.arange(some.start, some.stop, some.step, dtype=np.int64))


def is_in(schema: pa.Schema) -> bool:
    if b'"range"' not in (schema.metadata or {}).get(_PANDAS, b""):
        return False
    return any(isinstance(index, dict) for index in schema.pandas_metadata["index_columns"])


def as_column(schema: pa.Schema, rows: int) -> tuple[pa.Schema, RangeIndex | None]:
    """The schema without such an index. One that has a name is data, and becomes a last column."""
    if not is_in(schema):
        return schema, None
    notes, index = schema.pandas_metadata, None
    given = notes["index_columns"][0]
    name, labels = given["name"], range(given["start"], given["stop"], given["step"])
    notes["index_columns"] = []
    # With another length it is left over from other rows, and pandas would ignore it too.
    if name is not None and str(name) not in schema.names and len(labels) == rows:
        index = RangeIndex(str(name), labels)
        schema = schema.append(pa.field(index.name, pa.int64()))
        notes["index_columns"] = [index.name]
        kinds = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        notes["columns"].append({"name": name, "field_name": index.name, **kinds})
    return schema.with_metadata(schema.metadata | {_PANDAS: json.dumps(notes)}), index
