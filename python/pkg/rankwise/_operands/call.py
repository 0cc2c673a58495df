"""One collective call in progress, and its steps through the core."""

import dataclasses
import itertools
import operator
import pickle
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, SupportsIndex, TypeAlias

import numpy as np

from rankwise._context import Context, worker_count
from rankwise._convert.host import HostArray
from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import own_code

if TYPE_CHECKING:
    import pyarrow as pa

Counts: TypeAlias = Iterable[SupportsIndex]


class Serializer(Protocol):
    """What replaces pickle: a module such as `json`, or any object with these two functions."""

    def dumps(self, value: Any, /) -> bytes | str: ...

    def loads(self, data: Any, /) -> Any: ...


class Moved(NamedTuple):
    """What a rank received. `array` is None if it went to `out`."""

    array: Any
    counts: list[int]
    label: str


class Pickled(NamedTuple):
    """A value of the library's own, which a user's serializer need not understand."""

    value: Any


# The last byte of an encoded value says how to read the rest.
_PICKLE, _BYTES, _TEXT = b"p", b"b", b"t"


@dataclasses.dataclass
class Call:
    """The arguments that every step needs. `root` is None where all ranks get a result."""

    comm: Channel
    name: str
    root: int | None
    compress: bool
    serializer: Serializer | None
    context: Context | None = None
    agreed: dict[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.compress = flag("compress", self.compress)
        if self.serializer is not None and not all(
            callable(getattr(self.serializer, name, None)) for name in ("dumps", "loads")
        ):
            raise TypeError("serializer must have the functions dumps and loads, as json has")
        if not isinstance(self.context, Context | None):
            raise TypeError(
                f"context must be a rankwise.Context, not {type(self.context).__name__}"
            )

    @property
    def scatters(self) -> bool:
        return self.name == "reduce_scatter"

    @property
    def receives(self) -> bool:
        """Whether this rank gets the result of a gather or a reduction."""
        return self.root is None or self.root == self.comm.rank

    def expect(self, **arguments: object) -> None:
        """Have the next steps check that all ranks were given these."""
        self.agreed |= {name: str(value) for name, value in arguments.items()}

    def step(self) -> Channel:
        """The channel for one step through the core; only the first waits for ranks to arrive."""
        channel, self.comm = self.comm, self.comm._patient()
        return channel

    def finish(self) -> None:
        """Raise on all ranks if one failed since the last step."""
        self.comm._agree(self.name)

    def move(
        self, entry: str, array: HostArray, out: HostArray | None = None, **options: object
    ) -> Moved | None:
        """Run one of the core's operations that only move data."""
        agreed = [
            *self.agreed.items(),
            ("serializer", "None" if self.serializer is None else "set"),
        ]
        options |= {"name": self.name, "agree": agreed, "compress": self.compress}
        arrays = (array,) if out is None else (array, out)
        return moved_in(core.call(entry, options, comm=self.step(), arrays=arrays))

    def reduction_options(self) -> dict[str, object]:
        return {"root": self.root, "scatter": self.scatters, "compress": self.compress}

    def reduce_batches(
        self, batches: "list[pa.RecordBatch]", ops: list[str], owners: list[int] | None
    ) -> "pa.RecordBatch | None":
        """Reduce by the first column, in the core."""
        threads = worker_count(self.context, self.comm)
        options = self.reduction_options() | {"ops": ops, "owners": owners, "threads": threads}
        reply = core.call("rw_reduce_keyed", options, comm=self.step(), batches=batches)
        return reply.batches[0] if reply.batches else None

    def survey(self, fact: object) -> list[Any]:
        """Every rank's fact, on all ranks. Nothing in it may fail to unpickle."""
        return self.gather(Pickled(fact), None) or []

    def gather(self, value: object, root: int | None) -> list[Any] | None:
        """Copies of all ranks' values, at `root` or else everywhere."""
        moved = self.move("rw_gather", self.encode([value])[0], root=root)
        return None if moved is None else self.decode(moved)

    def alltoall(self, values: Iterable[object]) -> list[Any]:
        """Give each rank its value, and return those that all ranks had for this one."""
        data, counts = self.encode(values)
        moved = self.move("rw_alltoall", data, counts=counts)
        assert moved is not None
        return self.decode(moved)

    def encode(self, values: Iterable[object]) -> tuple[HostArray, list[int]]:
        """The values' bytes, end to end, and how many each has."""
        encoded = [self._dump(value) for value in values]
        data = b"".join(itertools.chain.from_iterable(encoded))
        return np.frombuffer(data, np.uint8), [len(body) + 1 for body, _ in encoded]

    def decode(self, moved: Moved) -> list[Any]:
        data, counts = moved.array.data, moved.counts or [len(moved.array)]
        ends = itertools.accumulate(counts)
        return [self._load(data[end - n : end]) for n, end in zip(counts, ends, strict=True)]

    def _dump(self, value: object) -> tuple[bytes, bytes]:
        if isinstance(value, Pickled):
            return _pickle(value.value), _PICKLE
        if self.serializer is None:
            return _pickle(value), _PICKLE
        with own_code():
            data = self.serializer.dumps(value)
        if isinstance(data, str):
            return data.encode(errors="surrogatepass"), _TEXT
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"serializer.dumps must give bytes or str, not {type(data).__name__}")
        return bytes(data), _BYTES

    def _load(self, data: memoryview) -> Any:
        body, form = data[:-1], data[-1:]
        if form == _PICKLE:
            with own_code():
                return pickle.loads(body)
        assert self.serializer is not None  # the ranks agreed on having one
        with own_code():
            text = form == _TEXT
            return self.serializer.loads(str(body, errors="surrogatepass") if text else bytes(body))


