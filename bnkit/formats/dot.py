"""Networks as Graphviz graphs."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from bnkit.formats.arcs import opposite
from bnkit.formats.dot_labels import posterior, quoted
from bnkit.model.network import Network
from bnkit.variables import Arc, Node, Variable

_PLAIN_NAME = re.compile(r"[\w .-]{1,100}")
_CROWDED = 500  # arcs; past this, Graphviz's full effort takes minutes
_INK = '"#333333"'
_FADED = '"#777777"'

# Okabe and Ito's colours. Each verdict has its own line as well, for print.
_VERDICTS = {
    "same": {"color": _FADED, "style": "solid"},
    "extra": {"color": '"#D55E00"', "style": "solid", "penwidth": "2.6"},
    "missing": {"color": '"#0072B2"', "style": "dashed", "penwidth": "1.6"},
    "reversed": {"color": '"#CC79A7"', "style": "dotted", "penwidth": "2.6"},
}
_ROLES = {
    "ordinary": {},
    "hidden": {"style": '"rounded,filled,dashed"'},
    "static": {"peripheries": "2"},
    "input": {"penwidth": "2.5", "fillcolor": '"#FFF3D6"'},
}


class _Line(NamedTuple):
    """An arc as it is drawn."""

    arc: Arc
    directed: bool
    verdict: str | None = None


def write(
    network: Network,
    against: Network | None = None,
    marginals: Mapping[str, Sequence[float]] | None = None,
    observed: Collection[str] = (),
    rolled: bool = False,
) -> str:
    """`marginals` holds a node's probabilities in the order of its states, or its mean and standard deviation."""
    variables = dict(network.by_name)
    if against is None:
        lines = [_Line(arc, arc not in network.undirected) for arc in network.arcs]
    else:
        lines = _differences(network, against)
        variables |= {name: variable for name, variable in against.by_name.items() if name not in variables}
    lags = 0 if rolled else max(network.lags, against.lags if against else 0)
    ids = _identifiers(variables, lags)
    strengths = _strengths(network)

    body = list(_defaults(sliced=lags > 0, crowded=len(lines) > _CROWDED))
    for node, identifier in ids.items():
        look = _node_look(variables[node.name], (marginals or {}).get(node.name), node.name in observed)
        if node.lag:
            look |= {"color": _FADED, "fontcolor": _FADED}
        elif node.name not in network.by_name:
            look |= {"color": _VERDICTS["missing"]["color"], "fontcolor": _VERDICTS["missing"]["color"]}
        body.append(_statement(identifier, look))
    for (parent, child, *_), bundle in _bundles(lines, rolled).items():
        body.append(_statement(f"{ids[parent]} -> {ids[child]}", _line_look(bundle, strengths, rolled)))
    if lags:
        body += _slices(ids, lags, {line.arc for line in lines})
    if against is not None:
        body.append(_legend(lines))
    return "digraph network {\n" + "".join(f"  {statement}\n" for statement in body) + "}\n"


def _identifiers(names: Collection[str], lags: int) -> dict[Node, str]:
    """A name that would need escapes gets a number instead, since DOT cannot quote every string as an identifier."""
    stems = {name: name if _PLAIN_NAME.fullmatch(name) else f"#{index}" for index, name in enumerate(names)}
    return {Node(name, lag): f'"{Node(stem, lag)}"' for lag in range(lags, -1, -1) for name, stem in stems.items()}


def _ends(arc: Arc) -> frozenset[Node]:
    return frozenset((arc.parent, Node(arc.child)))


def _class_lines(network: Network) -> dict[frozenset[Node], _Line]:
    graph = network.equivalence_class()
    lines = {}
    for arc in network.arcs:
        child = Node(arc.child)
        pointed = opposite(arc) if child in graph.parents[arc.parent] else arc
        lines[_ends(arc)] = _Line(pointed, child not in graph.neighbours[arc.parent])
    return lines


def _differences(network: Network, reference: Network) -> list[_Line]:
    """The lines of both equivalence classes. One that has a head in only one of them counts as reversed."""
    ours, theirs = _class_lines(network), _class_lines(reference)

    def verdict(line: _Line, other: _Line | None) -> str:
        if other is None:
            return "extra"
        return "same" if line == other or not (line.directed or other.directed) else "reversed"

    return [
        *(line._replace(verdict=verdict(line, theirs.get(ends))) for ends, line in ours.items()),
        *(line._replace(verdict="missing") for ends, line in theirs.items() if ends not in ours),
    ]


def _strengths(network: Network) -> dict[Arc, float]:
    """A strength belongs to the pair of nodes, whichever way it was recorded."""
    recorded = {entry.arc: entry.strength for entry in network.confidence}
    return {opposite(arc): strength for arc, strength in recorded.items() if not arc.parent.lag} | recorded


