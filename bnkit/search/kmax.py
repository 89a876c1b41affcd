"""Networks of bounded treewidth: k-MAX over a shortlist of parent sets, then single arcs while the bound holds."""

from dataclasses import replace

import numpy as np

from bnkit.runtime.errors import UsageError
from bnkit.runtime.kernels import runner
from bnkit.runtime.notices import progress
from bnkit.runtime.random import stream
from bnkit.scores.scorer import padded
from bnkit.search.gains import toggle_gains
from bnkit.search.ktrees import CHOICE, Growth, Shortlist, grow
from bnkit.search.narrow_climbing import narrow_climb
from bnkit.search.problem import TOLERANCE, Family, Found, Graph, Problem, marked
from bnkit.search.treewidth import WidthTest
from bnkit.variables import Array

DEFAULT_TREEWIDTH = 4
DEFAULT_RUNS = 200
CANDIDATES = 40  # parents that a child's larger sets draw on
BEAM = 12  # sets of each size that are extended


def _best(gains: Array, most: int) -> list[int]:
    ranked = np.argsort(-gains, kind="stable")[:most]
    return ranked[gains[ranked] > TOLERANCE].tolist()


def _child_sets(problem: Problem, child: int) -> dict[Family, float]:
    """Good parent sets, by a beam search, with what each gains over the required parents."""
    beam = [tuple(np.flatnonzero(problem.required[child]).tolist())]
    found, pool = {beam[0]: 0.0}, np.zeros(problem.nodes, dtype=bool)
    while beam and len(beam[0]) < problem.max_parents and not problem.out_of_time:
        chosen = np.tile(pool, (len(beam), 1))
        chosen[0] = True  # the best set meets every node, as some help only in company
        for row, family in enumerate(beam):
            chosen[row, list(family)] = False
        gains = toggle_gains(problem, [child] * len(beam), beam, chosen)
        pool[_best(gains[0], CANDIDATES // (4 if pool.any() else 1))] = True
        fresh = {
            tuple(sorted((*beam[row], node))): found[beam[row]] + gains[row, node]
            for row, node in np.argwhere((gains > TOLERANCE) & pool).tolist()
        }
        found |= fresh
        beam = sorted(fresh, key=lambda family: -fresh[family])[: max(round(BEAM * problem.effort), 2)]
    return found


def _shortlist(problem: Problem) -> Shortlist:
    families, scores, shares, firsts = list[Family](), list[float](), list[float](), [0]
    with progress("scoring parent sets", problem.children) as advance:
        for child in range(problem.children):
            found = _child_sets(problem, child)
            ranked = sorted(found, key=found.__getitem__, reverse=True)
            families += ranked
            scores += [found[family] for family in ranked]
            shares += [found[family] / found[ranked[0]] if len(found) > 1 else 1.0 for family in ranked]
            firsts.append(len(families))
            advance()
    sets, owners = padded(families)[0], np.repeat(np.arange(problem.children), np.diff(firsts))
    rows, members = np.nonzero(sets >= 0)[0], sets[sets >= 0]
    by_node = np.argsort(members, kind="stable")
    lagged = np.flatnonzero(((sets < 0) | (sets >= problem.children)).all(axis=1))
    starts = np.searchsorted(members[by_node], np.arange(problem.nodes + 1))
    return Shortlist(sets, owners, np.array(firsts), np.array(scores), np.array(shares), lagged, starts, rows[by_node])


def _grown(problem: Problem, width: int) -> Graph | None:
    """The best graph of many runs, unless none of them had room for the required arcs."""
    shortlist, restarts = _shortlist(problem), problem.settings.restarts
    runs = 1 + (round(DEFAULT_RUNS * problem.effort) if restarts is None else restarts)
    bags, lists = np.full((problem.nodes + 1, width + 1), -1), np.zeros((4, problem.nodes), dtype=np.int64)
    growth = Growth(bags, lists, np.zeros(problem.children), stream(problem.settings.seed))
    run = runner(grow, runs * (10 * shortlist.sets.size + problem.children**2))
    best, choice = -np.inf, None
    with progress("growing k-trees", runs) as advance:
        for _ in range(runs):
            score = run(shortlist, growth)
            if score > best + TOLERANCE:
                best, choice = score, lists[CHOICE, : problem.children].copy()
            advance()
            if problem.out_of_time:
                break
    return None if choice is None else [row[row >= 0].tolist() for row in shortlist.sets[choice]]


def kmax(problem: Problem) -> Found:
    width = DEFAULT_TREEWIDTH if problem.settings.max_treewidth is None else problem.settings.max_treewidth
    narrow = WidthTest(problem.nodes, min(width, problem.nodes))
    required = marked(problem.required)
    if not narrow(*padded(required)):
        raise UsageError(
            f"kmax finds no way to fit the required arcs within treewidth {width}; "
            "raise --max-treewidth, or require fewer arcs"
        )
    problem = replace(problem, settings=replace(problem.settings, max_parents=min(width, problem.max_parents)))
    first = problem.first_graph if narrow(*padded(problem.first_graph)) else required
    starts = [graph for graph in (_grown(problem, narrow.width), first) if graph is not None]
    with progress("climbing"):
        graphs = [narrow_climb(problem, graph, narrow) for graph in starts]
    return Found(max(graphs, key=problem.scorer.total), notes={"max_treewidth": width})
