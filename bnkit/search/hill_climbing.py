"""Hill climbing over single arcs, and tabu search, which walks on from the top without retracing its steps."""

import math
from typing import NamedTuple

import numpy as np

from bnkit.runtime.kernels import inlined, kernel, runner
from bnkit.runtime.notices import progress
from bnkit.runtime.random import derived
from bnkit.scores.formulas import WISHART, Rule, regression_score
from bnkit.scores.scorer import Cache, family_score
from bnkit.search.dags import (
    Dag,
    ancestry_for,
    copy_family,
    dag_of,
    descends,
    extend_ancestry,
    has_parent,
    reversible,
    toggle,
    trace_ancestry,
)
from bnkit.search.ges import equivalence_start
from bnkit.search.problem import TOLERANCE, Found, Graph, Problem, listed, ordering
from bnkit.stats.counting import GAPPY, Counts
from bnkit.stats.regressions import RESIDUAL, SPREAD, WEIGHT, Sums, residuals_with_each
from bnkit.variables import Array

TENURE = 0.6  # for how many steps a changed arc stays as it is, for each variable
PATIENCE = 20  # steps without a new best before giving up, for each variable
STEP, IDLE, UNTRACED = range(3)


class Walk(NamedTuple):
    allowed: Array
    required: Array
    gains: Array  # of toggling each arc
    drops: Array  # the gains of removals again, laid out as the parents are, which is quicker to scan
    peaks: Array  # by child: its best gain
    bounds: Array  # by child: no less than its best gain that closes no cycle
    stale: Array  # children whose gains are out of date
    ancestry: Array
    ranking: Array  # the children, in the order that wins ties
    frozen: Array  # children by nodes: the step until which an arc is tabu
    residuals: Array  # room for `residuals_with_each`, if it suits the rows and the score
    state: Array
    most_parents: int
    tenure: int
    patience: int


@inlined
def best_move(dag: Dag, walk: Walk, floor: float, record: float) -> tuple[int, int, bool]:
    """The best legal move that gains more than `floor`: its child (or -1), its parent and whether it reverses.

    A tabu move is legal only if it gains more than `record`.
    """
    children, nodes, step = len(walk.stale), walk.allowed.shape[1], walk.state[STEP]
    best_child, best_node, reverses, lowest = -1, -1, False, floor
    for child in walk.ranking:
        if walk.bounds[child] <= floor:
            continue
        bound = lowest
        for node in range(nodes):
            gain = walk.gains[child, node]
            if gain > min(bound, floor) and not descends(walk.ancestry, node, child):
                bound = max(bound, gain)
                if gain > floor and (walk.frozen[child, node] <= step or gain > record):
                    best_child, best_node, floor = child, node, gain + TOLERANCE
        walk.bounds[child] = bound
    for child in range(children):
        for place in range(dag.counts[child]):
            node = dag.parents[child, place]
            if node >= children or walk.drops[child, place] + walk.peaks[node] <= floor:
                continue
            gain = walk.drops[child, place] + walk.gains[node, child]
            if gain > floor and (walk.frozen[child, node] <= step or gain > record):  # noqa: SIM102
                if reversible(dag, walk.ancestry, child, node):
                    best_child, best_node, reverses, floor = child, node, True, gain + TOLERANCE
    return best_child, best_node, reverses


@inlined
def refresh(cache: Cache, counts: Counts, sums: Sums | None, rule: Rule, dag: Dag, walk: Walk, child: int) -> None:
    """Score the child's family, and each change to it."""
    nodes, count, parents = walk.allowed.shape[1], dag.counts[child], dag.parents[child]
    room, best, cost = count < walk.most_parents, -math.inf, 0.0
    for node in range(nodes):
        walk.gains[child, node] = -math.inf
    if sums is not None:  # noqa: SIM102 (numba drops a branch only if its test is this alone)
        if len(walk.residuals) and room:
            residuals_with_each(sums.scatter, child, parents, count, walk.residuals)
            for place in range(count):
                cost += cache.arc_costs[child, parents[place]]
            sums.fits[0, WEIGHT] = sums.scatter[nodes, nodes]
            sums.fits[0, SPREAD] = sums.scatter[child, child] / sums.scatter[nodes, nodes]
            for node in range(nodes):
                if walk.allowed[child, node]:
                    sums.fits[0, RESIDUAL] = walk.residuals[0, node]
                    score = regression_score(sums.fits, 1, count + 1, rule)
                    walk.gains[child, node] = score - cost - cache.arc_costs[child, node]
            room = False
    for turn in range(-1, count + (nodes if room else 0)):  # the family itself, then removals, then additions
        drop, add = parents[turn] if 0 <= turn < count else -1, max(turn - count, -1)
        if add < 0 or (walk.allowed[child, add] and not has_parent(dag, child, add)):
            score = family_score(cache, counts, sums, rule, child, parents, count, drop, add)
            if turn < 0:
                dag.scores[child] = max(score, -1e300)
            else:
                walk.gains[child, max(drop, add)] = -math.inf if drop >= 0 and walk.required[child, drop] else score
    for node in range(nodes):
        walk.gains[child, node] -= dag.scores[child]
        best = max(best, walk.gains[child, node])
    walk.peaks[child] = walk.bounds[child] = best
    for place in range(count):
        walk.drops[child, place] = walk.gains[child, parents[place]]


