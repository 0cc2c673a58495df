"""The link from a file's Python objects to the core's file."""

import base64
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from rankwise._comm import Comm
from rankwise._runtime import core, errors
from rankwise._runtime.collective import collective
from rankwise._runtime.recording import recorded


class Link:
    """One file of the core, with the ranks that use it."""

    def __init__(self, comm: Comm, threads: int) -> None:
        self.comm = comm
        self.threads = threads
        self.path: str | None = None
        self.mode: str | None = None  # of the last open
        # The bytes that rankwise chose, since that open, to mark the missing values of variables.
        self.chosen_marks: dict[str, int] = {}
        self._handle = core.Handle(core.call("rw_ncfile_new").value)
        self.background: Comm | None = None  # kept for as long as the core writes on it

    def call(
        self, name: str, options: Mapping[str, object] | None = None, arrays: Iterable[object] = ()
    ) -> core.Reply:
        return core.call(
            f"rw_ncfile_{name}", options, comm=self.comm, handle=self._handle, arrays=arrays
        )

    def edit(self, edit: str, **options: object) -> None:
        self.call("edit", {"edit": edit, **options})

    def rename(self, about: Literal["var", "group"], old: str, new: str) -> None:
        before = self.ask(about, name=old)["path"] if self.chosen_marks else ""
        self.edit("rename_var" if about == "var" else "rename_grp", name=old, to=new)
        after = f"{before.rpartition('/')[0]}/{new}"
        self.chosen_marks = {
            after + path.removeprefix(before) if f"{path}/".startswith(f"{before}/") else path: mark
            for path, mark in self.chosen_marks.items()
        }

    def call_locally(
        self, name: str, options: Mapping[str, object], arrays: Iterable[object] = ()
    ) -> core.Reply:
        try:
            return self.call(name, options, arrays)
        except errors.Error as error:
            error.rank = self.comm.rank
            raise

    def ask(self, about: str, **options: object) -> Any:
        return self.call_locally("inquire", {"about": about, **options}).value

    def exists(self, about: str, name: str) -> bool:
        try:
            self.ask(about, name=text(name))
        except KeyError:
            return False
        return True


class Linked:
    """The base of the objects that act on a file."""

    _link: Link

    @property
    def _comm(self) -> Comm:
        return self._link.comm


Owner = TypeVar("Owner", bound=Linked)
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def collective_if_writable(
    method: Callable[Concatenate[Owner, Parameters], Result],
) -> Callable[Concatenate[Owner, Parameters], Result]:
    """`collective`, except on a file of mode "r", whose calls and errors are local."""
    guarded, local = collective(method), recorded(method)

    @functools.wraps(guarded)
    def choose(self: Owner, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return (local if self._link.mode == "r" else guarded)(self, *args, **kwargs)

    return choose


def text(value: object, name: str = "a name") -> str:
    """A name or a path inside the file."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        raise errors.error("type", f"{name} must be a str, not {type(value).__name__}")
    return value


def encode(data: bytes) -> str:
    """Bytes, as JSON carries them."""
    return base64.b64encode(data).decode()
