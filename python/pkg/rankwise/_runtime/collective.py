"""Makes an exception in the Python part of a collective call reach every rank."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, ParamSpec, TypeVar

from rankwise import _native
from rankwise._runtime import core, errors, recording
from rankwise._runtime.channel import Channel, channel_of, open_world

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def collective(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Guard a public collective call, and keep other threads off its channel meanwhile.

    An exception that the other ranks do not know of becomes this rank's next agreement. So
    whatever can fail on one rank alone must come before the call's last agreement.

    The channel is the `comm` argument if there is one, else `self` or `self._comm`.
    """
    find_channel = _channel_finder(function)
    profiles, row = recording.running, recording.row_name(function)

    @functools.wraps(function)
    def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        channel = find_channel(args, kwargs)
        with channel._turn.lock:
            try:
                if profiles:
                    return _native.recorded_call(row, function, args, kwargs)
                return function(*args, **kwargs)
            except BaseException as error:
                if errors.is_told(error):
                    raise  # without two more frames in the user's traceback
                raise_on_all(channel, error)

    vars(guarded)["_collective"] = True
    return guarded


def _channel_finder(
    function: Callable[..., object],
) -> Callable[[tuple[Any, ...], dict[str, Any]], Channel]:
    parameters = inspect.signature(function).parameters
    if "comm" not in parameters and next(iter(parameters), None) == "self":
        return lambda args, _: args[0] if isinstance(args[0], Channel) else args[0]._comm
    positional = [name for name, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    return lambda args, kwargs: _channel_of_argument(
        (dict(zip(positional, args, strict=False)) | kwargs).get("comm")
    )


def _channel_of_argument(comm: Any) -> Channel:
    """If `comm` is no communicator at all, tell the others where they can only be in one."""
    try:
        return channel_of(comm)
    except TypeError as error:
        world = open_world()
        if world is None or core.call("rw_comm_count").value != 1:
            raise
        with world._turn.lock:
            raise_on_all(world, error)


def raise_on_all(channel: Channel, error: BaseException) -> NoReturn:
    """Tell the other ranks of an exception that ended this rank's part in a call, and raise."""
    if errors.is_told(error):
        raise error
    own = errors.is_own(error)
    if isinstance(error, KeyboardInterrupt) or not (own or isinstance(error, Exception)):
        core.explain_interrupt(error, core.call("rw_comm_interrupt", comm=channel).value)
        raise error
    fault = errors.to_peer_fault(error) if own else errors.to_fault(error)
    try:
        core.call("rw_comm_agree", {"error": fault}, comm=channel)
    except errors.Error as shared:
        if not own:
            raise shared from error
    errors.mark_told(error)
    raise error


class own_code:
    """Run the user's own code: this rank keeps its exception, and the others get `PeerError`."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            errors.mark_own(error)


def leave_block(
    channel: Channel, error: BaseException | None, leave: Callable[[dict[str, object]], object]
) -> None:
    """End a `with` block through `leave`, given the core's options. An own `error` wins."""
    with channel._turn.lock:
        try:
            leave({} if error is None else {"error": errors.to_peer_fault(error)})
        except errors.Error:
            if error is None:
                raise
