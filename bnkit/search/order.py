"""The default search: iterated local search over variable orders, with pruned candidates on wide tables."""

import math
from dataclasses import replace

import numpy as np

from bnkit.runtime.executor import threaded
from bnkit.runtime.kernels import runner
from bnkit.runtime.notices import progress
from bnkit.runtime.random import stream
from bnkit.scores.scorer import Scorer, padded
from bnkit.search.dags import dag_of
from bnkit.search.gains import toggle_gains
from bnkit.search.ges import equivalence_start
from bnkit.search.insertion import CANDIDATE, ORDER, PLACE, REQUIRED, UNSETTLED, Ordered, iterate
from bnkit.search.problem import Found, Graph, Problem, either_way, listed, marked, ordering
from bnkit.variables import Array

UNPRUNED_NODES = 24  # with no more than this, every node is a candidate parent
STRONGEST = 8  # candidates taken from each ranking
MOST_ROUNDS = 20  # a round has as many kicks as there are variables
IDLE_KICKS = 200
TINY = 6  # variables; so few need no second start
FAMILIES_PER_ROUND = 3_000_000
_SLICE = 500_000  # families between looks at the clock


def _gains(problem: Problem, scorers: list[Scorer], graph: Graph, children: Array) -> Array:
    """What each allowed node would add to each of these children's families."""
    absent = np.ones((len(children), problem.nodes), dtype=bool)
    for row, child in enumerate(children):
        absent[row, graph[child]] = False

    def share(part: int) -> Array:
        rows, own = slice(part, None, len(scorers)), replace(problem, scorer=scorers[part])
        return toggle_gains(own, children[rows].tolist(), [graph[child] for child in children[rows]], absent[rows])

    gains = np.empty(absent.shape)
    for part, found in enumerate(threaded(share, range(len(scorers)))):
        gains[part :: len(scorers)] = found
    return gains


def _strongest(gains: Array, most: int, floor: float) -> Array:
    ranked = np.argsort(-gains, axis=1, kind="stable")[:, :most]
    chosen = np.zeros(gains.shape, dtype=bool)
    np.put_along_axis(chosen, ranked, True, axis=1)
    return chosen & (gains > floor)


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem, children = problem, problem.children
        graph = problem.first_graph
        self.dag, self.saved, self.best = (dag_of(problem, graph) for _ in range(3))
        self.pruned = problem.nodes > UNPRUNED_NODES
        self.lists = np.zeros((6, problem.nodes), dtype=np.int64)
        self.random = stream(problem.settings.seed)
        self.candidates = problem.allowed
        preference = None
        if self.pruned:
            self.scorers = [problem.scorer, problem.scorer.fork()][: 1 + (problem.nodes > 100)]
            self.seen: Graph = [[] for _ in range(children)]
            self.gains = _gains(problem, self.scorers, self.seen, np.arange(children))
            self.alone = _strongest(self.gains, STRONGEST, 0.0)
            # A node depends on all that its parents do, so causes tend to have fewer dependents than their effects.
            preference = np.argsort((self.gains[:, :children] > 0).sum(axis=1), kind="stable").tolist()
            self.candidates = np.zeros_like(problem.allowed)
        order = ordering(graph, preference)
        self.lists[ORDER, :children], self.lists[PLACE] = order, -1
        self.lists[PLACE, order] = 2 * np.arange(children)
        self.lists[UNSETTLED] = 1
        families = children * min(problem.nodes, 2 ** (problem.nodes - 3))
        self.run = runner(iterate, families * (2 * problem.scorer.steps_per_family + 300 * children))

    @property
    def graph(self) -> Graph:
        return listed(self.dag.parents, self.dag.counts)

    def refresh(self) -> bool:
        """Choose candidates anew for the current graph. Returns whether any is new."""
        problem, graph, children = self.problem, self.graph, self.problem.children
        changed = np.array([child for child in range(children) if graph[child] != self.seen[child]], dtype=np.int64)
        self.gains[changed], self.seen = _gains(problem, self.scorers, graph, changed), graph
        earlier = self.lists[PLACE] < self.lists[PLACE, :children, None]
        chosen = self.alone | _strongest(np.where(earlier, self.gains, -np.inf), STRONGEST, 0.0)
        chosen |= _strongest(np.where(earlier, -np.inf, self.gains), STRONGEST, 0.0)
        for child, parents in enumerate(graph):  # reversing an arc draws on the parents at both its ends
            chosen[child, parents] = True
            for parent in parents:
                if parent < children:
                    chosen[child, graph[parent]] = chosen[parent, parents] = True
        chosen = either_way(chosen) & problem.allowed
        fresh = (chosen & ~self.candidates).any(axis=1)
        self.lists[UNSETTLED, :children] |= fresh
        self.candidates = chosen
        return bool(fresh.any())

    def advance(self, kicks: int) -> None:
        problem, scored = self.problem, self.problem.scorer.cache.scored
        status = np.where(problem.required, REQUIRED, self.candidates * CANDIDATE).astype(np.int8)
        lists = marked(self.candidates)
        state = Ordered(
            status, padded(lists, max(map(len, lists)) + 1)[0], self.lists, self.random, problem.max_parents
        )
        arguments = (*problem.scorer.arguments, self.dag, self.saved, self.best, state, kicks)
        if kicks:
            self.run(*arguments, int(scored[0]) + FAMILIES_PER_ROUND)
            return
        while not self.run(*arguments, int(scored[0]) + _SLICE + 20 * sum(map(len, lists))) and not problem.out_of_time:
            pass

    def settle(self) -> None:
        """Climb until new candidates bring nothing."""
        before = -np.inf
        while True:
            fresh = self.pruned and self.refresh()
            if before > -np.inf and (not fresh or self.problem.out_of_time):
                return
            self.advance(0)
            if self.dag.scores.sum() < before + 1.0:
                return
            before = self.dag.scores.sum()


def order_search(problem: Problem) -> Found:
    """Without a number of restarts, rounds go on until several in turn bring nothing."""
    rounds, patience = problem.settings.restarts, math.inf
    if rounds is None:
        patience = max(round(min(IDLE_KICKS / problem.children, problem.children / 3) * problem.effort), 1)
        rounds = round(MOST_ROUNDS * problem.effort * min(1.0, 100 / problem.children))
    with progress("searching orders") as advance:
        searches = [_Search(problem)]
        if problem.start is None and problem.children > TINY and (graph := equivalence_start(problem)) is not None:
            searches.append(_Search(replace(problem, start=graph)))
        for search in searches:
            search.settle()
        search, idle = max(searches, key=lambda search: np.float32(search.dag.scores.sum())), 0
        for _ in range(rounds):
            advance()
            if problem.out_of_time or idle >= patience:
                break
            before = search.dag.scores.sum()
            search.advance(problem.children)
            idle = 0 if search.dag.scores.sum() > before + 1.0 else idle + 1
            if search.pruned and not idle:
                search.settle()
    return Found(search.graph)
