"""Solvers reduce a few numbers in every iteration, so such calls go straight to the core."""

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from rankwise import _native
from rankwise._convert import kinds
from rankwise._convert.operators import CODES, FOR_FLOATS, Operator
from rankwise._operands import reductions
from rankwise._operands.call import Call, result_of
from rankwise._runtime import recording
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import collective, raise_on_all

Allreduce = TypeVar("Allreduce", bound=Callable[..., Any])

_KEPT = kinds.NUMERIC - {np.dtype(bool)}  # the dtypes that a reduction keeps
_OR_WIDER = 256  # as in rankwise.h
_ABSENT = object()


def collective_with_shortcut(allreduce: Allreduce) -> Allreduce:
    """`collective` for `allreduce`. Passing the arguments on would take as long as the reduction.

    A rank that takes the shortcut meets one that does not in the same agreement.
    """
    general, ndarray, in_core = collective(allreduce), np.ndarray, _native.allreduce

    # This signature accepts any arguments, so that wrong ones raise on all ranks.
    @functools.wraps(general)
    def guarded(
        self: Channel,
        x: Any = _ABSENT,
        op: Any = _ABSENT,
        /,
        *more: Any,
        out: Any = None,
        **options: Any,
    ) -> Any:
        name = "sum" if op is _ABSENT else op
        if options or more:
            name = options.get("op") if op is _ABSENT and len(options) == 1 else None
        if type(name) is str and name in CODES:
            kind, code = type(x), CODES[name]
            with self._turn.lock:
                try:
                    if kind is ndarray and (out is None or type(out) is kind) and x.dtype in _KEPT:
                        result = out
                        if out is None:
                            result, code = np.empty(x.shape, x.dtype), code | _OR_WIDER
                        reply = in_core(self._handle, self._timeout, code, x, result)
                        return result if reply is None else _go_on(self, x, name, out, reply)
                    is_float = (kind is float or kind is np.float64) and name in FOR_FLOATS
                    if out is None and (is_float or kind is int):
                        total = _native.reduce_number(self._handle, self._timeout, code, -1, x)
                        return _go_on(self, x, name, None, None) if total is None else kind(total)
                except BaseException as error:
                    raise_on_all(self, error)
        given = [argument for argument in (x, op) if argument is not _ABSENT]
        return general(self, *given, *more, out=out, **options)

    return cast(Allreduce, guarded)


@functools.partial(recording.recorded, name="")
def _go_on(comm: Channel, x: Any, op: str, out: Any, reply: Any) -> Any:
    """Finish a call in which some rank has another type of number, wider integers or a mask."""
    call = Call(comm._patient(), "allreduce")
    if not (result := reply and result_of(json.loads(reply[0]), reply[1])):
        return reductions.fold_objects(call, x, Operator(op))
    return reductions.reduce_masked(call, x, op, out) if result.masked else result.array
