"""One rank's mistake raises on all, changes no input, and leaves the communicator usable."""

import json
import threading

import numpy as np
import pyarrow as pa
import pytest

import rankwise as rw
from operand_checks import on_threads

X, LONG = np.arange(6.0), np.arange(6000.0)
FROZEN = np.broadcast_to(0.0, 6)
TABLE = pa.table({"k": ["a"], "v": [1]})
MANY = dict.fromkeys(range(300), 1.0)


def pick(odd, theirs, usual):
    return theirs if odd else usual


# Each is a call in which one rank is the odd one out, and what the message must name.
MISMATCHES = [
    (lambda c, odd: pick(odd, c.allgather, c.allreduce)(X), "allgather.*allreduce"),
    (lambda c, odd: pick(odd, c.fsum, c.allreduce)(1.0), "fsum.*allreduce"),
    (lambda c, odd: c.allreduce(pick(odd, X.reshape(2, 3), X)), r"shape \(2, 3\), but \(6\)"),
    (lambda c, odd: c.allreduce(pick(odd, LONG, X)), "shape"),
    (lambda c, odd: c.allreduce(pick(odd, X[:2], X), np.hypot), "shape"),
    (lambda c, odd: c.allreduce(pick(odd, X.astype("f4"), X)), "dtype float32, but float64"),
    (lambda c, odd: c.allreduce((pick(odd, X.astype("f4"), X), 0), "maxloc"), "float32"),
    (lambda c, odd: c.allgather(pick(odd, X.astype("i8"), X)), "dtype int64"),
    (lambda c, odd: c.allgather(pick(odd, X.reshape(2, 3), X)), "shape after axis 0"),
    (lambda c, odd: c.allgather(pick(odd, None, X)), "an object, but an array"),
    (lambda c, odd: c.allreduce(pick(odd, MANY, X)), "a dict, but an array"),
    (lambda c, odd: c.allreduce(pick(odd, 1.0, MANY)), "an object, but a dict"),
    (lambda c, odd: c.allreduce(pick(odd, "a", [1]), "concat"), "type"),
    (lambda c, odd: c.allreduce(X, pick(odd, "max", "sum")), "op max, but sum"),
    (lambda c, odd: c.allreduce(X, pick(odd, np.hypot, "sum")), "op hypot"),
    (lambda c, odd: c.allreduce(1, pick(odd, max, "sum")), "op max"),
    (lambda c, odd: c.allreduce(MANY, pick(odd, "max", "sum")), "op max"),
    (lambda c, odd: c.allreduce(TABLE, pick(odd, "max", "sum"), key="k"), "op max"),
    (lambda c, odd: c.allreduce(TABLE, "max", key=pick(odd, "v", "k")), "key v"),
    (lambda c, odd: c.allreduce(TABLE.select(pick(odd, [0], [0, 1])), key="k"), "columns"),
    (lambda c, odd: c.allreduce(pa.table({"k": [1], "v": [pick(odd, 1.0, 1)]}), key="k"), "double"),
    (lambda c, odd: c.bcast(X, pick(odd, 1, 0)), "root 1, but 0"),
    (lambda c, odd: c.reduce(X, root=pick(odd, 1, 0)), "root 1"),
    (lambda c, odd: c.reduce(1, root=pick(odd, 1, 0)), "root 1"),
    (lambda c, odd: c.reduce(MANY, root=pick(odd, 1, 0)), "root 1"),
    (lambda c, odd: c.gather("a", pick(odd, 1, 0)), "root 1"),
    (lambda c, odd: c.scatter(X, counts=pick(odd, [6] + [0] * (c.size - 1), None)), "counts"),
    (
        lambda c, odd: c.reduce_scatter(X, "sum", pick(odd, [6] + [0] * (c.size - 1), None)),
        "counts",
    ),
    (lambda c, odd: c.allgather(X.copy(), ranges=[(odd, odd)] * c.size), "ranges"),
    (lambda c, odd: c.allreduce(LONG, compress=odd), "compress True"),
    (lambda c, odd: c.scan(X, exclusive=odd), "exclusive True"),
    (lambda c, odd: c.scan(1, exclusive=odd), "exclusive True"),
    (lambda c, odd: c.fsum(np.ones((2, 3)), axis=pick(odd, 0, 1)), r"shape \(3\), but \(2\)"),
    (lambda c, odd: c.allgather(1, serializer=pick(odd, json, None)), "serializer"),
]
MISTAKES = [
    (lambda c, odd: c.allreduce(pick(odd, np.array(["a"]), X)), TypeError, "<U1"),
    (lambda c, odd: c.allreduce(pick(odd, X.astype("f2"), X)), TypeError, "float16"),
    (lambda c, odd: c.alltoall([0] * (c.size + odd)), ValueError, "one for each"),
    (lambda c, odd: c.scan(X, exclusive=pick(odd, "no", False)), TypeError, "exclusive"),
    (lambda c, odd: c.fsum(X, axis=pick(odd, 1, 0)), ValueError, "axis=1"),
    (lambda c, odd: c.allreduce(pick(odd, [1, 2], X)), TypeError, 'NumPy.*"concat"'),
    (lambda c, odd: c.allreduce({"a": pick(odd, [1], 1)}), TypeError, 'NumPy.*"concat"'),
    (lambda c, odd: c.allreduce(pick(odd, b"ab", 1)), TypeError, "bytes"),
    (lambda c, odd: c.allreduce(pick(odd, None, 1)), TypeError, "NoneType"),
    (lambda c, odd: c.allreduce(pick(odd, object(), 1), "max"), TypeError, "object"),
    (lambda c, odd: c.allreduce(pick(odd, [1], {1}), "union"), TypeError, "set"),
    (lambda c, odd: c.allreduce(X, pick(odd, "union", "sum")), TypeError, "set"),
    (lambda c, odd: c.allreduce(X, pick(odd, "mean", "sum")), ValueError, "unknown op 'mean'"),
    (lambda c, odd: c.allreduce(X, pick(odd, np.sqrt, "sum")), TypeError, "two values"),
    (lambda c, odd: c.allreduce(X, **pick(odd, {"axis": 0}, {})), TypeError, "axis"),
    (lambda c, odd: c.allreduce(X, out=np.empty(6 - odd)), ValueError, "out has shape"),
    (lambda c, odd: c.allreduce(X, np.hypot, out=np.empty(6 - odd)), ValueError, "out has shape"),
    (lambda c, odd: c.allreduce(X, out=np.empty(6, pick(odd, "f4", "f8"))), TypeError, "float32"),
    (lambda c, odd: c.allreduce(X, out=pick(odd, FROZEN, None)), ValueError, "read-only"),
    (lambda c, odd: c.allreduce(1, out=pick(odd, X, None)), TypeError, "out="),
    (lambda c, odd: c.bcast("text", out=pick(odd, X, None)), TypeError, "out="),
    (lambda c, odd: c.allgather(pick(odd, threading.Lock(), 1)), TypeError, "pickled"),
    (lambda c, odd: c.allgather(pick(odd, 1, {}), merge=True), TypeError, "merge"),
    (lambda c, odd: c.gather(X, pick(odd, -1, 0)), ValueError, "root=-1"),
    (lambda c, odd: c.bcast(X, pick(odd, 0.0, 0)), TypeError, "root"),
    (lambda c, odd: c.scatter([0] * (c.size + 1), 1), ValueError, "one for each"),
    (lambda c, odd: c.scatter({"a": 1}, 1), TypeError, "list"),
    (lambda c, odd: c.scatter(X, 1, [7] * c.size), ValueError, "counts"),
    (lambda c, odd: c.allgather(X.copy(), ranges=[(0, odd)] * c.size), ValueError, "overlap"),
    (lambda c, odd: c.allgather(X.copy(), ranges=[(7 * odd,) * 2] * c.size), ValueError, "length"),
    (lambda c, odd: c.allreduce(TABLE, key=pick(odd, None, "k")), TypeError, "key="),
    (lambda c, odd: c.allreduce(TABLE, key=pick(odd, "z", "k")), KeyError, "'z'"),
    (lambda c, odd: c.allreduce(TABLE, pick(odd, {}, "sum"), key="k"), ValueError, "'v'"),
    (lambda c, odd: c.fsum(pick(odd, X + 1j, X)), TypeError, "real"),
    (lambda c, odd: c.fsum(pick(odd, ["1"], X)), TypeError, "real"),
]


