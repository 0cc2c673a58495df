"""A rank's NumPy generator, and its position in the form that the core stores."""

import base64
from typing import Any, TypeAlias, cast

import numpy as np

from rankwise._runtime import errors

Position: TypeAlias = dict[str, Any]
_WORD = np.dtype("<u4")


def start(seed: int, rank: int, spawned: int = 0) -> "np.random.Generator":
    sequence = np.random.SeedSequence(seed, spawn_key=(rank,), n_children_spawned=spawned)
    return np.random.Generator(np.random.MT19937(sequence))


def position_of(generator: "np.random.Generator") -> Position:
    sequence = cast(np.random.SeedSequence, generator.bit_generator.seed_seq)
    state = generator.bit_generator.state["state"]
    return {
        "rank": next(iter(sequence.spawn_key), 0),
        "seed": sequence.entropy,
        "spawned": sequence.n_children_spawned,
        "state": base64.b64encode(state["key"].astype(_WORD)).decode(),
        "next": state["pos"],
    }


def resume(position: Position) -> "np.random.Generator":
    generator = start(position["seed"], position["rank"], position["spawned"])
    generator.bit_generator.state = {
        "bit_generator": "MT19937",
        "state": {
            "key": np.frombuffer(base64.b64decode(position["state"]), _WORD),
            "pos": position["next"],
        },
    }
    return generator


def cells_of(where: object) -> tuple[dict[str, object], tuple[int, ...], list[object]]:
    """This rank's rows or cells as the core's options and arrays, and the shape that they form."""
    import rankwise as rw

    if isinstance(where, rw.Table):
        if (before := where._rows_before) is None:
            raise errors.error(
                "value",
                "a batch of Parquet or compressed files does not know its rows' places in the "
                "table; read the table whole, or choose rows by a hash of a key column",
            )
        count = (where.local.num_rows,)
        return {"shape": [before + where.global_rows], "start": [before + where.offset]}, count, []
    if isinstance(where, rw.Decomposition):
        return {"shape": where.shape, "start": where.slab.start}, where.slab.count, []
    if isinstance(where, rw.IndexMap):
        return {}, (len(where.owned),), [np.ascontiguousarray(where.owned, np.int64)]
    raise errors.error(
        "type",
        f"where must be a Table, a Decomposition or an IndexMap, not {type(where).__name__}; "
        "rw.balance makes a Table of other data",
    )
