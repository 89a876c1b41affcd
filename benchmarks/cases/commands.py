"""The remaining commands on each kind of data, and the Python functions, beside the fastest peer that does the job."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import judges, networks, peers, series, shell
from benchmarks.case import Case, Judge, Side, Target, bnkit
from benchmarks.graphs import shd
from benchmarks.inputs import Inputs
from benchmarks.shell import exactly, quote
from benchmarks.targets import equal, faster

NETWORKS = {
    "discrete": ("alarm", "insurance"),
    "gaussian": ("ecoli70", "magic-niab"),
    "mixed": ("sangiovese", "healthcare"),
    "dynamic": ("dynamic-12", "dynamic-12"),
}
PANEL_STEPS = 50
TRAINING_ROWS = 5000


class Problem:
    """A network of one kind with a table drawn from it, and how each program is told to read them."""

    def __init__(self, inputs: Inputs, kind: str, rows: int, blank: float = 0) -> None:
        self.inputs, self.kind, self.network = inputs, kind, inputs.choose(*NETWORKS[kind])
        self.structure = inputs.structure(self.network)
        dynamic = kind == "dynamic"
        self.complete = (
            inputs.panel(self.network, rows // PANEL_STEPS, PANEL_STEPS)
            if dynamic
            else inputs.table(self.network, rows)
        )
        self.table = inputs.blanked(self.complete, blank, spare=["id", "t"]) if blank else self.complete
        self.data = quote(self.table) + " --id id --time t" * dynamic
        self.reading = {"data": self.table, "labels": "*" * (kind == "discrete"), "dynamic": str(dynamic).upper()}

    def bnlearn(self, job: str, **options: object) -> Side:
        return peers.bnlearn(job, **options, **self.reading)

    def with_fitted_model(self, ours: Side, peer: Side) -> tuple[Side, Side]:
        """Each side first fits the true structure, untimed, to the same complete rows."""
        training = Problem(self.inputs, self.kind, TRAINING_ROWS)
        return (
            replace(ours, before=f"bnkit fit {training.data} -m {quote(self.structure)} -o model.json"),
            replace(peer, before=training.bnlearn("fit", model=self.structure).command),
        )


def twice_as_fast(ours: Side, peer: Side, *checks: Judge, also: tuple[Target, ...] = ()) -> Case:
    return Case(ours, [peer], [faster(2), *also], checks)


def fit(kind: str, rows: int, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows)
    ours = bnkit(f"bnkit fit {problem.data} -m {quote(problem.structure)} --estimator mle -o model.json")
    return twice_as_fast(ours, problem.bnlearn("fit", model=problem.structure))


def hard_em(kind: str, rows: int, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows, blank=0.1)
    ours = bnkit(f"bnkit fit {problem.data} -m {quote(problem.structure)} --method hard-em {exactly(3)} -o model.json")
    return twice_as_fast(ours, problem.bnlearn("hard_em", model=problem.structure, iterations=3))


def score(kind: str, rows: int, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows)
    ours = bnkit(f"bnkit score {problem.data} -m {quote(problem.structure)} -s bic -o values.csv")
    same = () if kind == "dynamic" else (equal("bic", slack=1e-6),)  # bnlearn has no network for the first step
    return twice_as_fast(ours, problem.bnlearn("score", model=problem.structure), judges.reported, also=same)


def score_with_blanks(inputs: Inputs) -> Case:
    problem = Problem(inputs, "discrete", 20_000, blank=0.2)
    model = inputs.network_file(problem.network)
    ours = bnkit(f"bnkit score {problem.data} -m {quote(model)} -s loglik -o values.csv")
    peer = peers.python("pyAgrum", "loglik", problem.table, model)
    return twice_as_fast(ours, peer, judges.reported, also=(equal("loglik", slack=1e-6),))


def impute(kind: str, rows: int, method: str, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows, blank=0.2)
    ours = bnkit(f"bnkit impute {problem.data} -m model.json -o filled.csv")
    sides = problem.with_fitted_model(ours, problem.bnlearn("impute", model="model.rds", method=method))
    return twice_as_fast(*sides, judges.fill_error(problem.complete, problem.table))


def hub(problem: Problem) -> str:
    """The node with the most arcs."""
    ends = sorted(end for arc in problem.inputs.arcs(problem.network) for end in arc)
    return max(ends, key=ends.count)


def predict(kind: str, rows: int, method: str, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows)
    target = hub(problem)
    ours = bnkit(f"bnkit query model.json --data {problem.data} -t {target} -o predicted.csv")
    peer = problem.bnlearn("predict", model="model.rds", target=target, method=method)
    return twice_as_fast(*problem.with_fitted_model(ours, peer), judges.prediction_error(problem.table, target))


def predict_with_blanks(inputs: Inputs) -> Case:
    problem = Problem(inputs, "discrete", 30_000, blank=0.2)
    model, target = inputs.network_file(problem.network), hub(problem)
    ours = bnkit(f"bnkit query {quote(model)} --data {problem.data} -t {target} -o predicted.csv")
    peer = peers.python("pyAgrum", "predict", problem.table, model, target)
    return twice_as_fast(ours, peer, judges.prediction_error(problem.complete, target))


def marginals(inputs: Inputs) -> Case:
    model = inputs.network_file(inputs.choose("munin", "barley"))
    ours = bnkit(f"bnkit query {quote(model)} -o marginals.csv")
    same = (equal("entropy", slack=1e-5),)  # pyAgrum reads BIF in single precision
    return twice_as_fast(ours, peers.python("pyAgrum", "marginals", model), judges.marginal_entropy, also=same)


def sample(kind: str, rows: int, inputs: Inputs) -> Case:
    ours = bnkit(f"bnkit sample model.json -n {rows} -o sample.csv")
    peer = peers.bnlearn("sample", model="model.rds", rows=rows)
    sides = Problem(inputs, kind, TRAINING_ROWS).with_fitted_model(ours, peer)
    return twice_as_fast(*sides, judges.row_count("sample.csv"), also=(equal("rows"),))


def on_fitted_hmm(arguments: str, job: str, steps: int, inputs: Inputs) -> Case:
    training = inputs.series(series.hidden_markov, 10_000)
    data = steps if job == "sample" else inputs.series(series.hidden_markov, steps)
    fit_ours = shell.fit(training, "--template hmm:8").command
    fit_peer = peers.python("hmmlearn", "fit", training, 8, 50).command
    ours = bnkit(f"bnkit {arguments.format(quote(str(data)))} -o output.csv", before=fit_ours)
    return twice_as_fast(ours, replace(peers.python("hmmlearn", job, data), before=fit_peer))


def impute_state_space(inputs: Inputs) -> Case:
    training, complete = (inputs.series(series.state_space, steps) for steps in (TRAINING_ROWS, 100_000))
    table = inputs.blanked(complete, 0.2)
    fit_ours = shell.fit(training, "--template kalman:3").command
    fit_peer = peers.python("statsmodels", "fit", training, 3, 20).command
    ours = bnkit(f"bnkit impute {quote(table)} -m model.json -o filled.csv", before=fit_ours)
    peer = replace(peers.python("statsmodels", "impute", table, 3), before=fit_peer)
    return twice_as_fast(ours, peer, judges.fill_error(complete, table))


def compare_structures(inputs: Inputs) -> Case:
    model, reference = (inputs.structure(f"gaussian-4000-{degree}") for degree in (3, 4))
    ours = bnkit(f"bnkit compare {quote(model)} {quote(reference)} -o values.csv")
    peer = peers.bnlearn("compare", model=model, reference=reference)
    return twice_as_fast(ours, peer, judges.reported, also=(equal("shd"), equal("hamming")))


def unroll(inputs: Inputs) -> Case:
    problem, steps = Problem(inputs, "dynamic", TRAINING_ROWS), 400
    ours = bnkit(
        f"bnkit unroll-dbn model.json --steps {steps} -o unrolled.bif",
        before=f"bnkit fit {problem.data} -m {quote(problem.structure)} -o model.json",
    )
    network = inputs.network(problem.network)
    two_slices = inputs.file(f"{problem.network}.fast", lambda path: path.write_text(two_slice_syntax(network)))
    return twice_as_fast(ours, peers.python("pyAgrum", "unroll", two_slices, steps))


def two_slice_syntax(network: networks.Network) -> str:
    """The structure for pyAgrum's `fastBN`, which names a node's slices with the endings `0` and `t`."""

    def in_slices(name: str) -> str:
        return name.replace(networks.PAST, "_0") if name.endswith(networks.PAST) else f"{name}_t"

    nodes = [f"{name}_{step}[{len(node.states)}]" for name, node in network.items() for step in "0t"]
    arcs = [f"{in_slices(parent)}->{in_slices(child)}" for parent, child in sorted(networks.arcs_of(network))]
    return ";".join(nodes + arcs)


def learn(kind: str, rows: int, inputs: Inputs) -> Case:
    problem = Problem(inputs, kind, rows)
    ours = bnkit(f"bnkit learn-structure {problem.data} --algorithm hc -s bic --to arcs -o arcs.csv")
    distance = judges.distance(shd, inputs.arcs(problem.network))
    return twice_as_fast(ours, problem.bnlearn("learn", algorithm="hc"), distance)


def through_python(row: Callable[[Inputs], Case], job: str, inputs: Inputs) -> Case:
    """The same case with bnkit called as a library, on the arguments of its command line."""
    case, script = row(inputs), Path(__file__).parents[1] / "through_python.py"
    arguments = case.ours.command.removeprefix(f"bnkit {job} ")
    return replace(case, ours=replace(case.ours, command=f"python {quote(script)} {job} {arguments}"))


SIZES = {"discrete": 2_000_000, "gaussian": 1_000_000, "mixed": 2_000_000, "dynamic": 8_000_000}
COMMAND_ROWS: dict[str, Callable[[Inputs], Case]] = {
    "learn/mixed": partial(learn, "mixed", 50_000),
    **{f"fit/{kind}": partial(fit, kind, rows) for kind, rows in SIZES.items()},
    "fit/gaussian-blanks": partial(hard_em, "gaussian", 1000),
    "fit/mixed-blanks": partial(hard_em, "mixed", 2000),
    **{f"score/{kind}": partial(score, kind, rows) for kind, rows in SIZES.items()},
    "score/discrete-blanks": score_with_blanks,
    "score/hmm": partial(on_fitted_hmm, "score {} -m model.json -s loglik", "loglik", 3_000_000),
    "impute/gaussian": partial(impute, "gaussian", 5000, "exact"),
    "impute/mixed": partial(impute, "mixed", 5000, "bayes-lw"),
    "impute/kalman": impute_state_space,
    "query/marginals": marginals,
    "query/discrete-blanks": predict_with_blanks,
    "query/gaussian": partial(predict, "gaussian", 500_000, "exact"),
    "query/mixed": partial(predict, "mixed", 40_000, "bayes-lw"),
    "query/smooth": partial(on_fitted_hmm, "query model.json --data {} -t Z --mode smooth", "smooth", 300_000),
    "query/viterbi": partial(
        on_fitted_hmm, "query model.json --data {} -t Z --mode viterbi --brief", "viterbi", 3_000_000
    ),
    **{f"sample/{kind}": partial(sample, kind, rows) for kind, rows in SIZES.items() if kind != "dynamic"},
    "sample/hmm": partial(on_fitted_hmm, "sample model.json -n 1 --steps {}", "sample", 50_000),
    "compare/structures": compare_structures,
    "unroll/discrete": unroll,
}
PYTHON_ROWS = {
    "learn-structure": "learn/mixed",
    "fit": "fit/gaussian",
    "score": "score/mixed",
    "impute": "impute/mixed",
    "query": "query/gaussian",
}
ROWS = COMMAND_ROWS | {
    f"python/{job}": partial(through_python, COMMAND_ROWS[row], job) for job, row in PYTHON_ROWS.items()
}
