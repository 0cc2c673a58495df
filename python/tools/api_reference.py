"""Print docs/api.md, from the signatures and docstrings of the public names."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import rankwise
import rankwise.xgboost

WIDTH = 100
HEAD = """\
# API reference

`make api` writes this page from the docstrings. Every rank makes a **collective** call, in the same
order; a **local** one never communicates."""


def signature(name: str, function: Any) -> str:
    """As the source spells it, which unlike `inspect.signature` is the same on every Python."""
    source = textwrap.dedent(inspect.getsource(inspect.unwrap(function)))
    (node,) = ast.parse(source).body
    assert isinstance(node, ast.FunctionDef)
    for leading in (node.args.posonlyargs, node.args.args):
        leading[:] = [argument for argument in leading if argument.arg not in ("self", "cls")]
    result = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__init__" else ""
    text = f"{name}({ast.unparse(node.args)}){result}"
    # Lines break only after commas.
    joined = text.replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.fill(joined, WIDTH, subsequent_indent="    ", break_long_words=False)
    return "```text\n" + lines.replace("\0", " ") + "\n```"


def description(item: Any) -> str:
    """The docstring, with the entries of a section such as "Args:" as a list."""
    paragraphs = (inspect.getdoc(item) or "").split("\n\n")
    for at, paragraph in enumerate(paragraphs):
        if re.match(r"(Args|Attributes):\n", paragraph):
            entries = textwrap.dedent(paragraph.partition("\n")[2])
            paragraphs[at] = re.sub(r"^(\S.*?):", r"- `\1`:", entries, flags=re.MULTILINE)
    return "\n\n".join(paragraphs)


def is_ours(function: Any) -> bool:
    return inspect.isfunction(function) and function.__module__.startswith("rankwise")


def describe_class(name: str, kind: type) -> Iterator[str]:
    constructor = inspect.getattr_static(kind, "__init__")
    if dataclasses.is_dataclass(kind) and not constructor.__code__.co_filename.endswith(".py"):
        yield "Fields: " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(kind))
    elif is_ours(constructor):
        yield signature(name, constructor)
    yield description(kind)
    members = {key: getattr(kind, key) for key in dir(kind) if not key.startswith("_")}
    properties = [
        f"| `{key}` | {' '.join((value.__doc__ or '').split())} |"
        for key, value in members.items()
        if isinstance(value, property)
    ]
    if properties:
        yield "\n".join(["| property | |", "|---|---|", *properties])
    for key, value in members.items():
        if is_ours(method := getattr(value, "__func__", value)):
            yield from (f"### {name}.{key}", signature(key, method), description(method))


def sections() -> Iterator[str]:
    yield HEAD
    public = {name: getattr(rankwise, name) for name in rankwise.__all__}
    public["xgboost.communicator"] = rankwise.xgboost.communicator
    for name in sorted(public, key=str.lower):
        yield f"## {name}"
        if inspect.isclass(value := public[name]):
            yield from describe_class(name, value)
        else:
            yield from (signature(name, value), description(value))


if __name__ == "__main__":
    print("\n\n".join(sections()))
