"""What the readers and writers of other programs' formats share."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnkit.formats.escaping import Spellings
from bnkit.graph.dag import depths
from bnkit.model.local import Local, Regression, Table, checked_table
from bnkit.model.network import Family, Network, validated
from bnkit.runtime.errors import BnkitError, counted, listing
from bnkit.runtime.notices import notice
from bnkit.variables import Array, Node, Variable

Builder = Callable[[Network, Family], Local]


class Definition(NamedTuple):
    """A node's parents, and how to build its distribution once the structure has passed the limits."""

    child: str
    parents: tuple[Node, ...]
    build: Builder | None


def assemble(variables: Sequence[Variable], steps: Sequence[Sequence[Definition]], spellings: Spellings) -> Network:
    defined: list[dict[str, Definition]] = [{} for _ in steps]
    for own, definitions in zip(defined, steps, strict=True):
        for definition in definitions:
            if definition.child in own:
                raise BnkitError(f"node {definition.child!r} is defined twice; rename or remove one")
            own[definition.child] = definition
        if absent := [variable.name for variable in variables if variable.name not in own]:
            raise BnkitError(f"the file has no distribution for {listing(absent)}; was it cut short?")
    slices = tuple({name: Family(name, definition.parents) for name, definition in own.items()} for own in defined)
    structure = validated(Network(tuple(variables), slices))
    builders = ((defined[step][family.child].build, family) for step, family in structure.every_family())
    network = structure.with_locals(build(structure, family) if build else None for build, family in builders)
    return validated(spellings.unescaped(network))


def table_shape(network: Network, family: Family) -> tuple[int, ...]:
    return (*network.shape(family), network.by_name[family.child].size or len(network.continuous_parents(family)) + 1)


def numbers(name: str, words: Sequence[str], count: int) -> Array:
    if len(words) != count:
        raise BnkitError(
            f"node {name!r} has {counted(len(words), 'value')} where its states and parents call for {count:,}; "
            "correct its table"
        )
    try:
        return np.fromiter(map(float, words), np.float64, count)
    except ValueError as error:
        word = str(error).partition(": ")[2][:40]
        raise BnkitError(f"the table of {name!r} holds {word}, which is no number; correct it") from None


def flat_table(words: Sequence[str]) -> Builder:
    """Probabilities with the child's state changing fastest, then the last parent's."""

    def build(network: Network, family: Family) -> Table:
        shape = table_shape(network, family)
        return checked_table(family.child, numbers(family.child, words, math.prod(shape)).reshape(shape))

    return build


def uninformed(network: Network, family: Family) -> Local:
    """For a root whose distribution the file does not give: uniform, or standard normal."""
    child = network.by_name[family.child]
    return Regression(np.zeros(1), np.ones(())) if child.continuous else Table(np.full(child.size, 1 / child.size))


def unsupported(names_by_kind: Mapping[str, Sequence[str]]) -> BnkitError:
    found = " or ".join(f"{kind[:20]} nodes ({listing(names)})" for kind, names in list(names_by_kind.items())[:4])
    return BnkitError(f"bnkit cannot represent {found}; remove them, or make them chance nodes with full tables")


def exportable(
    network: Network,
    title: str,
    spellings: Spellings,
    *,
    continuous: bool = False,
    dynamic: bool = False,
    static_role: bool = False,
) -> Network:
    """The network in a format's spelling. What the format cannot hold is refused."""
    network.require_fitted(title)
    if not continuous and (names := [variable.name for variable in network.variables if variable.continuous]):
        raise BnkitError(
            f"{title} cannot hold the continuous {listing(names)}; write JSON, or make them discrete with --bins"
        )
    if network.dynamic and not dynamic:
        raise BnkitError(f"{title} cannot hold this dynamic network; pass it through `bnkit unroll-dbn`, or write JSON")
    roles = ("ordinary", "static") if static_role and network.dynamic else ("ordinary",)
    marked = [
        v.name for v in network.variables if v.edges or v.log or v.absorbing or v.indicates or v.role not in roles
    ]
    if marked:
        notice(f"{title} drops the bin edges, logarithms, roles and other marks of {listing(marked)}; JSON keeps them")
    return spellings.escaped(network)


def probability_rows(family: Family, separator: str = " ") -> list[str]:
    """The rows of a table at full precision, with the last parent changing fastest."""
    assert isinstance(family.local, Table)
    table = family.local.probabilities
    return [separator.join(map(repr, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def positions(network: Network) -> dict[str, tuple[int, int]]:
    """A pixel for each node, in rows below its parents, so that editors do not draw the nodes in one heap."""
    filled: Counter[int] = Counter()
    places = {}
    for name, row in depths(network.same_step_parents()).items():
        filled[row] += 1
        places[name] = (160 * filled[row], 100 * (row + 1))
    return places
