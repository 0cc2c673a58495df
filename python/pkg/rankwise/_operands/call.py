"""One collective call in progress, and its steps through the core."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankwise._context import Context
from rankwise._convert import encoding, kinds, splits
from rankwise._convert.arguments import flag, wrong_type
from rankwise._convert.encoding import Serializer
from rankwise._runtime import core
from rankwise._runtime.channel import Channel


class Result(NamedTuple):
    """What the core gave a rank. `array` is None if it went to `out`."""

    array: Any
    dtype: str
    label: str
    masked: bool


def result_of(facts: dict[str, Any] | None, buffers: list[Any]) -> Result | None:
    if facts is None:
        return None
    array = np.ndarray(facts["shape"], facts["dtype"], memoryview(buffers[0])) if buffers else None
    return Result(array, facts["dtype"], facts.get("label", ""), facts.get("masked", False))


@dataclasses.dataclass
class Call:
    """The arguments that every step needs. `root` is None where all ranks get a result."""

    comm: Channel
    name: str
    root: int | None = None
    compress: bool = False
    serializer: Serializer | None = None
    context: Context | None = None
    scan: str = ""  # or "inclusive" or "exclusive"
    agreed: dict[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.compress = flag("compress", self.compress)
        encoding.check_serializer(self.serializer)
        if not isinstance(self.context, Context | None):
            raise wrong_type("context", "a rankwise.Context", self.context)

    @property
    def scatters(self) -> bool:
        return self.name == "reduce_scatter"

    @property
    def receives(self) -> bool:
        """Whether this rank gets a result."""
        if self.scan == "exclusive":
            return self.comm.rank > 0
        return self.root in (None, self.comm.rank) or self.name in ("bcast", "scatter")

    def expect(self, **arguments: object) -> None:
        """Have the next steps check that all ranks were given these."""
        self.agreed |= {name: str(value) for name, value in arguments.items()}

    def by_rank(self, x: object, what: str) -> Sequence[Any]:
        return splits.one_for_each_rank(self.name, x, self.comm.size, what)

    def step(self) -> Channel:
        """The channel for one step through the core; only the first waits for ranks to arrive."""
        channel, self.comm = self.comm, self.comm._patient()
        return channel

    def finish(self) -> None:
        """Raise on all ranks if one failed since the last step."""
        self.comm._agree(self.name)

    def deliver(self, results: list[Any], inputs: Sequence[Any], outs: Any) -> list[Any]:
        """End a call whose results were made here. `outs` are written only if all ranks succeed."""
        targets = [kinds.Out(out) for out in outs if self.receives]
        for target, result in zip(targets, results, strict=False):
            target.check(result)
        self.finish()
        return list(map(kinds.Out.write, targets, results, inputs)) or [None]

    def reduction_options(self) -> dict[str, object]:
        return {"root": self.root, "scatter": self.scatters, "compress": self.compress}

    def move_options(self) -> dict[str, object]:
        serializer = "None" if self.serializer is None else "set"
        agreed = [*self.agreed.items(), ("serializer", serializer)]
        return {"name": self.name, "agree": agreed, "compress": self.compress}

    def move(self, entry: str, *arrays: object, **options: object) -> Result | None:
        """Run one of the core's operations that only move data."""
        return self.run(entry, self.move_options() | options, arrays)

    def run(
        self,
        entry: str,
        options: dict[str, object],
        arrays: Iterable[object],
        join: Callable[[bytearray, bytearray], bytes] | None = None,
    ) -> Result | None:
        """Run an operation of the core, with `join` as its operator if that is given.

        The other ranks go on while `join` fails here, so a call with one must `finish`.
        """
        failures: list[BaseException] = []

        def combine(lower: bytearray, higher: bytearray) -> bytes:
            try:
                return join(lower, higher) if join and lower and higher and not failures else b""
            except BaseException as error:
                failures.append(error)
                return b""

        given = [array for array in arrays if array is not None]
        reply = core.call(entry, options, comm=self.step(), arrays=given, combine=join and combine)
        if failures:
            raise failures[0]
        return result_of(reply.value, reply.buffers)

    def gather(self, value: object, root: int | None) -> list[Any] | None:
        """Copies of all ranks' values, at `root` or else everywhere."""
        result = self.move("rw_gather", encoding.encode_one(value, self.serializer), root=root)
        return result and encoding.decode(result.array, self.serializer)

    def alltoall(self, values: Iterable[object]) -> list[Any]:
        """Give each rank its value, and return those that all ranks had for this one."""
        data, counts = encoding.encode(values, self.serializer)
        result = self.move("rw_alltoall", data, counts=counts)
        return encoding.decode(result and result.array, self.serializer)
