"""The context, and the threads that it gives to a collective call."""

import copy
import operator
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from rankwise._context import streams, threads
from rankwise._convert.arguments import flag
from rankwise._runtime import core, errors, launchers
from rankwise._runtime.channel import Channel, CommLike, channel_of

if TYPE_CHECKING:
    from rankwise import Decomposition, IndexMap, Table

Result = TypeVar("Result")
Cells: TypeAlias = "Table | Decomposition | IndexMap"

# Each worker has buffers of its own, and no node gains from more than this.
_MOST_WORKERS = 1024
_FLAGS = ("seed_per_iteration", "fail_on_invalid_gpu_id", "validate_parameters", "require_device")
_KEYS = ("device", "gpu_id", "nthread", "n_jobs", "seed", "random_state", "comm", *_FLAGS)


class Device(NamedTuple):
    """Local. A `kind`, "cpu" or "cuda", and an `ordinal`, which is -1 for the CPU."""

    kind: str
    ordinal: int

    def __str__(self) -> str:
        return self.kind if self.kind == "cpu" else f"{self.kind}:{self.ordinal}"


class _DefaultName(str):
    """Tells the default device from a `device="cpu"`, which conflicts with `gpu_id`."""


_DEFAULT_DEVICE = _DefaultName("cpu")


