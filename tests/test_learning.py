"""learn-structure through the command line: every algorithm on every kind of table, constraints and the bootstrap."""

import json
import zlib

import numpy as np
import polars as pl
import pytest
from commands import FIXTURES, bnkit, refusal, shared, written

from bnkit.search.algorithms import ALGORITHMS

TRUTH = "[A][B][C|A:B][D|C]"
DYNAMIC_TRUTH = "[A|A@-1][B][C|A:B][D|C]"


def table(kind, rows=1500, blank=0.0, dynamic=False, name="t.csv"):
    """A collider with a child. In the mixed kind, A and B are labels."""
    random = np.random.default_rng(zlib.crc32(kind.encode()))
    a, b = random.normal(size=(2, rows))
    for step in range(1, rows * dynamic):
        a[step] = 0.8 * (np.sign(a[step - 1]) if kind != "gaussian" else a[step - 1]) + 0.6 * a[step]
    a, b = (a, b) if kind == "gaussian" else (np.sign(a), np.sign(b))
    c = a + b + random.normal(size=rows)
    c = np.digitize(c, [-1, 1]) - 1.0 if kind == "discrete" else c
    d = 2 * c + random.normal(size=rows)
    columns = {"A": a, "B": b, "C": c, "D": np.sign(d) if kind == "discrete" else d}
    gappy = {key: np.where(random.random(rows) < blank, np.nan, values) for key, values in columns.items()}
    pl.DataFrame(gappy).fill_nan(None).write_csv(name)
    return name


def arcs(*words):
    return {(row["from"], row["to"]) for row in bnkit("learn-structure", *words, "--to", "arcs").rows}


def distance(learned, truth, metric="shd"):
    return bnkit("compare", "-", truth, stdin=learned.out).values[metric]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["discrete", "gaussian", "mixed"])
@pytest.mark.parametrize(("blank", "dynamic"), [(0, False), (0.15, False), (0, True), (0.15, True)])
def test_every_algorithm_finds_the_links(algorithm, kind, blank, dynamic):
    options = ["--algorithm", algorithm, *["--lags", 1] * dynamic]
    if algorithm == "tan":
        options += ["--class", "A", *["--bins", "A=2"] * (kind == "gaussian")]
    learned = bnkit("learn-structure", table(kind, blank=blank, dynamic=dynamic), *options)
    links = {frozenset((p["name"], node["name"])) for node in json.loads(learned.out)["nodes"] for p in node["parents"]}
    assert frozenset("CD") in links
    if algorithm not in ("tan", "chow-liu"):
        assert {frozenset("AC"), frozenset("BC")} <= links
        covering = 3 if algorithm == "hc" else 2  # a climb that turns the collider must add arcs to make up for it
        assert distance(learned, DYNAMIC_TRUTH if dynamic else TRUTH, "hamming") <= covering
    assert json.loads(bnkit("fit", "t.csv", stdin=learned.out).out)["record"]["fit"]["converged"]


@pytest.mark.parametrize("kind", ["discrete", "gaussian", "mixed"])
@pytest.mark.parametrize("blank", [0, 0.3])
def test_the_default_finds_the_class_whatever_the_order_of_columns_and_threads(kind, blank):
    learned = bnkit("learn-structure", table(kind, 4000, blank), "--jobs", 2)
    assert distance(learned, TRUTH) == 0
    assert bnkit("learn-structure", "t.csv", "--jobs", 1).out == learned.out
    pl.read_csv("t.csv", infer_schema=False).select("D", "B", "C", "A").write_csv("turned.csv")
    assert arcs("turned.csv") == arcs("t.csv")


def test_the_pipeline_fills_every_blank_and_changes_nothing_else():
    votes = FIXTURES / "votes.csv"
    model = bnkit("fit", votes, stdin=bnkit("learn-structure", votes).out)
    filled = bnkit("impute", votes, stdin=model.out)
    given = pl.read_csv(votes).to_dicts()
    assert (model.err, filled.err) == ("", "")
    for before, after in zip(given, filled.rows, strict=True):
        assert all(after[name] == value if value else after[name] in ("y", "n") for name, value in before.items())


