"""Arrays on a CUDA GPU, and their stand-ins in host memory."""

from typing import Any

import numpy as np
import numpy.typing as npt

from rankwise._convert import dlpack
from rankwise._convert.dlpack import Description
from rankwise._runtime import core, errors

# Streams, as the core names them.
_ANY_STREAM, _NO_STREAM, _LEGACY_STREAM = -1, 0, 1


class Staged:
    """The copy, `host`, of an array on a GPU. Its memory is reused once nothing views it."""

    def __init__(self, array: Any, *, download: bool) -> None:
        self._remote, stream = _describe(array)
        shape, dtype = self._remote.shape, self._remote.dtype
        self._handle = 0
        self.host: npt.NDArray[Any]
        if 0 in shape:
            self.host = np.empty(shape, dtype)
        else:
            options = {
                "address": self._remote.address,
                "item_size": dtype.itemsize,
                "shape": shape,
                "strides": self._remote.strides,
                "stream": stream,
                "download": download,
            }
            where, (memory,), _ = core.call("rw_gpu_stage", options)
            self._handle = where["handle"]  # owned by the memory
            raw = np.asarray(memoryview(memory))
            self.host = np.ndarray(shape, dtype, raw, where["offset"], where["strides"])
        self.host.flags.writeable = not self._remote.read_only

    def upload(self) -> None:
        """Overwrite the array on the GPU with `host`."""
        if self._handle:
            core.call("rw_gpu_upload", handle=self._handle)


def _describe(array: Any) -> tuple[Description, int]:
    """The array, and the stream to wait for."""
    # DLPack comes first: PyTorch's CUDA array interface does not name its stream.
    if dlpack.is_offered_by(array):
        # The stream that a producer is given is one of the current device's.
        core.call("rw_gpu_push", {"ordinal": int(array.__dlpack_device__()[1])})
        try:
            return dlpack.describe(array, _LEGACY_STREAM), _LEGACY_STREAM
        finally:
            core.call("rw_gpu_pop")
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise errors.error("type", "a masked GPU array is not supported; fill it first")
    address, read_only = interface["data"]
    dtype = np.dtype(interface["typestr"])
    if dtype.hasobject:
        raise errors.error("type", "a GPU array cannot hold Python objects")
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    stream = interface.get("stream")
    if stream is None and interface.get("version", 0) >= 3:
        stream = _NO_STREAM
    elif not stream:  # before version 3 it is not told, and 0 may mean either default stream
        stream = _ANY_STREAM
    return Description(address, dtype, shape, strides, read_only, array), stream
