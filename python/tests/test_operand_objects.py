"""The collectives on dicts, scalars and other objects, against plain Python."""

import collections
import copy
import datetime
import fractions
import functools
import json
import math
import operator
import random

import numpy as np
import pytest

import rankwise as rw
from operand_checks import assert_at_root, assert_same, everywhere

FUNCTIONS = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": max,
    "min": min,
    "band": operator.and_,
    "bor": operator.or_,
    "bxor": operator.xor,
    "union": operator.or_,
    "intersection": operator.and_,
    "concat": operator.add,
}
KEYS = [
    lambda n: n * 2**40 - 7,
    lambda n: "shared prefix é" * (n % 3) + str(n),
    lambda n: (str(n), n % 5, None, b"x", frozenset([str(n)])),
    lambda n: [n, str(n), n + 0.5, 2**70 + n, datetime.date.fromordinal(n + 1)][n % 5],
]
VALUES = [
    (lambda r: r.randint(-9, 9), ["sum", "prod", "max", "min", "band", "bor", "bxor"]),
    (lambda r: r.randint(-9, 9) / 4, ["sum", "prod", "max", "min"]),
    (lambda r: r.choice([1, 2.5, fractions.Fraction(1, 4)]), ["sum", "max"]),
    (lambda r: set(r.sample("abcd", 3)), ["union", "intersection"]),
    (lambda r: [r.random()], ["concat"]),
    (lambda r: r.choice(["a", "bc"]), ["concat", "min", lambda a, b: f"({a} {b})"]),
]
CASES = [(value, op) for value, ops in VALUES for op in ops]


def assert_equal(got, want):
    assert got == want
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert all(type(got[key]) is type(value) for key, value in want.items())


def serial(maps, op):
    function, result = FUNCTIONS.get(op, op), {}
    for entries in maps:
        for key, value in entries.items():
            result[key] = function(result[key], value) if key in result else value
    return result


def draw_maps(rng, count, size, key, value):
    sizes = [0 if i == 1 and count > 2 else size for i in range(count)]
    return [{key(n): value(rng) for n in rng.sample(range(2 * size), k)} for k in sizes]


def dict_reductions(comm):
    rng = random.Random(1)
    for turn, (value, op) in enumerate(CASES):
        for size, key in ((4, KEYS[turn % 4]), (280, KEYS[turn % 2]), (280, KEYS[2 + turn % 2])):
            maps = draw_maps(rng, comm.size, size, key, value)
            mine, want = copy.deepcopy(maps[comm.rank]), serial(maps, op)
            root, options = rng.randrange(comm.size), {"compress": turn % 3 == 0}
            total = comm.allreduce(mine, op, **options)
            assert_equal(total, want)
            assert list(total) == comm.bcast(list(total))
            assert_at_root(comm, root, comm.reduce(mine, op, root, **options), want, assert_equal)
            shares = comm.allgather(comm.reduce_scatter(mine, op, **options))
            assert sum(map(len, shares)) == len(want)
            assert_equal(serial(shares, None), want)
            assert mine == maps[comm.rank]


def lists_of_dicts(comm):
    rng = random.Random(2)
    for turn, (value, op) in enumerate(CASES):
        size = 280 // comm.size if turn % 3 else 2
        lists = [draw_maps(rng, comm.size, size, KEYS[turn % 2], value) for _ in range(comm.size)]
        want = serial([maps[comm.rank] for maps in lists], op)
        assert_equal(comm.reduce_scatter(lists[comm.rank], op), want)


def objects(comm):
    rng = random.Random(3)
    for value, op in CASES:
        rows = [[value(rng) for _ in range(comm.size)] for _ in range(comm.size)]
        wants = [functools.reduce(FUNCTIONS.get(op, op), c) for c in zip(*rows, strict=True)]
        mine, root = copy.deepcopy(rows[comm.rank]), rng.randrange(comm.size)
        assert_equal(comm.allreduce(mine[0], op), wants[0])
        assert_at_root(comm, root, comm.reduce(mine[0], op, root), wants[0], assert_equal)
        assert_equal(comm.reduce_scatter(mine, op), wants[comm.rank])
        assert mine == rows[comm.rank]


def scalars(comm):
    n, last = comm.size, comm.rank == comm.size - 1
    assert_equal(comm.allreduce(True), n)
    assert_equal(comm.allreduce(True, "band"), True)
    assert_equal(comm.allreduce(2**62), n * 2**62)
    assert_equal(comm.allreduce(2**40, "prod"), 2 ** (40 * n))
    assert_equal(comm.allreduce(0.5 if last else 0), 0.5)
    assert_equal(comm.allreduce(1j), n * 1j)
    assert_equal(comm.allreduce(np.float32(0.5)), np.float32(n / 2))
    assert_equal(comm.allreduce(np.float64(0.5)), np.float64(n / 2))
    assert_equal(comm.allreduce(np.True_), np.int64(n))
    assert_equal(comm.allreduce(np.uint8(20)), np.uint8(20 * n))
    assert_equal(comm.allreduce(datetime.timedelta(1)), datetime.timedelta(n))
    assert comm.allreduce(np.str_(comm.rank), "min") == "0"
    assert_equal(comm.allreduce(b"ab", "concat"), b"ab" * n)
    assert_equal(comm.allreduce(frozenset([comm.rank]), "union"), frozenset(range(n)))
    assert comm.allreduce((1.5, -comm.rank), "minloc") == (1.5, 1 - n)
    assert comm.allreduce((comm.rank, "here"), "maxloc") == (n - 1, "here")
    for op in ("max", "min"):
        for other in (1, 1.0):
            assert math.isnan(comm.allreduce(math.nan if last else other, op))
            assert math.isnan(comm.allreduce(math.nan if comm.rank == 0 else other, op))


