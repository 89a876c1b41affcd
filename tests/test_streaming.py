"""A table that is streamed gives the answers of one that is held in memory."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from commands import bnkit, refusal, written
from panels import assert_same, drawn, in_parts, large_input, random_model, table

from bnkit.data import table as tables

ROW_JOBS = [
    "score parts -m model.json -s loglik",
    "score parts -m model.json --by row",
    "impute parts -m model.json",
    "query model.json --data parts -t X1 -t D0",
]


@pytest.fixture
def stream(monkeypatch):
    def start():
        monkeypatch.setenv("BNKIT_RESIDENT_CELLS", "10")
        monkeypatch.setattr(tables, "BUCKET_CELLS", 600)
        monkeypatch.setattr(tables, "_MERGED_ROWS", 64)

    return start


@pytest.fixture(params=["static csv", "static parquet", "panel csv", "panel parquet"])
def keys(request):
    """The options that a fresh model of the parts needs."""
    large_input(*request.param.split())
    return ["--id", "series", "--time", "step"] * request.param.startswith("panel")


def test_rows_are_answered_alike(keys, stream):
    jobs = [*ROW_JOBS, *["query model.json --data parts --horizon 1"] * bool(keys)]
    held = [bnkit(*job.split()).rows for job in jobs]
    stream()
    for job, expected in zip(jobs, held, strict=True):
        one, two = (bnkit(*job.split(), "--jobs", count) for count in (1, 2))
        assert one == two
        assert_same(one.rows, expected)


def test_fits_agree(keys, stream):
    def loglik(model):
        return bnkit("score", "parts", "-s", "loglik", stdin=model).values

    words = ["fit", "parts", "-m", "structure.txt", *keys, "--tol", 0, "--max-iter", 4]
    held = bnkit(*words).out
    stream()
    one, two = (bnkit(*words, "--jobs", count).out for count in (1, 2))
    assert one == two
    assert json.loads(one)["variables"] == json.loads(held)["variables"]
    assert loglik(one) == pytest.approx(loglik(held))


def test_searches_agree(keys, stream):
    words = ["learn-structure", "parts", *keys, "--algorithm", "hc", "-s", "bic", "--to", "string"]
    held = bnkit(*words).out
    stream()
    assert bnkit("compare", bnkit(*words).out, held).values["shd"] == 0


def test_draws_and_details_do_not_depend_on_threads(keys, stream):
    stream()
    words = ["impute", "parts", "-m", "model.json", "--method", "sample"]
    one, two = (bnkit(*words, "--jobs", count, "--details", f"{count}.csv") for count in (1, 2))
    assert (one, Path("1.csv").read_text()) == (two, Path("2.csv").read_text())


def test_parts_become_one_parquet_file(keys, stream):
    bnkit("impute", "parts", "-m", "model.json", "-o", "held.parquet")
    stream()
    bnkit("impute", "parts", "-m", "model.json", "-o", "streamed.parquet")
    held, streamed = pq.read_table("held.parquet"), pq.read_table("streamed.parquet")
    assert streamed.schema == held.schema
    assert streamed["X0"].to_pylist() == pytest.approx(held["X0"].to_pylist())


def test_a_streamed_batch_resumes(stream):
    rows = drawn(random_model("gaussian"), 30, 8)
    early, late = ([row for row in rows if (int(row["step"]) < 3) == first] for first in (True, False))
    whole = bnkit("query", "model.json", "--data", table("a.csv", early + late)).rows
    words = ["query", "model.json", "--checkpoint", "state.json", "--strict", "--data"]
    bnkit(*words, table("a.csv", early))
    stream()
    found = bnkit(*words, in_parts(late, "csv"))
    assert_same(found.rows, whole[len(early) :])
    assert bnkit(*words, "parts") == found


def test_rows_that_share_a_step_are_counted_once(stream):
    large_input("panel", "csv")
    words = ["fit", "parts", "-m", "[D0|D0@-1]", "--id", "series", "--time", "step", "--every", "2"]
    held = bnkit(*words).err
    stream()
    assert bnkit(*words).err == held != ""


def test_the_step_is_found_from_all_series(stream):
    visits = [(series, 0) for series in range(300)] + [(7, 5), (7, 10), (8, 5)]
    in_parts([{"id": series, "t": t, "x": "ab"[(series + t) % 2]} for series, t in visits], "csv")
    stream()
    model = json.loads(bnkit("fit", "parts", "-m", "[x|x@-1]", "--id", "id", "--time", "t").out)
    assert model["reading"]["clock"]["step"] == 5


def test_a_bad_late_part_is_named_and_leaves_no_output(keys, stream):
    stream()
    row = {"series": 99, "step": 0} if keys else {}
    table("parts/9.csv", [row | {"D0": "odd", "D1": "a", "X0": 1.5, "X1": 1.5}])
    assert "9.csv, row 1" in refusal("impute", "parts", "-m", "model.json", "-o", "out.csv")
    assert not Path("out.csv").exists()


def test_a_part_may_be_empty(keys, stream):
    held = bnkit("impute", "parts", "-m", "model.json")
    written("parts/1a.csv", held.out.splitlines()[0])
    stream()
    assert_same(bnkit("impute", "parts", "-m", "model.json").rows, held.rows)


def test_parts_with_few_times_each_can_hold_many_together(stream):
    Path("parts").mkdir()
    for part in range(3):
        times = range(90 * part, 90 * part + 90)
        lines = (f"{series},{time},{'ab'[(series + time // 3) % 2]}" for time in times for series in range(4))
        written(f"parts/{part}.csv", "\n".join(["id,t,A", *lines]))
    words = ("score", "parts", "-m", "[A|A@-1]", "--id", "id", "--time", "t")
    held = bnkit(*words).values
    stream()
    assert bnkit(*words).values == pytest.approx(held)
