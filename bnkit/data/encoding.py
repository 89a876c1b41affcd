"""Turns a chunk's columns into codes and reals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnkit.data.cells import Cells, cells_of
from bnkit.data.labels import UNKNOWN, state_codes
from bnkit.data.partition import MISSING, Partition, blank
from bnkit.data.reading import Reading
from bnkit.data.source import Chunk
from bnkit.runtime.errors import BnkitError, listing
from bnkit.runtime.executor import threaded
from bnkit.runtime.notices import notice
from bnkit.variables import Array, Variable

LARGEST = 1e100  # squares of larger numbers overflow


def _refuse(chunk: Chunk, name: str, cells: Cells, flags: Array, problem: str) -> None:
    if found := cells.first_row(flags):
        raise BnkitError(f"{chunk.where(found[0])}: column {name!r} holds {found[1]!r}, {problem}")


def _numbers(chunk: Chunk, name: str, cells: Cells, log: bool = False) -> Array:
    values, words = cells.numeric
    _refuse(chunk, name, cells, words, "which is no number; correct it, or mark it as missing with --na")
    too_large = (values > LARGEST) | (values < -LARGEST)
    _refuse(chunk, name, cells, too_large, "which is infinite or too large; correct it, or mark it with --na")
    if log:
        _refuse(
            chunk, name, cells, values <= 0, "but --log needs positive numbers; shift the column, or leave out --log"
        )
        values = np.log(np.where(values > 0, values, np.nan))
    return cells.by_row(values)


def _codes(chunk: Chunk, variable: Variable, cells: Cells, reading: Reading) -> Array:
    if variable.edges and not (cells.numeric[1].any() and set(variable.states) & set(cells.grouped.typed.to_pylist())):
        values = _numbers(chunk, variable.name, cells)
        return np.where(np.isnan(values), MISSING, np.searchsorted(variable.edges, values))
    cells = cells.grouped
    codes = np.array(state_codes(variable, cells.typed.to_pylist(), reading.case == "fold"), dtype=np.int16)
    codes[cells.blank & ((codes < 0) | (reading.na is not None))] = MISSING  # a model's state outranks a default marker
    if found := cells.first_row(codes == UNKNOWN):
        problem = f"which is not among its states {listing(variable.states)}"
        if reading.unseen != "missing":
            _refuse(chunk, variable.name, cells, codes == UNKNOWN, f"{problem}; correct it, or add --unseen missing")
        notice(f"column {variable.name!r} has labels that the model lacks, such as {found[1]!r}; they count as missing")
    return cells.by_row(np.maximum(codes, np.int16(MISSING)))


def _weights(chunk: Chunk, name: str, reading: Reading, whole: bool) -> Array:
    cells = cells_of(chunk, name, reading.markers)
    weights = _numbers(chunk, name, cells)
    if np.isnan(weights).any():
        raise BnkitError(
            f"{chunk.where(int(np.isnan(weights).argmax()))}: the weight in column {name!r} is blank; fill it in"
        )
    _refuse(chunk, name, cells, cells.numeric[0] < 0, "but a weight cannot be negative")
    if whole:
        _refuse(
            chunk, name, cells, cells.numeric[0] % 1 > 0, "but --count needs whole numbers; use --weight for others"
        )
    return weights


def row_weights(chunk: Chunk, reading: Reading) -> tuple[Array, Array]:
    """Each row's count and its survey weight."""
    counts, weights = (
        _weights(chunk, name, reading, whole) if name else np.ones(chunk.table.num_rows)
        for name, whole in ((reading.count, True), (reading.weight, False))
    )
    return counts, weights


def encode(chunk: Chunk, variables: Sequence[Variable], reading: Reading, weight_scale: float = 1.0) -> Partition:
    """A row for each of the chunk's. A variable with no column is blank throughout."""
    rows, columns = blank(variables, np.zeros(chunk.table.num_rows)), set(chunk.table.column_names)

    def fill(place: int) -> None:
        variable = variables[place]
        if variable.indicates in columns:
            cells = cells_of(chunk, str(variable.indicates), reading.markers)
            rows.codes[place] = cells.by_row(cells.blank)
        elif variable.name in columns and variable.role != "hidden":
            cells = cells_of(chunk, variable.name, reading.markers)
            if variable.continuous:
                values = _numbers(chunk, variable.name, cells, variable.log)
                rows.codes[place], rows.reals[place], gaps = 0, values, np.flatnonzero(np.isnan(values))
                rows.codes[place, gaps], rows.reals[place, gaps] = MISSING, 0.0
            else:
                rows.codes[place] = _codes(chunk, variable, cells, reading)

    for _ in (threaded if len(rows) > 20_000 else map)(fill, range(len(variables))):
        pass
    counts, weights = row_weights(chunk, reading)
    return replace(rows, weights=counts * (weights * weight_scale), key=chunk.key)
