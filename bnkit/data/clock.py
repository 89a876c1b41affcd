"""Reads time columns as positions on one axis, finds their step, and writes positions back as times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from bnkit.data.cells import cells_of, is_text
from bnkit.data.reading import Clock, Reading
from bnkit.data.source import Chunk
from bnkit.runtime.errors import BnkitError, UsageError, listing
from bnkit.variables import Array

DAY = 86400.0
_MONDAY = 4 * DAY  # weeks on a grid start here
_UNITS: dict[str, tuple[Literal["second", "month"], float]] = {
    "ms|milliseconds?": ("second", 0.001),
    "s|secs?|seconds?": ("second", 1),
    "m|mins?|minutes?": ("second", 60),
    "h|hours?": ("second", 3600),
    "d|days?": ("second", DAY),
    "w|weeks?": ("second", 7 * DAY),
    "mo|months?": ("month", 1),
    "q|quarters?": ("month", 3),
    "y|years?": ("month", 12),
}
_CYCLES = {"quarter": (1, 4), "month": (1, 12), "hour": (0, 24), "minute": (0, 60), "second": (0, 60)}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True)
class Times:
    """Seconds since 1970 if `dated`, and otherwise plain numbers."""

    values: Array
    dated: bool
    date_format: str | None = None
    cycles: tuple[tuple[int, int], ...] = ()


def _stamps(seconds: Array) -> Array:
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _seconds(stamps: Array) -> Array:
    return stamps.astype("datetime64[us]").astype(np.int64) / 1e6


def _months(seconds: Array) -> Array:
    return _stamps(seconds).astype("datetime64[M]").astype(np.int64)


def _month_starts(months: Array) -> Array:
    return _seconds(months.astype(np.int64).astype("datetime64[M]"))


def _calendar_parts(names: Sequence[str]) -> list[str] | None:
    parts = [name.lower() for name in names]
    return parts if {"month", "day"} <= set(parts) <= set(_CALENDAR) else None


def read_times(chunk: Chunk, reading: Reading, date_format: str | None) -> Times:
    names = reading.time
    if not chunk.table.num_rows:
        return Times(np.zeros(0), bool(reading.clock and reading.clock.unit != "number"), date_format)
    columns = [cells_of(chunk, name, reading.markers) for name in names]
    for name, cells in zip(names, columns, strict=True):
        if found := cells.first_row(cells.blank):
            raise BnkitError(
                f"{chunk.where(found[0])}: the time in column {name!r} is blank; fill it in, or remove the row"
            )
    native = chunk.table[names[0]].type
    if len(names) == 1 and (pa.types.is_timestamp(native) or pa.types.is_date(native)):
        return Times(chunk.table[names[0]].cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy() / 1e6, True)
    if not any(cells.numeric[1].any() for cells in columns):
        numbers = [cells.by_row(cells.numeric[0]) for cells in columns]
        if not (finite := np.isfinite(numbers).all(axis=0)).all():
            raise BnkitError(f"{chunk.where(int(finite.argmin()))}: the time is not a finite number; correct it")
        if len(names) > 1:
            return _from_parts(chunk, reading, numbers)
        packed = _packed_dates(numbers[0][:1]) and _packed_dates(numbers[0])
        if not (date_format or (packed and not (reading.clock and reading.clock.unit == "number"))):
            return Times(numbers[0], False)
    import polars as pl

    from bnkit.data.dates import read_dates

    parts = [pl.Series(cells.grouped.typed).gather(np.asarray(cells.grouped.index)) for cells in columns]
    texts = pl.select(pl.concat_str(parts, separator=" ")).to_series()
    seconds, date_format = read_dates(texts, ",".join(names), date_format)
    if np.isnan(seconds).any():
        word = columns[0].first_row(columns[0].numeric[1]) if date_format is None else None
        row = word[0] if word else int(np.isnan(seconds).argmax())
        raise BnkitError(
            f"{chunk.where(row)}: {texts[row]!r} in column {listing(names)} is no number, or date like the others; "
            "correct it, or give --date-format, as in '%d/%m/%Y'"
        )
    return Times(seconds, True, date_format)


def _packed_dates(numbers: Array) -> bool:
    """Whether they all look like 20240131."""
    year, month, day = numbers // 10000, numbers // 100 % 100, numbers % 100
    return bool(
        (
            (year >= 1800) & (year <= 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (day % 1 == 0)
        ).all()
    )


def _from_parts(chunk: Chunk, reading: Reading, numbers: list[Array]) -> Times:
    if parts := _calendar_parts(reading.time):
        given = dict(zip(parts, numbers, strict=True))
        leap = ((given["month"] == 2) & (given["day"] == 29)).any()
        months = (given.get("year", 1972 if leap else 1970) - 1970) * 12 + given["month"] - 1
        seconds = _month_starts(months) + (given["day"] - 1) * DAY
        if (wrong := (_months(seconds) != months) | (given["month"] < 1) | (given["month"] > 12)).any():
            raise BnkitError(f"{chunk.where(int(wrong.argmax()))}: there is no such day in the calendar; correct it")
        return Times(seconds + given.get("hour", 0) * 3600 + given.get("minute", 0) * 60 + given.get("second", 0), True)
    cycles = reading.clock.cycles if reading.clock else ()
    if len(cycles) != len(numbers) - 1:
        cycles = tuple(_cycle(name, minor) for name, minor in zip(reading.time[1:], numbers[1:], strict=True))
    values = numbers[0]
    for name, minor, (first, length) in zip(reading.time[1:], numbers[1:], cycles, strict=True):
        if (wrong := (minor < first) | (minor >= first + length)).any():
            span = f"{first} to {first + length - 1}"
            raise BnkitError(f"{chunk.where(int(wrong.argmax()))}: {name!r} is outside the model's {span}; correct it")
        values = values * length + minor - first
    return Times(values, False, cycles=cycles)


def _cycle(name: str, minor: Array) -> tuple[int, int]:
    first, length = _CYCLES.get(name.lower(), (0, 0))
    if first <= minor.min() and minor.max() < first + length:
        return first, length
    return int(np.floor(minor.min())), int(np.floor(minor.max()) - np.floor(minor.min())) + 1


def grid_clock(every: str, times: Times) -> Clock:
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)?\s*([a-z]*)\s*", every.lower())
    count, word = (float(match[1] or 1), match[2]) if match else (0.0, "")
    clock = Clock("number", count, True, times.date_format, times.cycles)
    if 0 < count < 1e18 and not times.dated and not word:
        return clock
    for pattern, (unit, size) in _UNITS.items():
        if (
            0 < count < 1e9
            and times.dated
            and re.fullmatch(pattern, word)
            and (unit == "second" or count * size % 1 == 0)
        ):
            return replace(clock, unit=unit, step=count * size)
    example = "dates, so give a unit: 30s, 15min, 1h, 1d, 1w, 1mo, 1q or 1y" if times.dated else "numbers, so give one"
    raise UsageError(f"--every {every!r} does not fit; the times are {example}")


def commonest_clock(times: Times, order: Array, same_series: Array) -> tuple[Clock, float]:
    """The clock whose step is the commonest gap, and the share of the gaps that equal it."""
    ordered = times.values[order]
    gaps, unit = np.diff(ordered)[same_series], "second" if times.dated else "number"
    if times.dated and len(gaps) and gaps.min() >= 28 * DAY and (np.round(gaps) % (7 * DAY)).any():
        months = _months(ordered)
        into, month_end = ordered - _month_starts(months), _months(ordered + DAY) > months
        steady = (
            (np.abs(np.diff(into)) <= 3600)
            | (month_end[1:] & (np.diff(into) <= 0))
            | (month_end[:-1] & (np.diff(into) >= 0))
        )
        if steady[same_series].all():
            gaps, unit = np.diff(months)[same_series].astype(float), "month"
    gaps = gaps[gaps > 0]
    step, share = DAY if times.dated else 1.0, 1.0
    if len(gaps):
        noise = max(1e-9 * float(np.median(gaps)), 4 * float(np.spacing(np.abs(ordered).max())))
        values, counts = np.unique(np.round(gaps, -int(np.ceil(np.log10(noise)))), return_counts=True)
        step = float(values[counts.argmax()]) or float(gaps.min())
        near = np.abs(gaps - step) <= slack(step, times.dated)
        step, share = (
            step if times.dated or np.ptp(gaps[near]) <= 2 * noise else float(gaps[near].mean()),
            float(near.mean()),
        )
    return Clock(unit, step, False, times.date_format, times.cycles), share  # type: ignore[arg-type]


def slack(step: float, dated: bool) -> float:
    """How far a gap may miss a multiple of the step: decimals cut short, or a change to summer time."""
    if dated:
        return 3600.0 if step >= DAY - 3600 else step * 1e-3
    return step * (1e-9 if step % 1 == 0 else 0.02)


def positions(times: Times, clock: Clock) -> Array:
    """Times in the clock's unit. On a grid, a number goes to the nearest point and a date to its period's start."""
    if times.dated != (clock.unit != "number"):
        kinds = ("numbers", "dates")
        raise BnkitError(f"the model's times are {kinds[not times.dated]}, but the table's are {kinds[times.dated]}")
    values = _months(times.values).astype(float) if clock.unit == "month" else times.values
    if not clock.grid:
        return values
    origin = _MONDAY if clock.unit == "second" and clock.step % (7 * DAY) == 0 else 0.0
    return origin + np.floor((values - origin) / clock.step + (0.5 if clock.unit == "number" else 1e-9)) * clock.step


def into_month(times: Times, series: Array) -> Array:
    """By row, how far into a month its series falls, in seconds. A last day stands for any that its month lacks."""
    months = _months(times.values)
    into = times.values - _month_starts(months)
    days = np.where(_months(times.values + DAY) > months, 30.0, into // DAY)
    usual = np.full(series.max() + 1, 30.0)
    np.minimum.at(usual, series, days)
    return np.where(days == 30, usual[series], days) * DAY + into % DAY


def time_columns(
    points: Array, usual: Array, reading: Reading, date_format: str | None, kinds: Sequence[Any]
) -> list[pa.Array]:
    """Cells for rows added at these positions. Monthly steps take the day and hour of the `usual` times."""
    clock = reading.clock
    assert clock is not None
    if clock.unit == "month":
        into = np.zeros(len(points)) if clock.grid else usual - _month_starts(_months(usual))
        points = np.minimum(_month_starts(points) + into, _month_starts(points + 1) - DAY + into % DAY)
    if clock.unit == "number":
        numbers = [np.round(points, 9)]
        for first, length in reversed(clock.cycles):
            numbers[:1] = [numbers[0] // length, numbers[0] % length + first]
    elif parts := _calendar_parts(reading.time):
        months = _months(points)
        into = points - _month_starts(months)
        fields = (
            months // 12 + 1970,
            months % 12 + 1,
            into // DAY + 1,
            into % DAY // 3600,
            into % 3600 // 60,
            into % 60,
        )
        numbers = [fields[_CALENDAR.index(part)].astype(float) for part in parts]
    elif len(kinds) == 1 and pa.types.is_temporal(kinds[0]):
        return [pa.array(_stamps(points)).cast(kinds[0], safe=False)]
    else:
        from bnkit.data.dates import written_dates

        whole = date_format or "%Y-%m-%d %H:%M:%S"
        formats = [whole] if len(kinds) == 1 else whole.rsplit(" ", len(kinds) - 1)
        return [pa.array(written_dates(points, part), pa.string()) for part in formats]
    arrays = [pa.array(values.astype(np.int64) if not (values % 1).any() else values) for values in numbers]
    return [array.cast(pa.string()) if is_text(kind) else array for array, kind in zip(arrays, kinds, strict=True)]
