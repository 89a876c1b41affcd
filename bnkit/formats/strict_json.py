"""JSON with a format name and a version, read into dataclasses with no unknown key or wrong type let through."""

import json
import types
from collections.abc import Collection
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np

from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, LimitError, listing
from bnkit.variables import Array

T = TypeVar("T")


def parse(text: str, format_name: str, version: int) -> dict[str, Any]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)
    except ValueError as error:
        raise BnkitError(f"this is not valid JSON ({error}); was the file cut short?") from None
    except RecursionError:
        raise LimitError(f"the JSON is nested over the limit of {limits.NESTING} levels") from None
    if not isinstance(document, dict) or document.pop("format", None) != format_name:
        raise BnkitError(f'this JSON lacks "format": "{format_name}"; give a file that bnkit wrote')
    found = document.pop("version", None)
    if type(found) is not int or found != version:
        raise BnkitError(f"this file has format version {found!r}, and this bnkit reads {version}; upgrade bnkit")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        raise ValueError(f"an object with the keys {listing(merged)} repeats one")
    return merged


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON number")


def dump(format_name: str, version: int, body: dict[str, Any]) -> str:
    """One line for each entry of a top-level list, which keeps files short and diffs readable."""

    def compact(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    lines = []
    for key, value in {"format": format_name, "version": version, **body}.items():
        listed = isinstance(value, list) and value
        shown = "[\n" + ",\n".join(f"    {compact(item)}" for item in value) + "\n  ]" if listed else compact(value)
        lines.append(f'  "{key}": {shown}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def keyed(value: Any, where: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BnkitError(f"{where} must be a JSON object")
    if absent := [key for key in required if key not in value]:
        raise BnkitError(f"{where} lacks {listing(absent)}")
    if unknown := [key for key in value if key not in required and key not in optional]:
        raise BnkitError(
            f"{where} has the unknown key {listing(unknown)}; it takes {listing([*required, *optional], 20)}"
        )
    return value


def numbers(value: Any, shape: tuple[int, ...], where: str) -> Array:
    try:
        array = np.array(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "if" or array.shape != shape or not np.isfinite(array).all():
        raise BnkitError(f"{where} must hold {' by '.join(map(str, shape))} numbers")
    return array.astype(np.float64)


def plain(record: Any) -> dict[str, Any]:
    """A dataclass as JSON values, without the fields that are at their defaults."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {f.name: plain(value) if is_dataclass(value) else value for f, value in values if value != f.default}


@cache
def _schema(record: type) -> tuple[dict[str, Any], list[str]]:
    return {f.name: f.type for f in fields(record)}, [f.name for f in fields(record) if f.default is MISSING]


def built(record: type[T], value: Any, where: str) -> T:
    """The inverse of `plain`."""
    kinds, required = _schema(record)  # type: ignore[arg-type]
    given = keyed(value, where, required, kinds)
    return record(**{key: typed(item, kinds[key], f"{key!r} in {where}") for key, item in given.items()})


def typed(value: Any, kind: Any, where: str) -> Any:
    if kind in (str, int, bool, list, dict) and type(value) is kind:
        if kind is str and not value.isascii() and any("\ud800" <= letter <= "\udfff" for letter in value):
            raise BnkitError(f"{where} holds half of a surrogate pair, which is no character")
        return value
    if kind is float and type(value) in (int, float) and abs(value) < 1e308:
        return float(value)
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (types.UnionType, Union):
        return None if value is None else typed(value, parts[0], where)
    if origin is Literal and value in parts:
        return value
    if origin is tuple and isinstance(value, list) and (parts[-1] is ... or len(parts) == len(value)):
        return tuple(typed(item, parts[0], where) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return built(kind, value, where)
    expected = f"one of {listing(parts)}" if origin is Literal else f"of type {(origin or kind).__name__}"
    raise BnkitError(f"{where} must be {expected.replace('tuple', 'list')}, not {json.dumps(value)[:40]}")
