"""A text table that spans many blocks reads as the standard library reads it whole."""

import csv
import io
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from commands import bnkit, refusal, written
from hypothesis import given, settings
from hypothesis import strategies as st

from bnkit.data.reading import Reading
from bnkit.formats import delimited, sniffing
from bnkit.formats.tables import open_table


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(delimited, "_LEAST_BLOCK_ROWS", 1)
    monkeypatch.setattr(sniffing, "_RECORDS", 50)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text('ab"\né', min_size=1, max_size=8).map("x{}y".format), min_size=1, max_size=30),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(24, 80),
)
def test_no_cut_splits_a_quoted_cell(notes, ending, encoding, size):
    rows, text = [[note, str(place), note[::-1]] for place, note in enumerate(notes)], io.StringIO()
    csv.writer(text, lineterminator=ending).writerows([["first", "n", "last"], *rows])
    with mock.patch.multiple(delimited, _BLOCK_BYTES=size, _LEAST_BLOCK_ROWS=0):
        table = open_table((text.getvalue() + 2 * ending).encode(encoding), Reading(encoding=encoding)).whole.table
    assert [list(row.values()) for row in table.to_pylist()] == rows


def test_inch_marks_are_text_in_any_block(small_blocks):
    sizes = [f'{place}" disk' if place % 170 == 3 else "none" for place in range(900)]
    Path("t.csv").write_text("\n".join(["Stock", 'of 5" disks', "size,a,b", *(f"{size},x,y" for size in sizes)]))
    assert open_table("t.csv", Reading()).whole.table["size"].to_pylist() == sizes


def test_empty_lines_stay_steps_at_any_cut(small_blocks):
    cells = [None if place % 3 else "abc"[place % 2] for place in range(901)]
    Path("t.csv").write_text("\n".join(["x", *(cell or "" for cell in cells)]) + "\n" * 500)
    assert open_table("t.csv", Reading(), "steps").whole.table["x"].to_pylist() == cells


def test_a_late_short_row_is_named_by_its_place_in_the_file(small_blocks):
    lines = ["a,b", *["x,y"] * 700, "x", "x,y"]
    assert "row 701:" in refusal("inspect", written("t.csv", "\n".join(lines)))


@pytest.mark.parametrize("marks", [('"', '"'), ('"Al', 'Bo"'), ('"Al', '"Bo')])
@pytest.mark.parametrize("place", range(3))
def test_stray_quotes_do_not_swallow_rows(marks, place):
    rows = [[f"p{number % 2}", "q", "r"] for number in range(9)]
    rows[3][place], rows[6][place] = marks
    Path("t.csv").write_text("\n".join(["a,b,c", *map(",".join, rows)]) + "\n")
    assert "row 4: the quote before" in refusal("inspect", "t.csv")


def test_an_address_on_two_lines_is_one_cell():
    written("t.csv", 'a,b,c / x,y,"1 High St\nYork, North, UK" / z,y,none')
    assert open_table("t.csv", Reading()).whole.table["c"].to_pylist() == ["1 High St\nYork, North, UK", "none"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('g,note / b,none / a,"Dear Bo\nthanks, Al"', "Dear Bo\nthanks, Al"),
        ('g,note, / b,none, / a,"hi\n",', "hi\n"),
        ('g,note / b,none / a,"hi\n" / # end', "hi\n"),
    ],
)
def test_a_closed_note_is_no_stray_quote(text, note):
    assert open_table(written("t.csv", text), Reading()).whole.table["note"].to_pylist() == ["none", note]


@pytest.mark.parametrize("resident", ["10", "1000000"])
class TestColumnsThatStartAsMeasurements:
    @pytest.fixture(autouse=True)
    def _setting(self, resident, small_blocks, monkeypatch):
        monkeypatch.setenv("BNKIT_RESIDENT_CELLS", resident)

    def fitted(self, cells):
        written("t.csv", "\n".join(["x,g", *(f"{cell},{'ab'[place % 2]}" for place, cell in enumerate(cells))]))
        return bnkit("fit", "t.csv", "-m", "[x][g]", "--estimator", "mle").out

    def test_codes_keep_their_spelling(self):
        codes = [f"{250 + place}.10" for place in range(60)] + ["V10", "V11", "E8", "E9"] * 100
        assert set(json.loads(self.fitted(codes))["variables"][0]["states"]) == set(codes)

    def test_later_markers_are_blanks(self):
        numbers = np.random.default_rng(0).normal(size=200).round(4)
        model = self.fitted([*numbers[:100], "NA", " ? ", "", *numbers[100:]])
        assert float(bnkit("query", "-t", "x", stdin=model).rows[0]["mean"]) == pytest.approx(numbers.mean())

    def test_a_later_word_is_named(self):
        written("t.csv", "\n".join(["x,g", *(f"{place}.5,a" for place in range(300)), "lost,a"]))
        assert "row 301: column 'x' holds numbers, but also 'lost'" in refusal("fit", "t.csv", "-m", "[x][g]")

    def test_a_later_infinity_is_named_as_typed(self):
        written("t.csv", "\n".join(["x,g", *(f"{place}.5,a" for place in range(300)), "Inf,a"]))
        assert "row 301: column 'x' holds 'Inf'" in refusal("fit", "t.csv", "-m", "[x][g]")
        bnkit("fit", "t.csv", "-m", "[x][g]", "--na", "Inf")


def test_each_part_keeps_its_own_decimal_mark():
    Path("parts").mkdir()
    written("parts/a.csv", "\n".join(["x,g", *(f"{place}.5,a" for place in range(30))]))
    written("parts/b.csv", "\n".join(["x;g", "0,5;b", *(f"1.{place:03};b" for place in range(29))]))
    model = bnkit("fit", "parts", "-m", "[x][g]", "--estimator", "mle").out
    mean = np.mean([*np.arange(30) + 0.5, 0.5, *range(1000, 1029)])
    assert float(bnkit("query", "-t", "x", stdin=model).rows[0]["mean"]) == pytest.approx(mean)
