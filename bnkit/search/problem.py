"""What every search algorithm takes and returns. Nodes are numbered as in `Scorer`."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnkit.graph.dag import reachable, topological_order
from bnkit.scores.scorer import MOST_PARENTS, Scorer
from bnkit.variables import Array

Graph = Sequence[Sequence[int]]  # each child's parents
Family = tuple[int, ...]  # one child's parents, sorted
TOLERANCE = 1e-7  # a smaller gain is rounding error


@dataclass(frozen=True)
class Settings:
    """The user's choices for a search; `None` leaves one to the algorithm."""

    algorithm: str = "order"
    restarts: int | None = None
    max_parents: int | None = None
    max_treewidth: int | None = None
    test: str | None = None
    alpha: float | None = None
    deadline: float = math.inf  # on the clock of `time.monotonic`
    seed: int = 0

    @property
    def most_parents(self) -> int:
        """The user's limit, within what the kernels have room for."""
        return MOST_PARENTS if self.max_parents is None else min(self.max_parents, MOST_PARENTS)


@dataclass(frozen=True, eq=False)
class Problem:
    scorer: Scorer
    allowed: Array  # children by nodes; false on the diagonal, and from continuous to discrete nodes
    required: Array  # the same shape; acyclic, allowed, and within the parent limit
    settings: Settings = field(default_factory=Settings)
    start: Graph | None = None  # obeys the constraints
    class_node: int | None = None
    order_costs: Array | None = None  # children by children: the prior cost of the row's node coming after the column's
    effort: float = 1.0  # under 1 for a round of structural EM, whose result is only a stage
    names: Sequence[str] = ()  # of the nodes, for messages

    @property
    def children(self) -> int:
        return len(self.allowed)

    @property
    def nodes(self) -> int:
        return self.allowed.shape[1]

    @property
    def max_parents(self) -> int:
        return min(self.settings.most_parents, self.nodes - 1)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.settings.deadline

    @property
    def first_graph(self) -> list[list[int]]:
        """The start graph if there is one, and otherwise the required arcs."""
        if self.start is not None:
            return [list(parents) for parents in self.start]
        return marked(self.required)

    def without_restarts(self) -> "Problem":
        return replace(self, settings=replace(self.settings, restarts=None))

    def fixes_direction(self, parent: int, child: int) -> bool:
        """Whether time or the constraints keep this arc from being turned."""
        return parent >= self.children or self.required[child, parent] or not self.allowed[parent, child]

    def parents_by_node(self, graph: Graph) -> dict[int, set[int]]:
        """With the lagged nodes too, which have none."""
        return {node: set(graph[node] if node < self.children else ()) for node in range(self.nodes)}


@dataclass(frozen=True, eq=False)
class Found:
    graph: Graph  # always a DAG
    undirected: frozenset[tuple[int, int]] = frozenset()  # (parent, child) arcs whose direction is one choice of two
    probabilities: Array | None = None  # children by nodes: each arc's posterior probability
    classes: Sequence[tuple[float, Graph]] = ()  # the most probable equivalence classes, each with one of its DAGs
    notes: Mapping[str, Any] = field(default_factory=dict)  # JSON values for the model's record


def marked(arcs: Array) -> list[list[int]]:
    """Each child's nodes in a children-by-nodes mask."""
    return [np.flatnonzero(row).tolist() for row in arcs]


def either_way(arcs: Array) -> Array:
    """A children-by-nodes mask, or matrix of shares, with the reverse of each arc between children added."""
    both = arcs.copy()
    both[:, : len(arcs)] += arcs[:, : len(arcs)].T
    return both


def listed(parents: Array, counts: Array) -> list[list[int]]:
    """The inverse of `padded`."""
    return [sorted(row[:count]) for row, count in zip(parents.tolist(), counts.tolist(), strict=True)]


def ordering(graph: Graph, preference: Sequence[int] | None = None) -> list[int]:
    """A topological order of the children, as near to `preference` as the arcs allow."""
    nodes = range(len(graph)) if preference is None else preference
    return topological_order({child: [parent for parent in graph[child] if parent < len(graph)] for child in nodes})


def closes_cycle(graph: Graph, parent: int, child: int) -> bool:
    """Whether adding this arc would."""
    within = {node: [other for other in own if other < len(graph)] for node, own in enumerate(graph)}
    return parent < len(graph) and child in reachable(within, [parent])
