"""A fault on each rank in turn, in every public collective call: all raise, and the next works."""

import contextlib
import inspect
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import rankwise as rw
from rankwise._comm import Together
from rankwise._netcdf.attributes import Attributes

ROWS = pa.table({"k": ["a", "b"], "v": [1, 2]})
DATASET = xr.Dataset({"v": ("x", [1.0])})

# For each call, from a `scene`: the function and arguments that work.
CALLS = {
    "Comm.barrier": lambda s: (s.comm.barrier,),
    "Comm.reset": lambda s: (s.comm.reset,),
    "Comm.together": lambda s: (entered(s.comm.together),),
    "Comm.threads": lambda s: (s.comm.threads, 2),
    "Comm.split": lambda s: (s.comm.split, 0, 1),
    "Comm.dup": lambda s: (s.comm.dup,),
    "Comm.bcast": lambda s: (s.comm.bcast, np.ones(3), 0),
    "Comm.gather": lambda s: (s.comm.gather, np.ones(3), 0),
    "Comm.allgather": lambda s: (s.comm.allgather, {"a": 1}),
    "Comm.scatter": lambda s: (s.comm.scatter, np.ones(5), 0),
    "Comm.reduce": lambda s: (s.comm.reduce, {"a": 1}, "sum", 0),
    "Comm.allreduce": lambda s: (s.comm.allreduce, np.ones(3), "max"),
    "Comm.reduce_scatter": lambda s: (s.comm.reduce_scatter, np.ones(5), "sum"),
    "Comm.fsum": lambda s: (s.comm.fsum, np.ones(3)),
    "Comm.scan": lambda s: (s.comm.scan, np.ones(3), "sum"),
    "Comm.alltoall": lambda s: (s.comm.alltoall, [np.ones(2)] * s.comm.size),
    "read_table": lambda s: (rw.read_table, s.folder / "in.csv"),
    "read_csv": lambda s: (rw.read_csv, s.folder / "in.csv"),
    "read_csv2": lambda s: (rw.read_csv2, s.folder / "in.csv"),
    "balance": lambda s: (rw.balance, ROWS, "block0"),
    "write_table": lambda s: (rw.write_table, ROWS, s.folder / "out.txt"),
    "write_csv": lambda s: (rw.write_csv, ROWS, s.folder / "out.csv"),
    "write_csv2": lambda s: (rw.write_csv2, ROWS, s.folder / "out.csv"),
    "scan_table": lambda s: (rw.scan_table, s.folder / "in.csv"),
    "scan_csv": lambda s: (rw.scan_csv, s.folder / "in.csv"),
    "scan_csv2": lambda s: (rw.scan_csv2, s.folder / "in.csv"),
    "read_parquet": lambda s: (rw.read_parquet, written(rw.write_parquet, ROWS, s.folder / "in")),
    "scan_parquet": lambda s: (rw.scan_parquet, written(rw.write_parquet, ROWS, s.folder / "in")),
    "write_parquet": lambda s: (rw.write_parquet, ROWS, s.folder / "out"),
    "shuffle": lambda s: (rw.shuffle, ROWS, "k"),
    "sort": lambda s: (rw.sort, ROWS, "k"),
    "aggregate": lambda s: (rw.aggregate, ROWS, "k", {"total": ("v", "sum")}),
    "Table.head": lambda s: (rw.balance(ROWS).head, 3),
    "read_xarray": lambda s: (rw.read_xarray, written(write_on_x, DATASET, s.folder / "in.nc")),
    "write_xarray": lambda s: (write_on_x, DATASET, s.folder / "out.nc"),
    "Profile.report": lambda s: (rw.Profile().report,),
    "Profile.write_trace": lambda s: (rw.Profile().write_trace, s.folder / "trace.json"),
    "FlopCounter.report": lambda s: (rw.FlopCounter().report,),
    "Slab.stacked": lambda s: (rw.Slab.stacked, 2),
    "Decomposition": lambda s: (rw.Decomposition, (4, 4)),
    "Decomposition.along": lambda s: (ring().along, 0),
    "Decomposition.exchange": lambda s: (ring().exchange, np.ones(3)),
    "Decomposition.exchanging": lambda s: (entered(ring().exchanging), np.ones(3)),
    "Decomposition.gather": lambda s: (ring().gather, np.ones(3), 0),
    "Decomposition.scatter": lambda s: (ring().scatter, np.ones(s.comm.size), 0),
    "Decomposition.redistribute": lambda s: (ring().redistribute, np.ones(3), ring()),
    "IndexMap": lambda s: (rw.IndexMap, [s.comm.rank], s.comm.size),
    "IndexMap.exchange": lambda s: (mesh(s.comm).exchange, np.ones(s.comm.size)),
    "IndexMap.exchanging": lambda s: (entered(mesh(s.comm).exchanging), np.ones(s.comm.size)),
    "NcFile": lambda s: (lambda *a, **k: rw.NcFile(*a, **k).close(), s.folder / "new.nc", "w"),
    "NcFile.open": lambda s: (s.closed.open, s.folder / "new.nc", "w"),
    "NcFile.close": lambda s: (s.file.close,),
    "NcFile.__enter__": lambda s: (lambda *a, **k: enter_and_leave(s.file, *a, **k),),
    "NcFile.sync": lambda s: (s.file.sync,),
    "NcFile.def_grp": lambda s: (s.file.def_grp, "new"),
    "NcFile.def_grp_p": lambda s: (s.file.def_grp_p, "new/inner"),
    "NcFile.rename_grp": lambda s: (s.file.rename_grp, "g", "h"),
    "NcFile.def_dim": lambda s: (s.file.def_dim, "y", 2),
    "NcFile.rename_dim": lambda s: (s.file.rename_dim, "x", "y"),
    "NcFile.def_dimvar": lambda s: (s.file.def_dimvar, "y", "f8", 2),
    "NcFile.defput_dim": lambda s: (s.file.defput_dim, "y", np.ones(2)),
    "NcFile.def_var": lambda s: (s.file.def_var, "w", "f4", ["x"]),
    "NcFile.defput_var": lambda s: (s.file.defput_var, "w", ["x"], s.slab, np.ones(1)),
    "NcFile.put_var": lambda s: (s.file.put_var, "v", s.slab, np.ones(1)),
    "NcFile.get_var": lambda s: (s.file.get_var, "v", s.slab),
    "NcFile.rename_var": lambda s: (s.file.rename_var, "v", "w"),
    "NcFile.put_att": lambda s: (s.file.put_att, "b", 1, "v"),
    "NcFile.put_atts": lambda s: (s.file.put_atts, {"b": 1}, "v"),
    "NcFile.del_att": lambda s: (s.file.del_att, "a", "v"),
    "NcFile.rename_att": lambda s: (s.file.rename_att, "a", "b", "v"),
    "Variable.__getitem__": lambda s: (s.file["v"].__getitem__, s.comm.rank),
    "Variable.__setitem__": lambda s: (s.file["v"].__setitem__, s.comm.rank, 1.0),
    "Attributes.__setitem__": lambda s: (s.file["v"].attrs.__setitem__, "b", 1),
    "Attributes.__delitem__": lambda s: (s.file["v"].attrs.__delitem__, "a"),
    "Attributes.update": lambda s: (s.file["v"].attrs.update, {"b": 1}),
}
# These come before there is a channel on which to tell the others, or take no argument at all.
WITHOUT_A_FAULT = {"Comm", "Comm.thread_barrier", "Together.__enter__"}
# Only root's data counts in these, so a poisoned value elsewhere does no harm.
FROM_ROOT = {"Comm.bcast", "Comm.scatter", "Decomposition.scatter"}


