"""Trains one XGBoost model on the rows of all ranks. It needs the `xgboost` extra."""

import functools
import ipaddress
import os
import socket
import stat
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xgboost
from xgboost.core import XGBoostError
from xgboost.tracker import RabitTracker

from rankwise._comm import Comm
from rankwise._context import Context, worker_count
from rankwise._convert.host import is_instance
from rankwise._runtime import errors
from rankwise._runtime.channel import CommLike

__all__ = ["communicator"]

_SECONDS_TO_LEAVE = 10
# XGBoost has one exception class; this file reports what fails between its workers.
_LOST_CONNECTION = "collective/result.cc"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # linger, for no time


@contextmanager
def communicator(
    comm: CommLike = None, *, host: str | None = None, context: Context | None = None
) -> Iterator[Comm]:
    """Collective. A `with` block in which XGBoost trains one model on the rows of all ranks.

    Inside it, making a `DMatrix` and training are collective. A data frame's category columns get
    one dictionary on all ranks, and XGBoost keeps to the context's threads. As in `Comm.together`,
    an exception on one rank raises on all.

    XGBoost's ranks talk over TCP. They meet on loopback if they share a machine, and otherwise at
    `host`, an address of rank 0, by default that of its host name.
    """
    ranks = Comm(comm)
    # The tracker outlives the block, since a rank that fails does not wait there for the others.
    with ExitStack() as tracking, ranks.together():
        with xgboost.config_context(nthread=worker_count(context, ranks)):
            if ranks.size == 1:
                yield ranks
                return
            meeting = tracking.enter_context(_tracker(ranks, host)) if ranks.rank == 0 else None
            lost = None
            try:
                with _worker(ranks.bcast(meeting), ranks.rank), _matrices_in_step(ranks):
                    yield ranks
            except XGBoostError as error:
                if _LOST_CONNECTION not in str(error):
                    raise
                lost = error
        ranks._agree("xgboost.communicator")  # raises the error of the rank that hung up
        if lost:
            raise lost


@contextmanager
def _tracker(ranks: Comm, host: str | None) -> Iterator[dict[str, Any]]:
    if host is None:
        host = "127.0.0.1" if ranks.local_size == ranks.size else _own_address()
    tracker = RabitTracker(ranks.size, host, sortby="task")
    tracker.start()
    try:
        yield tracker.worker_args()
    finally:
        with suppress(XGBoostError):  # the block has the error that kept a worker away
            tracker.wait_for(_SECONDS_TO_LEAVE)
        with suppress(XGBoostError):
            tracker.free()


def _own_address() -> str:
    name = socket.gethostname()
    with suppress(OSError):
        if not ipaddress.ip_address(address := socket.gethostbyname(name)).is_loopback:
            return address
    raise errors.error(
        "value",
        f"the host name {name!r} gives no address at which other machines could reach XGBoost's "
        "tracker; pass one of rank 0's as host=",
    )


@contextmanager
def _worker(meeting: dict[str, Any], rank: int) -> Iterator[None]:
    before = _open_sockets()
    # The tracker sorts the ids as text.
    xgboost.collective.init(**meeting, dmlc_task_id=f"{rank:010d}")
    connections = _open_sockets() - before
    try:
        yield
    except BaseException:
        # XGBoost can deadlock when it reads the end of a connection, but not when that is reset.
        for descriptor, _ in connections & _open_sockets():
            with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        raise
    finally:
        # Hanging up is what ends the wait of the others, if they are inside XGBoost.
        with suppress(XGBoostError):
            xgboost.collective.finalize()


def _open_sockets() -> set[tuple[int, int]]:
    """Descriptors, with the inodes that tell a later socket of the same number apart."""
    found = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # closed since
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                found.add((descriptor, status.st_ino))
    return found


@contextmanager
def _matrices_in_step(ranks: Comm) -> Iterator[None]:
    """XGBoost takes each rank's column order and category codes on trust, and has no hook."""

    def guarded(construct: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(construct)
        def __init__(self: object, data: object, *args: object, **kwargs: object) -> None:
            if data is not None:  # XGBoost's own slices have none
                data = _with_shared_categories(ranks, data)
            construct(self, data, *args, **kwargs)

        return __init__

    kinds: list[Any] = [xgboost.DMatrix, xgboost.QuantileDMatrix]
    with ExitStack() as restoring:
        for kind in kinds:
            restoring.callback(setattr, kind, "__init__", kind.__init__)
            kind.__init__ = guarded(kind.__init__)
        yield


def _with_shared_categories(ranks: Comm, data: Any) -> Any:
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    elif is_instance(data, "polars", "Series") or is_instance(data, "pandas", "Series"):
        data = data.to_frame()
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        data = pa.table(data)  # polars' frames and rw.Tables
    own = _categories_of(data)
    shape: Sequence[int] = getattr(data, "shape", ())
    columns = list(own) or (f"{shape[1]} unnamed ones" if len(shape) == 2 else None)
    described: list[Any] = ranks.allgather([columns, own, shape[:1] == (0,)])

    for rank, (theirs, categories, is_empty) in enumerate(described):
        if theirs != described[0][0]:
            message = f"has the columns {theirs}, and rank 0 {described[0][0]}; pass the same"
            raise _refusal("mismatch", rank, message)
        for name, values in categories.items():
            if (values is None) != (described[0][1][name] is None):
                message = f"and rank 0 differ in whether {name!r} is a category; pass one type"
                raise _refusal("mismatch", rank, message)
            if is_empty and values is not None:
                message = "has no rows, which XGBoost refuses with categories; use rw.balance first"
                raise _refusal("value", rank, message)
    for name, values in own.items():
        if any(categories[name] != values for _, categories, _ in described):
            union = {value for _, categories, _ in described for value in categories[name]}
            data = _recoded(data, name, sorted(union))
    return data


def _refusal(kind: str, rank: int, message: str) -> Exception:
    return errors.error(kind, f"DMatrix: rank {rank} {message}", rank=rank, shared=True)


def _categories_of(data: Any) -> dict[Any, list[Any] | None]:
    """Each column's categories in the order of their codes, or None; empty for no data frame."""
    if isinstance(data, pa.Table):
        return {
            name: column.combine_chunks().dictionary.to_pylist()
            if pa.types.is_dictionary(column.type)
            else None
            for name, column in zip(data.column_names, data.columns, strict=True)
        }
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        return {
            name: kind.categories.tolist() if isinstance(kind, pandas.CategoricalDtype) else None
            for name, kind in data.dtypes.items()
        }
    return {}


def _recoded(data: Any, name: Any, categories: list[Any]) -> Any:
    if not isinstance(data, pa.Table):
        data = data.copy(deep=False)
        data[name] = data[name].cat.set_categories(categories)
        return data
    column, dictionary = data[name].combine_chunks(), pa.array(categories)
    codes = pc.index_in(column.dictionary.cast(dictionary.type), dictionary).take(column.indices)
    recoded = pa.DictionaryArray.from_arrays(codes, dictionary)
    return data.set_column(data.column_names.index(name), name, recoded)