def _pickle(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"the value cannot be pickled ({error}); pass a serializer=") from error
    except Exception as error:  # from the value's own __reduce__ or __getstate__
        errors.mark_own(error)
        raise


def moved_in(reply: core.Reply) -> Moved | None:
    if (facts := reply.value) is None:
        return None
    array = None
    if reply.buffers:
        array = np.ndarray(facts["shape"], facts["dtype"], memoryview(reply.buffers[0]))
    return Moved(array, facts.get("counts", []), facts.get("label", ""))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def rank_of(comm: Channel, root: SupportsIndex) -> int:
    rank = integers("root must be an integer", [root])[0]
    if not 0 <= rank < comm.size:
        raise ValueError(f"root={rank} is not a rank; it must be from 0 to {comm.size - 1}")
    return rank


def integers(rule: str, values: Iterable[SupportsIndex]) -> list[int]:
    try:
        return [operator.index(value) for value in values]
    except TypeError as error:
        raise TypeError(f"{rule}: {error}") from None


def one_for_each_rank(call: Call, x: object, what: str) -> Sequence[Any]:
    if not isinstance(x, list | tuple):
        raise TypeError(
            f"{call.name} takes {what} with an item for each rank, not {type(x).__name__}"
        )
    if len(x) != call.comm.size:
        raise ValueError(
            f"{call.name} was given a list of {len(x)} items; it needs one for each of the "
            f"{call.comm.size} ranks, or a NumPy array to split"
        )
    return x


def refuse(reason: str, **arguments: object) -> None:
    """Raise if any of these was given."""
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"{name}= {reason}")


def to_counts(counts: Counts | None) -> list[int] | None:
    return None if counts is None else integers("counts must be a list of integers", counts)


def block_bounds(call: Call, shape: tuple[int, ...], counts: list[int] | None) -> list[int]:
    """Where each rank's block of axis 0 starts, and where the last one ends."""
    if not shape:
        raise ValueError(f"{call.name} cannot split a 0-dimensional array; reshape it to (1,)")
    ranks = call.comm.size
    if counts is None:
        counts = [shape[0] // ranks + (rank < shape[0] % ranks) for rank in range(ranks)]
    elif len(counts) != ranks or min(counts) < 0 or sum(counts) != shape[0]:
        raise ValueError(
            f"counts must have an entry for each of the {ranks} ranks, none negative, "
            f"adding up to the array's {shape[0]} rows"
        )
    return [0, *itertools.accumulate(counts)]
