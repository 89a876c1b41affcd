"""A mixture with a class for each row of the table: a row is a noisy copy of some other row, its donor.

In each column the copy has the donor's value, one near it in rank, or any value. EM learns those shares, so columns
that repeat within a patient or a site single out that subject's other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnkit.data.partition import Partition
from bnkit.infer.engine import Inexact, Marginal
from bnkit.infer.mixture import Mixture
from bnkit.runtime.kernels import index, kernel, runner
from bnkit.variables import Array, Variable

REACHES = np.array([0, 1 / 100, 1 / 25, 1 / 8, 1 / 3, 1])  # of the windows around a value, as shares of the rows
TRIAL_ROWS, TRIAL_DONORS, ITERATIONS = 256, 8, 8
_BLOCK_PAIRS = 1 << 19


@kernel
def add_affinities(ranks: Array, donor_ranks: Array, windows: Array, gains: Array, affinities: Array) -> None:
    """Add, for each row and donor, the gain of the narrowest window that holds both, in each column that both have."""
    for row in range(len(affinities)):
        for column in range(len(ranks)):
            own = ranks[column, row]
            for donor in range(donor_ranks.shape[1] if own >= 0 else 0):
                other = donor_ranks[column, index(donor)]
                window = windows[index(abs(other - own))] if other >= 0 else -1
                affinities[row, index(donor)] += gains[column, row, index(window + 1)]


def _values(variables: Sequence[Variable], part: Partition) -> Array:
    return np.array([part.codes[p] if v.size else part.reals[p] for p, v in enumerate(variables)], dtype=float)


@dataclass(frozen=True, eq=False)
class Donors:
    variables: Sequence[Variable]
    rows: Partition
    shares: Array  # variables by windows
    likeness: Array  # by variable: a number's correlation with its donor's, or a label's chance of being copied
    sharpness: float = 1.0  # under 1, more donors have a say

    @cached_property
    def _sorted(self) -> list[Array]:
        values = _values(self.variables, self.rows)
        return [np.sort(own[codes >= 0]) for own, codes in zip(values, self.rows.codes, strict=True)]

    @cached_property
    def _reaches(self) -> Array:
        return 2 * len(self.rows) * REACHES

    @cached_property
    def _windows(self) -> Array:
        """By the distance between two ranks."""
        return np.searchsorted(self._reaches, np.arange(2 * len(self.rows) + 1))

    @cached_property
    def _own_ranks(self) -> Array:
        return self._ranks(self.rows)

    def _ranks(self, part: Partition) -> Array:
        """Twice each cell's middle rank among the donors', or -1."""
        pairs = zip(self._sorted, _values(self.variables, part), strict=True)
        ranks = np.array([known.searchsorted(own) + known.searchsorted(own, "right") for known, own in pairs])
        return np.where(part.codes >= 0, ranks, -1)

    def _odds(self, ranks: Array) -> Array:
        """Variables by rows by windows: the window's share, over the share of all donors that fall in it."""
        found = []
        for own, theirs, shares in zip(ranks[..., None], self._own_ranks, self.shares, strict=True):
            known = np.sort(theirs[theirs >= 0])
            inside = known.searchsorted(own + self._reaches, "right") - known.searchsorted(own - self._reaches)
            found.append(shares * max(len(known), 1) / np.maximum(inside, 1))
        return np.array(found)

    def _chances(self, ranks: Array, odds: Array) -> Array:
        """Rows by donors, up to a factor for each row."""
        gains = np.zeros((*ranks.shape, len(REACHES) + 1))
        gains[..., 1:] = self.sharpness * np.log(odds[..., ::-1].cumsum(axis=-1)[..., ::-1])
        affinities = np.zeros((ranks.shape[1], len(self.rows)))
        add = runner(add_affinities, ranks.size * len(self.rows))
        add(np.ascontiguousarray(ranks), self._own_ranks, self._windows, gains, affinities)
        return np.exp(np.maximum(affinities - affinities.max(axis=1, keepdims=True), -600.0)) * self.rows.weights

    def improved(self, trial: Array, random: "np.random.Generator") -> "Donors":
        """A step of stochastic EM, in which each trial row draws donors other than itself."""
        ranks, rows = self._own_ranks[:, trial], np.arange(len(trial))
        odds = self._odds(ranks)
        chances = self._chances(ranks, odds)
        chances[rows, trial] = 0.0
        points = random.random((len(trial), TRIAL_DONORS))
        drawn = np.array([own.searchsorted(p * own[-1]) for own, p in zip(chances.cumsum(axis=1), points, strict=True)])
        theirs, own = self._own_ranks[:, drawn], ranks[..., None]
        both = (own >= 0) & (theirs >= 0)
        credit = odds[:, :, None] * (np.abs(own - theirs)[..., None] <= self._reaches) + 1e-300 * (REACHES == 1)
        counts = (credit / credit.sum(axis=-1, keepdims=True) * both[..., None]).sum(axis=(1, 2))
        counts += TRIAL_DONORS * (self.shares > 0)
        shares = counts / counts.sum(axis=1, keepdims=True)
        likeness, values = shares[:, 0].copy(), _values(self.variables, self.rows)
        for place in (place for place, variable in enumerate(self.variables) if variable.continuous):
            gaps = (values[place, trial, None] - values[place, drawn])[both[place]]
            likeness[place] = 1 - (gaps**2).mean() / (2 * self._sorted[place].var() + 1e-300) if len(gaps) else 0.0
        return replace(self, shares=shares, likeness=likeness.clip(0, 1 - 1e-6))

    def _terms(self, place: int) -> Array:
        """Donors by what is averaged over them: 1, and a label's indicators or a centred number and its square."""
        variable, seen = self.variables[place], self.rows.codes[place] >= 0
        if variable.size:
            return np.column_stack([seen, self.rows.codes[place, :, None] == np.arange(variable.size)])
        return (self.rows.reals[place, :, None] - self._sorted[place].mean()) ** np.arange(3) * seen[:, None]

    def marginals(self, part: Partition, targets: Sequence[int]) -> tuple[dict[int, Marginal], Inexact]:
        """Only those of blank cells mean anything."""
        terms = [self._terms(place) for place in targets]
        stacked, wanted = np.hstack(terms).astype(float), np.flatnonzero((part.codes[list(targets)] < 0).any(axis=0))
        usual = self.rows.weights @ stacked
        sums, ranks = np.tile(usual, (len(part), 1)), self._ranks(part)[:, wanted]
        odds, step = self._odds(ranks), max(_BLOCK_PAIRS // len(self.rows), 1)
        for block in (slice(first, first + step) for first in range(0, len(wanted), step)):
            sums[wanted[block]] = self._chances(ranks[:, block], odds[:, block]) @ stacked
        ends = np.cumsum([own.shape[1] for own in terms])[:-1]
        pieces = zip(targets, np.split(sums, ends, axis=1), np.split(usual, ends), strict=True)
        found = {place: self._marginal(place, a[:, 1:] / a[:, :1], b[1:] / b[0]) for place, a, b in pieces}
        return found, Inexact()

    def _marginal(self, place: int, donated: Array, usual: Array) -> Marginal:
        likeness = self.likeness[place]
        if self.variables[place].size:
            return likeness * donated + (1 - likeness) * usual
        means = self._sorted[place].mean() + likeness * donated[:, 0] + (1 - likeness) * usual[0]
        spread = np.maximum(donated[:, 1] - donated[:, 0] ** 2, 0.0)
        variances = likeness**2 * spread + (1 - likeness**2) * usual[1]
        return Mixture(len(means), np.arange(len(means)), np.ones(len(means)), means, variances)


def learned_donors(variables: Sequence[Variable], rows: Partition, seed: int) -> Donors:
    shares = np.array([(REACHES % 1 == 0) | variable.continuous for variable in variables], dtype=float)
    donors = Donors(variables, rows, shares / shares.sum(axis=1, keepdims=True), np.zeros(len(variables)))
    random = np.random.default_rng(seed)
    for _ in range(ITERATIONS):
        donors = donors.improved(random.permutation(len(rows))[:TRIAL_ROWS], random)
    return donors
