"""Reads the description of an array from its DLPack capsule."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankwise._runtime import errors

# Device types.
ON_HOST = (1, 3, 11)  # the CPU's memory, also when CUDA or ROCm has pinned it
ON_CUDA = (2, 13)  # a GPU's own memory, or managed memory

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # NumPy's letter for each type code
_READ_ONLY, _IS_COPIED = 1, 2


@dataclass(frozen=True)
class Description:
    """Where an array's elements are, for as long as `owner` lives."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None for C order
    read_only: bool  # or else writing to it would not reach the array
    owner: object

    @property
    def __array_interface__(self) -> dict[str, object]:
        """Lets NumPy view an array that is on the host."""
        return {
            "version": 3,
            "data": (self.address, self.read_only),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": self.strides,
        }


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since those of ctypes.pythonapi are shared with every other package.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_offered_by(x: object) -> bool:
    return hasattr(type(x), "__dlpack__")


def describe(array: Any, stream: int | None = None) -> Description:
    """Borrow an array. Its producer makes `stream` wait for whatever it is still computing.

    The capsule is never marked as consumed, so it frees the export when the description goes.
    """
    # PyTorch (2.13) drops the pending sign of a lazily negated view, such as x.conj().imag.
    if hasattr(type(array), "is_neg") and array.is_neg():
        raise errors.error("value", "the tensor is lazily negated; pass tensor.resolve_neg()")
    options = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = array.__dlpack__(**options)
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        tensor, read_only = _Tensor.from_address(pointer), False
    elif name == b"dltensor_versioned" and _VersionedTensor.from_address(pointer).major == 1:
        versioned = _VersionedTensor.from_address(pointer)
        tensor, read_only = versioned.tensor, bool(versioned.flags & (_READ_ONLY | _IS_COPIED))
    else:
        raise errors.error("type", f"{type(array).__name__} exports an unknown version of DLPack")
    dtype = _dtype(tensor)
    strides = None
    if tensor.strides:
        strides = tuple(stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim])
    address = (tensor.data or 0) + tensor.byte_offset
    shape = tuple(tensor.shape[: tensor.ndim])
    return Description(address, dtype, shape, strides, read_only, capsule)


def describe_for_writing(array: Any) -> Description:
    """`describe` for an `out=` on the host.

    A producer need not flag what is immutable or copied, and one before DLPack 1.0 cannot. Two
    exports that are alive together show a copy by their addresses.
    """
    first, second = describe(array), describe(array)
    is_jax = type(array).__module__.partition(".")[0] in ("jax", "jaxlib")
    is_copied = first.address != second.address and 0 not in first.shape
    if first.read_only or is_copied or is_jax or hasattr(type(array), "__arrow_c_array__"):
        raise errors.error(
            "value",
            f"out is a {type(array).__name__} that is read-only, or that DLPack exports as a copy; "
            "pass a writable array, or leave out= out",
        )
    return first


def _dtype(tensor: _Tensor) -> np.dtype[Any]:
    kind = _KINDS.get(tensor.type_code)
    too_narrow = tensor.bits < (64 if kind == "c" else 8)
    if kind is None or too_narrow or tensor.lanes != 1:
        raise errors.error(
            "type",
            f"NumPy has no type for the array's elements (DLPack type {tensor.type_code} of "
            f"{tensor.bits} bits, such as bfloat16); convert them first",
        )
    return np.dtype(f"{kind}{tensor.bits // 8}")
