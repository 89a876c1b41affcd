"""A graph as CSV with the columns `from,to`. An undirected arc is listed in both directions."""

import csv
import io
import math
import re
from dataclasses import replace

from bnkit.formats.model_string import pieces, refuse_any_lag, spelled
from bnkit.graph.cpdag import Pdag
from bnkit.model.network import Confidence, Network, from_parents, validated
from bnkit.runtime.errors import BnkitError, counted, listing
from bnkit.runtime.notices import notice
from bnkit.variables import Arc, Node, Variable

_SPELLED = re.compile(r'^"|@\s*(?:[-+]?\d+|\*)$')


def pairs(text: str) -> list[tuple[Node, str]]:
    """Each row's parent and child, as listed. `@*` gives the lag `ANY_LAG`."""
    return [_arc(row) for row in _rows(text)]


def read(text: str) -> Network:
    rows = {_arc(row): row for row in _rows(text)}
    refuse_any_lag(arc.parent for arc in rows)
    names = dict.fromkeys(name for arc in rows for name in (arc.parent.name, arc.child))
    variables = [Variable(name) for name in names]
    both = {arc for arc in rows if not arc.parent.lag and arc.parent.name != arc.child and opposite(arc) in rows}
    network = _graph(variables, [arc for arc in rows if arc not in both])
    if both:
        chosen = _oriented(network, both)
        network = _graph(variables, [arc for arc in rows if arc not in both or arc in chosen])
        network = replace(network, undirected=chosen)
    rated = [arc for arc in network.arcs if rows[arc].get("strength")]
    shares = (Confidence(arc, _share(rows[arc], "strength"), _share(rows[arc], "direction")) for arc in rated)
    return replace(network, confidence=tuple(shares))


def write(network: Network) -> str:
    arcs = [way for arc in network.arcs for way in ([arc, opposite(arc)] if arc in network.undirected else [arc])]
    joined = {name for arc in arcs for name in (arc.parent.name, arc.child)}
    if alone := [name for name in network.names if name not in joined]:
        notice(f"a list of arcs leaves out {listing(alone)}, which no arc touches; --to string keeps every node")
    shares = {opposite(arc): (held, 1 - way) for arc, held, way in network.confidence if not arc.parent.lag}
    shares |= {arc: (held, way) for arc, held, way in network.confidence}
    lines = ["from,to,strength,direction" if shares else "from,to"]
    for arc in arcs:
        extra = map(str, shares.get(arc, ("", ""))) if shares else ()
        lines.append(",".join([_cell(arc.parent), _cell(Node(arc.child)), *extra]))
    return "\n".join(lines) + "\n"


def _cell(node: Node) -> str:
    plain = not node.lag and node.name == node.name.strip() and not _SPELLED.search(node.name)
    text = node.name if plain else spelled(node)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def _rows(text: str) -> list[dict[str, str]]:
    text = text.lstrip()
    separator = re.search(r"[,;\t]|$", text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=(separator and separator[0]) or ",", skipinitialspace=True
    )
    rows = []
    try:
        header = [cell.strip().lower() for cell in next(reader, [])]
        if header.count("from") != 1 or header.count("to") != 1:
            raise BnkitError("a list of arcs needs one column `from` and one column `to`; start it with from,to")
        for cells in reader:
            row = dict(zip(header, map(str.strip, cells), strict=False))
            if not "".join(cells).strip():
                continue
            if len(cells) != len(header) or not (row["from"] and row["to"]):
                raise BnkitError(
                    f"line {reader.line_num} needs {counted(len(header), 'field')}, with both ends of an arc; "
                    "correct it, and put quotes around any name that holds the separator"
                )
            rows.append(row)
    except csv.Error as error:
        raise BnkitError(f"line {reader.line_num} is not CSV ({error}); close its quotes") from None
    return rows


def _node(cell: str) -> Node:
    if not _SPELLED.search(cell):
        return Node(cell)
    nodes = [node for _, parents in pieces(f"[_|{cell}]") for node in parents]
    if len(nodes) != 1:
        raise BnkitError(f'{listing([cell])} is not one node; put a lagged name in double quotes, as in "a:b"@-1')
    return nodes[0]


def _arc(row: dict[str, str]) -> Arc:
    child = _node(row["to"])
    if child.lag:
        raise BnkitError(f"the child {child.name!r} has a lag, so its arc points into the past; lag the parent")
    return Arc(_node(row["from"]), child.name)


def _share(row: dict[str, str], column: str) -> float:
    try:
        value = float(row.get(column) or 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BnkitError(
            f"the {column} of {row['from']!r} -> {row['to']!r} is no number; correct it or drop the column"
        )
    return value


def opposite(arc: Arc) -> Arc:
    return Arc(Node(arc.child), arc.parent.name)


def _graph(variables: list[Variable], arcs: list[Arc]) -> Network:
    parents: dict[str, list[Node]] = {}
    for parent, child in arcs:
        parents.setdefault(child, []).append(parent)
    return validated(from_parents(variables, parents))


def _oriented(directed: Network, both: set[Arc]) -> frozenset[Arc]:
    """One direction for each undirected arc: never a cycle, and no new collider where that is possible."""
    fixed = directed.arcs
    graph = Pdag([*map(Node, directed.names), *dict.fromkeys(arc.parent for arc in fixed if arc.parent.lag)])
    for parent, child in fixed:
        graph.orient(parent, Node(child))
    for parent, child in both:
        graph.link(parent, Node(child))
    dag = graph.extension()
    if all(parent in dag[Node(child)] for parent, child in fixed):
        return frozenset(arc for arc in both if arc.parent in dag[Node(arc.child)])
    rank = {name: place for place, name in enumerate(directed.order())}
    return frozenset(arc for arc in both if rank[arc.parent.name] < rank[arc.child])
