"""The tables that tables.py reads, made from a fixed seed and kept in a cache folder."""

import gzip
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def short(rng: np.random.Generator) -> dict[str, Any]:
    """Sixteen columns of doubles with six decimals."""
    return {f"x{i}": rng.normal(size=1_500_000).round(6) for i in range(16)}


def full(rng: np.random.Generator) -> dict[str, Any]:
    """Sixteen columns of doubles with every digit."""
    return {f"x{i}": rng.normal(size=800_000) for i in range(16)}


def mixed(rng: np.random.Generator) -> dict[str, Any]:
    """Three short string keys, five integers and a double."""
    n = 5_000_000
    keys = {
        name: "id" + pl.Series(rng.integers(1, top, n)).cast(pl.String).str.zfill(width)
        for name, top, width in (("id1", 100, 3), ("id2", 100, 3), ("id3", 50_000, 10))
    }
    tops = {"id4": 100, "id5": 100, "id6": 50_000, "v1": 6, "v2": 16}
    integers = {name: rng.integers(1, top, n) for name, top in tops.items()}
    return {**keys, **integers, "v3": rng.uniform(0, 100, n).round(6)}


def quoted(rng: np.random.Generator) -> dict[str, Any]:
    """Free text holding quotes, commas, line ends and accents."""
    n = 1_500_000
    vocabulary = 'the of river "stone" light, wind north\nsouth café data model rank'
    words = pl.Series(vocabulary.split(" "))
    parts = pl.DataFrame({f"w{i}": words.gather(rng.integers(0, len(words), n)) for i in range(20)})
    text = parts.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    return {"id": np.arange(n), "score": rng.uniform(size=n).round(3), "text": text}


SHAPES = {shape.__name__: shape for shape in (short, full, mixed, quoted)}


def times(rng: np.random.Generator) -> dict[str, Any]:
    """Two timestamps, one in whole seconds and one in microseconds, and a number."""
    n = 2_000_000
    start = pl.Series(rng.integers(16 * 10**14, 17 * 10**14, n)).cast(pl.Datetime("us"))
    end = start + pl.Series(rng.integers(0, 4 * 10**9, n)).cast(pl.Duration("us"))
    return {"start": start.dt.strftime("%F %T"), "end": end, "fare": rng.uniform(0, 90, n).round(2)}


def dates(rng: np.random.Generator) -> dict[str, Any]:
    """An id and three dates."""
    n = 4_000_000
    days = {f"day{i}": pl.Series(rng.integers(8000, 20_000, n)).cast(pl.Date) for i in range(3)}
    return {"id": np.arange(n), **days}


def wide(rng: np.random.Generator) -> dict[str, Any]:
    """Three thousand columns of integers."""
    return {f"c{i}": rng.integers(0, 10_000, 8000) for i in range(3000)}


KINDS = {kind.__name__: kind for kind in (times, dates, wide)}


def save_aligned(table: pl.DataFrame, path: Path) -> None:
    """Right-aligned columns, with a comment line after every thousand rows."""
    text = table.cast(pl.String)
    widths = text.select(pl.all().str.len_chars().max()).row(0, named=True)
    cells = [pl.col(name).str.pad_start(max(width, len(name))) for name, width in widths.items()]
    lines = text.select(pl.concat_str(cells, separator="  "))
    with path.open("wb") as file:
        file.write(("# aligned columns\n" + "  ".join(table.columns) + "\n").encode())
        for number, part in enumerate(lines.iter_slices(1000)):
            file.write(part.write_csv(include_header=False, quote_style="never").encode())
            file.write(f"# that's the end of part {number}\n".encode())


def save_crlf(table: pl.DataFrame, path: Path) -> None:
    table.write_csv(path, line_terminator="\r\n")


def save_csv2(table: pl.DataFrame, path: Path) -> None:
    table.write_csv(path, separator=";", decimal_comma=True)


def save_with_gaps(table: pl.DataFrame, path: Path) -> None:
    """A quarter of all values, at random, are NA."""
    rng = np.random.default_rng(2)
    gaps = [
        pl.when(pl.Series(rng.random(table.height) >= 0.25)).then(pl.col(name)).alias(name)
        for name in table.columns
    ]
    table.select(gaps).write_csv(path, null_value="NA")


def save_gzip(table: pl.DataFrame, path: Path) -> None:
    """One member, as the gzip program writes it."""
    path.write_bytes(gzip.compress(table.write_csv().encode(), compresslevel=3))


def save_late_text(table: pl.DataFrame, path: Path) -> None:
    """One more row, whose last value turns its column to text."""
    table.write_csv(path)
    with path.open("a") as file:
        file.write(",".join(map(str, (*table.row(0)[:-1], "unknown"))) + "\n")


@dataclass(frozen=True)
class Form:
    """Another way to save one of the plain tables."""

    plain: str
    save: Callable[[pl.DataFrame, Path], None]
    reader: str = "read_csv"


FORMS = {
    "whitespace": Form("mixed", save_aligned, "read_table"),
    "crlf": Form("mixed", save_crlf),
    "csv2": Form("short", save_csv2, "read_csv2"),
    "na": Form("mixed", save_with_gaps),
    "late": Form("mixed", save_late_text),
    "gz": Form("mixed", save_gzip),
}


def cached(path: Path, save: Callable[[Path], None]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        save(unfinished)
        unfinished.rename(path)
    return path


def table_file(folder: Path, name: str) -> Path:
    """The file of a shape or a form, written now if it is not there."""

    def save(path: Path) -> None:
        form = FORMS.get(name) or Form(name, pl.DataFrame.write_csv)
        form.save(pl.DataFrame((SHAPES | KINDS)[form.plain](np.random.default_rng(1))), path)

    return cached(folder / ("mixed.csv.gz" if name == "gz" else f"{name}.csv"), save)


def distinct_file(folder: Path) -> Path:
    """Nine million keys, nearly all distinct, beside a number."""

    def save(path: Path) -> None:
        rng, n = np.random.default_rng(1), 9_000_000
        keys = "id" + pl.Series(rng.integers(0, 10**9, n)).cast(pl.String).str.zfill(10)
        pl.DataFrame({"key": keys, "n": rng.integers(0, 100, n)}).write_csv(path)

    return cached(folder / "distinct.csv", save)


def tenfold_file(folder: Path, name: str) -> Path:
    """A plain file with its rows ten times over."""

    def save(path: Path) -> None:
        with table_file(folder, name).open("rb") as source, path.open("wb") as target:
            header = source.readline()
            target.write(header)
            for _ in range(10):
                source.seek(len(header))
                shutil.copyfileobj(source, target)

    return cached(folder / f"{name}-tenfold.csv", save)
