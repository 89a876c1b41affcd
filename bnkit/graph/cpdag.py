"""Partially directed graphs: equivalence classes of DAGs, and DAGs that extend them."""

from collections.abc import Collection, Iterable, Mapping
from itertools import combinations
from typing import Generic

from bnkit.graph.dag import T


class Pdag(Generic[T]):
    """Arcs and undirected edges. Ties are broken by the order in which the nodes were given."""

    def __init__(self, nodes: Iterable[T]) -> None:
        self.rank = {node: index for index, node in enumerate(nodes)}
        self.parents: dict[T, set[T]] = {node: set() for node in self.rank}
        self.children: dict[T, set[T]] = {node: set() for node in self.rank}
        self.neighbours: dict[T, set[T]] = {node: set() for node in self.rank}

    def ordered(self, nodes: Iterable[T]) -> list[T]:
        return sorted(nodes, key=self.rank.__getitem__)

    def adjacent(self, a: T, b: T) -> bool:
        return b in self.neighbours[a] or b in self.parents[a] or b in self.children[a]

    def remove(self, a: T, b: T) -> None:
        for links in (self.parents, self.children, self.neighbours):
            links[a].discard(b)
            links[b].discard(a)

    def link(self, a: T, b: T) -> None:
        self.remove(a, b)
        self.neighbours[a].add(b)
        self.neighbours[b].add(a)

    def orient(self, parent: T, child: T) -> None:
        self.remove(parent, child)
        self.children[parent].add(child)
        self.parents[child].add(parent)

    def edges(self) -> list[tuple[T, T]]:
        return [(a, b) for a in self.rank for b in self.ordered(self.neighbours[a]) if self.rank[a] < self.rank[b]]

    def close(self) -> None:
        """Orient every edge that Meek's rules force."""
        changed = True
        while changed:
            changed = False
            for edge in self.edges():
                for a, b in (edge, edge[::-1]):
                    if b in self.neighbours[a] and self._forced(a, b):
                        self.orient(a, b)
                        changed = True

    def _forced(self, a: T, b: T) -> bool:
        beside = self.neighbours[a] & self.parents[b]
        return (
            any(not self.adjacent(c, b) for c in self.parents[a])
            or not self.children[a].isdisjoint(self.parents[b])
            or any(not self.adjacent(c, d) for c, d in combinations(beside, 2))
            or any(c != b and not self.adjacent(c, b) for d in beside for c in self.parents[d] & self.neighbours[a])
        )

    def extension(self) -> dict[T, list[T]]:
        """A DAG with these adjacencies and no new collider (Dor and Tarsi), or the nearest to it if none exists."""
        left = dict.fromkeys(reversed(self.rank))
        dag: dict[T, list[T]] = {node: [] for node in self.rank}

        def around(node: T) -> set[T]:
            return {other for other in self.parents[node] | self.neighbours[node] if other in left}

        def obstacles(node: T) -> tuple[int, int]:
            arcs_out = sum(child in left for child in self.children[node])
            others = around(node)
            loose = others & self.neighbours[node]
            return arcs_out, sum(a != b and not self.adjacent(a, b) for a in loose for b in others)

        while left:
            sink = next((node for node in left if obstacles(node) == (0, 0)), None)
            if sink is None:
                sink = min(left, key=obstacles)
            del left[sink]
            dag[sink] = self.ordered(around(sink) | (self.children[sink] & left.keys()))
        return dag


def cpdag(parents: Mapping[T, Collection[T]], known: Collection[tuple[T, T]] = ()) -> Pdag[T]:
    """The equivalence class of a DAG. Arcs in `known`, such as those across time, keep their direction."""
    graph = Pdag(parents)
    for child, own in parents.items():
        for parent in own:
            graph.link(parent, child)
    for child, own in parents.items():
        for parent in own:
            if (parent, child) in known or any(other != parent and not graph.adjacent(parent, other) for other in own):
                graph.orient(parent, child)
    graph.close()
    return graph
