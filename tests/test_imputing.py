"""What `impute` writes."""

import csv
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import bnkit, refusal, written
from panels import column, drawn, random_model, table


def fitted(text, structure, *options):
    bnkit("fit", written("train.csv", text), "-m", structure, "--estimator", "mle", *options, "-o", "model.json")


def filled(text, *options):
    return bnkit("impute", written("a.csv", text), "-m", "model.json", *options)


def read(path):
    with open(path) as file:
        return list(csv.DictReader(file))


@pytest.fixture
def _pair():
    fitted("A,B,n / n,n,40 / y,n,30 / y,y,30", "[A][B|A]", "--count", "n")


@pytest.fixture
def _line():
    """y is near 2x, and k counts up to x from zero."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 30, 400)
    y, k = 2 * x + random.normal(size=400), np.maximum(x + random.normal(size=400), 0).round().astype(int)
    rows = [{"x": a - 1, "y": b, "k": c} for a, b, c in zip(x, y, k, strict=True)]
    bnkit("fit", table("train.csv", rows), "-m", "[x][y|x][k|x]", "-o", "model.json")


@pytest.mark.usefixtures("_pair")
class TestLabels:
    @pytest.mark.parametrize(("method", "line"), [("cell", "y,n"), ("joint", "n,n")])
    def test_modes(self, method, line):
        assert filled("A,B / ?,NA", "--method", method).out == f"A,B\n{line}\n"

    def test_draws_follow_the_joint_and_the_seed(self):
        text = "A,B" + " / ," * 2000
        found = filled(text, "--method", "sample").out
        shares = {line: count / 2000 for line, count in Counter(found.split()[1:]).items()}
        assert shares == pytest.approx({"n,n": 0.4, "y,n": 0.3, "y,y": 0.3}, abs=0.04)
        assert filled(text, "--method", "sample").out == found != filled(text, "--method", "sample", "--seed", 1).out

    def test_other_columns_pass_through(self):
        assert filled('note,B,A / "a, b",y, / NA,,n / 007,n,y').out == 'note,B,A\n"a, b",y,y\nNA,n,n\n007,n,y\n'

    def test_details_give_each_fills_probability(self):
        filled("A,B / y,y / ,n", "--details", "details.csv")
        (row,) = read("details.csv")
        assert (row["row"], row["column"], row["value"], row["sd"]) == ("2", "A", "n", "")
        assert float(row["probability"]) == pytest.approx(4 / 7)

    def test_details_of_a_complete_table_are_empty(self):
        filled("A,B / y,y", "--details", "details.csv")
        assert read("details.csv") == []

    def test_multiple_draws_have_mices_layout(self):
        rows = filled("A,B / y,y / ,n / n,", "--draws", 2).rows
        assert [(row[".imp"], row[".id"]) for row in rows] == [(i, j) for i in "012" for j in "123"]
        assert [row["A"] + row["B"] for row in rows[:3]] == ["yy", "NAn", "nNA"]
        assert all({row["A"], row["B"]} <= {"n", "y"} for row in rows[3:])
        assert [row["B"] for row in rows[1::3]] == ["n"] * 3

    @pytest.mark.parametrize(
        "options", ["--learn", "--draws 2 --method cell", "--evaluate 0.1 --details d.csv", "--add-steps", "--level 2"]
    )
    def test_options_that_do_not_go_together(self, options):
        data = written("a.csv", "A,B / ,n")
        assert options.split()[0] in refusal("impute", data, "-m", "model.json", *options.split(), status=2)


@pytest.mark.usefixtures("_line")
class TestNumbers:
    @pytest.mark.parametrize("method", ["cell", "joint", "sample"])
    def test_counts_stay_whole_and_not_negative(self, method):
        rows = filled("x,y,k / -20,, / 10.50,,", "--method", method).rows
        assert (rows[0]["k"], rows[1]["k"].isdecimal(), rows[1]["x"]) == ("0", True, "10.50")
        assert column(rows, "y") == pytest.approx([-38, 23], abs=4)

    def test_details_give_intervals(self):
        filled("x,y,k / 10,,11", "--details", "details.csv", "--level", 0.9)
        (row,) = read("details.csv")
        value, deviation, lower, upper = (float(row[name]) for name in ("value", "sd", "lower", "upper"))
        assert (lower, upper) == pytest.approx((value - 1.644854 * deviation, value + 1.644854 * deviation))

    def test_parquet_keeps_its_types(self):
        source = pa.table({"x": pa.array([1.5, None], pa.float32()), "y": [None, 8.0], "k": pa.array([None, 4], "i2")})
        pq.write_table(source, "a.parquet")
        bnkit("impute", "a.parquet", "-m", "model.json", "-o", "b.parquet")
        found = pq.read_table("b.parquet")
        assert (found.schema.types, sum(own.null_count for own in found.columns)) == (source.schema.types, 0)

    def test_evaluation_beats_the_mean_and_is_calibrated(self):
        rows = bnkit("impute", "train.csv", "-m", "model.json", "--evaluate", 0.2).rows
        assert [(row["column"], row["metric"]) for row in rows] == [(name, "rmse") for name in "xyk"]
        assert all(float(row["error"]) < 0.5 * float(row["baseline"]) for row in rows)
        assert column(rows, "coverage") == pytest.approx([0.95] * 3, abs=0.08)


def test_a_column_with_one_value_keeps_its_blanks():
    found = bnkit("impute", written("a.csv", "age,B / adult,n / ,y / adult, / adult,n"), "-m", "[age][B]")
    assert (found.out, "'age'" in found.err) == ("age,B\nadult,n\n,y\nadult,n\nadult,n\n", True)


def test_an_impossible_row_keeps_its_blanks():
    fitted("A,B,C / n,n,a / y,y,b / y,y,b", "[A][B|A][C]")
    found = filled("A,B,C / y,n, / y,,a")
    assert (found.out, "row 1" in found.err) == ("A,B,C\ny,n,\ny,y,a\n", True)
    assert "row 1" in refusal("impute", "a.csv", "-m", "model.json", "--strict", status=3)


def test_draws_and_details_cover_added_steps():
    rows = drawn(random_model("gaussian"), 2, 6)
    table("a.csv", rows[:2] + rows[3:])
    draws = bnkit("impute", "a.csv", "-m", "model.json", "--draws", 2, "--add-steps").rows
    assert [(row["step"], row["X0"] == "NA") for row in draws[2::12]] == [("2", True), ("2", False), ("2", False)]
    bnkit("impute", "a.csv", "-m", "model.json", "--add-steps", "--details", "details.csv")
    added = [row["column"] for row in read("details.csv") if (row["row"], row["series"], row["step"]) == tuple("312")]
    assert sorted(added) == ["X0", "X1", "X2"]


def test_empty_text_stays_apart_from_a_null():
    pq.write_table(pa.table({"a": ["x", "y", "x"], "note": ["", None, "late"]}), "t.parquet")
    assert bnkit("impute", "t.parquet", "-m", "[a]").out == 'a,note\nx,""\ny,\nx,late\n'


@pytest.mark.parametrize("name", ["b\rc", "b\nc", "b,c"])
def test_a_name_that_would_break_the_header_is_quoted(name):
    pq.write_table(pa.table({"a": ["x", "y"], name: ["u", "v"]}), "t.parquet")
    assert bnkit("impute", "t.parquet", "-m", "[a]").out == f'a,"{name}"\nx,u\ny,v\n'
