import csv
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special

from bnkit.data.partition import Partition
from bnkit.runtime.errors import UsageError
from bnkit.runtime.kernels import runner
from bnkit.scores import independence
from bnkit.scores.dependence import run_test
from bnkit.scores.independence import TESTS, choose_test
from bnkit.scores.tails import chi_square_tail, log_chi_square_tail, log_correlation_tail
from bnkit.variables import Variable, discrete

REFERENCE = Path(__file__).parent.parent / "reference"
TABLES = json.loads((REFERENCE / "bnlearn.json").read_text())["tables"]
COIN, LENGTH = discrete("coin", ("heads", "tails")), Variable("length", "continuous")


class Result(NamedTuple):
    statistic: float
    freedom: float
    p_value: float


def independence_test(rows, sizes, a, b, given=(), test=None):
    """The default test is the one for these nodes' types."""
    nodes = [a, b, *given]
    arguments = independence.Tester(rows.select(nodes), sizes[nodes], test).arguments()
    run = runner(run_test, len(rows) * len(nodes) ** 2)
    statistic, freedom, log_p, _ = run(*arguments, np.arange(len(nodes)), len(nodes))
    return Result(statistic, freedom, math.exp(log_p))


def encoded(*columns):
    """Rows and sizes from columns of integers (discrete; -1 is a blank) and of floats."""
    columns = [np.asarray(column) for column in columns]
    numeric = [column.dtype.kind == "f" for column in columns]
    values, mask = np.array(columns, dtype=float), np.array(numeric)[:, None]
    codes, length = np.where(mask, 0, values).astype(np.int16), len(columns[0])
    sizes = np.where(numeric, 0, codes.max(axis=1) + 1).astype(np.int64)
    return Partition(codes, values * mask, np.ones(length), np.zeros(length, dtype=np.int32)), sizes


def reference_table(name):
    with (REFERENCE / TABLES[name]["file"]).open() as lines:
        names, *cells = csv.reader(lines)
    columns = []
    for column in zip(*cells, strict=True):
        states = sorted(set(column) - {""})
        labels = states[0][0].isalpha()
        columns.append([(states.index(cell) if cell else -1) if labels else float(cell) for cell in column])
    return names, *encoded(*columns)


@pytest.mark.parametrize("table", TABLES)
def test_results_equal_bnlearns(table, either_form):
    names, rows, sizes = reference_table(table)
    for entry in TABLES[table]["tests"]:
        a, b, *given = (names.index(name) for name in (entry["x"], entry["y"], *entry["given"]))
        if sizes[a] and sizes[b] and not sizes[given].all():
            continue  # bnlearn's statistic is wrong here
        expected = pytest.approx((entry["statistic"], entry["df"], entry["p_value"]), rel=1e-8, abs=0)
        assert independence_test(rows, sizes, a, b, given, entry["test"]) == expected, entry
        assert independence_test(rows, sizes, b, a, given[::-1], entry["test"]) == expected, entry


def test_two_discrete_variables_given_continuous_ones():
    random, p_values = np.random.default_rng(0), []
    for _ in range(100):
        a, b = random.integers(2, size=400), random.integers(3, size=400)
        shadow = 3.0 * b + random.normal(size=400)
        rows, sizes = encoded(a, b, shadow, shadow + random.normal(size=400), shadow + 3 * a)
        result = independence_test(rows, sizes, 0, 1, [2, 3])
        assert independence_test(rows, sizes, 1, 0, [3, 2]) == pytest.approx(result)
        p_values.append(result.p_value)
    assert result.freedom == 2 * (1 + 5)
    assert 0.4 < np.mean(p_values) < 0.6
    assert independence_test(rows, sizes, 0, 1, [4]).p_value < 1e-6  # a common effect