@pytest.mark.parametrize("name", ["housevotes84", "airquality", "pima2", "nhanes2", "colic", "pbc", "tao"])
def test_the_pipeline_runs_on_real_tables(name):
    data = shared(f"tables/{name}.csv")
    filled = bnkit("impute", data, stdin=bnkit("fit", data, stdin=bnkit("learn-structure", data).out).out).rows
    assert {column for row in filled for column, value in row.items() if not value} == (
        {"age"} if name == "colic" else set()
    )


@pytest.mark.parametrize(("rows", "columns"), [(30, 150), (2000, 40)])
def test_independent_numbers_get_almost_no_arcs(rows, columns):
    pl.DataFrame(np.random.default_rng(1).normal(size=(rows, columns))).write_csv("noise.csv")
    assert len(arcs("noise.csv")) <= 2


def test_units_do_not_change_the_graph():
    pl.read_csv(table("gaussian", blank=0.1)).with_columns(pl.col("C") * 1e6).write_csv("scaled.csv")
    assert arcs("scaled.csv") == arcs("t.csv")


@pytest.mark.parametrize("blank", [0, 0.2])
def test_constraints_hold(blank):
    data = table("discrete", blank=blank)
    assert ("D", "A") in arcs(data, "--require", "[A|D]")
    assert not [arc for arc in arcs(data, "--forbid", "[C|*]") if arc[1] == "C"]
    assert not {("A", "C"), ("C", "A")} & arcs(data, "--forbid", written("no.csv", "from,to / A,C / C,A"))
    assert all(
        parent > child for parent, child in arcs(data, *("--tier", "D", "--tier", "C", "--tier", "B", "--tier", "A"))
    )
    children = [child for _, child in arcs(data, "--max-parents", 1)]
    assert len(children) == len(set(children)) == 3
    assert all(
        "@" in parent for parent, _ in arcs(table("discrete", blank=blank, dynamic=True), "--lags", 1, "--lagged-only")
    )


def test_soft_priors_sway_only_what_data_leaves_open():
    pl.read_csv(table("discrete")).select("C", "D").write_csv("pair.csv")
    assert arcs("pair.csv", "-s", "bic", "--arc-prior", "[C|D]=0.9") == {("D", "C")}
    assert arcs("pair.csv", "-s", "bic", "--arc-prior", "[D|C]=0.9") == {("C", "D")}
    assert arcs("pair.csv", "-s", "bic", "--tier", "D", "--tier", "C", "--tier-confidence", 0.9) == {("D", "C")}
    assert arcs("pair.csv", "--arc-prior", "[C|D][D|C]=0.01")
    assert arcs("pair.csv", "-s", "bic", "--arc-prior", "[C|D]=1e-3") == {("C", "D")}


@pytest.mark.parametrize("number", ["", "1", "0", "1e-999", "nan", "-0.1", "likely"])
def test_an_arc_prior_is_a_probability(number):
    words = "learn-structure", table("discrete"), "--arc-prior", f"[C|D]={number}"
    assert "between 0 and 1" in refusal(*words, status=2)


def test_the_bootstrap_is_sure_of_a_required_direction():
    pl.read_csv(table("discrete")).select("C", "D").write_csv("pair.csv")
    (arc,) = bnkit("learn-structure", "pair.csv", "--require", "[C|D]", "--bootstrap", 5, "--to", "arcs").rows
    assert (arc["from"], arc["to"], float(arc["strength"]), float(arc["direction"])) == ("D", "C", 1, 1)


