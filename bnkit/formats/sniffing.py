"""Works out how a delimited file was saved from its first lines: separator, title, row names and decimal mark."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from bnkit.data.profile import FEW
from bnkit.data.reading import DEFAULT_MARKERS, ROW_NAMES, Reading
from bnkit.runtime.errors import BnkitError, UsageError, listing

SEPARATORS = ",\t;|"
_RECORDS = 2000
_POINT = re.compile(r"[-+]?(\d+|\d{1,3}(,\d{3})+)?(\.\d+)?([eE][-+]?\d+)?")
_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+)?(,\d+)?([eE][-+]?\d+)?")
_FRACTIONS = re.compile(r"[-+.\deE ]*")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    skipped: int  # lines before the first row of data
    names: tuple[str | None, ...]  # None for R's row numbers, or an empty column with no name
    repetitive: frozenset[int]  # columns with few distinct cells
    measured: frozenset[str]  # columns of varied fractions, which the parser can turn into numbers itself
    decimal: str
    respelled: frozenset[int]  # columns whose numbers are not written as Python writes them
    loose_quotes: bool  # spaces stand between separators and quotes
    row_bytes: float

    @property
    def cells_per_byte(self) -> float:
        """A number held as text takes the room of four labels."""
        return (4 * len(self.names) - 3 * len(self.repetitive)) / self.row_bytes


def _records(text: str, separator: str, most: int) -> list[tuple[int, list[str]]]:
    """The records that are not empty lines, each with the number of its last line."""
    csv.field_size_limit(1 << 30)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " ")
    return list(islice(((reader.line_num, row) for row in reader if len(row) > 1 or "".join(row).strip()), most))


def _separator(text: str, given: str | None) -> str:
    if given is not None:
        given = {"\\t": "\t", "tab": "\t", "space": " "}.get(given, given)
        if len(given) != 1 or not given.isascii() or given in '"\r\n':
            raise UsageError(f"--sep takes one character, or `tab`; not {given!r}")
        if given in text or not any(other in text.partition("\n")[0] for other in SEPARATORS):
            return given

    header, *lines = text[:2000].split("\n")
    numbers = [line.strip() for line in lines[:-1] if line.strip() not in DEFAULT_MARKERS]
    if not set(header) & set(SEPARATORS) and "," in "".join(numbers) and all(map(_COMMA.fullmatch, numbers)):
        return ";"  # one column of decimal commas is no title above two columns

    def merit(separator: str) -> tuple[float, bool, int]:
        widths = [len(row) for _, row in _records(text, separator, 40)] or [1]
        width = Counter(reversed(widths)).most_common(1)[0][0]
        headed = next(w for w in widths if w >= width - 1 and (w > 1 or width == 1)) if width > 1 else 0
        if width == 1:  # a header over rows that are too short is still a header
            return 0.1 * (widths[0] > 1 and separator == ","), False, 0
        # A decimal comma can split every row evenly too, but not the header.
        return sum(w == width for w in widths) / len(widths) + (headed == width) / 100, separator != ",", width

    return max(SEPARATORS, key=merit)


def _header_at(rows: list[list[str]]) -> int:
    """Lines above the header are titles and notes: far narrower than the table, or empty but for their first cell."""
    width = Counter(len(row) for row in reversed(rows[:50])).most_common(1)[0][0]
    for place, row in enumerate(rows[:30]):
        filled = sum(bool(cell.strip()) for cell in row)
        comment = row[0].startswith("#") and len(row) != width
        title = filled <= 1 < width and not (len(row) == 2 and row[1].strip())
        if filled and not comment and not title and (2 * len(row) > width or place + 1 == len(rows)):
            return place
    return 0


def _names(file: str, header: list[str], body: list[list[str]]) -> tuple[str | None, ...]:
    names = [name.strip() or None for name in header]
    if body and all(len(row) == len(names) + 1 for row in body):
        if not any(row[-1].strip() for row in body):
            names.append(None)
        elif len(body) > 1 and len({row[0] for row in body}) == len(body):
            names.insert(0, None)
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise BnkitError(f"{file} has more than one column named {listing(twice)}; rename them, or add a header row")
    for place, name in enumerate(names):
        cells = [row[place].strip() for row in body if len(row) > place and any(row)]
        if name is None and any(cells) and (place or len(set(cells)) < len(cells)):
            raise BnkitError(f"{file}: column {place + 1} has values but no name; give it one in the header")
        if name is None and not all(map(str.isdecimal, filter(None, cells))) and ROW_NAMES not in names:
            names[place] = ROW_NAMES
    if len(names) > 1 and all(name and _POINT.fullmatch(name) for name in names) and any("." in str(n) for n in names):
        raise BnkitError(f"{file} starts with numbers, not column names; add a header row")
    return tuple(names)


def _decimal_mark(file: str, columns: list[set[str]], separator: str, given: str | None) -> tuple[str, frozenset[int]]:
    def numeric(pattern: re.Pattern[str]) -> list[int]:
        return [
            p for p, cells in enumerate(columns) if sum(map(bool, map(pattern.fullmatch, cells))) >= 0.7 * len(cells)
        ]

    def marked(places: list[int], mark: str) -> list[str]:
        # In a comma-separated file, a few labels such as "1,2" are lists, not numbers.
        usable = {p for p in places if separator != "," or mark == "." or given or len(columns[p]) > 10}
        cells = (cell for place in places for cell in columns[place] if place in usable or "." in cell)
        return [cell for cell in cells if mark in cell and cell[-1].isdigit()]

    if given not in (None, ".", ","):
        raise UsageError(f"--decimal takes . or , and not {given!r}")
    if not given and not any("," in "".join(cells) for cells in columns):
        return ".", frozenset(p for p, cells in enumerate(columns) if "\u2212" in "".join(cells))
    by_comma, by_point = numeric(_COMMA), numeric(_POINT)
    commas, points = marked(by_comma, ","), marked(by_point, ".")
    sure_comma, sure_point = (any(not _EITHER.fullmatch(cell) for cell in cells) for cells in (commas, points))
    if not given and commas and sure_comma == sure_point and (sure_point or separator != ";"):
        raise BnkitError(
            f"{file}: the comma in {min(commas)!r} may mark decimals or thousands; add --decimal , or --decimal ."
        )
    if (given or ("," if commas and not sure_point else ".")) == "," and (commas or not points):
        return ",", frozenset(by_comma)
    return ".", frozenset(place for place in by_point if marked([place], ","))


def _are_fractions(cells: set[str]) -> bool:
    return len(cells) > 2 * FEW and bool(_FRACTIONS.fullmatch(text := " ".join(cells))) and "." in text


def sniff(file: str, text: str, whole: bool, reading: Reading) -> Dialect:
    """`text` is the file's beginning, or the `whole` of it."""
    if "\0" in text:
        raise BnkitError(f"{file} is not UTF-8 text; save it as CSV, or name its encoding, as in --encoding utf-16")
    hint = re.match(r'"?sep=(.)"?\r?\n', text)
    separator = _separator(text, hint[1] if hint else reading.sep)
    records = _records(
        text, separator, max(50, min(_RECORDS, 40_000 // (text.partition("\n")[0].count(separator) + 1)))
    )
    records = records[bool(hint) : len(records) if whole or len(records) < 2 else -1]
    if not records:
        raise BnkitError(f"{file} is empty; check the step that should have written it")
    header = _header_at([row for _, row in records])
    body = [row for _, row in records[header + 1 :]]
    names = _names(file, records[header][1], body)
    full = [row for row in body if len(row) == len(names)]
    columns = [set(map(str.strip, cells)).difference(reading.markers) for cells in zip(*full, strict=True)]
    decimal, respelled = _decimal_mark(file, columns, separator, reading.decimal)
    repetitive = frozenset(place for place, cells in enumerate(columns) if 2 * len(cells) <= len(full))
    loose = bool(
        re.search(rf'(^|{re.escape(separator)}) +"[^"\n]*" *({re.escape(separator)}|\r?$)', text[:50_000], re.M)
    )
    row_bytes = len(text) / max(text.count("\n"), text.count("\r"), 1)
    plain = not loose and not any(marker[-1:].isdigit() for marker in reading.markers)
    measured = frozenset(
        name for place, (name, cells) in enumerate(zip(names, columns, strict=False))
        if name and plain and place not in respelled and _are_fractions(cells)
    )  # fmt: skip
    return Dialect(separator, records[header][0], names, repetitive, measured, decimal, respelled, loose, row_bytes)