def enter_and_leave(block, *arguments, **options):
    block.__enter__(*arguments, **options)
    block.__exit__(None, None, None)


def entered(make_block):
    return lambda *arguments, **options: enter_and_leave(make_block(*arguments, **options))


def written(write, data, path):
    write(data, path)
    return path


def write_on_x(*arguments, **options):
    rw.write_xarray(*arguments, split="x", **options)


def ring():
    """One cell a rank. Up to 3 ranks, all are neighbours and so hear of a fault at once."""
    return rw.Decomposition((rw.Comm().size,), halo=1, periodic=True)


def mesh(comm):
    others = [rank for rank in range(comm.size) if rank != comm.rank]
    return rw.IndexMap([comm.rank], comm.size, ghosts=others)


def public_calls():
    """Every public function, class, method and property, by its name in CALLS."""
    for item in [*(getattr(rw, name) for name in rw.__all__), Attributes, Together]:
        if not inspect.isclass(item):
            yield item.__name__, item
        elif not issubclass(item, Exception):
            if item.__name__ in rw.__all__:
                yield item.__name__, item
            for name, member in inspect.getmembers(item):
                function = getattr(member, "fget", member)
                ours = inspect.isroutine(function) and getattr(function, "__module__", None)
                special = name.startswith("__") and name != "__init__" and is_collective(function)
                if ours and ours.startswith("rankwise") and (special or name[0] != "_"):
                    yield f"{item.__name__}.{name}", function