def check_mismatches(comm):
    for call, words in MISMATCHES:
        with pytest.raises(rw.MismatchError, match=words) as caught:
            call(comm, comm.rank == 1)
        assert caught.value.rank == 1, words
        assert comm.allreduce(1) == comm.size


def check_mistakes(comm):
    for call, kind, words in MISTAKES:
        with pytest.raises(kind, match=words) as caught:
            call(comm, comm.rank == 1)
        assert isinstance(caught.value, rw.Error), words
        assert comm.allreduce(1) == comm.size
    assert X.tolist() == list(range(6))


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("check", [check_mismatches, check_mistakes])
def test_faults_reach_all_ranks(rw_comm, check):
    check(rw_comm)


@pytest.mark.ranks(2)
@pytest.mark.parametrize("check", [check_mismatches, check_mistakes])
def test_faults_reach_all_threads(rw_comm, check):
    on_threads(rw_comm, 2, check)


@pytest.mark.ranks(1, 2)
def test_columns_that_cannot_be_reduced(rw_comm):
    for columns, op, words in (
        ({"k": [[1]], "v": [1]}, "sum", "cannot be a key"),
        ({"k": [1], "name": ["a"]}, "sum", "column 'name'"),
        ({"k": [1], "v": [1.5]}, "bor", 'column "v"'),
        ({"k": [1, 1], "v": [1, 2]}, lambda a, b: a + b / 7, "cast the column"),
    ):
        with pytest.raises(TypeError, match=words):
            rw_comm.allreduce(pa.table(columns), op, key="k")


