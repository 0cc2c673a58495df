"""What a computation runs on: its device, its threads and its random numbers."""

import copy
import html
import operator
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel, CommLike, channel_of

Result = TypeVar("Result")

# Each worker has buffers of its own, and no node gains from more than this.
_MOST_WORKERS = 1024
_FLAGS = ("seed_per_iteration", "fail_on_invalid_gpu_id", "validate_parameters", "require_device")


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
    the CPUs. `seed` is also called `random_state`. With `validate_parameters`, unknown keywords
    give a warning.

    With `comm=None` the process counts as alone, except in a collective call. Otherwise ranks that
    share CPUs divide them, a bare "cuda" is the GPU `local_rank` modulo their number, and each
    rank has its own random numbers. An mpi4py communicator is wrapped as by `Comm`, which is
    collective the first time.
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
        self._rank = self._comm.rank if self._comm else 0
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
        unknown = self._apply({"parameters": _as_text(params)})
        return {key: value for key, value in params.items() if key in unknown}

    def _apply(self, change: dict[str, object]) -> list[str]:
        options = change | {"context": self._state or None}
        outcome = core.call("rw_context_update", options, comm=self._comm).value
        # A filter may turn a warning into an error, so nothing is changed before them.
        for message in outcome.get("deprecations", ()):
            warnings.warn(message, DeprecationWarning, stacklevel=3)
        for message in outcome.get("warnings", ()):
            warnings.warn(message, stacklevel=3)
        if outcome["context"]["seed"] != self._state.get("seed"):
            self._generator = None
        self._state = outcome["context"]
        return list(outcome.get("unknown", ()))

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
        if require_gpu and self.is_cpu:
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
        return _threads({"context": self._state}, self._comm)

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

    def rng(self, iteration: int = 0) -> np.random.Generator:
        """Local. This context's MT19937 generator, with a stream of its own on each rank.

        It carries on from call to call, until `seed` changes. With `seed_per_iteration`, each call
        starts it anew from `seed * 127 + iteration`.
        """
        options = {"context": self._state, "iteration": _integer("iteration", iteration)}
        if self._generator is None or self.seed_per_iteration:
            seed = core.call("rw_context_seed", options).value
            stream = np.random.SeedSequence(seed, spawn_key=(self._rank,))
            self._generator = np.random.Generator(np.random.MT19937(stream))
        return self._generator

    def to_json(self) -> str:
        """Local. The parameters, as text that every later version of rankwise can load."""
        return str(core.call("rw_context_save", {"context": self._state}).value)

    @classmethod
    def from_json(cls, text: str | bytes, *, comm: CommLike = None) -> Self:
        """Local. Load what `to_json` wrote. The device is chosen anew, for this machine."""
        if not isinstance(text, str | bytes):
            raise errors.error("type", f"text must be a str of JSON, not {type(text).__name__}")
        context = cls(comm=comm)
        context._apply({"saved": text.decode() if isinstance(text, bytes) else text})
        return context

    def _parameters(self) -> dict[str, object]:
        chosen = {"device": self.device_name, "nthread": self.nthread, "seed": self.seed}
        return chosen | {flag: True for flag in _FLAGS if self._state[flag]}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Context):
            return NotImplemented
        return self._parameters() == other._parameters()

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _generator=copy.deepcopy(self._generator))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_comm": None}  # a communicator belongs to its process

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self._parameters().items())
        return f"rankwise.Context({arguments})"

    def _repr_html_(self) -> str:
        facts = self._parameters() | {"threads in use": self.threads}
        if self._comm:
            facts["rank"] = f"{self._rank} of {self._comm.size}"
            facts["ranks on this node"] = self._comm.local_size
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
        # A call on part of the ranks does not see the rest, which use the same node.
        if comm is None or (context._comm and context._comm.local_size > comm.local_size):
            comm = context._comm
    return min(_threads(options, comm), _MOST_WORKERS)


def gpu_names() -> list[str]:
    """Local. The model of each visible GPU; with none, an `Error` with the cause and the remedy."""
    return list(core.call("rw_gpu_names").value)


def _threads(options: dict[str, object], comm: Channel | None) -> int:
    # Go does not see changes to the environment.
    openmp = {
        name.lower(): os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT")
    }
    return int(core.call("rw_context_threads", options | openmp, comm=comm).value)


def _as_text(params: Mapping[str, object]) -> dict[str, str | None]:
    """As in XGBoost, parameters are read from their text, and None leaves one as it is."""
    return {key: None if value is None else str(value) for key, value in params.items()}


def _integer(name: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise errors.error("type", f"{name} must be an integer, not {value!r}") from None
