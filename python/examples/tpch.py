"""Answers TPC-H queries 1 and 3 on any number of ranks.

    tpchgen-cli parquet -s 1 --tables customer,orders,lineitem --output-dir tpch
    mpiexec -n 4 python tpch.py tpch [--out FOLDER]

rankwise puts the right rows on each rank, and polars does the local work. Prices are decimals, so
the sums are exact.
"""

import argparse
import datetime
from pathlib import Path

import rankwise as rw

rw.Context().limit_threads()  # before polars starts a thread for every core on every rank

import polars as pl  # noqa: E402

# The products have four and six decimals, which polars would round to two.
DISCOUNTED = pl.col("l_extendedprice").cast(pl.Decimal(38, 4)) * (1 - pl.col("l_discount"))
CHARGE = DISCOUNTED.cast(pl.Decimal(38, 6)) * (1 + pl.col("l_tax"))


def pricing_summary(folder: Path) -> rw.Table:
    """Query 1: what was shipped, by return flag and status."""
    keys = ["l_returnflag", "l_linestatus"]
    items = rw.read_parquet(
        folder / "lineitem.parquet",
        columns=[*keys, "l_quantity", "l_extendedprice", "l_discount", "l_tax"],
        filters=[("l_shipdate", "<=", datetime.date(1998, 9, 2))],
    )
    summary = rw.aggregate(
        pl.DataFrame(items).with_columns(discounted=DISCOUNTED, charge=CHARGE),
        keys,
        {
            "sum_qty": ("l_quantity", "sum"),
            "sum_base_price": ("l_extendedprice", "sum"),
            "sum_disc_price": ("discounted", "sum"),
            "sum_charge": ("charge", "sum"),
            "avg_qty": ("l_quantity", "mean"),
            "avg_price": ("l_extendedprice", "mean"),
            "avg_disc": ("l_discount", "mean"),
            "count_order": (None, "size"),
        },
    )
    return rw.sort(summary, keys)


def shipping_priority(folder: Path) -> rw.Table:
    """Query 3: one market's unshipped orders, the most valuable first."""
    day = datetime.date(1995, 3, 15)
    customers = rw.read_parquet(
        folder / "customer.parquet",
        columns=["c_custkey"],
        filters=[("c_mktsegment", "==", "BUILDING")],
    )
    orders = rw.read_parquet(
        folder / "orders.parquet",
        columns=["o_orderkey", "o_custkey", "o_orderdate", "o_shippriority"],
        filters=[("o_orderdate", "<", day)],
    )
    items = rw.read_parquet(
        folder / "lineitem.parquet",
        columns=["l_orderkey", "l_extendedprice", "l_discount"],
        filters=[("l_shipdate", ">", day)],
    )
    their_orders = join(orders, "o_custkey", customers, "c_custkey")
    unshipped = join(items, "l_orderkey", their_orders, "o_orderkey")
    revenues = rw.aggregate(
        unshipped.with_columns(discounted=DISCOUNTED),
        ["l_orderkey", "o_orderdate", "o_shippriority"],
        {"revenue": ("discounted", "sum")},
    )
    return rw.sort(revenues, ["revenue", "o_orderdate"], descending=[True, False])


def join(left: object, left_key: str, right: object, right_key: str) -> pl.DataFrame:
    """Once both sides are shuffled by their keys, matching rows are on one rank."""
    return pl.DataFrame(rw.shuffle(left, left_key)).join(
        pl.DataFrame(rw.shuffle(right, right_key)), left_on=left_key, right_on=right_key
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="of the Parquet files that tpchgen-cli made")
    parser.add_argument("--out", type=Path, help="a folder for q1.csv and q3.csv")
    options = parser.parse_args()

    comm = rw.Comm()
    for name, query in (("q1", pricing_summary), ("q3", shipping_priority)):
        answer = query(options.folder).head(10)
        comm.print(pl.DataFrame(answer))
        if options.out:
            rw.write_csv(answer, options.out / f"{name}.csv")


if __name__ == "__main__":
    main()
