"""Reads CSV and TSV as text columns. pyarrow parses, because it refuses a short row where polars would pad it."""

import codecs
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, cast

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bnkit.data.reading import Reading
from bnkit.data.source import concatenated
from bnkit.formats.blocks import blocks
from bnkit.formats.quotes import stray_quote
from bnkit.formats.sniffing import Dialect, sniff
from bnkit.runtime.errors import BnkitError, UsageError, counted
from bnkit.runtime.executor import threaded

# Among consecutive steps, even an empty line is a row. Among rows with an id or a time, not even a row of blanks is.
Order = Literal["none", "steps", "keyed"]

_HEAD_BYTES = 1 << 19
_BLOCK_BYTES = 1 << 21
_CHUNK_CELLS, _MOST_BLOCKS = 4_000_000, 16
_LEAST_BLOCK_ROWS = 500


class _BadRow(Exception):
    """Its arguments are the row's number within its block, and what is wrong."""


@dataclass(frozen=True)
class Delimited:
    name: str
    content: str | bytes  # a path, or the bytes of a pipe
    gzipped: bool
    encoding: str
    dialect: Dialect
    order: Order
    markers: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.dialect.names if name)

    def read(self, numbers: Collection[str] = ()) -> Iterator[pa.Table]:
        """The columns in `numbers` come as numbers wherever they hold nothing else."""
        # A parsed number takes little more room than a label.
        cells = (self.dialect.cells_per_byte - 2.5 * len(numbers) / self.dialect.row_bytes) * _BLOCK_BYTES
        tables, count = self._tables(numbers), min(max(round(_CHUNK_CELLS / max(cells, 1)), 1), _MOST_BLOCKS)
        while group := list(islice(tables, count)):
            yield concatenated(group)

    def _tables(self, numbers: Collection[str]) -> Iterator[pa.Table]:
        size, before = int(max(_BLOCK_BYTES, _LEAST_BLOCK_ROWS * self.dialect.row_bytes)), 0
        try:
            with pa.transcoding_input_stream(_stream(self.content, self.gzipped), self.encoding, "utf-8") as stream:
                for table in threaded(lambda pair: self._table(*pair, numbers), enumerate(blocks(stream, size))):
                    before += table.num_rows
                    yield table
        except _BadRow as error:
            raise BnkitError(f"{self.name}, row {before + error.args[0]}: {error.args[1]}") from None
        except (pa.ArrowInvalid, UnicodeError, OSError) as error:
            raise _unreadable(self.name, self.encoding, error) from None

    def _table(self, place: int, block: memoryview, numbers: Collection[str]) -> pa.Table:
        skipped, ragged = 0 if place else self.dialect.skipped, []

        def on_ragged(row: Any) -> str:
            if row.text.strip(" \t\x1a" + self.dialect.separator) and not row.text.startswith("#"):
                ragged.append(row)
                return "error"
            return "skip"

        try:
            table = csv.read_csv(pa.py_buffer(block), **self._options(skipped, block, on_ragged, numbers))
        except pa.ArrowInvalid as error:
            if ragged:
                raise _BadRow(
                    ragged[0].number - skipped,
                    f"{ragged[0].text[:40]!r} has {counted(ragged[0].actual_columns, 'field')}, but the header has "
                    f"{ragged[0].expected_columns}; "
                    "correct the row, and put quotes around any cell that holds the separator",
                ) from None
            if numbers:
                return self._table(place, block, ())
            if "Empty CSV" not in str(error) and "Could not skip initial" not in str(error):
                raise
            return pa.table({name: pa.array([], pa.string()) for name in self.columns})
        parsed = pa.chunked_array([part for name in numbers for part in table[name].chunks], pa.float64())
        if not math.isfinite(pc.sum(parsed, min_count=0).as_py()):
            return self._table(place, block, ())  # the refusal must spell the cell as --na needs it
        if table.num_rows and b'"' in cast(bytes, block.obj) and (stray := stray_quote(table, block, self.dialect)):
            raise _BadRow(*stray)
        return self._cleaned(table)

    def _options(
        self, skipped: int, block: memoryview, on_ragged: Callable[[Any], str], numbers: Collection[str]
    ) -> dict[str, Any]:
        dialect, size = self.dialect, len(block)
        names = [name or f"\0{place}" for place, name in enumerate(dialect.names)]
        labels = pa.dictionary(pa.int32(), pa.string())
        kinds = {name: labels if place in dialect.repetitive else pa.string() for place, name in enumerate(names)}
        return {
            "read_options": csv.ReadOptions(use_threads=False, block_size=size, skip_rows=skipped, column_names=names),
            "parse_options": csv.ParseOptions(
                delimiter=dialect.separator,
                ignore_empty_lines=self.order != "steps" and len(names) > 1,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            # Every column shares the markers, and in text they must stay as typed.
            "convert_options": csv.ConvertOptions(
                check_utf8=not cast(bytes, block.obj).isascii(),
                column_types=kinds | dict.fromkeys(numbers, pa.float64()),
                null_values=self.markers if numbers else [""],
                strings_can_be_null=not numbers,
                include_columns=self.columns,
            ),
        }

    def _cleaned(self, table: pa.Table) -> pa.Table:
        dialect = self.dialect
        for place, name in enumerate(dialect.names):
            if name and (dialect.loose_quotes or place in dialect.respelled):
                text = table[name].cast(pa.string())
                if dialect.loose_quotes:
                    text = pc.replace_substring_regex(text, r'^\s+"(.*)"\s*$', r"\1")
                if place in dialect.respelled:
                    text = _respelled(text, dialect.decimal)
                table = table.set_column(table.column_names.index(name), name, text)
        return _without_blank_rows(table) if self.order == "keyed" else table


def _without_blank_rows(table: pa.Table) -> pa.Table:
    filled = pa.scalar(False)
    for column in table.columns:
        own = column.is_valid() if pa.types.is_floating(column.type) else pc.not_equal(column, "").fill_null(False)
        if pc.all(filled := pc.or_(filled, own)).as_py():
            return table
    return table.filter(filled)


def _respelled(text: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Numbers with a decimal point and no thousands marks. Any other cell stays as it is."""
    thousands = "." if decimal == "," else ","
    number = rf"^\s*[-+\x{{2212}}]?(\d*|\d{{1,3}}([{thousands}]\d{{3}})+)([{decimal}]\d+)?([eE][-+]?\d+)?\s*$"
    plain = text
    for old, new in ((thousands, ""), (decimal, "."), ("\u2212", "-")):
        plain = pc.replace_substring(plain, old, new)
    return pc.if_else(pc.match_substring_regex(text, number), plain, text)


def _stream(content: str | bytes, gzipped: bool) -> Any:
    source = content if isinstance(content, str) else pa.py_buffer(content)
    return pa.input_stream(source, compression="gzip" if gzipped else None)


def _unreadable(name: str, encoding: str, error: Exception) -> BnkitError:
    if isinstance(error, UnicodeError) or re.search("UTF-?8", str(error)):
        return BnkitError(
            f"{name} is not {encoding} text; name its encoding, as in --encoding cp1252 or --encoding utf-16"
        )
    return BnkitError(
        f"{name} cannot be read as a table ({str(error).splitlines()[0][:120]}); is it whole, with its quotes closed?"
    )


def open_delimited(name: str, content: str | bytes, gzipped: bool, reading: Reading, order: Order) -> Delimited:
    encoding = reading.encoding or "utf-8"
    try:
        "".encode(encoding)
        with _stream(content, gzipped) as stream:
            head = stream.read(_HEAD_BYTES)
            while head.count(b"\n") < 4 and len(head) < 1 << 26 and (more := stream.read(len(head) + 1)):
                head += more
            whole = not stream.read(1)
        text = codecs.getincrementaldecoder(encoding)().decode(head, whole).removeprefix("\ufeff")
    except LookupError:
        raise UsageError(f"--encoding {encoding!r} is unknown; try utf-8, cp1252, latin-1 or utf-16") from None
    except (UnicodeError, OSError) as error:
        raise _unreadable(name, encoding, error) from None
    return Delimited(name, content, gzipped, encoding, sniff(name, text, whole, reading), order, reading.markers)
