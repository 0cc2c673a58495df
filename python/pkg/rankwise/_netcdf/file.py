"""The NetCDF file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from types import TracebackType
from typing import Any, Literal, Self, SupportsIndex

import numpy as np

from rankwise._comm import Comm
from rankwise._context import Context, worker_count
from rankwise._convert.arguments import flag, integer, optional
from rankwise._grid.slabs import Integers, Slab, integers
from rankwise._netcdf import access, attributes, display, library, meshes, times, values
from rankwise._netcdf.access import Where
from rankwise._netcdf.link import Link, collective_if_writable, encode, text
from rankwise._netcdf.meshes import Mesh
from rankwise._netcdf.structure import Structure, names_of, size_of
from rankwise._netcdf.variable import Variable, dtype_of
from rankwise._runtime import errors
from rankwise._runtime.channel import CommLike
from rankwise._runtime.collective import collective, leave_block
from rankwise._runtime.recording import recorded

FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Atts = Mapping[str, Any] | None
Mode = Literal["r", "r+", "w", "x", "a"]
Format = Literal[
    "NETCDF4",
    "NETCDF4_CLASSIC",
    "NETCDF3_CLASSIC",
    "NETCDF3_64BIT",
    "NETCDF3_64BIT_OFFSET",
    "NETCDF3_64BIT_DATA",
]
Compression = Literal["zlib", "zstd"] | None


class NcFile(Structure):
    """Collective. A NetCDF file that all ranks of `comm` use together; closed if `path` is None.

    `mode` is "r" (read), "r+" (read and write), "w" (create or replace), "x" (create) or "a" ("r+",
    creating the file if absent). With "r" only opening and closing are collective. `format`, for a
    new file, has netCDF4's names. With `atomic`, a new file takes its name only when it closes
    cleanly. `parallel` writes through libnetcdf's own MPI-IO. With `background`, `put_var` leaves
    the compressing to a thread. `context` sets the threads.

    An exception that leaves the file's `with` block on one rank ends it on all.
    """

    __module__ = "rankwise"

    @collective
    def __init__(
        self,
        path: FilePath | None = None,
        mode: Mode = "r",
        *,
        format: Format = "NETCDF4",
        atomic: bool = False,
        parallel: bool = False,
        background: bool = False,
        comm: CommLike = None,
        context: Context | None = None,
    ) -> None:
        ranks = comm if isinstance(comm, Comm) else Comm(comm)
        self._link = Link(ranks, worker_count(context, ranks))
        self._format = format
        self._atomic, self._parallel = flag("atomic", atomic), flag("parallel", parallel)
        self._background = flag("background", background)
        if path is not None:
            self.open(path, mode, atomic=atomic)

    @collective
    def open(
        self,
        path: FilePath,
        mode: Mode = "r",
        *,
        format: Format | None = None,
        atomic: bool | None = None,
        parallel: bool | None = None,
        background: bool | None = None,
    ) -> None:
        """Collective. Open a file. This object must be closed.

        Options left out are the constructor's; its `atomic` counts for the modes "w" and "x".
        """
        format = self._format if format is None else format
        atomic = self._atomic and mode in ("w", "x") if atomic is None else atomic
        parallel = self._parallel if parallel is None else flag("parallel", parallel)
        background = self._background if background is None else flag("background", background)
        options = {
            "path": encode(os.fsencode(path)),
            "mode": text(mode, "mode"),
            "format": text(format, "format"),
            "atomic": flag("atomic", atomic),
            "library": library.location(),
            "mpi": library.mpi_handles(self._comm) if parallel else None,
        }
        in_background = background and mode != "r" and not parallel
        second = library.second_communicator(self._comm) if in_background else None
        self._link.call("open", options | {"background": second._handle if second else 0})
        self._link.background = second
        self._link.path, self._link.mode = os.fsdecode(path), mode
        self._link.chosen_marks.clear()

    @collective
    def close(self) -> None:
        """Collective. Close the file, if it is open. Any rank may open it again at once."""
        self._link.call("close")

    @collective
    def __enter__(self) -> Self:
        self._link.call("enter")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        leave = recorded(lambda options: self._link.call("leave", options), "close")
        leave_block(self._comm, error, leave)

    @collective_if_writable
    def sync(self) -> None:
        """Collective. Hand all that was written to the system, so that it outlives a killed job."""
        self._link.edit("sync")

    def is_open(self) -> bool:
        """Local. Whether a file is open."""
        return bool(self._link.ask("open"))

    def communicator(self) -> Comm:
        """Local. The ranks that use the file."""
        return self._comm

    def get_format(self) -> int:
        """Local. libnetcdf's code for the format, such as 3 for NETCDF4."""
        return int(self._link.ask("file")["format"])

    @property
    def format(self) -> str:
        """Local. The name of the format."""
        return str(self._link.ask("file")["format_name"])

    def get_ncid(self) -> int | None:
        """Local. libnetcdf's id of the file; None on a rank that does not hold it."""
        status = self._link.ask("file")
        return status["file_id"] if status["held"] else None

    def get_grpid(self) -> int | None:
        """Local. libnetcdf's id of the current group; None on a rank that does not hold it."""
        status = self._link.ask("file")
        return status["group_id"] if status["held"] else None

    @collective_if_writable
    def def_var(
        self,
        name: str,
        dtype: Any,
        dims: str | Iterable[str] = (),
        atts: Atts = None,
        *,
        compression: Compression = None,
        level: int = 4,
        shuffle: bool = True,
        chunks: Integers | None = None,
        fill_value: Any = None,
        significant_digits: int | None = None,
        significant_bits: int | None = None,
    ) -> None:
        """Collective. Make a variable, with rank 0's `atts`. Without `dims` it is a scalar.

        `dtype` is a NumPy type, "S1" for characters or `str`. `compression` is "zlib" or "zstd".
        The default `chunks` suit the slabs of the first write. `fill_value` is what unwritten
        parts read as; False saves the time of filling them. `significant_digits` or
        `significant_bits` rounds floats as they are written, so that they compress better.
        """
        storage = _storage(atts, compression, level, shuffle, chunks, fill_value)
        storage |= _rounding(significant_digits, significant_bits)
        definition = {"name": text(name), "type": values.type_name(dtype), "dims": names_of(dims)}
        self._link.call("def_var", definition | storage)

    @collective_if_writable
    def defput_var(
        self,
        name: str,
        dims: str | Iterable[str],
        slab: Where | Mesh,
        data: Any,
        atts: Atts = None,
        *,
        dtype: Any = None,
        compression: Compression = None,
        level: int = 4,
        shuffle: bool = True,
        chunks: Integers | None = None,
        fill_value: Any = None,
        significant_digits: int | None = None,
        significant_bits: int | None = None,
    ) -> None:
        """Collective. `def_var`, by default with the data's type, and then `put_var`."""
        storage = _storage(atts, compression, level, shuffle, chunks, fill_value)
        storage |= _rounding(significant_digits, significant_bits)
        names = names_of(dims)
        definition = {"name": text(name), "dims": names} | storage
        data = values.in_order(data, names)
        if isinstance(slab, Mesh):
            stored = meshes.type_of(self._comm, dtype, data)
            self._link.call("def_var", definition | {"type": stored})
            meshes.put(self._link, text(name), slab, data)
        elif not self._define_and_write(definition, dtype, slab, data, atts)["written"]:
            access.put(self._link, text(name), slab, data)

    @collective_if_writable
    def def_dimvar(
        self, name: str, dtype: Any, size: SupportsIndex | None, atts: Atts = None
    ) -> None:
        """Collective. Make a dimension and its coordinate variable."""
        definition = {
            "name": text(name),
            "type": values.type_name(dtype),
            "dim_size": size_of(size),
        }
        self._link.call("def_var", definition | {"atts": attributes.describe_all(atts)})

    @collective_if_writable
    def defput_dim(self, name: str, values: Any, atts: Atts = None, *, dtype: Any = None) -> None:
        """Collective. `def_dimvar`, sized and filled by the ranks' `values` in rank order.

        Equal pieces count once, so ranks may all pass the whole coordinate, or each its part of a
        process grid's axis.
        """
        if values is not None and not hasattr(values, "__len__"):
            raise errors.error("type", f"values must be a sequence or None, not {values!r:.80}")
        count = 0 if values is None else len(values)
        definition = {"name": text(name), "stack": count, "atts": attributes.describe_all(atts)}
        done = self._define_and_write(definition, dtype, Slab(0, count), values, atts)
        if not done["written"]:
            access.put(self._link, text(name), Slab(done["start"], count), values)

    def _define_and_write(
        self, definition: dict[str, Any], dtype: Any, slab: Where, data: Any, atts: Atts
    ) -> Any:
        """Nothing is "written" if any rank has masked values: their mark is in rank 0's `atts`."""
        array = access.array_to_write(self._link, slab, data)
        if array is not None and times.are_dates(array):
            dtype = "f8" if dtype is None else dtype
            array = times.to_numbers(array, definition["name"], atts or {}, values.type_name(dtype))
        incomplete = array is not None and bool(np.ma.is_masked(array))
        if dtype is None and array is not None and data is not None:
            dtype = array.dtype
        stored = "" if dtype is None else values.type_name(dtype)
        if array is not None and incomplete:
            array = values.blanked(array)
        write, arrays = access.write_options(self._link, slab, array, stored)
        options = definition | {"type": stored, "write": write | {"incomplete": incomplete}}
        return self._link.call("def_var", options, arrays).value

    @collective_if_writable
    def put_var(self, name: str, slab: Where | Mesh, data: Any) -> None:
        """Collective. Write each rank's block, converted to the variable's type but not scaled.

        `data` has the slab's shape, axes of length 1 aside, or is flat and of exactly its size. A
        rank with nothing to write passes `None, None`. Where slabs overlap the highest rank wins.
        With a tuple of indices for `slab`, rank 0's one value is written. Dates are stored by the
        variable's `units` and `calendar`.
        """
        if values.has_named_axes(data):
            data = values.in_order(data, self.get_var_dims(name))
        if isinstance(slab, Mesh):
            meshes.put(self._link, text(name), slab, data)
        else:
            access.put(self._link, text(name), slab, data)

    @collective_if_writable
    def get_var(
        self, name: str, slab: Where | Mesh = None, *, out: Any = None, dtype: Any = None
    ) -> Any:
        """Collective, but local in mode "r". Each rank's block, as it is stored.

        The result has the shape of the slab's count. With None for `slab` it is the whole variable,
        and with a tuple of indices one value. It is converted to `dtype`, or put in `out`.
        """
        if isinstance(slab, Mesh):
            return meshes.get_var(self._link, name, slab, out, dtype, comm=self._comm)
        selection = access.selection_of(slab)
        stored = access.Stored(self._link, text(name), selection)
        if selection is None:
            selection = [{"count": length} for length in stored.shape]
        if out is None:
            result = access.read(self._link, stored, selection, dtype)
            return result if slab is None or isinstance(slab, Slab) else result.flat[0]
        target = access.target_of(out, dtype)
        access.read_into(self._link, stored, selection, target.host)
        return target.finish()

    @collective_if_writable
    def rename_var(self, old: str, new: str) -> None:
        """Collective. Rename a variable."""
        self._link.rename("var", text(old), text(new))

    def var_is_defined(self, name: str) -> bool:
        """Local. Whether the current group has this variable."""
        return self._link.exists("var", name)

    def get_var_type(self, name: str) -> Any:
        """Local. A variable's type: a NumPy dtype, or `str`."""
        return dtype_of(self._link, text(name))

    def get_var_dims(self, name: str) -> list[str]:
        """Local. The names of a variable's dimensions."""
        return list(self[name].dimensions)

    def get_var_names(self) -> list[str]:
        """Local. The names of the current group's variables, in order of definition."""
        return list(self._listing()["vars"])

    def __getitem__(self, name: str) -> Variable:
        """Local. A variable, to index like an array."""
        return Variable(self._link, self._link.ask("var", name=text(name))["path"])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.var_is_defined(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.get_var_names())

    def __repr__(self) -> str:
        return display.as_text(*display.describe_file(self._link))

    def _repr_html_(self) -> str:
        return display.as_html(*display.describe_file(self._link))


def _storage(
    atts: Atts, compression: Compression, level: int, shuffle: bool, chunks: Any, fill_value: Any
) -> dict[str, Any]:
    described = attributes.describe_all(atts)
    unfilled = fill_value is False or fill_value is np.False_
    if fill_value is not None and not unfilled:
        described.append(attributes.describe("_FillValue", fill_value))
    return {
        "atts": described,
        "compression": "" if compression is None else text(compression, "compression"),
        "level": integers([level], "level")[0],
        "shuffle": flag("shuffle", shuffle),
        "chunks": None if chunks is None else integers(chunks, "chunks"),
        "no_fill": unfilled,
    }


def _rounding(digits: int | None, bits: int | None) -> dict[str, Any]:
    given = {"significant_digits": digits, "significant_bits": bits}
    return {name: optional(integer)(name, value) for name, value in given.items()}
