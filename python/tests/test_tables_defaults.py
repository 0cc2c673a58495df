"""Types, times and the options that are left out, as Python sees them."""

import datetime
import decimal
import resource
import zoneinfo
from pathlib import Path

import pyarrow as pa
import pytest

import rankwise as rw
from table_tools import joined, same_everywhere, save

everywhere = pytest.mark.ranks(1, 3)


@everywhere
@pytest.mark.filterwarnings("ignore:.*separators only")
def test_a_schema_gives_the_types(rw_comm, rw_tmp_path):
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    noon = datetime.datetime(2024, 7, 1, 12, tzinfo=paris)
    columns = {
        "-128": pa.array([-128], pa.int8()),
        "65535": pa.array([65535], pa.uint16()),
        "0.1": pa.array([0.1], pa.float32()),
        "0.25": pa.array([0.25]),
        "-12345678901234567890.5": pa.array(
            [decimal.Decimal("-12345678901234567890.50")], pa.decimal128(30, 2)
        ),
        "007": pa.array(["007"], pa.large_string()),
        "oak": pa.array(["oak"]).dictionary_encode(),
        "1 Jul 2024": pa.array([noon.date()]),
        "2024-07-01 12:00": pa.array([noon], pa.timestamp("s", "Europe/Paris")),
        "2024-07-01T11:00:00+01": pa.array([noon], pa.timestamp("ms", "+05:30")),
        "1970-01-01 00:00:01.123456789": pa.array([1_123_456_789], pa.timestamp("ns")),
    }
    whole = pa.table({f"c{i}": column for i, column in enumerate(columns.values())})
    lines = [whole.column_names, columns, ["" for _ in columns]]
    path = save(rw_comm, rw_tmp_path / "t.csv", "".join(",".join(x) + "\n" for x in lines))
    table = rw.read_csv(path, col_classes=whole.schema, read_method="common")
    table.local.validate(full=True)
    assert table.local[:1].equals(whole)
    assert [column.null_count for column in table.local.columns] == [1] * len(columns)


@everywhere
def test_inferred_times_keep_their_zone_and_digits(rw_comm, rw_tmp_path):
    text = (
        "a,b,c,d\n2024-02-29 13:05:00,2024-02-29T13:05:00Z,2024-02-29 13:05:00.000000001,1.2.24\n"
    )
    path = save(rw_comm, rw_tmp_path / "t.csv", text)
    table = rw.read_csv(path, parse_dates=True, date_format={"d": "%d.%m.%y"})
    times = [pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns")]
    assert table.schema.types == [*times, pa.date32()]


@everywhere
def test_files_that_differ_are_joined_by_name(rw_comm, rw_tmp_path):
    first = save(rw_comm, rw_tmp_path / "1.csv", "a,b\n1,x\n")
    second = save(rw_comm, rw_tmp_path / "2.csv", "c,a\ntrue,2.5\n")
    table = rw.read_csv(rw_tmp_path / "*.csv", union_by_name=True, filename="source")
    assert joined(rw_comm, table) == {
        "a": [1.0, 2.5],
        "b": ["x", None],
        "c": [None, True],
        "source": [str(first), str(second)],
    }


@pytest.mark.ranks(2, fresh=True)
def test_too_many_columns_or_files_for_the_memory(rw_comm, rw_tmp_path):
    wide = save(rw_comm, rw_tmp_path / "wide.csv", ("1," * 299_999 + "1\n") * 4)
    small = save(rw_comm, rw_tmp_path / "small.csv", "1," * 49 + "1\n")
    rw.read_csv(small, header=False)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    for files, spare in [(wide, 200e6), (wide, 700e6), ([small] * 50_000, 400e6)]:
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + int(spare), limits[1]))
        try:
            with pytest.raises(MemoryError, match="columns and files") as raised:
                rw.read_csv(files, header=False)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        assert same_everywhere(rw_comm, raised.value)
