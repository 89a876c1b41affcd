"""Encoded rows: what statistics and inference see of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnkit.runtime.random import derived, scrambled
from bnkit.variables import Array, Variable

MISSING = -1
PARTITION_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Partition:
    """One column for each row of the table. A series lies whole in one partition, a row for each of its steps."""

    codes: Array  # variables by rows: a state's index, 0 for an observed number, or MISSING
    reals: Array  # variables by rows, 0 where missing; empty if no variable is continuous
    weights: Array
    steps: Array  # each row's place in its series; a static row is a series of one step
    key: int = 0  # makes random draws differ between partitions
    memo: dict[str, Any] = field(default_factory=dict, init=False)  # what the engine keeps for the next pass

    def __len__(self) -> int:
        return len(self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"memo": {}}

    @property
    def starts(self) -> Array:
        return np.flatnonzero(self.steps == 0)

    @property
    def series(self) -> Array:
        """Each row's series, counted from 0."""
        return np.cumsum(self.steps == 0) - 1

    def take(self, rows: Array | slice, key: int = 0) -> "Partition":
        def part(array: Array) -> Array:
            return np.ascontiguousarray(array[..., rows]) if isinstance(rows, slice) else array.take(rows, axis=-1)

        return Partition(
            part(self.codes), part(self.reals), part(self.weights), part(self.steps), derived(self.key, key)
        )

    def take_series(self, chosen: Array) -> "Partition":
        """These series, in this order, with repeats."""
        starts = self.starts
        lengths = np.diff(starts, append=len(self))[chosen]
        return self.take(np.repeat(starts[chosen], lengths) + ramps(lengths))

    def select(self, variables: Sequence[int]) -> "Partition":
        return replace(
            self, codes=self.codes[variables, :], reals=self.reals[variables, :] if len(self.reals) else self.reals
        )

    def widened(self, count: int, code: int = MISSING, numeric: bool = False) -> "Partition":
        """With more variables, whose cells all have this code. `numeric` says that some of them are numbers."""
        codes = np.vstack([self.codes, np.full((count, len(self)), code, dtype=np.int16)])
        reals = np.zeros((len(codes) * (numeric or bool(len(self.reals))), len(self)))
        reals[: len(self.reals)] = self.reals
        return replace(self, codes=codes, reals=reals)

    def cut(self, length: int) -> "Partition":
        """Each series in pieces of this length, which count as series themselves."""
        return replace(self, steps=self.steps % np.int32(length))

    def without(self, cells: Array) -> "Partition":
        """A copy in which the cells of this mask are blank."""
        reals = np.where(cells, 0.0, self.reals) if len(self.reals) else self.reals
        return replace(self, codes=np.where(cells, np.int16(MISSING), self.codes), reals=reals)

    def split(self, coarse: bool = False) -> list["Partition"]:
        """Parts whose sizes depend on the data alone, so that sums are the same on any number of threads.

        Larger parts share more plans. They suit a chunk of a stream, whose fellows keep the other threads busy.
        """
        count = -(-self.codes.size // PARTITION_CELLS)
        shared = min(max(count, 2 * (self.codes.size > PARTITION_CELLS // 4)), 16 + count // 8)
        count = min(count // 16 if coarse else shared, max(len(self) // 2048, 2), len(self) // 128)
        if count <= 1:
            return [self]
        starts = self.starts
        cuts = np.searchsorted(starts, np.linspace(0, len(self), count + count % 2, endpoint=False))
        bounds = sorted({*starts[cuts[cuts < len(starts)]].tolist(), len(self)})
        return [self.take(slice(bounds[part], bounds[part + 1]), part) for part in range(len(bounds) - 1)]

    def informative(self) -> "Partition":
        """Without the series (or static rows) that are all blank or weigh nothing."""
        seen = (self.codes.max(axis=0, initial=MISSING) >= 0) & (self.weights > 0)
        if seen.all():
            return self
        return replace(self.take_series(np.flatnonzero(np.logical_or.reduceat(seen, self.starts))), key=self.key)

    def merged(self) -> "Partition":
        """Equal static rows as one heavier row, in an order that does not depend on the file's."""
        if self.steps.any():
            return self
        digest = np.zeros(len(self), dtype=np.uint64)
        for first in range(0, len(self.codes), 4):
            word = np.zeros((len(self), 4), dtype=np.int16)
            word[:, : len(self.codes) - first] = self.codes[first : first + 4].T
            digest = scrambled(digest ^ word.view(np.uint64)[:, 0])
        for column in self.reals:
            if column.any():
                digest = scrambled(digest ^ (column + 0.0).view(np.uint64))
        _, first_seen, group = np.unique(digest, return_index=True, return_inverse=True)
        return replace(self.take(first_seen), weights=np.bincount(group, self.weights, len(first_seen)))

    def windows(self, lags: int, step: int, padded: bool = False) -> "Partition":
        """Static rows over the variables at lags 0 to `step`, from the rows that slice `step` of a model covers.

        If `padded`, the other rows stay, with no weight, which is far quicker where they are few.
        """
        if not lags:
            return self
        covered = np.minimum(self.steps, lags) == step
        if padded and len(self) > step:
            shifts, weights = [slice(step - lag, len(self) - lag) for lag in range(step + 1)], self.weights * covered
            codes, reals = (np.vstack([own[:, rows] for rows in shifts]) for own in (self.codes, self.reals))
            return Partition(codes, reals, weights[step:], np.zeros(codes.shape[1], dtype=np.int32), self.key)
        rows = np.flatnonzero(covered)
        codes, reals = (np.vstack([a.take(rows - lag, 1) for lag in range(step + 1)]) for a in (self.codes, self.reals))
        return Partition(codes, reals, self.weights[rows], np.zeros(len(rows), dtype=np.int32), self.key)


def after_first(rows: Partition, flags: Array) -> Array:
    """The rows that come after a flagged row of their series."""
    before = np.cumsum(flags) - flags
    return before > before[rows.starts][rows.series]


def ramps(lengths: Array) -> Array:
    """0 to n - 1 for each length n, end to end."""
    return (np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)).astype(np.int32)


def blank(variables: Sequence[Variable], steps: Array) -> Partition:
    width = len(variables) * any(variable.continuous for variable in variables)
    codes = np.full((len(variables), len(steps)), MISSING, dtype=np.int16)
    return Partition(codes, np.zeros((width, len(steps))), np.ones(len(steps)), steps.astype(np.int32))


def joined(parts: Sequence[Partition]) -> Partition:
    if len(parts) == 1:
        return parts[0]
    arrays = zip(*((part.codes, part.reals, part.weights, part.steps) for part in parts), strict=True)
    codes, reals, weights, steps = (np.concatenate(same, axis=-1) for same in arrays)
    return Partition(codes, reals, weights, steps, parts[0].key)
