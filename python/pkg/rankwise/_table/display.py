"""Shows the top left corner of a table, as text or HTML."""

from html import escape

import pyarrow as pa

_ROWS = 5
_MORE = "..."


def as_text(summary: str, rows: pa.Table, offset: int) -> str:
    grid = _corner(rows, offset, most_columns=8, width=24)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)).rstrip() for line in grid]
    return "\n".join([summary, *lines])


def as_html(summary: str, rows: pa.Table, offset: int) -> str:
    def line(cells: list[str], tag: str = "td", attributes: str = "") -> str:
        joined = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        return f"<tr{attributes}>{joined}</tr>"

    names, types, *values = _corner(rows, offset, most_columns=20, width=50)
    head = line(names, "th") + line(types, attributes=' style="color: gray"')
    table = f"<table><thead>{head}</thead><tbody>{''.join(map(line, values))}</tbody></table>"
    return f'<div style="overflow-x: auto"><p>{escape(summary)}</p>{table}</div>'


def _corner(rows: pa.Table, offset: int, most_columns: int, width: int) -> list[list[str]]:
    """Lines of cells: the names, the types, and the first rows with their global indices."""
    shown = min(len(rows), _ROWS)
    columns = [["", "", *map(str, range(offset, offset + shown))]]
    for i in range(min(rows.num_columns, most_columns)):
        field = rows.field(i)
        values = [_spell(rows.column(i)[row]) for row in range(shown)]
        columns.append([_shorten(cell, width) for cell in (field.name, str(field.type), *values)])
    if rows.num_columns > most_columns:
        columns.append([_MORE] * (2 + shown))
    grid = [list(line) for line in zip(*columns, strict=True)]
    return [*grid, [_MORE] * len(columns)] if len(rows) > shown else grid


def _spell(value: pa.Scalar) -> str:
    if not value.is_valid:
        return "null"
    if pa.types.is_temporal(value.type):
        # Arrow prints the years and nanoseconds that Python's datetime cannot hold.
        return str(pa.repeat(value, 1).to_string(skip_new_lines=True)).strip("[ ]")
    return str(value.as_py())


def _shorten(cell: str, width: int) -> str:
    """One short line, in which control characters cannot act on a terminal."""
    visible = "".join(c if c.isprintable() else repr(c)[1:-1] for c in cell[: width + 1])
    return visible if len(visible) <= width else visible[: width - len(_MORE)] + _MORE
