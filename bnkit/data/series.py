"""Series on their steps: rows that share one, columns that never change, and states that end a series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnkit.data.dataset import Dataset
from bnkit.data.partition import Partition, after_first, blank
from bnkit.data.source import Chunk
from bnkit.data.timeline import Timeline
from bnkit.runtime.errors import BnkitError, listing
from bnkit.runtime.notices import notice
from bnkit.variables import Array, Variable

ABSORBED_SERIES = 20


def on_steps(chunk: Chunk, rows: Partition, timeline: Timeline, variables: Sequence[Variable]) -> Partition:
    """Rows that share a step give their last observed label and their mean number."""
    steps = replace(blank(variables, timeline.all_steps), key=rows.key)
    kept = timeline.order[timeline.places[timeline.order] >= 0]
    places = timeline.places[kept]
    shared, aligned = not np.diff(places).all(), np.array_equal(timeline.places, np.arange(len(steps)))
    for place, variable in enumerate(variables):
        if not (shared or variable.role == "static" or variable.absorbing):
            for target, source in ((steps.codes, rows.codes), (steps.reals, rows.reals))[: 1 + variable.continuous]:
                if aligned:
                    target[place] = source[place]
                else:
                    target[place][places] = source[place].take(kept)
            continue
        seen = rows.codes[place, kept] >= 0
        source, target = kept[seen], places[seen]
        if variable.role == "static" or variable.absorbing:
            _check_role(chunk, variable, rows, place, source, timeline.series[source])
        last = np.diff(target, append=-1) != 0
        steps.codes[place, target[last]] = rows.codes[place, source[last]]
        if variable.continuous:
            totals = np.bincount(target, rows.reals[place, source], len(steps))
            steps.reals[place] = totals / np.maximum(np.bincount(target, minlength=len(steps)), 1)
    weights = np.ones(len(timeline.lengths))
    weights[timeline.series] = rows.weights
    if (differs := weights[timeline.series] != rows.weights).any():
        raise BnkitError(
            f"{chunk.where(int(differs.argmax()))}: the weight changes within a series; give each series one"
        )
    return replace(steps, weights=np.repeat(weights, timeline.lengths))


def _values(rows: Partition, place: int, variable: Variable) -> Array:
    return (rows.reals if variable.continuous else rows.codes)[place]


def _check_role(chunk: Chunk, variable: Variable, rows: Partition, place: int, source: Array, series: Array) -> None:
    values = _values(rows, place, variable)[source]
    changes = (np.diff(values) != 0) & (np.diff(series) == 0)
    problem = "changes within a series, but it is static"
    if variable.role != "static":
        changes &= np.isin(values[:-1], [variable.states.index(state) for state in variable.absorbing])
        problem = f"leaves the absorbing state {listing(variable.absorbing)}"
    if changes.any():
        raise BnkitError(
            f"{chunk.where(int(source[changes.argmax() + 1]))}: column {variable.name!r} {problem}; "
            "correct it, or learn the model again with this row"
        )


def carry_forward(rows: Partition, variables: Sequence[Variable], backward_too: bool = False) -> None:
    """A static value or an absorbing state, once known, is known at every later step."""
    for place, variable in enumerate(variables):
        static, codes = variable.role == "static", rows.codes[place]
        if not (static or variable.absorbing):
            continue
        known = codes >= 0 if static else np.isin(codes, [variable.states.index(s) for s in variable.absorbing])
        donor = np.maximum.accumulate(np.where(known | (rows.steps == 0), np.arange(len(rows)), 0))
        if static and backward_too:
            donor = donor[np.append(rows.starts[1:], len(rows)) - 1][rows.series]
        takers = np.flatnonzero(known[donor] & (codes < 0))
        for array in (rows.codes, rows.reals) if variable.continuous else (rows.codes,):
            array[place, takers] = array[place, donor[takers]]


def absorbed(rows: Partition, variables: Sequence[Variable]) -> Array:
    """The rows that come after an absorbing state."""
    flags = np.zeros(len(rows), dtype=bool)
    for place, variable in enumerate(variables):
        for state in variable.absorbing:
            flags |= rows.codes[place] == variable.states.index(state)
    return after_first(rows, flags)


def _changes(rows: Partition, variables: Sequence[Variable]) -> Array:
    """By variable: how many series observe it twice, and how often it changes within one."""
    facts, owner = np.zeros((len(variables), 2)), rows.series
    for place, variable in enumerate(variables):
        seen = np.flatnonzero(rows.codes[place] >= 0)
        same = np.diff(owner[seen]) == 0
        facts[place] = (
            (np.bincount(owner[seen]) > 1).sum(),
            (same & (np.diff(_values(rows, place, variable)[seen]) != 0)).sum(),
        )
    return facts


def _endings(rows: Partition, variables: Sequence[Variable]) -> Array:
    """By variable and state: how often it is left, how many series reach it, and how many record nothing after."""
    facts, owner = np.zeros((len(variables), max(v.size for v in variables), 3)), rows.series
    recorded = (rows.codes[[variable.role != "static" for variable in variables]] >= 0).sum(axis=0)
    for place, variable in enumerate(variables):
        seen = np.flatnonzero(rows.codes[place] >= 0)
        if variable.size < 2 or variable.role != "ordinary" or not len(seen):
            continue
        codes, same = rows.codes[place, seen], np.diff(owner[seen]) == 0
        facts[place, : variable.size, 0] = np.bincount(
            codes[:-1][same & (np.diff(codes) != 0)], minlength=variable.size
        )
        for state in np.flatnonzero(facts[place, : variable.size, 0] == 0):
            reached = rows.codes[place] == state
            goes_on = after_first(rows, reached) & (recorded > (rows.codes[place] >= 0))
            entered = len(np.unique(owner[reached]))
            facts[place, state, 1:] = entered, entered - len(np.unique(owner[goes_on]))
    return facts


def with_static_roles(data: Dataset, variables: Sequence[Variable], eligible: Sequence[str]) -> list[Variable]:
    varying = np.array([variable.size != 1 for variable in variables])
    if data.summary.series <= 1 or next(data.map(lambda part: _changes(part, variables)))[varying, 1].all():
        return list(variables)  # the first partition usually shows every column changing
    series, facts = data.total(lambda part: len(part.starts)), data.total(lambda part: _changes(part, variables))
    fixed = [
        variable.name
        for variable, (twice, changes) in zip(variables, facts, strict=True)
        if 2 * twice > series and not changes and variable.role == "ordinary" and variable.size != 1
        if variable.name in eligible
    ]
    if fixed:
        notice(f"treating {listing(fixed)} as static: never changing within a series")
    return [replace(variable, role="static") if variable.name in fixed else variable for variable in variables]


def with_absorbing_states(data: Dataset, variables: Sequence[Variable], eligible: Sequence[str]) -> list[Variable]:
    if data.summary.series < ABSORBED_SERIES or not any(variable.size for variable in variables):
        return list(variables)
    first = next(data.map(lambda part: _endings(part, variables)))
    if all(own[: variable.size, 0].all() for variable, own in zip(variables, first, strict=True)):
        return list(variables)
    result = []
    for variable, facts in zip(variables, data.total(lambda part: _endings(part, variables)), strict=True):
        left, entered, ended = facts[: variable.size].T
        final = np.flatnonzero((left == 0) & (ended >= ABSORBED_SERIES) & (ended >= 0.9 * entered))
        if len(final) and left.any() and not variable.absorbing and variable.name in eligible:
            variable = replace(variable, absorbing=tuple(variable.states[state] for state in final))
            notice(
                f"treating {listing(variable.absorbing)} of {variable.name!r} as absorbing: "
                f"it ends {ended[final].sum():,.0f} series and is never left"
            )
        result.append(variable)
    return result
