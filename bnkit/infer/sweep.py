"""Runs a tape: forward through the rows to filter, then backward to smooth.

A row that sends messages is visited twice. The first visit computes what it sends. The second weights its outgoing
tables by what later rows made of them, and reports. Summing, maximising and drawing share this traversal.
"""

import math

from bnkit.infer import gaussians as g
from bnkit.infer import tape as t
from bnkit.infer.tables import choose, collect, credit, pick, spread
from bnkit.infer.work import DRAW, MAXIMISE, SUM, Job, Results, Work
from bnkit.runtime.kernels import index, inlined, kernel, short_loops
from bnkit.stats.layout import Layout
from bnkit.variables import Array

SEND, WEIGH, REPORT = range(3)  # what a visit is for
_LOG_FLOOR = -330.0  # two densities this far below their peaks still multiply without underflow


@inlined
def load_inputs(layout: Layout, pool: Array, plan: int, work: Work, weighted: bool) -> None:
    for table in range(1, pool[plan + t.N_INPUTS]):
        at = pool[plan + t.INPUTS] + table * t.INPUT
        kind, source, address = pool[at + t.KIND], pool[at + t.SOURCE], int(pool[at + t.ADDRESS])
        work.bases[table] = g.block_of(layout, source, work.state) if kind == t.FAMILY else address
        if kind == t.INCOMING:
            message = work.incoming[source]
            for cell in range(pool[at + t.SIZE]):
                work.values[index(address + cell)] = work.filtered[index(message + cell)]
        elif kind == t.OUTGOING:
            message = work.outgoing[source]
            for cell in range(pool[at + t.SIZE]):
                sent, found = work.filtered[index(message + cell)], work.smoothed[index(message + cell)]
                work.values[index(address + cell)] = (found / sent if sent > 1e-280 else 0.0) if weighted else 1.0


@inlined
def store_messages(pool: Array, plan: int, work: Work, posterior: Array, sending: bool, failed: bool) -> None:
    """Copy posteriors out: to the next row on a first visit, and back to the previous row on a second."""
    for table in range(1, pool[plan + t.N_INPUTS]):
        at = pool[plan + t.INPUTS] + table * t.INPUT
        if pool[at + t.KIND] == (t.OUTGOING if sending else t.INCOMING):
            messages = work.filtered if sending else work.smoothed
            message = (work.outgoing if sending else work.incoming)[pool[at + t.SOURCE]]
            address, size = int(pool[at + t.ADDRESS]), pool[at + t.SIZE]
            for cell in range(size):
                messages[index(message + cell)] = 1.0 / size if failed else posterior[index(address + cell)]


@inlined
def set_switches(pool: Array, cluster: int, configuration: int, sizes: Array, state: Array) -> None:
    """A configuration of -1 makes the switches blank again."""
    for axis in range(pool[cluster + t.N_SWITCHES] - 1, -1, -1):
        node = pool[cluster + t.CLUSTER + axis]
        state[node] = configuration % sizes[node] if configuration >= 0 else -1
        configuration //= sizes[node]


@inlined
def set_members(pool: Array, plan: int, work: Work, particle: int) -> None:
    members = pool[plan + t.MEMBERS]
    for member in range(pool[members]):
        work.state[pool[members + 1 + member]] = work.particles[particle, member] if particle >= 0 else -1


@inlined
def tabulate_densities(layout: Layout, pool: Array, plan: int, work: Work, moments: g.Moments) -> float:
    """Fill each cluster's table, scaled to a peak of 1. Returns the logarithm of the scales."""
    cluster, log_scale, values = int(pool[plan + t.CLUSTERS]), 0.0, work.values
    for _ in range(pool[plan + t.N_CLUSTERS]):
        table, count = int(pool[cluster + t.TABLE]), int(pool[cluster + t.N_CONFIGURATIONS])
        if not pool[cluster + t.N_HIDDEN]:
            families, listed = g.families_of(pool, cluster), int(pool[cluster + t.N_FAMILIES])
            for configuration in range(count):
                values[index(table + configuration)] = 0.0
            for place in range(listed):
                offsets = families + listed + place * count
                g.add_densities(
                    layout, pool[families + place], pool, offsets, count, work.state, moments, values, table
                )
        elif table >= 0:
            for configuration in range(count):
                set_switches(pool, cluster, configuration, layout.sizes, work.state)
                values[table + configuration] = g.condition(
                    layout, pool, cluster, values, work.state, moments, work.filtered, work.incoming
                )
            set_switches(pool, cluster, -1, layout.sizes, work.state)
        if table >= 0:
            peak = -math.inf
            for cell in range(table, table + count):
                peak = max(peak, values[index(cell)])
            for cell in range(table, table + count):
                density = values[index(cell)]
                values[index(cell)] = math.exp(max(density - peak, _LOG_FLOOR)) if density > -math.inf else 0.0
            log_scale += peak
        cluster = int(pool[cluster + t.NEXT])
    return log_scale


