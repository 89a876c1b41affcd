"""Finds stray quotes in parsed text. pyarrow lets one run to the next, or to the end, and the rows between are lost."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from bnkit.data.cells import in_one_piece
from bnkit.formats.sniffing import Dialect

_TAIL_BYTES = 200


def _left_open(cell: str, tail: bytes) -> bool:
    """Whether the text ends inside this quoted cell."""
    typed = ('"' + cell.replace('"', '""')).encode()
    return tail.endswith(typed[-_TAIL_BYTES:]) and not tail.rstrip().endswith(b'"')


def stray_quote(table: pa.Table, block: memoryview, dialect: Dialect) -> tuple[int, str] | None:
    """The number of a row that has one, and what to tell the user. `table` was parsed from `block`."""
    last = table.columns[-1][-1].as_py()
    if isinstance(last, str) and _left_open(last, bytes(block[-_TAIL_BYTES:])):
        return table.num_rows, f"the quote before {last[:30]!r} is never closed; close it or remove it"
    separator, names = re.escape(dialect.separator), dialect.names
    field = rf"{separator}(?! )[^{separator}\r\n]*"
    for place, name in enumerate(names if len(names) > 1 else ()):
        if not name or pa.types.is_floating(table[name].type):
            continue
        column = in_one_piece(table[name])
        texts = column.dictionary if place in dialect.repetitive else column
        # The rest of one row, and the start of the next up to this column; prose has spaces after its commas.
        shape = rf"[^{separator}\r\n]*({field}){{{len(names) - 1 - place}}}[\r\n]+[^{separator}\r\n]*"
        shape += rf"({field}){{{place}}}"
        broken = texts.filter(pc.match_substring_regex(texts, "[\r\n]")).to_pylist()
        if broken and all(re.match(shape, text) for text in broken):
            return (
                column.to_pylist().index(broken[0]) + 1,
                f"the quote before {broken[0][:30]!r} closes only in a later row, and would swallow the rows "
                "between; remove the stray quotes, or use Parquet if the cell is meant so",
            )
    return None
