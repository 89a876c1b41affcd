"""Binds a table to a model's variables, or types its columns where the model does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnkit.data.dataset import Dataset
from bnkit.data.encoding import row_weights
from bnkit.data.labels import state_codes
from bnkit.data.reading import Clock, Reading
from bnkit.data.series import with_absorbing_states, with_static_roles
from bnkit.data.source import Source
from bnkit.data.spooling import parsed
from bnkit.data.table import Encoder, Table, by_series
from bnkit.data.timeline import find_clock, timeline_of
from bnkit.data.typing import Typed, Wishes, infer_types, matching
from bnkit.model.network import Network, from_parents, validated
from bnkit.model.templates import hidden_variable, with_roles
from bnkit.runtime import limits
from bnkit.runtime.errors import BnkitError, UsageError, counted, listing
from bnkit.runtime.executor import cluster
from bnkit.runtime.notices import notice
from bnkit.tasks.assignments import assignment
from bnkit.tasks.options import DataOptions, ImputeOptions
from bnkit.variables import Node, Variable, discrete

INDICATOR = ".missing"


@dataclass(frozen=True, eq=False)
class Bound:
    table: Table
    network: Network  # the model with its types and reading; without a model, a graph with no arcs
    typed: Typed

    @property
    def data(self) -> Dataset:
        data = self.table.data
        if not data.summary.length:
            raise BnkitError(f"{self.table.source.name} has no row with an observed cell and a positive weight")
        return data

    def with_network(self, network: Network) -> "Bound":
        """For a network that has these variables and then hidden ones."""
        encoder = self.table.encoder
        variables = (*encoder.variables, *network.variables[len(encoder.variables) :])
        return Bound(Table(self.table.source, replace(encoder, variables=variables)), network, self.typed)


def stated_reading(options: DataOptions, model: Network | None) -> Reading:
    """All that is needed to open the table."""
    given = Reading(options.na or None, options.sep, options.decimal, options.encoding, options.case, options.unseen)
    return given.over(model.reading) if model else given


def stated_lags(options: DataOptions) -> int | None:
    """The number that --lags gives, and 1 for `auto`."""
    if options.lags is None:
        return None
    if options.lags != "auto" and not (options.lags.isdecimal() and len(options.lags) < 10 and int(options.lags)):
        raise UsageError(f"--lags takes a positive whole number, or auto; not {options.lags!r}")
    lags = 1 if options.lags == "auto" else int(options.lags)
    limits.check(lags, limits.LAGS, "--lags reaches back {} steps", "use a longer time step with --every")
    return lags


def _reading(source: Source, options: DataOptions, model: Network | None) -> Reading:
    reading, columns = stated_reading(options, model), dict[str, Any]()
    for role in ("count", "weight"):
        given, saved = getattr(options, role), getattr(reading, role)
        source.require([given] if given else [], f"--{role}")
        columns[role] = given or (saved if saved in source.columns else None)
    for role, instead in (("id", "as one series"), ("time", "as consecutive steps")):
        names = tuple(matching(getattr(options, role), source.columns, f"--{role}")) or getattr(reading, role)
        absent = [name for name in names if name not in source.columns]
        if absent and model and model.dynamic:
            notice(f"{source.name} lacks the model's {role} column {listing(absent)}; reading its rows {instead}")
        columns[role] = () if absent else names
    reading = replace(reading, **columns)
    if len(set(reading.bookkeeping)) < len(reading.bookkeeping):
        raise UsageError("--id, --time, --count and --weight each need a column of their own")
    return reading


def _wishes(source: Source, options: DataOptions) -> Wishes:
    def picked(name: str) -> list[str]:
        return matching(getattr(options, name), source.columns, f"--{name}", source.name)

    bins: dict[str, str] = {}
    for text in options.bins:
        pattern, wish = assignment(text, source.columns, "--bins", "age=4")
        bins |= dict.fromkeys(matching([pattern], source.columns, "--bins", source.name), wish)
    return Wishes(picked("discrete"), picked("continuous"), picked("log"), picked("ignore"), bins)


def _hidden(options: DataOptions) -> dict[str, Variable]:
    found = {}
    for text in options.hidden:
        name, size = assignment(text, (), "--hidden", "Z=3")
        if size != "continuous" and not (size.isdecimal() and len(size) < 10 and int(size)):
            raise UsageError(f"--hidden takes a number of states, as in {name}=3, or {name}=continuous; not {size!r}")
        found[name] = hidden_variable(name, 0 if size == "continuous" else int(size))
    return found


def indicator(column: str) -> Variable:
    return replace(discrete(column + INDICATOR, ("no", "yes")), indicates=column)


def _contradicts(variable: Variable, wishes: Wishes) -> bool:
    name, numeric = variable.name, variable.continuous or bool(variable.edges)
    return (
        (name in wishes.discrete and numeric)
        or (name in wishes.continuous and not numeric)
        or (name in wishes.log and not (variable.log or variable.edges))
        or (name in wishes.bins and not variable.edges)
    )


def _model_variables(
    source: Source, options: DataOptions, model: Network, reading: Reading, wishes: Wishes
) -> tuple[list[Variable], Typed]:
    hidden, variables = _hidden(options), {variable.name: variable for variable in model.variables}
    if unknown := [name for name in hidden if name not in variables]:
        raise BnkitError(f"--hidden names {listing(unknown)}, which the model lacks; add it to the model's arcs")
    if clash := [v.name for v in model.variables if v.name in reading.bookkeeping and v.name not in hidden]:
        raise BnkitError(f"{listing(clash)} is a node of the model, so it cannot also be an id, time, count or weight")
    for name, variable in list(variables.items()):
        if name in hidden or (variable.kind != "unknown" and _contradicts(variable, wishes)):
            variables[name] = hidden.get(name, Variable(name, role=variable.role))
            if model.fitted and (variables[name].kind, variables[name].size) != (variable.kind, variable.size):
                raise UsageError(f"the fitted model has another type for {name!r}; leave that option out, or fit again")
        elif variable.kind == "unknown" and name not in source.columns:
            if name.removesuffix(INDICATOR) not in source.columns:
                raise BnkitError(
                    f"{source.name} has no column for the node {name!r}; its columns are {listing(source.columns)}; "
                    f"if the node is hidden, give its size, as in --hidden {name}=2"
                )
            variables[name] = indicator(name.removesuffix(INDICATOR))
    typed = infer_types(source, [n for n, v in variables.items() if v.kind == "unknown"], reading, wishes, True)
    variables |= {v.name: replace(v, role=variables[v.name].role) for v in typed.variables}
    return list(variables.values()), typed


def _column_variables(
    source: Source, options: DataOptions, reading: Reading, wishes: Wishes
) -> tuple[list[Variable], Typed]:
    hidden = _hidden(options)
    unused = {*reading.bookkeeping, *wishes.ignore, *hidden}
    typed = infer_types(source, [name for name in source.columns if name not in unused], reading, wishes, False)
    for reason in dict.fromkeys(typed.left_out.values()):
        notice(f"leaving out {listing(name for name, why in typed.left_out.items() if why == reason)}: {reason}")
    if not typed.variables:
        raise BnkitError(f"{source.name} has no column left to model; name one with --discrete or --continuous")
    if constant := [variable.name for variable in typed.variables if variable.size == 1]:
        notice(f"{listing(constant)}: only one value occurs, so it gets no arcs")
    indicators = [indicator(name) for name in matching(options.indicators, source.columns, "--indicators", source.name)]
    if taken := [variable.name for variable in indicators if variable.name in source.columns]:
        raise BnkitError(f"--indicators would add {listing(taken)}, which is a column already; rename it")
    return [*typed.variables, *indicators, *hidden.values()], typed


def _typed(
    source: Source, options: DataOptions, model: Network | None, reading: Reading, wishes: Wishes,
    found_labels: Sequence[str] = (),
) -> tuple[Source, list[Variable], Typed]:  # fmt: skip
    """The variables, and the source in the form that is quickest to read again. `impute` needs each cell as typed."""
    given = model.variables if model else ()
    verbatim = {*reading.bookkeeping, *wishes.discrete, *found_labels, *(v.name for v in given if v.size)}
    numbers = set() if isinstance(options, ImputeOptions) else source.measured - verbatim
    quick = source.with_numbers(numbers)
    untyped = model is None or any(variable.kind == "unknown" for variable in given)
    if untyped and source.streamed and source.textual and not (isinstance(options, ImputeOptions) or cluster()):
        quick = parsed(quick, reading.markers, verbatim)
    if model is None:
        variables, typed = _column_variables(quick, options, reading, wishes)
    else:
        variables, typed = _model_variables(quick, options, model, reading, wishes)
    labels = [variable.name for variable in typed.variables if variable.size and not variable.edges]
    if numbers.intersection(labels):  # codes such as 250.10, whose first rows looked like measurements
        return _typed(source, options, model, reading, wishes, labels)
    return quick, variables, typed


def _with_stated_roles(variables: Sequence[Variable], options: DataOptions, dynamic: bool) -> list[Variable]:
    by_name = {variable.name: variable for variable in variables}
    if not dynamic and (options.static or options.absorbing or options.every):
        raise UsageError("--static, --absorbing and --every are for series; add --time or --lags")
    for name in matching(options.input, list(by_name), "--input", "the model"):
        by_name[name] = replace(by_name[name], role="input")
    for name in matching(options.static, list(by_name), "--static", "the model"):
        by_name[name] = replace(by_name[name], role="static")
    for text in options.absorbing:
        pattern, label = assignment(text, by_name, "--absorbing", "status=dead")
        for variable in (by_name[name] for name in matching([pattern], list(by_name), "--absorbing", "the model")):
            if (code := state_codes(variable, [label])[0]) < 0:
                raise BnkitError(
                    f"--absorbing: {variable.name!r} has no state {label!r}; it has {listing(variable.states)}"
                )
            by_name[variable.name] = replace(variable, absorbing=tuple({*variable.absorbing, variable.states[code]}))
    return [replace(v, absorbing=tuple(s for s in v.states if s in v.absorbing)) for v in by_name.values()]


def _with_clock(source: Source, options: DataOptions, reading: Reading, fitted: bool) -> Reading:
    clock = reading.clock
    if not reading.time:
        if options.every:
            raise UsageError("--every needs --time")
        return replace(reading, clock=None)
    if clock is None or options.every:
        found = find_clock(source, reading, options.every, options.date_format)
        if fitted and not options.every and found.unit == "number" and found.step % 1 == 0:
            if found.step > 1:
                notice("the model has no time step, so each whole number counts as one; --every gives another")
            found = replace(found, step=1.0)
        clock = found
    assert isinstance(clock, Clock)
    return replace(reading, clock=replace(clock, date_format=options.date_format or clock.date_format))


def _note_shared_steps(source: Source, reading: Reading) -> None:
    on_grid = reading.clock and reading.clock.grid
    if on_grid and (shared := sum(source.scan(lambda chunk: timeline_of(chunk, reading).shared))):
        notice(f"{counted(shared, 'row')} shared a step with another; a step takes the last label and mean number")


def _weight_scale(source: Source, reading: Reading) -> float:
    if not reading.weight:
        return 1.0
    pairs = source.scan(lambda chunk: row_weights(chunk, reading))
    rows, total = np.sum([(counts.sum(), (counts * weights).sum()) for counts, weights in pairs], axis=0)
    return float(rows / total) if total else 1.0


def bind(
    source: Source, options: DataOptions, model: Network | None, dynamic: bool = False, targets: Sequence[str] = ()
) -> Bound:
    """A fitted model is taken as it is. `targets` are nodes whose columns may be absent without a notice."""
    fitted, reading, wishes = bool(model and model.fitted), _reading(source, options, model), _wishes(source, options)
    lags = max(stated_lags(options) or 0, bool(dynamic or reading.time), model.lags if model else 0)
    source, variables, typed = _typed(source, options, model, reading, wishes)
    lags = model.lags if model and fitted else lags
    if not fitted:
        variables = _with_stated_roles(variables, options, bool(lags))
    shown = [v for v in variables if (v.indicates or v.name) in source.columns and v.name not in wishes.ignore]
    if not any(variable.role != "hidden" for variable in shown):
        raise BnkitError(f"{source.name} has none of the model's columns, {listing(v.name for v in variables)}")
    seen = {*(variable.name for variable in shown), *targets, *wishes.ignore}
    if absent := [v.name for v in variables if v.name not in seen and v.role != "hidden"]:
        notice(f"{source.name} has no column {listing(absent)}; taking it as unobserved")
    if lags:
        source = by_series(source, reading) if source.streamed else source
        reading = _with_clock(source, options, reading, fitted)
        _note_shared_steps(source, reading)

    def table_of(variables: Sequence[Variable]) -> Table:
        read = tuple(replace(v, role="hidden") if v.name in wishes.ignore else v for v in variables)
        return Table(source, Encoder(read, reading, bool(lags), _weight_scale(source, reading)))

    table = table_of(variables)
    if lags and typed.variables and (found := _with_found_roles(table.data, variables, typed, model)) != variables:
        variables, table = found, table_of(found)
    if model is None or lags > model.lags:
        parents = {name: family.parents for name, family in model.families.items()} if model else {}
        model = from_parents(variables, parents, lags)
    network = replace(model, variables=tuple(variables), reading=reading)
    return Bound(table, network if fitted else validated(with_roles(network)), typed)


def _with_found_roles(data: Dataset, variables: list[Variable], typed: Typed, model: Network | None) -> list[Variable]:
    """Static columns and absorbing states, where a given model's arcs leave room for them."""
    fresh = [variable.name for variable in typed.variables]
    own = {name: set(model.families[name].parents) for name in fresh} if model else {}
    if not data.summary.length:
        return variables
    variables = with_static_roles(data, variables, [name for name in fresh if own.get(name, set()) <= {Node(name, 1)}])
    return with_absorbing_states(data, variables, [name for name in fresh if not model or Node(name, 1) in own[name]])
