"""Structural EM: search on rows completed by the current network, refit, and repeat.

Completed rows understate the arcs that the network lacks and overstate those that it has. So the first graph comes
from the observed cells alone, and each cycle admits arcs leniently before it judges them on rows weighed down.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnkit.data.dataset import Resident
from bnkit.data.partition import Partition, joined
from bnkit.infer.engine import Engine, Inexact
from bnkit.infer.work import DRAW
from bnkit.learn import em
from bnkit.learn.augmentation import replicated
from bnkit.learn.fitting import Fitting, first_statistics
from bnkit.learn.searching import Quest
from bnkit.model.estimator import Estimator
from bnkit.model.network import Network
from bnkit.model.templates import with_roles
from bnkit.runtime.notices import detail, progress
from bnkit.runtime.random import derived
from bnkit.scores.catalogue import Score
from bnkit.scores.pairwise import PairwiseScorer
from bnkit.scores.totals import family_scores
from bnkit.search.algorithms import ALGORITHMS
from bnkit.search.ges import equivalence_start
from bnkit.stats.layout import available_statistics
from bnkit.variables import Array, Node

WARM_ITERATIONS = 6
WARM_TOLERANCE = 2e-4
DRAWN_ROWS = 12_000
ROUND_EFFORT = 0.2
GROUP_CELLS = 1 << 16  # a larger group of blanks is sampled; these networks are only stages
MANY_BLANKS = 0.3  # with a larger share, even a cycle whose rounds agree may be bettered
FEW_BLANKS = 0.03  # with a smaller share, the completed rows are all but the real ones
LEAST_PER_PARAMETER = 0.6  # chance alone gains up to a half
_NOTHING = 3.0  # a smaller difference in score is no reason to go on


class Stage(NamedTuple):
    structure: Network
    engine: Engine
    score: float  # of the observed cells
    inexact: Inexact
    converged: bool


class _BriefSteps(em.Steps):
    def engine(self, values: Array, seed: int | None = None) -> Engine:
        return replace(super().engine(values, seed), cells=GROUP_CELLS)


def staged(quest: Quest, structure: Network, data: Resident, completed: Partition | None, iterations: int) -> Stage:
    """The structure fitted by a few iterations, from the rows that it was found on if there are any."""
    estimator = Estimator(structure, data, 1.0)
    steps = _BriefSteps(estimator, quest.settings.seed)
    if completed is None:
        start = first_statistics(steps, data, Fitting(seed=quest.settings.seed))
    else:
        start = available_statistics(estimator.layout, estimator.centres, completed)
    run = em.iterate(steps, data, start, iterations, WARM_TOLERANCE)
    assert run.values is not None
    fitted = estimator.sections.expected_loglik(run.values, run.statistics, estimator.centres)
    scores = family_scores(estimator, run.statistics, quest.score.for_likelihoods, fitted)
    costs = quest.limits[-1].costs
    priors = sum(costs[child, own].sum() for child, own in enumerate(quest.graph_of(structure, quest.lags)))
    engine = steps.engine(estimator.maximise(run.statistics))
    return Stage(structure, engine, float(scores.sum() + run.loglik - priors), run.inexact, run.converged)


def _parents(network: Network) -> list[tuple[Node, ...]]:
    return [family.parents for _, family in network.every_family()]


class _Rounds:
    def __init__(self, quest: Quest, rows: Partition) -> None:
        self.quest, self.data, self.number = quest, Resident(rows.merged()), 0
        self.total = max(float(rows.weights.sum()), 2.0)
        varying = [variable.size != 1 for variable in quest.variables]
        self.seen = float(self.data.summary.observed[varying].mean() / self.data.summary.rows)
        self.exact = not quest.lags and all(variable.size <= 1 for variable in quest.variables)
        draws = min(max(math.ceil(DRAWN_ROWS / self.total), 2), 10) if self.total < 10 * DRAWN_ROWS else 1
        self.copies = self.data if self.exact else Resident(replicated(self.data.rows, draws))
        algorithm = quest.settings.algorithm
        self.settings = replace(quest.settings, algorithm="order" if ALGORITHMS[algorithm].slow else algorithm)

    def first(self, start: Network, given: bool) -> Stage:
        quest, hidden = self.quest, not self.data.summary.observed.all()
        if self.settings.algorithm == "order" and not (given or hidden):
            problem = quest.problem(self.copies.rows if self.exact else replicated(self.data.rows), quest.lags, None)
            if (graph := equivalence_start(replace(problem, scorer=PairwiseScorer(problem.scorer)))) is not None:
                start = with_roles(quest.network(graph))
        return staged(quest, start, self.data, None, 25 if hidden else WARM_ITERATIONS)

    def _completed(self, engine: Engine) -> tuple[Partition, Array | None]:
        """Numbers alone get their means and summed covariances, which is exact. Other rows get draws."""
        if not self.exact:
            return joined(list(self.copies.map(lambda part: engine.complete(part, DRAW).filled))), None
        found = list(self.copies.map(engine.moments))
        return joined([outcome.filled for outcome in found]), np.sum([outcome.scatter for outcome in found], axis=0)

    def after(
        self, stage: Stage, own: Quest, weight: float = 1.0, afresh: bool = False, effort: float = ROUND_EFFORT
    ) -> Stage:
        self.number += 1
        seed = derived(self.settings.seed, self.number)
        rows, scatter = self._completed(replace(stage.engine, seed=seed))
        structure = own.under(replace(own.settings, seed=seed)).search(
            replace(rows, weights=rows.weights * weight),
            None if afresh else stage.structure,
            effort,
            None if scatter is None else scatter * weight,
        )
        unchanged = stage.converged and _parents(structure) == _parents(stage.structure)
        if unchanged:
            return stage._replace(structure=structure)
        found = staged(self.quest, structure, self.data, rows, WARM_ITERATIONS)
        detail(f"round {self.number}: {len(structure.arcs)} arcs, score {found.score:.2f}")
        return found

    def _lenient(self, stage: Stage) -> Quest:
        quest, schwarz = self.quest, math.log(self.total) / 2
        penalty = max(self.seen**3, LEAST_PER_PARAMETER / schwarz) * min(quest.score.penalty, 1.0)
        score = Score("bic", penalty, arc_cost=math.log(len(quest.nodes)) * self.seen**2)
        most = 2 + max(len(family.parents) for family in stage.structure.families.values())
        settings = replace(self.settings, restarts=None, max_parents=min(most, self.settings.most_parents))
        return quest.under(settings, first_steps=False, score=score)

    def cycle(self, stage: Stage) -> Iterator[Stage]:
        """The stages that the user's score chose."""
        quest, ordered = self.quest.under(self.settings), self.settings.algorithm == "order"
        brief = quest.under(replace(self.settings, restarts=None))
        lenient = self.seen < 1 - FEW_BLANKS and quest.score.name != "loglik"
        for _ in range(2 * lenient):
            if time.monotonic() < self.settings.deadline:
                stage = self.after(stage, self._lenient(stage))
        weight = max(self.seen, 0.4)
        yield (stage := self.after(stage, brief, weight, afresh=ordered))
        if lenient:
            yield (stage := self.after(stage, brief, weight))
        yield self.after(stage, quest)


def structural_em(quest: Quest, rows: Partition, start: Network, given: bool) -> Stage:
    """`given` says that the start is the user's."""
    rounds, deadline = _Rounds(quest, rows), quest.settings.deadline
    stage, best = rounds.first(start, given), None
    with progress("structural EM") as advance:
        for _ in range(2 + int(5 * (1 - rounds.seen))):
            before, scores = best.score if best else -math.inf, []
            for found in rounds.cycle(stage):
                scores.append(found.score)
                stage = best = found if best is None or found.score > best.score else best
                advance()
                if time.monotonic() > deadline:
                    break
            settled = rounds.seen > 1 - (MANY_BLANKS if np.ptp(scores) < _NOTHING else FEW_BLANKS)
            if time.monotonic() > deadline or settled or stage.score < before + _NOTHING:
                break
    if ALGORITHMS[quest.settings.algorithm].slow:
        return rounds.after(stage, quest, max(rounds.seen, 0.4), effort=1.0)
    return stage
