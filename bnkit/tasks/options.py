"""Every option of every job, defined once. The command line and the Python functions are both built from these."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform, get_args, get_origin

from bnkit.runtime.errors import UsageError

T = TypeVar("T")


def option(default: Any, metavar: str, text: str, *flags: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text, "flags": flags, "least": least})


Names = tuple[str, ...]


@dataclass_transform(kw_only_default=True)
def options(kind: type[T]) -> type[T]:
    return dataclass(kind, kw_only=True, eq=False, repr=False)


@options
class RunOptions:
    seed: int = option(0, "N", "The seed of all random choices.")
    jobs: int = option(0, "N", "Threads to use; 0 is one for each core. The result is the same.", "-j", least=0)
    strict: bool = option(False, "", "Fail on non-convergence, an approximation or an impossible row.")


@options
class DataOptions(RunOptions):
    na: Names = option((), "TEXT", "A marker of a missing cell, in place of NA, N/A, NaN and ?.")
    discrete: Names = option((), "COLUMNS", "Columns that hold labels. Names or globs, with commas between.")
    continuous: Names = option((), "COLUMNS", "Columns that hold numbers.")
    log: Names = option((), "COLUMNS", "Model these columns' logarithms. Results keep their units.")
    ignore: Names = option((), "COLUMNS", "Leave these columns out.")
    bins: Names = option((), "COLUMN=N", "Cut a column into N bins of equal count, or at edges: age=18,65.")
    indicators: Names = option((), "COLUMNS", "Add a node COLUMN.missing that marks each one's blanks.")
    count: str | None = option(None, "COLUMN", "How many times each row occurred.")
    weight: str | None = option(None, "COLUMN", "Survey weights; they are scaled to a mean of 1.")
    sep: str | None = option(None, "CHARACTER", "The separator, where it cannot be told.")
    decimal: str | None = option(None, "MARK", "The decimal mark, where it cannot be told.")
    encoding: str | None = option(None, "NAME", "The text's encoding, if not UTF-8.")
    case: Literal["keep", "fold"] | None = option(None, "", "Keep or merge labels that differ only in case.")
    unseen: Literal["error", "missing"] | None = option(None, "", "What to make of a label that the model lacks.")
    id: Names = option((), "COLUMNS", "The columns that name each series.")
    time: Names = option((), "COLUMNS", "The columns that give each row's time. The model becomes dynamic.")
    every: str | None = option(None, "STEP", "Put times on a grid: 0.5, 15min, 1h, 1d, 1w, 1mo, 1q or 1y.")
    date_format: str | None = option(None, "FORMAT", "How dates are written, as in %d/%m/%Y.")
    lags: str | None = option(None, "L", "How many steps back arcs may reach, or auto. The model becomes dynamic.")
    static: Names = option((), "COLUMNS", "Columns that are fixed within a series.")
    input: Names = option((), "COLUMNS", "Explanatory columns, which may be parents but never children.")
    absorbing: Names = option((), "COLUMN=STATE", "A state that ends a series, such as death.")
    hidden: Names = option((), "NAME=STATES", "A node with no column: Z=3 has three states, F=continuous is a number.")
    scheduler: str | None = option(None, "ADDRESS", "Map the work over the Dask cluster of this scheduler.")


AlgorithmName = Literal[
    "order", "hc", "tabu", "anneal", "ges", "exact", "kmax", "mml", "pc", "mmhc", "chow-liu", "tan"
]  # fmt: skip


@options
class ScoringOptions(DataOptions):
    penalty: float | None = option(None, "X", "A multiple of BIC's penalty.", least=0)
    iss: float = option(1.0, "X", "The imaginary sample size of bde, bds, bge and priors.")
    alpha: float | None = option(None, "P", "The significance level of independence tests (0.05) and mit (0.001).")


@options
class LearnOptions(ScoringOptions):
    algorithm: AlgorithmName | None = option(
        None, "", "The search: order by default, whose graph mml then refines on series of labels."
    )
    score: str | None = option(
        None, "NAME", "auto, bic, aic, ebic, loglik, bde, bds, k2, bge, qnml, fnml, mml, mit, nal or pnal.", "-s"
    )
    test: str | None = option(None, "NAME", "For pc and mmhc: mi, x2, mi-adf, x2-adf, cor, zf, mi-g or mi-cg.")
    max_parents: int | None = option(None, "N", "The most parents that a node may have.", least=0)
    max_treewidth: int | None = option(None, "N", "The bound of kmax.", least=1)
    require: Names = option((), "ARCS", "Arcs to keep: pieces such as '[B|A]', or a file of them or of from,to rows.")
    forbid: Names = option((), "ARCS", "Arcs to leave out, written likewise; '[sex|*]' gives sex no parents.")
    arc_prior: Names = option((), "ARCS=P", "The prior probability of arcs, as in '[B|A]=0.9'.")
    tier: Names = option((), "COLUMNS", "One tier, earliest first. No arc points to an earlier tier.")
    tier_confidence: float = option(1.0, "P", "Under 1, the tiers are a prior that data can overrule.")
    lagged_only: bool = option(False, "", "Allow no arc within a step.")
    class_: str | None = option(None, "COLUMN", "The class of tan.")
    start: Any = option(None, "MODEL", "A graph to start from.")
    restarts: int | None = option(None, "N", "How many times to perturb the best graph and search again.", least=0)
    time_limit: float | None = option(None, "SECONDS", "Stop with the best graph so far.", least=0)
    bootstrap: int = option(0, "N", "Average the graphs of N resamples, and give each arc's strength.", least=0)


@options
class FitOptions(DataOptions):
    template: str | None = option(
        None, "NAME", "hmm:K, factorial-hmm:MxK, var:L, kalman:K, naive-bayes:CLASS or latent-class:K."
    )
    method: Literal["em", "hard-em", "available", "augment", "bound-collapse", "variational"] = option(
        "em", "", "How to deal with blanks."
    )
    estimator: Literal["bayes", "mle"] = option("bayes", "", "With or without a prior.")
    iss: float = option(1.0, "X", "The prior's imaginary sample size.")
    fill: Literal["cell", "joint", "sample"] = option("joint", "", "How hard-em fills blanks; see impute --method.")
    start: Any = option(None, "MODEL", "A fitted network for the first E-step. Its arcs may differ.")
    prior: Any = option(None, "MODEL", "A fitted network to update with these rows.")
    max_iter: int | None = option(None, "N", "The most iterations (1000).", least=1)
    tol: float | None = option(None, "X", "Stop at a smaller gain for each row; 0 runs every iteration.", least=0)
    restarts: int | None = option(None, "N", "Further starts to try (5 with hidden nodes, otherwise 0).", least=0)
    validate: Any = option(None, "DATA", "Keep the iteration that fits these rows best.")
    level: float = option(0.95, "P", "The coverage of augment's credible intervals.")


@options
class ImputeOptions(DataOptions):
    learn: bool = option(False, "", "Learn the networks too, tuned for accurate fills.")
    method: Literal["cell", "joint", "sample"] | None = option(
        None, "", "Each cell's mode or mean (the default), the joint mode, or a draw."
    )
    draws: int = option(0, "M", "Write M multiple imputations, in mice's long layout.", least=0)
    evaluate: float | None = option(None, "SHARE", "Hide this share of the known cells, and report the errors instead.")
    add_steps: bool = option(False, "", "Write the absent steps of series too.")
    level: float = option(0.95, "P", "The coverage of intervals.")


@options
class EvidenceOptions(RunOptions):
    evidence: Names = option((), "NODE=VALUE", "A=yes, x=1.5, a set A=a,b, a likelihood A=a:0.7,b:0.3; A@5=yes.", "-e")
    do: Names = option((), "NODE=VALUE", "An intervention: the node is set, and cut from its parents.")


@options
class QueryOptions(EvidenceOptions, DataOptions):
    target: Names = option((), "NODES", "What to ask about; by default, every unobserved node.", "-t")
    joint: bool = option(False, "", "Give the targets' joint distribution.")
    map: bool = option(False, "", "Give the targets' most probable states together.")
    method: Literal["exact", "sample"] = option("exact", "", "Exact inference, or likelihood weighting.")
    samples: int = option(100_000, "N", "How many samples --method sample draws.", least=1)
    data: Any = option(None, "DATA", "Answer for each row of this table.")
    mode: Literal["filter", "smooth", "predict", "viterbi"] = option("filter", "", "Which cells --data uses.")
    brief: bool = option(False, "", "With --data: the predictions alone, without probabilities or intervals.")
    horizon: int = option(0, "H", "Forecast this many steps past the end.", least=0)
    level: float | None = option(None, "P", "The coverage of intervals (0.95). One query gives them only if asked.")
    checkpoint: str | None = option(None, "FILE", "Resume each series from this file, and save it there.")


@options
class ScoreOptions(ScoringOptions):
    score: Names = option((), "NAME", "bic (the default), a score of learn-structure, or the bounds vb and cs.", "-s")
    by: Literal["node", "row"] | None = option(None, "", "Split by node, or give each row's likelihood and tail.")
    folds: int | None = option(None, "K", "Cross-validate the log-likelihood.", least=2)
    checkpoint: str | None = option(
        None, "FILE", "With --by row: resume each series from this file, and save it there."
    )


@options
class SampleOptions(EvidenceOptions):
    rows: int | None = option(None, "N", "How many rows (1000), or series of a dynamic network (1).", "-n", least=1)
    steps: int | None = option(None, "N", "The length of each series (100).", least=1)
    blank: float = option(0.0, "SHARE", "Blank this share of the cells.", least=0)
    mechanism: Literal["mcar", "mar", "mnar"] = option("mcar", "", "Blank at random, by another column, or by value.")


@options
class InspectOptions(DataOptions):
    missing: bool = option(False, "", "Describe a table's blanks: shares, patterns, Little's test and their graph.")
    separated: Names = option((), "NODES", "Give it twice to ask whether two sets of nodes are d-separated.")
    given: Names = option((), "NODES", "What --separated conditions on.")
    blanket: str | None = option(None, "NODE", "List this node's Markov blanket.")


@options
class CompareOptions:
    arcs: bool = option(False, "", "List the differences instead.")


@options
class ConvertOptions:
    cpdag: bool = option(False, "", "Mark the arcs whose direction data cannot tell as undirected.")
    dag: bool = option(False, "", "Give every undirected arc a direction.")
    roll: bool = option(False, "", "Make nodes X_t0, X_t1 into a dynamic network.")


@options
class PlotOptions(QueryOptions):
    brief: ClassVar[bool] = False  # type: ignore[misc]  # no option here: a chart needs the intervals
    against: Any = option(None, "REFERENCE", "Show the differences from this model.")
    rolled: bool = option(False, "", "Draw each variable once, with loops for its lags.")
    bars: bool = option(False, "", "Draw posterior bars; evidence implies it.")
    trace: bool = option(False, "", "Chart EM's objective instead.")


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def choices_of(kind: Any) -> tuple[str, ...]:
    literal = next((part for part in (kind, *get_args(kind)) if get_origin(part) is Literal), None)
    return get_args(literal)


def checked(given: T) -> T:
    """Refuses a value that is out of range, or none of its option's choices."""
    for own in fields(given):  # type: ignore[arg-type]
        value, least, choices = getattr(given, own.name), own.metadata["least"], choices_of(own.type)
        if value is None:
            continue
        if choices and value not in choices:
            raise UsageError(f"{flag_of(own.name)} takes one of {', '.join(choices)}; not {value!r}")
        if least is not None and not least <= value < 1e15:
            raise UsageError(f"{flag_of(own.name)} takes a number from {least} up, and under 1e15; not {value}")
    return given
