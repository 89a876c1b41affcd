"""`impute --learn`: networks of several kinds, weighted for each column by how well they fill held-out cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnkit.data.dataset import Dataset, Resident
from bnkit.data.partition import Partition
from bnkit.infer.engine import Engine
from bnkit.infer.mixture import Mixture
from bnkit.learn import em
from bnkit.learn.donors import learned_donors
from bnkit.learn.ensemble import Ensemble, Member, Recoded
from bnkit.learn.fitting import Fitting, first_statistics
from bnkit.learn.recoding import Recoding, skewed
from bnkit.learn.searching import Quest
from bnkit.learn.structure import learn
from bnkit.model.estimator import Estimator
from bnkit.model.network import Network, from_parents
from bnkit.model.templates import hidden_variable
from bnkit.runtime.executor import threaded
from bnkit.runtime.notices import Silence, detail, progress, reporting
from bnkit.runtime.random import derived
from bnkit.search.problem import Settings
from bnkit.variables import Array, Node, Variable

HELD_OUT = 0.12
LEARNED_CELLS = 1 << 19  # of a larger table, a sample of this size is learned from
SMALL_CELLS = 20_000  # a smaller table has its cells held out several times over
ITERATIONS, TOLERANCE = 15, 3e-3
DENSE_NUMBERS = 120  # the most that are all joined to each other
MEMBER_WORK = 2e8  # for each iteration of a mixture
DONOR_WORK = 1e10  # for comparing every row with every other
PRIOR_CELLS = 100  # held-out cells at which a column's own weights count as much as the table's
LEAST_WEIGHT = 0.03


class Recipe(NamedTuple):
    """With `search`, a learned graph; with `donors`, a class for each row, of that sharpness.

    Otherwise a mixture, whose numbers are all joined within a class if `dense`.
    """

    search: bool = False
    donors: float = 0.0
    classes: int = 1
    dense: bool = False
    logs: bool = False
    indicators: bool = False
    ridge: float | None = None
    lags: int = 0


def _recipes(network: Network, rows: Partition, logs: bool, length: int) -> list[Recipe]:
    """The first sees the columns as they are. `rows` may be a sample of the table's `length`."""
    numbers = sum(variable.continuous for variable in network.variables)
    width = numbers + sum(max(variable.size - 1, 0) for variable in network.variables)
    found = [Recipe(search=True, lags=network.lags), *[Recipe(search=True, logs=True, lags=network.lags)] * logs]
    if network.dynamic:
        return [
            *found,
            *[Recipe(search=True, logs=logs, lags=network.lags + 2)] * (rows.steps.max() > 10 * network.lags),
        ]
    if width <= DENSE_NUMBERS:
        found += [
            Recipe(dense=True, logs=own, indicators=True, ridge=ridge)
            for own, ridge in ((logs, 1.0 * width), (False, 0.2 * width))
        ]
    root = math.sqrt(len(rows))
    found += [Recipe(classes=round(classes), logs=logs, ridge=0.5) for classes in (root / 4, root) if classes >= 1.5]
    if 2 <= numbers <= DENSE_NUMBERS:
        most = min(len(rows) / (8 * numbers), MEMBER_WORK / (len(rows) * numbers**3 / 2), 30)
        found += [
            Recipe(classes=round(k), dense=True, logs=own, ridge=0.3)
            for k, own in ((most / 3, logs), (most, logs), (most / 2, False))
            if k >= 1.5
        ]
    if len(rows) >= 20 and length * len(rows) * (width + 10) <= DONOR_WORK:
        found += [Recipe(donors=sharpness) for sharpness in (1.0, 0.5)]
    return list(dict.fromkeys(found))


def _structure(recipe: Recipe, recoding: Recoding, data: Resident, seed: int) -> Network:
    variables = recoding.recoded
    if recipe.search:
        return learn(Quest(variables, recipe.lags, settings=Settings(restarts=0, seed=seed)), data)
    numbers = [Node(variable.name) for variable in variables if variable.continuous]
    classes = [Node(variable.name) for variable in recoding.hidden]
    parents = {
        v.name: list(classes) for v in variables if v.role == "ordinary" and v.size != 1 and v not in recoding.hidden
    }
    for place, node in enumerate(numbers if recipe.dense else ()):
        parents[node.name] = [*classes, *numbers[:place]]
    return from_parents(variables, parents)


def _fitted(
    recipe: Recipe, structure: Network, data: Resident, seed: int, start: Array | None, iterations: int
) -> Engine:
    estimator = Estimator(structure, data, max(recipe.classes * 2.0, 3.0), ridge=recipe.ridge)
    steps = em.Steps(estimator, seed)
    start = (
        first_statistics(steps, data, Fitting(restarts=0, seed=seed))
        if start is None
        else steps.expect(start, data, 0).statistics
    )
    values = estimator.maximise(em.iterate(steps, data, start, iterations, TOLERANCE).statistics)
    return steps.engine(values)


