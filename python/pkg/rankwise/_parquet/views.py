"""String and binary views, which pyarrow cannot filter or take, and older versions cannot write."""

import pyarrow as pa

from rankwise._table.schemas import conform, plain_type


def without_views(rows: pa.Table) -> pa.Table:
    return conform(rows, pa.schema(map(_field, rows.schema), rows.schema.metadata))


def _field(field: pa.Field) -> pa.Field:
    kind, types = field.type, pa.types
    if types.is_dictionary(kind):
        kind = pa.dictionary(kind.index_type, plain_type(kind.value_type), kind.ordered)
    elif types.is_struct(kind):
        kind = pa.struct(map(_field, kind))
    elif types.is_map(kind):
        kind = pa.map_(_field(kind.key_field), _field(kind.item_field), kind.keys_sorted)
    elif types.is_fixed_size_list(kind):
        kind = pa.list_(_field(kind.value_field), kind.list_size)
    elif types.is_list(kind) or types.is_large_list(kind):
        kind = (pa.list_ if types.is_list(kind) else pa.large_list)(_field(kind.value_field))
    return field.with_type(kind if types.is_dictionary(kind) else plain_type(kind))
