"""Writes tables as CSV, TSV, JSON or Parquet, piece by piece."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

from bnkit.runtime.errors import BnkitError, UsageError, listing
from bnkit.runtime.executor import threaded
from bnkit.tasks.results import Report, Rows

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_FORMATS = ("csv", "tsv", "parquet", "json")
_SEPARATORS = {"csv": ",", "tsv": "\t"}
_SLICE_CELLS = 1 << 18


def table_format(path: str | None) -> str:
    suffix = (path or "").lower().removesuffix(".gz").rpartition(".")[2]
    if suffix in ("xlsx", "xls", "ods", "feather", "arrow", "zip", "bz2", "xz", "zst") and "." in str(path):
        raise UsageError(f"bnkit writes no .{suffix} files; use .csv, .tsv, .csv.gz, .json or .parquet")
    return {"pq": "parquet", "tab": "tsv"}.get(suffix, suffix if suffix in TABLE_FORMATS else "csv")


def arrow_of(report: Report) -> "pa.Table":
    import pyarrow as pa

    def column(values: list[Any]) -> pa.Array:
        if all(value is None for value in values):
            return pa.nulls(len(values), pa.float64())
        mixed = any(isinstance(value, str) for value in values)
        return pa.array([str(value) if mixed and value is not None else value for value in values])

    columns = [column([row[place] for row in report.rows]) for place in range(len(report.columns))]
    return pa.table(columns, names=list(report.columns))


def records(report: Report) -> list[dict[str, Any]]:
    """As JSON values, which have no infinity."""
    rows = ([str(v) if isinstance(v, float) and not math.isfinite(v) else v for v in row] for row in report.rows)
    return [dict(zip(report.columns, row, strict=True)) for row in rows]


def write_report(report: Report, file: BinaryIO, fmt: str) -> None:
    if fmt == "parquet":
        write_rows(Rows(iter([arrow_of(report)])), file, fmt)
        return
    text = io.StringIO()
    if fmt == "json":
        text.write(json.dumps(records(report), ensure_ascii=False, indent=1) + "\n")
    else:
        csv.writer(text, delimiter=_SEPARATORS[fmt], lineterminator="\n").writerows([report.columns, *report.rows])
    file.write(text.getvalue().encode())


def with_numbers(table: "pa.Table", rows: Rows) -> "pa.Table":
    """Columns of numbers that were read as text become numbers again."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for name, whole in rows.numbers.items():
        if table[name].type == pa.string():
            text = pc.utf8_trim_whitespace(table[name])
            text = pc.if_else(pc.is_in(text, pa.array(rows.markers)), None, text)
            for kind in [pa.int64()] * whole + [pa.float64()]:
                try:
                    table = table.set_column(table.column_names.index(name), name, text.cast(kind))
                    break
                except pa.ArrowInvalid:
                    continue
    return table


def _unquoted(table: "pa.Table", separator: str, blank: str) -> Any:
    """None if a cell needs quotes. pyarrow writes text several times faster than polars, but quotes all or nothing."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    if not all(pa.types.is_string(kind) or pa.types.is_integer(kind) for kind in table.schema.types):
        return None
    texts = (column for column in table.columns if pa.types.is_string(column.type))
    if any(pc.min(pc.binary_length(column)).as_py() == 0 for column in texts):  # quotes tell empty text from a null
        return None
    options = csv.WriteOptions(include_header=False, delimiter=separator, null_string=blank, quoting_style="none")
    try:
        csv.write_csv(table, buffer := pa.BufferOutputStream(), options)
    except pa.ArrowInvalid:
        return None
    return buffer.getvalue()


def _header(names: list[str], separator: str) -> bytes:
    csv.writer(text := io.StringIO(), delimiter=separator).writerow(names)  # ending in CRLF, it quotes a lone CR too
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


def _lines(fmt: str, blank: str, table: "pa.Table") -> Any:
    if fmt != "json" and (text := _unquoted(table, _SEPARATORS[fmt], blank)) is not None:
        return text
    import polars as pl

    frame, buffer = pl.DataFrame(table), io.BytesIO()
    if binary := [name for name, kind in frame.schema.items() if kind == pl.Binary]:  # polars' JSON would panic
        raise BnkitError(f"{listing(binary)} holds bytes, which {fmt} cannot; write Parquet instead")
    try:
        if fmt == "json":
            frame.write_ndjson(buffer)
        else:
            frame.write_csv(buffer, include_header=False, separator=_SEPARATORS[fmt], null_value=blank)
    except pl.exceptions.PolarsError as error:
        raise BnkitError(f"this table cannot be written as {fmt} ({error}); write Parquet instead") from None
    return buffer.getbuffer()


@contextmanager
def table_writer(file: BinaryIO, fmt: str, blank: str = "") -> Iterator[Callable[[Iterable["pa.Table"]], None]]:
    """Yields a function that appends pieces."""
    started: list[Any] = []

    def parquet(tables: Iterable["pa.Table"]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        for table in tables:
            if not started:
                started.append(stack.enter_context(pq.ParquetWriter(file, table.schema)))
            try:
                started[0].write_table(table.cast(started[0].schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise BnkitError(
                    f"a column's type changes partway through the table ({error}); write CSV instead"
                ) from None

    def slices(tables: Iterable["pa.Table"]) -> Iterator["pa.Table"]:
        for table in tables:
            step = max(_SLICE_CELLS // table.num_columns, 1)
            yield from (table.slice(first, step) for first in range(0, max(len(table), 1), step))

    def text(tables: Iterable["pa.Table"]) -> None:
        for names, lines in threaded(lambda table: (table.column_names, _lines(fmt, blank, table)), slices(tables)):
            if fmt != "json" and not started:
                file.write(_header(names, _SEPARATORS[fmt]))
                started.append(names)
            file.write(lines)

    with ExitStack() as stack:
        yield parquet if fmt == "parquet" else text


def write_rows(rows: Rows, file: BinaryIO, fmt: str) -> None:
    with table_writer(file, fmt, rows.blank) as write:
        write(table if fmt in _SEPARATORS else with_numbers(table, rows) for table in rows.pieces)
