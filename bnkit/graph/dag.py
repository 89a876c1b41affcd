"""Orders and reachability in a directed graph, given as each node's parents."""

import heapq
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

from bnkit.runtime.errors import BnkitError

T = TypeVar("T", bound=Hashable)


def children_of(parents: Mapping[T, Collection[T]]) -> dict[T, list[T]]:
    children: dict[T, list[T]] = {node: [] for node in parents}
    for node, own in parents.items():
        for parent in own:
            children[parent].append(node)
    return children


def topological_order(parents: Mapping[T, Collection[T]], what: str = "the arcs") -> list[T]:
    """Parents before children, otherwise in the mapping's order. A cycle is refused and spelled out."""
    nodes = list(parents)
    rank = {node: index for index, node in enumerate(nodes)}
    children = children_of(parents)
    waiting = {node: len(own) for node, own in parents.items()}
    ready = [rank[node] for node in nodes if not waiting[node]]
    order = []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, rank[child])
    if len(order) < len(nodes):
        cycle = _cycle(parents, [node for node in nodes if waiting[node]])
        shown = cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]]
        raise BnkitError(f"{what} form a cycle, {' -> '.join(map(str, shown))}; remove one of them")
    return order


def _cycle(parents: Mapping[T, Collection[T]], stuck: list[T]) -> list[T]:
    remaining = set(stuck)
    seen: dict[T, int] = {}
    node = stuck[0]
    while node not in seen:
        seen[node] = len(seen)
        node = next(parent for parent in parents[node] if parent in remaining)
    return [node, *reversed(list(seen)[seen[node] :])]


def depths(parents: Mapping[T, Collection[T]]) -> dict[T, int]:
    """The longest path from a root to each node, in topological order."""
    found: dict[T, int] = {}
    for node in topological_order(parents):
        found[node] = max((found[parent] + 1 for parent in parents[node]), default=0)
    return found


def reachable(links: Mapping[T, Collection[T]], starts: Iterable[T]) -> set[T]:
    """The starts and all that `links` lead to: ancestors, if the links are parents."""
    found = set(starts)
    frontier = list(found)
    while frontier:
        fresh = set(links[frontier.pop()]) - found
        found |= fresh
        frontier.extend(fresh)
    return found
