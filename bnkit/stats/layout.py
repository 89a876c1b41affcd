"""Where each family's numbers lie in one flat array.

Parameters, statistics and priors all use this layout. A table holds a cell for each state, with the child fastest.
A regression on g continuous parents holds a block of (g + 2)² cells for each configuration of its discrete parents.
As statistics, the block is the lower triangle of the moments of (1, parents, child), centred on fixed values. As
parameters, it begins with the fields below.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnkit.data.partition import Partition
from bnkit.variables import Array

LOG_NORMALISER, HALF_PRECISION, VARIANCE, INTERCEPT, SLOPES = range(5)
_CACHED_ROWS = 1 << 15


class Layout(NamedTuple):
    """Variable v at lag l is node l * N + v. Its family in slice s is family s * N + v."""

    sizes: Array  # by node: the number of states, or 0
    order: Array  # slices by N: variables in topological order
    reach: Array  # by variable: the longest lag at which it is a parent
    first: Array  # family f has members[first[f] : first[f + 1]]
    split: Array  # of which those before split[f] are discrete; the child is the last
    members: Array
    strides: Array  # by member: cells from one state to the next
    address: Array  # by family; tied families share one
    extent: Array  # by family: its number of cells

    @property
    def cells(self) -> int:
        return int((self.address + self.extent).max())

    def width(self, family: int) -> int:
        """g + 2 for a regression, and 1 for a table."""
        return int(self.first[family + 1] - self.split[family]) + 1

    def block(self, flat: Array, family: int) -> Array:
        """A family's part of a flat array: configurations by states, or configurations by a square."""
        part = flat[self.address[family] : self.address[family] + self.extent[family]]
        width = self.width(family)
        return part.reshape(-1, width, width) if width > 1 else part.reshape(-1, self.sizes[family])


def lay_out(sizes: Sequence[int], parents: Sequence[Sequence[int]], order: Array, tied: dict[int, int]) -> Layout:
    """`tied` maps a family to a later one whose cells it shares."""
    count = len(sizes)
    members: list[int] = []
    first, split, strides, extent = [0], [], [], []
    reach = [0] * count
    for family, own in enumerate(parents):
        nodes = [*own, family % count]
        labelled = [node for node in nodes if sizes[node % count]]
        numeric = [node for node in nodes if not sizes[node % count]]
        cells = (len(numeric) + 1) ** 2 * math.prod(sizes[node % count] for node in labelled)
        extent.append(cells)
        for node in labelled:
            cells //= sizes[node % count]
            strides.append(cells)
        split.append(len(members) + len(labelled))
        members += labelled + numeric
        strides += [0] * len(numeric)
        first.append(len(members))
        for node in own:
            reach[node % count] = max(reach[node % count], node // count)
    owned = np.array([0 if family in tied else cells for family, cells in enumerate(extent)])
    address = 1 + np.cumsum(owned) - owned  # cell 0 holds the constant 1
    address[list(tied)] = address[list(tied.values())]
    arrays = (list(sizes) * len(order), order, reach, first, split, members, strides, address, extent)
    return Layout(*(np.array(array, dtype=np.int64) for array in arrays))


def locate(layout: Layout, family: int, window: Partition) -> tuple[Array | slice, Array]:
    """The rows that observe a whole family, and the cell of the family's block at which each of them starts."""
    members = layout.members[layout.first[family] : layout.first[family + 1]]
    codes = window.codes[members]
    rows: Array | slice = slice(None) if codes.min(initial=0) >= 0 else np.flatnonzero(codes.min(axis=0) >= 0)
    cells = np.zeros(len(window), dtype=np.int32)
    for column, stride in zip(codes, layout.strides[layout.first[family] : layout.split[family]], strict=False):
        cells += column * np.int32(stride)
    return rows, cells[rows]


def _add_moments(block: Array, design: Array, weights: Array, cells: Array) -> None:
    weighted, width = design * weights, len(design)
    if len(block) == 1:
        block[0] += np.tril(weighted @ design.T)
        return
    configurations = (cells // width**2).astype(np.intp)
    for i in range(width):
        for j in range(i + 1):
            block[:, i, j] += np.bincount(configurations, weighted[i] * design[j] if j else weighted[i], len(block))


def available_statistics(layout: Layout, centres: Array, part: Partition) -> Array:
    """Counts and moments of each family, over the rows in which all its members are observed."""
    flat = np.zeros(layout.cells)
    slices, count = layout.order.shape
    for step in range(slices):
        window = part.windows(slices - 1, step, padded=step == slices - 1)
        for family in range(step * count, (step + 1) * count):
            rows, cells = locate(layout, family, window)
            weights, block, width = window.weights[rows], layout.block(flat, family), layout.width(family)
            if width == 1:
                block += np.bincount(cells, weights, block.size).reshape(block.shape)
                continue
            numeric = layout.members[layout.split[family] : layout.first[family + 1]]
            for first in range(0, len(weights), _CACHED_ROWS):
                some = slice(first, first + _CACHED_ROWS)
                design = np.empty((width, len(weights[some])))
                design[0], chosen = 1.0, some if isinstance(rows, slice) else rows[some]
                for line, node in zip(design[1:], numeric, strict=True):
                    np.subtract(window.reals[node, chosen], centres[node % count], out=line)
                _add_moments(block, design, weights[some], cells[some])
    return flat


def symmetric(lower: Array) -> Array:
    return np.tril(lower) + np.tril(lower, -1).swapaxes(-1, -2)