def test_a_hidden_cause_is_kept():
    random = np.random.default_rng(0)
    cause = random.random(800) < 0.5
    pl.DataFrame({name: cause ^ (random.random(800) < 0.15) for name in "ABCDE"}).write_csv("h.csv")
    found = arcs("h.csv", "--hidden", "Z=2")
    assert {frozenset(arc) for arc in found} == {frozenset(("Z", name)) for name in "ABCDE"}


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_bootstrap_gives_strengths_and_a_network_to_fit(dynamic):
    options = [table("discrete", dynamic=dynamic), "--algorithm", "tabu", "--bootstrap", 30, *["--lags", 1] * dynamic]
    averaged = bnkit("learn-structure", *options)
    strengths = {(e["from"]["name"], e["to"]): e["strength"] for e in json.loads(averaged.out)["confidence"]}
    assert strengths["A", "C"] == strengths["C", "D"] == 1
    assert strengths.get(("A", "D"), 0) < 0.3
    assert distance(averaged, DYNAMIC_TRUTH if dynamic else TRUTH, "hamming") == 0
    assert bnkit("learn-structure", *options, "--jobs", 1).out == averaged.out
    assert "confidence" in json.loads(bnkit("fit", "t.csv", stdin=averaged.out).out)


@pytest.mark.parametrize("lags", [3, 4])
def test_the_bootstrap_refuses_series_with_no_transition(lags):
    short = written("short.csv", "a,b / x,y / y,x / x,x")
    assert "fewer --lags" in refusal("learn-structure", short, "--lags", lags, "--bootstrap", 3)


def test_the_bootstrap_takes_a_panel_with_few_transitions():
    rows = (f"{unit},{'xy'[unit % 2]},{'xy'[unit // 2 % 2]}" for unit in [*range(12), 0, 1])
    panel = written("panel.csv", " / ".join(["id,a,b", *rows]))
    learned = bnkit("learn-structure", panel, "--id", "id", "--lags", 1, "--bootstrap", 50)
    assert json.loads(learned.out)["record"]["search"]["resamples"] == 50


def test_a_time_limit_still_gives_a_graph():
    learned = bnkit("learn-structure", table("discrete", blank=0.2), "--time-limit", 0)
    assert "--time-limit" in learned.err
    assert len(json.loads(learned.out)["nodes"]) == 4


@pytest.mark.parametrize(
    ("options", "status", "remedy"),
    [
        (["-s", "k2"], 2, "bic"),
        (["--require", "[A|C]"], 1, "--bins"),
        (["--algorithm", "tan"], 2, "--class"),
        (["--algorithm", "tan", "--class", "C"], 1, "--bins"),
        (["--algorithm", "pc", "--test", "x2"], 2, "mi-cg"),
        (["--max-treewidth", 2], 2, "kmax"),
        (["--lagged-only"], 2, "--lags"),
    ],
)
def test_a_combination_with_no_meaning_is_refused(options, status, remedy):
    assert remedy in refusal("learn-structure", table("mixed", 100), *options, status=status)


def test_mit_takes_alpha_however_it_is_spelled():
    data = table("discrete", 300)
    assert arcs(data, "-s", "MIT", "--alpha", 0.01) == arcs(data, "-s", "mit", "--alpha", 0.01)


def test_exact_is_refused_past_its_limit():
    pl.DataFrame(np.random.default_rng(0).integers(2, size=(50, 30))).write_csv("wide.csv")
    assert "order" in refusal("learn-structure", "wide.csv", "--algorithm", "exact", status=4)


def test_a_family_too_large_to_score_is_refused_if_required_and_trimmed_in_a_start():
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 300)))
    wide.write_csv("wide.csv")
    said = refusal("learn-structure", "wide.csv", "--algorithm", "hc", "--require", "[column_0|*]", status=4)
    assert "'column_0' has 299 required parents, over the limit of 254" in said
    child, *others = wide.columns
    start = written("start.txt", "".join(f"[{name}]" for name in others) + f"[{child}|{':'.join(others)}]")
    found = arcs("wide.csv", "--algorithm", "hc", "--start", start, "--time-limit", 0)
    assert sum(head == child for _, head in found) <= 254


def test_learned_imputation_beats_one_gaussian_on_clusters():
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 600)
    y, hidden = x**2 + random.normal(0, 0.3, 600), random.random(600) < 0.2
    pl.DataFrame({"x": x, "y": np.where(hidden, np.nan, y)}).fill_nan(None).write_csv("curve.csv")
    filled = np.array([float(row["y"]) for row in bnkit("impute", "curve.csv", "--learn").rows])
    assert np.sqrt(np.mean((filled - y)[hidden] ** 2)) < 0.25 * y.std()
