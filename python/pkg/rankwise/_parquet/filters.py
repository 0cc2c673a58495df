"""The `filters` option: which rows to keep, and which row groups cannot hold any."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from rankwise._convert.arguments import wrong_type
from rankwise._runtime import errors
from rankwise._table.schemas import plain_type

Condition: TypeAlias = tuple[str, str, Any]
Filters: TypeAlias = pc.Expression | Sequence[Condition] | Sequence[Sequence[Condition]]


def expression_of(filters: Filters | None) -> pc.Expression | None:
    if filters is None or isinstance(filters, pc.Expression):
        return filters
    if not isinstance(filters, list | tuple):
        wanted = "a pyarrow expression or a list of (column, operator, value)"
        raise wrong_type("filters", wanted, filters)
    try:
        return pq.filters_to_expression(_in_order(filters)) if filters else None
    except (TypeError, ValueError, IndexError) as error:
        example = '[("year", ">=", 2020), ("town", "in", ["Oslo"])]'
        raise ValueError(f"filters must be like {example}: {error}") from None


def _in_order(value: object) -> object:
    """Checks conditions, and sorts sets, whose own order differs from rank to rank."""
    match value:
        case (column, "in" | "not in" as operator, str() | bytes() as one):
            # pyarrow would look for each of its letters.
            raise ValueError(f"{operator!r} on {column!r} needs a list, such as [{one!r}]")
        case (column, str(operator), set() | frozenset() as values):
            return column, operator, sorted(values, key=repr)
        case (_, str(), _):
            return value
    return [_in_order(item) for item in value] if isinstance(value, list | tuple) else value


class Filter:
    """An expression that is known to suit a schema."""

    def __init__(self, expression: pc.Expression, schema: pa.Schema) -> None:
        self._expression = expression
        fields = [field.with_type(plain_type(field.type)) for field in schema]
        if problem := self._problem(fields):
            if "No match for" in problem:
                message = f"filters, {expression}, names a column that is not among {schema.names}"
                raise errors.error("key", message)
            raise TypeError(f"filters, {expression}, does not suit the columns' types: {problem}")
        # pyarrow does not say which columns an expression uses.
        text = str(expression)
        self.schema = pa.schema(
            field
            for i, field in enumerate(fields)
            if (field.name in text or not field.name.isidentifier())
            and self._problem(fields[:i] + fields[i + 1 :])
        )
        # Statistics leave out NaN, which these can be true of.
        may_keep_nan = any(word in text for word in ("!=", "invert", "nan", "xor", "if_else"))
        has_floats = any(pa.types.is_floating(f.type) or f.type.num_fields for f in self.schema)
        self._trusts_statistics = not (may_keep_nan and has_floats)

    def _problem(self, fields: list[pa.Field]) -> str:
        try:
            nothing = ds.dataset(pa.Table.from_batches([], pa.schema(fields)))
            nothing.to_table([], filter=self._expression, use_threads=False)
        except pa.ArrowException as error:
            return str(error).partition("\n")[0]
        return ""

    def mask(self, rows: pa.Table) -> pa.ChunkedArray:
        """For each row, which has the columns of `schema`, whether to keep it."""
        return ds.dataset(rows).to_table({"keep": self._expression}, use_threads=False)["keep"]

    def groups(self, file: pa.NativeFile, constants: dict[str, pa.Scalar]) -> Iterable[int] | None:
        """The row groups of a file that may hold rows to keep; None if there is no telling."""
        if not self._trusts_statistics:
            return None
        known = pc.scalar(True)
        for name, value in constants.items():
            known &= pc.field(name) == value if value.is_valid else pc.field(name).is_null()
        fragment = ds.ParquetFileFormat().make_fragment(file, partition_expression=known)
        try:
            return [group.id for group in fragment.subset(self._expression, self.schema).row_groups]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # statistics of another type
            return None
