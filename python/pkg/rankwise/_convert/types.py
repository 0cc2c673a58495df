"""What the collectives take and give, for type checkers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, TypeVar

import numpy.typing as npt

from rankwise._context import Context
from rankwise._convert.encoding import Serializer
from rankwise._convert.splits import Ranges

if TYPE_CHECKING:
    import array

    import pyarrow as pa

T = TypeVar("T")
Array: TypeAlias = npt.NDArray[Any]
Table: TypeAlias = "pa.Table"
Key: TypeAlias = str | Sequence[str]


class _OffersDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _OffersArrow(Protocol):
    def __arrow_c_stream__(self) -> Any: ...


# Operands that may arrive as another kind than they left as: others' arrays, and Arrow data.
Converted: TypeAlias = "_OffersDLPack | _OffersArrow | array.array[Any] | bytearray | memoryview"


class Moving(TypedDict, total=False):
    out: Any
    compress: bool
    serializer: Serializer | None


class Gathering(Moving, total=False):
    ranges: Ranges | None


class Reducing(Moving, total=False):
    context: Context | None
