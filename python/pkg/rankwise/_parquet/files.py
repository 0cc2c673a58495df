"""One Parquet file, as part of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rankwise._runtime import core, errors


@dataclass
class File:
    path: str
    keys: dict[str, str | None]  # from its folders
    version: dict[str, Any] | None = None  # the one that was first opened, on any rank

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The file's one version. What goes wrong inside is said of the file."""
        self.version = self.version or core.call("rw_file_version", {"path": self.path}).value
        try:
            with pa.OSFile(self.path) as file:
                self.check()
                yield file
        except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
            self.check()
            if isinstance(error, errors.Error | MemoryError) or getattr(error, "errno", None):
                raise
            problem = f"it is damaged or not Parquet ({str(error).strip()})"
            if isinstance(error, pa.ArrowNotImplementedError):
                problem = f"pyarrow cannot decode it ({error})"
            message = f"cannot read {self.path}: {problem}"
            raise errors.error("parse", message, path=self.path) from None
        self.check()

    def check(self) -> None:
        """Raise if the file has been replaced or changed."""
        core.call("rw_file_version", self.version)


def parquet_reader(
    file: pa.NativeFile, footer: pq.FileMetaData | None = None, int96_unit: str = "ns"
) -> pq.ParquetFile:
    # Reading ahead would take whole row groups into memory, on threads of pyarrow's own.
    return pq.ParquetFile(
        file,
        metadata=footer,
        coerce_int96_timestamp_unit=int96_unit,
        pre_buffer=False,
        buffer_size=1 << 20,
        page_checksum_verification=True,
    )