class Context:
    """Local. The device, threads and seed of a computation, under XGBoost's names and rules.

    `device` is "cpu", "cuda", "cuda:N", "gpu" or "gpu:N". A GPU that is not there gives a warning
    and another device; `require_device=True` makes that an error, and `fail_on_invalid_gpu_id`
    does so for an ordinal that is too high. `nthread` (or `n_jobs`) is 0 for this rank's share of
    the CPUs. `seed` is also called `random_state`. An unknown keyword gives a warning if it nearly
    spells a known one, or with `validate_parameters`.

    The ranks of `comm`, by default all of the job, divide the CPUs that they share. A bare "cuda"
    is the GPU `local_rank` modulo their number, and each rank has its own random numbers. An
    mpi4py communicator is wrapped as by `Comm`, which is collective the first time.
    """

    __module__ = "rankwise"

    def __init__(
        self,
        device: str | Device = _DEFAULT_DEVICE,
        nthread: int = 0,
        seed: int = 0,
        seed_per_iteration: bool = False,
        fail_on_invalid_gpu_id: bool = False,
        validate_parameters: bool = False,
        comm: CommLike = None,
        **more: object,
    ) -> None:
        self._comm = None if comm is None else channel_of(comm)
        # The number of this rank's stream. The world's is looked up late, when MPI may have begun.
        self._rank = self._comm.rank if self._comm else None
        self._is_alone = self._comm is not None and _is_self(self._comm)
        self._state: dict[str, Any] = {}
        self._generator: np.random.Generator | None = None
        # A default is left out, so that it does not conflict with its alias.
        given = {
            "device": None if device is _DEFAULT_DEVICE else device,
            "nthread": None if nthread == 0 else nthread,
            "seed": None if seed == 0 else seed,
            "seed_per_iteration": seed_per_iteration,
            "fail_on_invalid_gpu_id": fail_on_invalid_gpu_id,
            "validate_parameters": validate_parameters,
        }
        self._apply({"parameters": _as_text(given | more)})

    def update(self, /, **params: object) -> dict[str, object]:
        """Local. Change the given parameters, all or none, and return those that are unknown."""
        unknown = self._apply({"parameters": _as_text(params)}).get("unknown", ())
        return {key: value for key, value in params.items() if key in unknown}

    def _apply(self, change: dict[str, object]) -> dict[str, Any]:
        options = change | {"context": self._state or None}
        outcome: dict[str, Any] = threads.call_on_node("rw_context_update", options, self._comm)
        # A filter may turn a warning into an error, so nothing is changed before them.
        for message in outcome.get("deprecations", ()):
            warnings.warn(message, DeprecationWarning, stacklevel=3)
        for message in outcome.get("warnings", ()):
            warnings.warn(message, stacklevel=3)
        if not outcome["context"]["validate_parameters"]:
            for key in outcome.get("unknown", ()):
                import difflib

                close = difflib.get_close_matches(key.lower(), _KEYS, n=1, cutoff=0.75)
                if close and key != "comm":
                    message = f"{key!r} is no parameter and is ignored; did you mean {close[0]!r}?"
                    warnings.warn(message, stacklevel=3)
        if outcome["context"]["seed"] != self._state.get("seed"):
            self._generator = None
        self._state = outcome["context"]
        return outcome

    @property
    def device(self) -> Device:
        """Local. The device in use, which may not be the one asked for."""
        return Device(self._state["device"]["kind"], self._state["device"]["ordinal"])

    @property
    def device_name(self) -> str:
        """Local. "cpu" or "cuda:N"."""
        return str(self.device)

    @property
    def ordinal(self) -> int:
        """Local. The GPU's number, or -1 on the CPU."""
        return self.device.ordinal

    gpu_id = ordinal

    @property
    def is_cpu(self) -> bool:
        """Local. Whether the device is the CPU."""
        return self.device.kind == "cpu"

    @property
    def is_cuda(self) -> bool:
        """Local. Whether the device is a GPU."""
        return self.device.kind == "cuda"

    def configure_gpu_id(self, require_gpu: bool) -> None:
        """Local. If a GPU is required and the device is the CPU, act as `device="cuda"` would."""
        if flag("require_gpu", require_gpu) and self.is_cpu:
            self._apply({"parameters": {"device": "cuda"}})

    def make_cpu(self) -> Self:
        """Local. A copy on the CPU."""
        return self._on(Device("cpu", -1))

    def make_cuda(self, ordinal: int = 0) -> Self:
        """Local. A copy on a GPU. Whether that GPU exists is not checked."""
        return self._on(Device("cuda", _integer("ordinal", ordinal)))

    def _on(self, device: Device) -> Self:
        moved = copy.copy(self)
        moved._state = self._state | {"device": device._asdict()}
        return moved

    def dispatch_device(
        self, cpu_fn: Callable[[], Result], cuda_fn: Callable[[], Result]
    ) -> Result:
        """Local. Call the one function that is for this device, and return its result."""
        return cuda_fn() if self.is_cuda else cpu_fn()

    @property
    def nthread(self) -> int:
        """Local. The threads asked for; `threads` is the number to use."""
        return int(self._state["nthread"])

    @property
    def threads(self) -> int:
        """Local. The threads for this rank to use, by its CPUs, the OpenMP variables and quotas."""
        return threads.count({"context": self._state}, self._comm)

    def limit_threads(self) -> int:
        """Local. Keep pyarrow and polars to `threads` in this process, and return that number.

        Each otherwise starts a thread for every core, on every rank. Call it before importing
        polars.
        """
        share = min(self.threads, _MOST_WORKERS)
        threads.limit_pools(share)
        return share

    @property
    def seed(self) -> int:
        """Local. The seed of `rng`."""
        return int(self._state["seed"])

    @property
    def seed_per_iteration(self) -> bool:
        """Local. Whether `rng` starts anew for each iteration."""
        return bool(self._state["seed_per_iteration"])

    @property
    def fail_on_invalid_gpu_id(self) -> bool:
        """Local. Whether an ordinal that is too high is an error."""
        return bool(self._state["fail_on_invalid_gpu_id"])

    @property
    def validate_parameters(self) -> bool:
        """Local. Whether unknown parameters give a warning."""
        return bool(self._state["validate_parameters"])

    @property
    def require_device(self) -> bool:
        """Local. Whether a GPU that is not there is an error."""
        return bool(self._state["require_device"])

    def rng(self, iteration: int = 0) -> "np.random.Generator":
        """Local. This context's MT19937 generator, with a stream of its own on each rank.

        It carries on from call to call, until `seed` changes. With `seed_per_iteration`, each call
        starts it anew from `seed` and `iteration`.
        """
        options = {"context": self._state, "iteration": _integer("iteration", iteration)}
        if self._generator is None or self.seed_per_iteration:
            seed = core.call("rw_context_seed", options).value
            self._generator = streams.start(seed, self._stream_rank())
        return self._generator

    def _stream_rank(self) -> int:
        return launchers.place().rank if self._rank is None else self._rank

    def _position(self) -> streams.Position | None:
        if self._generator is None or self.seed_per_iteration:
            return None
        return streams.position_of(self._generator)

    def _start_after(self, anothers: streams.Position | None) -> None:
        """Give this rank a stream that no rank has drawn from up to another rank's position."""
        self._generator = None
        if anothers:
            seed = core.call("rw_context_seed", {"after": anothers}).value
            self._generator = streams.start(seed, self._stream_rank())

    def uniform(self, where: Cells, stream: int = 0) -> npt.NDArray[np.float64]:
        """Local. A number in [0, 1) for each of this rank's rows or cells, halos and ghosts aside.

        It depends on the seed, `stream` and the global position alone, so the whole is the same on
        any number of ranks. Another `stream`, such as the time step, gives other numbers.
        """
        return self._by_position(where, stream, normal=False)

    def normal(self, where: Cells, stream: int = 0) -> npt.NDArray[np.float64]:
        """Local. As `uniform`, from the standard normal distribution and independent of it."""
        return self._by_position(where, stream, normal=True)

    def _by_position(self, where: Cells, stream: int, *, normal: bool) -> npt.NDArray[np.float64]:
        if not 0 <= (stream := _integer("stream", stream)) < 2**64:
            raise errors.error("value", f"stream must be at least 0 and below 2**64, not {stream}")
        options, shape, positions = streams.cells_of(where)
        options |= {"context": self._state, "stream": stream, "normal": normal}
        values = np.empty(shape)
        core.call("rw_context_random", options, arrays=[values, *positions])
        return values

    def to_json(self) -> str:
        """Local. The parameters and the position of `rng`, as text that later versions can load."""
        options = {"context": self._state, "position": self._position()}
        return str(core.call("rw_context_save", options).value)

    @classmethod
    def from_json(cls, text: str | bytes, *, comm: CommLike = None) -> Self:
        """Local. Load what `to_json` wrote. The device is chosen anew, for this machine.

        `rng` carries on where it was on the rank that saved it; other ranks get fresh streams.
        """
        if not isinstance(text, str | bytes):
            raise errors.error("type", f"text must be a str of JSON, not {type(text).__name__}")
        context = cls(comm=comm)
        saved = context._apply({"saved": text.decode() if isinstance(text, bytes) else text})
        position = saved.get("position")
        if position and position["rank"] == context._stream_rank():
            context._generator = streams.resume(position)
        else:
            context._start_after(position)
        return context

    def _parameters(self) -> dict[str, object]:
        chosen = {"device": self.device_name, "nthread": self.nthread, "seed": self.seed}
        return chosen | {name: True for name in _FLAGS if self._state[name]}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Context):
            return NotImplemented
        return self._parameters() == other._parameters()

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        position = self._position()
        vars(twin).update(vars(self), _generator=streams.resume(position) if position else None)
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        # A communicator belongs to its process. NumPy before 2.0 pickles no seed with a generator.
        state = vars(self) | {"_comm": None, "_generator": None, "_rank": self._stream_rank()}
        return state | {"position": self._position(), "world_rank": launchers.place().rank}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Keep the stream, unless another rank of a job has it too."""
        position = state.pop("position", None)
        # Pickles of 0.1.0 have the generator itself, and the number of its stream alone.
        pickler = state.pop("world_rank", state["_rank"])
        vars(self).update({"_is_alone": False} | state)
        if self._generator:
            seed = core.call("rw_context_seed", {"context": self._state}).value
            position = streams.position_of(self._generator) | {"seed": seed, "rank": self._rank}
        here = launchers.place()
        if self._is_alone or here.size == 1 or here.rank == pickler:
            self._generator = streams.resume(position) if position else None
        else:
            self._rank = pickler if here.rank == self._rank else here.rank
            self._start_after(position)
            if self._state["device"]["by_rank"]:
                self._apply({"parameters": {"device": "cuda"}})

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self._parameters().items())
        return f"rankwise.Context({arguments})"

    def _repr_html_(self) -> str:
        import html

        facts = self._parameters() | {"threads in use": self.threads}
        place = self._comm or launchers.place()
        facts |= {"rank": f"{place.rank} of {place.size}", "ranks on this node": place.local_size}
        rows = "".join(
            f'<tr><th style="text-align:left;padding-right:1em">{name}</th>'
            f"<td>{html.escape(str(value))}</td></tr>"
            for name, value in facts.items()
        )
        return f'<table><caption style="text-align:left">Context</caption>{rows}</table>'


def worker_count(context: Context | None, comm: Channel | None) -> int:
    """Local. The threads for a collective call on `comm`; a bare "cuda" takes this rank's GPU."""
    options: dict[str, object] = {"enter": True}
    if context is not None:
        if not isinstance(context, Context):
            kind = type(context).__name__
            raise errors.error("type", f"context must be a rankwise.Context, not {kind}")
        options["context"] = context._state
    return min(threads.count(options, context._comm if context else None, comm), _MOST_WORKERS)


def gpu_names() -> list[str]:
    """Local. The model of each visible GPU; with none, an `Error` with the cause and the remedy."""
    return list(core.call("rw_gpu_names").value)


def _is_self(comm: Channel) -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi is not None and comm.size == 1 and comm.mpi == mpi.COMM_SELF


def _as_text(params: Mapping[str, object]) -> dict[str, str | None]:
    """As in XGBoost, parameters are read from their text, and None leaves one as it is."""
    return {key: None if value is None else str(value) for key, value in params.items()}


def _integer(name: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise errors.error("type", f"{name} must be an integer, not {value!r}") from None
