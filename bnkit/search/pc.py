"""The PC algorithm, made independent of the order of the columns. Colliders are chosen by comparing p-values."""

import math
from itertools import combinations

import numpy as np

from bnkit.graph.cpdag import Pdag
from bnkit.graph.dag import reachable
from bnkit.scores.dependence import MOST_GIVEN
from bnkit.search.problem import Found, Problem
from bnkit.search.separators import UNTESTED, DataJudge, Judge, deepest, questions_of
from bnkit.search.skeleton import Skeleton
from bnkit.stats.counting import MOST_CELLS
from bnkit.variables import Array

COLLIDER_SETS = 1024  # for one end of one triple
_DIGITS = 7  # log p-values that agree this far are a tie, whatever order their sums were taken in


def _unshielded(graph: Pdag[int]) -> Array:
    """The triples (end, middle, end) that could be colliders and have an edge left to orient, in the graph's order."""
    found = [
        (a, middle, b)
        for middle, loose in graph.neighbours.items()
        if loose
        for a, b in combinations(graph.ordered(loose | graph.parents[middle]), 2)
        if not graph.adjacent(a, b) and (a in loose or b in loose)
    ]
    return np.array(found, dtype=np.int64).reshape(-1, 3)


def _colliders(skeleton: Skeleton, triples: Array) -> list[list[int]]:
    """The triples whose ends are best separated without the middle. Those that it binds most firmly come first."""
    most = deepest(skeleton.edges, 1, COLLIDER_SETS)

    def doubt(triples: Array, kept: int, fewest: int, largest: int) -> Array:
        """The largest log p-value between the ends, given neighbours of either, with or without the middle."""
        best = np.full(len(triples), UNTESTED)
        for ordered in (triples, triples[:, ::-1]):
            asked = np.flatnonzero(ordered[:, 0] < len(most))
            asked = asked[most[ordered[asked, 0]] >= fewest]
            nodes, middles, others = ordered[asked].T
            questions = questions_of(nodes, others, fewest, np.minimum(most[nodes], largest), middles, kept)
            best[asked] = np.maximum(best[asked], skeleton.judge(skeleton.edges, questions, math.inf))
        return best.round(_DIGITS)

    # The smallest sets that separate decide. Larger ones have less power, so their p-values drift towards 1.
    best = np.full((2, len(triples)), UNTESTED)
    for size in range(most.max(initial=0) + 2):
        undecided = best.max(axis=0) <= skeleton.threshold
        for kept in range(min(size + 1, 2)):
            fresh = doubt(triples[undecided], kept, size - kept, size - kept)
            best[kept, undecided] = np.maximum(best[kept, undecided], fresh)
    chosen = best[0] > best[1]
    within = doubt(triples[chosen], 1, 0, MOST_GIVEN)
    margins = np.where(within > UNTESTED, within - best[0, chosen], math.inf)
    return triples[chosen][np.argsort(margins.round(_DIGITS), kind="stable")].tolist()


def _oriented(skeleton: Skeleton) -> Pdag[int]:
    problem = skeleton.problem
    # Where the data leave a tie the names break it, so that the order of the columns does not.
    graph = Pdag(sorted(range(problem.nodes), key=lambda node: problem.names[node] if problem.names else ""))
    for child, node in np.argwhere(skeleton.edges & problem.allowed).tolist():
        if problem.fixes_direction(node, child):
            graph.orient(node, child)
        elif not problem.required[node, child]:
            graph.link(node, child)
    for a, middle, b in _colliders(skeleton, _unshielded(graph)):
        if reachable(graph.children, [middle]).isdisjoint((a, b)):  # else it contradicts something better founded
            graph.orient(a, middle)
            graph.orient(b, middle)
    graph.close()
    return graph


def _settled(skeleton: Skeleton, graph: Pdag[int]) -> Found:
    """Erring tests may leave no legal DAG, so arcs are taken strongest first, and turned or dropped if they must be."""
    problem, sizes = skeleton.problem, np.maximum(skeleton.problem.scorer.sizes, 1).tolist()
    parents: dict[int, list[int]] = {node: [] for node in range(problem.nodes)}

    def priority(arc: tuple[int, int]) -> tuple[bool, float, int, int]:
        doubt = skeleton.doubt[min(arc), max(arc)]
        return arc[0] in graph.neighbours[arc[1]], round(doubt, _DIGITS), graph.rank[arc[0]], graph.rank[arc[1]]

    def fits(parent: int, child: int) -> bool:
        return (
            child < problem.children
            and problem.allowed[child, parent]
            and len(parents[child]) < problem.max_parents
            and math.prod(sizes[member] for member in (child, parent, *parents[child])) <= MOST_CELLS
            and child not in reachable(parents, [parent])
        )

    for child, parent in np.argwhere(problem.required).tolist():
        parents[child].append(parent)
    arcs = [(parent, child) for child, own in graph.extension().items() for parent in own]
    undirected = set()
    for arc in sorted((arc for arc in arcs if not skeleton.required[min(arc), max(arc)]), key=priority):
        for parent, child in (arc, arc[::-1]):
            if fits(parent, child):
                parents[child].append(parent)
                if parent in graph.neighbours[child]:
                    undirected.add((parent, child))
                break
    return Found([sorted(parents[child]) for child in range(problem.children)], frozenset(undirected))


def directed(skeleton: Skeleton) -> Found:
    return _settled(skeleton, _oriented(skeleton))


def pc(problem: Problem, judge: Judge | None = None) -> Found:
    """`judge` stands in for the tests on the problem's rows."""
    skeleton = Skeleton(problem, judge or DataJudge(problem))
    skeleton.thin()
    return directed(skeleton)
