"""One column of a chunk, seen as labels or as numbers. The work is done once for each distinct label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnkit.data.source import Chunk
from bnkit.runtime.errors import BnkitError
from bnkit.variables import Array

NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
CATEGORICAL = {b"categorical": b""}  # marks a field that was saved as one; other text is a dictionary only for speed
_LONG = 10_000  # rows, past which a library call's overhead does not matter
_NARROW = 127  # the largest index of one byte
_BOOLEANS = ("False", "True")


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def mask_of(flags: pa.Array) -> Array:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks == 1:
        return column.chunk(0)  # combining would copy even one
    kind = column.type
    if pa.types.is_dictionary(kind) and sum(len(part.dictionary) for part in column.chunks) > _NARROW:
        column = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))  # narrow indices might overflow
    return column.combine_chunks()


def narrowed(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """With indices of one byte, if they suffice."""
    if len(column.dictionary) >= _NARROW:
        return column
    return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int8(), safe=False), column.dictionary, safe=False)


def as_saved(chunk: Chunk, name: str, column: pa.Array) -> pa.Array:
    """A rewritten column becomes a categorical again if it was saved as one, with its levels in their order."""
    place = chunk.table.schema.get_field_index(name)
    if (
        place < 0
        or (field := chunk.table.field(place)).metadata != CATEGORICAL
        or not pa.types.is_dictionary(field.type)
    ):
        return column
    known = [part.dictionary.cast(column.type) for part in chunk.table[name].chunks]
    levels = pa.chunked_array([*known, column.drop_null()]).unique()
    codes = pc.index_in(column, levels)
    codes = codes.cast(field.type.index_type) if len(levels) <= 1 << field.type.index_type.bit_width - 1 else codes
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=field.type.ordered)


@dataclass(frozen=True, eq=False)
class Cells:
    typed: pa.Array  # text without its padding, or numbers; `index` points into it
    index: Array | None  # None where each row has its own entry
    blank: Array  # by entry

    def count(self, flags: Array) -> int:
        """How many rows have a flagged entry."""
        return int(np.count_nonzero(flags) if self.index is None else self.repeats[flags].sum())

    def by_row(self, entries: Array) -> Array:
        if self.index is None:
            return entries
        if entries.dtype == bool or len(self.index) < _LONG:
            return entries.take(self.index)
        return pc.take(entries, self.index, boundscheck=False).to_numpy()  # numpy would first widen the index

    def first_row(self, flags: Array) -> tuple[int, str] | None:
        """The first row whose entry is flagged, and its text."""
        if not flags.any() or not len(rows := np.flatnonzero(self.by_row(flags))):
            return None
        return int(rows[0]), str(self.typed[int(rows[0] if self.index is None else self.index[rows[0]])].as_py())

    @cached_property
    def numeric(self) -> tuple[Array, Array]:
        """By entry: its number or NaN, and whether it is a word."""
        values, words = self.typed, np.zeros(len(self.typed), dtype=bool)
        if is_text(values.type):
            if self.blank.sum() > values.null_count:
                values = pc.if_else(self.blank, None, values)
            try:
                values = values.cast(pa.float64())
            except pa.ArrowInvalid:
                words = mask_of(pc.invert(pc.match_substring_regex(values, NUMBER)))
                values = pc.if_else(words, None, values)
        elif values.type == pa.float32():
            values = values.cast(pa.string())  # so that 0.1 stays 0.1
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.where(self.blank, np.nan, numbers) if self.blank.any() else numbers, words

    @cached_property
    def grouped(self) -> "Cells":
        """The same cells with few entries, which are text."""
        if self.index is not None:
            return Cells(self.typed.cast(pa.string()), self.index, self.blank)
        distinct = self.typed.dictionary_encode(null_encoding="encode")
        index, blank = distinct.indices.to_numpy(), np.zeros(len(distinct.dictionary), dtype=bool)
        blank[index[self.blank]] = True
        return Cells(distinct.dictionary.cast(pa.string()), index, blank)

    @cached_property
    def repeats(self) -> Array:
        """By entry: how many rows have it."""
        if self.index is None:
            return np.broadcast_to(1, len(self.typed))
        if len(self.typed) <= 16:  # far quicker than counting in bins
            return np.array([np.count_nonzero(self.index == entry) for entry in range(len(self.typed))], dtype=np.int64)
        return np.bincount(self.index, minlength=len(self.typed))


def cells_of(chunk: Chunk, name: str, markers: tuple[str, ...]) -> Cells:
    if (name, markers) not in chunk.memo:
        try:
            chunk.memo[name, markers] = _cells(in_one_piece(chunk.table[name]), markers)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            kind = chunk.table[name].type
            raise BnkitError(
                f"{chunk.name}: column {name!r} holds {kind}, not labels or numbers; use --ignore"
            ) from None
    return chunk.memo[name, markers]


def _cells(column: pa.Array, markers: tuple[str, ...]) -> Cells:
    if pa.types.is_boolean(column.type):
        column = pa.DictionaryArray.from_arrays(column.cast(pa.int8()), pa.array(_BOOLEANS))
    if is_text(column.type) and len(column) > _LONG and len(column[:1000].unique()) < 500:
        column = column.dictionary_encode()
    index = None
    if pa.types.is_dictionary(column.type):
        entries, indices = column.dictionary, narrowed(column).indices
        if indices.null_count:
            indices = (indices if len(entries) < _NARROW else indices.cast(pa.int32())).fill_null(len(entries))
            entries = pa.concat_arrays([entries, pa.nulls(1, entries.type)])
        column, index = entries, indices.to_numpy()
    if is_number(column.type):
        blank = np.isnan(column.to_numpy(zero_copy_only=False))
        if any(marker[-1:].isdigit() for marker in markers):
            blank = blank | mask_of(pc.is_in(column.cast(pa.string()), pa.array(markers)))
        return Cells(column, index, blank)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return Cells(text, index, mask_of(pc.is_in(text, pa.array([*markers, None], pa.string()))))
