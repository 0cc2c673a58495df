"""Masked arrays and their fill values. Most jobs have none, and need not load `numpy.ma`."""

import pickle
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def is_masked(x: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def is_masked_scalar(x: object) -> bool:
    """Whether `x` is what a masked array gives in place of a number, such as its maximum."""
    return is_masked(x) and x is np.ma.masked


def any_masked(items: Iterable[object]) -> bool:
    """`is_masked` for any of many items, without a call for each."""
    types = set(map(type, items)) if "numpy.ma" in sys.modules else ()
    return any(issubclass(kind, np.ma.MaskedArray) for kind in types)


def fill_of(x: Any) -> Any:
    """The `fill_value` of a masked array, if it is not the default; otherwise None."""
    if not is_masked(x) or is_masked_scalar(x):
        return None
    default = np.ma.array(np.empty(0, x.dtype)).fill_value
    return None if np.array_equal(x.fill_value, default) else x.fill_value


def with_fill(result: Any, fills: Iterable[Any]) -> Any:
    """Give a masked result the first of these fill values that is set, if its dtype holds that."""
    fill = next((fill for fill in fills if fill is not None), None)
    if fill is None or not is_masked(result) or is_masked_scalar(result):
        return result
    if np.can_cast(np.asarray(fill).dtype, result.dtype):
        result.fill_value = fill
    return result


def put_on(results: Sequence[Any], mask: Any, fills: Iterable[Any]) -> list[Any]:
    """The results, each with a copy of the mask. The first holds the values, and gets the fill."""
    values, *others = (np.ma.array(result, mask=mask.copy()) for result in results)
    return [with_fill(values, fills), *others]


def concatenate(parts: Sequence[Any]) -> Any:
    if not any_masked(parts):
        return np.concatenate(parts)
    joined = np.ma.concatenate(parts)  # type: ignore[no-untyped-call]
    return with_fill(joined, map(fill_of, parts))


def report(x: object) -> str:
    """For a survey of the ranks: the fill value of a masked array, and nothing for another."""
    return pickle.dumps(fill_of(x)).hex() if is_masked(x) else ""


def fills(reports: Iterable[tuple[int, str]]) -> list[Any]:
    """The fill values in such a survey, in rank order. It is empty if no rank has a mask."""
    return [pickle.loads(bytes.fromhex(text)) for _, text in sorted(reports) if text]
