"""What single arcs would add to families, in batches."""

from collections.abc import Sequence

import numpy as np

from bnkit.search.problem import Graph, Problem
from bnkit.variables import Array


def toggle_gains(problem: Problem, children: Sequence[int], families: Graph, chosen: Array) -> Array:
    """Families by nodes: the gain from adding or removing each chosen node; minus infinity where that is not legal."""
    legal = chosen & problem.allowed[children, :] & ~problem.required[children, :]
    for row, parents in enumerate(families):
        if len(parents) >= problem.max_parents:
            legal[row] &= np.isin(np.arange(problem.nodes), parents)
    extras = np.column_stack([np.where(legal, np.arange(problem.nodes), -2), np.full(len(legal), -1)])
    scores = problem.scorer.toggled(children, families, extras)
    # Rounding keeps ties, and so the result, the same on every processor.
    return (scores[:, :-1] - np.maximum(scores[:, -1:], -1e30)).astype(np.float32).astype(float)
