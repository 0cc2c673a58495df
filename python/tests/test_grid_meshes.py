"""IndexMap: ghosts, and files in global order, against NumPy on the whole mesh."""

import numpy as np
import pytest

import rankwise as rw


def random_mesh(random, comm, cells, size):
    """The cells are dealt out unevenly, and any rank may have any of them as ghosts."""
    shares = random.dirichlet([0.5] * comm.size)
    owned = random.permutation(cells)[random.choice(comm.size, len(cells), p=shares) == comm.rank]
    ghosts = [random.choice(cells, random.integers(9) if len(cells) else 0) for _ in shares]
    return rw.IndexMap(owned, size, ghosts=ghosts[comm.rank])


@pytest.mark.ranks(1, 2, 3, 4, 5, 6)
def test_ghosts_are_copies_of_their_cells(rw_comm):
    random = np.random.default_rng(rw_comm.size)
    for size, used in [(0, 0), (1, 1), (4, 4), (300, 300), (300, 100), (2**40, 50)] * 2:
        mesh = random_mesh(random, rw_comm, random.choice(size, used, replace=False), size)
        indices = np.concatenate([mesh.owned, mesh.ghosts])
        expected = [indices * 1.0, np.stack([indices % 5, indices % 7]).astype("i1")]
        expected += [indices.astype("U13"), np.stack([indices, -indices], 1).T]
        for overlapped in (False, True):
            fields = [np.copy(values) for values in expected]
            for field in fields:
                field[..., len(mesh.owned) :] = 9
            if overlapped:
                with mesh.exchanging(*fields):
                    pass
            else:
                mesh.exchange(*fields)
            assert all(map(np.array_equal, fields, expected))
        assert mesh.zeros().shape == indices.shape and mesh.size == size


@pytest.mark.ranks(1, 3)
def test_a_wrong_index_is_named(rw_comm):
    last = rw_comm.rank == rw_comm.size - 1
    mine = list(range(rw_comm.rank, 60, rw_comm.size))
    for owned, ghosts, kind, words in [
        ([42], [], ValueError, "index 42 is owned twice"),
        ([70], [], ValueError, "index 70, which is outside"),
        ([], [-1], ValueError, r"ghosts\[0\] is the index -1"),
        ([], [3, 65], ValueError, f"rank {rw_comm.size - 1} has the index 65 .* no rank owns"),
        ([1.5], [], TypeError, "integers"),
    ]:
        with pytest.raises(kind, match=words):
            rw.IndexMap(mine + owned * last, 70, ghosts=ghosts * last)
    mesh = rw.IndexMap(mine, 70, ghosts=[0])
    with pytest.raises(ValueError, match="ghosts"):
        mesh.exchange(np.zeros(len(mine) + (not last)))
    if rw_comm.size > 1:
        with pytest.raises(rw.MismatchError, match="size"):
            rw.IndexMap(mine, 70 + last)
        other = rw.IndexMap(mine, 70, ghosts=[1])
        with pytest.raises(rw.MismatchError, match="IndexMap"):
            (other if last else mesh).exchange(mesh.zeros())
