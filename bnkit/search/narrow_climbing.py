"""Hill climbing over single arcs that takes a move only if the treewidth is shown to stay within its bound."""

from collections.abc import Sequence

import numpy as np

from bnkit.graph.dag import children_of, reachable
from bnkit.scores.scorer import padded
from bnkit.search.gains import toggle_gains
from bnkit.search.problem import TOLERANCE, Graph, Problem
from bnkit.search.treewidth import WidthTest

REFUSALS = 24  # arcs into one child that may prove too wide before it is left alone


class _Climb:
    def __init__(self, problem: Problem, graph: Graph, narrow: WidthTest) -> None:
        self.problem, self.narrow = problem, narrow
        self.parents = problem.parents_by_node(graph)
        self.children = {node: set(own) for node, own in children_of(self.parents).items()}
        self.table = padded(graph, problem.max_parents + 1)
        self.patience = np.full(problem.children, REFUSALS * problem.effort)
        self.gains = np.empty(problem.allowed.shape)
        self.leads, self.moves = np.empty(problem.children), np.empty(problem.children, dtype=np.int64)
        self._rescore(range(problem.children))

    def _choose(self, child: int) -> None:
        """Note the child's best move. Adding the opposite of an arc means reversing it."""
        gains, turned = self.gains[child].copy(), list(self.children[child])
        gains[turned] += self.gains[turned, child]
        self.moves[child], self.leads[child] = gains.argmax(), gains.max() if self.patience[child] > 0 else 0.0

    def _rescore(self, children: Sequence[int]) -> None:
        families = [sorted(self.parents[child]) for child in children]
        self.gains[children, :] = toggle_gains(self.problem, children, families, self.problem.allowed[children, :])
        for node in set(children).union(*families):
            if node < self.problem.children:
                self._choose(node)

    def _toggle(self, arcs: Sequence[tuple[int, int]]) -> None:
        for child, node in arcs:
            self.parents[child] ^= {node}
            self.children[node] ^= {child}
            own = sorted(self.parents[child])
            self.table[0][child, : len(own)], self.table[1][child] = own, len(own)

    def step(self) -> bool:
        """Try the best move. Returns whether there was one."""
        child = int(self.leads.argmax())
        if self.leads[child] <= TOLERANCE:
            return False
        node = int(self.moves[child])
        removes = node in self.parents[child]
        arcs = [(child, node), (node, child)][: 1 + (child in self.parents[node])]
        self._toggle(arcs)
        acyclic = removes or child not in reachable(self.parents, [node])
        if removes or (acyclic and self.narrow(*self.table)):
            self._rescore([changed for changed, _ in arcs])
        else:
            self._toggle(arcs)
            self.gains[child, node] = -np.inf
            self.patience[child] -= 1 if acyclic else 0.25
            self._choose(child)
        if node < self.problem.children:
            self._choose(node)
        return True


def narrow_climb(problem: Problem, graph: Graph, narrow: WidthTest) -> Graph:
    """`graph` must be within the bound already."""
    climb = _Climb(problem, graph, narrow)
    # The cap ends any circle of reversals whose gains are only rounding error.
    for _ in range(problem.children * 20 * REFUSALS):
        if problem.out_of_time or not climb.step():
            break
    return [sorted(climb.parents[child]) for child in range(problem.children)]