@kernel
def draw_particles(layout: Layout, pool: Array, plan: int, work: Work, moments: g.Moments | None, mode: int) -> float:
    """Importance sampling, with the split buckets as the proposal. Returns the estimated log-likelihood.

    Unless summing, the first particle is then replaced by the one chosen.
    """
    members, weights = pool[plan + t.MEMBERS], work.particle_weights
    peak, best, most = -math.inf, 0, -math.inf
    for particle in range(t.PARTICLES):
        log_chance = pick(pool, plan, work.values, work.bases, work.state, work.odds, False, work.random)
        log_joint = credit(pool, plan, work.values, work.spare, work.bases, work.state, 0.0)
        if moments is not None:
            cluster = int(pool[plan + t.CLUSTERS])
            for _ in range(pool[plan + t.N_CLUSTERS]):
                if pool[cluster + t.TABLE] < 0:
                    log_joint += g.condition(
                        layout, pool, cluster, work.values, work.state, moments, work.filtered, work.incoming
                    )
                cluster = int(pool[cluster + t.NEXT])
        for member in range(pool[members]):
            work.particles[particle, member] = work.state[pool[members + 1 + member]]
        weights[particle] = log_joint - log_chance
        peak = max(peak, weights[particle])
        if log_joint > most:
            best, most = particle, log_joint
    set_members(pool, plan, work, -1)
    if peak == -math.inf:
        return peak
    total = 0.0
    for particle in range(t.PARTICLES):
        weights[particle] = math.exp(weights[particle] - peak)
        total += weights[particle]
    for particle in range(t.PARTICLES):
        weights[particle] /= total
    if mode != SUM:
        chosen = best if mode == MAXIMISE else choose(weights, t.PARTICLES, False, work.random)[0]
        for member in range(pool[members]):
            work.particles[0, member] = work.particles[chosen, member]
    return peak + math.log(total / t.PARTICLES)


@inlined
def report_cluster(
    layout: Layout, pool: Array, cluster: int, work: Work, moments: g.Moments, results: Results, job: Job, row: int,
    share: float, weight: float,
) -> None:  # fmt: skip
    """Smooth the conditioned cluster, and add it to the results and to the messages that it received."""
    count, size, sends = layout.order.shape[1], int(pool[cluster + t.N_HIDDEN]), pool[cluster + t.SENDS]
    if sends >= 0:
        part = g.message_part(pool, sends, 0, work.state, layout.sizes, work.outgoing)
        if work.smoothed[part] > 0.0:
            g.smooth(pool, sends, size, moments, work.smoothed, part)
    if job.mode != SUM:
        g.settle(size, moments, job.mode == DRAW, work.random)
    families, hidden = g.families_of(pool, cluster), cluster + t.CLUSTER + pool[cluster + t.N_SWITCHES]
    for at in range(families - pool[cluster + t.N_INCOMING], families if job.smooths else 0):
        part = g.message_part(pool, pool[at], count, work.state, layout.sizes, work.incoming)
        g.blend(pool, pool[at], count, moments, work.smoothed, part, share)
    if job.counts:
        g.add_cluster(layout, pool, cluster, work.state, moments, work.posterior, share * weight)
    for i in range(size if len(results.reals) else 0):
        node = pool[hidden + i]
        if node < count:
            results.reals[node, row] += share * moments.mean[i]
            for j in range(size if len(results.scatter) else 0):
                results.scatter[node, pool[hidden + j]] += share * weight * moments.covariance[i, j]
            if results.columns[node] >= 0:
                components, slot = results.components, results.n_components[0]
                components[slot, 0], components[slot, 1], components[slot, 2] = row, node, share
                components[slot, 3], components[slot, 4] = moments.mean[i], max(moments.covariance[i, i], 0.0)
                results.n_components[0] += 1


