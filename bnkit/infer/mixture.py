"""A continuous variable's posterior in each of many rows: a mixture of Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnkit.variables import Array


@dataclass(frozen=True)
class Mixture:
    """The arrays list components. A row with none gets NaN for everything."""

    length: int
    rows: Array
    weights: Array
    means: Array
    variances: Array

    def expected(self, values: Array) -> Array:
        totals = np.bincount(self.rows, self.weights, self.length)
        return np.bincount(self.rows, self.weights * values, self.length) / np.where(totals > 0, totals, np.nan)

    def exponential(self) -> "Mixture":
        """Gaussians with the means and variances of the components' exponentials."""
        means = np.exp(np.minimum(self.means + self.variances / 2, 150.0))
        return replace(self, means=means, variances=np.expm1(np.minimum(self.variances, 150.0)) * means**2)

    def moments(self, log: bool = False) -> tuple[Array, Array]:
        """Means and standard deviations, of the exponential if the variable is a logarithm."""
        own = self.exponential() if log else self
        mean = own.expected(own.means)
        return mean, np.sqrt(own.expected(own.variances + (own.means - mean[own.rows]) ** 2))

    def below(self, points: Array) -> Array:
        """The probability of a value under each row's point; a point mass on it counts half."""
        from scipy.special import ndtr

        return self.expected(ndtr((points[self.rows] - self.means) / np.sqrt(np.maximum(self.variances, 1e-200))))

    def quantile(self, level: float) -> Array:
        from statistics import NormalDist

        # The mixture's quantile lies between the least and the greatest of its components'.
        own = self.means + NormalDist().inv_cdf(level) * np.sqrt(self.variances)
        low, high = np.full((2, self.length), np.nan)
        np.fmin.at(low, self.rows, own)
        np.fmax.at(high, self.rows, own)
        for _ in range(50 if (high > low).any() else 0):
            middle = (low + high) / 2
            short = self.below(middle) < level
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    def within(self, rows: slice) -> "Mixture":
        """These rows alone, numbered from 0."""
        kept = (self.rows >= rows.start) & (self.rows < rows.stop)
        arrays = (self.rows[kept] - rows.start, self.weights[kept], self.means[kept], self.variances[kept])
        return Mixture(rows.stop - rows.start, *arrays)

    def __add__(self, other: "Mixture") -> "Mixture":
        return _pooled([self, other], self.length)


def _pooled(mixtures: Sequence[Mixture], length: int) -> Mixture:
    names = ("rows", "weights", "means", "variances")
    return Mixture(length, *(np.concatenate([getattr(own, name) for own in mixtures]) for name in names))


def end_to_end(mixtures: Sequence[Mixture]) -> Mixture:
    starts = np.cumsum([0, *(own.length for own in mixtures)]).tolist()
    return _pooled(
        [replace(own, rows=own.rows + start) for own, start in zip(mixtures, starts, strict=False)], starts[-1]
    )
