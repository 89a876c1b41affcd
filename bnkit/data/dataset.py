"""Partitions that can be read again. Statistics add up over them in a fixed order."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bnkit.data.partition import Partition, joined
from bnkit.runtime.executor import distributed
from bnkit.runtime.random import derived

Result = TypeVar("Result")


class Summary(NamedTuple):
    """Weighted totals; the arrays have an entry for each variable."""

    length: int  # rows as stored
    rows: float
    series: float
    observed: Any
    means: Any
    variances: Any  # 1 where a variable has no spread to measure
    complete: bool


def _tally(part: Partition) -> tuple[Any, ...]:
    complete = bool(part.codes.min(initial=0) >= 0)
    total = float(part.weights.sum())
    observed = np.full(len(part.codes), total)
    if not complete:
        observed = np.array([part.weights @ (codes >= 0) for codes in part.codes])
    means, squares = np.zeros((2, len(part.codes)))
    if len(part.reals):
        means = part.reals @ part.weights / np.maximum(observed, 1e-300)
    for place, column in enumerate(part.reals):  # one at a time, they stay in the cache
        deviations = column - means[place] if complete else (column - means[place]) * (part.codes[place] >= 0)
        squares[place] = np.square(deviations, out=deviations) @ part.weights
    return len(part), total, part.weights[part.starts].sum(), observed, means, squares, complete


class Dataset(ABC):
    @abstractmethod
    def map(self, job: Callable[[Partition], Result]) -> Iterator[Result]:
        """The job's result for each partition, in order."""

    @abstractmethod
    def changed(self, change: Callable[[Partition], Partition]) -> "Dataset":
        """The same rows after a change that treats each series by itself."""

    def total(self, job: Callable[[Partition], Result]) -> Result:
        return reduce(operator.add, self.map(job))

    @cached_property
    def summary(self) -> Summary:
        lengths, rows, series, counts, means, squares, complete = map(np.array, zip(*self.map(_tally), strict=True))
        observed = counts.sum(axis=0)
        divisor = np.maximum(observed, 1e-300)
        mean = (counts * means).sum(axis=0) / divisor
        variances = (squares + counts * (means - mean) ** 2).sum(axis=0) / divisor
        variances[variances <= 1e-28 * mean**2] = 1.0
        return Summary(int(lengths.sum()), rows.sum(), series.sum(), observed, mean, variances, bool(complete.all()))

    def gathered(self, most_rows: int | None = None, seed: int = 0) -> Partition:
        """All rows as one partition, or a random sample of whole series if there are more than `most_rows`."""
        share = 1.0 if most_rows is None else most_rows / max(self.summary.length, 1)

        def sample(part: Partition) -> Partition:
            if share >= 1:
                return part
            draws = np.random.default_rng(derived(seed, part.key)).random(len(part.starts))
            return part.take_series(np.flatnonzero(draws <= max(share, draws.min(initial=1.0))))

        return joined(list(self.map(sample)))


class Resident(Dataset):
    """Rows held in memory."""

    def __init__(self, rows: Partition) -> None:
        self.rows = rows

    @cached_property
    def parts(self) -> Sequence[Partition]:
        return self.rows.split()

    def map(self, job: Callable[[Partition], Result]) -> Iterator[Result]:
        return distributed(job, self.parts) if len(self.parts) > 1 else map(job, self.parts)

    def changed(self, change: Callable[[Partition], Partition]) -> Dataset:
        return Resident(change(self.rows))

    def gathered(self, most_rows: int | None = None, seed: int = 0) -> Partition:
        return self.rows if most_rows is None or len(self.rows) <= most_rows else super().gathered(most_rows, seed)


class Streamed(Dataset):
    """Rows read afresh on each pass. `scan` applies a job to each chunk of them, in order."""

    def __init__(self, scan: Callable[[Callable[[Partition], Any]], Iterator[Any]]) -> None:
        self.scan = scan

    def map(self, job: Callable[[Partition], Result]) -> Iterator[Result]:
        for results in self.scan(lambda rows: [job(part) for part in rows.split(coarse=True)]):
            yield from results

    def changed(self, change: Callable[[Partition], Partition]) -> Dataset:
        return Streamed(lambda job: self.scan(lambda rows: job(change(rows))))
