"""Tests on the mock driver. test_gpu.py runs them in a process of their own."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rankwise as rw
from mock_gpu import KINDS, DLPackArray, InterfaceArray, driver, variable
from rankwise._context import gpu_names
from rankwise._convert.host import Target, is_array, like, to_host

pytestmark = pytest.mark.filterwarnings("error")
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "interior": lambda a: a[1:-1, 1:-1, 1:-1],
    "reversed and strided": lambda a: a[::-1, ::2, ::-3],
    "column": lambda a: a[:, 2, 3],
    "one item": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:0],
}


def grid(dtype="f8"):
    return np.arange(4 * 5 * 6).astype(dtype).reshape(4, 5, 6)


def test_the_driver_starts_on_first_use():
    assert rw.Context().make_cuda().threads >= 1
    assert is_array(DLPackArray([1]))
    assert not driver.mock_started()
    assert gpu_names() == [f"Mock GPU {n}" for n in range(4)]


@pytest.mark.parametrize(("name", "ordinal"), [("cuda:3", 3), ("gpu", 0), ("gpu:02", 2)])
def test_the_device_becomes_current_on_the_calling_thread(name, ordinal):
    context = rw.Context(device=name)
    assert (context.device_name, driver.mock_current_gpu()) == (f"cuda:{ordinal}", ordinal)
    assert rw.Context.from_json(context.to_json()) == context
    with ThreadPoolExecutor(1) as other:
        assert other.submit(driver.mock_current_gpu).result() == -1


def test_an_ordinal_that_is_too_high():
    with pytest.warns(UserWarning, match="only 4 GPUs"):
        assert rw.Context(device="cuda:1001").ordinal == 1
    with pytest.raises(ValueError, match="only 4 GPUs are visible, so ordinal 1002"):
        rw.Context(device="cuda:1002", fail_on_invalid_gpu_id=True)
    assert driver.mock_current_gpu() == 1


def test_configure_gpu_id():
    context = rw.Context()
    context.configure_gpu_id(True)
    assert context.device == rw.Device("cuda", 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("view", VIEWS)
def test_reading_waits_for_the_producer(kind, view):
    rw.Context(device="cuda:1")
    array = kind(grid(), device=2, pending=True).view(VIEWS[view])
    np.testing.assert_array_equal(to_host(array), VIEWS[view](grid()), strict=True)
    assert driver.mock_current_gpu() == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("view", [name for name in VIEWS if name != "empty"])
@pytest.mark.parametrize("keep", [False, True])
def test_writing_comes_after_the_producer_and_stays_inside_the_view(kind, view, keep):
    whole, expected = kind(grid(), device=3, pending=True), grid()
    target = Target(out := whole.view(VIEWS[view]), keep=keep)
    target.host[...] = -(target.host if keep else VIEWS[view](expected))
    VIEWS[view](expected)[...] *= -1
    assert target.finish() is out
    np.testing.assert_array_equal(to_host(whole), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2", "f4", "i8", "c16"])
def test_a_result_returns_to_the_same_gpu(kind, dtype):
    original = kind(grid(dtype), device=2)
    result = like(to_host(original), original)
    assert (type(result), result.device) == (kind, 2)
    np.testing.assert_array_equal(result.values, grid(dtype), strict=True)


def test_the_host_buffer_is_reused_but_never_while_in_use():
    arrays = [DLPackArray(np.full(10_000, n)) for n in range(5)]
    held = [to_host(array)[-1:] for array in arrays]
    assert np.concatenate(held).tolist() == list(range(5))
    del held
    assert variable("pinned_now").value == 2
    pins, copies = variable("pins").value, variable("copies").value
    for array in arrays:
        to_host(array), Target(array).finish()
    assert (variable("pins").value, variable("copies").value) == (pins, copies + 10)


def test_a_read_only_array_is_read_but_not_written():
    repeated = InterfaceArray([1, 2]).view(lambda a: np.broadcast_to(a, (10**9, 2)))
    assert to_host(repeated)[-1].tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        Target(repeated)


def test_failures_of_the_driver_are_errors_that_leak_nothing():
    array = DLPackArray(np.zeros(100_000))
    variable("pin_limit", ctypes.c_size_t).value = 1000
    with pytest.raises(MemoryError, match="cannot pin 800000 bytes"):
        to_host(array)
    variable("pin_limit", ctypes.c_size_t).value = 2**40
    variable("copy_error").value = 700
    for _ in range(10):  # more often than the mock's stack of contexts is deep
        with pytest.raises(RuntimeError, match="CUDA error 700: the mock refuses"):
            to_host(array)
    variable("copy_error").value = 0
    assert variable("pinned_now").value <= 2
    assert not to_host(array).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": (4096, False)}, "must be in the memory of a visible GPU"),
        ({"mask": object()}, "masked"),
        ({"typestr": "|O"}, "Python objects"),
        ({"shape": (-1,)}, "cannot have the shape"),
    ],
)
def test_an_interface_that_cannot_be_served(change, message):
    class Described:
        __cuda_array_interface__ = InterfaceArray([1]).__cuda_array_interface__ | change

    with pytest.raises(rw.Error, match=message):
        to_host(Described())


@pytest.mark.parametrize("kind", KINDS)
def test_halos_and_moves_of_a_grid(kind):
    whole = grid()
    cut = rw.Decomposition(whole.shape, halo=1, periodic=True)
    u, v = cut.scatter(kind(whole)), kind(np.pad(whole, 1), pending=True)
    cut.exchange(u)
    with cut.exchanging(v):
        pass
    for field in (u, v):
        assert np.array_equal(field.values, np.pad(whole, 1, "wrap"))
    moved = cut.redistribute(u, rw.Decomposition(whole.shape))
    assert np.array_equal(moved.values, whole) and np.array_equal(cut.gather(v).values, whole)
