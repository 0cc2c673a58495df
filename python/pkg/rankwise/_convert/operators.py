"""The `op` argument, and what it means for Python values. The core has its own for arrays."""

import array
import functools
import itertools
import operator
from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rankwise._convert import arithmetic, columns, kinds, labels, masks
from rankwise._convert.arithmetic import WIDENING, Unbounded
from rankwise._convert.host import is_instance
from rankwise._convert.keys import items_of, with_one_nan
from rankwise._runtime import errors
from rankwise._runtime.collective import own_code

OpName: TypeAlias = Literal[
    "sum", "prod", "max", "min", "band", "bor", "bxor",
    "maxloc", "minloc", "union", "intersection", "concat",
]  # fmt: skip
Op: TypeAlias = OpName | Callable[[Any, Any], Any]
Ops: TypeAlias = Op | Mapping[str, Op]  # for Arrow data, by column


# The numbers of the operators in rankwise.h.
CODES = {name: code for code, name in enumerate(arithmetic.BY_NAME)}
ORDERING = ("max", "min")
FOR_FLOATS = WIDENING + ORDERING
LOCATING = ("maxloc", "minloc")
NAMES = (*arithmetic.BY_NAME, *LOCATING, "union", "intersection", "concat")
_SEQUENCES = (list, tuple, str, bytes, bytearray, np.ndarray)
# These make a bool even of a value that meets no other.
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)
# Not all with an identity: many of SciPy's claim one, though they are not associative.
_ASSOCIATIVE = (*_LOGICAL, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.hypot, np.gcd, np.lcm)
_NAME_OF_UFUNC = {entry.ufunc: name for name, entry in arithmetic.BY_NAME.items()}


