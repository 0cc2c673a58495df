"""Values with any global indices, on their way to the order of those indices and back."""

import numpy as np
import numpy.typing as npt

from rankwise._convert.host import HostArray
from rankwise._grid import fields
from rankwise._runtime import core
from rankwise._runtime.channel import Channel

Indices = npt.NDArray[np.int64]


class Order:
    """Each index has a home: the rank that holds its part of the range of all indices."""

    def __init__(self, made: core.Reply, given: int) -> None:
        self.plan = core.Handle(made.value["handle"])
        self.given = given  # the number of this rank's indices
        self.gaps: bool = made.value["gaps"]  # whether any rank's array in order has unnamed places
        # The indices of the places in this rank's array in order.
        self.held: range | Indices = range(
            made.value["start"], made.value["start"] + made.value["count"]
        )
        if made.buffers:
            self.held = np.asarray(memoryview(made.buffers[0])).view(np.int64)

    @classmethod
    def of(cls, comm: Channel, indices: Indices) -> "Order":
        """Collective. The order of indices that may repeat."""
        return cls(core.call("rw_order_new", comm=comm, arrays=[indices]), len(indices))

    def sort(self, comm: Channel, values: HostArray, ordered: HostArray, note: str) -> None:
        """Collective. Put the ranks' values in `ordered`. Of equal indices the last wins."""
        fields.move("rw_order_sort", {}, comm, self.plan, values, ordered, note)

    def unsort(self, comm: Channel, ordered: HostArray, values: HostArray, note: str) -> None:
        """Collective. The reverse."""
        fields.move("rw_order_unsort", {}, comm, self.plan, ordered, values, note)
