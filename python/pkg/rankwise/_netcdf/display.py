"""Files and variables as text and HTML. Nothing here communicates or reads values."""

from html import escape
from typing import Any

from rankwise._netcdf import attributes
from rankwise._netcdf.link import Link
from rankwise._runtime import errors

_MOST_ROWS = 50
_WIDEST_VALUE = 100

Rows = list[tuple[str, str]]


def describe_file(link: Link) -> tuple[str, dict[str, Rows]]:
    title = "rankwise.NcFile" + (f" {link.path!r}" if link.path else "")
    if not link.ask("open"):
        return f"{title}, closed", {}
    status, group = link.ask("file"), link.ask("group", name=".")
    title += f", mode {link.mode!r}, {status['format_name']}, group {group['path']}"
    return title, {
        "dimensions": [(dim["name"], _length(dim)) for dim in group["dims"]],
        "variables": [(name, _signature(link.ask("var", name=name))) for name in group["vars"]],
        "groups": [(path, "") for path in group["descendants"]],
        "attributes": _attribute_rows(link.ask("atts", var="")),
    }


def describe_variable(link: Link, path: str) -> tuple[str, dict[str, Rows]]:
    title = f"rankwise variable {path.lstrip('/')!r}"
    try:
        info = link.ask("var", name=path, atts=True)
    except errors.NcError:
        return f"{title}, closed or renamed", {}
    return f"{title}: {_signature(info)}", {"attributes": _attribute_rows(info.get("atts", []))}


def _length(dim: dict[str, Any]) -> str:
    return f"{dim['size']} (unlimited)" if dim["unlimited"] else str(dim["size"])


def _signature(info: dict[str, Any]) -> str:
    dims = ", ".join(f"{dim['name']}: {dim['size']}" for dim in info["dims"])
    return f"{info['stored']} ({dims})"


def _attribute_rows(described: list[dict[str, Any]]) -> Rows:
    return [
        (a["name"], _shorten(attributes.value_of(a)) if a["type"] else f"({a['stored']})")
        for a in described
    ]


def _shorten(value: object) -> str:
    text = repr(value) if isinstance(value, str) else " ".join(str(value).split())
    return text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 3] + "..."


def _limited(rows: Rows) -> Rows:
    hidden = len(rows) - _MOST_ROWS
    return rows if hidden <= 0 else [*rows[:_MOST_ROWS], (f"... and {hidden} more", "")]


def as_text(title: str, sections: dict[str, Rows]) -> str:
    lines = [f"<{title}>"]
    for heading, rows in sections.items():
        if rows:
            lines.append(f"{heading}:")
            lines += [f"    {name}: {detail}".removesuffix(": ") for name, detail in _limited(rows)]
    return "\n".join(lines)


def as_html(title: str, sections: dict[str, Rows]) -> str:
    cell = '<td style="text-align:left">{}</td>'.format
    body = ""
    for heading, rows in sections.items():
        if rows:
            body += f'<tr><th colspan="2" style="text-align:left">{heading}</th></tr>'
            body += "".join(
                f"<tr>{cell(escape(name))}{cell(escape(detail))}</tr>"
                for name, detail in _limited(rows)
            )
    return f"<div><code>{escape(title)}</code><table>{body}</table></div>"
