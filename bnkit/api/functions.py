"""The jobs as Python functions. Tables are polars frames or paths; options are the command line's, as keywords."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from bnkit.api.inputs import load_model, workers
from bnkit.formats.networks import save_network
from bnkit.model.network import Network
from bnkit.runtime.errors import UsageError, listing
from bnkit.runtime.notices import Reporter, reporting
from bnkit.tasks import options as o
from bnkit.tasks.results import Report, Rows, Summary

if TYPE_CHECKING:
    import polars as pl

Options = TypeVar("Options")
Model = Network | str | os.PathLike[str]


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _text(value: Any) -> str:
    """A value as it would be typed: a mapping is a likelihood, and a collection a set of states."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}:{weight}" for key, weight in value.items())
    return ",".join(map(str, value)) if _is_several(value) else str(value)


def _converted(name: str, kind: Any, value: Any) -> Any:
    """A keyword's value as the command line would give it."""
    kinds = {kind, *get_args(kind)}
    if kind == o.Names:
        items = [f"{key}={_text(own)}" for key, own in value.items()] if isinstance(value, Mapping) else value
        return tuple(map(_text, items)) if _is_several(items) else (str(items),)
    for plain, family, noun in ((int, Integral, "a whole number"), (float, Real, "a number")):
        if plain in kinds:
            if not isinstance(value, family):
                raise UsageError(f"{name} takes {noun}, not {value!r}")
            return plain(value)  # type: ignore[call-overload]
    return str(value) if str in kinds else value


def _options(kind: type[Options], given: dict[str, Any]) -> Options:
    known = {field.name: field for field in fields(kind)}  # type: ignore[arg-type]
    if unknown := [name for name in given if name not in known]:
        raise UsageError(f"there is no option {listing(unknown)}; choose from {listing(known, 60)}")
    values = {name: _converted(name, known[name].type, value) for name, value in given.items() if value is not None}
    return o.checked(kind(**values))


def _frame(result: Report | Rows, like: Any = None) -> "pl.DataFrame":
    import polars as pl

    from bnkit.formats.table_writing import arrow_of, with_numbers

    if isinstance(result, Report):
        return pl.DataFrame(arrow_of(result))
    schema = like.collect_schema() if isinstance(like, pl.DataFrame | pl.LazyFrame) else None
    pieces = (piece if schema else with_numbers(piece, result) for piece in result.pieces)
    frame = pl.concat([pl.DataFrame(piece) for piece in pieces], how="vertical_relaxed")
    result.finish()
    for name, kind in (schema or {}).items():
        if name in frame.columns and kind in (pl.Categorical, pl.Enum):
            restored = frame[name].cast(kind, strict=False)
            frame = frame.with_columns(restored) if restored.null_count() == frame[name].null_count() else frame
    return frame


def _run(options: Any, job: Callable[[], Any]) -> Any:
    with reporting(Reporter(getattr(options, "strict", False))), workers(options):
        return job()


def learn_structure(data: Any, **options: Any) -> Network:
    """The graph that the data supports."""
    from bnkit.api.learn_structure import run

    own = _options(o.LearnOptions, options)
    return _run(own, lambda: run(data, own))


def fit(data: Any, model: Model | None = None, **options: Any) -> Network:
    """The model, or a `template`, with its parameters estimated."""
    from bnkit.api.fit import run

    own = _options(o.FitOptions, options)
    if model is None and own.template is None and own.prior is None:
        raise UsageError("fit needs a model, a template or a prior")
    return _run(own, lambda: run(data, model, own))


def impute(data: Any, model: Model | None = None, *, details: bool = False, **options: Any) -> Any:
    """The table, filled; with no model, one is learned. With `details`, a pair of it and a row for each filled cell."""
    from bnkit.api.impute import run

    own = _options(o.ImputeOptions, {"learn": model is None} | options)
    pieces: list[Any] = []
    filled = _run(own, lambda: _frame(run(data, model, own, pieces.append if details else None), data))
    return (filled, _frame(Rows(iter(pieces)))) if details else filled


def query(model: Model, **options: Any) -> "pl.DataFrame":
    """Posteriors given `evidence`, or a prediction for each row of `data`."""
    from bnkit.api.query import run

    own = _options(o.QueryOptions, options)
    return _run(own, lambda: _frame(run(model, own)))


def score(data: Any, model: Model, **options: Any) -> "pl.DataFrame":
    """How well the model suits the data."""
    from bnkit.api.score import run

    own = _options(o.ScoreOptions, options)
    return _run(own, lambda: _frame(run(data, model, own)))


def compare(model: Model, reference: Model, **options: Any) -> "pl.DataFrame":
    """Distances from the reference."""
    from bnkit.api import models

    return _frame(models.compare(model, reference, _options(o.CompareOptions, options)))


def unroll_dbn(model: Model, steps: int) -> Network:
    """The static network of a dynamic one's first steps."""
    from bnkit.api import models

    return models.unroll_dbn(model, steps)


def sample(model: Model, rows: int | None = None, **options: Any) -> "pl.DataFrame":
    """Rows, or series, drawn from a fitted network."""
    from bnkit.api import models

    own = _options(o.SampleOptions, {"rows": rows} | options)
    return _run(own, lambda: _frame(models.sample(model, own)))


def inspect(source: Any, **options: Any) -> "pl.DataFrame | dict[str, pl.DataFrame]":
    """A table's or a model's summary, as frames by title; for `separated` or `blanket`, one frame."""
    from bnkit.api.inspect import run

    own = _options(o.InspectOptions, options)
    found = _run(own, lambda: run(source, own))
    return {part.title: _frame(part) for part in found.sections} if isinstance(found, Summary) else _frame(found)


def convert(model: Model, **options: Any) -> Network:
    """The model in another form: `cpdag`, `dag` or `roll`. `save` writes other formats."""
    from bnkit.api import models

    return models.convert(model, _options(o.ConvertOptions, options))


def plot(model: Model, to: str = "svg", **options: Any) -> bytes:
    """A picture's bytes: svg, png, pdf or dot."""
    from bnkit.api.plot import run

    own = _options(o.PlotOptions, options)
    return _run(own, lambda: run(model, own, to))


def load(model: Model) -> Network:
    """A network from a file of any format, or from a model string."""
    return load_model(model)


def save(network: Network, path: str | os.PathLike[str], to: str | None = None) -> None:
    """Writes the whole file or none of it. The format is `to`, or follows the extension."""
    save_network(network, os.fspath(path), to)