@inlined
def visit_clusters(
    layout: Layout, pool: Array, plan: int, work: Work, moments: g.Moments, posterior: Array, results: Results,
    job: Job, row: int, sending: bool, particles: int, weight: float, conditioned: bool,
) -> None:  # fmt: skip
    """Pass each cluster on, once for each configuration or particle, with its posterior share."""
    cluster = int(pool[plan + t.CLUSTERS])
    for _ in range(pool[plan + t.N_CLUSTERS]):
        table, count = int(pool[cluster + t.TABLE]), int(pool[cluster + t.N_CONFIGURATIONS])
        sends = pool[cluster + t.SENDS]
        if not pool[cluster + t.N_HIDDEN]:
            families, listed = g.families_of(pool, cluster), int(pool[cluster + t.N_FAMILIES])
            for place in range(listed if job.counts and not sending else 0):
                offsets = families + listed + place * count
                g.add_designs(
                    layout, pool[families + place], pool, offsets, count, work.state, moments, posterior, table
                )
        elif sends >= 0 or not sending:
            still_conditioned = conditioned and count == 1 and pool[plan + t.N_CLUSTERS] == 1
            for component in range(particles if particles else count):
                share = work.particle_weights[component] if particles else posterior[table + component] / weight
                if share <= (0.0 if sending else 1e-14):
                    continue
                if particles:
                    set_members(pool, plan, work, component)
                else:
                    set_switches(pool, cluster, component, layout.sizes, work.state)
                if not still_conditioned or component:
                    g.condition(layout, pool, cluster, work.values, work.state, moments, work.filtered, work.incoming)
                if sending:
                    part = g.message_part(pool, sends, 0, work.state, layout.sizes, work.outgoing)
                    g.blend(pool, sends, 0, moments, work.filtered, part, share)
                else:
                    report_cluster(layout, pool, cluster, work, moments, results, job, row, share, weight)
            set_members(pool, plan, work, -1)
        cluster = int(pool[cluster + t.NEXT])


@inlined
def report_particles(
    pool: Array, plan: int, work: Work, posterior: Array, results: Results, row: int, particles: int, weight: float
) -> None:
    """Credit each particle to the input tables and, unless `row` is -1, to the results."""
    members = pool[plan + t.MEMBERS]
    for particle in range(particles):
        set_members(pool, plan, work, particle)
        share = work.particle_weights[particle]
        credit(pool, plan, work.values, posterior, work.bases, work.state, share * weight)
        for member in range(pool[members] if row >= 0 else 0):
            node, state = pool[members + 1 + member], work.particles[particle, member]
            if node < len(results.codes):
                results.codes[node, row] = state
            if results.columns[node] >= 0:
                results.marginals[row, results.columns[node] + state] += share
    set_members(pool, plan, work, -1)


@inlined
def visit(
    layout: Layout, pool: Array, plan: int, work: Work, moments: g.Moments | None, results: Results, job: Job,
    row: int, purpose: int, weighted: bool, weight: float, sampling: bool | None, slot: int,
) -> float:  # fmt: skip
    """Run one group's plan. Returns the log-likelihood of the families in it."""
    sending, sampled = purpose == SEND, pool[plan + t.FLAGS] & t.SAMPLED != 0
    maximise = job.mode == MAXIMISE and not sampled
    cells = pool[plan + t.WORKSPACE] - job.parameters
    resumes = weighted and len(work.kept) > 0 and work.kept[index(slot + cells)] > 0.0
    for cell in range(cells if resumes else 0):
        work.values[index(job.parameters + cell)] = work.kept[index(slot + cell)]
    load_inputs(layout, pool, plan, work, weighted)
    loglik, particles = 0.0, 0
    if moments is not None:  # noqa: SIM102 (numba drops a branch only if its test is this alone)
        if not resumes:
            loglik = tabulate_densities(layout, pool, plan, work, moments)
    first, last = int(pool[plan + (t.FIRST_SENDING_OP if resumes else t.FIRST_OP)]), int(pool[plan + t.LAST_OP])
    eliminated = collect(pool, first, last, work.values, work.bases, work.counter, maximise)
    if sending and len(work.kept):
        for cell in range(cells):
            work.kept[index(slot + cell)] = work.values[index(job.parameters + cell)]
        work.kept[index(slot + cells)] = loglik + eliminated > -math.inf
    if sampling is not None:  # noqa: SIM102
        if sampled and eliminated > -math.inf:
            eliminated = draw_particles(layout, pool, plan, work, moments, SUM if sending else job.mode)
            particles = t.PARTICLES
    loglik += eliminated
    posterior, failed = work.spare if sending else work.posterior, loglik == -math.inf
    if purpose != WEIGH and not failed:
        for cell in range(job.parameters, pool[plan + t.WORKSPACE]):
            posterior[index(cell)] = 0.0
        if not sending and job.mode != SUM:
            if not sampled:
                pick(pool, plan, work.values, work.bases, work.state, work.odds, maximise, work.random)
                for member in range(pool[pool[plan + t.MEMBERS]]):
                    work.particles[0, member] = work.state[pool[pool[plan + t.MEMBERS] + 1 + member]]
            particles, work.particle_weights[0] = 1, 1.0
        if particles:
            report_particles(pool, plan, work, posterior, results, -1 if sending else row, particles, weight)
        else:
            stop = int(pool[plan + (t.FIRST_SENDING_OP if sending else t.FIRST_OP)])
            spread(
                pool, plan, stop, work.values, posterior, work.bases, work.counter, maximise, weight,
                results.marginals, -1 if sending else row, results.columns,
            )  # fmt: skip
        if moments is not None:
            visit_clusters(
                layout, pool, plan, work, moments, posterior, results, job, row, sending, particles, weight, not resumes
            )
    if sending or job.smooths:
        store_messages(pool, plan, work, posterior, sending, failed)
    return loglik


