"""Cuts delimited text into blocks of whole rows. pyarrow streams on one thread only; blocks can go to several."""

from collections.abc import Iterator
from typing import Any

_MOST_READS = 8


def _line_start(text: bytes, before: int) -> int:
    return (text.rfind(b"\n", 0, before) + 1) or (text.rfind(b"\r", 0, before) + 1)


def _content_end(text: bytes) -> int:
    end = len(text)
    while end and text[end - 1] in b"\r\n":
        end -= 1
    return end


def _last_row(text: bytes, patient: bool) -> int:
    """Where the last row starts, which is after an even number of quotes; or 0, if more text is needed to tell."""
    start = last = _line_start(text, _content_end(text))
    quotes = text.count(b'"', 0, start) if b'"' in text else 0
    while quotes % 2:
        earlier = _line_start(text, text.rfind(b'"', 0, start))
        start, quotes = earlier, quotes - text.count(b'"', earlier, start)
    if 2 * start > len(text):
        return start
    return 0 if patient else last  # a quote that stays open so long is an inch mark, or a fault that the parser finds


def blocks(stream: Any, size: int) -> Iterator[memoryview]:
    """Each ends with a line break. Empty lines at the end of the text are left out."""
    text = stream.read(size)
    while more := stream.read(size):
        if cut := _last_row(text, patient=len(text) < _MOST_READS * size):
            yield memoryview(text)[:cut]
        text = text[cut:] + more
    yield memoryview(text[: _content_end(text)] + b"\n")
