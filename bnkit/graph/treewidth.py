"""An upper bound on a DAG's treewidth."""

from collections.abc import Collection, Mapping
from functools import partial
from heapq import heapify, heappop, heappush

from bnkit.graph.dag import T

_COUNTED_NEIGHBOURS = 60  # past this, counting missing links takes too long, and the degree stands in


def _fill(links: list[set[int]], node: int) -> tuple[int, int, int]:
    own = links[node]
    missing = sum(len(own - links[other]) - 1 for other in own) if len(own) <= _COUNTED_NEIGHBOURS else len(own) ** 2
    return missing, len(own), node


def treewidth(parents: Mapping[T, Collection[T]]) -> int:
    """The width of eliminating the moral graph by fewest new links."""
    number = {node: place for place, node in enumerate(parents)}
    links: list[set[int]] = [set() for _ in number]
    for child, own in parents.items():
        family = {number[child], *(number[parent] for parent in own)}
        for member in family:
            links[member] |= family - {member}
    cost, width = partial(_fill, links), 0
    current = {node: cost(node) for node in number.values()}
    queue = list(current.values())
    heapify(queue)
    while len(current) > width + 1:
        entry = heappop(queue)
        if current.get(node := entry[2]) == entry:
            del current[node]
            width = max(width, len(links[node]))
            for other in links[node]:
                links[other] = (links[other] | links[node]) - {node, other}
            for other in links[node].union(*(links[near] for near in links[node] if entry[0])):
                current[other] = cost(other)
                heappush(queue, current[other])
    return width
