"""CaMML's search: anneal to a good ordered model, sample around it, and report the heaviest equivalence class."""

from dataclasses import replace

import numpy as np

from bnkit.runtime.errors import UsageError
from bnkit.runtime.notices import progress
from bnkit.search.anneal import anneal
from bnkit.search.classes import heaviest_classes
from bnkit.search.order import order_search
from bnkit.search.ordered_sampler import Sampler
from bnkit.search.problem import Found, Graph, Problem, ordering
from bnkit.search.proposals import Editor, affordable, editor_for
from bnkit.search.sparsity import arc_chances, priced, with_estimated_costs

STEPS_PER_CUBE = 200
MOST_STEPS_PER_VARIABLE = 300_000
MOST_WORK = 1.5e10
STAGES = 12
VISITS = 2000  # states that are cleaned and grouped
PILOT_VISITS = 200
HOTTEST = 1.8
CREDIBLE = 0.01  # a heaviest class with less than this is no better a guess than the best model


def _budget(problem: Problem) -> int:
    """The steps of the sampling phase."""
    wanted = STEPS_PER_CUBE * max(problem.children, 10) ** 3 * (5 if problem.nodes > problem.children else 1)
    steps = affordable(problem, min(wanted, MOST_STEPS_PER_VARIABLE * problem.children), MOST_WORK)
    return steps * max(problem.settings.restarts or 1, 1)


def _start(problem: Problem) -> Graph:
    """Many rows raise barriers far above the chain's heat, so two searches that can cross them choose its start."""
    once = problem.without_restarts()
    graph = with_estimated_costs(order_search, once).graph
    return anneal(priced(replace(once, start=graph, effort=once.effort / 2), arc_chances(problem, graph))).graph


def _annealed(problem: Problem, editor: Editor, graph: Graph, steps: int) -> tuple[Graph, list[int]]:
    """The best model after ever cooler stages, each with arc probabilities estimated from the one before."""
    costs = problem.order_costs
    order = ordering(graph, None if costs is None else np.argsort(-costs.sum(axis=1), kind="stable").tolist())
    with progress("annealing", STAGES) as advance:
        for stage in range(1, STAGES + 1):
            if problem.out_of_time:
                break
            sampler = Sampler(priced(problem, arc_chances(problem, graph)), editor, graph, order)
            for temperature in np.linspace(2 - stage / STAGES, 0.3, 8).tolist():
                sampler.advance(steps // (8 * STAGES), temperature)
            graph, order = sampler.cleaned(sampler.best), sampler.best_order
            advance()
    return graph, order


def _temperature(sampler: Sampler, steps: int) -> float:
    """As hot as reweighting can undo, going by a trial run.

    The log-posterior varies more the more arcs are in doubt, so at a fixed heat one visit would outweigh all others.
    """
    levels: list[float] = []
    while len(levels) < 2 or (len(levels) < PILOT_VISITS and not sampler.problem.out_of_time):
        sampler.advance(steps // PILOT_VISITS, 1.0)
        levels.append(sampler.level)
    spread = float(np.std(levels[len(levels) // 2 :]))
    return round(1 / max(1 - 0.75 / max(spread, 1.0), 1 / HOTTEST), 2)


def mml(problem: Problem) -> Found:
    score = problem.scorer.score
    if score.uses_available_rows:
        raise UsageError(f"the search mml needs a log-probability, which {score.name} is not; use mml, bde, bge or bic")
    steps = _budget(problem)
    graph = _start(problem)
    editor = editor_for(problem, graph)
    graph, order = _annealed(problem, editor, graph, steps // 2)
    chances = arc_chances(problem, graph)
    sampler = Sampler(priced(problem, chances), editor, graph, order)
    temperature = _temperature(sampler, steps // 10)
    sampler.forget()
    visits: list[tuple[float, Graph]] = []
    with progress("sampling", VISITS) as advance:
        while not visits or (len(visits) < VISITS and not problem.out_of_time):
            sampler.advance(steps // VISITS, temperature)
            visits.append((sampler.level * (1 - 1 / temperature), sampler.cleaned(sampler.dag)))
            advance()
    classes = heaviest_classes(visits)
    credible = bool(classes) and classes[0][0] >= CREDIBLE
    notes = {"steps": steps * len(visits) // VISITS, "temperature": temperature, "arc_probability": chances[0]}
    if problem.nodes > problem.children:
        notes["lagged_arc_probability"] = chances[1]
    return Found(
        classes[0][1] if credible else sampler.cleaned(sampler.best),
        probabilities=sampler.probabilities,
        classes=classes if credible else (),
        notes=notes | {"answer": "heaviest class" if credible else "best model"},
    )
