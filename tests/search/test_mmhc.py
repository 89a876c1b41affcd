from dataclasses import replace

import numpy as np
import pytest
from judges import GRAPH, SIZES, expired, oracle, pairs, permuted, rowless, sampled
from problems import constrained, obeys, random_dag

from bnkit.search.algorithms import ALGORITHMS
from bnkit.search.mmhc import restricted


def mmhc(problem):
    return ALGORITHMS["mmhc"].search(restricted(problem))


def allowed_pairs(problem):
    return pairs([np.flatnonzero(row).tolist() for row in problem.allowed])


@pytest.mark.parametrize("lagged", [0, 3])
def test_an_oracle_leaves_the_true_skeleton(lagged):
    for seed in range(15):
        truth = random_dag(8, seed, 1 + seed % 4, lagged)
        assert allowed_pairs(restricted(rowless(truth, 8 + lagged), oracle(truth, 8 + lagged))) == pairs(truth)


@pytest.mark.parametrize("family", SIZES)
def test_large_samples_give_the_true_graph(family):
    problem = sampled(GRAPH, SIZES[family], 5000, alpha=0.001)
    found = mmhc(problem)
    assert obeys(problem, found.graph)
    assert found.graph == GRAPH
    assert allowed_pairs(restricted(sampled(GRAPH, SIZES[family], 5000, 0.1, alpha=0.001))) == pairs(GRAPH)


def test_lagged_parents():
    truth = [[3], [0, 4], [1, 5]]
    assert mmhc(sampled(truth, [3] * 6, 2000, alpha=0.001)).graph == truth


@pytest.mark.parametrize("sizes", [[3] * 14, [0] * 14, [2] * 5 + [0] * 9])
def test_column_order_does_not_change_the_skeleton(sizes):
    for seed in range(4):
        problem = sampled(random_dag(14, seed, 3), sizes, 200, 0.05 * (seed % 2), seed, alpha=0.2)
        order = np.random.default_rng(seed).permutation(14)
        assert (restricted(permuted(problem, order)).allowed == restricted(problem).allowed[np.ix_(order, order)]).all()


def test_constraints_and_the_start_survive():
    problem = sampled(GRAPH, SIZES["discrete"], 2000, max_parents=1)
    problem = constrained(problem, required=[(0, 1)], forbidden=[(2, 3)])
    assert obeys(problem, restricted(problem).start)
    problem = replace(problem, start=[[], [0], [], [], [], [], [0]])
    narrow = restricted(problem)
    assert not (narrow.allowed & ~problem.allowed).any()
    assert narrow.start == problem.start
    assert obeys(narrow, problem.start)
    assert obeys(problem, mmhc(problem).graph)
    assert obeys(problem, mmhc(expired(problem)).graph)
