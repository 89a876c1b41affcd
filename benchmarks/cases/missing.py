"""The quality of fills on real tables, and structure under heavy missingness."""

from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks import judges, peers, shell
from benchmarks.case import Case, Result, Side, Target, bnkit, in_turn
from benchmarks.graphs import shd
from benchmarks.inputs import Inputs, read_text_cells
from benchmarks.shell import quote
from benchmarks.targets import at_most, faster, lower

MASKS = 20
IDENTIFIERS = {"id", "hospitalID", "PTNUM", "t", "ID", "index", "pup"}


def real_table(inputs: Inputs, name: str) -> Path:
    """A public table, or `PACKAGE::NAME` from R, without identifiers and single-valued columns."""
    package, _, name = name.rpartition("::")
    export = partial(peers.export_r_table, package, name)
    frame = read_text_cells(inputs.file(f"r-{name}.csv", export) if package else inputs.public(f"tables/{name}.csv"))
    kept = [column for column in frame if column.name not in IDENTIFIERS and column.drop_nulls().n_unique() > 1]
    return inputs.csv(name, lambda _: frame.select(kept))


def mean_error_ratio(ours: Result, peer: Result) -> float:
    return mean(ours.figures[table] / error for table, error in peer.figures.items() if table != "error")


def against_forest(usual: str, held_out: str, inputs: Inputs) -> Case:
    ours, theirs, errors = [], [], {}
    for complete in (real_table(inputs, name) for name in inputs.choose(usual, held_out).split()):
        table, filled = inputs.blanked(complete, 0.1), complete.name
        labels = judges.label_columns(read_text_cells(complete))
        discrete = " ".join(f"--discrete {quote(label)}" for label in labels)
        ours.append(bnkit(f"bnkit impute {quote(table)} --learn {discrete} -o {filled}"))
        theirs.append(peers.r("missForest", "impute", data=table, labels=",".join(labels), filled=filled))
        errors[complete.stem] = judges.fill_error(complete, table, filled)
    as_accurate = Target("mean error ratio <= 1", lambda *both: mean_error_ratio(*both) <= 1, shown=mean_error_ratio)
    return Case(in_turn(ours), [in_turn(theirs)], [as_accurate, faster(1)], [judges.pooled("error", errors, mean)])


def smoothing(usual: tuple[str, str], held_out: tuple[str, str], inputs: Inputs) -> Case:
    name, time = inputs.choose(usual, held_out)
    complete = inputs.public(f"tables/{name}.csv")
    tables = {f"{mask}.csv": inputs.blanked(complete, 0.1, mask, spare=[time]) for mask in range(MASKS)}

    def pipelines(side: str, options: str) -> Side:
        commands = [shell.pipeline(table, options, filled).command for filled, table in tables.items()]
        return bnkit("\n".join(commands), side, warm_up=commands[0])

    errors = {filled: judges.fill_error(complete, table, filled) for filled, table in tables.items()}
    return Case(
        pipelines("bnkit", f"--time {time}"),
        [pipelines("static", f"--ignore {time}"), peers.python("pandas", "interpolate", time, *tables.values())],
        [lower("error", against="static"), at_most("error", 1.05, against="pandas")],
        [judges.pooled("error", errors, mean, itemised=False)],
    )


def half_blank(inputs: Inputs) -> Case:
    network = "alarm"  # the limit is this network's own, so held-out runs only draw other rows
    tables = {f"draw{draw}": inputs.blanked(inputs.table(network, 5000, draw), 0.5) for draw in range(5)}
    distances = {name: judges.distance(shd, inputs.arcs(network), f"{name}.csv") for name in tables}
    return Case(
        in_turn([shell.learn(table, arcs=f"{name}.csv") for name, table in tables.items()]),
        [],
        [Target("mean shd <= 16", lambda ours, _: ours.figures["shd"] <= 16)],
        [judges.pooled("shd", distances, mean)],
    )


ROWS = {
    "missing/forest": partial(
        against_forest,
        "housevotes84 pima2 pbc colic tao sachs_continuous",
        "datasets::iris datasets::quakes MASS::Boston MASS::biopsy MASS::crabs MASS::fgl",
    ),
    "missing/forest-more": partial(
        against_forest,
        "airquality coronary marks pbcseq cav sachs_discrete",
        "MASS::birthwt MASS::survey mice::boys mice::brandsma datasets::ChickWeight datasets::infert",
    ),
    "missing/blood": partial(smoothing, ("blood", "day"), ("geyser", "t")),
    "missing/motor": partial(smoothing, ("motor", "t"), ("macrodata", "t")),
    "missing/half-blank": half_blank,
}
