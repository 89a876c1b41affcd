"""A table as it was typed, in chunks that can be read again."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from bnkit.runtime import executor
from bnkit.runtime.errors import BnkitError, listing
from bnkit.runtime.random import derived
from bnkit.variables import Array

Result = TypeVar("Result")
ROW = "\0row"  # in a regrouped table, each row's place in the input
Origins = tuple[tuple[str, int], ...]  # each file's name, and the row (maybe negative) at which it starts


class Piece(NamedTuple):
    """A file, or a frame in memory."""

    name: str
    path: str | None
    read: Callable[..., Iterator[pa.Table]]
    origins: Origins = ()  # of a temporary piece's rows
    key: int | None = None  # of the chunk that it is a copy of
    measured: frozenset[str] | None = None  # in text: the columns that `read` can be asked to give as numbers


@dataclass(frozen=True, eq=False)
class Chunk:
    table: pa.Table
    origins: Origins
    key: int = 0
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.origins[0][0]

    def where(self, row: int) -> str:
        if ROW in self.table.column_names:
            row = self.table[ROW][row].as_py()
        name, start = next(origin for origin in reversed(self.origins) if origin[1] <= row)
        return f"{name}, row {row - start + 1}"


def _chunks(numbered: tuple[int, Piece]) -> Iterator[Chunk]:
    number, piece = numbered
    before = 0
    for count, table in enumerate(piece.read()):
        yield Chunk(table, piece.origins or ((piece.name, -before),), piece.key or derived(number, count))
        before += table.num_rows


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Parts of one table. A column whose type differs between them is taken as text."""
    names = tables[0].column_names
    if any(table.schema != tables[0].schema for table in tables):
        tables = [table.select(names) for table in tables]
        for place, name in enumerate(names):
            if len({table.schema.types[place] for table in tables}) > 1:
                tables = [table.set_column(place, name, table[name].cast(pa.string())) for table in tables]
    return pa.concat_tables(tables)


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    columns: tuple[str, ...]
    pieces: list[Piece]
    streamed: bool = False
    cells: float = 0  # an estimate
    folder: Any = None  # keeps temporary pieces alive

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"folder": None}

    @property
    def textual(self) -> bool:
        return any(piece.measured is not None for piece in self.pieces)

    @property
    def measured(self) -> set[str]:
        return {name for piece in self.pieces for name in piece.measured or ()}

    def with_numbers(self, names: set[str]) -> "Source":
        """The same table, in which these measured columns are parsed faster and lose their spelling."""
        pieces = [p._replace(read=partial(p.read, p.measured & names)) if p.measured else p for p in self.pieces]
        return replace(self, pieces=pieces)

    def require(self, names: Iterable[str], option: str) -> None:
        if absent := [name for name in names if name not in self.columns]:
            raise BnkitError(
                f"{self.name} has no column {listing(absent)} for {option}; it has {listing(self.columns)}"
            )

    @cached_property
    def whole(self) -> Chunk:
        parts = list(executor.threaded(lambda piece: list(piece.read()), self.pieces))
        starts = np.cumsum([0, *(sum(table.num_rows for table in tables) for tables in parts)]).tolist()
        origins = tuple((piece.name, start) for piece, start in zip(self.pieces, starts, strict=False))
        return Chunk(concatenated([table for tables in parts for table in tables]), origins)

    def chunks(self) -> Iterator[Chunk]:
        if not self.streamed:
            return iter([self.whole])
        return (chunk for numbered in enumerate(self.pieces) for chunk in _chunks(numbered))

    def scan(self, job: Callable[[Chunk], Result]) -> Iterator[Result]:
        """The job's result for each chunk, in order. On a cluster, each worker reads its own files."""
        if not (self.streamed and executor.cluster()):
            return executor.threaded(job, self.chunks())
        executor.cluster().require_visible([piece.path for piece in self.pieces if piece.path])
        batches = executor.distributed(
            lambda numbered: [job(chunk) for chunk in _chunks(numbered)], enumerate(self.pieces)
        )
        return (result for batch in batches for result in batch)


def read_bucket(path: str) -> Iterator[pa.Table]:
    tables = []
    with pa.memory_map(path) as file:
        while file.tell() < file.size():
            tables.append(pa.ipc.open_stream(file).read_all())
    yield concatenated(tables)


def spilled(name: str, tables: Iterable[tuple[pa.Table, Array]]) -> Source:
    """Sort rows into buckets on disk, by the number that comes with each. A bucket reads back as one chunk."""
    folder = tempfile.TemporaryDirectory(prefix="bnkit-")
    used: set[int] = set()
    columns: tuple[str, ...] = ()

    def split(item: tuple[pa.Table, Array]) -> list[tuple[int, pa.Table]]:
        order = np.argsort(item[1], kind="stable")
        ordered, sizes = item[0].take(order), np.bincount(item[1])
        return [(n, ordered.slice(end - sizes[n], sizes[n])) for n, end in enumerate(sizes.cumsum()) if sizes[n]]

    for parts in executor.threaded(split, tables):
        for number, table in parts:
            with open(f"{folder.name}/{number}.arrow", "ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            used.add(number)
            columns = tuple(column for column in table.column_names if column != ROW)
    paths = [f"{folder.name}/{number}.arrow" for number in sorted(used)]
    return Source(name, columns, [Piece(name, path, partial(read_bucket, path)) for path in paths], True, folder=folder)