def moved_objects(comm):
    for make in (lambda r: {"k": r, r: [r]}, str, lambda r: b"x" * 9000 * r, lambda r: r or None):
        items, root = [make(rank) for rank in range(comm.size)], comm.size // 2
        for compress in (False, True):
            at_root = items if comm.rank == root else None
            assert comm.allgather(items[comm.rank], compress=compress) == items
            assert comm.gather(items[comm.rank], root, compress=compress) == at_root
            assert comm.bcast(items[comm.rank], root, compress=compress) == items[root]
            assert comm.scatter(at_root, root, compress=compress) == items[comm.rank]
    mine = {"shared": comm.rank, comm.rank: 0}
    union = {"shared": comm.size - 1} | dict.fromkeys(range(comm.size), 0)
    assert comm.allgather(mine, merge=True) == union
    assert comm.gather(mine, merge=True) == (union if comm.rank == 0 else None)


def integers_in_dicts(comm):
    first, last = comm.rank == 0, comm.rank == comm.size - 1
    for padding in ({}, dict.fromkeys(range(1, 300), 1)):
        assert_equal(comm.allreduce(padding | {0: 2**53 + 1})[0], comm.size * (2**53 + 1))
        mixed = comm.allreduce(padding | {0: 2**53 + 1} if first else {-1: 0.5})
        assert_equal(mixed[0], 2**53 + 1)
        assert_equal(comm.allreduce(padding | {0: True})[0], comm.size)
        assert comm.allreduce(padding | {0: np.int8(100)})[0] == 100 * comm.size
        assert comm.allreduce(padding | {0: 2**80}, "max")[0] == 2**80
        assert math.isnan(comm.allreduce({0: math.nan} if last else padding | {0: 1.0}, "max")[0])
        for op, big in (("sum", 2**63 - 1), ("prod", 2**32), ("sum", np.array([-(2**63)]))):
            if comm.size > 1:
                with pytest.raises(OverflowError, match="key 0 "):
                    comm.allreduce(padding | {0: big}, op)
        for theirs, op in ((0.5, "sum"), (np.int64(1), "max")):
            if comm.size > 1:
                with pytest.raises(rw.MismatchError, match="same type"):
                    comm.allreduce(padding | {0: np.uint64(2**53 + 1) if first else theirs}, op)
        if comm.size > 2:
            swing = [2**63 - 1, 1, -1, 0, 0, 0][comm.rank]
            assert comm.allreduce(padding | {0: swing})[0] == 2**63 - 1


def kinds_of_dict(comm):
    n = comm.size
    for size in (3, 300):
        words = [f"w{i}" for i in range(size)]
        assert_equal(comm.allreduce(collections.Counter(words)), collections.Counter(words * n))
    totals = comm.allreduce(collections.defaultdict(lambda: -1, a=1))
    assert (totals["a"], totals["b"]) == (n, -1)
    assert comm.allreduce({}) == {}
    odd = dict.fromkeys(["", "\0", *map(str, range(300))], 1)
    for entries in (odd, odd | {"\ud800": 1}):
        assert comm.allreduce(entries) == dict.fromkeys(entries, n)
    gradient = {"w": np.ones(3)}
    assert_same(comm.allreduce(gradient)["w"], np.full(3, float(n)))
    assert_same(gradient["w"], np.ones(3))
    assert comm.allreduce({"k": (comm.rank % 2, comm.rank)}, "minloc") == {"k": (0, 0)}
    # Keys that are equal in different types must meet on one rank.
    key = [int, float, np.int64][comm.rank % 3]
    assert comm.allreduce({key(i): 1 for i in range(300)}) == dict.fromkeys(range(300), n)


def serializers(comm):
    ranks = list(range(comm.size))
    assert comm.allgather((comm.rank,), serializer=json) == [[rank] for rank in ranks]
    assert comm.bcast((1, 2), serializer=json) == [1, 2]
    assert comm.scatter([(rank,) for rank in ranks], serializer=json) == [comm.rank]
    assert comm.allreduce((comm.rank,), "concat", serializer=json) == ranks
    for size in (2, 300):
        total = comm.allreduce({str(i): (1,) for i in range(size)}, "concat", serializer=json)
        assert total == {str(i): [1] * comm.size for i in range(size)}


test_on_ranks, test_on_threads = everywhere(
    dict_reductions,
    lists_of_dicts,
    objects,
    scalars,
    moved_objects,
    integers_in_dicts,
    kinds_of_dict,
    serializers,
)
