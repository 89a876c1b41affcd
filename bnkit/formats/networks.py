"""Recognises a network's format from its content, and calls that format's module, which is imported only then."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import PurePath
from typing import Any

from bnkit.formats.output import compressed
from bnkit.model.network import Network
from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, LimitError, UsageError, listing

NETWORK_FORMATS = ("json", "string", "arcs", "dot", "bif", "xmlbif", "net", "xdsl")

_MODULES = {"json": "model_json", "string": "model_string", "net": "hugin"}
_SUFFIXES = {".txt": "string", ".csv": "arcs", ".gv": "dot", ".xml": "xmlbif", ".bifxml": "xmlbif"} | {
    f".{name}": name for name in ("json", "dot", "bif", "xmlbif", "net", "xdsl")
}
_COMMENTS = r"(?:\s++|(?://|%)[^\r\n]*+|/\*.*?\*/)*+"
_OPENINGS = {
    "json": r"\s*+\{",
    "string": r"\s*+\[",
    "xml": r"\s*+<",
    "arcs": r'\s*+(?:""[,;\t]|[,;])?"?from"? *[,;\t]',
    "bif": _COMMENTS + r'(?:network|variable|probability)[\s"({]',
    "net": _COMMENTS + r"(?:net|class|node|discrete|continuous)[\s{%]",
    "dot": _COMMENTS + r"(?:strict|digraph|graph)[\s{]",
}
_XML_BYTES = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<|\xff\xfe<\x00|\xfe\xff\x00<")
_READABLE = "bnkit's JSON, a model string such as [A][B|A], a CSV of from,to arcs, BIF, XMLBIF, Hugin .net or .xdsl"


def format_for_suffix(path: str) -> str | None:
    return _SUFFIXES.get(PurePath(path).suffix.lower())


def render_network(network: Network, fmt: str) -> str:
    if fmt not in NETWORK_FORMATS:
        raise UsageError(f"{fmt!r} is no network format; choose one of {listing(NETWORK_FORMATS)}")
    return _module(fmt).write(network)


def save_network(network: Network, path: str | None, fmt: str | None) -> None:
    text = render_network(network, fmt or format_for_suffix((path or "").lower().removesuffix(".gz")) or "json")
    with compressed(path) as file:
        file.write(text.encode())


def looks_like_network(head: bytes) -> bool:
    """Whether a file that begins like this holds a network, and not a table."""
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, 1 << 16)
    text = head[: 1 << 16].decode("utf-8-sig", "replace")
    fmt, line = _format_of(text), text.lstrip().partition("\n")[0]
    if fmt == "arcs":
        return re.fullmatch(r"\W*from\W+to(\W+strength\W+direction)?\W*", line, re.I) is not None
    if fmt in ("bif", "net", "dot"):  # a header may well begin with `class` or `node`
        return "{" in text
    return bool(_XML_BYTES.match(head)) or fmt == "json" or (fmt == "string" and not re.search(r"\][^\[]*[,;\t]", line))


def _format_of(text: str) -> str | None:
    return next((name for name, opening in _OPENINGS.items() if re.match(opening, text, re.DOTALL | re.I)), None)


def parse_network(text: str, source: str) -> Network:
    with _blaming(source):
        return _from_text(text)


def decode_network(raw: bytes, source: str) -> Network:
    with _blaming(source):
        if raw.startswith(b"\x1f\x8b"):
            raw = _unzipped(raw)
        if len(raw) > limits.MODEL_BYTES:
            raise LimitError(f"the model is over the limit of {limits.MODEL_BYTES:,} bytes; is this the right file?")
        if _XML_BYTES.match(raw):  # XML declares its own encoding
            return _from_xml(raw)
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise BnkitError(
                f"this is not UTF-8 text (see byte {error.start + 1:,}); if it is a network, "
                "convert it, as with `iconv -f latin1 -t utf-8`"
            ) from None
        return _from_text(text)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except BnkitError as error:
        raise type(error)(f"{source}: {error}") from None


def _module(fmt: str) -> Any:
    return import_module(f"bnkit.formats.{_MODULES.get(fmt, fmt)}")


def _unzipped(raw: bytes) -> bytes:
    blocks: list[bytes] = []
    size = 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
            while size <= limits.MODEL_BYTES and (block := stream.read(1 << 20)):
                blocks.append(block)
                size += len(block)
    except (OSError, EOFError, zlib.error) as error:
        raise BnkitError(f"the gzip data is damaged ({error}); was the file cut short?") from None
    return b"".join(blocks)


def _from_text(text: str) -> Network:
    text = text.removeprefix("\ufeff")
    if not text or text.isspace():
        raise BnkitError("it is empty, so the upstream step wrote nothing; see that step's error")
    fmt = _format_of(text)
    if fmt == "dot":
        raise BnkitError(f"DOT is only written, never read; give {_READABLE}")
    if fmt is None:
        raise BnkitError(f"this is no network, since it starts with {text.lstrip()[:30]!r}; give {_READABLE}")
    return _from_xml(text) if fmt == "xml" else _module(fmt).read(text)


def _from_xml(content: str | bytes) -> Network:
    from bnkit.formats.safe_xml import parse

    root = parse(content)
    fmt = {"bif": "xmlbif", "smile": "xdsl"}.get(root.tag)
    if fmt is None:
        raise BnkitError(f"this XML has the root {listing([root.tag])}; give XMLBIF (<BIF>) or .xdsl (<smile>)")
    return _module(fmt).from_tree(root)
