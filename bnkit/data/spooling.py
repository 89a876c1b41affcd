"""Temporary copies of a streamed table, in forms that are far quicker to read again than text."""

import pickle
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnkit.data.cells import cells_of, in_one_piece, is_text, narrowed
from bnkit.data.partition import Partition
from bnkit.data.profile import FEW
from bnkit.data.source import Chunk, Piece, Result, Source, read_bucket
from bnkit.runtime.executor import threaded


def _compact(chunk: Chunk, name: str, markers: tuple[str, ...], verbatim: bool) -> Any:
    """Labels with narrow indices, counts and other plain whole measurements as numbers, and the rest as it is."""
    column = in_one_piece(chunk.table[name])
    if pa.types.is_dictionary(column.type):
        return narrowed(column)
    if is_text(column.type) and not verbatim:
        cells = cells_of(chunk, name, markers)
        values, words = cells.numeric
        varied = len(np.unique(values[:1000])) > 10 * FEW and not words.any() and not np.isinf(values).any()
        if varied and not pc.any(pc.match_substring_regex(cells.typed, r"^0\d")).as_py():
            return pa.array(values)
    return column


@dataclass(frozen=True, eq=False)
class _ParsedOnce(Source):
    """Its first whole scan swaps the text for compact copies of the same chunks."""

    markers: tuple[str, ...] = ()
    verbatim: Collection[str] = ()

    def scan(self, job: Callable[[Chunk], Result]) -> Iterator[Result]:
        def saved(chunk: Chunk) -> tuple[Piece, Result]:
            path, names = f"{self.folder.name}/{chunk.key}.arrow", chunk.table.column_names
            table = pa.table({name: _compact(chunk, name, self.markers, name in self.verbatim) for name in names})
            with open(path, "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            copy = Piece(chunk.name, path, partial(read_bucket, path), chunk.origins, chunk.key)
            return copy, job(replace(chunk, table=table))

        if not self.textual:
            yield from super().scan(job)
            return
        copies = []
        for copy, result in super().scan(saved):
            copies.append(copy)
            yield result
        self.pieces[:] = copies


def parsed(source: Source, markers: tuple[str, ...], verbatim: Collection[str]) -> Source:
    """The same chunks, with their text parsed once. Numbers outside the `verbatim` columns lose their spelling."""
    folder = tempfile.TemporaryDirectory(prefix="bnkit-")
    return _ParsedOnce(source.name, source.columns, list(source.pieces), True, source.cells, folder, markers, verbatim)


class Spool:
    """Encodes a source's chunks on the first pass, and reads the encoded rows on later ones."""

    def __init__(self, source: Source, encode: Callable[[Chunk], Partition]) -> None:
        self.source, self.encode = source, encode
        self.folder, self.paths = tempfile.TemporaryDirectory(prefix="bnkit-"), list[str]()

    def scan(self, job: Callable[[Partition], Any]) -> Iterator[Any]:
        def first(chunk: Chunk) -> tuple[str, Any]:
            rows = self.encode(chunk)
            with tempfile.NamedTemporaryFile(dir=self.folder.name, delete=False) as file:
                pickle.dump(rows, file, protocol=5)
            return file.name, job(rows)

        def again(path: str) -> Any:
            with open(path, "rb") as file:
                return job(pickle.load(file))

        if self.paths:
            yield from threaded(again, self.paths)
            return
        paths = []
        for path, result in self.source.scan(first):
            paths.append(path)
            yield result
        self.paths = paths