@kernel
def climb(
    cache: Cache, counts: Counts, sums: Sums | None, rule: Rule, dag: Dag, best: Dag, walk: Walk, steps: int
) -> bool:
    """Take up to `steps` steps, keeping the best graph. Returns whether the search is over."""
    children = len(walk.stale)
    for taken in range(steps + 1):
        lead = 0.0
        for child in range(children):
            if walk.stale[child]:
                refresh(cache, counts, sums, rule, dag, walk, child)
            walk.stale[child] = False
            lead += dag.scores[child] - best.scores[child]
        if lead > TOLERANCE or not (walk.state[STEP] and walk.tenure):
            walk.state[IDLE], lead = 0, 0.0
            for child in range(children if walk.tenure else 0):  # otherwise the two are one
                copy_family(dag, best, child)
        if taken == steps:
            break
        if walk.state[UNTRACED]:
            trace_ancestry(dag, walk.ancestry)
        child, node, reverses = best_move(dag, walk, -1e299 if walk.tenure else TOLERANCE, TOLERANCE - lead)
        if child < 0 or walk.state[IDLE] > walk.patience:
            return True
        walk.state[STEP] += 1
        walk.state[IDLE] += 1
        walk.state[UNTRACED] = has_parent(dag, child, node)
        if node < children and not walk.state[UNTRACED]:
            extend_ancestry(walk.ancestry, child, node)
        for other in range(children if node < children and walk.state[UNTRACED] else 0):
            if other == node or descends(walk.ancestry, node, other):  # it may lose descendants, and gain moves
                walk.bounds[other] = walk.peaks[other]
        for side in range(1 + (node < children)):
            walk.frozen[child, node] = walk.state[STEP] + walk.tenure
            if reverses or not side:
                toggle(dag, child, node)
                walk.stale[child] = True
            child, node = node, child
    return False


def ascend(problem: Problem, start: Graph, walks_on: bool = False) -> tuple[float, Graph]:
    """The best graph on one walk from `start`, and its score."""
    children, nodes, scorer = problem.children, problem.nodes, problem.scorer
    dag = dag_of(problem, start)
    best = dag_of(problem, start) if walks_on else dag
    at_once = not scorer.sizes.any() and not scorer.counts.about[GAPPY].any() and scorer.rule.regressions != WISHART
    tenure, patience = (
        round(min(4 + TENURE * children, 1 + children * nodes / 12)),
        round(50 + PATIENCE * children * problem.effort),
    )
    walk = Walk(
        problem.allowed, problem.required, np.zeros((children, nodes)), np.zeros(dag.parents.shape), np.zeros(children),
        np.zeros(children), np.ones(children, dtype=bool), ancestry_for(children), np.arange(children),
        np.zeros((children, nodes), dtype=np.int32), np.zeros(((problem.max_parents + 2) * at_once, nodes)),
        np.array([0, 0, 1]), problem.max_parents, tenure * walks_on, patience * walks_on,
    )  # fmt: skip
    run = runner(climb, (3 * children * scorer.steps_per_family + 40 * walk.patience * children) * nodes)
    run(*scorer.arguments, dag, best, walk, 0)
    # A first arc scores the same either way. A child depends on all that its parent does, and on more.
    walk.ranking[:] = np.argsort(-(walk.gains > 0).sum(axis=1), kind="stable")
    with progress("climbing") as advance:
        while not run(*scorer.arguments, dag, best, walk, 64) and not problem.out_of_time:
            advance()
    return float(best.scores.sum()), listed(best.parents, best.counts)


def shaken(problem: Problem, graph: Graph, seed: int) -> Graph:
    """The graph with a few nodes moved to random places in its order, and their arcs turned or dropped to suit."""
    random = np.random.default_rng(seed)
    place = np.argsort(ordering(graph)).astype(float)
    bound = problem.required[:, : problem.children]
    free = np.flatnonzero((bound | bound.T).sum(axis=1) == 0)
    moved = random.permutation(free)[: 2 + problem.children // 20]
    place[moved] = random.uniform(-1, problem.children, len(moved))
    result = [[p for p in parents if p >= len(graph) or place[p] < place[child]] for child, parents in enumerate(graph)]
    for child, parents in enumerate(graph):
        for parent in sorted(set(parents) - set(result[child])):
            if problem.allowed[parent, child] and len(result[parent]) < min(problem.max_parents, 4):
                result[parent].append(child)
    return result


def _restarted(problem: Problem, walks_on: bool) -> Found:
    score, graph = ascend(problem, problem.first_graph, walks_on)
    if walks_on and problem.start is None and (start := equivalence_start(problem)) is not None:
        score, graph = max((score, graph), ascend(problem, start, walks_on), key=lambda found: np.float32(found[0]))
    for restart in range(problem.settings.restarts or 0):
        if problem.out_of_time:
            break
        rival, other = ascend(problem, shaken(problem, graph, derived(problem.settings.seed, restart)), walks_on)
        if rival > score + TOLERANCE:
            score, graph = rival, other
    return Found(graph)


def hill_climbing(problem: Problem) -> Found:
    return _restarted(problem, False)


def tabu(problem: Problem) -> Found:
    return _restarted(problem, True)
