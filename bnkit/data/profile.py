"""What a column holds, added up over chunks: all that is needed to give it a type."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from bnkit.data.cells import Cells, cells_of, is_text, mask_of
from bnkit.data.source import Chunk, Source
from bnkit.runtime import limits
from bnkit.runtime.executor import threaded
from bnkit.variables import Array

FEW = 10  # distinct numbers that can still be labels
SAMPLE = 200_000  # numbers kept for choosing bin edges


@dataclass(frozen=True)
class Profile:
    rows: int
    observed: int
    numbers: int  # of the observed cells
    distinct: int  # an upper bound, where `labels` is None
    labels: Counter[str] | None  # None if there are too many, or they are plainly measurements
    least: float = math.inf
    greatest: float = -math.inf
    whole: bool = True
    padded: bool = False  # some number has a leading zero, as codes do
    marked: frozenset[str] = frozenset()  # the missing-value markers that occur
    word: tuple[str, str] | None = None  # the place and text of the first cell that is no number
    sample: Array = field(default_factory=lambda: np.zeros(0))

    def __add__(self, other: "Profile") -> "Profile":
        labels = None if self.labels is None or other.labels is None else self.labels + other.labels
        distinct = self.distinct + other.distinct if labels is None else len(labels)
        numbers = self.numbers + other.numbers
        share = min(1.0, SAMPLE / max(numbers, 1))
        return Profile(
            self.rows + other.rows,
            self.observed + other.observed,
            numbers,
            distinct,
            labels if distinct <= limits.STATES else None,
            min(self.least, other.least),
            max(self.greatest, other.greatest),
            self.whole and other.whole,
            self.padded or other.padded,
            self.marked | other.marked,
            self.word or other.word,
            np.sort(np.concatenate([_thinned(part.sample, part.numbers * share) for part in (self, other)])),
        )


def _thinned(ordered: Array, count: float) -> Array:
    return ordered if len(ordered) <= count else ordered[np.linspace(0, len(ordered) - 1, round(count)).astype(int)]


def _labels(cells: Cells) -> tuple[Counter[str] | None, int, frozenset[str]]:
    """The labels with their counts, their number, and the markers."""
    cells = cells.grouped
    used = cells.repeats > 0
    if np.count_nonzero(used) > 2 * limits.STATES:
        return None, int(np.count_nonzero(used)), frozenset()
    labels: Counter[str] = Counter()
    markers = set()
    for text, count, blank in zip(cells.typed.to_pylist(), cells.repeats.tolist(), cells.blank.tolist(), strict=True):
        if count and blank:
            markers.add(text)
        elif count:
            labels[text] += count
    return labels if len(labels) <= limits.STATES else None, len(labels), frozenset(markers)


def _profile(chunk: Chunk, name: str, markers: tuple[str, ...], as_labels: bool, sampled: bool) -> Profile:
    cells = cells_of(chunk, name, markers)
    values, words = cells.numeric
    counted = ~np.isnan(values) if cells.index is None else ~np.isnan(values) & (cells.repeats > 0)
    present, numbers = values if counted.all() else values[counted], cells.count(counted)
    whole = bool((present[:64] == np.floor(present[:64])).all() and (present == np.floor(present)).all())
    padded = whole and numbers > 0 and is_text(cells.typed.type)
    padded = padded and bool((mask_of(pc.match_substring_regex(cells.typed, r"^0\d")) & counted).any())
    word = cells.first_row(words)
    if as_labels or word or padded or all(len(set(present[:count].tolist())) <= FEW for count in (32, 1000)):
        labels, distinct, marked = _labels(cells)
    else:
        labels, distinct, marked = None, len(np.unique(present)) if whole else numbers, frozenset()
    return Profile(
        chunk.table.num_rows,
        cells.count(~cells.blank),
        numbers,
        distinct,
        labels,
        present.min(initial=math.inf),
        present.max(initial=-math.inf),
        whole,
        padded,
        marked,
        (chunk.where(word[0]), word[1]) if word else None,
        np.sort(np.repeat(present, cells.repeats[counted])) if sampled else np.zeros(0),
    )


def profiles(
    source: Source, names: Sequence[str], markers: tuple[str, ...], discrete: Collection[str], binned: Collection[str]
) -> dict[str, Profile]:
    def of_chunk(chunk: Chunk) -> list[Profile]:
        mapper = threaded if chunk.table.num_rows > 20_000 else map
        return list(mapper(lambda name: _profile(chunk, name, markers, name in discrete, name in binned), names))

    totals: list[Profile] = []
    for found in source.scan(of_chunk) if names else ():
        totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else found
    return dict(zip(names, totals, strict=True))
