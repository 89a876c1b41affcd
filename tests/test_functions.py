"""`import bnkit`, on polars frames."""

import gzip

import commands
import numpy as np
import polars as pl
import pytest
from made import ab, made, numbers_of
from polars.testing import assert_frame_equal
from pytest import approx

import bnkit

MODEL = "[flag][kind|flag][level|flag][grade][text|kind][x|flag][y|x][n|x]"


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    flag, x = random.random(200) < 0.5, random.normal(size=200)
    labels = np.where(flag ^ (random.random(200) < 0.1), "low", "high")
    whole = pl.DataFrame([
        pl.Series("flag", flag), pl.Series("kind", labels, pl.Categorical),
        pl.Series("level", labels[::-1], pl.Enum(["low", "high"])),
        pl.Series("grade", random.integers(1, 4, 200), pl.Int8),
        pl.Series("text", np.where(labels == "low", "01", "1")), pl.Series("x", x + 3 * flag),
        pl.Series("y", 2 * x + random.normal(size=200), pl.Float32),
        pl.Series("n", (50 + 10 * x).astype(int), pl.UInt16),
    ])  # fmt: skip
    return whole.select(pl.when(pl.Series(random.random(200) > 0.1)).then(name).alias(name) for name in whole.columns)


@pytest.mark.filterwarnings("ignore::bnkit.BnkitWarning")
@pytest.mark.parametrize("lazy", [False, True])
def test_the_pipeline_keeps_types_and_observed_cells(frame, lazy):
    data = frame.lazy() if lazy else frame
    filled = bnkit.impute(data, bnkit.fit(data, bnkit.learn_structure(data)))
    assert filled.schema == frame.schema and not any(filled.null_count().row(0))
    for name in frame.columns:
        assert filled[name].filter(frame[name].is_not_null()).equals(frame[name].drop_nulls())


def test_functions_equal_the_commands(frame):
    frame.write_parquet("t.parquet")
    network = bnkit.fit(frame, MODEL, iss=5, max_iter=50)
    commands.bnkit("fit", "t.parquet", "-m", MODEL, "--iss", 5, "--max-iter", 50, "-o", "model.json")
    assert numbers_of(network) == approx(numbers_of(bnkit.load("model.json")))
    found = bnkit.score(frame, network, score=["loglik", "bic"])
    assert dict(found.rows()) == approx(
        commands.bnkit("score", "t.parquet", "-m", "model.json", "-s", "loglik,bic").values
    )
    assert dict(bnkit.compare(network, "model.json").rows())["kl"] == approx(0)


def test_answers_for_each_row(frame):
    network = bnkit.fit(frame, MODEL)
    found = bnkit.query(network, data=frame, target=["kind", "x"])
    assert found.columns[-4:] == ["x.sd", "x.lower", "x.upper", "status"] and len(found) == len(frame)
    assert bnkit.score(frame, network, by="row")["loglik"].sum() == approx(
        bnkit.score(frame, network, score="loglik")[0, 1]
    )
    filled, details = bnkit.impute(frame, network, details=True)
    assert len(details) == sum(frame.null_count().row(0)) and filled.schema == frame.schema
    assert bnkit.query(network, target="x", evidence={"flag": True})["mean"][0] == approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [({"B": "y"}, 0.14 / 0.22), ("B=y", 0.14 / 0.22), ({"B": {"n", "y"}}, 0.2), ({"B": {"n": 1, "y": 2}}, 0.34 / 1.22),
     ({"B": np.array([1.0, 2.0])}, 0.34 / 1.22)],
)  # fmt: skip
def test_forms_of_evidence(evidence, expected):
    found = bnkit.query(ab(), target="A", evidence=evidence)
    assert found["probability"][1] == approx(expected)
    assert found.dtypes == [pl.String, pl.String, pl.Float64, pl.Float64, pl.Float64]


def test_samples_can_be_fitted_and_saved(tmp_path):
    truth = made(A=("", "n y", [0.5, 0.5]), X=("A", [[0], [3]], [1, 1]))
    rows = bnkit.sample(truth, 2000, blank=0.1)
    assert rows.shape == (2000, 2) and rows["X"].dtype == pl.Float64
    bnkit.save(bnkit.fit(rows, truth), tmp_path / "fit.json")
    assert dict(bnkit.compare(tmp_path / "fit.json", truth).rows())["kl"] < 0.01
    assert_frame_equal(rows, bnkit.sample(truth, 2000, blank=0.1))


def test_inspecting_converting_and_plotting(frame):
    assert bnkit.inspect(frame)["Columns"]["blank"].to_list() == list(frame.null_count().row(0))
    assert bnkit.inspect(ab())["Model"].height == 6 and len(bnkit.inspect(frame, missing=True)) == 5
    assert bnkit.inspect("[A][B|A][C]", blanket="A").rows() == [("B",)]
    assert len(bnkit.convert("[A][B|A]", cpdag=True).undirected) == 1
    assert b'"A" -> "B"' in bnkit.plot(ab(), to="dot", evidence={"B": "y"})


def test_notices_are_warnings_and_refusals_are_errors(frame):
    with pytest.warns(bnkit.BnkitWarning, match="converged"):
        bnkit.fit(frame, MODEL, max_iter=1)
    for options, message in [
        ({"iters": 3}, "max_iter"),
        ({"method": "soft"}, "hard-em"),
        ({"max_iter": "3"}, "whole number"),
    ]:
        with pytest.raises(bnkit.BnkitError, match=message):
            bnkit.fit(frame, MODEL, **options)


def test_save_gzips_as_the_command_line_does(tmp_path):
    bnkit.save(bnkit.load("[A][B|A]"), tmp_path / "graph.txt.gz")
    assert gzip.decompress((tmp_path / "graph.txt.gz").read_bytes()).strip() == b"[A][B|A]"
