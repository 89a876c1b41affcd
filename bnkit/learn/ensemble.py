"""Networks over the same columns, whose posteriors are averaged with a weight for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Protocol

from bnkit.data.partition import Partition
from bnkit.infer.engine import Engine, Inexact, Marginal
from bnkit.infer.mixture import Mixture
from bnkit.learn.recoding import Recoding
from bnkit.model.network import Network
from bnkit.variables import Array


class Member(Protocol):
    def marginals(self, part: Partition, targets: Sequence[int]) -> tuple[dict[int, Marginal], Inexact]: ...


@dataclass(frozen=True)
class Recoded:
    engine: Engine
    recoding: Recoding

    def marginals(self, part: Partition, targets: Sequence[int]) -> tuple[dict[int, Marginal], Inexact]:
        wanted = [place for target in targets for place in self.recoding.places[target]]
        found = self.engine.smooth(self.recoding.rows(part), wanted)
        return {target: self.recoding.marginal(target, found.marginals) for target in targets}, found.inexact


@dataclass(frozen=True)
class Ensemble:
    """`engine` is over the table's own variables. It gives joint modes and draws, and all else if it is alone."""

    engine: Engine
    members: Sequence[Member] = ()
    weights: Array | None = None  # members by variables

    @classmethod
    def of(cls, network: Network, seed: int) -> "Ensemble":
        return cls(Engine.of(network, seed))

    def marginals(self, part: Partition, targets: Sequence[int]) -> tuple[dict[int, Marginal], Inexact]:
        if self.weights is None:
            found = self.engine.smooth(part, targets)
            return found.marginals, found.inexact
        shares: dict[int, list[Marginal]] = {target: [] for target in targets}
        inexact = Inexact()
        for member, weights in zip(self.members, self.weights, strict=True):
            wanted = [target for target in targets if weights[target] > 0]
            marginals, own = member.marginals(part, wanted) if wanted else ({}, Inexact())
            inexact += own
            for target, marginal in marginals.items():
                if isinstance(marginal, Mixture):
                    shares[target].append(replace(marginal, weights=marginal.weights * weights[target]))
                else:
                    shares[target].append(marginal * weights[target])
        return {target: reduce(add, own) for target, own in shares.items()}, inexact
