"""Writes a table, a report or a picture in the format asked for."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bnkit.formats.output import compressed, opened
from bnkit.formats.table_writing import records, table_format, table_writer, write_report, write_rows
from bnkit.runtime.errors import UsageError
from bnkit.tasks.results import Report, Rows, Summary


def _on_terminal(output: str | None) -> bool:
    return output in (None, "-") and sys.stdout.isatty()


def write_bytes(content: bytes, output: str | None, binary: bool) -> None:
    if binary and _on_terminal(output):
        raise UsageError("this format is binary; name a file with -o")
    with opened(output) as file:
        file.write(content)


def _draw(sections: list[Report]) -> None:
    from rich import box, console, table, text

    def cell(value: Any) -> text.Text:
        shown = "" if value is None else f"{value:.10g}" if isinstance(value, float) and abs(value) >= 1e3 else None
        shown = shown if shown is not None else f"{value:.6g}" if isinstance(value, float) else str(value)
        return text.Text("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shown))

    for report in sections:
        drawn = table.Table(title=report.title, title_justify="left", box=box.SIMPLE_HEAD)
        for place, name in enumerate(report.columns):
            numeric = not any(isinstance(row[place], str) for row in report.rows)
            drawn.add_column(cell(name), justify="right" if numeric else "left", overflow="fold")
        for row in report.rows:
            drawn.add_row(*map(cell, row))
        console.Console().print(drawn)


def write_table(result: Report | Rows | Summary, output: str | None, to: str | None) -> None:
    fmt = to or table_format(output)
    if not isinstance(result, Rows) and to is None and _on_terminal(output):
        _draw([result] if isinstance(result, Report) else list(result.sections))
        return
    if fmt == "parquet" and (_on_terminal(output) or isinstance(result, Summary)):
        raise UsageError("Parquet needs a file, named with -o, and a single table")
    with compressed(output) as sink:
        if isinstance(result, Rows):
            write_rows(result, sink, fmt)
        elif isinstance(result, Report):
            write_report(result, sink, fmt)
        elif fmt == "json":
            sections = {section.title: records(section) for section in result.sections}
            sink.write(json.dumps(sections, ensure_ascii=False, indent=1).encode() + b"\n")
        else:
            for number, section in enumerate(result.sections):
                sink.write(b"\n" * bool(number) + f"# {section.title}\n".encode())
                write_report(section, sink, fmt)
    if isinstance(result, Rows):
        result.finish()


@contextmanager
def side_table(path: str, output: str | None) -> Iterator[Callable[[Any], None]]:
    """A second output, which appears only if the first does."""
    if os.path.realpath(path) == os.path.realpath(output or "-"):
        raise UsageError("--details and the filled table need a file each")
    with compressed(path) as sink, table_writer(sink, table_format(path)) as write:
        yield lambda table: write([table])


def picture_format(output: str | None) -> str:
    suffix = os.path.splitext(output or "")[1].lower()
    if suffix not in ("", ".svg", ".png", ".pdf", ".dot", ".gv"):
        raise UsageError(f"there is no picture format {suffix}; use .svg, .png, .pdf or .dot")
    return {"": "svg", ".gv": "dot"}.get(suffix, suffix[1:])
