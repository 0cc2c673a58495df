"""A table with a column of every Arrow layout."""

import datetime
import decimal
import uuid

import numpy as np
import pyarrow as pa

ROWS = 60


def column(values, kind=None):
    return pa.array(values * (ROWS // len(values)), kind)


def every_type():
    words = ["a", None, "longer than twelve bytes", "", "é"]
    lists = [[1, None], None, [], [2, 3, 4]]
    tags = column([0, 1, 1], pa.int8())
    return pa.table(
        {
            "null": column([None]),
            "bool": column([True, None, False]),
            "half": column([np.float16(1.5), None], pa.float16()),
            "decimal32": column([decimal.Decimal("1.25"), None], pa.decimal32(5, 2)),
            "decimal256": column([decimal.Decimal("-1.25"), None], pa.decimal256(50, 2)),
            "zoned": column([datetime.datetime(2020, 1, 2), None], pa.timestamp("ms", "+05:30")),
            "interval": column([(1, 2, 3), None], pa.month_day_nano_interval()),
            "string": column(words),
            "large": column(words, pa.large_string()),
            "view": column(words, pa.string_view()),
            "fixed": column([b"abc", None, b"def"], pa.binary(3)),
            "ordered": column(words, pa.dictionary(pa.int8(), pa.string(), ordered=True)),
            "list": column(lists),
            "large list": column(lists, pa.large_list(pa.int8())),
            "list view": column(lists, pa.list_view(pa.int8())),
            "pair": column([[1, 2], None, [None, 3]], pa.list_(pa.int16(), 2)),
            "map": column([{"k": 1}, None, {}], pa.map_(pa.string(), pa.int8())),
            "struct": column([{"s": "x", "in": {"l": [1]}}, None, {"s": None, "in": None}]),
            "structs": column([[{"s": "x"}, {"s": "y"}], None, [{"s": "z"}]]),
            "sparse": pa.UnionArray.from_sparse(tags, [pa.array(range(ROWS)), column(words)]),
            "dense": pa.UnionArray.from_dense(
                tags, pa.array(range(ROWS), pa.int32()), [pa.array(range(ROWS)), column(words)]
            ),
            "runs": pa.RunEndEncodedArray.from_arrays([7, 31, ROWS], ["a", None, "b"]),
            "uuid": column([uuid.UUID(int=7).bytes, None], pa.uuid()),
        },
        metadata={"kept": "yes"},
    )
