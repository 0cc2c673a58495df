"""IndexMap: ghosts, and files in global order, against NumPy on the whole mesh."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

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


def stored(comm, path, name):
    comm.barrier()
    with netCDF4.Dataset(path) as dataset:
        return dataset[name][...]


@pytest.mark.ranks(1, 2, 3, 5)
@pytest.mark.parametrize(
    ("size", "used", "compression"),
    [
        (3, 3, None),
        (5000, 5000, "zlib"),
        (5000, 2000, None),
        (5000, 2000, "zlib"),
        (9000, 40, None),
    ],
)
def test_a_mesh_restarts_on_another_partition(rw_comm, rw_tmp_path, size, used, compression):
    random, path = np.random.default_rng(size + rw_comm.size), rw_tmp_path / "mesh.nc"
    cells, whole = random.choice(size, used, replace=False), random.random((3, 2, size), "f4")
    mesh, other = (random_mesh(random, rw_comm, cells, size) for _ in range(2))
    expected = np.ma.masked_all(whole.shape, "f4")
    expected[0, 0] = -1
    expected[..., cells] = whole[..., cells]
    with rw.NcFile(path, "w", background=rw_comm.size == 3) as f:
        for name, length in (("time", None), ("level", 2), ("cell", size)):
            f.def_dim(name, length)
        f.def_var("u", "f4", ("time", "level", "cell"), compression=compression)
        f["u"][0, 0] = -1
        mine = whole[..., mesh.owned].astype("f8" if rw_comm.rank else "f4")
        f.put_var("u", mesh.at(0, 2), mine[:2])
        for level in range(2):
            f.put_var("u", mesh.at(level).at(2), mine[2, level])
        f.defput_var("number", "cell", mesh, mesh.owned.tolist())
        f.defput_var("name", "cell", mesh, mesh.owned.astype(str))
        assert np.array_equal(f.get_var("u", other), whole[..., other.owned])
    assert stored(rw_comm, path, "u").tolist() == expected.tolist()
    assert stored(rw_comm, path, "number").compressed().tolist() == sorted(cells)
    with rw.NcFile(path) as f:
        u = np.zeros((2, *other.local_shape))
        f.get_var("u", other.at(1), out=u[(..., *other.interior)])
        other.exchange(u)
        assert np.array_equal(u, whole[1][:, np.concatenate([other.owned, other.ghosts])])
        assert np.array_equal(f.get_var("number", other, dtype="i2"), other.owned)
        assert f.get_var("name", other).tolist() == other.owned.astype(str).tolist()


@pytest.mark.ranks(1, 2)
def test_masked_and_wrong_values_of_a_mesh(rw_comm, rw_tmp_path):
    last = rw_comm.rank == rw_comm.size - 1
    mesh = rw.IndexMap(range(7 - rw_comm.rank, -1, -rw_comm.size), 8, ghosts=[0])
    with rw.NcFile(rw_tmp_path / "mesh.nc", "w") as f:
        f.def_dim("cell", 8)
        f.def_dim("edge", 9)
        f.def_var("a", "i2", "cell")
        f.def_var("b", "i2", "edge")
        f.put_var(
            "a",
            mesh,
            np.ma.masked_equal(mesh.owned * 100, 300) if rw_comm.rank == 0 else mesh.owned * 100,
        )
        for call, kind, words in [
            (lambda: f.put_var("a", mesh, mesh.zeros()), ValueError, "without its ghosts"),
            (lambda: f.put_var("a", mesh, mesh.owned + 1e5 * last), rw.NcError, "range of int16"),
            (lambda: f.put_var("a", mesh, mesh.owned * np.nan), ValueError, "nan"),
            (lambda: f.put_var("a", mesh, mesh.owned.astype(str)), TypeError, "numbers"),
            (lambda: f.put_var("a", mesh.at(0), mesh.owned), rw.NcError, "dimensions"),
            (lambda: f.put_var("b", mesh, mesh.owned), ValueError, "8 cells.*has 9"),
            (lambda: f.get_var("a", mesh, dtype="i1" if last else "i4"), ValueError, "int8"),
            (lambda: f.get_var("c", mesh), KeyError, "c"),
        ]:
            with pytest.raises(kind, match=words):
                call()
    assert stored(rw_comm, rw_tmp_path / "mesh.nc", "a").tolist() == [
        0,
        100,
        200,
        None,
        400,
        500,
        600,
        700,
    ]


@pytest.mark.ranks(1, 2, 3)
def test_long_index_arrays_act_as_in_numpy(rw_comm, rw_tmp_path):
    random, path, size = np.random.default_rng(5), rw_tmp_path / "indexed.nc", 40_000
    expected = np.ma.masked_all((3, size, 2))
    points = [random.integers(-size, size, 3000) for _ in range(3)]  # with repeats
    cases = [
        [(1, p, 0) for p in points],
        [(np.s_[::-1], p.tolist(), ...) for p in points],
        [(2, points[0], 1), (2, np.s_[::-3], 1), (np.s_[:0], 7, 0)],
        [(0, random.random(size) < 0.5), (0, 5), (0, [])],
        [(rank, p, 0) for rank, p in enumerate(points)],
        [(0, p % 1000 * 40, 1) for p in points],
    ]
    with rw.NcFile(path, "w") as f:
        for name, length in (("time", None), ("cell", size), ("part", 2)):
            f.def_dim(name, length)
        f.def_var("u", "i4", ("time", "cell", "part"), {"scale_factor": 0.5}, fill_value=-1)
        f["u"][2, 0, 0] = expected[2, 0, 0] = 1
        for keys in cases:
            for rank, key in enumerate(keys[: rw_comm.size]):
                value = np.ma.masked_less(random.integers(0, 999, expected[key].shape) / 2, 5)
                expected[key] = value
                if rank == rw_comm.rank:
                    mine = value
            f["u"][keys[rw_comm.rank]] = mine
            for key in (keys[rw_comm.rank], ...):
                assert np.array_equal(f["u"][key].filled(-7), expected[key].filled(-7))
        with pytest.raises(IndexError, match=f"index {size} is outside"):
            f["u"][0, np.append(points[0], size * (rw_comm.rank == 0)), 0]
    with rw.NcFile(path) as f:
        for key in [keys[rw_comm.rank] for keys in cases[rw_comm.rank :]]:  # it is local
            assert np.array_equal(f["u"][key].filled(-7), expected[key].filled(-7))


@pytest.mark.ranks(1, 2, 3)
def test_unowned_bytes_are_missing_or_the_write_is_refused(rw_comm, rw_tmp_path):
    path, mesh = rw_tmp_path / "test.nc", rw.IndexMap([0, 2][rw_comm.rank :: rw_comm.size], 3)
    low, high = mesh.owned, 255 - mesh.owned
    with rw.NcFile(path, "w") as f:
        f.def_dim("time", None)
        f.def_dim("cell", 3)
        for name in ("plain", "high", "begun", "covered"):
            f.def_var(name, "u1", ("time", "cell"))
        f.def_var("marked", "u1", ("time", "cell"), {"missing_value": 9})
        f.def_var("filled", "u1", ("time", "cell"), fill_value=9)
        f["begun"][0, 0] = 1
        for name, step, data in [
            ("high", 0, high),
            ("begun", 0, low),
            ("begun", 1, low),
            ("marked", 0, low),
        ]:
            with pytest.raises(ValueError, match=f"'{name}'.*no owner.*fill_value"):
                f.put_var(name, mesh.at(step), data)
        assert f["begun"].shape == (1, 3) and not f["high"].attrs
        f["covered"][0] = 7
        f["marked"][0] = f["begun"][0] = np.ma.masked
        for name in ("covered", "marked", "filled") * 2:
            f.put_var(name, mesh.at(0), high)
        for name in ("plain", "begun"):
            f.put_var(name, mesh.at(0), low)
        with pytest.raises(ValueError, match="255 as the mark"):
            f.put_var("plain", mesh.at(0), high)
    dataset = xr.load_dataset(path)
    for names, row in [
        (["plain", "begun"], [0, np.nan, 2]),
        (["marked", "filled"], [255, np.nan, 253]),
        (["covered"], [255, 7, 253]),
    ]:
        for name in names:
            np.testing.assert_array_equal(dataset[name], [row], name)
    with rw.NcFile(path, "a") as f:
        f.put_var("plain", mesh.at(1), low)
        assert f["plain"][1].tolist() == [0, None, 2]
