"""Commands on dynamic networks, against the unrolled network, hmmlearn and statsmodels."""

import numpy as np
import pytest
from commands import bnkit, refusal, written
from oracle import Posterior
from panels import KINDS, REFERENCE, assert_same, column, drawn, order_one, random_model, saved, small_hmm, table

from bnkit.model.unrolling import unroll

STEPS = 3


class Case:
    """One short series of a random network. Unless it is mixed, its middle row is all blank."""

    def __init__(self, kind):
        self.network = random_model(kind)
        self.rows = drawn(self.network, 1, STEPS, blank=0.3)
        if kind in ("discrete", "gaussian"):
            self.rows[1] |= dict.fromkeys(self.network.names, "")
        table("a.csv", self.rows)

    def given(self, keep, steps=STEPS):
        cells = ((v, step, row[v.name]) for step, row in enumerate(self.rows) for v in self.network.variables)
        evidence = {
            f"{v.name}_t{step}": v.states.index(text) if v.size else float(text)
            for v, step, text in cells
            if text and step < steps and keep(v.name, step)
        }
        return Posterior(unroll(self.network, steps), evidence)


def assert_posterior(row, variable, posterior, step):
    name, node = variable.name, f"{variable.name}_t{step}"
    names = [f"{name}={state}" for state in variable.states] or [name, f"{name}.sd"]
    expected = posterior.joint([node]) if variable.size else posterior.moments(node)
    assert [float(row[own]) for own in names] == pytest.approx(list(expected), abs=1e-6)


@pytest.fixture(params=KINDS)
def case(request):
    return Case(request.param)


@pytest.mark.parametrize("mode", ["filter", "predict", "smooth"])
def test_each_mode_uses_its_own_cells(case, mode):
    rows = bnkit("query", "model.json", "--data", "a.csv", "--mode", mode).rows
    for step, row in enumerate(rows):
        for variable in case.network.variables:
            keep = {
                "filter": lambda name, at: (name, at) != (variable.name, step),  # noqa: B023
                "predict": lambda name, at: at < step,  # noqa: B023
                "smooth": lambda name, at: True,
            }[mode]
            assert_posterior(row, variable, case.given(keep, STEPS if mode == "smooth" else step + 1), step)


def test_forecasts_carry_the_whole_uncertainty(case):
    rows = bnkit("query", "model.json", "--data", "a.csv", "--horizon", 2).rows
    posterior = case.given(lambda *_: True, STEPS + 2)
    assert [row["status"] for row in rows] == ["ok"] * STEPS + ["forecast"] * 2
    for variable in case.network.variables:
        assert_posterior(rows[-1], variable, posterior, STEPS + 1)


def test_row_scores_are_one_step_likelihoods(case):
    rows = bnkit("score", "a.csv", "-m", "model.json", "--by", "row").rows
    totals = [case.given(lambda *_: True, steps + 1).loglik for steps in range(STEPS)]
    assert np.cumsum(column(rows, "loglik")) == pytest.approx(totals)
    assert bnkit("score", "a.csv", "-m", "model.json", "-s", "loglik").values["loglik"] == pytest.approx(totals[-1])


def test_fills_are_smoothed(case):
    posterior = case.given(lambda *_: True)
    present = [row for row in case.rows if any(row[name] for name in case.network.names)]
    rows = bnkit("impute", table("a.csv", present), "-m", "model.json", "--add-steps").rows
    assert len(rows) == STEPS
    for step, row in enumerate(rows):
        for v in case.network.variables:
            if v.size:
                assert row[v.name] == v.states[posterior.joint([f"{v.name}_t{step}"]).argmax()]
            else:
                assert float(row[v.name]) == pytest.approx(posterior.moments(f"{v.name}_t{step}")[0])


def test_blanks_that_no_later_step_depends_on_are_filled():
    written("a.csv", "A,B / n,n / y, / n, / y,y")
    nodes = {
        "A": ([("A", 1)], {"probabilities": [[0.5, 0.5]] * 2}, {"probabilities": [[0.5, 0.5]]}),
        "B": ([("A", 0)], {"probabilities": [[0.9, 0.1], [0.2, 0.8]]}),
    }
    model = order_one(nodes, dict.fromkeys("AB", ("n", "y")))
    assert bnkit("impute", "a.csv", "-m", model).out.split() == ["A,B", "n,n", "y,y", "n,n", "y,y"]


@pytest.mark.parametrize(
    "words", ["query model.json --data a.csv --mode viterbi", "impute a.csv -m model.json --method joint"]
)
def test_the_best_path_is_the_joint_mode(words):
    case = Case("discrete")
    mode, rows = case.given(lambda *_: True).mode, bnkit(*words.split()).rows
    path = {f"{v.name}_t{t}": v.states.index(rows[t][v.name]) for t in range(STEPS) for v in case.network.variables}
    assert path == mode


def test_single_queries_equal_the_unrolled_networks(case):
    cells = [(name, step, row[name]) for step, row in enumerate(case.rows) for name in case.network.names]
    flat = bnkit("unroll-dbn", "model.json", "--steps", STEPS).out
    answers = []
    for mark, model in (("@", "model.json"), ("_t", "-")):
        words = [f"-e{name}{mark}{step}={text}" if text else f"-t{name}{mark}{step}" for name, step, text in cells]
        answers.append([row | {"variable": ""} for row in bnkit("query", model, *words, stdin=flat).rows])
    assert_same(*answers)


