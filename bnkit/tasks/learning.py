"""`learn-structure`: from its options to a search."""

import math
from dataclasses import replace

from bnkit.data.typing import matching
from bnkit.graph.constraints import Constraints
from bnkit.learn.searching import Quest
from bnkit.learn.structure import learn
from bnkit.model.network import Network
from bnkit.runtime.errors import BnkitError, UsageError, listing
from bnkit.scores.catalogue import named, require_penalised
from bnkit.search.algorithms import ALGORITHMS
from bnkit.search.problem import Settings
from bnkit.tasks.binding import Bound
from bnkit.tasks.options import LearnOptions

_TESTING = ("pc", "mmhc")
_SCORING = tuple(name for name in ALGORITHMS if name != "pc")
SAMPLED_NODES = 100


def check_combination(options: LearnOptions) -> None:
    """Refuses, before any data is read, options that the algorithm would ignore."""
    algorithm, score = options.algorithm or "order", named(options.score, options.penalty, options.iss, options.alpha)
    uses = {
        "--test": (options.test, _TESTING),
        "--alpha": (options.alpha if score.name != "mit" else None, _TESTING),
        "--max-treewidth": (options.max_treewidth, ("kmax",)),
        "--class": (options.class_, ("tan",)),
        "--score": (options.score or options.penalty, _SCORING),
        "--arc-prior": (options.arc_prior or None, _SCORING),
        "--tier-confidence": (options.tier_confidence != 1 or None, _SCORING),
    }
    for option, (value, algorithms) in uses.items():
        if value is not None and algorithm not in algorithms:
            raise UsageError(
                f"{option} has no meaning for {algorithm}; it works with --algorithm {', '.join(algorithms)}"
            )
    if algorithm == "tan" and options.class_ is None:
        raise UsageError("tan needs its class; add --class COLUMN")
    if not 0.5 <= options.tier_confidence <= 1:
        raise UsageError("--tier-confidence must lie between 0.5 and 1")
    require_penalised([score], options.penalty)


def _default_algorithm(network: Network, options: LearnOptions) -> str:
    """Short series leave many graphs plausible, and the most probable class beats the best-scoring graph."""
    plain = options.score is None and options.penalty is None and not options.bootstrap and options.lags != "auto"
    labels = all(variable.size for variable in network.variables)
    small = len(network.variables) * (network.lags + 1) <= SAMPLED_NODES
    return "mml" if network.dynamic and plain and labels and small else "order"


def learn_structure(
    bound: Bound, options: LearnOptions, constraints: Constraints, start: Network | None, began: float
) -> Network:
    network, algorithm = bound.network, options.algorithm or _default_algorithm(bound.network, options)
    variables, numeric = network.variables, any(variable.continuous for variable in network.variables)
    default = None if options.penalty is not None else ALGORITHMS[algorithm].scores[numeric]
    score = named(options.score or default, options.penalty, options.iss, options.alpha)
    score.check(variables)
    test = None
    if algorithm in _TESTING:
        from bnkit.scores.independence import choose_test

        test = choose_test(options.test, [variable for variable in variables if variable.size != 1])
    if options.lagged_only and not network.dynamic:
        raise UsageError("--lagged-only is for series; add --time or --lags")
    if options.class_ is not None and not network.variable(options.class_).size:
        raise BnkitError(f"the class {options.class_!r} holds numbers; add --discrete or --bins for it")
    hidden = [variable.name for variable in variables if variable.role == "hidden"]
    if hidden and (algorithm in _TESTING or score.uses_available_rows):
        raise UsageError(f"no row observes the hidden {listing(hidden)}; use an algorithm and score that run EM")
    if start is not None and (unknown := [name for name in start.names if name not in network.by_name]):
        raise BnkitError(
            f"the --start graph has {listing(unknown)}, which is no variable here; remove it, or add --hidden"
        )
    deadline = math.inf if options.time_limit is None else began + options.time_limit
    settings = Settings(
        algorithm, options.restarts, options.max_parents, options.max_treewidth, test, options.alpha, deadline,
        options.seed,
    )  # fmt: skip
    tiers = [matching([tier], network.names, "--tier") for tier in options.tier]
    constraints = replace(
        constraints, tiers=tiers, tier_confidence=options.tier_confidence, lagged_only=options.lagged_only,
        max_parents=options.max_parents,
    )  # fmt: skip
    quest = Quest(variables, network.lags, score, settings, constraints, options.class_)
    found = learn(quest, bound.data, start, options.lags == "auto", options.bootstrap)
    if algorithm == "mml" and options.algorithm is None:  # the output has the same form whatever the data
        found = replace(
            found, confidence=(), record={"search": {k: v for k, v in found.record["search"].items() if k != "classes"}}
        )
    return replace(found, reading=network.reading)
