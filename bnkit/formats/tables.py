"""Opens DATA: a file, a folder or glob of parts, standard input, or a frame."""

import glob
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from bnkit.data.cells import CATEGORICAL, is_text
from bnkit.data.reading import Reading
from bnkit.data.source import Piece, Source
from bnkit.formats.delimited import Delimited, Order, open_delimited
from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, listing

_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".parquet", ".pq")
_CHUNK_CELLS = 1 << 21
_GZIP_RATIO = 8


class _Part(NamedTuple):
    name: str
    content: str | bytes
    columns: tuple[str, ...]
    cells: float
    delimited: Delimited | None


def resident_cells() -> int:
    """A table with more cells than this is streamed."""
    text = os.environ.get("BNKIT_RESIDENT_CELLS", "")
    return int(text) if text.isdecimal() else limits.RESIDENT_CELLS


def _paths(data: str) -> list[str]:
    if os.path.isdir(data):
        found = (path for path in Path(data).rglob("*") if path.name.lower().endswith(_SUFFIXES) and path.is_file())
        paths = [str(path) for path in found if not any(part[0] in "._" for part in path.relative_to(data).parts)]
        problem = f"the folder {data} holds no CSV, TSV or Parquet file"
    else:
        paths = [data] if os.path.lexists(data) else glob.glob(data, recursive=True)
        problem = f"{data}: no such file; check the path"
    if not paths:
        raise BnkitError(problem)
    return sorted(paths)


def _parquet_file(name: str, content: str | bytes, **options: Any) -> Any:
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(content if isinstance(content, str) else pa.BufferReader(content), **options)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _bad_parquet(name, error) from None


def _bad_parquet(name: str, error: Exception) -> BnkitError:
    return BnkitError(f"{name} is not a readable Parquet file ({str(error).strip()[:100]!r}); was it cut short?")


def _read_parquet(name: str, content: str | bytes, columns: tuple[str, ...], streamed: bool) -> Iterator[pa.Table]:
    saved = _parquet_file(name, content)
    text = [field.name for field in saved.schema_arrow if is_text(field.type)]
    categorical = {field.name for field in saved.schema_arrow if pa.types.is_dictionary(field.type)}
    file = _parquet_file(name, content, metadata=saved.metadata, read_dictionary=text, pre_buffer=False)

    def marked(table: pa.Table) -> pa.Table:
        table = table.select(columns)
        fields = [field.with_metadata(CATEGORICAL) if field.name in categorical else field for field in table.schema]
        return pa.table(table.columns, schema=pa.schema(fields))

    try:
        if streamed and file.metadata.num_rows:
            for batch in file.iter_batches(max(_CHUNK_CELLS // len(columns), 1), use_threads=False):
                yield marked(pa.Table.from_batches([batch]))
        else:
            yield marked(file.read())
    except (pa.ArrowException, OSError) as error:
        raise _bad_parquet(name, error) from None


def _part(path: str | bytes, reading: Reading, order: Order) -> _Part:
    """`path` may be what was read from standard input."""
    name = "standard input" if isinstance(path, bytes) else path
    if isinstance(path, bytes) or not os.path.isfile(path):  # a pipe can be read only once
        content: str | bytes = path if isinstance(path, bytes) else Path(path).read_bytes()
        magic, size = content[:4], len(content)
    else:
        content, size = os.path.abspath(path), os.path.getsize(path)
        with open(path, "rb") as file:
            magic = file.read(4)
    if magic == b"PAR1":
        opened = _parquet_file(name, content)
        columns = tuple(column for column in opened.schema_arrow.names if not column.startswith("__index_level_"))
        return _Part(name, content, _distinct(name, columns), opened.metadata.num_rows * len(columns), None)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise BnkitError(f"{name} is a workbook or a zip archive; save the table as CSV or Parquet")
    gzipped = magic[:2] == b"\x1f\x8b"
    table = open_delimited(name, content, gzipped, reading, order)
    size *= _GZIP_RATIO if gzipped else 1
    return _Part(name, content, table.columns, size * table.dialect.cells_per_byte, table)


def _distinct(name: str, columns: tuple[str, ...]) -> tuple[str, ...]:
    if not columns or len(set(columns)) < len(columns):
        raise BnkitError(f"{name} has no columns, or two with the same name; give each column its own")
    return columns


def open_table(data: Any, reading: Reading, order: Order = "none") -> Source:
    if not isinstance(data, str | bytes | os.PathLike):
        return _from_frame(data)
    data = sys.stdin.buffer.read() if data == "-" else os.fspath(data)
    parts = [_part(path, reading, order) for path in ([data] if isinstance(data, bytes) else _paths(data))]
    for part in parts:
        if odd := set(part.columns) ^ set(parts[0].columns):
            raise BnkitError(
                f"{part.name} and {parts[0].name} differ in the columns {listing(sorted(odd))}; parts must agree"
            )
    cells = sum(part.cells for part in parts)
    streamed = cells > resident_cells()
    pieces = []
    for name, content, _, _, table in parts:
        read = table.read if table else partial(_read_parquet, name, content, parts[0].columns, streamed)
        measured = table.dialect.measured if table else None
        pieces.append(Piece(name, content if isinstance(content, str) else None, read, measured=measured))
    return Source(parts[0].name if len(parts) == 1 else data, parts[0].columns, pieces, streamed, cells)


def _from_frame(frame: Any) -> Source:
    if hasattr(frame, "collect"):
        frame = frame.collect()
    table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    piece = Piece("the frame", None, lambda: iter([table]))
    return Source("the frame", _distinct("the frame", tuple(table.column_names)), [piece])
