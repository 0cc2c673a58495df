"""The one table that some Parquet files form: its columns, and its row groups."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankwise._comm import Comm
from rankwise._convert import range_index
from rankwise._convert.tables import positions, unmarked
from rankwise._parquet import hive, int96
from rankwise._parquet.files import File, parquet_reader
from rankwise._parquet.filters import Filter
from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel
from rankwise._runtime.survey import survey
from rankwise._table.schemas import (
    common_type,
    conform,
    metadata_for,
    plain_type,
    read_schema,
    spell_schema,
    with_shared_enums,
    without_views,
)

# Under this key, a file in Hive folders has the schema that includes the folders' columns.
WHOLE_SCHEMA = b"rankwise.schema"
# Under this key, such a column has its ordered categories, as the folders spell them.
CATEGORIES = b"rankwise.categories"
# What a value of varying size is taken to need, where the file's encoding hides it.
_VALUE_BYTES = 16


@dataclass
class Request:
    """The arguments of a reader."""

    patterns: list[str]
    columns: list[str] | None
    filters: pc.Expression | None
    union_by_name: bool
    filename: str | None


class Group(NamedTuple):
    """A row group."""

    file: int
    number: int
    first: int  # of its rows, in the file
    rows: int
    size: int  # an estimate of its wanted columns in memory
    stored: int  # the bytes of those columns in the file


class Layout:
    """What all ranks know of a table before they read its rows. Making it is collective."""

    def __init__(self, call: str, request: Request, channel: Channel, **agreed: object) -> None:
        self._request = request
        survey(channel, call, vars(request) | agreed, "")
        comm = Comm(channel._patient())
        self.files: list[File] = comm.bcast(_list(request.patterns) if comm.rank == 0 else None)

        # Each rank reads some of the footers.
        start, stop = (len(self.files) * (comm.rank + i) // comm.size for i in (0, 1))
        footers = {i: _footer(self.files[i]) for i in range(start, stop)}
        used = request.columns if request.filters is None else None
        far = any(int96.has_far_times(self.files[i], footer, used) for i, footer in footers.items())
        self.int96_unit = "us" if comm.allreduce(int(far), op="max") else "ns"
        self.whole = self._agree_on_columns(call, footers, comm)
        wanted = self.whole.names if request.columns is None else request.columns
        if request.filename is not None and request.filename not in wanted:
            wanted = [*wanted, request.filename]
        fields = [self.whole[i] for i in positions(self.whole, wanted)]
        self.schema = pa.schema(fields, self.whole.metadata)
        self.filter = None if request.filters is None else Filter(request.filters, self.whole)
        self.needed = {*wanted, *(self.filter.schema.names if self.filter else ())}

        mine = [(self.files[i].version, self._groups(i, footer)) for i, footer in footers.items()]
        everyones = [found for theirs in comm.allgather(mine) for found in theirs]
        self.groups: list[Group] = []
        for file, (version, groups) in zip(self.files, everyones, strict=True):
            file.version = version
            self.groups += groups

    def _agree_on_columns(
        self, call: str, footers: dict[int, pq.FileMetaData], comm: Comm
    ) -> pa.Schema:
        first_with: dict[str, int] = {}
        for i, footer in footers.items():
            with self.files[i].open() as opened:
                schema = parquet_reader(opened, footer, self.int96_unit).schema_arrow
                schema, _ = range_index.as_column(schema, footer.num_rows)
                first_with.setdefault(spell_schema(schema), i)
        first_with_any: dict[str, int] = {}
        for theirs in comm.allgather(json.dumps(first_with)):
            first_with_any = json.loads(theirs) | first_with_any
        versions = sorted((i, text) for text, i in first_with_any.items())
        schemas = [(self.files[i].path, read_schema(text)) for i, text in versions]
        fields = self._with_folders(_unite(schemas, self._request.union_by_name), schemas[0][1])
        if (name := self._request.filename) is not None:
            if name in fields:
                raise ValueError(f"filename={name!r} is already a column; choose another name")
            fields[name] = pa.field(name, pa.string())
        notes = metadata_for(list(fields.values()), schemas[0][1]) or {}
        metadata = {k: v for k, v in notes.items() if k != WHOLE_SCHEMA}
        empty = pa.Table.from_batches([], pa.schema(fields.values(), metadata or None))
        return unmarked(empty).schema

    def _with_folders(self, fields: dict[str, pa.Field], first: pa.Schema) -> dict[str, pa.Field]:
        stored = (first.metadata or {}).get(WHOLE_SCHEMA)
        written = {field.name: field for field in read_schema(stored)} if stored else {}
        for name in dict.fromkeys(name for file in self.files for name in file.keys):
            lacking = next((file for file in self.files if name not in file.keys), None)
            if name in fields:
                continue
            if lacking and not self._request.union_by_name:
                problem = f"is in no folder {name}=..., as other files are; {_UNION_ADVICE}"
                raise errors.error("parse", f"{lacking.path} {problem}", path=lacking.path)
            texts = list({file.keys.get(name) for file in self.files})
            fields[name] = pa.field(name, hive.infer(texts))
            if name in written and _all_fit(texts, written[name]):
                fields[name] = written[name].with_nullable(True)
        return {name: fields[name] for name in [*written, *fields] if name in fields}

    def constants(self, file: File, stored: Iterable[str]) -> dict[str, pa.Scalar]:
        """The value, in its plain type, of each needed column that a file does not store."""
        texts = file.keys | {self._request.filename: file.path}
        values = {}
        for name in self.needed.difference(stored):
            kind, text = plain_type(self.whole.field(name).type), texts.get(name)
            try:
                values[name] = pa.nulls(1, kind)[0] if text is None else pa.scalar(text).cast(kind)
            except pa.ArrowException:
                message = f"{file.path}: its folder's {name}={text} is no {kind}, as in other files"
                raise errors.error("parse", message, path=file.path) from None
        return values

    def _groups(self, index: int, footer: pq.FileMetaData) -> list[Group]:
        file, numbers = self.files[index], None
        if self.filter and not self._filters_by_index(footer):
            constants = self.constants(file, footer.schema.to_arrow_schema().names)
            used = {k: value for k, value in constants.items() if k in self.filter.schema.names}
            with file.open() as opened:
                numbers = self.filter.groups(opened, used)
        row_bytes = sum(_width(self.whole.field(name).type) for name in self.needed)
        paths = [footer.schema.column(i).path for i in range(footer.num_columns)]
        leaves = [i for i, path in enumerate(paths) if self.needed & {path, path.split(".")[0]}]
        sizes = (footer.row_group(number).num_rows for number in range(footer.num_row_groups))
        groups, firsts = [], [0, *itertools.accumulate(sizes)]
        for number in range(footer.num_row_groups) if numbers is None else numbers:
            group = footer.row_group(number)
            chunks = [group.column(i) for i in leaves]
            decoded = sum(chunk.total_uncompressed_size for chunk in chunks)
            stored = sum(chunk.total_compressed_size for chunk in chunks)
            if rows := group.num_rows:
                size = max(rows * row_bytes, decoded)
                groups.append(Group(index, number, firsts[number], rows, size, stored))
        return groups

    def _filters_by_index(self, footer: pq.FileMetaData) -> bool:
        """Whether the filter uses a column that is in pandas' notes, and so has no statistics."""
        _, index = range_index.as_column(pa.schema([], footer.metadata), footer.num_rows)
        return bool(self.filter and index and index.name in self.filter.schema.names)

    def complete(self, file: File, stored: pa.Table) -> pa.Table:
        """Rows as a file stores them, filtered and in the table's schema."""
        columns = dict(zip(stored.column_names, stored.columns, strict=True))
        for name, value in self.constants(file, stored.column_names).items():
            columns[name] = pa.repeat(value, len(stored))
        rows = _in_schema(file, columns, self.schema)
        if self.filter is None:
            return rows
        if self.filter.schema.names:
            keep = self.filter.mask(_in_schema(file, columns, self.filter.schema))
        else:  # a constant
            keep = self.filter.mask(rows)
        return conform(without_views(rows).filter(keep), self.schema)