class Broken(Exception):
    pass


def fail_if(condition, result):
    if condition:
        raise Broken("on purpose")
    return result


def expect_broken(comm, call):
    with pytest.raises(Broken if comm.rank == 1 else rw.PeerError, match="on purpose"):
        call()
    assert comm.allreduce(1) == comm.size


@pytest.mark.ranks(2, 3)
def test_an_operator_that_raises(rw_comm):
    def op(a, b):
        return fail_if(rw_comm.rank == 1, a + b)

    x = X.copy()
    expect_broken(rw_comm, lambda: rw_comm.allreduce(x, op, out=x))
    assert x.tolist() == X.tolist()
    keys_for_all = pa.table({"k": list(MANY), "v": list(MANY.values())})  # so rank 1 owns some
    expect_broken(rw_comm, lambda: rw_comm.allreduce(keys_for_all, op, key="k"))
    expect_broken(rw_comm, lambda: rw_comm.reduce_scatter(MANY, op))
    for operand in (X, LONG, 1, {"a": 1}, MANY):
        expect_broken(rw_comm, lambda x=operand: rw_comm.allreduce(x, op))
        expect_broken(rw_comm, lambda x=operand: rw_comm.reduce(x, op, 1))
        expect_broken(rw_comm, lambda x=operand: rw_comm.scan(x, op))


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("failing", ["dumps", "loads"])
def test_a_serializer_that_raises(rw_comm, failing):
    class Serializer:
        def dumps(value):
            return fail_if(rw_comm.rank == 1 and failing == "dumps", json.dumps(value).encode())

        def loads(data):
            return fail_if(rw_comm.rank == 1 and failing == "loads", json.loads(data))

    items, options = [1] * rw_comm.size, {"serializer": Serializer}
    expect_broken(rw_comm, lambda: rw_comm.bcast(items, 1, **options))
    expect_broken(rw_comm, lambda: rw_comm.scatter(items, 1, **options))
    expect_broken(rw_comm, lambda: rw_comm.gather(items, 1, **options))
    expect_broken(rw_comm, lambda: rw_comm.allreduce({"a": 1}, **options))
    expect_broken(rw_comm, lambda: rw_comm.allreduce(1, **options))
