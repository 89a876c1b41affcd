"""`query --data`: each row's prediction of the targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bnkit.data.partition import Partition
from bnkit.data.series import absorbed
from bnkit.data.table import Block
from bnkit.infer.engine import Engine, History, Inexact, Marginal
from bnkit.infer.filling import modes, screened
from bnkit.infer.mixture import Mixture
from bnkit.infer.work import MAXIMISE
from bnkit.model.network import Network
from bnkit.runtime.errors import UsageError
from bnkit.tasks.assignments import share
from bnkit.tasks.binding import Bound
from bnkit.tasks.evidence import cut_off, findings, setting
from bnkit.tasks.options import QueryOptions
from bnkit.tasks.query import interval, named_targets
from bnkit.tasks.results import Rows
from bnkit.tasks.resuming import Checkpoint
from bnkit.tasks.rowwise import Answers, answered, labels
from bnkit.variables import Array

STATUSES = ("ok", "forecast", "absorbed", "impossible")


@dataclass(frozen=True)
class _Predictor:
    network: Network
    engine: Engine
    targets: Sequence[int]
    mode: str
    level: float | None  # with none, the predictions come alone
    horizon: int
    settings: dict[int, float]

    def _set(self, part: Partition) -> Partition:
        part = replace(part, codes=part.codes.copy(), reals=part.reals.copy()) if self.settings else part
        for place, value in self.settings.items():
            part.codes[place] = value if self.network.variables[place].size else 0
            part.reals[place : place + 1] = value * self.network.variables[place].continuous
        return part

    def solve(self, part: Partition, history: History | None) -> Answers:
        engine, part = self.engine, self._set(part)
        whole, impossible = self.mode in ("smooth", "viterbi"), np.zeros(len(part), dtype=bool)
        if self.network.dynamic or whole:
            part, impossible = screened(engine, part, history)
        rows = np.setdiff1d(np.arange(len(part)), history.rows) if history else np.arange(len(part))
        marginals, inexact, path = dict[int, Marginal](), Inexact(), None
        # A target's own cell is hidden for its own prediction alone.
        apart = [] if whole or self.mode == "predict" else [t for t in self.targets if (part.codes[t] >= 0).any()]
        groups = filter(None, [[t for t in self.targets if t not in apart], *([t] for t in apart)])
        for group in groups if self.level or self.mode != "viterbi" else ():
            hidden = np.isin(engine.everything, [t for t in group if t not in self.settings]) | (self.mode == "predict")
            found = engine.smooth(part, group) if whole else engine.peek(part, rows, hidden, group, history)
            impossible[rows] |= found.loglik == -np.inf
            marginals, inexact = marginals | found.marginals, inexact + found.inexact
        if self.mode == "viterbi":
            found = engine.complete(part, MAXIMISE, self.targets)
            path, inexact, impossible = found.filled, inexact or found.inexact, impossible | (found.loglik == -np.inf)
        arrays: dict[object, Array] = {}
        for target in self.targets:
            summary = [self._best(target, marginals, path), *self._doubts(target, marginals)]
            for number, values in enumerate(summary):
                arrays[target, number] = np.zeros(len(part), values.dtype)
                arrays[target, number][rows if history else slice(None)] = values
        return Answers(arrays, impossible, inexact)

    def _best(self, target: int, marginals: dict[int, Marginal], path: Partition | None) -> Array:
        variable = self.network.variables[target]
        if path is not None and variable.size:
            return path.codes[target]
        if path is not None:
            return np.exp(path.reals[target]) if variable.log else path.reals[target]
        marginal = marginals[target]
        return marginal.moments(variable.log)[0] if isinstance(marginal, Mixture) else modes(marginal)

    def _doubts(self, target: int, marginals: dict[int, Marginal]) -> Sequence[Array]:
        """The states' probabilities, or the sd and the interval."""
        if not self.level:
            return []
        marginal, log = marginals[target], self.network.variables[target].log
        if isinstance(marginal, Mixture):
            return [marginal.moments(log)[1], *interval(marginal, self.level, log)]
        return list(marginal.clip(0, 1).T)

    def columns(self, block: Block, found: Answers) -> pa.Table:
        future = np.zeros(len(block.rows), dtype=bool)
        if block.timeline is not None:
            future = block.rows.steps >= np.repeat(block.timeline.lengths, block.timeline.lengths) - self.horizon
        lines = block.lines(future)
        ended, impossible = absorbed(block.rows, self.network.variables)[lines.place], found.impossible[lines.place]
        columns = list(block.keys(lines).items())
        for target in self.targets:
            variable, name = self.network.variables[target], self.network.names[target]
            blank = impossible | (ended & (not variable.absorbing and variable.role != "static"))
            doubts = [f"={state}" for state in variable.states] or [".sd", ".lower", ".upper"]
            for number, suffix in enumerate(["", *doubts] if self.level else [""]):
                values, mask = found.arrays[target, number][lines.place], blank if blank.any() else None
                labelled = variable.size and not number
                cells = labels(variable.states, values, mask) if labelled else pa.array(values, mask=mask)
                columns.append((name + suffix, cells))
        status = np.select([impossible, ended, lines.added], [3, 2, 1])
        # A column named `status` in the data is common, so the flag gives way.
        flag = "status" if "status" not in dict(columns) else "row_status"
        return block.answer(lines, [*columns, (flag, labels(STATUSES, status))])


def target_names(model: Network, options: QueryOptions) -> list[str]:
    model.require_fitted("query")
    targets = named_targets(model, options.target)
    if options.evidence or options.joint or options.map or options.method != "exact":
        raise UsageError("--data takes its evidence from the rows, and cannot go with -e, --joint, --map or --method")
    if model.dynamic and (options.do or any(at.step is not None for at in targets)):
        raise UsageError("with --data, a dynamic model takes no --do, and its targets take no step")
    if not model.dynamic and (options.horizon or options.mode == "predict"):
        raise UsageError("--horizon and --mode predict need a dynamic model")
    if options.checkpoint and options.mode in ("smooth", "viterbi"):
        raise UsageError(f"--mode {options.mode} needs each whole series, so it cannot use --checkpoint")
    return [at.name for at in targets]


def predict(bound: Bound, targets: Sequence[str], options: QueryOptions, checkpoint: Checkpoint | None) -> Rows:
    network, table = bound.network, bound.table
    actions = findings(network, options.do, "--do")
    settings = {network.places[at.name]: setting(at, value) for at, value in actions}
    network = cut_off(network, [at.name for at, _ in actions]) if actions else network
    unseen = [
        v for v in table.encoder.variables if v.role == "hidden" or (v.indicates or v.name) not in table.source.columns
    ]
    varying = [v for v in network.variables if v.role in ("ordinary", "hidden")]
    names = targets or [v.name for v in (varying if options.horizon else unseen) or network.variables]
    engine, level = Engine.of(network, options.seed), share(0.95 if options.level is None else options.level, "--level")
    if checkpoint:
        checkpoint.open_batch(network, engine, table)
    places = [network.places[name] for name in names]
    predictor = _Predictor(
        network, engine, places, options.mode, None if options.brief else level, options.horizon, settings
    )
    pieces = answered(
        table, predictor.solve, predictor.columns,
        horizon=options.horizon, look_ahead=options.mode in ("smooth", "viterbi"),
        resume=(checkpoint, engine) if checkpoint else None,
    )  # fmt: skip
    return Rows(pieces)
