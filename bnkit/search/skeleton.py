"""The pairs of nodes that no test has separated. Edges go in rounds, so the order of the nodes does not matter."""

import math

import numpy as np

from bnkit.runtime.notices import progress
from bnkit.scores.independence import ALPHA
from bnkit.search.problem import Problem, either_way
from bnkit.search.separators import NODE, OTHER, UNTESTED, Judge, deepest, questions_of
from bnkit.variables import Array

MOST_SETS = 50_000  # for one end of one edge; without a limit a hub would take forever
HURRIED_EDGES = 3  # what each node keeps if time runs out while the graph may still be dense


class Skeleton:
    """Starts as the allowed pairs that are dependent on their own. Its matrices are children by nodes.

    Sets are never drawn from a lagged node's neighbours: if anything separates it from a child, the child's parents do.
    """

    def __init__(self, problem: Problem, judge: Judge) -> None:
        self.problem, self.judge = problem, judge
        self.threshold = math.log(problem.settings.alpha or ALPHA)
        self.required = either_way(problem.required)
        self.edges = either_way(problem.allowed)
        self.doubt = np.full(self.edges.shape, UNTESTED)  # each pair's largest log p-value so far
        nodes, others = np.nonzero(np.triu(self.edges))
        self.ask(self.edges, questions_of(nodes, others, 0, 0))
        self.edges &= (self.doubt > UNTESTED) | self.required

    def ask(self, neighbours: Array, questions: Array) -> None:
        """Remove the edges that these questions find separable."""
        nodes, others = questions[:, NODE], questions[:, OTHER]
        doubt = np.maximum(self.doubt[nodes, others], self.judge(neighbours, questions, self.threshold))
        self.doubt[nodes, others] = doubt
        current = others < self.problem.children
        mirror = others[current], nodes[current]
        self.doubt[mirror] = np.maximum(self.doubt[mirror], doubt[current])
        self.edges &= (self.doubt <= self.threshold) | self.required

    def thin(self) -> None:
        """Try ever larger sets of each end's neighbours."""
        size = 1
        with progress("testing independence") as advance:
            while not self.problem.out_of_time:
                neighbours = self.edges.copy()
                able = deepest(neighbours, 1, MOST_SETS) >= size
                if not able.any():
                    break
                for side in (np.triu, np.tril):  # the second end is spared the edges that the first removes
                    nodes, others = np.nonzero(side(self.edges & ~self.required) & able[:, None])
                    self.ask(neighbours, questions_of(nodes, others, size, size))
                size += 1
                advance()
        if self.problem.out_of_time:
            ranks = np.where(self.edges, self.doubt, math.inf).argsort(axis=1, kind="stable").argsort(axis=1)
            self.edges &= either_way(ranks < HURRIED_EDGES) | self.required
