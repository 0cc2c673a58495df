"""The TPC-H example gives DuckDB's answers."""

import csv
import decimal
import subprocess
import sysconfig
from pathlib import Path

import duckdb
import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "tpch.py"
QUERIES = {
    "q1": """
        select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
            sum(l_extendedprice * (1 - l_discount)),
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '1998-12-01' - interval 90 day
        group by all order by l_returnflag, l_linestatus""",
    "q3": """
        select l_orderkey, o_orderdate, o_shippriority,
            sum(l_extendedprice * (1 - l_discount)) as revenue
        from customer, orders, lineitem
        where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by all order by revenue desc, o_orderdate limit 10""",
}


def is_spelling_of(text, value):
    if isinstance(value, float):
        return float(text) == pytest.approx(value, rel=1e-11)
    return (
        decimal.Decimal(text) == value if isinstance(value, decimal.Decimal) else text == str(value)
    )


def test_queries_1_and_3(run_job, tmp_path):
    tables = ["customer", "orders", "lineitem"]
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    options = ["-s", "0.01", "--tables", ",".join(tables), "--output-dir", tmp_path]
    subprocess.run([generator, "parquet", *options], check=True, timeout=120)
    job = run_job(EXAMPLE, 3, args=[str(tmp_path), "--out", str(tmp_path)], timeout=120)
    assert job.status == 0, job.stderr

    database = duckdb.connect()
    for table in tables:
        database.read_parquet(str(tmp_path / f"{table}.parquet")).create_view(table)
    for name, query in QUERIES.items():
        _, *lines = csv.reader((tmp_path / f"{name}.csv").read_text().splitlines())
        rows = database.sql(query).fetchall()
        assert len(lines) == len(rows) >= 4
        for line, row in zip(lines, rows, strict=True):
            assert all(is_spelling_of(*pair) for pair in zip(line, row, strict=True)), (line, row)
