"""The engine against enumeration, on static rows and on unrolled series."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import Posterior, random_network

from bnkit.data.partition import blank, ramps
from bnkit.infer import windows
from bnkit.infer.engine import Engine
from bnkit.infer.forward import forward_sample
from bnkit.infer.work import DRAW, MAXIMISE
from bnkit.model.local import Table
from bnkit.model.network import from_parents
from bnkit.model.unrolling import step_name, unroll
from bnkit.runtime import limits
from bnkit.stats.layout import available_statistics
from bnkit.variables import Node, discrete

pytestmark = pytest.mark.usefixtures("either_form")
STATIC = [(6, 0), (0, 6), (3, 4)]


def gappy_rows(network, lengths, seed, share=0.5):
    engine = Engine.of(network)
    rows, _ = forward_sample(engine.layout, engine.values, blank(network.variables, ramps(np.array(lengths))), seed)
    return rows.without(np.random.default_rng(seed).random(rows.codes.shape) < share)


def evidence_of(network, rows, row, name=lambda name: name):
    values = {v.name: (rows.reals if v.continuous else rows.codes)[i, row] for i, v in enumerate(network.variables)}
    return {name(n): value for i, (n, value) in enumerate(values.items()) if rows.codes[i, row] >= 0}


def series_evidence(network, rows, first, steps):
    steps = [evidence_of(network, rows, first + s, lambda name, s=s: step_name(name, s)) for s in range(steps)]
    return {name: value for step in steps for name, value in step.items()}


def assert_marginals(network, marginals, row, exact, name=lambda name: name):
    for place, variable in enumerate(network.variables):
        if variable.size:
            assert marginals[place][row] == pytest.approx(exact.joint([name(variable.name)]), abs=1e-9)
        else:
            found = [moment[row] for moment in marginals[place].moments()]
            assert found == pytest.approx(exact.moments(name(variable.name)), abs=1e-6)


@pytest.mark.parametrize("kinds", STATIC)
@pytest.mark.parametrize("seed", range(4))
def test_static_posteriors_equal_enumeration(kinds, seed):
    network = random_network(seed, *kinds)
    engine, rows = Engine.of(network), gappy_rows(network, [1] * 12, seed)
    found, modes = engine.smooth(rows, engine.everything), engine.complete(rows, MAXIMISE).filled
    likelihood = engine.likelihood(rows).loglik
    for row in range(len(rows)):
        exact = Posterior(network, evidence_of(network, rows, row))
        assert (found.loglik[row], likelihood[row]) == pytest.approx((exact.loglik, exact.loglik), abs=1e-9)
        assert_marginals(network, found.marginals, row, exact)
        assert {name: modes.codes[network.names.index(name), row] for name in exact.labels} == exact.mode


@pytest.mark.parametrize(
    ("labels", "numbers", "lags", "mixed"), [(2, 0, 1, 0), (2, 0, 2, 0), (0, 3, 1, 0), (0, 2, 2, 0), (1, 2, 1, 1)]
)
@pytest.mark.parametrize("seed", range(4))
def test_series_equal_the_unrolled_network(labels, numbers, lags, mixed, seed):
    network, lengths = random_network(seed, labels, numbers, lags, most_states=2), [4, 1, 5]
    engine, rows = Engine.of(network), gappy_rows(network, lengths, seed)
    if mixed:  # hidden switches of a hidden number are only approximated
        whole = gappy_rows(network, lengths, seed, 0)
        hidden = np.array([v.continuous == bool(seed % 2) for v in network.variables])
        rows = whole.without((rows.codes < 0) & hidden[:, None])
    found, modes = engine.smooth(rows, engine.everything), engine.complete(rows, MAXIMISE).filled
    filtered = engine.peek(rows, np.arange(len(rows)), np.zeros(len(rows.codes), dtype=bool), engine.everything)
    assert not found.inexact
    for first, steps in zip(rows.starts, lengths, strict=True):
        exact = Posterior(unroll(network, steps), series_evidence(network, rows, first, steps))
        assert found.loglik[first : first + steps].sum() == pytest.approx(exact.loglik, abs=1e-8)
        assert exact.mode.items() <= series_evidence(network, modes, first, steps).items()
        for step in range(steps):
            so_far = Posterior(unroll(network, step + 1), series_evidence(network, rows, first, step + 1))
            assert_marginals(network, found.marginals, first + step, exact, lambda n, s=step: step_name(n, s))
            assert_marginals(network, filtered.marginals, first + step, so_far, lambda n, s=step: step_name(n, s))


@pytest.mark.parametrize(("labels", "numbers", "lags"), [(5, 0, 0), (2, 3, 0), (3, 0, 1), (0, 3, 2)])
def test_expected_statistics_equal_the_mean_over_draws(labels, numbers, lags):
    network = random_network(7, labels, numbers, lags)
    engine, rows = Engine.of(network), gappy_rows(network, [1 + 3 * lags] * 3, 1)
    drawn = engine.complete(rows.take_series(np.tile(np.arange(3), 20_000)), DRAW).filled
    mean = available_statistics(engine.layout, np.zeros(labels + numbers), drawn) / 20_000
    assert engine.expect(rows).statistics[1:] == pytest.approx(mean[1:], abs=0.03 + 0.25 * bool(numbers), rel=0.03)


@pytest.mark.parametrize("kinds", [(9, 0), (6, 3)])
def test_groups_past_the_budget_are_sampled_closely(kinds):
    network = random_network(3, *kinds, density=0.7)
    engine, rows = Engine.of(network), gappy_rows(network, [1] * 4, 3, 0.8)
    exact, rough = (e.smooth(rows, engine.everything) for e in (engine, replace(engine, cells=20)))
    assert rough.inexact.sampled
    assert rough.loglik == pytest.approx(exact.loglik, abs=0.25)
    for place, variable in enumerate(network.variables):
        if variable.size:
            assert rough.marginals[place] == pytest.approx(exact.marginals[place], abs=0.12)


@pytest.mark.parametrize(("labels", "numbers", "gap"), [(2, 0, 0), (0, 2, 0), (2, 0, 1)])
def test_windows_give_the_whole_series_answer(labels, numbers, gap, monkeypatch):
    network = random_network(5, labels, numbers, 1, density=0.8)
    network = (
        network
        if labels
        else network.with_locals(
            replace(family.local, coefficients=family.local.coefficients / 3) for _, family in network.every_family()
        )
    )
    engine, rows = Engine.of(network), gappy_rows(network, [700, 30], 1, 0.3)
    whole, smoothed = engine.expect(replace(rows)), engine.smooth(replace(rows), [0, 1]).marginals
    path = engine.complete(replace(rows), MAXIMISE).filled
    monkeypatch.setattr(windows, "CORE", 200)
    monkeypatch.setattr(windows, "MARGIN", 2 if gap else 60)  # too short a margin must be noticed
    found = engine.expect(rows)
    assert len(rows.memo["windows"]) == 4
    assert found.loglik == pytest.approx(whole.loglik, abs=1e-9)
    assert found.statistics[1:] == pytest.approx(whole.statistics[1:], abs=1e-7)
    for place, marginal in engine.smooth(rows, [0, 1]).marginals.items():
        ours, theirs = (own if labels else np.array(own.moments()) for own in (marginal, smoothed[place]))
        assert ours == pytest.approx(theirs, abs=1e-7)
    filled = engine.complete(rows, MAXIMISE).filled
    assert (filled.codes == path.codes).all()
    assert filled.reals == pytest.approx(path.reals, abs=1e-7)


def test_a_margin_outlasts_the_longest_lag():
    variables = [discrete("A", ("a", "b"))]
    structure = from_parents(variables, {"A": [Node("A", limits.LAGS)]}, limits.LAGS)
    copying = np.array([[0.9, 0.1], [0.1, 0.9]])
    network = structure.with_locals(
        Table(copying if f.parents else np.full(2, 0.5)) for _, f in structure.every_family()
    )
    rows = blank(variables, np.arange(2 * windows.CORE + 50))
    rows.codes[:] = 0
    assert Engine.of(network).likelihood(rows).loglik[limits.LAGS :] == pytest.approx(np.log(0.9))
