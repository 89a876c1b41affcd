"""`sample`: rows or series drawn from a network, with cells blanked by a chosen mechanism."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bnkit.data.clock import DAY, time_columns
from bnkit.data.partition import Partition, ramps
from bnkit.data.series import absorbed
from bnkit.infer.engine import Engine, Inexact
from bnkit.infer.forward import forward_sample
from bnkit.infer.work import DRAW
from bnkit.model.network import Network
from bnkit.runtime import limits
from bnkit.runtime.errors import UsageError
from bnkit.runtime.executor import threaded
from bnkit.runtime.random import derived
from bnkit.tasks.assignments import share
from bnkit.tasks.evidence import findings, impossible, last_step, situation
from bnkit.tasks.options import SampleOptions
from bnkit.tasks.results import Rows
from bnkit.tasks.rowwise import labels
from bnkit.variables import Array

_BATCH_CELLS = 1 << 20
_YEAR_2000 = {"number": 0.0, "second": 10959 * DAY, "month": 360.0}  # its first Monday, or its January


def _blanked(rows: Partition, options: SampleOptions, random: "np.random.Generator") -> Array:
    """Under MAR, a cell's chance rises with the first column, which stays whole; under MNAR, with its own value."""
    count, chance = len(rows.codes), np.full(rows.codes.shape, options.blank)
    if options.mechanism != "mcar":
        values = rows.codes + rows.reals if len(rows.reals) else rows.codes
        for place in range(count):
            driver = values[0 if options.mechanism == "mar" else place]
            ordered = np.sort(driver)
            ranks = (np.searchsorted(ordered, driver) + np.searchsorted(ordered, driver, "right")) / len(rows) - 1
            rate = options.blank * count / (count - 1) if options.mechanism == "mar" else options.blank
            chance[place] = rate + ranks * min(rate, 1 - rate)
        chance[0] *= options.mechanism != "mar"
    return random.random(chance.shape) < chance


def _keys(model: Network, rows: Partition, first: int, count: int) -> dict[str, pa.Array]:
    reading, clock = model.reading, model.reading.clock
    ids = reading.id or (("id",) if count > 1 else ())
    keys = {name: pa.array(first + 1 + rows.series) for name in ids}
    if not (reading.time and clock):
        return keys | {"step": pa.array(rows.steps)}
    points = _YEAR_2000[clock.unit] + rows.steps * clock.step
    kinds = [pa.string() if clock.unit != "number" else pa.float64()] * len(reading.time)
    times = time_columns(points, np.full(len(rows), 10957 * DAY), reading, clock.date_format, kinds)
    return keys | dict(zip(reading.time, times, strict=True))


def sample(model: Network, options: SampleOptions) -> Rows:
    model.require_fitted("sample")
    if options.steps and not model.dynamic:
        raise UsageError("--steps needs a dynamic model; give the number of rows with -n")
    if options.blank:
        share(options.blank, "--blank")
    elif options.mechanism != "mcar":
        raise UsageError("--mechanism needs --blank")
    if options.mechanism == "mar" and options.blank > (most := 1 - 1 / len(model.variables)):
        raise UsageError(f"--mechanism mar keeps the first column whole, so --blank can be at most {most:.3g}")
    evidence, actions = findings(model, options.evidence, "--evidence"), findings(model, options.do, "--do")
    steps, count = (options.steps or 100, options.rows or 1) if model.dynamic else (1, options.rows or 1000)
    limits.check(steps, limits.STEPS, "a series would have {} steps", "draw several shorter ones")
    if last_step([at for at, _ in evidence + actions]) >= steps:
        raise UsageError("the evidence lies past the last step; raise --steps")
    case, width = situation(model, evidence, actions, steps), len(model.variables)
    engine, batch = Engine.of(case.network, options.seed), max(_BATCH_CELLS // (width * steps), 1)
    if evidence and engine.likelihood(case.rows).loglik.min() == -np.inf:
        raise impossible()

    def piece(first: int) -> tuple[pa.Table, Inexact]:
        copies = replace(case.rows.take_series(np.zeros(min(batch, count - first), dtype=np.int64)), key=first)
        found = engine.complete(copies, DRAW) if evidence else None
        rows = found.filled if found else forward_sample(engine.layout, engine.values, copies, options.seed)[0]
        if case.unrolled:
            codes, reals = (a[: width * steps].T.reshape(-1, width).T for a in (rows.codes, rows.reals))
            places = ramps(np.full(len(rows), steps))
            rows = Partition(codes, reals if reals.size else np.zeros((0, len(places))), np.ones(len(places)), places)
        rows = rows.select(range(width)) if len(rows.codes) > width else rows
        rows = rows.take(np.flatnonzero(~absorbed(rows, model.variables))) if model.dynamic else rows
        random = np.random.default_rng(derived(options.seed, first, 1))  # not the stream that drew the values
        blank = _blanked(rows, options, random) if options.blank else None
        columns = _keys(model, rows, first, count) if model.dynamic else {}
        columns = {f"_{name}" if name in model.by_name else name: values for name, values in columns.items()}
        for place, variable in enumerate(model.variables):
            mask = None if blank is None else blank[place]
            if variable.continuous:
                values = rows.reals[place]
                columns[variable.name] = pa.array(np.exp(values) if variable.log else values, mask=mask)
            else:
                columns[variable.name] = labels(variable.states, rows.codes[place], mask)
        return pa.table(columns), found.inexact if found else Inexact()

    def pieces() -> Iterator[pa.Table]:
        inexact = Inexact()
        for table, own in threaded(piece, range(0, count, batch)):
            inexact += own
            yield table
        inexact.report()

    return Rows(pieces())
