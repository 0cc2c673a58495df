"""Arithmetic on two Python values that neither wraps, rounds nor drops what it need not."""

import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankwise._convert import labels
from rankwise._convert.host import has_own_arithmetic, is_instance
from rankwise._runtime import errors

WIDENING = ("sum", "prod")
PLAIN = (int, float, str)
# Their arrays wrap integers, and add bools as "or".
_WRAPPING = ("pandas", "xarray", "scipy")


class Unbounded(NamedTuple):
    """A partial sum or product of NumPy integers. Only the whole one must fit in `dtype`."""

    value: Any  # a Python int, or an array of them
    dtype: np.dtype[Any]


def _added(a: Any, b: Any) -> Any:
    """`+` would round decimals to 28 digits, and drop the counts that are not positive."""
    if type(a) in PLAIN and type(b) in PLAIN:
        return a + b
    if isinstance(a, Counter) and isinstance(b, Counter):
        total = a.copy()
        total.update(b)
        return total
    if is_instance(a, "decimal", "Decimal") or is_instance(b, "decimal", "Decimal"):
        import decimal

        with decimal.localcontext(prec=decimal.MAX_PREC):
            return a + b
    return a + b


def _larger(a: Any, b: Any) -> Any:
    """NaN wins, and +0 beats -0."""
    return b if b != b or b > a or (b == a and _is_minus_zero(a)) else a


def _smaller(a: Any, b: Any) -> Any:
    return b if b != b or b < a or (b == a and _is_minus_zero(b)) else a


def _is_minus_zero(x: object) -> bool:
    return isinstance(x, float) and x == 0 and math.copysign(1, x) < 0


class _Arithmetic(NamedTuple):
    ufunc: np.ufunc
    function: Callable[[Any, Any], Any]
    method: str  # that a value must have


BY_NAME = {
    "sum": _Arithmetic(np.add, _added, "__add__"),
    "prod": _Arithmetic(np.multiply, operator.mul, "__mul__"),
    "max": _Arithmetic(np.maximum, _larger, "__gt__"),
    "min": _Arithmetic(np.minimum, _smaller, "__lt__"),
    "band": _Arithmetic(np.bitwise_and, operator.and_, "__and__"),
    "bor": _Arithmetic(np.bitwise_or, operator.or_, "__or__"),
    "bxor": _Arithmetic(np.bitwise_xor, operator.xor, "__xor__"),
}


def _is_numpy(value: object) -> bool:
    return isinstance(value, np.number | np.bool_) or hasattr(type(value), "__array_ufunc__")


def is_integral(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic | Unbounded):
        return value.dtype.kind in "biu" and not has_own_arithmetic(value)
    return isinstance(value, int)