def _statement(subject: str, attributes: Mapping[str, str]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in attributes.items())
    return f"{subject} [{listed}];" if listed else f"{subject};"


def _defaults(sliced: bool, crowded: bool) -> Iterator[str]:
    graph = {"fontname": "Helvetica", "fontsize": "11", "pad": "0.2", "nodesep": "0.35", "ranksep": "0.45"}
    if sliced:
        # Without newrank, arcs between boxes are only hints, and the steps can overlap.
        graph |= {"rankdir": "LR", "newrank": "true", "nodesep": "0.25", "ranksep": "0.6"}
    if crowded:
        graph |= {"splines": "line", "nslimit": "1", "mclimit": "0.2"}
    yield _statement("graph", graph)
    ink = {"fontname": "Helvetica", "color": _INK}
    box = {"shape": "box", "style": '"rounded,filled"', "fillcolor": "white", "height": "0.4"}
    yield _statement("node", {**ink, "fontsize": "12", **box})
    yield _statement("edge", {**ink, "fontsize": "10", "arrowsize": "0.8"})


def _node_look(variable: Variable, marginal: Sequence[float] | None, observed: bool) -> dict[str, str]:
    look = {"label": quoted(variable.name) if marginal is None else posterior(variable, marginal)}
    look |= _ROLES[variable.role]
    if variable.continuous:
        look["shape"] = "ellipse"
    if observed:
        look["fillcolor"] = '"#CFCFCF"'
    return look


def _bundles(lines: Sequence[_Line], rolled: bool) -> dict[tuple[Node, Node, bool, str | None], list[_Line]]:
    """The lines behind each stroke. Rolled up, arcs that differ only in their lag share one."""
    bundles: dict[tuple[Node, Node, bool, str | None], list[_Line]] = {}
    for line in sorted(lines, key=lambda line: line.arc.parent.lag):
        parent, child = line.arc
        key = (Node(parent.name) if rolled else parent, Node(child), parent.lag > 0, line.verdict)
        bundles.setdefault(key, []).append(line)
    return bundles


def _line_look(bundle: Sequence[_Line], strengths: Mapping[Arc, float], rolled: bool) -> dict[str, str]:
    line = bundle[0]
    look = {} if line.directed else {"dir": "none"}
    known = {each.arc: strengths[each.arc] for each in bundle if each.arc in strengths}
    label = f"{known[line.arc]:.2f}" if line.arc in known else ""
    if rolled and line.arc.parent.lag:
        lags = (f"{arc.parent.lag}{f' ({known[arc]:.2f})' if arc in known else ''}" for arc, *_ in bundle)
        label = f"lag {', '.join(lags)}"
        look |= {"color": _FADED, "arrowhead": "empty"}
    if label:
        look["label"] = quoted(f" {label} ")
    if line.verdict is not None:  # in a comparison, the width is part of the verdict
        look |= {**_VERDICTS[line.verdict], "class": line.verdict}
    elif known:
        look["penwidth"] = f"{0.4 + 2.6 * max(known.values()):.2f}"
    return look


def _slices(ids: Mapping[Node, str], lags: int, arcs: Collection[Arc]) -> Iterator[str]:
    """A box for each step. Earlier steps are single columns, and the current one spreads out along its own arcs."""
    names = [node.name for node in ids if not node.lag]
    for lag in range(lags, -1, -1):
        box = f'label="{f"t-{lag}" if lag else "t"}"; fontsize=13; style="rounded,filled"; color="#F1F3F5"'
        members = "; ".join(ids[Node(name, lag)] for name in names)
        yield f"subgraph cluster_{lag} {{{box}; {{{'rank=same; ' if lag else ''}{members}}}}}"
    # Invisible arcs put the steps in order, and keep each variable in its row.
    for name in names:
        for lag in range(lags, 1, -1):
            yield f"{ids[Node(name, lag)]} -> {ids[Node(name, lag - 1)]} [style=invis, weight=20];"
        if Arc(Node(name, 1), name) not in arcs:
            yield f"{ids[Node(name, 1)]} -> {ids[Node(name)]} [style=invis];"


def _legend(lines: Sequence[_Line]) -> str:
    """The graph's caption, which unlike nodes and arcs leaves the layout and the parsed graph alone."""
    counts = Counter(line.verdict for line in lines)
    samples = {"same": "───", "extra": "━━━", "missing": "╌╌╌", "reversed": "•••••"}
    cells = "".join(
        f"<TD><FONT COLOR={look['color']}>{samples[verdict]}</FONT></TD>"
        f'<TD ALIGN="LEFT">{verdict} ({counts[verdict]:,})</TD>'
        for verdict, look in _VERDICTS.items()
    )
    return _statement("graph", {"label": f'<<TABLE BORDER="0" CELLPADDING="4"><TR>{cells}</TR></TABLE>>'})
