"""A flop report, and its form in a notebook."""

import dataclasses
import html
import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

Record = TypeVar("Record")

_COLUMNS = ("real (s)", "proc (s)", "MFLOP/s", "GFLOP", "GFLOP/s")
_EVENT_COLUMNS = ("real (s)", "proc (s)", "millions/s", "billions", "billions/s")
# Beyond this many ranks, only the bars are shown, thinner, so that the page stays quick.
_RANKS_WITH_FIGURES = 64
_BAR, _SLOWEST_BAR = "#4c78a8", "#e4822b"  # both show on light and dark pages
_CELL = 'style="text-align:right;padding:1px 8px"'


@dataclass(frozen=True)
class Figures:
    """The five columns of a report. A figure that is unavailable is None.

    `real` is the seconds that passed and `proc` the CPU seconds, each of the thread with the most.
    `mflops` is the sum of each thread's millions of flops a CPU second. `gflop` is the count in
    units of 1e9, and `gflop_per_s` is `gflop / real`.
    """

    real: float
    proc: float
    mflops: float | None
    gflop: float | None
    gflop_per_s: float | None


@dataclass(frozen=True, repr=False)
class FlopReport:
    """Local. The times and counts of all ranks, the same on each.

    `sum`, `max` and `min` are taken over the ranks, column by column, and `ranks` maps each rank
    to its own figures. `source` is "perf", "papi", "declared", "traced" or None, and `reason` says
    why there is no measured count. `coverage` is the share of CPU time spent in counted calls, for
    a traced count. `event` names what was counted if it was not flops. `scaled` marks an estimate
    from counters that took turns. `declared_gflop` is the sum of what was declared, if all ranks
    did, whatever the source.
    """

    __module__ = "rankwise"

    sum: Figures
    max: Figures
    min: Figures
    ranks: dict[int, Figures]
    slowest_rank: int
    source: str | None
    reason: str | None
    event: str | None
    scaled: bool
    declared_gflop: float | None
    _notes: tuple[str, ...] = field(compare=False)
    _text: str = field(compare=False)
    coverage: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Local. The report as plain data that `json` can write; `ranks` becomes a list."""
        plain = {key: value for key, value in dataclasses.asdict(self).items() if key[0] != "_"}
        return plain | {"ranks": [{"rank": rank} | row for rank, row in plain["ranks"].items()]}

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        columns = _EVENT_COLUMNS if self.event else _COLUMNS
        head = "".join(f"<th {_CELL}>{name}</th>" for name in ("", *columns))
        rows = [_row(name, getattr(self, name)) for name in ("sum", "max", "min")]
        if len(self.ranks) <= _RANKS_WITH_FIGURES:
            rows += [
                _row(f"rank {rank}", figures, self._bar(rank, height=12))
                for rank, figures in self.ranks.items()
            ]
        else:
            bars = "".join(self._bar(rank, height=2) for rank in self.ranks)
            scrolled = f'<div style="max-height:400px;overflow-y:auto">{bars}</div>'
            rows.append(f'<tr><th {_CELL}>ranks</th><td colspan="6">{scrolled}</td></tr>')
        notes = "".join(
            f'<p style="max-width:48em;margin:4px 0">{html.escape(note[0].upper() + note[1:])}.</p>'
            for note in self._notes
        )
        return (
            f'<div><p style="margin:4px 0">{self._headline()}</p>'
            '<table style="color:inherit;border-collapse:collapse">'
            f'<thead><tr>{head}<th style="text-align:left">real time</th></tr></thead>'
            f"<tbody>{''.join(rows)}</tbody></table>{notes}</div>"
        )

    def _headline(self) -> str:
        headline = f"<b>Flop report</b> ({html.escape(self.source or 'times only')})"
        if len(self.ranks) > 1 and self.sum.real > 0:
            imbalance = self.max.real / (self.sum.real / len(self.ranks))
            headline += (
                f". Imbalance: rank {self.slowest_rank}, the slowest, "
                f"took {imbalance:.2f} times the mean."
            )
        return headline

    def _bar(self, rank: int, height: int) -> str:
        real = self.ranks[rank].real
        colour = _SLOWEST_BAR if rank == self.slowest_rank else _BAR
        width = 100 * real / (self.max.real or math.inf)
        return (
            f'<div title="rank {rank}: {real:.4g} s" '
            f'style="height:{height}px;width:{width:.1f}%;background:{colour}"></div>'
        )


def _row(name: str, figures: Figures, bar: str = "") -> str:
    cells = "".join(
        f"<td {_CELL}>{'unavailable' if value is None else format(value, 'g')}</td>"
        for value in dataclasses.astuple(figures)
    )
    return f'<tr><th {_CELL}>{name}</th>{cells}<td style="min-width:200px">{bar}</td></tr>'


def report_from(reply: dict[str, Any]) -> FlopReport:
    """The report that the core's JSON describes."""
    totals = {name: from_reply(Figures, reply[name]) for name in ("sum", "max", "min")}
    ranks = {row["rank"]: from_reply(Figures, row) for row in reply["ranks"]}
    notes = tuple(reply.get("notes", ()))
    return from_reply(FlopReport, reply, **totals, ranks=ranks, _notes=notes, _text=reply["text"])


def from_reply(kind: type[Record], reply: dict[str, Any], **ready: object) -> Record:
    """A dataclass whose fields, but for those that are `ready`, are in the core's JSON or None."""
    values = {name: reply.get(name) for name in kind.__annotations__}
    for name, value in values.items():
        # JSON does not tell a whole float from an integer.
        if value is not None and kind.__annotations__[name] in (float, float | None):
            values[name] = float(value)
    return kind(**values | ready)