def counted(value: Any) -> Any:
    """Bools as the integers that they add up to."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype == np.bool_:
        return value.astype(np.int64)
    if type(value).__module__.startswith(_WRAPPING):
        if labels.kind_of(value) == "xarray.Dataset":
            return value.assign({name: counted(part) for name, part in value.items()})
        if str(getattr(value, "dtype", "")) == "bool":
            return value.astype("int64")
    return int(value) if isinstance(value, bool) else value


def _stays_within(dtype: np.dtype[Any], function: Any, a: Any, b: Any) -> bool:
    """Whether the extremes of two arrays show that none of their sums or products overflows."""
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return False
    extremes = ([int(v.min(initial=0)), int(v.max(initial=0))] for v in (a, b))
    results = list(itertools.starmap(function, itertools.product(*extremes)))
    return bool(np.iinfo(dtype).min <= min(results) and max(results) <= np.iinfo(dtype).max)


def _is_real_scalar(value: object) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.kind in "iuf"
    return type(value) in (int, float)


def _numpy_would_round(pair: Sequence[Any]) -> bool:
    """NumPy casts two numbers to one float type, which may be too narrow for one of them."""
    if not any(isinstance(v, np.generic) for v in pair) or not all(map(_is_real_scalar, pair)):
        return False
    if not any(isinstance(v, float | np.floating) for v in pair):
        return False
    exact = [v.item() if isinstance(v, np.generic) else v for v in pair]
    if any(isinstance(v, int) and abs(v) >= 2**64 for v in exact):
        return True
    common = np.result_type(*pair).type
    with np.errstate(over="ignore"):
        return any(v == v and common(v).item() != v for v in exact)


def long_integer(value: object) -> int | None:
    """An integer in a number or an array that is beyond those which floats hold, if one is."""
    if not is_integral(value):
        return None
    exact: Any = value.value if isinstance(value, Unbounded) else value
    if isinstance(exact, np.ndarray):
        ends = (end(np.ma.filled(exact, 0), initial=0) for end in (np.min, np.max))
        exact = max(map(int, ends), key=abs)
    return int(exact) if abs(int(exact)) > 2**53 else None


def join(name: str, a: Any, b: Any) -> Any:
    ufunc, function, _ = BY_NAME[name]
    pair = [counted(a), counted(b)] if name in WIDENING else [a, b]
    dtypes = [v.dtype for v in pair if isinstance(v, np.ndarray | np.generic | Unbounded)]
    if dtypes and all(map(is_integral, pair)):
        if (dtype := np.result_type(*dtypes)).kind == "f":
            message = "uint64 and signed integers have no common integer type"
            raise errors.error("mismatch", f"{message}; every rank must pass the same type")
        if name in WIDENING and not _stays_within(dtype, function, *pair):
            exact = [v[0] if isinstance(v, Unbounded) else np.array(v, object)[()] for v in pair]
            exact = [v if isinstance(v, np.ndarray) else int(v) for v in exact]
            return Unbounded(function(*exact), dtype)
    pair = [np.asarray(v.value, float)[()] if isinstance(v, Unbounded) else v for v in pair]
    if type(a) is not type(b) and _numpy_would_round(pair):
        pair = [v.item() if isinstance(v, np.generic) else v for v in pair]
    if not (any(map(_is_numpy, pair)) or type(a) is type(b) is np.datetime64):
        total = function(*pair)
    else:
        with np.errstate(all="ignore"):  # as silent as the core is on arrays
            function, total = ufunc, ufunc(*pair)
        if isinstance(total, np.ndarray | np.generic) and total.dtype.kind in "Mm":
            _check_times_fit(name, total, pair)
    if name in WIDENING and type(total).__module__.startswith(_WRAPPING):
        _check_not_wrapped(name, function, total, pair)
    elif name in WIDENING and has_own_arithmetic(total):
        plain, *parts = (np.asarray(getattr(v, "magnitude", v)) for v in (total, *pair))
        _check_not_wrapped(name, function, plain, parts)
    return total


def _check_times_fit(name: str, total: Any, pair: Sequence[Any]) -> None:
    """NumPy wraps times, both in a sum and when it brings two to the finer unit."""
    times = [v for v in map(np.asarray, pair) if v.dtype.kind == total.dtype.kind]
    counts = [v.astype(total.dtype) for v in times]
    wrapped = [
        c.astype(v.dtype).view("i8") != v.view("i8") for c, v in zip(counts, times, strict=True)
    ]
    if name == "sum" and len(counts) == 2:
        a, b = counts
        wrapped.append((abs(a.view("i8") * 1.0 + b.view("i8")) >= 2.0**63) & (a == a) & (b == b))
    if any(map(np.any, wrapped)):
        raise OverflowError(f"the {name} does not fit in {total.dtype}; cast to a coarser unit")


def _check_not_wrapped(name: str, function: Any, total: Any, pair: Sequence[Any]) -> None:
    """An integer that has wrapped is far from a float's result."""
    if labels.kind_of(total) == "xarray.Dataset":
        for variable in total.data_vars:
            parts = [v[variable] if isinstance(v, Mapping) else v for v in pair]
            _check_not_wrapped(name, function, total[variable], parts)
    elif bits := re.match(r"u?int(\d+)", dtype := str(getattr(total, "dtype", "")).lower()):
        estimate = function(*(value * 1.0 for value in pair))
        if (abs(estimate - total * 1.0) >= 2.0 ** (int(bits[1]) - 1)).sum():
            raise OverflowError(f"the {name} does not fit in {dtype}; cast to a wider type")
