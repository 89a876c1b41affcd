"""Arranges a chunk's rows as series of consecutive steps. An absent step becomes a row of blanks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from bnkit.data.cells import cells_of
from bnkit.data.clock import Times, commonest_clock, grid_clock, positions, read_times, slack
from bnkit.data.partition import ramps
from bnkit.data.reading import Clock, Reading
from bnkit.data.source import ROW, Chunk, Source, concatenated
from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, LimitError
from bnkit.variables import Array

SeriesKey = tuple[str, ...]
Resume = Mapping[SeriesKey, tuple[float, int]]  # a saved series' last position, and how many of its rows were saved
_ALWAYS_FILLED = 1_000_000  # blank steps; more are refused if they also dwarf the rows
_CLOCK_ROWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Timeline:
    keys: list[SeriesKey]
    lengths: Array  # by series: its steps, with saved and forecast ones
    origins: Array  # by series: the position of its step 0
    latest: Array  # by series: the position of its last row
    saved: Array  # by series: how many of its first steps come from a checkpoint
    series: Array  # this and the rest are by input row
    steps: Array  # -1 if the row is not after its series' saved step
    times: Times
    order: Array  # the input rows by series and then time

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def places(self) -> Array:
        """Each input row's row among all steps, or -1."""
        return np.where(self.steps >= 0, self.starts[self.series] + self.steps, -1)

    @property
    def shared(self) -> int:
        """How many rows fall on a step that another row has taken."""
        return len(self.places) - len(np.unique(self.places))

    @property
    def all_steps(self) -> Array:
        return ramps(self.lengths)


def _renumbered(values: Array) -> tuple[Array, Array]:
    """The values as 0, 1, 2 and so on, and the first row of each. Only one of each run of equal values is sorted."""
    runs = np.flatnonzero(np.diff(values, prepend=-1))
    _, first, numbers = np.unique(values[runs], return_index=True, return_inverse=True)
    return np.repeat(numbers, np.diff(runs, append=len(values))), runs[first]


def series_of(chunk: Chunk, reading: Reading) -> tuple[Array, list[SeriesKey]]:
    """Each row's series, numbered in the order of their ids so that the order of the rows does not matter."""
    series, columns = np.zeros(chunk.table.num_rows, dtype=np.int64), []
    first = np.zeros(1, dtype=np.int64)
    for name in reading.id:
        cells = cells_of(chunk, name, ("",)).grouped
        if found := cells.first_row(cells.blank):
            raise BnkitError(
                f"{chunk.where(found[0])}: the id in column {name!r} is blank; fill it in, or remove the row"
            )
        rank = pc.rank(cells.typed, tiebreaker="dense").to_numpy().astype(np.int64)
        series, first = _renumbered(series * (len(cells.typed) + 1) + cells.by_row(rank))
        columns.append(cells)
    ids = [cells.typed.take(np.asarray(cells.index)[first]).to_pylist() for cells in columns]
    return series, list(zip(*ids, strict=True)) if ids else [()] * bool(len(series))


def in_order(groups: Array, times: Array) -> Array:
    """The rows by group and then time. Most files have each series in order of time, which spares a slow sort."""
    order = np.argsort(groups, kind="stable")
    ordered = (np.diff(times[order]) >= 0) | (np.diff(groups[order]) > 0)
    return order if ordered.all() else np.lexsort((times, groups))


def _arranged(chunk: Chunk, reading: Reading, date_format: str | None) -> tuple[Array, list[SeriesKey], Times, Array]:
    """The rows' series, the series' keys, the rows' times, and the rows in order of series and time."""
    key = (reading.id, reading.time)
    if key not in chunk.memo:
        series, keys = series_of(chunk, reading)
        if reading.time:
            times = read_times(chunk, reading, date_format)
            order = in_order(series, times.values)
        else:
            order = np.argsort(series, kind="stable")
            times = Times(np.empty(len(series)), False)
            times.values[order] = ramps(np.bincount(series))
        chunk.memo[key] = series, keys, times, order
    return chunk.memo[key]


