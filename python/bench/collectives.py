"""Times reductions on 2 ranks beside mpi4py, polars, NumPy, pickle and math.fsum.

    python python/bench/collectives.py [CASE ...] [--repeat R] [--keys N] [--only WORD ...]

In the keyed cases each rank holds N distinct keys in random order, half of them common to all
ranks, with float64 values, and must end with the sum for each key. Every method is checked against
an independent answer. A time is the slowest rank's, and the median of R runs after a warm-up
(at most 2 for dicts). Inputs are built and results freed outside the timed region. The methods take
turns, except that the keyed columns are timed both ways: a virtual machine may give freed pages
back to its host within seconds, which makes the first call after a pause slower than those in a
loop.
"""

import argparse
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

import rankwise as rw
from rankwise import _launch

Methods: TypeAlias = dict[str, Callable[[Any], Any]]

OURS = "rankwise"
ONE_THREAD = dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def race(
    options: argparse.Namespace,
    methods: Mapping[str, Callable[[Any], Any]],
    make_input: Callable[[], Any],
    is_right: Callable[[Any], bool],
    loops: int = 1,
    in_turns: bool = True,
) -> dict[str, float]:
    """Each method's seconds for one call."""
    from mpi4py import MPI

    chosen = [m for m in methods if m == OURS or any(word in m for word in options.only)]
    samples: dict[str, list[float]] = {name: [] for name in chosen}
    runs = [(turn, name) for name in chosen for turn in range(options.repeat + 1)]
    for turn, name in sorted(runs, key=lambda run: run[0]) if in_turns else runs:
        method, operand, result = methods[name], make_input(), None
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        for _ in range(loops):
            result = method(operand)
        samples[name].append(MPI.COMM_WORLD.allreduce(time.perf_counter() - start, MPI.MAX))
        if turn == 0 and not is_right(result):
            raise AssertionError(f"{name} gave a wrong result")
    return {name: statistics.median(times[1:]) / loops for name, times in samples.items()}


def report(case: str, seconds: Mapping[str, float]) -> None:
    """Print a row with our speed as a multiple of the fastest peer's."""
    peer = min((name for name in seconds if name != OURS), key=seconds.__getitem__)
    scale, unit = (1e6, "µs") if seconds[peer] < 1e-3 else (1e3, "ms")
    ours, theirs = (f"{seconds[name] * scale:.4g} {unit}" for name in (OURS, peer))
    rw.Comm().print(f"| {case} | {ours} | {peer}, {theirs} | {seconds[peer] / seconds[OURS]:.2f} |")


