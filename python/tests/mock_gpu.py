"""GPU arrays on a mock CUDA driver, for machines without a GPU.

Importing this builds the mock and loads it under the real driver's name, so it must come before
the first use of CUDA, in a process of its own.
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_SOURCE = Path(__file__).parents[2] / "core/execctx/cuda/testdata/mock_driver.c"
with tempfile.TemporaryDirectory() as _folder:
    _build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", f"{_folder}/mock.so"]
    subprocess.run([*_build, _SOURCE], check=True)
    driver = ctypes.CDLL(f"{_folder}/mock.so")

_word = ctypes.c_size_t
driver.mock_allocate.restype = driver.mock_memory.restype = _word
driver.mock_allocate.argtypes = (ctypes.c_int, _word)
driver.mock_memory.argtypes = (_word,)
driver.mock_queue_write.argtypes = (_word, _word, ctypes.c_char_p, _word)
driver.mock_stream_waits_for.argtypes = (_word, _word)

STREAM = 0x5700  # the one that producers work on
_capsule_pointer = ctypes.PYFUNCTYPE(_word, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def variable(name, kind=ctypes.c_int):
    return kind.in_dll(driver, f"mock_{name}")


class GpuArray:
    """An array on a mock GPU. `values` is a back door to its memory, for the tests alone."""

    def __init__(self, values, device=0, *, pending=False):
        """With `pending`, the values arrive only once STREAM has been waited for."""
        values = np.asarray(values)
        address = driver.mock_allocate(device, values.nbytes)
        memory = (ctypes.c_char * values.nbytes).from_address(driver.mock_memory(address))
        self.device = device
        self.values = np.ndarray(values.shape, values.dtype, memory)
        if pending:
            driver.mock_queue_write(STREAM, address, values.tobytes(), values.nbytes)
        else:
            self.values[...] = values

    def view(self, select):
        view = object.__new__(type(self))
        view.device, view.values = self.device, select(self.values)
        return view

    @property
    def address(self):
        return driver.mock_memory(self.values.ctypes.data)  # the mapping is its own inverse

    def __array_namespace__(self):
        return SimpleNamespace(asarray=type(self))


class InterfaceArray(GpuArray):
    """Offers the CUDA array interface, as Numba does."""

    @property
    def __cuda_array_interface__(self):
        interface = self.values.__array_interface__
        return interface | {"data": (self.address, interface["data"][1]), "stream": STREAM}


class OldInterfaceArray(InterfaceArray):
    """Offers version 2, which names no stream."""

    @property
    def __cuda_array_interface__(self):
        interface = super().__cuda_array_interface__ | {"version": 2}
        del interface["stream"]
        return interface


class DLPackArray(GpuArray):
    """Offers DLPack, as CuPy and PyTorch do. The capsule is NumPy's, readdressed."""

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None):
        if driver.mock_current_gpu() != self.device:
            raise BufferError("like PyTorch, the mock exports only from the current device")
        driver.mock_stream_waits_for(stream or 1, STREAM)
        capsule = self.values.__dlpack__()
        tensor = _capsule_pointer(capsule, b"dltensor")
        _word.from_address(tensor).value = self.address
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


KINDS = (InterfaceArray, OldInterfaceArray, DLPackArray)