class Operator(NamedTuple):
    """A built-in operator, or the user's `function`. Ranks compare the name."""

    name: str
    function: Callable[[Any, Any], Any] | None = None

    @property
    def is_elementwise(self) -> bool:
        if self.function is None:
            return self.name in arithmetic.BY_NAME
        return isinstance(self.function, np.ufunc) and self.function.signature is None

    @property
    def compares(self) -> bool:
        return self.name in ORDERING or self.function in (np.fmax, np.fmin)

    @property
    def is_associative(self) -> bool:
        """Whether values may meet along a tree. Any others are folded from the left."""
        return self.function in (None, *_ASSOCIATIVE)

    def check(self, value: object) -> None:
        """Refuse a value that a built-in operator is not defined for."""
        if self.function is None and (remedy := _objection(self.name, value)):
            raise TypeError(f'op="{self.name}" is not defined for {_describe(value)}; {remedy}')

    def join(self, lower: Any, higher: Any) -> Any:
        """Combine two values or partial results. The first may be changed."""
        if not self.is_elementwise or (
            type(lower) in arithmetic.PLAIN and type(higher) in arithmetic.PLAIN
        ):
            return self._join_values(lower, higher)
        if _is_missing(lower) or _is_missing(higher):
            return higher if _is_missing(lower) else lower
        _check_alike(lower, higher)
        if _is_foreign(lower) or _is_foreign(higher):
            total = self._join_columns(lower, higher)
            if total is not None:
                return total
        if kinds.is_masked(lower) or kinds.is_masked(higher):
            return self._join_masked(lower, higher)
        return self._join_values(lower, higher)

    def _join_values(self, lower: Any, higher: Any) -> Any:
        if isinstance(self.function, np.ufunc):
            return self.function(lower, higher)
        if self.function is not None:
            with own_code():
                return self.function(lower, higher)
        if self.name in arithmetic.BY_NAME:
            return arithmetic.join(self.name, lower, higher)
        return self._fold_collections([lower, higher])

    def _join_columns(self, lower: Any, higher: Any) -> Any:
        """Join frames or nullable columns; None if the values are neither."""
        if (left := columns.of_frame(lower)) and (right := columns.of_frame(higher)):
            if [c.name for c in left] != [c.name for c in right]:
                message = "two frames have different columns; every rank must pass the same"
                raise errors.error("mismatch", message)
            return columns.to_frame(list(map(self.join, left, right)), lower)
        a, b = columns.to_masked(lower), columns.to_masked(higher)
        if a is None and b is None:
            return None
        total = self.join(lower if a is None else a, higher if b is None else b)
        return columns.like(total, higher if a is None else lower)

    def _join_masked(self, lower: Any, higher: Any) -> Any:
        a, b = np.broadcast_arrays(np.ma.getdata(lower), np.ma.getdata(higher))
        no_a, no_b = np.broadcast_arrays(np.ma.getmaskarray(lower), np.ma.getmaskarray(higher))
        both = ~(no_a | no_b)
        joined = self.finish(self.join(a[both], b[both]))
        result = np.where(no_a, b, a).astype(joined.dtype)
        result[both] = joined
        fills = map(masks.fill_of, (lower, higher))
        return masks.with_fill(np.ma.array(result, mask=no_a & no_b), fills)

    def _fold_collections(self, values: Sequence[Any]) -> Any:
        if self.name in LOCATING:
            return _fold_pairs(self.name, values)
        if self.name == "concat":
            return _concatenate(values)
        kind = frozenset if isinstance(values[0], frozenset) else set
        first, *others = map(with_one_nan, values)
        return getattr(kind(first), self.name)(*others)

    def finish(self, total: Any) -> Any:
        """The result, of what `join` gave or of a value that met no other."""
        if isinstance(total, Unbounded):
            limits = np.iinfo(total.dtype)
            if not np.all((limits.min <= total.value) & (total.value <= limits.max)):
                raise OverflowError(
                    f"the {self.name} does not fit in {total.dtype}; "
                    "convert the values to a wider type, or to Python integers"
                )
            return np.asarray(total.value).astype(total.dtype)[()]
        is_logical = isinstance(self.function, np.ufunc) and self.function in _LOGICAL
        if (is_logical or self.name in WIDENING) and _is_foreign(total):
            values = columns.to_masked(total)
            if values is not None and (is_logical or values.dtype == bool):
                return columns.like(self.finish(values), total)
        if self.name in WIDENING:
            return arithmetic.counted(total)
        if is_logical:
            return _truth(total)
        is_collection = self.function is None and self.name not in arithmetic.BY_NAME
        return self._fold_collections([total]) if is_collection else total

    def fold(self, values: Sequence[Any]) -> Any:
        """Combine values in rank order, along the core's tree if they may. They may be changed."""
        for value in values:
            self.check(value)
        if self.function is None and self.name not in arithmetic.BY_NAME:
            return self._fold_collections(values)
        while self.is_associative and len(values) > 2:
            last = values[len(values) // 2 * 2 :]
            values = [*map(self.join, values[::2], values[1::2]), *last]
        return self.finish(functools.reduce(self.join, values))

    def join_arrays(self, lower: Any, higher: Any) -> Any:
        if (total := self.join(lower, higher)) is None:
            raise TypeError(f"op {self.name} returned None; it must return the combined array")
        return total

    def finish_array(self, total: Any) -> Any:
        return np.asanyarray(self.finish(total))

    def checked_by_key(self, entries: Mapping[Any, Any]) -> dict[Any, Any]:
        for value in entries.values():
            self.check(value)
        return dict(entries)

    def finish_by_key(self, totals: dict[Any, Any]) -> dict[Any, Any]:
        return {key: self.finish(total) for key, total in self.join_by_key(totals).items()}

    def join_by_key(self, *maps: Mapping[Any, Any]) -> dict[Any, Any]:
        totals: dict[Any, Any] = {}
        for key, value in itertools.chain.from_iterable(map(items_of, maps)):
            if key in totals:
                self._check_exact_as_floats(key, [totals[key], value])
                totals[key] = self.join(totals[key], value)
            else:
                totals[key] = value
        return totals

    def fold_entry(self, key: object, values: Sequence[Any]) -> Any:
        """`fold` for one key of a map, where integers neither wrap nor outgrow 64 bits."""
        may_wrap = self.name in WIDENING and all(map(arithmetic.is_integral, values))
        if not may_wrap or any(map(kinds.is_masked, values)):
            self._check_exact_as_floats(key, values)
            return self.fold(values)
        if all(isinstance(value, int) for value in values):
            total: Any = functools.reduce(arithmetic.BY_NAME[self.name].function, map(int, values))
            if -(2**63) <= total < 2**63:
                return total
        else:
            _check_shapes(values)
            unsigned = all(np.asarray(value).dtype.kind == "u" for value in values)
            exact = [np.asarray(value).astype(object) for value in values]
            total = functools.reduce(arithmetic.BY_NAME[self.name].function, exact)
            limits = np.iinfo(np.uint64 if unsigned else np.int64)
            if np.all((limits.min <= total) & (total <= limits.max)):
                return np.asarray(total).astype(limits.dtype)[()]
        raise OverflowError(
            f"the {self.name} for key {key!r:.80} does not fit in 64 bits; "
            "convert the values to floats"
        )

    def _check_exact_as_floats(self, key: object, values: Sequence[Any]) -> None:
        """An integer may meet a float under one key, unless that would round it."""
        if self.name not in FOR_FLOATS or not any(map(_is_float, values)):
            return
        if self.name in ORDERING and not any(isinstance(value, np.ndarray) for value in values):
            return  # one of the numbers is the result, as it is
        for large in filter(None, map(arithmetic.long_integer, values)):
            message = f"key {key!r:.80} has both a float and the integer {large}, too long for one"
            raise errors.error("mismatch", f"{message}; every rank must pass the same type")


def resolve(op: object) -> Operator:
    if isinstance(op, str):
        if op not in NAMES:
            raise ValueError(f"unknown op {op!r}; use a function, or one of {', '.join(NAMES)}")
        return Operator(op)
    if isinstance(op, np.ufunc):
        if (op.nin, op.nout) != (2, 1):
            raise TypeError(f"op must take two values and give one, which {op.__name__} does not")
        if op in _NAME_OF_UFUNC:
            return Operator(_NAME_OF_UFUNC[op])
    if type(op).__module__ == "mpi4py.MPI":
        raise TypeError('op takes a name such as "sum" or "max", not an operator of mpi4py')
    if not callable(op):
        raise TypeError(
            f"op must be a name, a ufunc or a function, not {type(op).__name__}; "
            "a dict by column needs Arrow data and key="
        )
    return Operator(f"{getattr(op, '__name__', type(op).__name__)}(a, b)", op)


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    return f"a value of type {type(value).__name__}"


def _objection(name: str, value: object) -> str | None:
    """What to do instead, if the operator is not defined for the value."""
    if name in arithmetic.BY_NAME:
        return _arithmetic_objection(name, value)
    if name in LOCATING:
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        return None if is_pair else "pass a (values, locations) pair"
    if name == "concat":
        return None if isinstance(value, _SEQUENCES) else "pass a list, a string or an array"
    return None if isinstance(value, Set) else "pass a set"


def _arithmetic_objection(name: str, value: object) -> str | None:
    if isinstance(value, list | tuple):
        return 'make it a NumPy array to work element by element, or join with op="concat"'
    if isinstance(value, array.array | deque):
        return "make it a NumPy array to work element by element"
    if isinstance(value, str | bytes | bytearray):
        return None if name in ORDERING else 'join with op="concat"'
    if isinstance(value, Set):
        return 'use op="union" or op="intersection"'
    if value is None:
        return "a rank with nothing to give passes a neutral value, or an empty map"
    if is_instance(value, "xarray", "DataTree"):  # its arithmetic drops the labels that differ
        return "reduce its datasets, as with tree.map_over_datasets(comm.allreduce)"
    if type(getattr(value, "dtype", None)).__name__ in ("Enum", "Categorical"):  # of polars
        return "it would give the codes of the categories, so convert it with to_pandas()"
    is_unordered = name in ORDERING and isinstance(value, complex | np.complexfloating | dict)
    method = arithmetic.BY_NAME[name].method
    if is_unordered or getattr(type(value), method, None) in (None, getattr(object, method, None)):
        return "pass a function as op"
    return None


def _is_missing(value: object) -> bool:
    return kinds.is_masked_scalar(value) or columns.is_null(value)


def _is_foreign(value: object) -> bool:
    """A quick test for what may be another library's column or frame."""
    return hasattr(value, "__array__") and not isinstance(value, np.ndarray | np.generic)


def _is_float(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fc"
    return isinstance(value, float | complex)


def _check_shapes(values: Sequence[Any]) -> None:
    shapes = sorted({shape for shape in map(columns.shape_of, values) if shape is not None})
    if len(shapes) > 1:
        message = f"arrays of shapes {shapes[0]} and {shapes[1]} cannot be combined"
        raise errors.error("mismatch", f"{message}; every rank must pass the same shape")


def _check_alike(a: Any, b: Any) -> None:
    """Broadcasting, and aligning on labels, would give a result that no rank meant."""
    if type(a) in (int, float):
        return
    if not (labels.has_places(a) and labels.has_places(b)):
        _check_shapes([v.value if isinstance(v, Unbounded) else v for v in (a, b)])
    elif labels.places(a) != labels.places(b):
        message = f"two values of type {type(a).__name__} have different labels"
        raise errors.error("mismatch", f"{message}; every rank must pass the same")
    else:
        labels.in_either(labels.meanings(a), labels.meanings(b))


def _truth(value: Any) -> Any:
    if kinds.is_masked(value) and not kinds.is_masked_scalar(value):
        result = np.ma.array(_truth(value.data), mask=value.mask)
        return masks.with_fill(result, [masks.fill_of(value)])
    return value if kinds.is_masked_scalar(value) else np.logical_or(value, False)


def _fold_pairs(name: str, pairs: Sequence[Any]) -> tuple[Any, Any]:
    """NaN beats any number, and a tie goes to the lowest location. Masked values are skipped."""
    if not (pairs := [pair for pair in pairs if not kinds.is_masked_scalar(pair[0])]):
        return np.ma.masked, np.ma.masked
    if any(kinds.is_masked(value) for value, _ in pairs):
        return _fold_masked_pairs(name, pairs)
    beats = operator.gt if name == "maxloc" else operator.lt
    best, where = pairs[0]
    for value, location in pairs[1:]:
        is_nan, best_is_nan = value != value, best != best
        is_tie = (value == best) | (is_nan & best_is_nan)
        wins = beats(value, best) | (is_nan > best_is_nan) | (is_tie & (location < where))
        if isinstance(wins, np.ndarray):
            best, where = np.where(wins, value, best), np.where(wins, location, where)
        elif wins:
            best, where = value, location
    return best, where


def _fold_masked_pairs(name: str, pairs: Sequence[Any]) -> tuple[Any, Any]:
    (best, where), mask = map(np.ma.getdata, pairs[0]), np.ma.getmaskarray(pairs[0][0])
    for pair in pairs[1:]:
        (value, location), absent = map(np.ma.getdata, pair), np.ma.getmaskarray(pair[0])
        # A masked element takes on its rival's value and location, and so cannot win.
        lower = np.where(mask, value, best), np.where(mask, location, where)
        higher = np.where(absent, best, value), np.where(absent, where, location)
        (best, where), mask = _fold_pairs(name, [lower, higher]), mask & absent
    fills = (masks.fill_of(value) for value, _ in pairs)
    where = np.ma.array(np.broadcast_to(where, mask.shape), mask=mask, copy=True)
    return masks.with_fill(np.ma.array(best, mask=mask, copy=True), fills), where


def sequence_kind(value: object) -> Any:
    return next(kind for kind in _SEQUENCES if isinstance(value, kind))


def _concatenate(values: Sequence[Any]) -> Any:
    kind = sequence_kind(values[0])
    for value in values:
        if not isinstance(value, kind):
            message = f"a {kind.__name__} and a {type(value).__name__} cannot be joined"
            raise errors.error("mismatch", f"{message}; every rank must pass the same type")
    if kind is np.ndarray:
        return _join_arrays([part for part in values if len(part)] or values)
    if kind in (list, tuple):
        return kind(itertools.chain.from_iterable(values))
    return values[0][:0].join(values)


def _join_arrays(parts: Sequence[Any]) -> Any:
    """NumPy would turn numbers into text, and round long integers, to give them one dtype."""
    joined = masks.concatenate(parts)
    for part in parts:
        was, now = part.dtype.kind, joined.dtype.kind
        is_rounded = was in "iu" and now in "fc" and ((part > 2**53) | (part < -(2**53))).any()
        if is_rounded or (now in "SU" and was != now):
            message = f"joining would turn an array of {part.dtype} into {joined.dtype}"
            raise errors.error("mismatch", f"{message}; every rank must pass the same type")
    return joined
