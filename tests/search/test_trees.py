from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from problems import constrained, discrete_rows, is_acyclic, mixed_rows, obeys, problem_of, random_dag

from bnkit.runtime.errors import UsageError
from bnkit.search.trees import best_branching, chow_liu, tan

SIZES = {"discrete": [2, 3, 2, 4, 2], "gaussian": [0] * 5, "mixed": [2, 3, 0, 0, 0]}
TRUTH = [[], [0], [0, 1], [2], [1, 3]]


def best_tree(problem, class_node=None):
    """The arcs and score of the best legal graph with one parent each besides the class. `loglik` must span."""
    choices = []
    for child in range(problem.children):
        base = [] if class_node in (None, child) else [class_node]
        others = [node for node in np.flatnonzero(problem.allowed[child]).tolist() if node != class_node]
        families = [base, *([*base, node] for node in others if child != class_node)]
        choices.append(list(zip(families, problem.scorer.scores([child] * len(families), families), strict=True)))
    spans = problem.scorer.score.name == "loglik"
    return max(
        (spans * sum(map(len, graph)), sum(scores))
        for graph, scores in (zip(*choice, strict=True) for choice in product(*choices))
        if is_acyclic(graph) and obeys(problem, graph)
    )[1]


def test_branching_equals_enumeration():
    random = np.random.default_rng(0)
    for _ in range(40):
        weights = random.integers(0, 6, (4, 5)).astype(float)
        weights[:, :4][np.eye(4, dtype=bool) | (random.random((4, 4)) < 0.2)] = -np.inf
        legal = [list(pick) for pick in product(range(5), repeat=4) if is_acyclic([[node] for node in pick])]
        chosen = best_branching(weights)
        assert chosen in legal
        assert weights[range(4), chosen].sum() == weights[range(4), legal].sum(axis=1).max()


@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize("score", ["loglik", "bic"])
def test_chow_liu_is_the_best_tree(kind, score):
    free = problem_of(*mixed_rows(TRUTH, 60, 1, SIZES[kind]), score)
    for problem in (free, constrained(free, [(4, 2)], [(0, 1), (2, 3), (3, 2)])):
        graph = chow_liu(problem).graph
        assert obeys(problem, graph)
        assert problem.scorer.total(graph) == pytest.approx(best_tree(problem))


def test_only_the_likelihood_spans_independent_variables():
    rows = discrete_rows([[]] * 6, 500)
    assert sum(map(len, chow_liu(problem_of(*rows, "loglik")).graph)) == 5
    assert not any(chow_liu(problem_of(*rows, "bic")).graph)
    assert not any(chow_liu(problem_of(*rows, "loglik", max_parents=0)).graph)


def test_lagged_nodes_may_be_parents():
    problem = problem_of(*discrete_rows(random_dag(3, 2, lagged=3), 300, nodes=6), "loglik", children=3)
    assert problem.scorer.total(chow_liu(problem).graph) == pytest.approx(best_tree(problem))


@pytest.mark.parametrize("kind", ["discrete", "mixed"])
def test_tan_is_the_best_tree_given_the_class(kind):
    problem = replace(problem_of(*mixed_rows(TRUTH, 300, 2, SIZES[kind]), "loglik"), class_node=1)
    graph = tan(problem).graph
    assert [1 in parents for parents in graph] == [True, False, True, True, True]
    assert problem.scorer.total(graph) == pytest.approx(best_tree(problem, 1))
    naive = replace(problem, settings=replace(problem.settings, max_parents=1))
    assert tan(naive).graph == [[1], [], [1], [1], [1]]


def test_what_is_no_tree_is_refused():
    problem = problem_of(*mixed_rows(TRUTH, 50, 0, SIZES["mixed"]))
    with pytest.raises(UsageError, match="one parent, but arcs into 'V4'"):
        chow_liu(constrained(problem, [(0, 4), (1, 4)]))
    with pytest.raises(UsageError, match="has no parent"):
        tan(constrained(replace(problem, class_node=1), [(0, 1)]))