QUESTIONS = [
    *(("mixed", "mi-cg", nodes) for nodes in ([0, 1], [0, 3, 1], [3, 4, 0, 2], [1, 4, 0, 3], [0, 1, 3, 4])),
    *(("gaussian", test, [2, 3, 0, 1]) for test in ("cor", "zf", "mi-g", "mi-cg")),
    *(("discrete", test, [1, 2, 0]) for test in ("mi", "x2", "mi-adf", "x2-adf")),
]


@pytest.mark.parametrize(("table", "test", "nodes"), QUESTIONS)
def test_blank_rows_are_left_out_and_weights_are_repeats(table, test, nodes):
    _, rows, sizes = reference_table(table)
    random = np.random.default_rng(1)
    cells, repeats = random.random(rows.codes.shape) < 0.1, random.integers(1, 4, len(rows))
    gappy = replace(rows.without(cells), weights=repeats.astype(float))
    complete = rows.take(np.repeat(np.arange(len(rows)), repeats * ~cells[nodes].any(axis=0)))
    a, b, *given = nodes
    expected = independence_test(complete, sizes, a, b, given, test)
    assert independence_test(gappy, sizes, a, b, given, test) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("test", TESTS)
def test_degenerate_columns_give_p_values(test, either_form):
    x = np.arange(60) % 3 if test.removesuffix("-adf") in ("mi", "x2") else np.sin(np.arange(60))
    rows, sizes = encoded(x, x, x * 0, x, x)
    rows = rows.without(np.arange(5)[:, None] == np.full(60, 4))
    assert independence_test(rows, sizes, 0, 1, [], test).p_value < 1e-20
    for other, given in ((2, []), (4, []), (1, [4]), (1, [3])):  # constant, blank, given a blank, given a copy
        assert independence_test(rows, sizes, 0, other, given, test).p_value > 0.3


def test_too_many_joint_states_give_no_statistic_and_an_unsuited_test_is_refused():
    rows, sizes = encoded(*[np.arange(200)] * 3, np.ones(200))
    assert math.isnan(independence_test(rows, sizes, 0, 1, [2]).statistic)
    assert math.isnan(independence_test(rows, sizes, 3, 0, [1, 2]).statistic)
    with pytest.raises(UsageError, match="use mi-cg"):
        independence_test(rows, sizes, 0, 3, test="cor")


def test_choosing_a_test():
    assert [choose_test(None, family) for family in ([COIN], [LENGTH], [COIN, LENGTH])] == ["mi", "cor", "mi-cg"]
    assert choose_test("X2", [COIN]) == "x2"
    with pytest.raises(UsageError, match="for discrete variables, unlike 'length'; use cor, zf, mi-g, mi-cg"):
        choose_test("mi", [LENGTH])
    with pytest.raises(UsageError, match=r"for continuous variables, unlike 'coin'; use mi-cg$"):
        choose_test("zf", [COIN, LENGTH])
    with pytest.raises(UsageError, match=r"no test 'g2'.* mi, x2, mi-adf, x2-adf"):
        choose_test("g2", [COIN])


@pytest.mark.parametrize("freedom", [0.5, 1, 2, 7, 100, 5001, 1e6])
def test_tails_equal_scipys(freedom):
    for p in (1 - 1e-9, 0.9, 0.5, 0.3, 0.05, 1e-8, 1e-200):
        assert chi_square_tail(special.chdtri(freedom, p), freedom) == pytest.approx(p, rel=1e-7, abs=0)
    for t in (1e-6, 0.5, 1.7, 1.8, 4.0, 30.0):
        tail = log_correlation_tail(t * t / (freedom + t * t), freedom / (freedom + t * t), freedom)
        assert math.exp(tail) == pytest.approx(2 * special.stdtr(freedom, -t), rel=1e-7, abs=0)


def test_the_ends_of_the_tails():
    assert chi_square_tail(0, 3) == chi_square_tail(-1e-12, 3) == chi_square_tail(5, 0) == 1
    assert chi_square_tail(math.inf, 3) == 0
    assert log_chi_square_tail(1e6, 2) == pytest.approx(-5e5)
