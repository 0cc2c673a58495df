"""The conformance cases and the distribution of rows, under real MPI."""

import base64
import datetime
import json
import math
from pathlib import Path

import pyarrow as pa
import pytest

import rankwise as rw
from table_tools import block_run, save

CORE = Path(__file__).parents[2] / "core/table"
PUBLIC = Path(__file__).parents[3] / "shared/tables"
GROWN_BYTES = 700_000  # several blocks on each of three ranks
TYPES = {
    "null": pa.null(),
    "bool": pa.bool_(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float64": pa.float64(),
    "string": pa.string(),
    "dictionary": pa.dictionary(pa.int32(), pa.string()),
    "date32": pa.date32(),
}

pytestmark = pytest.mark.filterwarnings("ignore::rankwise.TableWarning")


def load(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def grow(case):
    """The case with its body many times over; as written, it has the body three times."""
    parts, expect = case["grow"], dict(case["expect"])
    times = GROWN_BYTES // len(parts["body"])
    if "line" in expect:
        expect["line"] += (times - 3) * parts["body"].count("\n")
    if "columns" in expect:
        rows = parts["body_rows"]
        expect["columns"] = [c[:rows] * times + c[3 * rows :] for c in expect["columns"]]
    return case | {"text": parts["head"] + parts["body"] * times + parts["tail"], "expect": expect}


def content(case):
    if "file" in case:
        return (PUBLIC / case["file"]).read_bytes()
    return base64.b64decode(case["bytes_b64"]) if "bytes_b64" in case else case["text"]


def as_in_cases(value):
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}[str(value)]
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None)
    return value.isoformat() if isinstance(value, datetime.date) else value


def meets(comm, case, path):
    expect = case["expect"]
    try:
        table = getattr(rw, case["fn"])(path, **case["args"])
    except rw.Error as error:
        return (
            "error" in expect
            and expect.get("line") in (None, getattr(error, "line", None))
            and expect.get("mentions", "") in str(error)
        )
    if "error" in expect:
        return False
    table.local.validate(full=True)
    timestamp = pa.timestamp("us", None if case["args"].get("parse_dates") else "UTC")
    total = len(expect["columns"][0])
    start, stop = block_run(comm, total)
    columns = [list(map(as_in_cases, column.to_pylist())) for column in table.local.columns]
    return (
        table.schema.names == expect["names"]
        and table.schema.types == [TYPES.get(name, timestamp) for name in expect["types"]]
        and (table.offset, table.global_rows) == (start, total)
        # repr tells 1 from 1.0 and True, and 0.0 from -0.0.
        and repr(columns) == repr([column[start:stop] for column in expect["columns"]])
    )


def failures(comm, folder, cases):
    assert cases
    path = folder / "table.txt"
    return [c["name"] for c in cases if not meets(comm, c, save(comm, path, content(c)))]


@pytest.fixture(params=["", "portable"], ids=["vector", "portable"])
def kernel(request, monkeypatch):
    monkeypatch.setenv("RANKWISE_KERNEL", request.param)


@pytest.mark.ranks(1, 2, 3, 5)
def test_cases(rw_comm, rw_tmp_path, kernel):
    names = ("defaults", "cases", "grown")
    cases = [case for name in names for case in load(CORE / f"read/testdata/{name}.jsonl")]
    assert failures(rw_comm, rw_tmp_path, cases) == []


@pytest.mark.ranks(1, 2, 3, 5)
def test_grown_cases(rw_comm, rw_tmp_path, kernel):
    cases = [grow(case) for case in load(CORE / "read/testdata/grown.jsonl")]
    assert failures(rw_comm, rw_tmp_path, cases) == []


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public files are not part of the project")
@pytest.mark.ranks(1, 3)
def test_public_files(rw_comm, rw_tmp_path, kernel):
    assert failures(rw_comm, rw_tmp_path, load(PUBLIC / "real.jsonl")) == []


@pytest.mark.ranks(1, 2, 3, 5)
@pytest.mark.parametrize("method", ["block", "block0", "block.cyclic"])
def test_rows_fall_as_in_pbdmpi(rw_comm, rw_tmp_path, method):
    cases = load(CORE.parent / "rows/testdata/distribution.jsonl")
    cases = [case for case in cases if case["ranks"] == rw_comm.size and case["rows"] < 100_000]
    assert cases
    for case in cases:
        numbers = range(case["rows"])
        start = sum(case[method][: rw_comm.rank])
        mine = list(numbers[start : start + case[method][rw_comm.rank]])
        path = save(rw_comm, rw_tmp_path / "n.csv", "n\n" + "".join(f"{n}\n" for n in numbers))
        on_last_rank = pa.array(numbers if rw_comm.rank == rw_comm.size - 1 else [], pa.int32())
        for table in (
            rw.read_csv(path, balance_method=method),
            rw.balance({"n": on_last_rank}, method),
        ):
            assert table.local["n"].to_pylist() == mine
            assert (table.offset, table.global_rows) == (start, case["rows"])
