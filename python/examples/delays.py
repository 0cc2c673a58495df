"""Learn which flights arrive late, from all ranks' rows, and score a held-out fifth.

    mpiexec -n 2 python delays.py

It needs XGBoost, and reads the same flights as flights.py.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import xgboost
from flights import packaged_flights

import rankwise as rw
import rankwise.xgboost

CATEGORIES = ["carrier", "origin", "dest"]
FEATURES = ["month", "day", "sched_dep_time", "distance", *CATEGORIES]
LATE_MINUTES = 15


def matrix(rows: pa.Table) -> xgboost.DMatrix:
    late = pc.greater(rows["arr_delay"], LATE_MINUTES).to_numpy()
    return xgboost.DMatrix(rows.select(FEATURES), late, enable_categorical=True)


def main() -> None:
    comm, context = rw.Comm(), rw.Context(seed=2013)
    context.limit_threads()
    with packaged_flights(comm, Path.cwd()) as path:
        classes = dict.fromkeys(CATEGORIES, "factor")
        table = rw.read_csv(path, columns=[*FEATURES, "arr_delay"], col_classes=classes)

    # Drawn by row, so that the same flights are held out on any number of ranks.
    held_out = context.uniform(table) < 0.2
    arrived = pc.field("arr_delay").is_valid()
    training, scoring = (table.local.filter(part).filter(arrived) for part in (~held_out, held_out))

    with rankwise.xgboost.communicator(comm):
        settings = {"objective": "binary:logistic", "max_depth": 7}
        model = xgboost.train(settings, matrix(training), num_boost_round=30)

    test = matrix(scoring)
    chance, late = model.predict(test).astype(float), test.get_label().astype(float)
    flights = comm.allreduce(len(late))
    rate = comm.fsum(late) / flights
    brier = comm.fsum((chance - late) ** 2) / flights
    comm.print(f"trained on {comm.allreduce(len(training)):,} flights, scored {flights:,}")
    comm.print(f"Brier score {brier:.4f}; always saying {rate:.1%} scores {rate * (1 - rate):.4f}")


if __name__ == "__main__":
    main()
