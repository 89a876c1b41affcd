"""Chow-Liu trees and tree-augmented naive Bayes. Constraints make the gains asymmetric, so both are branchings."""

import numpy as np

from bnkit.runtime.errors import UsageError, listing
from bnkit.search.gains import toggle_gains
from bnkit.search.problem import TOLERANCE, Found, Problem, marked
from bnkit.variables import Array


def best_branching(weights: Array) -> list[int]:
    """Each node's column in the heaviest acyclic choice (Edmonds). The last column, which is finite, is no parent."""
    count = len(weights)
    # A group is a node or a contracted cycle. An offer is its best arc from each column: a weight and a head.
    offers = {node: (weights[node], np.full(count + 1, node)) for node in range(count)}
    outermost = np.append(np.arange(count), -1)
    entries: dict[int, tuple[int, int]] = {}
    within: dict[int, int] = {}
    rooted, groups = {-1}, count
    for start in range(count):
        path, group = list[int](), int(outermost[start])
        while group not in rooted:
            if group in path:
                path, cycle = path[: path.index(group)], path[path.index(group) :]
                values, heads = map(np.array, zip(*(offers.pop(member) for member in cycle), strict=True))
                group, groups = groups, groups + 1
                offers[group] = values.max(axis=0), heads[values.argmax(axis=0), np.arange(count + 1)]
                outermost[np.isin(outermost, cycle)] = group
                within.update(dict.fromkeys(cycle, group))
            values, heads = offers[group]
            tail = int(np.where(outermost == group, -np.inf, values).argmax())
            entries[group], offers[group] = (int(heads[tail]), tail), (values - values[tail], heads)
            path.append(group)
            group = int(outermost[tail])
        rooted.update(path)
    chosen = [count] * count
    for group in reversed(range(groups)):
        if group in entries:
            inner, tail = entries[group]
            chosen[inner] = tail
            while inner != group:  # the arc into a cycle displaces the cycle's own arc at that point
                del entries[inner]
                inner = within[inner]
    return chosen


def _tree(problem: Problem, class_node: int | None) -> Found:
    children, graph = problem.children, marked(problem.required)
    open_arcs = np.ones_like(problem.allowed)
    forced = {}
    for child, parents in enumerate(graph):
        own = [parent for parent in parents if parent != class_node]
        current = [parent for parent in own if parent < children]
        if len(current) > (child != class_node):
            role = "the class of tan has no parent" if child == class_node else "a tree gives a variable one parent"
            raise UsageError(
                f"{role}, but arcs into {problem.names[child]!r} are required from "
                f"{listing(problem.names[parent] for parent in current)}; require fewer, or use another algorithm"
            )
        open_arcs[child] = not own
        if current:
            forced[child] = current[0]
        if class_node is not None and problem.allowed[child, class_node] and len(own) < problem.max_parents:
            graph[child] = [*own, class_node]
    if class_node is not None:
        open_arcs[:, class_node] = open_arcs[class_node, :children] = False
    gains = toggle_gains(problem, range(children), graph, open_arcs)
    # The likelihood spans all that it can, even where an arc gains nothing. Other scores keep only arcs that gain.
    ruinous = -1.0 - 2 * np.abs(np.nan_to_num(gains, neginf=0.0)).max(axis=1).sum()
    alone = ruinous if problem.scorer.score.name == "loglik" else TOLERANCE
    # A lagged parent closes no cycle, so the best of them is one more way of being a root.
    outside = np.column_stack([np.full(children, alone), gains[:, children:]])
    weights = np.column_stack([gains[:, :children], outside.max(axis=1)])
    for child, parent in forced.items():
        weights[child, parent], weights[child, -1] = 0.0, ruinous * (children + 1)
    for child, column in enumerate(best_branching(weights)):
        if column < children:
            graph[child].append(column)
        elif outside[child].argmax():
            graph[child].append(children + int(outside[child].argmax()) - 1)
    return Found([sorted(set(parents)) for parents in graph])


def chow_liu(problem: Problem) -> Found:
    return _tree(problem, None)


def tan(problem: Problem) -> Found:
    """The class must be discrete."""
    assert problem.class_node is not None
    return _tree(problem, problem.class_node)