def _members(
    recipe: Recipe, variables: Sequence[Variable], shifts: Mapping[int, float], maskings: Sequence[Partition],
    rows: Partition, seed: int,
) -> tuple[list[Member], list[Member]]:  # fmt: skip
    """The recipe fitted without each set of held-out cells, and then to all.

    A graph is learned only once. A mixture ends somewhere else from each start, so all its fits are kept.
    """
    if recipe.donors:
        donors = replace(learned_donors(variables, maskings[0], seed), sharpness=recipe.donors)
        return [replace(donors, rows=masked) for masked in maskings], [replace(donors, rows=rows)]
    hidden = [hidden_variable("\0class", recipe.classes)] * (recipe.classes > 1)
    recoding = Recoding(variables, shifts if recipe.logs else {}, recipe.indicators, hidden)
    trials = [Resident(recoding.rows(masked)) for masked in maskings]
    structure = _structure(recipe, recoding, trials[0], seed)
    tried = [_fitted(recipe, structure, data, derived(seed, at), None, ITERATIONS) for at, data in enumerate(trials)]
    whole = Resident(recoding.rows(rows))
    finals = [_fitted(recipe, structure, whole, seed, engine.values, 1) for engine in tried[: None if hidden else 1]]
    return [Recoded(engine, recoding) for engine in tried], [Recoded(engine, recoding) for engine in finals]


def _residuals(member: Member, rows: Partition, held: Array, spreads: Array) -> list[Array]:
    """By variable: the errors of its held-out cells, as probabilities or in standard deviations."""
    targets = np.flatnonzero(held.any(axis=1)).tolist()
    marginals, found = member.marginals(rows.without(held), targets)[0], [np.zeros(0)] * len(held)
    for place in targets:
        marginal, cells = marginals[place], held[place]
        if isinstance(marginal, Mixture):
            errors = (marginal.moments()[0] - rows.reals[place])[cells] / spreads[place]
            found[place] = np.nan_to_num(errors, nan=30.0).clip(-30, 30)
        else:
            found[place] = (marginal[cells] - np.eye(marginal.shape[1])[rows.codes[place, cells]]).ravel()
    return found


def _blend(products: Array) -> Array:
    """The weights, adding up to 1, that minimise the blend's squared error (by exponentiated gradient)."""
    weights = np.full(len(products), 1 / len(products))
    products = products / (np.diag(products).min() + 1e-300)
    for _ in range(200):
        weights *= np.exp(-(products @ weights - weights @ products @ weights).clip(-1, 1))
        weights /= weights.sum()
    return weights


def _weights(network: Network, residuals: Sequence[Sequence[Array]], cells: Array) -> Array:
    """Recipes by variables. A column's few cells are steadied by those of the other columns of its kind."""
    products = np.array([own @ own.T for own in map(np.array, zip(*residuals, strict=True))])
    products /= np.einsum("vii->vi", products).mean(axis=1)[:, None, None] + 1e-300
    numeric = np.array([variable.continuous for variable in network.variables])
    found = []
    for own, count, kind in zip(products, cells, numeric, strict=True):
        alike = (products * cells[:, None, None])[numeric == kind].sum(axis=0) / max(cells[numeric == kind].sum(), 1)
        weights = _blend(own * count + alike * PRIOR_CELLS)
        weights[weights < min(LEAST_WEIGHT, weights.max())] = 0.0
        found.append(weights / weights.sum())
    return np.array(found).T


def learned(network: Network, data: Dataset, seed: int) -> Ensemble:
    variables = network.variables
    rows = data.gathered(LEARNED_CELLS // len(variables), seed)
    shifts, random = skewed(variables, rows), np.random.default_rng(derived(seed))
    recipes = _recipes(network, rows, bool(shifts), data.summary.length)
    repeats = 3 if rows.codes.size < SMALL_CELLS else 1
    draws, known = random.random(rows.codes.shape), rows.codes >= 0
    known &= (
        np.array([v.role != "static" and v.size != 1 for v in variables])[:, None] & (known.sum(axis=1) > 5)[:, None]
    )
    masks = [known & (draws // HELD_OUT == repeat) for repeat in range(repeats)]

    maskings, spreads = [rows.without(mask) for mask in masks], np.sqrt(data.summary.variances)

    def trained(recipe: Recipe) -> tuple[list[Member], list[Array]]:
        with reporting(Silence()):
            tried, finals = _members(recipe, variables, shifts, maskings, rows, derived(seed))
            residuals = [_residuals(member, rows, mask, spreads) for member, mask in zip(tried, masks, strict=True)]
        return finals, [np.concatenate(own) for own in zip(*residuals, strict=True)]

    found = []
    with progress("learning networks", len(recipes)) as advance:
        for result in threaded(trained, recipes):
            found.append(result)
            advance()
    weights = _weights(network, [residuals for _, residuals in found], np.sum(masks, axis=(0, 2)))
    for recipe, own in zip(recipes, weights, strict=True):
        detail(f"mean weight {own.mean():.2f}: {recipe}")
    members = [member for finals, _ in found for member in finals]
    counts = np.array([len(finals) for finals, _ in found])
    assert isinstance(members[0], Recoded)
    return Ensemble(members[0].engine, members, np.repeat(weights / counts[:, None], counts, axis=0))
