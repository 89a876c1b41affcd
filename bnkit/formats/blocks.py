"""Cuts delimited text into blocks of whole rows. pyarrow streams on one thread only; blocks can go to several."""

from collections.abc import Iterator
from typing import Any


def _line_start(text: bytes, before: int) -> int:
    return (text.rfind(b"\n", 0, before) + 1) or (text.rfind(b"\r", 0, before) + 1)


def _content_end(text: bytes) -> int:
    end = len(text)
    while end and text[end - 1] in b"\r\n":
        end -= 1
    return end


def _last_row(text: bytes) -> int:
    """Where the last row starts: after an even number of quotes, unless a stray one leaves no such place."""
    start = last = _line_start(text, _content_end(text))
    quotes = text.count(b'"', 0, start) if b'"' in text else 0
    while quotes % 2:
        earlier = _line_start(text, text.rfind(b'"', 0, start))
        start, quotes = earlier, quotes - text.count(b'"', earlier, start)
    return start or last


def blocks(stream: Any, size: int) -> Iterator[memoryview]:
    """Each ends with a line break. Empty lines at the end of the text are left out."""
    text = stream.read(size)
    while more := stream.read(size):
        if cut := _last_row(text):
            yield memoryview(text)[:cut]
        text = text[cut:] + more
    yield memoryview(text[: _content_end(text)] + b"\n")
