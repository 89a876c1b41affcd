"""Greedy equivalence search (Chickering, 2002).

The search holds a class and one of its DAGs. An operator picks the parents that a child has in some DAG of the class,
moves to that DAG, and adds or removes one arc into the child. Arcs that cannot be turned are background knowledge.
"""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from bnkit.graph.cpdag import Pdag, cpdag
from bnkit.graph.dag import reachable
from bnkit.runtime.notices import progress
from bnkit.search.gains import toggle_gains
from bnkit.search.problem import TOLERANCE, Family, Found, Graph, Problem

MOST_FAMILIES = 512  # of one child; a clique of undirected edges has exponentially many
MOST_ROUNDS = 20
START_VARIABLES = (300, 80)  # of labels alone, and with numbers

Operator = tuple[float, int, int, Family]  # the loss, the child, the node toggled, and the child's parents before


class _Class:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.dag = problem.parents_by_node(problem.first_graph)
        self.fixed = {
            (parent, child)
            for child, own in self.dag.items()
            for parent in own
            if problem.fixes_direction(parent, child)
        }
        self.pattern = cpdag(self.dag, self.fixed)

    def families(self, child: int) -> list[Family]:
        """The compelled parents with each clique of the undirected neighbours."""
        pattern = self.pattern
        loose, cliques = sorted(pattern.neighbours[child]), list[Family]([()])
        for clique in islice(cliques, MOST_FAMILIES):
            later = loose[loose.index(clique[-1]) + 1 :] if clique else loose
            cliques += [(*clique, node) for node in later if all(pattern.adjacent(node, other) for other in clique)]
        found = {tuple(sorted(pattern.parents[child].union(clique))) for clique in cliques[:MOST_FAMILIES]}
        return sorted(found | {tuple(sorted(self.dag[child]))})

    def _insertable(self, child: int, node: int, family: Family) -> bool:
        """Whether the family blocks every path from the child to the node that follows arcs forwards or edges."""
        pattern, seen, frontier = self.pattern, {child, *family}, [child]
        if pattern.adjacent(node, child):
            return False
        if any(pattern.adjacent(node, other) for other in pattern.neighbours[child] - seen):
            return False
        while frontier and node not in seen:
            at = frontier.pop()
            fresh = (pattern.children[at] | pattern.neighbours[at]) - seen
            seen |= fresh
            frontier += fresh
        return node not in seen

    def _member(self, child: int, family: Family) -> dict[int, set[int]] | None:
        """A DAG of the class in which the child has this family. Only edges connected to the child are turned."""
        pattern = self.pattern
        if self.dag[child] == set(family):
            return dict(self.dag)
        component = reachable(pattern.neighbours, [child])
        local = Pdag(sorted(component.union(*(pattern.parents[node] for node in component))))
        for node in component:
            for other in pattern.parents[node]:
                local.orient(other, node)
            for other in pattern.neighbours[node]:
                local.link(other, node)
        for other in pattern.neighbours[child]:
            local.orient(*((other, child) if other in family else (child, other)))
        turned = {node: set(own) for node, own in local.extension().items() if node in component}
        for node, own in turned.items():  # background knowledge can leave no such DAG
            fresh = own - pattern.parents[node]
            collides = any(a != b and not pattern.adjacent(a, b) for a in fresh for b in own)
            if collides or not pattern.parents[node] <= own:
                return None
        return self.dag | turned if turned[child] == set(family) else None

    def apply(self, child: int, node: int, family: Family) -> set[int] | None:
        """Returns the children whose families may have changed, or None if the operator is not valid."""
        if node not in family and not self._insertable(child, node, family):
            return None
        dag = self._member(child, family)
        if dag is None:
            return None
        dag[child] = dag[child] ^ {node}
        for changed, own in dag.items():
            if own is not self.dag[changed] and own != self.dag[changed]:  # noqa: SIM102
                if len(own) > self.problem.max_parents or changed in reachable(dag, own):
                    return None
        if self.problem.fixes_direction(node, child):
            self.fixed ^= {(node, child)}
        old, new = self.pattern, cpdag(dag, self.fixed)
        self.dag, self.pattern = dag, new
        moved = {at for at in dag if old.parents[at] != new.parents[at] or old.neighbours[at] != new.neighbours[at]}
        return moved | {child} | (new.neighbours[child] & new.neighbours[node])

    def key(self) -> tuple[object, ...]:
        return tuple(self.pattern.edges()), tuple(map(frozenset, self.pattern.parents.values()))


def _operators(state: _Class, child: int, forward: bool) -> list[Operator]:
    """Those that gain, the best last."""
    problem, families = state.problem, state.families(child)
    inside = np.zeros((len(families), problem.nodes), dtype=bool)
    for row, family in enumerate(families):
        inside[row, list(family)] = True
    gains = toggle_gains(problem, [child] * len(families), families, inside != forward)
    rows, nodes = np.nonzero(gains > TOLERANCE)
    found = zip((-gains[rows, nodes]).tolist(), nodes.tolist(), rows.tolist(), strict=True)
    return sorted(((loss, child, node, families[row]) for loss, node, row in found), reverse=True)


def _phase(state: _Class, forward: bool) -> None:
    """Apply the best valid operator until none gains. One found invalid waits until its child's families change."""
    waiting: dict[int, list[Operator]] = {}
    heap: list[Operator] = []  # each child's best, and some that are out of date

    def refresh(children: Iterable[int]) -> None:
        for child in children:
            if child < state.problem.children and not state.problem.out_of_time:
                waiting[child] = _operators(state, child, forward)
                if waiting[child]:
                    heapq.heappush(heap, waiting[child][-1])

    with progress("adding arcs" if forward else "removing arcs") as advance:
        refresh(range(state.problem.children))
        while heap and not state.problem.out_of_time:
            operator = heapq.heappop(heap)
            own = waiting[operator[1]]
            if not own or own[-1] is not operator:
                continue
            changed = state.apply(*own.pop()[1:])
            if changed is not None:
                refresh(sorted(changed))
                advance()
            elif own:
                heapq.heappush(heap, own[-1])


def ges(problem: Problem) -> Found:
    state, seen = _Class(problem), set[tuple[object, ...]]()
    # A score that differs within a class can lead round in a circle.
    while state.key() not in seen and len(seen) < max(MOST_ROUNDS * problem.effort, 1):
        seen.add(state.key())
        _phase(state, forward=True)
        _phase(state, forward=False)
    graph = [sorted(state.dag[child]) for child in range(problem.children)]
    loose = state.pattern.neighbours
    return Found(graph, frozenset((parent, child) for child in loose for parent in loose[child] & state.dag[child]))


def equivalence_start(problem: Problem) -> Graph | None:
    """A good start for other searches; none for wide tables or many numbers, where this search is slow."""
    if problem.children > (START_VARIABLES[0] if problem.scorer.sizes.all() else START_VARIABLES[1]):
        return None
    return ges(replace(problem, effort=0.15)).graph
