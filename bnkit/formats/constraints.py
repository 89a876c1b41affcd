"""Required, forbidden and likely arcs, as typed or from files."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from bnkit.formats import arcs, model_string
from bnkit.graph.constraints import Arcs, Constraints
from bnkit.model.network import Network
from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, UsageError, listing
from bnkit.runtime.notices import notice
from bnkit.variables import Node

_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def _pairs(text: str, option: str) -> list[tuple[Node, str]]:
    if os.path.exists(text):
        try:
            with open(text, encoding="utf-8-sig") as file:
                text = file.read()
        except UnicodeDecodeError:
            raise BnkitError(f"{option}: {text} is not UTF-8 text; save it as that") from None
    elif not text.lstrip().startswith("["):
        raise BnkitError(f"{option} takes pieces such as '[B|A]', or a file, and there is no file {text!r}")
    if text.lstrip().startswith("[") or not text.strip():
        return [(parent, child) for child, parents in model_string.pieces(text) for parent in parents]
    headed = {"from", "to"} <= set(re.findall(r"\w+", text.lstrip().splitlines()[0].lower()))
    return arcs.pairs(text if headed else f"from,to\n{text}")


def _arcs(texts: Sequence[str], network: Network, option: str, lags: int) -> list[Arcs]:
    def nodes(pattern: str) -> list[str]:
        found = [pattern] if pattern in network.by_name else [n for n in network.names if fnmatchcase(n, pattern)]
        if not found:
            raise BnkitError(
                f"{option} names {pattern!r}, which is no variable here; choose from {listing(network.names)}"
            )
        return found

    found, listed = [], {text: _pairs(text, option) for text in texts}
    if idle := [text for text, pairs in listed.items() if not pairs]:
        notice(f"{option} finds no arc in {listing(idle)}; an arc from A to B is written '[B|A]'")
    for parent, child in (pair for pairs in listed.values() for pair in pairs):
        if parent.lag > lags:
            raise BnkitError(f"{option} has the parent {str(parent)!r}, which needs --lags {parent.lag}")
        every = parent.lag == model_string.ANY_LAG or (parent == Node("*") and option == "--forbid")
        own, parents, children = range(limits.LAGS + 1) if every else [parent.lag], nodes(parent.name), nodes(child)
        if (
            len(parents) > 1 or len(children) > 1 or every
        ) and option == "--require":  # a wildcard spares the node itself
            found += [
                Arcs([p for p in parents if lag or p != c], [lag], [c]) for c in children for lag in own[: lags + 1]
            ]
        else:
            found.append(Arcs(parents, own, children))
    return found


def read(
    network: Network, require: Sequence[str], forbid: Sequence[str], priors: Sequence[str], any_lag: bool
) -> Constraints:
    weighed = []
    for text in priors:
        pieces, _, number = text.rpartition("=")
        if not (re.fullmatch(_NUMBER, number.strip()) and 0 < float(number) < 1):
            raise UsageError(
                f"--arc-prior takes arcs and a probability between 0 and 1, as in '[B|A]=0.9'; not {text!r}"
            )
        weighed += [
            (own, float(number))
            for own in _arcs([pieces], network, "--arc-prior", limits.LAGS if any_lag else network.lags)
        ]
    return Constraints(
        _arcs(require, network, "--require", network.lags), _arcs(forbid, network, "--forbid", limits.LAGS), weighed
    )
