"""Tells the core of each cell that an ipyparallel engine runs, so that it can share a failure."""

import datetime
import sys
import zlib
from typing import Any

from rankwise._runtime import core, errors


def watch_cells() -> None:
    """Begin with the cell that is running. It does nothing outside an engine."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    kernel = getattr(shell, "kernel", None)
    if shell is None or kernel is None or not hasattr(kernel, "do_apply"):
        return

    def begin(*_: object) -> None:
        if cell := _describe(kernel.get_parent(), kernel.engine_id):
            core.call("rw_cell_begin", cell)

    def end(result: Any) -> None:
        _end(result and (result.error_before_exec or result.error_in_exec))

    def do_apply(*args: Any, **kwargs: Any) -> Any:
        """A function sent by `view.apply` is a cell too, but raises no events."""
        begin()
        reply = apply(*args, **kwargs)
        _end(sys.last_value if reply[0]["status"] == "error" else None)
        return reply

    shell.events.register("pre_run_cell", begin)
    shell.events.register("post_run_cell", end)
    apply, kernel.do_apply = kernel.do_apply, do_apply
    begin()


def _describe(request: dict[str, Any], engine: int) -> dict[str, object] | None:
    header = request.get("header", {})
    code = request.get("content", {}).get("code", "").encode(errors="replace")
    function = b"".join(request.get("buffers", [])[:1])
    # A broadcast view sends one message, which the scheduler copies.
    message = request.get("metadata", {}).get("original_msg_id") or header.get("msg_id", "")
    client, _, count = message.rpartition("_")
    if not count.isdecimal():
        return None
    return {
        "source": f"{zlib.crc32(client.encode() + code + function):x}",
        "message": int(count),
        "engine": engine,
        "sent": datetime.datetime.fromisoformat(str(header["date"])).timestamp(),
    }


def _end(error: BaseException | None) -> None:
    core.call("rw_cell_end", {"error": errors.to_peer_fault(error)} if error else None)