def is_collective(call):
    return getattr(call, "_collective", False) or "Collective" in (call.__doc__ or "")


def test_every_public_call_says_whether_it_is_collective():
    assert [
        name
        for name, call in public_calls()
        if not is_collective(call) and "local" not in (call.__doc__ or "").lower()
    ] == []


def test_every_collective_call_has_faults_injected():
    collective = {name for name, call in public_calls() if is_collective(call)}
    assert collective == set(CALLS) | WITHOUT_A_FAULT


class Poison:
    """An argument that is of no use to any call, and cannot even be pickled."""

    def __reduce__(self):
        raise TypeError("poison")


def faults(comm, function, arguments):
    """Ways for one rank to fail, each with the error that all ranks then raise."""
    if function.__name__ not in ("__getitem__", "update"):  # no keyword, or any, suits these
        yield lambda: function(*arguments, misspelt=1), TypeError
    for at in range(len(arguments)):
        yield lambda at=at: function(*arguments[:at], Poison(), *arguments[at + 1 :]), rw.Error
    if comm.size > 1:
        yield lambda: comm._agree("another call"), rw.MismatchError


@contextlib.contextmanager
def scene(comm, folder):
    rw.write_csv(ROWS.select(["v"]), folder / "in.csv")
    file, closed = rw.NcFile(folder / "scene.nc", "w"), rw.NcFile()
    file.def_grp("g")
    file.def_dim("x", comm.size)
    file.def_var("v", "f8", ["x"], {"a": 1})
    slab = rw.Slab([comm.rank], [1])
    yield SimpleNamespace(comm=comm, folder=folder, file=file, closed=closed, slab=slab)
    file.close()
    closed.close()


def outcome(attempt):
    try:
        attempt()
    except Exception as error:
        return error
    return None


@pytest.mark.ranks(1, 3, timeout=30)
@pytest.mark.parametrize("name", CALLS)
def test_a_fault_on_one_rank_raises_on_all(rw_comm, rw_tmp_path, name):
    for failing in range(rw_comm.size):
        with scene(rw_comm, rw_tmp_path) as props:
            function, *arguments = CALLS[name](props)

            def call(function=function, arguments=arguments):
                function(*arguments)

            for fault, expected in faults(rw_comm, function, arguments):
                error = outcome(fault if rw_comm.rank == failing else call)
                # Compared outside the library, so that ranks out of step cannot hide it.
                errors = rw_comm.mpi.allgather(error)
                if errors == [None] * rw_comm.size and name in FROM_ROOT and failing > 0:
                    continue
                assert all(isinstance(error, expected) for error in errors), (failing, errors)
                assert len({(str(error), error.rank) for error in errors}) == 1, errors
                assert error.rank == failing or isinstance(error, rw.MismatchError)
            call()
            assert rw_comm.allgather(rw_comm.rank) == list(range(rw_comm.size))
