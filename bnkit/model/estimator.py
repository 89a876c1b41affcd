"""Parameters from statistics. A prior is a set of imaginary statistics, and maximum likelihood has next to none."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bnkit.data.dataset import Dataset
from bnkit.model.local import Local, Regression, Table
from bnkit.model.network import Family, Network
from bnkit.model.parameters import layout_of, regression_blocks, unpacked
from bnkit.model.sections import Blocks, Sections
from bnkit.stats.layout import available_statistics, symmetric
from bnkit.stats.regressions import COLLINEAR, prior_weight
from bnkit.variables import Array, Node

_RIDGE = 1e-13  # of the rows; it keeps collinear parents solvable
_TELLING_ROWS = 12  # beyond a regression's coefficients; fewer say too little of its noise
_EXACT = 1e-10  # a smaller share of a variance is rounding error
_LEAST_FREEDOM = 3.0  # with fewer degrees of freedom, a drawn variance has no mean


class _LeastSquares(NamedTuple):
    rows: Array
    design: Array
    coefficients: Array  # about the centres
    residual: Array


def _fading(moments: Array, spreads: Array) -> Array:
    """The weight of each regression's imaginary row, which is as wide as the columns are.

    That would swamp the noise of a tight fit, so it counts for no more than the share of variance left unexplained.
    A fit that is exact, or rests on few rows, may be luck, and keeps the whole weight.
    """
    rows, scale = moments[:, 0, 0], np.sqrt(spreads)
    weights, spare = np.array([prior_weight(n, len(spreads) - 2) for n in rows]), rows - len(spreads) + 1
    known = spare >= _TELLING_ROWS
    unexplained = 1 / np.linalg.inv(moments[known] / scale / scale[:, None])[:, -1, -1] / spare[known]
    weights[known] = np.where(unexplained > _EXACT, np.minimum(weights[known], unexplained), weights[known])
    return weights


class Estimator:
    """An `iss` of 0 is maximum likelihood. A fitted network with the same families can be the prior instead."""

    def __init__(
        self, structure: Network, data: Dataset, iss: float, earlier: Network | None = None, ridge: float | None = None
    ) -> None:
        """`ridge` fixes the imaginary rows of each regression, which otherwise fade as real ones come."""
        self.structure, self.data, self.iss, self.ridge = structure, data, iss, ridge
        self.layout = layout_of(structure, tie=True)
        self.sections = Sections(self.layout)
        self.centres, self.variances = data.summary.means, data.summary.variances
        self.families = list(structure.every_family())
        self.support, self.prior = np.ones(self.layout.cells), np.zeros(self.layout.cells)
        self.sparse: list[str] = []  # children of regressions that have too few rows in some configuration
        self.floors = COLLINEAR * np.resize(self.variances, len(self.families))
        for position in self.sections.owners.tolist():
            step, family = self.families[position]
            if structure.by_name[family.child].size:
                self._set_support(position)
            if earlier is None:
                self._set_prior(position)
            else:
                self._recover(position, earlier.slices[step][family.child].local)
        self.prior *= self.support
        self.copies = np.array([structure.is_copy(*entry) for entry in self.families])
        self.through_origin = np.array([f.standard and not structure.shape(f) for _, f in self.families])

    @cached_property
    def available(self) -> Array:
        """The statistics of the rows that are complete for each family."""
        return self.data.total(partial(available_statistics, self.layout, self.centres))

    def _set_support(self, position: int) -> None:
        step, family = self.families[position]
        child, previous = self.structure.by_name[family.child], Node(family.child, 1)
        kept = child.states if self.structure.is_copy(step, family) else child.absorbing
        if kept and previous in family.parents:
            table = self.layout.block(self.support, position).reshape(*self.structure.shape(family), -1)
            for state in map(child.states.index, kept):
                np.moveaxis(table, family.parents.index(previous), 0)[state] = np.eye(child.size)[state]

    def _numeric_members(self, position: int) -> Array:
        layout = self.layout
        return layout.members[layout.split[position] : layout.first[position + 1]] % len(self.centres)

    def _set_prior(self, position: int) -> None:
        block, (step, family) = self.layout.block(self.prior, position), self.families[position]
        if block.ndim == 2:
            block[:] = self.iss / block.size
            return
        names, members = (family.child, *(parent.name for parent in family.parents)), self._numeric_members(position)
        # A hidden number has no scale of its own. A prior that preferred one would keep EM creeping towards it.
        scaleless = [self.structure.variables[member].role == "hidden" for member in members[:-1]]
        row = np.diag([1.0, *(self.variances[members] * np.where([*scaleless, False], 1e-4, 1.0))])
        least = _RIDGE * max(self.data.summary.rows, 1000.0)
        if self.ridge is not None:
            weights = np.full(len(block), self.ridge)
        elif any(self.structure.by_name[name].role == "hidden" for name in names):
            weights = np.full(len(block), self.iss / len(block) ** 2)  # each of many clusters is narrow
            weights *= not family.standard
        else:
            moments = self.layout.block(self.available, position)
            short = moments[:, 0, 0] < len(row)
            weights = self.iss * _fading(symmetric(moments) + least * row, row.diagonal()) if self.iss else 1.0 * short
            if step == self.structure.lags and not self.structure.is_copy(step, family) and short.any():
                self.sparse.append(family.child)
        block[:] = (weights + least)[:, None, None] * row

    def _recover(self, position: int, local: Local | None) -> None:
        """The statistics that a fitted distribution came from. One that does not say counts as `iss` rows."""
        assert local is not None
        block = self.layout.block(self.prior, position)
        mass = np.full(len(block), self.iss / len(block)) if local.mass is None else local.mass.ravel()
        if isinstance(local, Table):
            block[:] = np.maximum(mass, _RIDGE)[:, None] * local.probabilities.reshape(block.shape)
            return
        members, count, width = self._numeric_members(position), len(block), block.shape[1]
        means, moments = np.ones((count, width - 1)), np.zeros((count, width - 1, width - 1))
        means[:, 1:], moments[:, 1:, 1:] = 0.0, np.diag(self.variances[members[:-1]])
        if local.parent_means is not None and local.parent_covariance is not None and width > 2:
            means[:, 1:] = local.parent_means.reshape(count, -1) - self.centres[members[:-1]]
            moments[:, 1:, 1:] = local.parent_covariance.reshape(count, width - 2, width - 2)
        coefficients = local.coefficients.reshape(count, -1).copy()
        coefficients[:, 0] += coefficients[:, 1:] @ self.centres[members[:-1]] - self.centres[members[-1]]
        linear = np.concatenate([np.broadcast_to(np.eye(width - 1), moments.shape), coefficients[:, None]], axis=1)
        whole = linear @ (moments + means[:, :, None] * means[:, None]) @ linear.swapaxes(1, 2)
        whole[:, -1, -1] += local.variance.ravel()
        block[:] = np.tril(whole * (1 + _RIDGE * np.eye(width))) * np.maximum(mass, _RIDGE)[:, None, None]
        self.floors[position] = min(self.floors[position], local.variance.min())

    def _least_squares(self, blocks: Blocks, total: Array) -> _LeastSquares:
        moments = symmetric(total[blocks.cells])
        rows, pinned = moments[:, 0, 0].copy(), self.through_origin[blocks.families]
        moments[pinned, 0, 1:] = moments[pinned, 1:, 0] = 0.0
        design, products = moments[:, :-1, :-1], moments[:, :-1, -1]
        scale = np.sqrt(np.einsum("kii->ki", design))  # so that units cannot affect the pivots
        solved = np.linalg.solve(design / scale[:, None] / scale[:, :, None], (products / scale)[..., None])
        coefficients = solved[..., 0] / scale
        return _LeastSquares(rows, design, coefficients, moments[:, -1, -1] - (coefficients * products).sum(axis=1))

    def _write(self, values: Array, blocks: Blocks, coefficients: Array, variance: Array) -> None:
        centres, copies = self.centres[blocks.variables], self.copies[blocks.families]
        coefficients[:, 0] += centres[:, -1] - (coefficients[:, 1:] * centres[:, :-1]).sum(axis=1)
        variance = np.where(copies, 0.0, np.maximum(variance, self.floors[blocks.families]))
        coefficients[copies] = np.arange(coefficients.shape[1])
        values[blocks.cells] = regression_blocks(coefficients, variance).reshape(blocks.cells.shape)

    def _with_tables(self, weights: Array) -> Array:
        """Parameters whose tables are in proportion to these weights, or uniform in a row that has none."""
        values, cells, rows = np.ones(self.layout.cells), self.sections.cells, self.sections.over_rows
        weights = weights * self.support[cells]
        weights = np.where(rows(weights) > 0, weights, self.support[cells])
        values[cells] = weights / rows(weights)
        return values

    def maximise(self, statistics: Array) -> Array:
        total = statistics + self.prior
        values = self._with_tables(total[self.sections.cells])
        for blocks in self.sections.blocks:
            fit = self._least_squares(blocks, total)
            self._write(values, blocks, fit.coefficients, fit.residual / fit.rows)
        return values

    def draw(self, statistics: Array, random: "np.random.Generator") -> Array:
        """Parameters from their posterior, given complete rows with these statistics."""
        total = statistics + self.prior
        counts = np.maximum((total * self.support)[self.sections.cells], 1e-12)
        # In logarithms, because a gamma variate of tiny shape underflows.
        logs = np.log(random.standard_gamma(counts + 1)) + np.log1p(-random.random(len(counts))) / counts
        values = self._with_tables(np.exp(np.maximum(logs - self.sections.over_rows(logs, np.maximum), -200.0)))
        for blocks in self.sections.blocks:
            fit = self._least_squares(blocks, total)
            freedom = np.maximum(fit.rows - fit.coefficients.shape[1], _LEAST_FREEDOM)
            variance = np.maximum(fit.residual, 0.0) / random.chisquare(freedom)
            noise = random.standard_normal(fit.coefficients.shape) * np.sqrt(variance)[:, None]
            noise[self.through_origin[blocks.families], 0] = 0.0
            shift = np.linalg.solve(np.linalg.cholesky(fit.design).swapaxes(1, 2), noise[..., None])[..., 0]
            self._write(values, blocks, fit.coefficients + shift, variance)
        return values

    def log_prior(self, values: Array) -> float:
        """What EM's objective adds to the log-likelihood."""
        return float(self.sections.expected_loglik(values, self.prior, self.centres).sum())

    def network(self, statistics: Array, values: Array | None = None) -> Network:
        """The fitted network, with what it needs to serve as a prior later."""
        fitted = unpacked(self.structure, self.layout, self.maximise(statistics) if values is None else values)
        total = statistics + self.prior
        return fitted.with_locals(
            self._described(position, family, self.layout.block(total, position))
            for position, (_, family) in enumerate(fitted.every_family())
        )

    def _described(self, position: int, family: Family, block: Array) -> Local:
        local, shape = family.local, self.structure.shape(family)
        if isinstance(local, Table):
            return Table(local.probabilities, block.sum(axis=1).reshape(shape))
        assert local is not None
        moments, slopes = symmetric(block) / block[:, :1, :1], block.shape[1] - 2
        means = moments[:, 1:-1, 0]
        covariance = moments[:, 1:-1, 1:-1] - means[:, :, None] * means[:, None]
        means = means + self.centres[self._numeric_members(position)[:-1]]
        arrays = (block[:, 0, 0].reshape(shape), means.reshape(*shape, slopes))
        return Regression(local.coefficients, local.variance, *arrays, covariance.reshape(*shape, slopes, slopes))
