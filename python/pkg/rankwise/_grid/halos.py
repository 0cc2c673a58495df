"""Filling the halos of a grid or the ghosts of a mesh."""

from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np

from rankwise import _native
from rankwise._comm import Comm
from rankwise._convert import host
from rankwise._convert.arguments import flag
from rankwise._grid import fields as arrays
from rankwise._runtime import core, errors
from rankwise._runtime.collective import collective, raise_on_all


class Partition:
    """What a grid and a mesh have in common. Neither changes once it is made."""

    _comm: Comm
    _plan: core.Handle

    @property
    def comm(self) -> Comm:
        """Local. The ranks that share it."""
        return self._comm

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _exchange(self, fields: tuple[Any, ...], corners: object) -> None:
        comm = self._comm
        for field in fields:
            if type(field) is not np.ndarray or field.dtype not in arrays.PLAIN:
                break
        else:  # the usual case, in which converting would take as long as the exchange
            options = None if corners is True or flag("corners", corners) else '{"corners": false}'
            plan = self._plan.number
            _native.call(
                "rw_halo_exchange", options, comm._handle, comm._timeout, plan, fields, (), None
            )
            return
        _call("rw_halo_exchange", comm, self._plan, fields, corners)


def _call(
    name: str, comm: Comm, handle: core.Handle, fields: Sequence[Any], corners: object
) -> Any:
    """Run a call that changes the fields in place, wherever they lie."""
    for field in fields:
        if not host.is_array(field):
            advice = "; pass several as exchange(u, v)" * isinstance(field, list | tuple)
            kind = type(field).__name__
            raise errors.error("type", f"a field must be an array, not {kind}{advice}")
    targets = [host.Target(field, keep=True) for field in fields]
    on_host = [target.host for target in targets]
    for array in on_host:
        arrays.unfold_mask(array)
    options = {"corners": flag("corners", corners), "label": arrays.label(on_host)}
    buffers = [buffer for array in on_host for buffer in arrays.buffers(array)]
    reply = core.call(name, options, comm=comm, handle=handle, arrays=buffers)
    for target in targets:
        target.finish()
    return reply.value


class Exchanging:
    """What `exchanging` returns: a `with` block during which the halos are on their way."""

    def __init__(self, of: Partition, fields: tuple[Any, ...], corners: object) -> None:
        self._of, self._comm, self._fields, self._corners = of, of._comm, fields, corners
        self._pending: list[core.Handle] = []

    @collective
    def __enter__(self) -> None:
        begun = _call("rw_halo_begin", self._comm, self._of._plan, self._fields, self._corners)
        self._pending.append(core.Handle(begun))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        # Also after an exception: the neighbours need this rank to take their messages.
        try:
            self._finish()
        except errors.Error:
            if error is None:
                raise

    def _finish(self) -> None:
        comm = self._comm
        with comm._turn.lock:
            try:
                _call("rw_halo_finish", comm, self._pending.pop(), self._fields, self._corners)
            except BaseException as error:
                raise_on_all(comm, error)
