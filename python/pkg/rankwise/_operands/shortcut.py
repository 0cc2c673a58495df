"""Solvers reduce a few numbers in every iteration, so such calls go straight to the core."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from rankwise import _native
from rankwise._operands import kinds, reductions
from rankwise._operands.call import Call
from rankwise._operands.operators import CODES, FOR_FLOATS, Operator
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import collective, raise_on_all

Allreduce = TypeVar("Allreduce", bound=Callable[..., Any])

_KEPT = kinds.NUMERIC - {np.dtype(bool)}  # the dtypes that a reduction keeps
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
            kind = type(x)
            with self._turn.lock:
                try:
                    if kind is ndarray and (out is None or type(out) is kind) and x.dtype in _KEPT:
                        if out is None:
                            out = np.empty(x.shape, x.dtype)
                        in_core(self._handle, self._timeout, CODES[name], x, out)
                        return out
                    if out is None and (kind is int or (kind is float and name in FOR_FLOATS)):
                        total = _native.reduce_number(
                            self._handle, self._timeout, CODES[name], -1, x
                        )
                        return _fold_in_python(self, x, name) if total is None else total
                except BaseException as error:
                    raise_on_all(self, error)
        given = [argument for argument in (x, op) if argument is not _ABSENT]
        return general(self, *given, *more, out=out, **options)

    return cast(Allreduce, guarded)


def _fold_in_python(comm: Channel, x: object, op: str) -> Any:
    return reductions.fold_objects(Call(comm, "allreduce", None, False, None), x, Operator(op))