@inlined
def load_row(layout: Layout, rows: t.Rows, tape: t.Tape, row: int, work: Work, moments: g.Moments | None) -> int:
    count = layout.order.shape[1]
    step = t.load_states(layout, rows, row, work.state)
    if moments is not None:
        source = row
        for lag in range(step + 1):
            for variable in range(count):
                moments.reals[lag * count + variable] = rows.reals[variable, index(source)]
                moments.position[lag * count + variable] = -1
            source = rows.previous[source]
    for side in range(2 if rows.previous[row] >= 0 else 1):
        sender = rows.previous[row] if side else row
        for message in range(tape.first_message[sender], tape.first_message[sender + 1]):
            node = t.first_node(tape.pool, tape.message_scopes[message]) + side * count
            (work.incoming if side else work.outgoing)[node] = tape.message_addresses[message]
    return step


@inlined
def observed_families(layout: Layout, step: int, work: Work, moments: g.Moments | None, weight: float) -> float:
    """Count the families that the row observes whole. Returns their log-likelihood."""
    count = layout.order.shape[1]
    loglik, product = 0.0, 1.0
    for family in range(step * count, (step + 1) * count):
        block, lowest = layout.address[index(family)], 0
        for member in range(layout.first[index(family)], layout.first[index(family + 1)]):
            state = work.state[index(layout.members[index(member)])]
            block += state * layout.strides[index(member)]
            lowest |= state
        if lowest < 0:
            continue
        if layout.sizes[index(family)]:
            work.posterior[index(block)] += weight
            product *= work.values[index(block)]
            if 0.0 < product < 1e-100:
                loglik, product = loglik + math.log(product), 1.0
        elif moments is not None:
            loglik += g.observed_density(layout, family, block, work.values, moments.reals)
            if weight:
                g.add_design(
                    moments.design, g.load_design(layout, family, moments, False), work.posterior, block, weight
                )
    if product == 1.0:
        return loglik
    return loglik + math.log(product) if product > 0.0 else -math.inf


@kernel
def sweep(
    layout: Layout, rows: t.Rows, tape: t.Tape, work: Work, moments: g.Moments | None, results: Results, job: Job,
    sampling: bool | None,
) -> None:  # fmt: skip
    short_loops()
    count, top = len(rows.roles), 0
    for turn in range(2 * count if job.smooths else count):
        backward = turn >= count
        row = 2 * count - 1 - turn if backward else turn
        continues = rows.roles[row] == t.CONTINUES
        if rows.roles[row] == t.HISTORY or (backward and not continues):
            continue
        step = load_row(layout, rows, tape, row, work, moments)
        purpose = SEND if continues and not backward else (REPORT if job.reports else WEIGH)
        weight = rows.weights[row] if job.counts else 1.0
        loglik = 0.0 if backward else observed_families(layout, step, work, moments, weight if job.counts else 0.0)
        for group in range(tape.first_group[row], tape.first_group[row + 1] if backward else 0):
            top -= tape.pool[tape.groups[group] + t.WORKSPACE] - job.parameters + 1
        group, weighted, slot = tape.first_group[row], backward, top
        while group < tape.first_group[row + 1]:
            found = visit(
                layout, tape.pool, int(tape.groups[group]), work, moments, results, job, row, purpose, weighted,
                1.0 if purpose == SEND else weight, sampling, slot,
            )  # fmt: skip
            # Approximate messages can contradict this row. It then reports what it knew without them.
            if weighted and found == -math.inf:
                weighted = False
            else:
                slot += tape.pool[tape.groups[group] + t.WORKSPACE] - job.parameters + 1
                loglik, group, weighted = loglik + found, group + 1, backward
        if not backward:
            results.loglik[row], top = loglik, slot if continues else top
