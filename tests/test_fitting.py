import csv
import json
from pathlib import Path

import numpy as np
import pytest
from commands import attempt, bnkit, refusal, written
from made import column, drawn, fitted, local, made, numbers_of, saved
from oracle import random_network
from pytest import approx

from bnkit import load

REFERENCE = Path(__file__).parent / "reference"
TABLES = json.loads((REFERENCE / "bnlearn.json").read_text())["tables"]
KINDS = [(4, 0), (0, 4), (2, 3)]


def table(path="t.csv", **columns):
    rows = (
        ",".join("" if value != value else str(value) for value in row) for row in zip(*columns.values(), strict=True)
    )
    return written(path, "\n".join([",".join(columns), *rows]))


def loglik(data, network):
    return bnkit("score", data, "-m", saved(network, "scored.json"), "-s", "loglik").values["loglik"]


@pytest.mark.parametrize(
    ("source", "fit"), [pytest.param(t, f, id=f"{name}-{f['method']}") for name, t in TABLES.items() for f in t["fits"]]
)
def test_fits_equal_bnlearns(source, fit):
    path, estimator = (
        REFERENCE / source["file"],
        ("--estimator", fit["method"].split("-")[0], "--iss", fit.get("iss", 1)),
    )
    network = fitted(path, "-m", source["model"], "--method", "available", *estimator)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    for name, entries in fit["nodes"].items():
        family = network.families[name]
        for entry in entries:
            states = entry.get("given", entry)
            members = [*(p.name for p in network.discrete_parents(family)), *[name] * (name in states)]
            at = tuple(network.by_name[member].states.index(states[member]) for member in members)
            if "probability" in entry:
                expected = 1 / network.by_name[name].size if entry["probability"] is None else entry["probability"]
                assert family.local.probabilities[at] == approx(expected, abs=1e-8)
                continue
            terms = ["(Intercept)", *(p.name for p in network.continuous_parents(family))]
            count = sum(states.items() <= row.items() for row in rows)
            assert family.local.coefficients[at] == approx(
                [entry["coefficients"][t] for t in terms], rel=1e-8, abs=1e-8
            )
            assert family.local.variance[at] == approx(entry["sd"] ** 2 * (count - len(terms)) / count, rel=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", ["bayes", "mle"])
@pytest.mark.parametrize("hidden", [False, True])
def test_the_objective_never_falls(kind, estimator, hidden):
    network = random_network(1, *kind, density=0.8)
    options = ("--hidden", "D0=2" if kind[0] else "X0=continuous") * hidden
    words = ("-m", saved(network.structure()), "--estimator", estimator, "--tol", 0, "--max-iter", 25, *options)
    objective = fitted(drawn(network, 150, 0.3), *words).record["fit"]["objective"]
    assert len(objective) == 25 and objective[-1] > objective[0]
    assert np.diff(objective).min() > -1e-8


def test_em_equals_the_closed_form_for_one_column_missing_at_random():
    random = np.random.default_rng(0)
    x = random.normal(5, 2, 200)
    y = 1 + 0.7 * x + random.normal(size=200)
    seen = random.random(200) < np.where(x > 5, 0.3, 0.9)
    slope, intercept = np.polyfit(x[seen], y[seen], 1)
    mean, variance = intercept + slope * x.mean(), (y - slope * x)[seen].var() + slope**2 * x.var()
    # The arc runs from the incomplete column, so that available rows alone give the wrong answer.
    data = table(X=x, Y=np.where(seen, y, np.nan))
    network = fitted(data, "-m", "[Y][X|Y]", "--estimator", "mle", "--tol", 0, "--max-iter", 200)
    back = slope * x.var() / variance
    assert numbers_of(network) == approx(
        [mean, variance, x.mean() - back * mean, back, x.var() - back**2 * variance], rel=1e-7
    )


def test_the_start_gives_the_first_e_step_and_may_have_other_arcs():
    start = made(B=("", "n y", [0.5, 0.5]), A=("B", "n y", [[0.5, 0.5], [0.1, 0.9]]))
    data = written("t.csv", "A,B / n,n / y,n / ,y / ,y")
    network = fitted(data, "-m", "[A][B|A]", "--start", start, "--estimator", "mle", "--max-iter", 1, "--tol", 0)
    assert local(network, "A").probabilities == approx([1.2 / 4, 2.8 / 4])
    assert local(network, "B").probabilities[1] == approx([1 / 2.8, 1.8 / 2.8])
    assert "--start" in refusal("fit", data, "-m", "[A][B|A]", "--start", start, "--method", "available", status=2)


@pytest.mark.parametrize("kind", KINDS)
def test_another_start_reaches_the_same_fit(kind):
    network = random_network(2, *kind)
    words = (drawn(network, 300, 0.2), "-m", saved(network.structure()))
    start = saved(fitted(words[0], "-m", "".join(f"[{name}]" for name in network.names)), "start.json")
    assert loglik(words[0], fitted(*words, "--start", start)) == approx(loglik(words[0], fitted(*words)), abs=0.01)


def test_validation_keeps_the_best_iteration():
    network = random_network(2, 6, density=0.8)
    data, held_out = drawn(network, 60, 0.5), drawn(network, 300, path="held.csv", seed=1)
    kept = fitted(data, "-m", saved(network.structure()), "--validate", held_out)
    trace = kept.record["fit"]["validation"]
    assert loglik(held_out, kept) == approx(max(trace)) and max(trace) > trace[-1]


def test_running_out_of_iterations_is_reported():
    words = ("fit", REFERENCE / "blanks.csv", "-m", TABLES["blanks"]["model"], "--max-iter", 2)
    found = bnkit(*words)
    assert "--max-iter" in found.err and load(found.out).record["fit"]["converged"] is False
    assert attempt(*words, "--strict").status != 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fill", ["cell", "joint", "sample"])
def test_hard_em_comes_close_to_em(kind, fill):
    network = random_network(2, *kind)
    words = (drawn(network, 500, 0.1), "-m", saved(network.structure()))
    hard, soft = (loglik(words[0], fitted(*words, *how)) for how in [("--method", "hard-em", "--fill", fill), ()])
    assert soft * 1.02 < hard < soft + 0.5


def test_hard_em_is_the_fit_to_its_own_fills():
    data, words = REFERENCE / "blanks.csv", ("-m", TABLES["blanks"]["model"])
    network = fitted(data, *words, "--method", "hard-em")
    bnkit("impute", data, "-m", saved(network), "--method", "joint", "-o", "filled.csv")
    assert numbers_of(fitted("filled.csv", *words)) == approx(numbers_of(network))


def test_naive_bayes():
    network = fitted(REFERENCE / "mixed.csv", "--template", "naive-bayes:A")
    assert {(arc.parent.name, arc.child) for arc in network.arcs} == {("A", name) for name in "BWXYZ"}
    assert numbers_of(network) == approx(
        numbers_of(fitted(REFERENCE / "mixed.csv", "-m", "[A][B|A][W|A][X|A][Y|A][Z|A]"))
    )


def test_latent_classes_are_recovered():
    truth = made(Z=("", "a b", [0.3, 0.7]), X=("Z", [[-3], [3]], [1, 1]), A=("Z", "n y", [[0.9, 0.1], [0.2, 0.8]]))
    network = fitted(drawn(load(truth), 2000, 0.1), "--ignore", "Z", "--template", "latent-class:2")
    order = np.argsort(local(network, "X").coefficients[:, 0])
    assert local(network, "Z").probabilities[order] == approx([0.3, 0.7], abs=0.03)
    assert local(network, "X").coefficients[order, 0] == approx([-3, 3], abs=0.15)
    assert local(network, "A").probabilities[order, 1] == approx([0.1, 0.8], abs=0.04)


def test_a_hidden_factor_is_recovered():
    truth = made(F=("", [0], 1), X=("F", [1, 2], 1), Y=("F", [0, -1], 0.5), W=("F", [5, 1], 1))
    network = fitted(
        drawn(load(truth), 3000, 0.1), "-m", "[F][X|F][Y|F][W|F]", "--hidden", "F=continuous", "--restarts", 0
    )
    loadings = np.array([local(network, name).coefficients[1] for name in "XYW"])
    assert loadings * np.sign(loadings[0]) == approx([2, -1, 1], abs=0.1)
    assert (local(network, "F").coefficients[0], local(network, "F").variance) == approx((0, 1))


X = np.random.default_rng(0).normal(size=30)
GAPPY = np.where(np.arange(30) % 7 == 3, np.nan, X)
DEGENERATE = {
    "constant": ({"X": GAPPY, "Y": [1.5] * 30}, "[Y][X|Y]"),
    "constant child": ({"X": GAPPY, "Y": [1.5] * 30}, "[X][Y|X]"),
    "duplicate": ({"X": X, "Y": GAPPY, "W": X[::-1]}, "[X][Y|X][W|X:Y]"),
    "collinear": ({"X": X, "Y": X[::-1], "W": 2 * X - X[::-1], "V": GAPPY**2}, "[X][Y][W|X:Y][V|W:X:Y]"),
    "a rare state": ({"A": ["a"] * 29 + ["b"], "X": GAPPY, "Y": X[::-1]}, "[A][X][Y|A:X]"),
    "two rows": ({"X": X[:2], "Y": X[2:4], "W": X[4:6]}, "[X][Y|X][W|X:Y]"),
}


@pytest.mark.parametrize("name", DEGENERATE)
@pytest.mark.parametrize(
    "how", [(), ("--estimator", "mle"), ("--method", "hard-em"), ("--method", "augment", "--max-iter", 20)]
)
def test_degenerate_tables_give_models_that_work(name, how):
    columns, structure = DEGENERATE[name]
    words = (table(**columns), "-m", structure, "--continuous", "[V-Y]")
    model = saved(fitted(*words, *how))
    assert np.isfinite(column(bnkit("score", words[0], "-m", model, "-s", "loglik"), "value")).all()
    assert np.isfinite(column(bnkit("query", model, "-t", "X,Y"), "sd")).all()
    if not how:
        assert np.isfinite(column(bnkit("score", *words, "-s", "loglik,bic,bge"), "value")).all()


def test_a_continuous_parent_of_a_label_is_refused():
    assert "--bins" in refusal("fit", REFERENCE / "mixed.csv", "-m", "[X][A|X]")


def test_the_prior_does_not_swamp_the_noise_of_a_tight_fit():
    random = np.random.default_rng(0)
    x = random.normal(0, 30, 60)
    y = 2 * x + random.normal(0, 0.05, 60)
    written("tight.csv", " / ".join(["x,y", *(f"{a},{b}" for a, b in zip(x, y, strict=True))]))
    model = bnkit("fit", "tight.csv", "-m", "[x][y|x]").out
    deviation = float(bnkit("query", "-t", "y", "-e", "x=0", stdin=model).rows[0]["sd"])
    assert deviation == pytest.approx(np.std(y - np.polyval(np.polyfit(x, y, 1), x), ddof=2), rel=0.02)
