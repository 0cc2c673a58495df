"""Kill a rank of an appending NetCDF job at a random moment, resume the job, and look for losses.

    python python/tests/crash_rounds.py ROUNDS SEED

A round is one MPI job. It resumes the file that the round before left, checks every record that was
closed or synced, and appends with syncs until SIGKILL ends one of its ranks. netCDF4 reads the
file too, both as the kill left it and once rankwise has opened it. The exit status is 1 if a record
was lost.
"""

import argparse
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

ROUNDS_ON_A_FILE = 10
WIDTH = 512
PLAIN = {f"plain{i}": {} for i in range(6)}
# The last two replace a stored chunk at every sync: one through libnetcdf, one past it.
COMPRESSED = {
    "own": {"compression": "zlib", "chunks": (1, WIDTH)},
    "cached": {"compression": "zlib", "chunks": (8, WIDTH)},
    "merged": {"compression": "zlib", "chunks": (3, 16 * WIDTH)},
}


def record(name, step):
    width = 16 * WIDTH if name == "merged" else WIDTH
    return np.arange(width) % 97 * (step + 1.5) + sum(name.encode())


def first_loss(read, names, count):
    """Words for the first variable whose first `count` records are not as they were written."""
    for name in names:
        try:
            found = read(name, count)
        except Exception as error:
            return f"{name}: {error}"
        steps = range(count)
        expected = (
            [f"step {i}" for i in steps] if name == "label" else [record(name, i) for i in steps]
        )
        if not np.array_equal(found, expected):
            return f"{name} has other values"
    return None


def names_in(format):
    return [*PLAIN, *COMPRESSED, "label"] if format == "NETCDF4" else list(PLAIN)


def job(path, format, seed, kill):
    """One round. The file beside `path` holds the number of records that must survive."""
    import rankwise as rw

    comm, rng, names = rw.Comm(), np.random.default_rng(seed), names_in(format)
    promised = Path(f"{path}.count")

    def append(f, step):
        for name in names:
            if name == "label":
                f.put_var(name, (step,), f"step {step}")
                continue
            values = record(name, step)
            mine = np.array_split(np.arange(values.size), comm.size)[comm.rank]
            f.put_var(name, rw.Slab(mine[0], mine.size).at(step), values[mine])

    def promise(count):
        if comm.rank == 0:
            with promised.open("r+b") as file:
                file.write(b"%9d" % count)

    step = int(promised.read_text())
    if step == 0:
        with rw.NcFile(path, "w", format=format) as f:
            for name, size in (("t", None), ("x", WIDTH), ("wide", 16 * WIDTH)):
                f.def_dim(name, size)
            for name in names:
                dims = {"label": "t", "merged": ("t", "wide")}.get(name, ("t", "x"))
                f.def_var(name, str if name == "label" else "f8", dims, **COMPRESSED.get(name, {}))
            while step < 50:  # a chunk index first splits soon after
                append(f, step)
                step += 1
        promise(step)
    with rw.NcFile(path, "a") as f:
        if loss := first_loss(lambda name, count: f[name][:count], names, step):
            raise AssertionError(loss)
        if not kill:
            return
        comm.print("APPENDING")
        comm.barrier()
        if comm.rank == rng.choice([0, 0, 0, comm.size - 1]):
            threading.Timer(rng.uniform(0, 0.1), os.kill, (os.getpid(), signal.SIGKILL)).start()
        rng = np.random.default_rng([*seed, 1])
        while True:
            for _ in range(rng.integers(1, 3)):
                append(f, step)
                step += 1
            if format == "NETCDF4" and rng.random() < 0.3:
                f.put_att("history", "appended\n" * (step % 40))
            f.sync()
            promise(step)


def loss_in_netcdf4(path, format, count):
    import netCDF4

    try:
        with netCDF4.Dataset(path) as d:
            return first_loss(lambda name, count: d[name][:count], names_in(format), count)
    except OSError as error:
        return str(error)


def run(rounds, seed, folder, ranks=2):
    """The rounds that lost a record, and those whose file netCDF4 read only once recovered."""
    from rankwise import _launch

    lost, needed_recovery = {}, {}
    path, promised = Path(folder, "run.nc"), Path(folder, "run.nc.count")

    def launch(number, format, kill):
        call = f"job({str(path)!r}, {format!r}, [{seed}, {number}], {kill})"
        return _launch.run(
            ["-c", f"from crash_rounds import job; {call}"],
            ranks,
            timeout=120,
            env={"OMPI_MCA_odls_base_sigkill_timeout": "0"},
            cwd=Path(__file__).parent,
        )

    for number in range(rounds):
        series, turn = divmod(number, ROUNDS_ON_A_FILE)
        format = "NETCDF3_64BIT_OFFSET" if series % 4 == 3 else "NETCDF4"
        if turn == 0 or number - 1 in lost:
            promised.write_text("0")
        done = launch(number, format, kill=True)
        if "APPENDING" not in done.stdout or "Traceback" in done.stderr:
            lost[number] = f"the resumed job failed: {done.stderr[-2000:]}"
            continue
        count = int(promised.read_text())
        loss = loss_in_netcdf4(path, format, count)
        if loss or turn == ROUNDS_ON_A_FILE - 1 or number == rounds - 1:
            done = launch(number, format, kill=False)
            if (
                after := done.stderr[-2000:]
                if done.status
                else loss_in_netcdf4(path, format, count)
            ):
                lost[number] = after
            elif loss:
                needed_recovery[number] = loss
    return lost, needed_recovery


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rounds", type=int)
    parser.add_argument("seed", type=int)
    parser.add_argument("--ranks", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lost, needed_recovery = run(args.rounds, args.seed, folder, args.ranks)
    for title, rounds in (
        ("lost a closed or synced record", lost),
        ("left a file that netCDF4 read only after rankwise had opened it", needed_recovery),
    ):
        print(f"{len(rounds)} of {args.rounds} rounds {title}")
        for number, words in rounds.items():
            print(f"  round {number}: {words}")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
