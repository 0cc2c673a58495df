"""What a Python MPI program can do for a keyed allreduce without rankwise, tuned by hand."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
from mpi4py import MPI

Array: TypeAlias = npt.NDArray[Any]
Entries: TypeAlias = dict[Any, float]
Method: TypeAlias = Callable[[pl.DataFrame], pl.DataFrame]

comm = MPI.COMM_WORLD


def to_dict(frame: pl.DataFrame) -> Entries:
    return dict(zip(frame["k"].to_list(), frame["v"].to_list()))  # noqa: B905


def from_dict(mapping: Entries) -> pl.DataFrame:
    return pl.DataFrame({"k": list(mapping), "v": np.fromiter(mapping.values(), np.float64)})


# ---- pickled dicts ----


def merge(into: Entries, other: Entries, _datatype: object = None) -> Entries:
    get = into.get
    for key, value in other.items():
        into[key] = get(key, 0.0) + value
    return into


def dict_merge_op(mapping: Entries) -> Any:
    """The usual recipe: object allreduce with a merge function."""
    return comm.allreduce(mapping, op=merge)


def dict_allgather(mapping: Entries) -> Any:
    """Gather every pickled dict everywhere and merge locally."""
    first, *rest = comm.allgather(mapping)
    for other in rest:
        merge(first, other)
    return first


# ---- columns: transport ----


def offsets(counts: Array) -> Array:
    return np.concatenate(([0], np.cumsum(counts)[:-1]))


def allgatherv(array: Array) -> Array:
    counts = np.array(comm.allgather(len(array)))
    out = np.empty(counts.sum(), array.dtype)
    receive: Any = [out, (counts, offsets(counts))]
    comm.Allgatherv(array, receive)
    return out


def alltoallv(array: Array, send: Array) -> Array:
    recv = np.array(comm.alltoall([int(c) for c in send]))
    out = np.empty(recv.sum(), array.dtype)
    messages: Any = [array, (send, offsets(send))], [out, (recv, offsets(recv))]
    comm.Alltoallv(*messages)
    return out


def string_buffers(series: pl.Series) -> tuple[Array, Array]:
    """Offsets and bytes of a string column."""
    array = series.to_arrow(compat_level=pl.CompatLevel.oldest())
    ends = np.frombuffer(array.buffers()[1], np.int64)[array.offset :][: len(array) + 1]
    return ends - ends[0], np.frombuffer(array.buffers()[2], np.uint8)[ends[0] : ends[-1]]


def exchange(frame: pl.DataFrame, counts: Array | None = None) -> pl.DataFrame:
    """Alltoallv consecutive row blocks of the given sizes, or Allgatherv all rows."""

    def move(array: Array) -> Array:
        return allgatherv(array) if counts is None else alltoallv(array, counts)

    values = move(frame["v"].to_numpy())
    if frame["k"].dtype != pl.String:
        return pl.DataFrame({"k": move(frame["k"].to_numpy()), "v": values})
    ends, data = string_buffers(frame["k"])
    lengths = move(np.diff(ends).astype(np.int32))
    if counts is None:
        data = allgatherv(data)
    else:
        data = alltoallv(data, np.diff(ends[np.concatenate(([0], np.cumsum(counts)))]))
    ends = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=ends[1:])
    keys = pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(ends), pa.py_buffer(data))
    return pl.DataFrame({"k": pl.from_arrow(keys), "v": values})


# ---- columns: local reductions ----


def sum_polars(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.group_by("k").agg(pl.col("v").sum())


def sum_polars_streaming(frame: pl.DataFrame) -> pl.DataFrame:
    query = frame.lazy().group_by("k").agg(pl.col("v").sum())
    return query.collect(engine="streaming").rechunk()


def sum_polars_blocked(frame: pl.DataFrame) -> pl.DataFrame:
    """Group in 64 hash buckets, so that each table stays in cache."""
    bucket = (pl.col("k").hash(seed=2) % 64).cast(pl.UInt8).alias("b")
    parts = frame.with_columns(bucket).partition_by("b", include_key=False, maintain_order=False)
    return pl.concat([sum_polars(part) for part in parts], rechunk=True)


def sum_arrow(frame: pl.DataFrame) -> pl.DataFrame:
    table = frame.to_arrow().group_by("k", use_threads=False).aggregate([("v", "sum")])
    return pl.DataFrame(table).rename({"v_sum": "v"})


def sum_numpy(frame: pl.DataFrame) -> pl.DataFrame:
    keys, values = frame["k"].to_numpy(), frame["v"].to_numpy()
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
    return pl.DataFrame({"k": keys[starts], "v": np.add.reduceat(values[order], starts)})


def partitioned(local_sum: Method) -> Method:
    """Hash partition, Alltoallv, group by key, Allgatherv."""

    def run(frame: pl.DataFrame) -> pl.DataFrame:
        owner = (frame["k"].hash(seed=1) // 2**32 % comm.size).cast(pl.UInt16).to_numpy()
        rows = [np.flatnonzero(owner == rank) for rank in range(comm.size)]
        counts = np.array([len(r) for r in rows])
        return exchange(local_sum(exchange(frame[np.concatenate(rows)], counts)))

    return run


def gathered(local_sum: Method) -> Method:
    """Allgatherv everything, then group by key on every rank."""
    return lambda frame: local_sum(exchange(frame))


def column_methods(kind: str) -> dict[str, Method]:
    engines = {
        "polars eager": sum_polars,
        "polars streaming": sum_polars_streaming,
        "polars blocked": sum_polars_blocked,
        "pyarrow": sum_arrow,
    }
    if kind == "int":
        engines["NumPy"] = sum_numpy
    return {
        f"{name}, {route.__name__}": route(engine)
        for name, engine in engines.items()
        for route in (partitioned, gathered)
    }


PICKLED_METHODS = {"allreduce with merge": dict_merge_op, "allgather and merge": dict_allgather}


def dict_through_polars(mapping: Entries) -> Entries:
    return to_dict(partitioned(sum_polars_streaming)(from_dict(mapping)))
