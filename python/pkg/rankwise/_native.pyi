from collections.abc import Callable
from types import ModuleType
from typing import NoReturn, TypeAlias, TypeVar, final

_Result = TypeVar("_Result")

@final
class Buffer:
    def __buffer__(self, flags: int, /) -> memoryview: ...

_Reply: TypeAlias = tuple[bytes | None, list[Buffer], list[tuple[object, object]]]

def load(
    path: bytes,
    on_failure: Callable[[bytes | None, BaseException | None], NoReturn],
    on_stall: Callable[[str, str], None],
    tasks: ModuleType,
    main_thread: int,
    /,
) -> None: ...
def call(
    name: str,
    options: str | None,
    comm: int,
    timeout: float,
    handle: int,
    arrays: tuple[object, ...],
    batches: tuple[tuple[object, object], ...],
    progress: Callable[[int, int], object] | None,
    combine: Callable[[bytearray, bytearray], bytes] | None = None,
    /,
) -> _Reply: ...
def release(handle: int, /) -> None: ...
def note_exit() -> None: ...
def recorded_call(
    name: str,
    function: Callable[..., _Result],
    args: tuple[object, ...],
    kwargs: dict[str, object],
    /,
) -> _Result: ...
def mark_region(profile: int, name: str, entering: bool, /) -> None: ...
def count_file_bytes(size: int, /) -> None: ...
def swap_loop(api: object, ufunc: object, types: bytes, old: int, new: int, /) -> int: ...
def allreduce(comm: int, timeout: float, op: int, x: object, out: object, /) -> _Reply | None: ...
def reduce_number(
    comm: int, timeout: float, op: int, root: int, x: object, /
) -> int | float | None: ...
def dict_to_columns(
    entries: dict[object, object], /
) -> tuple[bytearray, bytearray | None, bytearray, bool] | None: ...
def columns_to_dict(
    n: int, keys: object, text: object | None, values: object, floats: bool, /
) -> dict[object, object]: ...
