"""The tests of conditional independence by name. Each uses the rows that are complete for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnkit.data.partition import Partition
from bnkit.runtime.errors import UsageError, listing
from bnkit.scores import dependence as d
from bnkit.scores.catalogue import Score
from bnkit.stats.counting import MOST_MEMBERS, Counts, counts_of
from bnkit.stats.regressions import Sums, sums_of
from bnkit.variables import Array, Variable

ALPHA = 0.05
# The first of each family is its default.
_DISCRETE = {"mi": d.MI, "x2": d.X2, "mi-adf": d.MI_ADF, "x2-adf": d.X2_ADF}
_GAUSSIAN = {"cor": d.COR, "zf": d.ZF, "mi-g": d.MI_G}
_MIXED = {"mi-cg": d.MI_CG}
TESTS = _DISCRETE | _GAUSSIAN | _MIXED


def choose_test(name: str | None, variables: Sequence[Variable]) -> str:
    """The named test if it suits the variables, or the default for them."""
    return _suited(name, [variable.continuous for variable in variables], [variable.name for variable in variables])


def _suited(name: str | None, continuous: Sequence[bool], names: Sequence[str]) -> str:
    suitable = list((_DISCRETE if not any(continuous) else _GAUSSIAN if all(continuous) else {}) | _MIXED)
    chosen = suitable[0] if name is None else name.lower()
    if chosen not in TESTS:
        raise UsageError(f"there is no test {name!r}; for these variables choose from {', '.join(suitable)}")
    if chosen not in suitable:
        wanted = chosen in _GAUSSIAN
        others = [other for other, kind in zip(names, continuous, strict=False) if kind != wanted]
        raise UsageError(
            f"the test {chosen} is for {'continuous' if wanted else 'discrete'} variables"
            f"{f', unlike {listing(others)}' if others else ''}; use {', '.join(suitable)}"
            f"{'' if wanted else ', or --bins'}"
        )
    return chosen


class Tester:
    """One test over one set of rows. `sizes` holds each node's states, or 0 if it is continuous."""

    def __init__(self, rows: Partition, sizes: Array, test: str | None = None, names: Sequence[str] = ()) -> None:
        self.name = _suited(test, (sizes == 0).tolist(), names)
        self._rows, self._presences = rows, np.full(len(sizes), -1)
        self._counted, self._sizes = rows, sizes
        if self.name in _MIXED:  # it compares regressions on different nodes, which must drop the same rows
            gappy = np.flatnonzero(rows.codes.min(axis=1, initial=0) < 0)
            self._presences[gappy] = len(sizes) + np.arange(len(gappy))
            self._counted = replace(rows, codes=np.vstack([rows.codes, np.minimum(rows.codes[gappy], 0)]))
            self._sizes = np.append(sizes, np.ones(len(gappy), dtype=sizes.dtype))
        self._counts = counts_of(self._counted, self._sizes)
        self._sums = None if sizes.all() else sums_of(rows)

    def arguments(self) -> tuple[Counts, Sums | None, d.Trial]:
        """What `run_test` takes first. Each thread needs its own."""
        trial = d.Trial(
            TESTS[self.name], Score("loglik").rule(1.0, 1, 1), self._presences,
            np.zeros(MOST_MEMBERS, dtype=np.int64), np.zeros(2 * self._sizes.max(initial=0)),
        )  # fmt: skip
        sums = None if self._sums is None else sums_of(self._rows, like=self._sums)
        return counts_of(self._counted, self._sizes, self._counts), sums, trial
