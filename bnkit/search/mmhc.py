"""Max-min hill climbing (Tsamardinos, Brown and Aliferis, 2006): tests choose the pairs, and a score the arcs."""

import math
from dataclasses import replace

import numpy as np

from bnkit.search.pc import directed
from bnkit.search.problem import Problem
from bnkit.search.separators import DataJudge, Judge, deepest, questions_of
from bnkit.search.skeleton import Skeleton

GROWING_SETS = 256  # for one candidate in one round; the thinning that follows tries the larger sets


def _grow(skeleton: Skeleton) -> None:
    """In each round every child admits the candidate whose weakest dependence is strongest, and retests the rest."""
    admitted = np.zeros_like(skeleton.edges)
    while (waiting := skeleton.edges & ~admitted).any() and not skeleton.problem.out_of_time:
        newest = np.where(waiting, skeleton.doubt, math.inf).argmin(axis=1)
        active = np.flatnonzero(waiting.any(axis=1))
        admitted[active, newest[active]] = True
        nodes, others = np.nonzero(waiting & ~admitted & ~skeleton.required)
        most = deepest(admitted, 1, GROWING_SETS)[nodes]
        skeleton.ask(admitted, questions_of(nodes, others, 0, most, newest[nodes], kept=1))
        admitted &= skeleton.edges


def restricted(problem: Problem, judge: Judge | None = None) -> Problem:
    """The problem with arcs allowed only between parents and children by the max-min tests, or in its first graph.

    Unless it has a start, it gets the skeleton as PC would direct it. From no arcs, hill climbing directs the early
    ones by column order and seldom recovers.
    """
    skeleton = Skeleton(problem, judge or DataJudge(problem))
    _grow(skeleton)
    skeleton.thin()
    allowed = problem.allowed & skeleton.edges
    for child, parents in enumerate(problem.first_graph):
        allowed[child, parents] = True
    return replace(problem, allowed=allowed, start=directed(skeleton).graph if problem.start is None else problem.start)
