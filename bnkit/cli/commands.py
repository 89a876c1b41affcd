"""The commands. Each imports its job only when it runs, which keeps the others quick to start."""

import inspect as reflection
from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Literal

import typer

from bnkit.cli.declaring import Data, ModelArgument, ModelOption, Output
from bnkit.tasks import options as o

_TO = "The format, if not the output's extension: "
NetworkFormat = Annotated[
    Literal["json", "string", "arcs", "dot", "bif", "xmlbif", "net", "xdsl"] | None,
    typer.Option(metavar="FORMAT", help=_TO + "json, string, arcs, dot, bif, xmlbif, net or xdsl."),
]
TableFormat = Annotated[
    Literal["csv", "tsv", "parquet", "json"] | None,
    typer.Option(metavar="FORMAT", help=_TO + "csv, tsv, parquet or json."),
]
PictureFormat = Annotated[
    Literal["svg", "png", "pdf", "dot"] | None, typer.Option(metavar="FORMAT", help=_TO + "svg, png, pdf or dot.")
]


def learn_structure(data: Data, *, output: Output = None, to: NetworkFormat = None, options: o.LearnOptions) -> None:
    """Learn a graph from a table. Blanks switch on structural EM, and no row is dropped.

    Example: bnkit learn-structure visits.csv | bnkit fit visits.csv > model.json
    """
    from bnkit.api.learn_structure import run
    from bnkit.formats.networks import save_network

    save_network(run(data, options), output, to)


def fit(
    data: Data, *, model: ModelOption = None, output: Output = None, to: NetworkFormat = None, options: o.FitOptions
) -> None:
    """Estimate a structure's parameters, by exact EM where cells are blank.

    Example: bnkit fit readings.csv --template hmm:3 -o model.json
    """
    from bnkit.api.fit import run
    from bnkit.formats.networks import save_network

    save_network(run(data, model, options), output, to)


def impute(
    data: Data, *, model: ModelOption = None, output: Output = None, to: TableFormat = None,
    details: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write each filled cell's probability or interval here.")
    ] = None,
    options: o.ImputeOptions,
) -> None:  # fmt: skip
    """Fill a table's blanks. Every other cell comes back unchanged.

    Example: bnkit impute visits.csv --learn -o filled.parquet
    """
    from bnkit.api.impute import run
    from bnkit.cli.writing import side_table, write_table

    with ExitStack() as stack:
        take_details = None if details is None else stack.enter_context(side_table(details, output))
        write_table(run(data, model, options, take_details), output, to)


def query(
    model: ModelArgument = "-", *, output: Output = None, to: TableFormat = None, options: o.QueryOptions
) -> None:
    """Give posteriors under evidence, or a prediction for each row of a table.

    Example: bnkit query model.json -t lung -e smoke=yes -e dysp=yes
    """
    from bnkit.api.query import run
    from bnkit.cli.writing import write_table

    write_table(run(model, options), output, to)


def unroll_dbn(
    model: ModelArgument = "-", *, steps: Annotated[int, typer.Option(metavar="N", help="How many steps.")],
    output: Output = None, to: NetworkFormat = None,
) -> None:  # fmt: skip
    """Unroll a dynamic network into a static one, whose nodes are named A_t0, A_t1 and so on.

    Example: bnkit unroll-dbn dbn.json --steps 5 -o unrolled.bif
    """
    from bnkit.api import models
    from bnkit.formats.networks import save_network

    save_network(models.unroll_dbn(model, steps), output, to)


def score(
    data: Data, *, model: ModelOption = None, output: Output = None, to: TableFormat = None, options: o.ScoreOptions
) -> None:
    """Score a model on a table. Logarithms are natural, and higher is better.

    Example: bnkit score visits.csv -m model.json -s loglik -s bic
    """
    from bnkit.api.score import run
    from bnkit.cli.writing import write_table

    write_table(run(data, "-" if model is None else model, options), output, to)


def compare(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file, a model string, or -.")],
    reference: Annotated[
        str | None, typer.Argument(metavar="REFERENCE", help="The truth. Given alone, MODEL is standard input.")
    ] = None,
    *, output: Output = None, to: TableFormat = None, options: o.CompareOptions,
) -> None:  # fmt: skip
    """Measure how far a model lies from a reference.

    Example: bnkit compare model.json reference.bif
    """
    from bnkit.api import models
    from bnkit.cli.writing import write_table

    pair = ("-", model) if reference is None else (model, reference)
    write_table(models.compare(*pair, options), output, to)


def sample(
    model: ModelArgument = "-", *, output: Output = None, to: TableFormat = None, options: o.SampleOptions
) -> None:
    """Draw rows or series from a fitted network.

    Example: bnkit sample model.json -n 5000 --blank 0.2 -o rows.csv
    """
    from bnkit.api import models
    from bnkit.cli.writing import write_table

    write_table(models.sample(model, options), output, to)


def inspect(
    source: Annotated[str, typer.Argument(metavar="DATA|MODEL", help="A table or a model.", show_default=False)] = "-",
    *, output: Output = None, to: TableFormat = None, options: o.InspectOptions,
) -> None:  # fmt: skip
    """Show how a table is read, or summarise a model.

    Example: bnkit inspect visits.csv --missing
    """
    from bnkit.api.inspect import run
    from bnkit.cli.writing import write_table

    write_table(run(source, options), output, to)


def convert(
    model: ModelArgument = "-", *, output: Output = None, to: NetworkFormat = None, options: o.ConvertOptions
) -> None:
    """Write a model in another format or form.

    Example: bnkit convert model.xdsl -o model.bif
    """
    from bnkit.api import models
    from bnkit.formats.networks import save_network

    save_network(models.convert(model, options), output, to)


def plot(
    model: ModelArgument = "-", *, output: Output = None,
    to: PictureFormat = None, options: o.PlotOptions,
) -> None:  # fmt: skip
    """Draw a graph, its posteriors, a forecast (with --data) or EM's trace.

    Example: bnkit plot model.json -e smoke=yes -o model.svg
    """
    from bnkit.api.plot import run
    from bnkit.cli.writing import picture_format, write_bytes

    fmt = to or picture_format(output)
    write_bytes(run(model, options, fmt), output, fmt in ("png", "pdf"))


COMMANDS: dict[str, Callable[..., None]] = {
    function.__name__.replace("_", "-"): function
    for function in (learn_structure, fit, impute, query, unroll_dbn, score, compare, sample, inspect, convert, plot)
}


def usage_of(command: str) -> str:
    words = []
    for parameter in reflection.signature(COMMANDS[command]).parameters.values():
        if parameter.kind != parameter.KEYWORD_ONLY:
            name = parameter.annotation.__metadata__[0].metavar
            words.append(name if parameter.default is parameter.empty else f"[{name}]")
    return " ".join([command, "[OPTIONS]", *words])
