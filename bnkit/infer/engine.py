"""The inference engine: a network's parameters and incomplete rows in; likelihoods, posteriors and statistics out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnkit.data.partition import Partition, blank, joined
from bnkit.infer import tape as t
from bnkit.infer.gaussians import Moments
from bnkit.infer.mixture import Mixture, end_to_end
from bnkit.infer.planner import Budget
from bnkit.infer.recording import Message, record, sent_by, worth_keeping
from bnkit.infer.sweep import sweep
from bnkit.infer.windows import agree, windows_of
from bnkit.infer.work import DRAW, SUM, Job, Results, Work
from bnkit.model.local import Table
from bnkit.model.network import Network, from_parents
from bnkit.model.parameters import layout_of, packed
from bnkit.model.sections import Sections
from bnkit.runtime import limits
from bnkit.runtime.errors import LimitError, counted
from bnkit.runtime.executor import threaded
from bnkit.runtime.kernels import runner
from bnkit.runtime.notices import shortfall
from bnkit.runtime.random import stream
from bnkit.stats.layout import VARIANCE, Layout
from bnkit.variables import Array, discrete

KEPT_CELLS = 1 << 21
Marginal = Array | Mixture  # rows by states, or a mixture for each row


@dataclass(frozen=True)
class Inexact:
    """How many groups of blanks were approximated, in each way."""

    sampled: int = 0
    factored: int = 0
    collapsed: int = 0

    def __add__(self, other: "Inexact") -> "Inexact":
        return Inexact(self.sampled + other.sampled, self.factored + other.factored, self.collapsed + other.collapsed)

    def __bool__(self) -> bool:
        return bool(self.sampled or self.factored or self.collapsed)

    def report(self) -> None:
        ways = (
            (self.sampled, "group", "of blanks too large for exact inference, by importance sampling"),
            (self.factored, "belief", "with too many joint states to carry between steps, by their marginals"),
            (self.collapsed, "mixture", "of unobserved numbers, by one Gaussian for each discrete state"),
        )
        if self:
            parts = (f"{counted(number, noun)} {how}" for number, noun, how in ways if number)
            shortfall("approximated " + "; ".join(parts), LimitError)


class History(NamedTuple):
    """Rows that an earlier run has dealt with, and the messages that the last of each series sent."""

    rows: Array
    messages: Mapping[int, Sequence[Message]]


@dataclass(frozen=True)
class Outcome:
    loglik: Array  # of each row, given the earlier rows of its series
    inexact: Inexact
    statistics: Array
    scatter: Array
    filled: Partition
    marginals: dict[int, Marginal]
    messages: dict[int, list[Message]]


@dataclass(frozen=True, eq=False)
class Engine:
    layout: Layout
    values: Array
    centres: Array | None = None  # moments are taken about these
    seed: int = 0
    cells: int = limits.ROW_CELLS
    interface: int = limits.INTERFACE_CELLS

    @classmethod
    def of(cls, network: Network, seed: int = 0) -> "Engine":
        layout = layout_of(network)
        return cls(layout, packed(network, layout), seed=seed)

    @property
    def everything(self) -> range:
        return range(self.layout.order.shape[1])

    @cached_property
    def can_fail(self) -> bool:
        """Whether any row could have probability zero."""
        sections = Sections(self.layout)
        variances = (self.values[blocks.cells[:, 0, 0] + VARIANCE] for blocks in sections.blocks)
        return not (self.values[sections.cells].all() and all(variance.all() for variance in variances))

    def likelihood(self, part: Partition) -> Outcome:
        return self._shared(part, (), Job(SUM, 0, False, False, False))

    def is_exact(self, part: Partition, targets: Sequence[int]) -> bool:
        return not self._tape(_chained(part), targets, part.memo, None).totals[t.SAMPLED_GROUPS]

    def expect(self, part: Partition, targets: Sequence[int] | None = None) -> Outcome:
        """Expected statistics; with `targets`, only for them, the observed nodes and the ancestors of either."""
        wanted = self.everything if targets is None else targets
        return self._shared(part, wanted, Job(SUM, 0, True, True, True))

    def moments(self, part: Partition) -> Outcome:
        """Blank numbers filled with their means, and the sum of their covariances."""
        job = Job(SUM, 0, True, True, True)
        return self._run(part, _chained(part), self.everything, job, memo=part.memo, fills=True, scatters=True)

    def smooth(self, part: Partition, targets: Sequence[int]) -> Outcome:
        """Posteriors given every cell of each series."""
        return self._shared(part, targets, Job(SUM, 0, True, True, False), targets)

    def complete(self, part: Partition, mode: int, targets: Sequence[int] | None = None) -> Outcome:
        """Blanks filled with their joint mode or a joint draw. Blanks that no target needs may stay."""
        wanted = self.everything if targets is None else targets
        return self._shared(part, wanted, Job(mode, 0, True, True, False), fills=True)

    def peek(
        self, part: Partition, rows: Array, hidden: Array, targets: Sequence[int], history: History | None = None
    ) -> Outcome:
        """Posteriors in `rows`, given the earlier rows and those of their own variables that are not `hidden`."""
        side = part.take(rows).without(hidden[:, None])
        offset = len(part) if part.steps.any() or (history and len(history.rows)) else 0
        chain = _chained(part, history, endless=True)
        previous = np.concatenate([chain.previous[:offset], chain.previous[rows]])
        roles = np.concatenate([chain.roles[:offset], np.full(len(rows), t.ENDS, dtype=np.int8)])
        both = joined([part, side]) if offset else side
        tree = t.Rows(both.codes, both.reals, both.weights, both.steps, previous, roles)
        found = self._run(both, tree, targets, Job(SUM, 0, bool(targets), False, False), targets, history=history)
        own = slice(offset, len(both))
        marginals: dict[int, Marginal] = {
            target: marginal.within(own) if isinstance(marginal, Mixture) else marginal[own]
            for target, marginal in found.marginals.items()
        }
        return replace(found, loglik=found.loglik[own], marginals=marginals)

    def filter(self, part: Partition, history: History | None = None, export: Sequence[int] = ()) -> Outcome:
        """One-step likelihoods, and the messages that the rows in `export` send."""
        chain = _chained(part, history, endless=bool(len(export)))
        return self._run(part, chain, (), Job(SUM, 0, False, False, False), history=history, export=export)

    def _shared(
        self, part: Partition, wanted: Sequence[int], job: Job, targets: Sequence[int] = (), fills: bool = False
    ) -> Outcome:
        """With long series in windows, if that changes nothing. Draws in two windows would not join up."""

        def run(rows: Partition, memo: dict[str, Any], borders: Sequence[int] = ()) -> Outcome:
            return self._run(rows, _chained(rows), wanted, job, targets, memo=memo, fills=fills, export=borders)

        windows, found = windows_of(part) if job.mode != DRAW else [], list[Outcome]()
        outcomes = threaded(lambda window: run(window.rows, window.memo, window.borders), windows)
        for before, window, outcome in zip([None, *windows], windows, outcomes, strict=False):
            if before and not agree(found[-1].messages[before.borders[1]], outcome.messages[window.borders[0]]):
                break
            found.append(outcome)
        if not windows or len(found) < len(windows):
            return run(part, part.memo)
        return _stitched(part, found, [window.core for window in windows], fills)

    def _tape(
        self, rows: t.Rows, wanted: Sequence[int], memo: dict[str, Any] | None, history: History | None
    ) -> t.Tape:
        layout = self.layout
        budget = Budget(float(self.cells), float(self.interface), len(self.values))
        key = (layout.members.tobytes(), layout.first.tobytes(), layout.sizes.tobytes(), tuple(wanted), budget)
        if memo and (kept := memo.get("tape")) and kept[0] == key:
            return kept[1]
        mask = np.zeros(len(self.everything), dtype=bool)
        mask[list(wanted)] = True
        tape = record(layout, rows, mask, budget, history.messages if history else {})
        if memo is not None:
            memo["tape"] = (key, tape) if worth_keeping(tape) else None
        return tape

    def _run(
        self, part: Partition, rows: t.Rows, wanted: Sequence[int], job: Job, targets: Sequence[int] = (), *,
        memo: dict[str, Any] | None = None, fills: bool = False, scatters: bool = False,
        history: History | None = None, export: Sequence[int] = (),
    ) -> Outcome:  # fmt: skip
        tape = self._tape(rows, wanted, memo, history)
        totals, sizes = tape.totals, self.layout.sizes
        if job.smooths and not totals[t.BELIEF_CELLS]:  # with no message, each row reports on its only visit
            job, rows = job._replace(smooths=False), rows._replace(roles=np.full_like(rows.roles, t.ENDS))
        job = job._replace(parameters=len(self.values))
        work = self._work(tape, part.key, job.smooths)
        for row, messages in history.messages.items() if history else ():
            for message, at in zip(messages, tape.message_addresses[tape.first_message[row] :], strict=False):
                work.filtered[at : at + len(message.values)] = message.values
        results = self._results(part, totals, targets, fills, job.mode, scatters)
        moments = self._moments(totals) if len(part.reals) else None
        steps = (6 * len(part) * len(self.layout.members) + 4 * int(totals[t.TOTAL_EFFORT])) * (1 + job.smooths)
        sampling = True if totals[t.SAMPLED_GROUPS] else None
        runner(sweep, steps)(self.layout, rows, tape, work, moments, results, job, sampling)
        filled, beliefs = part, (work.filtered, work.smoothed)[: 1 + job.smooths]
        if fills:
            numbers = (sizes[: len(part.codes), None] <= 1) & (part.codes < 0)
            codes = np.where(numbers, np.int16(0), results.codes if len(results.codes) else part.codes)
            filled = replace(part, codes=codes, reals=results.reals)
        return Outcome(
            results.loglik,
            Inexact(*totals[t.SAMPLED_GROUPS : t.COLLAPSED_GROUPS + 1].tolist()),
            work.posterior[: len(self.values)].copy(),
            results.scatter,
            filled,
            _marginals(part, results, targets, sizes),
            {row: [message for own in beliefs for message in sent_by(tape, row, sizes, own)] for row in export},
        )

    def _work(self, tape: t.Tape, key: int, smooths: bool) -> Work:
        totals, sizes = tape.totals, self.layout.sizes
        cells = max(int(totals[t.WORK_CELLS]), len(self.values))
        values = np.empty(cells)
        values[: len(self.values)] = self.values
        state, incoming, outgoing = np.zeros((3, len(sizes)), dtype=np.int64)
        particles = t.PARTICLES if totals[t.SAMPLED_GROUPS] else 1
        filtered, smoothed = np.zeros((2, totals[t.BELIEF_CELLS]))
        bases, counter = np.zeros(5 * len(sizes) + 1, dtype=np.int64), np.zeros(t.MOST_AXES, dtype=np.int64)
        kept = totals[t.ALL_WORK_CELLS] - tape.first_group[-1] * (len(self.values) - 1)
        kept *= smooths and kept < KEPT_CELLS
        return Work(
            values, np.zeros(cells), np.zeros(cells), filtered, smoothed, np.empty(kept),
            state, incoming, outgoing, bases, counter, np.zeros(sizes.max() + 1), stream(self.seed, key),
            np.zeros((particles, totals[t.MOST_MEMBERS]), dtype=np.int64), np.zeros(particles),
        )  # fmt: skip

    def _moments(self, totals: Array) -> Moments:
        nodes, size = len(self.layout.sizes), int(totals[t.LARGEST_CLUSTER]) + 1
        centres = np.zeros(nodes) if self.centres is None else np.resize(self.centres, nodes)
        mean, link = np.zeros((2, size))
        covariance, gain, change = np.zeros((3, size, size))
        position = np.zeros(nodes, dtype=np.int64)
        return Moments(np.zeros(nodes), centres, position, mean, covariance, link, np.ones(nodes + 2), gain, change)

    def _results(
        self, part: Partition, totals: Array, targets: Sequence[int], fills: bool, mode: int, scatters: bool
    ) -> Results:
        widths = self.layout.sizes[list(targets)]
        columns = np.full(len(self.layout.sizes), -1)
        columns[list(targets)] = np.cumsum(widths) - widths
        numeric = bool((widths == 0).any())
        side = len(part.codes) * scatters
        return Results(
            np.zeros(len(part)),
            np.zeros((len(part), widths.sum())),
            columns,
            part.codes.copy() if fills and mode != SUM else part.codes[:0].copy(),
            part.reals.copy() if fills or numeric else part.reals[:0].copy(),
            np.zeros((side, side)),
            np.empty((totals[t.COMPONENTS] * numeric, 5)),
            np.zeros(1, dtype=np.int64),
        )


def preload() -> None:
    """Load the sweep for labels ahead of need. On a first run that compiles it, beside the step upstream."""
    variable = discrete("A", ("a", "b"))
    engine = Engine.of(from_parents([variable], {}).with_locals([Table(np.full(2, 0.5))]))
    row = blank([variable], np.zeros(1))
    engine.expect(row)  # plans the row, uncompiled
    runner(sweep, math.inf)
    engine.expect(row)


def _chained(part: Partition, history: History | None = None, endless: bool = False) -> t.Rows:
    """Each row linked to the one before. If `endless`, the last row of a series sends messages too."""
    previous = np.where(part.steps > 0, np.arange(len(part)) - 1, -1)
    roles = np.full(len(part), t.CONTINUES if endless else t.ENDS, dtype=np.int8)
    roles[:-1][part.steps[1:] > 0] = t.CONTINUES
    if history:
        roles[history.rows] = t.HISTORY
    return t.Rows(part.codes, part.reals, part.weights, part.steps, previous, roles)


def _stitched(part: Partition, found: Sequence[Outcome], cores: Sequence[slice], fills: bool) -> Outcome:
    """The outcome for all rows, from those of overlapping windows."""

    def whole(arrays: Iterable[Any], axis: int = 0) -> Any:
        pieces = list(zip(arrays, cores, strict=True))
        if isinstance(pieces[0][0], Mixture):
            return end_to_end([mixture.within(core) for mixture, core in pieces])
        return np.concatenate([array[:, core] if axis else array[core] for array, core in pieces], axis)

    if fills:
        codes, reals = whole((own.filled.codes for own in found), 1), whole((own.filled.reals for own in found), 1)
        part = replace(part, codes=codes, reals=reals)
    return replace(
        found[0],
        loglik=whole(own.loglik for own in found),
        inexact=sum((own.inexact for own in found), Inexact()),
        statistics=np.sum([own.statistics for own in found], axis=0),
        filled=part,
        marginals={target: whole(own.marginals[target] for own in found) for target in found[0].marginals},
    )


def _marginals(part: Partition, results: Results, targets: Sequence[int], sizes: Array) -> dict[int, Marginal]:
    """Each target's posterior, which is certain where it was observed."""
    components = results.components[: results.n_components[0]]
    components = components[np.argsort(components[:, 1], kind="stable")]
    bounds = np.searchsorted(components[:, 1], np.arange(len(part.codes) + 1))
    marginals: dict[int, Marginal] = {}
    for target in targets:
        codes = part.codes[target] if sizes[target] != 1 else np.zeros(len(part), dtype=np.int16)
        seen = np.flatnonzero(codes >= 0)
        if sizes[target]:
            table = results.marginals[:, results.columns[target] : results.columns[target] + sizes[target]]
            table[seen, codes[seen]] = 1.0
            marginals[target] = table
        else:
            rows, _, weights, means, variances = components[bounds[target] : bounds[target + 1]].T
            known = Mixture(len(part), seen, np.ones(len(seen)), part.reals[target, seen], np.zeros(len(seen)))
            marginals[target] = Mixture(len(part), rows.astype(np.int64), weights, means, variances) + known
    return marginals
