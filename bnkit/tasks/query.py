"""One query: marginals, a joint distribution, or the most probable states."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from bnkit.data.partition import Partition
from bnkit.graph.dag import reachable
from bnkit.infer.engine import Engine, Inexact, Marginal
from bnkit.infer.filling import modes
from bnkit.infer.forward import forward_sample
from bnkit.infer.mixture import Mixture
from bnkit.infer.probes import Probes, exact_batches
from bnkit.infer.work import MAXIMISE
from bnkit.model.network import Network
from bnkit.runtime import limits
from bnkit.runtime.errors import ImpossibleEvidenceError, UsageError, listing
from bnkit.runtime.notices import notice
from bnkit.tasks.assignments import share
from bnkit.tasks.evidence import At, Situation, findings, impossible, last_step, reference, situation
from bnkit.tasks.options import QueryOptions
from bnkit.tasks.results import Report
from bnkit.variables import Array, Node

COLUMNS = ("variable", "state", "probability", "mean", "sd")
_SAMPLED_CELLS = 1 << 22
_FEW_SAMPLES = 100


def named_targets(network: Network, texts: Sequence[str]) -> list[At]:
    """Each text is a node, a glob, or several with commas between."""
    found = []
    for text in texts:
        for part in (
            [text] if text.rpartition("@")[0] in network.by_name or text in network.by_name else text.split(",")
        ):
            matches = [] if part in network.by_name else [n for n in network.names if fnmatchcase(n, part.strip())]
            found += [reference(network, name) for name in matches or [part.strip()]]
    return list(dict.fromkeys(found))


class Exact:
    def __init__(self, case: Situation, seed: int) -> None:
        self.case, self.seed = case, seed
        self.engine = replace(Engine.of(case.network, seed), cells=limits.QUERY_CELLS)

    def marginals(self, places: Sequence[int]) -> dict[int, Marginal]:
        rows, found, inexact = self.case.rows, dict[int, Marginal](), Inexact()
        thrifty = replace(self.engine, cells=limits.QUERY_CELLS // 4)
        for batch in exact_batches(places, lambda batch: thrifty.is_exact(rows, batch)):
            outcome = (thrifty if len(batch) > 1 else self.engine).smooth(rows, batch)
            if outcome.loglik.min() == -math.inf:
                raise impossible()
            found, inexact = found | outcome.marginals, inexact + outcome.inexact
        inexact.report()
        return found

    def joint(self, names: Sequence[str]) -> Array:
        probes = Probes(self.case.network, [[[Node(name) for name in names]]], seed=self.seed, cells=self.engine.cells)
        outcome, (table,) = probes.expect(self.case.rows)
        if outcome.loglik.min() == -math.inf:
            raise impossible()
        outcome.inexact.report()
        return table

    def mode(self, names: Sequence[str]) -> tuple[list[int], float]:
        network, rows = self.case.network, self.case.rows
        places, observed = [network.places[name] for name in names], rows.codes[:, 0] >= 0
        relevant = reachable(network.same_step_parents(), [*names, *itertools.compress(network.names, observed)])
        if any(network.by_name[name].size > 1 and not observed[network.places[name]] for name in relevant - {*names}):
            limits.check(
                math.prod(network.by_name[name].size for name in names), limits.TABLE_CELLS,
                "summing out the other nodes leaves --map {} joint states to compare",
                "name fewer targets or none, or use --method sample",
            )  # fmt: skip
            return _joint_mode(network, names, self.joint(names))
        best, evidence = self.engine.complete(rows, MAXIMISE, places), self.engine.likelihood(rows).loglik[0]
        if evidence == -math.inf:
            raise impossible()
        best.inexact.report()
        states = best.filled.codes[places, 0].tolist()
        return states, min(math.exp(self.engine.likelihood(_given(rows, places, states)).loglik[0] - evidence), 1.0)


def _given(rows: Partition, places: Sequence[int], states: Sequence[int]) -> Partition:
    codes = rows.codes.copy()
    codes[list(places), 0] = states
    return replace(rows, codes=codes)


def _joint_mode(network: Network, names: Sequence[str], table: Array) -> tuple[list[int], float]:
    best = int(modes(table[None])[0])
    return [int(i) for i in np.unravel_index(best, [network.by_name[name].size for name in names])], float(table[best])


class Weighted:
    """Likelihood weighting."""

    def __init__(self, case: Situation, seed: int, count: int, places: Sequence[int]) -> None:
        self.case, engine, steps = case, Engine.of(case.network), len(case.rows)
        limits.check(
            count * steps * len(places), 1 << 28, "sampling would keep {} cells", "use fewer --samples or targets"
        )
        self.order, kept, logs = {place: i for i, place in enumerate(places)}, [], []
        batch = max(_SAMPLED_CELLS // case.rows.codes.size, 1)
        for first in range(0, count, batch):
            copies = case.rows.take_series(np.zeros(min(batch, count - first), dtype=np.int64))
            drawn, log_weights = forward_sample(engine.layout, engine.values, replace(copies, key=first), seed)
            kept.append(drawn.select(places))
            logs.append(log_weights.reshape(-1, steps).sum(axis=1))
        self.codes, self.reals = (np.hstack(arrays) for arrays in zip(*((k.codes, k.reals) for k in kept), strict=True))
        weights = np.concatenate(logs)
        if weights.max() == -math.inf:
            raise ImpossibleEvidenceError(
                "no sample agrees with the evidence; it is impossible, or needs --method exact"
            )
        self.weights = np.exp(weights - weights.max())
        self.weights /= self.weights.sum()
        if (effective := 1 / (self.weights**2).sum()) < min(_FEW_SAMPLES, count / 2):
            notice(f"the evidence is so unlikely that the samples are worth only {effective:.0f}; raise --samples")

    def marginals(self, places: Sequence[int]) -> dict[int, Marginal]:
        steps, found = len(self.case.rows), dict[int, Marginal]()
        rows, weights = np.tile(np.arange(steps), len(self.weights)), np.repeat(self.weights, steps)
        for place in places:
            if size := self.case.network.variables[place].size:
                cells = rows * size + self.codes[self.order[place]]
                found[place] = np.bincount(cells, weights, steps * size).reshape(steps, size)
            else:
                found[place] = Mixture(steps, rows, weights, self.reals[self.order[place]], np.zeros(len(rows)))
        return found

    def joint(self, names: Sequence[str]) -> Array:
        network = self.case.network
        shape = [network.by_name[name].size for name in names]
        cells = np.ravel_multi_index(tuple(self.codes[self.order[network.places[name]]] for name in names), shape)
        return np.bincount(cells, self.weights, math.prod(shape))

    def mode(self, names: Sequence[str]) -> tuple[list[int], float]:
        codes = self.codes[[self.order[self.case.network.places[name]] for name in names]]
        seen, which = np.unique(codes, axis=1, return_inverse=True)
        totals = np.bincount(which.ravel(), self.weights)
        return seen[:, totals.argmax()].tolist(), float(totals.max())


def interval(mixture: Mixture, level: float, log: bool) -> list[Array]:
    ends = [mixture.quantile((1 + sign * level) / 2) for sign in (-1, 1)]
    return [np.exp(np.minimum(end, 700.0)) for end in ends] if log else ends


def _marginal_rows(
    model: Network, case: Situation, found: dict[int, Marginal], targets: Sequence[At], level: float | None
) -> list[list[Any]]:
    rows, summaries = [], {}
    for at in targets:
        (place, row), variable, label = case.cell(at), model.by_name[at.name], _label(model, at)
        marginal = found[place]
        if isinstance(marginal, Mixture):
            if place not in summaries:
                ends = [] if level is None else interval(marginal, level, variable.log)
                summaries[place] = np.array([*marginal.moments(variable.log), *ends])
            rows.append([label, None, None, *summaries[place][:, row].tolist()])
        else:
            rest = [None] * (2 if level is None else 4)
            rows += [
                [label, state, min(p, 1.0), *rest]
                for state, p in zip(variable.states, marginal[row].tolist(), strict=True)
            ]
    return rows


def _label(model: Network, at: At) -> str:
    return f"{at.name}@{at.step}" if model.dynamic else at.name


def query(model: Network, options: QueryOptions) -> Report:
    model.require_fitted("query")
    if options.joint and options.map:
        raise UsageError("give --joint or --map, not both")
    if options.checkpoint or options.brief or options.mode != "filter":
        raise UsageError("--mode, --brief and --checkpoint are for a table; add --data")
    if options.horizon and not model.dynamic:
        raise UsageError("--horizon needs a dynamic model")
    level = None if options.level is None else share(options.level, "--level")
    evidence, actions = findings(model, options.evidence, "--evidence"), findings(model, options.do, "--do")
    asked = named_targets(model, options.target)
    steps = last_step([*asked, *(at for at, _ in evidence + actions)]) + options.horizon + 1
    limits.check(steps * len(model.variables), limits.STEPS, "the query spans {} nodes", "use fewer steps")
    case = situation(model, evidence, actions, steps, options.joint or options.map)
    wanted = asked or [At(name, None) for name in model.names]
    targets = list(dict.fromkeys(At(n, s) for n, step in wanted for s in (range(steps) if step is None else [step])))
    targets = [at for at in targets if asked or case.rows.codes[case.cell(at)] < 0]
    places = list(dict.fromkeys(case.cell(at)[0] for at in targets))

    def solver(case: Situation) -> Exact | Weighted:
        if options.method == "exact":
            return Exact(case, options.seed)
        return Weighted(case, options.seed, options.samples, places)

    labels, numbers = ([at for at in targets if model.by_name[at.name].continuous == kind] for kind in (False, True))
    names = [case.node(at) for at in labels]
    if options.joint and (numbers or not labels):
        raise UsageError(
            f"--joint needs targets that are labels{', unlike ' * bool(numbers)}{listing(at.name for at in numbers)}"
        )
    if options.joint:
        limits.check(
            math.prod(model.by_name[at.name].size for at in labels),
            1 << 22,
            "the joint table has {} rows",
            "name fewer targets",
        )
        combinations = itertools.product(*(model.by_name[at.name].states for at in labels))
        rows = [[*states, p] for states, p in zip(combinations, solver(case).joint(names).tolist(), strict=True)]
        return Report([*(_label(model, at) for at in labels), "probability"], rows)
    columns, best = COLUMNS if level is None else (*COLUMNS, "lower", "upper"), {}
    if options.map and labels:
        states, probability = solver(case).mode(names)
        for at, state in zip(labels, states, strict=True):
            best[at] = [
                _label(model, at),
                model.by_name[at.name].states[state],
                probability,
                *[None] * (len(columns) - 3),
            ]
        case = replace(case, rows=_given(case.rows, [case.cell(at)[0] for at in labels], states))
    rest = [at for at in targets if at not in best]
    found = {} if best and not rest else solver(case).marginals(list(dict.fromkeys(case.cell(at)[0] for at in rest)))
    rows = _marginal_rows(model, case, found, rest, level)
    if best:
        best |= dict(zip(rest, rows, strict=True))
        rows = [best[at] for at in targets]
    return Report(columns, rows)