def keyed_input(rank: int, n: int) -> tuple[Any, Any]:
    """One rank's scattered 48-bit keys and their values."""
    rng = np.random.default_rng(rank)
    ids = np.arange(n, dtype=np.uint64)
    ids[n // 2 :] += np.uint64(rank * n)
    keys = rng.permutation(ids) * np.uint64(0x9E3779B97F4A7C15) & np.uint64(2**48 - 1)
    return keys.astype(np.int64), rng.random(n)


def keyed(options: argparse.Namespace, container: str, kind: str) -> None:
    import polars as pl

    import _keyed_peers as peers

    comm = rw.Comm()
    inputs = [keyed_input(rank, options.keys) for rank in range(comm.size)]
    all_keys, all_values = map(np.concatenate, zip(*inputs, strict=True))
    unique, inverse = np.unique(all_keys, return_inverse=True)
    sums = np.bincount(inverse, all_values)
    keys, values = inputs[comm.rank]
    if kind == "str":
        keys = [f"key_{k:012x}" for k in keys.tolist()]
    frame = pl.DataFrame({"k": keys, "v": values})

    def is_right(result: Any) -> bool:
        rows = peers.from_dict(result) if isinstance(result, dict) else pl.DataFrame(result)
        if kind == "str":
            rows = rows.with_columns(pl.col("k").str.strip_prefix("key_").str.to_integer(base=16))
        rows = rows.sort("k")
        return np.array_equal(rows["k"], unique) and np.allclose(rows["v"], sums, 1e-12, 0)

    case = f"{container}, {kind} keys"
    if container == "columns":
        ours = {OURS: functools.partial(comm.allreduce, key="k")}
        timed = functools.partial(
            race, options, ours | peers.column_methods(kind), lambda: frame, is_right
        )
        report(case, timed(in_turns=False))
        report("the same, in turns with the peers", timed(in_turns=True))
        return
    # The pickled methods overwrite their input, so each run gets a copy.
    converting = "through polars"
    methods: Methods = {
        OURS: comm.allreduce,
        converting: peers.dict_through_polars,
        **peers.PICKLED_METHODS,
    }
    options = argparse.Namespace(**vars(options) | {"repeat": min(options.repeat, 2)})
    seconds = race(options, methods, peers.to_dict(frame).copy, is_right)
    through_polars = seconds.pop(converting, None)
    report(case, seconds)
    if through_polars:
        report("the same", {OURS: seconds[OURS], converting: through_polars})


def dense_size(options: argparse.Namespace, case: str, size: int, loops: int) -> None:
    from mpi4py import MPI

    comm, world = rw.Comm(), MPI.COMM_WORLD
    send = np.full(size // 8, comm.rank + 1.0)
    out, zeros = np.empty_like(send), np.full_like(send, 0.0)

    def is_right(_: object) -> bool:
        right = bool((out == comm.size * (comm.size + 1) / 2).all())
        out[:] = 0
        return right

    methods: Methods = {
        OURS: lambda x: comm.allreduce(x, out=out),
        "mpi4py Allreduce": lambda x: world.Allreduce(x, out, MPI.SUM),
    }
    report(case, race(options, methods, lambda: send, is_right, loops))
    methods = {
        OURS: lambda x: comm.allreduce(x, out=x),
        "mpi4py Allreduce in place": lambda x: world.Allreduce(MPI.IN_PLACE, x, MPI.SUM),
    }
    seconds = race(options, methods, lambda: zeros, lambda _: not zeros.any(), loops)
    report("the same, in place", seconds)


def dense(options: argparse.Namespace) -> None:
    dense_size(options, "an array of 64 KiB", 64 << 10, 2000)
    dense_size(options, "an array of 8 MiB", 8 << 20, 20)
    dense_size(options, "an array of 128 MiB", 128 << 20, 2)


def small(options: argparse.Namespace) -> None:
    from mpi4py import MPI

    dense_size(options, "an array of 8 bytes", 8, 20_000)
    comm = rw.Comm()
    methods: Methods = {OURS: comm.allreduce, "mpi4py allreduce": MPI.COMM_WORLD.allreduce}
    report("a `float`", race(options, methods, lambda: 1.0, float(comm.size).__eq__, 20_000))


def fsum(options: argparse.Namespace) -> None:
    from mpi4py import MPI

    values = np.random.default_rng(0).normal(size=options.keys)
    listed, alone = values.tolist(), rw.Comm(MPI.COMM_SELF)
    methods: Methods = {
        OURS: alone.fsum,
        "math.fsum of the array": math.fsum,
        "math.fsum of a list": lambda _: math.fsum(listed),
    }
    report("`fsum`, on one rank", race(options, methods, lambda: values, math.fsum(listed).__eq__))


CASES: dict[str, Callable[[argparse.Namespace], None]] = {
    **{
        f"{container}-{kind}": functools.partial(keyed, container=container, kind=kind)
        for container in ("columns", "dict")
        for kind in ("int", "str")
    },
    "dense": dense,
    "small": small,
    "fsum": fsum,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; default: all")
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[""], help="peers with one of these words")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if not options.worker:
        sys.exit(_launch.run_visibly([__file__, "--worker", *sys.argv[1:]], 2, env=ONE_THREAD))
    rw.Comm().print("| `allreduce` of | rankwise | fastest peer | speed-up |\n|---|---|---|---|")
    for case in options.cases or CASES:
        CASES[case](options)


if __name__ == "__main__":
    main()
