import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import scipy.stats

import rankwise as rw

RELEASED_PICKLE = Path(__file__).parent / "stored" / "context-0.1.0.pickle"


def draw(context, iteration=0):
    return tuple(context.rng(iteration).integers(2**62, size=4))


def test_the_generator_carries_on_until_the_seed_changes():
    context = rw.Context(seed=-3)
    assert isinstance(context.rng().bit_generator, np.random.MT19937)
    first = draw(context)
    context.update(seed=-3, nthread=1)
    assert draw(context, iteration=5) != first
    context.update(seed=3)
    assert draw(context) == draw(rw.Context(seed=3)) != first
    context.update(seed=-3)
    assert draw(context) == first


def test_seeds_share_no_streams_across_iterations():
    one, two = (rw.Context(seed=seed, seed_per_iteration=True) for seed in (1, 2))
    assert draw(one, 5) == draw(one, 5) == draw(rw.Context.from_json(one.to_json()), 5)
    assert len({draw(context, i) for context in (one, two) for i in range(1000)}) == 2000


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        rw.Context.make_cpu,
        lambda c: pickle.loads(pickle.dumps(c)),
        lambda c: rw.Context.from_json(c.to_json()),
    ],
    ids=["copy", "deepcopy", "make_cpu", "pickle", "json"],
)
def test_a_copy_carries_on_with_a_generator_of_its_own(duplicate):
    context = rw.Context(seed=1)
    assert draw(duplicate(context)) == draw(context)
    context.rng().spawn(2)
    twin = duplicate(context)
    assert twin == context
    assert draw(twin) == draw(context)
    assert twin.rng().spawn(1)[0].random() == context.rng().spawn(1)[0].random()


@pytest.mark.ranks(1, 2, 3)
def test_each_rank_has_its_own_stream(rw_comm):
    from mpi4py import MPI

    sequence = np.random.SeedSequence(5, spawn_key=(rw_comm.rank,))
    expected = tuple(np.random.Generator(np.random.MT19937(sequence)).integers(2**62, size=4))
    assert draw(rw.Context(seed=5)) == draw(rw.Context(seed=5, comm=rw_comm)) == expected
    assert draw(rw_comm.bcast(rw.Context(seed=5))) == expected
    assert draw(rw_comm.mpi.bcast(rw.Context(seed=5, comm=rw_comm))) == expected

    alone = rw.Context(seed=5, comm=MPI.COMM_SELF)
    assert draw(rw_comm.mpi.bcast(alone)) == draw(alone) == rw_comm.mpi.bcast(expected)


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("per_iteration", [False, True])
def test_a_context_broadcast_on_other_ranks_gives_each_its_own_stream(rw_comm, per_iteration):
    backwards = rw_comm.mpi.Split(0, -rw_comm.rank)
    context = rw.Context(seed=5, seed_per_iteration=per_iteration, comm=backwards)
    assert len(set(backwards.allgather(draw(backwards.bcast(context))))) == rw_comm.size
    backwards.Free()


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(
    ("save", "load"),
    [(rw.Context.to_json, rw.Context.from_json), (pickle.dumps, pickle.loads)],
    ids=["json", "pickle"],
)
def test_restarts_from_one_ranks_context_repeat_no_noise(rw_comm, save, load):
    context, drawn = rw.Context(seed=5), []
    for _ in range(3):
        drawn += context.rng().integers(2**62, size=700).tolist()
        assert draw(load(save(context))) == draw(copy.copy(context))
        loaded = load(rw_comm.mpi.bcast(save(context)))
        assert (draw(copy.copy(loaded)) == draw(context)) == (rw_comm.rank == 0)
        context = loaded
    assert len(set(rw_comm.mpi.allreduce(drawn))) == 3 * 700 * rw_comm.size


@pytest.mark.ranks(1, 2)
def test_a_pickle_of_the_first_release_carries_on(rw_comm):
    context = pickle.loads(RELEASED_PICKLE.read_bytes())
    assert context == rw.Context(seed=11, nthread=3)
    carries_on = context.rng().random(2).tolist() == [0.9582137363269085, 0.7917454084623078]
    assert carries_on == (rw_comm.rank == 0)
    assert json.loads(context.to_json())["position"]["rank"] == rw_comm.rank


def philox(seed, stream, count):
    key = np.array([seed % 2**64, stream], np.uint64)
    return np.random.Generator(np.random.Philox(key=key)).random(count)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("rows", [0, 2, 1001])
def test_numbers_by_row_are_numpys_philox_on_any_ranks(rw_comm, rows):
    table = rw.balance(pa.table({"n": np.arange(rows if rw_comm.rank == 0 else 0)}))
    got = rw.Context(seed=-7).uniform(table, stream=3)
    assert np.array_equal(got, philox(-7, 3, rows)[table.local["n"].to_numpy()])


@pytest.mark.ranks(1, 2, 3)
def test_numbers_by_cell_do_not_depend_on_the_cut(rw_comm):
    from mpi4py import MPI

    context, shape = rw.Context(seed=2), (2, 7, 5)
    whole = rw.Decomposition(shape, comm=MPI.COMM_SELF)
    assert np.array_equal(context.uniform(whole).ravel(), philox(2, 0, 70))
    owned = np.random.default_rng(0).permutation(70)[rw_comm.rank :: rw_comm.size]
    for numbers in (context.uniform, context.normal):
        for ranks in [(None, 1, 1), (1, None, 1), (1, 1, None)]:
            grid = rw.Decomposition(shape, halo=1, ranks=ranks)
            assert np.array_equal(numbers(grid), numbers(whole)[grid.slices])
        assert np.array_equal(numbers(rw.IndexMap(owned, 70)), numbers(whole).ravel()[owned])


@pytest.mark.ranks(1)
def test_normal_numbers_are_normal_and_independent(rw_comm):
    context, grid = rw.Context(seed=1), rw.Decomposition((100_000,))
    normal = context.normal(grid)
    assert scipy.stats.kstest(normal, "norm").pvalue > 0.01
    others = [context.uniform(grid), context.normal(grid, 1), rw.Context(seed=2).normal(grid)]
    for other in [*others, np.roll(normal, 1)]:
        assert abs(np.corrcoef(normal**2, other**2)[0, 1]) < 0.015


def test_what_has_no_global_positions_is_refused():
    with pytest.raises(TypeError, match="rw.balance makes a Table"):
        rw.Context().uniform(pa.table({"n": [1]}))
    with pytest.raises(ValueError, match="stream must be at least 0"):
        rw.Context().normal(None, stream=-1)
