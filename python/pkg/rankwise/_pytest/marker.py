"""What `@pytest.mark.ranks(...)` asks for."""

from dataclasses import dataclass

import pytest

HELP = (
    "ranks(*counts, timeout=60, fresh=False): run the test as an MPI job of each rank count, "
    "within timeout seconds; fresh=True gives it processes of its own"
)
COUNT_FIXTURE = "_rw_rank_count"


@dataclass(frozen=True)
class Demand:
    """One run of a marked test."""

    ranks: int
    timeout: float = 60
    fresh: bool = False


def demands(mark: pytest.Mark) -> list[Demand]:
    """One demand for each rank count of a mark."""
    if not mark.args or not all(type(count) is int and count > 0 for count in mark.args):
        raise ValueError(f"ranks takes positive rank counts, as in ranks(1, 3), not {mark.args}")
    if unknown := mark.kwargs.keys() - {"timeout", "fresh"}:
        raise ValueError(f"ranks takes timeout= and fresh=, not {min(unknown)}=")
    timeout = mark.kwargs.get("timeout", Demand.timeout)
    if not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise ValueError(f"ranks takes a positive number of seconds for timeout, not {timeout!r}")
    return [Demand(count, **mark.kwargs) for count in mark.args]


def demand_of(item: pytest.Item) -> Demand | None:
    """The run that a collected test stands for, or None if it is not marked."""
    mark = item.get_closest_marker("ranks")
    if mark is None:
        return None
    runs = demands(mark)
    if hasattr(item, "callspec") and COUNT_FIXTURE in item.callspec.params:
        count = item.callspec.params[COUNT_FIXTURE]
        if any(own.name == "ranks" and count not in own.args for own in item.callspec.marks):
            raise ValueError(
                "its parameter is marked with other rank counts than the test; mark only one"
            )
        return Demand(count, **mark.kwargs)
    if len(runs) > 1:
        raise ValueError("pytest cannot parametrise this kind of test, so give it one rank count")
    return runs[0]


DEMAND = pytest.StashKey[Demand]()
