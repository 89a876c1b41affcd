"""Empirical-Bayes arc costs: how probable an arc is, estimated apart for within-step and lagged arcs."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnkit.scores.scorer import Scorer
from bnkit.search.problem import Found, Graph, Problem

MOST_ESTIMATES = 4


def arc_chances(problem: Problem, graph: Graph) -> tuple[float, float]:
    """The probability of an optional arc within a step, and of a lagged one, judging by the graph.

    Neither exceeds a half, since a search would then add arcs that explain nothing.
    """
    children, required = problem.children, problem.required
    free = problem.allowed & ~required
    within = free[:, :children] & ~required[:, :children].T
    places = np.count_nonzero(within | within.T) // 2, np.count_nonzero(free[:, children:])
    lagged = [node >= children for child, own in enumerate(graph) for node in own if not required[child, node]]
    arcs = len(lagged) - sum(lagged), sum(lagged)
    now, before = (min(float(count + 0.5) / int(room + 1), 0.5) for count, room in zip(arcs, places, strict=True))
    return now, before


def priced(problem: Problem, chances: tuple[float, float]) -> Problem:
    """The problem with each arc also charged the log-odds against its kind."""
    old = problem.scorer
    within, lagged = (math.log((1 - chance) / chance) for chance in chances)
    costs = old.arc_costs + np.where(np.arange(problem.nodes) < problem.children, within, lagged)
    scorer = Scorer(old.rows, old.sizes, old.children, old.score, costs, old.extra_scatter)
    # Arc costs lie outside the cache, so all that was counted still holds.
    scorer.counts, scorer.sums, scorer.cache = old.counts, old.sums, old.cache._replace(arc_costs=costs)
    return replace(problem, scorer=scorer)


def with_estimated_costs(search: Callable[[Problem], Found], problem: Problem) -> Found:
    """Search and estimate the arc costs in turn until they agree. Later searches are short, and go on from the last.

    Without a start graph the first search pays nothing, as a strong family may be reached only through weak arcs.
    """
    chances = (0.5, 0.5) if problem.start is None else arc_chances(problem, problem.start)
    found = search(priced(problem, chances))
    brief = replace(problem.without_restarts(), effort=problem.effort / 4)
    for _ in range(MOST_ESTIMATES):
        before, chances = chances, arc_chances(problem, found.graph)
        if chances == before or problem.out_of_time:
            break
        found = search(priced(replace(brief, start=found.graph), chances))
    return found
