"""A graph with the best score of all, or a plain statement of how far the proof reaches."""

import math
import threading
from dataclasses import replace

from bnkit.runtime import limits
from bnkit.runtime.errors import LimitError, counted
from bnkit.runtime.executor import threaded
from bnkit.runtime.notices import progress, shortfall
from bnkit.search.order import order_search
from bnkit.search.parent_sets import ParentSets, parent_sets
from bnkit.search.problem import Found, Problem
from bnkit.search.subsets import best_graph

STEPS = 2e11  # for scoring parent sets; about five minutes of one core
STATED_LIMIT_FACTOR = 30  # a user who states a parent limit has asked for that much
MOST_AT_ONCE = 4  # children in hand, as each can hold some 300 MB of sets
_BOUNDED = ("bic", "aic", "ebic", "mit", "mml", "pnal")


def _options(problem: Problem) -> list[ParentSets]:
    stated = problem.settings.max_parents is not None
    share = STEPS * problem.effort * (STATED_LIMIT_FACTOR if stated else 1) / problem.children
    _ = problem.scorer.counts, problem.scorer.sums  # made once, before the threads copy them
    found, seats = [], threading.Semaphore(MOST_AT_ONCE)

    def sets_of(child: int) -> ParentSets:
        with seats:
            return parent_sets(problem, problem.scorer.fork(), child, share)

    with progress("scoring parent sets", problem.children) as advance:
        for own in threaded(sets_of, range(problem.children)):
            found.append(own)
            advance()
    return found


def _admit(problem: Problem, limit: int) -> None:
    if problem.out_of_time:
        cause, remedy = "ran out of time", "allow more time"
    else:
        cause, remedy = "could not rule out larger families", f"pass --max-parents {limit} to accept that"
        if problem.settings.max_parents is None:
            remedy += f", or {limit + 1} to search for longer"
        if problem.scorer.score.name not in _BOUNDED:
            remedy += "; -s bic rules out more"
    shortfall(
        f"exact {cause}, so its graph is only proved as good as any with at most {counted(limit, 'parent')} "
        f"for each variable; {remedy}",
        LimitError,
    )


def exact(problem: Problem) -> Found:
    ordered = bool(problem.allowed[:, : problem.children].any())
    if ordered:
        remedy = "use order, tabu or ges, fewer columns, or --lagged-only for a dynamic model"
        limits.check(problem.children, limits.EXACT_SEARCH_NODES, "exact was given {} variables", remedy)
    # A good graph to fall back on must be found before the time is spent.
    rough = problem.without_restarts()
    spare = order_search(rough).graph if problem.settings.deadline < math.inf else problem.first_graph
    options = _options(problem)
    graph = best_graph(problem, options) if ordered else [own.family(0) for own in options]
    if graph is None:
        shortfall("exact ran out of time, so its graph is not proved optimal; allow more time", LimitError)
        return Found(spare, notes={"optimal": False})
    limit = min((own.complete_to for own in options if own.complete_to is not None), default=None)
    if limit is None:
        return Found(graph, notes={"optimal": True})
    _admit(problem, limit)
    onward = order_search(replace(rough, start=graph)).graph  # a greedy search can reach the larger families
    graph = max(graph, onward, spare, key=problem.scorer.total)
    return Found(graph, notes={"optimal": False, "optimal_up_to_parents": limit})
