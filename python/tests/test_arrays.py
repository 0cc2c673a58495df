import array
import gc
import weakref

import numpy as np
import pyarrow as pa
import pytest

from rankwise._convert.host import Target, is_array, like, to_host


class Exporter:
    """Offers nothing but DLPack."""

    def __init__(self, values, device=(1, 0)):
        self.values, self.device = values, device

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


@pytest.mark.parametrize(
    "x", [b"ab", "ab", np.float32(1), 1.5, [1], {1: 2}, None, np.ndarray, AttributeDict()], ids=repr
)
def test_what_is_no_array(x):
    result = np.zeros(2)
    assert not is_array(x)
    assert like(result, x) is result
    with pytest.raises(TypeError, match="out must be an array"):
        Target(x)


@pytest.mark.parametrize(
    "x",
    [array.array("q", [1, 2]), bytearray([1, 2]), memoryview(np.array([1.0, 2])), pa.array([1, 2])],
    ids=lambda x: type(x).__name__,
)
def test_a_result_comes_in_the_kind_that_went_in(x):
    result = like(to_host(x).copy(), x)
    assert is_array(x)
    assert type(result) is type(x)
    assert result == x


def test_a_result_that_the_kind_cannot_hold_stays_numpy():
    assert like(np.array([300]), bytearray(1)).tolist() == [300]
    assert like(np.ones((1, 1)), array.array("d")).shape == (1, 1)


@pytest.mark.parametrize("exporter", [Exporter, OldExporter])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_dlpack_is_viewed_in_place(exporter, dtype):
    values = np.arange(24).astype(dtype).reshape(2, 3, 4).T[::-2, 1:]
    np.testing.assert_array_equal(to_host(exporter(values)), values, strict=True)
    target = Target(out := exporter(values))
    target.host[...] = 0
    assert target.finish() is out
    assert not values.any()


def test_an_export_lives_as_long_as_its_view():
    values = np.arange(3)
    alive, view = weakref.ref(values), to_host(Exporter(values))
    del values
    gc.collect()
    assert alive() is not None
    del view
    assert alive() is None


def test_a_read_only_array_is_no_target():
    with pytest.raises(ValueError, match="read-only"):
        Target(memoryview(b"ab"))
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":  # older ones cannot export it
        with pytest.raises(ValueError, match="read-only"):
            Target(Exporter(np.broadcast_to(1, 3)))


def test_an_export_that_would_not_be_written_back_is_no_target():
    class Copying(Exporter):
        def __dlpack__(self, **options):
            return self.values.copy().__dlpack__(**options)

    class OldCopying(Exporter):
        def __dlpack__(self):
            return self.values.copy().__dlpack__()

    for out in (pa.array([1.0]), Copying(np.zeros(3)), OldCopying(np.zeros(3))):
        with pytest.raises(ValueError, match="read-only, or .* a copy"):
            Target(out)


def test_another_vendors_device_is_refused():
    with pytest.raises(TypeError, match="device type 10.*copy it to the host"):
        to_host(Exporter(np.zeros(1), device=(10, 0)))


def test_a_tensor_whose_export_would_have_the_wrong_sign_is_refused():
    class Negated(Exporter):
        def is_neg(self):
            return True

    with pytest.raises(ValueError, match="resolve_neg"):
        to_host(Negated(np.ones(1)))
