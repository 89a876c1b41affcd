"""Between networks and searches: poses each slice of a model as a problem, and reads the answers back."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bnkit.data.partition import Partition
from bnkit.graph.constraints import Constraints, Limits
from bnkit.model.network import Confidence, Network, from_parents
from bnkit.model.templates import with_roles
from bnkit.runtime import limits
from bnkit.scores.catalogue import Score
from bnkit.scores.scorer import MOST_PARENTS, Scorer
from bnkit.search.algorithms import ALGORITHMS
from bnkit.search.problem import Found, Graph, Problem, Settings, closes_cycle, either_way, marked
from bnkit.variables import Arc, Array, Node, Variable

LEAST_STRENGTH = 0.01


@dataclass(frozen=True, eq=False)
class Quest:
    """A structure to be found, over variables in a fixed order."""

    variables: tuple[Variable, ...]
    lags: int = 0
    score: Score = field(default_factory=Score)
    settings: Settings = field(default_factory=Settings)
    constraints: Constraints = field(default_factory=Constraints)
    class_name: str | None = None
    first_steps: bool = True  # whether the networks of the first steps get searches of their own
    narrowed: Array | None = None  # the arcs that independence tests have left

    @cached_property
    def nodes(self) -> list[Node]:
        return [Node(variable.name, lag) for lag in range(self.lags + 1) for variable in self.variables]

    @cached_property
    def limits(self) -> list[Limits]:
        """By slice."""
        last = self.constraints.limits(self.variables, self.lags)
        counts = last.required.sum(axis=1)
        what = f"{self.variables[counts.argmax()].name!r} has {{}} required parents"
        limits.check(int(counts.max()), MOST_PARENTS, what, "require fewer")
        if self.narrowed is not None:
            last = last._replace(allowed=self.narrowed)
        return [*(self.constraints.limits(self.variables, step, True) for step in range(self.lags)), last]

    def under(self, settings: Settings, first_steps: bool = True, score: Score | None = None) -> "Quest":
        """The same variables and constraints, whose matrices are not built again."""
        other = replace(
            self, score=score or self.score, settings=settings, first_steps=self.first_steps and first_steps
        )
        vars(other).update(nodes=self.nodes, limits=self.limits)
        return other

    def graph_of(self, network: Network, step: int) -> list[list[int]]:
        """A network's arcs, less those that the constraints bar and plus those that they require."""
        number, (allowed, required, _, _) = {node: place for place, node in enumerate(self.nodes)}, self.limits[step]
        families = network.slices[min(step, network.lags)]
        graph = marked(required)
        most, fixed = self.settings.most_parents, required.any()
        for child, variable in enumerate(self.variables):
            for parent in families[variable.name].parents if variable.name in families else ():
                node = number.get(parent, -1)
                fresh = 0 <= node < allowed.shape[1] and allowed[child, node] and not required[child, node]
                if fresh and len(graph[child]) < most and not (fixed and closes_cycle(graph, node, child)):
                    graph[child].append(node)
        return graph

    def problem(self, rows: Partition, step: int, start: Network | None, scatter: Array | None = None) -> Problem:
        allowed, required, costs, order_costs = self.limits[step]
        count, sizes = len(self.variables), np.array([variable.size for variable in self.variables] * (step + 1))
        costs = costs + self.score.per_arc(count)
        if order_costs is not None and self.settings.algorithm != "mml":
            costs[:, :count] += order_costs
        scorer = Scorer(rows.windows(self.lags, step), sizes, count, self.score, costs, scatter)
        graph = None if start is None else self.graph_of(start, step)
        class_node = None if self.class_name is None else self.nodes.index(Node(self.class_name))
        names = [str(node) for node in self.nodes]
        return Problem(scorer, allowed, required, self.settings, graph, class_node, order_costs, names=names)

    def network(self, graph: Graph) -> Network:
        own = {v.name: [self.nodes[node] for node in sorted(row)] for v, row in zip(self.variables, graph, strict=True)}
        return from_parents(self.variables, own, self.lags)

    def search(
        self, rows: Partition, start: Network | None = None, effort: float = 1.0, scatter: Array | None = None
    ) -> Network:
        """The structure that these rows support, taking them as they are."""
        algorithm = ALGORITHMS[self.settings.algorithm]
        found = algorithm.search(replace(self.problem(rows, self.lags, start, scatter), effort=effort))
        network = self._annotated(self.network(found.graph), found)
        slices = list(network.slices)
        # A hidden node keeps its meaning only if the first steps share the transition's families.
        if self.lags and self.first_steps and all(variable.role != "hidden" for variable in self.variables):
            search = (ALGORITHMS["order"] if algorithm.slow else algorithm).search
            for step in range(self.lags):
                first = replace(self.problem(rows, step, network), effort=effort)
                slices[step] = self.network(search(first).graph).families
        return with_roles(replace(network, slices=tuple(slices)))

    def _annotated(self, network: Network, found: Found) -> Network:
        names = [variable.name for variable in self.variables]
        undirected = frozenset(Arc(self.nodes[parent], names[child]) for parent, child in found.undirected)
        classes = [
            {"probability": float(weight), "arcs": [[str(parent), child] for parent, child in self.network(graph).arcs]}
            for weight, graph in found.classes
        ]
        confidence = () if found.probabilities is None else self.confidence(found.probabilities)
        record = {**found.notes, **({"classes": classes} if classes else {})}
        return replace(network, undirected=undirected, confidence=confidence, record=record)

    def confidence(self, shares: Array) -> tuple[Confidence, ...]:
        """From each arc's share of a sample of graphs."""
        strength, count = either_way(shares), len(self.variables)
        return tuple(
            Confidence(
                Arc(self.nodes[node], self.nodes[child].name),
                min(float(strength[child, node]), 1.0),
                float(shares[child, node] / strength[child, node]),
            )
            for child in range(count)
            for node in np.flatnonzero(strength[child] >= LEAST_STRENGTH).tolist()
        )
