"""bnlearn's model strings, with lags: `[A|A@-1][B|A]`."""

import re
from collections.abc import Iterable, Iterator

from bnkit.graph.dag import depths
from bnkit.model.network import Network, from_parents, validated
from bnkit.runtime.errors import BnkitError
from bnkit.variables import Node, Variable

_NAME = r'\s*(?:"(?P<quoted>(?:[^"]|"")*+)"\s*|(?P<bare>[^\[\]|:@"]*+))'
_NODE = re.compile(_NAME + r"(?:@\s*(?P<step>[-+]?\d{1,9}|\*)\s*)?")
_NEEDS_QUOTES = re.compile(r'[\[\]|:@"]|^\s|\s$')
_SPACE = re.compile(r"\s*")
ANY_LAG = -1


def pieces(text: str) -> Iterator[tuple[str, list[Node]]]:
    """Each bracket's child and parents. `@*` gives the lag `ANY_LAG`."""
    position = _skip_space(text, 0)
    while position < len(text):
        nodes: list[Node] = []
        expected = "["
        while True:
            mark = text[position : position + 1]
            if not mark or mark not in expected:
                raise _malformed(text, position, " or ".join(expected))
            if mark == "]":
                break
            node, position = _node(text, position + 1)
            nodes.append(node)
            expected = "|]" if len(nodes) == 1 else ":]"
        if nodes[0].lag:
            raise BnkitError(f"the child {nodes[0].name!r} has a lag, so its arcs point into the past; lag the parents")
        yield nodes[0].name, nodes[1:]
        position = _skip_space(text, position + 1)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _node(text: str, position: int) -> tuple[Node, int]:
    match = _NODE.match(text, position)
    name = match and (match["bare"].strip() if match["quoted"] is None else match["quoted"].replace('""', '"'))
    if not match or not name:
        raise _malformed(text, position, "a name")
    if match["step"] == "*":
        return Node(name, ANY_LAG), match.end()
    step = int(match["step"] or 0)
    if step > 0:
        raise BnkitError(f"{name}@{step} would be an arc into the past; an earlier step is written {name}@-{step}")
    return Node(name, -step), match.end()


def _malformed(text: str, position: int, expected: str) -> BnkitError:
    found = repr(text[position : position + 20]) if position < len(text) else "the end"
    return BnkitError(
        f"the model string needs {expected} at character {position + 1}, not {found}; "
        'write it like [A][B|A][C|A:B], with names that hold any of []|:@" in double quotes'
    )


def refuse_any_lag(parents: Iterable[Node]) -> None:
    if any(parent.lag == ANY_LAG for parent in parents):
        raise BnkitError("@* serves only in --require and --forbid; give the lag, as in A@-1")


def read(text: str) -> Network:
    parsed = list(pieces(text))
    refuse_any_lag(parent for _, parents in parsed for parent in parents)
    return validated(from_parents([Variable(child) for child, _ in parsed], dict(parsed)))


def spelled(node: Node) -> str:
    name = '"' + node.name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(node.name) else node.name
    return str(Node(name, node.lag))


def write(network: Network) -> str:
    """Parents come before children, as bnlearn writes them."""
    depth, brackets = depths(network.same_step_parents()), []
    for name in sorted(network.names, key=depth.__getitem__):
        own = ":".join(map(spelled, network.families[name].parents))
        brackets.append(f"[{spelled(Node(name))}{'|' if own else ''}{own}]")
    return "".join(brackets) + "\n"