_UNION_ADVICE = "union_by_name=True matches columns by name, and fills the missing with nulls"


def _list(patterns: list[str]) -> list[File]:
    parts = core.call("rw_files_list", {"files": patterns}).value
    return [File(part["path"], hive.keys_of(part["below"])) for part in parts]


def _footer(file: File) -> pq.FileMetaData:
    with file.open() as opened:
        return parquet_reader(opened).metadata


def _unite(schemas: list[tuple[str, pa.Schema]], by_name: bool) -> dict[str, pa.Field]:
    """The columns of files, widened by the rule that holds between ranks."""
    first_path, first = schemas[0]
    fields: dict[str, pa.Field] = {}
    for path, schema in schemas:
        if len(set(schema.names)) < len(schema):
            raise errors.error("parse", f"{path} repeats a name among {schema.names}", path=path)
        if schema.names != first.names and not by_name:
            problem = f"has the columns {schema.names}, but {first_path} has {first.names}"
            raise errors.error("parse", f"{path} {problem}; {_UNION_ADVICE}", path=path)
        for field in schema:
            known = fields.get(field.name, field)
            if (kind := common_type(known.type, field.type)) is None:
                types = f"is {field.type}, but {known.type} in the files before it"
                message = f"{path}: column {field.name!r} {types}; read them apart, and cast it"
                raise errors.error("parse", message, path=path)
            nullable = by_name or known.nullable or field.nullable
            typed = [version for version in (known, field) if version.type != pa.null()]
            common = known.with_type(kind).with_nullable(nullable)
            fields[field.name] = with_shared_enums(common, typed)
    return fields


def _all_fit(texts: list[str | None], field: pa.Field) -> bool:
    given = [text for text in texts if text is not None]
    try:
        pa.array(given or pa.nulls(0)).cast(plain_type(field.type))
    except pa.ArrowException:
        return False
    return set(given) <= set(_categories(field) or given)


def _categories(field: pa.Field) -> list[str]:
    return list(json.loads((field.metadata or {}).get(CATEGORIES, "[]")))


def _encoded(column: pa.Array, field: pa.Field) -> pa.Array:
    if not (texts := _categories(field)):
        return column.dictionary_encode()
    categories = pa.concat_arrays([pa.array(texts).cast(column.type), column]).unique().drop_null()
    return pa.DictionaryArray.from_arrays(pc.index_in(column, categories), categories)


def _width(kind: pa.DataType) -> int:
    try:
        return max(int(kind.bit_width) // 8, 1)
    except ValueError:
        return _VALUE_BYTES


def _in_schema(file: File, columns: dict[str, pa.Array], schema: pa.Schema) -> pa.Table:
    chosen = {}
    for field in schema:
        column = columns[field.name]
        if pa.types.is_dictionary(field.type) and column.type == plain_type(field.type):
            column = _encoded(column, field)
        chosen[field.name] = column
    try:
        return conform(pa.table(chosen), schema)
    except errors.MismatchError as error:
        message = f"{file.path}: {error}".replace("other ranks", "other files")
        raise errors.error("parse", message, path=file.path) from None
