"""Arc strengths from resamples of whole series, and the network that they agree on."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnkit.data.partition import Partition
from bnkit.learn.augmentation import replicated
from bnkit.learn.searching import Quest
from bnkit.model.network import Network
from bnkit.model.templates import with_roles
from bnkit.runtime.executor import distributed
from bnkit.runtime.notices import Silence, progress, reporting
from bnkit.runtime.random import derived
from bnkit.search.problem import closes_cycle, either_way, marked
from bnkit.variables import Array

ENOUGH_SERIES = 10


def resampled(rows: Partition, lags: int, seed: int) -> Partition:
    """Whole series; or, where there are few, overlapping blocks that hold as many transitions as the rows do."""
    random, count = np.random.default_rng(seed), len(rows.starts)
    transitions = int(np.count_nonzero(rows.steps >= lags))
    if not transitions:  # the search refuses these rows
        return rows
    if not lags or count >= ENOUGH_SERIES:
        while True:  # where most series are short, a draw can miss every transition
            sample = rows.take_series(random.integers(count, size=count))
            if sample.steps.max() >= lags:
                return sample
    length = min(lags + round(2 * transitions ** (1 / 3)), int(rows.steps.max()) + 1)
    ends = random.choice(np.flatnonzero(rows.steps >= length - 1), -(-transitions // (length - lags)))
    blocks = rows.take((ends[:, None] + np.arange(1 - length, 1)).ravel())
    return replace(blocks, steps=np.tile(np.arange(length, dtype=np.int32), len(ends)))


def threshold(values: Array) -> float:
    """The cut that brings the strengths' distribution nearest to all 0s and 1s (Scutari and Nagarajan, 2013).

    The best share of zeros is a median of the distribution function over [0, 1], which is its value at one half.
    """
    return float(values[values <= 0.5].max(initial=0.0))


def averaged(quest: Quest, rows: Partition, count: int, learn: Callable[[Quest, Partition], Network]) -> Network:
    if (rows.weights % 1 == 0).all():  # a counted row stands for several, each drawn by itself
        rows = replicated(rows.merged())
    number = {node: place for place, node in enumerate(quest.nodes)}
    settings, required = quest.settings, quest.limits[-1].required
    allowed = quest.limits[-1].allowed & (required | ~either_way(required))  # a required arc has one direction

    def one(resample: int) -> list[tuple[int, int, float]] | None:
        if resample and time.monotonic() > settings.deadline:
            return None
        seed = derived(settings.seed, resample)
        with reporting(Silence()):
            found = learn(quest.under(replace(settings, seed=seed), False), resampled(rows, quest.lags, seed))
        marks = found.equivalence_class()
        arcs = [(number[c], number[p], 1.0) for c in marks.rank for p in marks.parents[c]]
        return arcs + [(number[c], number[p], 0.5) for c in marks.rank for p in marks.neighbours[c]]

    shares, done = np.zeros(allowed.shape), 0
    with progress("resampling", count) as advance:
        for arcs in distributed(one, range(count)):
            for child, parent, share in arcs or ():
                shares[(child, parent) if allowed[child, parent] or parent >= len(shares) else (parent, child)] += share
            done += arcs is not None
            advance()
    shares /= done
    strength = either_way(shares)
    cut = threshold(strength)
    graph = marked(required)
    candidates = np.argwhere((strength > cut) & allowed).tolist()
    for child, parent in sorted(candidates, key=lambda arc: (-shares[arc[0], arc[1]], arc)):
        room = parent not in graph[child] and len(graph[child]) < settings.most_parents
        if room and not closes_cycle(graph, parent, child):
            graph[child].append(parent)
    network = with_roles(quest.network(graph))
    return replace(network, confidence=quest.confidence(shares), record={"resamples": done, "threshold": cut})