def test_rolling_undoes_unrolling(case):
    flat = bnkit("unroll-dbn", "model.json", "--steps", 4).out
    bnkit("convert", "--roll", "-o", "rolled.json", stdin=flat)
    found = bnkit("compare", "rolled.json", "model.json").values
    assert (found["shd"], found["edit"], found["kl"]) == (0, 0, pytest.approx(0, abs=1e-9))


def test_compare_tells_lags_apart():
    assert bnkit("compare", "[A|A@-1][B|A@-1]", "[A|A@-1][B|A@-2]").values["edit"] == 2
    assert bnkit("compare", "[A][B|A@-1]", "[B][A|B@-1]").values["shd"] == 2


def test_a_network_whose_steps_differ_does_not_roll():
    assert "'A_t2' differs" in refusal("convert", "[A_t0][A_t1|A_t0][A_t2]", "--roll")


@pytest.mark.parametrize("kind", ["discrete", "two lags"])
def test_samples_follow_the_unrolled_network(kind):
    network = random_model(kind)
    rows = bnkit("sample", saved(network), "-n", 2000, "--steps", STEPS).rows[STEPS - 1 :: STEPS]
    prior = Posterior(unroll(network, STEPS), {})
    for v in network.variables:
        if v.size:
            shares = [np.mean([row[v.name] == state for row in rows]) for state in v.states]
            assert shares == pytest.approx(prior.joint([f"{v.name}_t{STEPS - 1}"]), abs=0.04)
        else:
            values, (mean, deviation) = column(rows, v.name), prior.moments(f"{v.name}_t{STEPS - 1}")
            assert (np.mean(values), np.std(values)) == pytest.approx((mean, deviation), abs=0.1 * deviation)


def test_the_tail_marks_an_anomaly():
    rows = bnkit("score", written("a.csv", "X / n / n / n / y"), "-m", small_hmm(), "--by", "row").rows
    assert column(rows, "tail")[1:] == pytest.approx([1, 1, np.exp(float(rows[-1]["loglik"]))])


@pytest.mark.parametrize("kind", ["categorical", "gaussian"])
def test_hmms_agree_with_hmmlearn(kind):
    known = REFERENCE[kind]
    nodes = {"Z": ([("Z", 1)], {"probabilities": known["moves"]}, {"probabilities": [known["start"]]})}
    if kind == "categorical":
        nodes["X0"] = ([("Z", 0)], {"probabilities": known["emissionprob"]})
    for place, means in enumerate(np.transpose(known.get("means", []))):
        variances = [own[place] for own in known["covars"]]
        nodes[f"X{place}"] = ([("Z", 0)], {"coefficients": means[:, None].tolist(), "variance": variances})
    states = dict.fromkeys(nodes if kind == "categorical" else ["Z"], ("0", "1", "2"))
    order_one(nodes, states, ["Z"], {"id": ["id"]})
    owners = np.repeat(range(3), known["lengths"])
    pairs = zip(owners, known["rows"], strict=True)
    table("a.csv", [{"id": owner} | {f"X{place}": x for place, x in enumerate(row)} for owner, row in pairs])
    assert bnkit("score", "a.csv", "-m", "model.json", "-s", "loglik").values == {
        "loglik": pytest.approx(known["loglik"])
    }
    for mode, expected in (("filter", known["filtered"]), ("smooth", known["smoothed"])):
        rows = bnkit("query", "model.json", "--data", "a.csv", "--mode", mode).rows
        assert np.transpose([column(rows, f"Z={z}") for z in range(3)]) == pytest.approx(np.array(expected))
    assert column(bnkit("query", "model.json", "--data", "a.csv", "--mode", "viterbi").rows, "Z") == known["viterbi"]
    brief = bnkit("query", "model.json", "--data", "a.csv", "--mode", "viterbi", "--brief").rows
    assert (list(brief[0]), column(brief, "Z")) == (["id", "step", "Z", "status"], known["viterbi"])


def test_a_state_space_model_agrees_with_statsmodels():
    known, names, nodes = REFERENCE["kalman"], ["X0", "X1", "X2"], {}

    def regression(slopes, variance):
        return {"coefficients": [[0, *slopes]], "variance": [variance]}

    for name, slopes, noise in zip("AB", known["moves"], known["noise"], strict=True):
        nodes[name] = ([("A", 1), ("B", 1)], regression(slopes, noise), regression([], 1))
    for name, slopes, noise in zip(names, known["design"], known["sensors"], strict=True):
        nodes[name] = ([("A", 0), ("B", 0)], regression(slopes, noise))
    model = order_one(nodes, {}, ["A", "B"])
    table("a.csv", [dict(zip(names, row, strict=True)) for row in known["rows"]])

    def matrix(words, suffix=""):
        rows = bnkit(*words.split()).rows
        return np.transpose([column(rows, name + suffix) for name in names])

    for mode in ("filter", "smooth", "predict"):
        rows = bnkit("query", model, "--data", "a.csv", "--mode", mode, "-t", "A").rows
        assert np.array([column(rows, "A"), column(rows, "A.sd")]) == pytest.approx(np.array(known[mode]))
    assert column(bnkit("score", "a.csv", "-m", model, "--by", "row").rows, "loglik") == pytest.approx(known["loglik"])
    assert matrix(f"impute a.csv -m {model}") == pytest.approx(np.array(known["filled"]))
    for suffix, key in (("", "forecast"), (".lower", "lower")):
        assert matrix(f"query {model} --data a.csv --horizon 3", suffix)[-3:] == pytest.approx(np.array(known[key]))
