"""A profile's report, and its form in a notebook."""

import dataclasses
import html
from dataclasses import dataclass, field
from typing import Any

from rankwise._flops.report import from_reply

_ALL_RANKS, _SOME_RANKS = "#4c78a8", "#e4822b"  # both show on light and dark pages
_CELL = "padding:1px 8px;white-space:pre;text-align:"


@dataclass(frozen=True)
class ProfileRow:
    """One region or call, with all that is inside it.

    `calls` is the most of any rank. `seconds_min` is 0 if a rank never came here. `slowest_rank`
    spent the most time here that was not waiting. `wait_seconds`, `messages`, `bytes`, `file_bytes`
    and `gflop` are summed over the ranks; `gflop` is None if flops were not traced.
    """

    name: str
    depth: int
    is_call: bool
    calls: int
    seconds_max: float
    seconds_min: float
    slowest_rank: int
    wait_seconds: float
    messages: int
    bytes: int
    file_bytes: int
    gflop: float | None


@dataclass(frozen=True, repr=False)
class ProfileReport:
    """Local. Where the time of all ranks went, the same on each.

    `rows` maps names such as "solve" and "solve/allreduce" to their figures, each region before
    what is inside it, and `total` has those of the whole profile. `advice` says what to look at
    first. `coverage` is the share of CPU time spent in the calls whose flops were traced.
    """

    __module__ = "rankwise"

    ranks: int
    rows: dict[str, ProfileRow]
    total: ProfileRow
    coverage: float | None
    advice: str
    _wording: dict[str, Any] = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Local. The report as plain data that `json` can write."""
        return {key: value for key, value in dataclasses.asdict(self).items() if key[0] != "_"}

    def __repr__(self) -> str:
        return str(self._wording["text"])

    def _repr_html_(self) -> str:
        headings, *cells = self._wording["cells"]
        head = "".join(
            f'<th style="{_CELL}{"right" if column else "left"}">{html.escape(heading)}</th>'
            for column, heading in enumerate(headings)
        )
        rows = [*self.rows.values(), self.total]
        body = "".join(self._row_html(*pair) for pair in zip(rows, cells, strict=True))
        title, note = html.escape(self._wording["title"]), html.escape(self._wording["note"])
        # The classes keep a notebook from reading a name between two dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="margin:4px 0"><b>{title}</b></p>'
            '<table style="color:inherit;border-collapse:collapse">'
            f'<thead><tr>{head}<th style="{_CELL}left">min to max time</th></tr></thead>'
            f"<tbody>{body}</tbody></table>"
            f'<p style="max-width:60em;margin:4px 0">{note}</p>'
            f'<p style="max-width:60em;margin:4px 0"><b>{html.escape(self.advice)}</b></p></div>'
        )

    def _row_html(self, row: ProfileRow, cells: list[str]) -> str:
        name, *figures = map(html.escape, cells)
        weight = "normal" if row.is_call else "bold"
        longest = max(self.total.seconds_max, row.seconds_max) or 1
        bars = "".join(
            f'<div style="height:12px;width:{100 * time / longest:.1f}%;background:{colour}"></div>'
            for time, colour in (
                (row.seconds_min, _ALL_RANKS),
                (row.seconds_max - row.seconds_min, _SOME_RANKS),
            )
        )
        return (
            f'<tr><td style="{_CELL}left;padding-left:{8 + 16 * row.depth}px;'
            f'font-weight:{weight}">{name}</td>'
            + "".join(f'<td style="{_CELL}right">{figure}</td>' for figure in figures)
            + f'<td style="{_CELL}left"><div style="display:flex;width:160px">{bars}</div></td>'
            + "</tr>"
        )


def report_from(reply: dict[str, Any]) -> ProfileReport:
    """The report that the core's JSON describes."""
    rows = {row["path"]: from_reply(ProfileRow, row) for row in reply["rows"]}
    total = from_reply(ProfileRow, reply["total"])
    wording = {key: reply[key] for key in ("title", "cells", "note", "text")}
    return from_reply(ProfileReport, reply, rows=rows, total=total, _wording=wording)
