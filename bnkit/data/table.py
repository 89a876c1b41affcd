"""A source bound to variables: encoded rows for learning, and blocks for jobs that answer row by row."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnkit.data.cells import in_one_piece, is_number, is_text, narrowed
from bnkit.data.clock import into_month, time_columns
from bnkit.data.dataset import Dataset, Resident, Streamed
from bnkit.data.encoding import encode
from bnkit.data.partition import Partition
from bnkit.data.reading import Reading
from bnkit.data.series import carry_forward, on_steps
from bnkit.data.source import ROW, Chunk, Source, spilled
from bnkit.data.spooling import Spool
from bnkit.data.timeline import Resume, Timeline, series_of, timeline_of
from bnkit.runtime.errors import BnkitError
from bnkit.runtime.executor import cluster, threaded
from bnkit.variables import Array, Variable

BUCKET_CELLS = 1 << 22
_MERGED_ROWS = 1 << 16


class Lines(NamedTuple):
    """The rows of an output, in order."""

    source: Array  # an input row: the line's own, or for an added step the one it follows
    place: Array  # the line's encoded row
    added: Array


@dataclass(frozen=True, eq=False)
class Block:
    chunk: Chunk
    reading: Reading
    typed: Partition  # a row for each input row
    rows: Partition  # a row for each step; the same, if the model is static
    timeline: Timeline | None

    def lines(self, extra: Array | None = None) -> Lines:
        """The input's rows, and the steps in the mask `extra` that have none, each after its predecessor."""
        if self.timeline is None:
            return Lines(np.arange(len(self.rows)), np.arange(len(self.rows)), np.zeros(len(self.rows), dtype=bool))
        places, series = self.timeline.places, self.timeline.series
        source = np.flatnonzero(places >= 0)
        owner = np.full(len(self.rows), -1)
        owner[places[source]] = source
        added = np.flatnonzero(extra & (owner < 0)) if extra is not None else np.zeros(0, dtype=np.int64)
        resumed = np.flatnonzero(self.timeline.saved[series] > 0)  # such a series starts with no row of its own
        owner[self.timeline.starts[series[resumed]]] = resumed
        latest = np.maximum.accumulate(np.where(owner >= 0, np.arange(len(owner)), 0))
        sources, steps = np.concatenate([source, owner[latest[added]]]), np.concatenate([places[source], added])
        order = np.lexsort((steps, sources)) if len(added) else np.arange(len(source))
        return Lines(sources[order], steps[order], order >= len(source))

    def keys(self, lines: Lines) -> dict[str, pa.Array]:
        """The id and time columns of these lines. A series with no time column gets its step."""
        names = [name for name in (*self.reading.id, *self.reading.time) if name in self.chunk.table.column_names]
        columns = {name: plain(self.chunk.table[name]).take(lines.source) for name in names}
        timeline, clock = self.timeline, self.reading.clock
        if timeline is None or not (self.reading.time and clock):
            return columns | ({"step": pa.array(self.rows.steps[lines.place])} if timeline else {})
        if lines.added.any():
            source, steps = lines.source[lines.added], self.rows.steps[lines.place[lines.added]]
            points = timeline.origins[timeline.series[source]] + steps * clock.step
            kinds = [columns[name].type for name in self.reading.time]
            usual = into_month(timeline.times, timeline.series)[source] if clock.unit == "month" else points
            fresh = time_columns(points, usual, self.reading, timeline.times.date_format, kinds)
            for name, values in zip(self.reading.time, fresh, strict=True):
                columns[name] = overwritten(columns[name], lines.added, values)
        return columns

    def answer(self, lines: Lines, columns: Sequence[tuple[str, pa.Array]]) -> pa.Table:
        """An output table. If the input was regrouped, it carries what is needed to restore the order."""
        if ROW in self.chunk.table.column_names:
            columns = [*columns, (ROW, plain(self.chunk.table[ROW]).take(lines.source))]
        names = [name for name, _ in columns]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise BnkitError(f"the output would have two columns named {twice!r}; rename that column of the data")
        return pa.table([values for _, values in columns], names=names)