def _first_series(source: Source, reading: Reading) -> Chunk:
    """The ids and times of enough whole series to tell the step."""
    if not source.streamed:
        return source.whole
    tables = []
    for chunk in source.chunks():
        tables.append(chunk.table.select([*reading.id, *reading.time, ROW]))
        if sum(map(len, tables)) >= _CLOCK_ROWS:
            break
    return Chunk(concatenated(tables), chunk.origins)


def find_clock(source: Source, reading: Reading, every: str | None, date_format: str | None) -> Clock:
    chunk = _first_series(source, reading)
    series, _, times, order = _arranged(chunk, reading, date_format)
    if every is not None:
        return grid_clock(every, times)
    clock, share = commonest_clock(times, order, np.diff(series[order]) == 0)
    if share < 0.5:
        typical = float(np.median(np.diff(times.values[order])[np.diff(series[order]) == 0]))
        raise _irregular(f"{chunk.name}: no gap between times makes up half of the gaps", typical, times.dated)
    return clock


def _irregular(problem: str, typical: float, dated: bool) -> BnkitError:
    units = ((86400, "d"), (3600, "h"), (60, "min"), (0, "s")) if dated else ((0, ""),)
    size, unit = next((size, unit) for size, unit in units if typical >= size)
    example = f"{float(f'{typical / (size or 1):.3g}'):g}{unit}"
    return BnkitError(f"{problem}, so the times are irregular; put them on a grid, as in --every {example}")


def timeline_of(chunk: Chunk, reading: Reading, horizon: int = 0, resume: Resume | None = None) -> Timeline:
    clock = reading.clock if reading.time and reading.clock else Clock("number", 1.0)
    series, keys, times, order = _arranged(chunk, reading, clock.date_format)
    points, owner = positions(times, clock)[order], series[order]
    opens = np.diff(owner, prepend=-1) > 0
    if (twice := ~opens[1:] & (np.diff(times.values[order] if clock.grid else points) == 0)).any():
        a, b = sorted(order[twice.argmax() :][:2].tolist())
        remedy = "remove one" if reading.id else "remove one, or name the series with --id"
        raise BnkitError(
            f"{chunk.where(a)} and {chunk.where(b)} have the same {'id and ' * bool(reading.id)}time; {remedy}"
        )
    known = [(resume or {}).get(key, (np.nan, 0)) for key in keys]
    last, saved = np.array([point for point, _ in known]), np.array([count for _, count in known], dtype=np.int64)
    anchors = np.where(saved > 0, last, points[opens])
    # Steps are counted gap by gap, so that rounded times do not drift.
    gaps = points - np.where(opens, anchors[owner], np.roll(points, 1))
    jumps = np.round(gaps / clock.step)
    if (
        off := np.abs(gaps - jumps * clock.step)
        > slack(clock.step, clock.unit == "second") + 4 * np.spacing(np.abs(points))
    ).any():
        problem = (
            f"{chunk.where(int(order[off.argmax()]))}: its time is not a whole number of steps after the one before"
        )
        raise _irregular(problem, clock.step * (30 * 86400 if clock.unit == "month" else 1), times.dated)
    added = float(np.maximum(jumps - 1, 0).sum())
    if added > max(_ALWAYS_FILLED, 20 * len(order)):
        raise LimitError(
            f"{chunk.where(int(order[jumps.argmax()]))} comes {jumps.max():,.0f} steps after the one before, and gaps "
            f"would add {added:,.0f} blank steps; correct its time, or choose a longer step with --every"
        )
    totals = np.cumsum(jumps.astype(np.int64))
    ahead = totals - (totals - jumps.astype(np.int64))[opens][owner]
    offsets = np.maximum(saved - 1, 0)
    steps = np.empty(len(order), dtype=np.int64)
    steps[order] = np.where((saved[owner] > 0) & (ahead <= 0), -1, ahead + offsets[owner])
    lengths = np.maximum(np.maximum.reduceat(steps[order], np.flatnonzero(opens)) + 1, saved) + horizon
    limits.check(
        int(lengths.max(initial=0)), limits.STEPS, "a series has {} steps", "split it with --id, or use --every"
    )
    limits.check(horizon * len(keys), limits.STEPS, "the forecasts would have {} rows", "use a shorter --horizon")
    latest = np.maximum.reduceat(points, np.flatnonzero(opens))
    return Timeline(keys, lengths, anchors - offsets * clock.step, latest, saved, series, steps, times, order)
