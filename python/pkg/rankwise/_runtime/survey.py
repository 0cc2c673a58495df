"""Learns what the ranks bring to a call, without a message from each."""

from collections.abc import Mapping

from rankwise._runtime import core
from rankwise._runtime.channel import Channel


def survey(
    channel: Channel, call: str, agreed: Mapping[str, object], text: str
) -> list[tuple[int, str]]:
    """Collective. The distinct texts of all ranks, each after the lowest rank that gave it.

    `agreed` are arguments of the call that must be the same on all ranks.
    """
    arguments = [(name, str(value)) for name, value in agreed.items()]
    options = {"name": call, "agree": arguments, "text": text}
    reports = core.call("rw_table_survey", options, comm=channel).value
    return [(report["rank"], report["text"]) for report in reports]