def plain(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    whole = in_one_piece(column) if isinstance(column, pa.ChunkedArray) else column
    return whole.dictionary_decode() if pa.types.is_dictionary(whole.type) else whole


def overwritten(column: pa.Array, mask: Array, values: pa.Array) -> pa.Array:
    """The column with `values` in the masked rows. Its type widens only if they do not fit."""
    for kind in (column.type, pa.float64() if is_number(column.type) and not is_text(values.type) else pa.string()):
        try:
            both = pa.concat_arrays([column.cast(kind), values.cast(kind)])
            break
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return both.take(np.where(mask, len(column) - 1 + np.cumsum(mask), np.arange(len(column))))


def _short_or_plain(column: pa.Array) -> pa.Array:
    return narrowed(column) if pa.types.is_dictionary(column.type) and len(column.dictionary) <= 100 else plain(column)


def by_series(source: Source, reading: Reading) -> Source:
    """A streamed source regrouped on disk, so that each chunk holds whole series."""
    buckets = min(math.ceil(source.cells / BUCKET_CELLS), 1 << 16)
    starts: dict[str, int] = {}

    def placed() -> Iterator[tuple[Chunk, int]]:
        before = 0
        for chunk in source.chunks():
            starts.setdefault(chunk.name, before)
            yield chunk, before
            before += chunk.table.num_rows

    def with_homes(item: tuple[Chunk, int]) -> tuple[pa.Table, Array]:
        (chunk, before), (series, keys) = item, series_of(item[0], reading)
        homes = np.array([zlib.crc32("\0".join(key).encode()) % buckets for key in keys], dtype=np.uint16)
        # A bucket repeats each dictionary, so only short ones are kept.
        table = pa.table({name: _short_or_plain(in_one_piece(chunk.table[name])) for name in source.columns})
        return table.append_column(ROW, pa.array(before + np.arange(len(series)))), homes[series]

    grouped = spilled(source.name, threaded(with_homes, placed()))
    return replace(grouped, pieces=[piece._replace(origins=tuple(starts.items())) for piece in grouped.pieces])


@dataclass(frozen=True)
class Encoder:
    variables: tuple[Variable, ...]
    reading: Reading
    dynamic: bool
    weight_scale: float = 1.0

    def block(self, chunk: Chunk, horizon: int = 0, resume: Resume | None = None, look_ahead: bool = True) -> Block:
        typed = encode(chunk, self.variables, self.reading, self.weight_scale)
        if not self.dynamic:
            return Block(chunk, self.reading, typed, typed, None)
        timeline = timeline_of(chunk, self.reading, horizon, resume)
        rows = on_steps(chunk, typed, timeline, self.variables)
        carry_forward(rows, self.variables, look_ahead)
        return Block(chunk, self.reading, typed, rows, timeline)


@dataclass(frozen=True, eq=False)
class Table:
    source: Source
    encoder: Encoder

    @cached_property
    def every_row(self) -> Dataset:
        source, encoder = self.source, self.encoder
        if source.streamed and (source.textual or encoder.dynamic) and not cluster():
            return Streamed(Spool(source, lambda chunk: encoder.block(chunk).rows).scan)
        if source.streamed:
            return Streamed(lambda job: source.scan(lambda chunk: job(encoder.block(chunk).rows)))
        return Resident(encoder.block(source.whole).rows)

    @cached_property
    def data(self) -> Dataset:
        """The rows that say anything."""
        return self.every_row.changed(Partition.informative)

    def in_input_order(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Answers for each chunk, as the input's rows were ordered before any regrouping."""
        if not (self.source.streamed and self.encoder.dynamic):
            yield from tables
            return
        ranges = spilled(self.source.name, ((table, table[ROW].to_numpy() // _MERGED_ROWS) for table in tables))
        for chunk in ranges.chunks():
            yield chunk.table.take(np.argsort(chunk.table[ROW].to_numpy(), kind="stable")).drop_columns(ROW)
