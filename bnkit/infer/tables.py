"""Runs a plan's operations: forward to eliminate, and backward to spread posteriors or to pick states."""

import math

from bnkit.infer import tape as t
from bnkit.runtime.kernels import index, inlined, kernel, short_loops
from bnkit.runtime.random import uniform
from bnkit.variables import Array


@inlined
def field(pool: Array, at: int) -> int:
    return int(pool[index(at)])


@inlined
def operand(pool: Array, at: int, bases: Array) -> int:
    own = field(pool, at)
    return bases[index(own)] if own >= 0 else -own


@inlined
def last_axis(pool: Array, op: int, counter: Array) -> tuple[int, int, int]:
    """Reset the odometer over the result's other axes, and return the last axis's length and strides."""
    axes = field(pool, op + t.N_AXES)
    for axis in range(axes - 1):
        counter[axis] = 0
    if not axes:
        return 1, 0, 0
    at = op + t.OP + (axes - 1) * t.AXIS
    return field(pool, at + t.AXIS_STATES), field(pool, at + t.AXIS_LEFT), field(pool, at + t.AXIS_RIGHT)


@inlined
def advance(pool: Array, op: int, counter: Array, left: int, right: int) -> tuple[int, int]:
    for axis in range(field(pool, op + t.N_AXES) - 2, -1, -1):
        at = op + t.OP + axis * t.AXIS
        counter[axis] += 1
        if counter[axis] < field(pool, at + t.AXIS_STATES):
            return left + field(pool, at + t.AXIS_LEFT), right + field(pool, at + t.AXIS_RIGHT)
        left -= (counter[axis] - 1) * field(pool, at + t.AXIS_LEFT)
        right -= (counter[axis] - 1) * field(pool, at + t.AXIS_RIGHT)
        counter[axis] = 0
    return left, right


@kernel
def collect(pool: Array, op: int, last: int, values: Array, bases: Array, counter: Array, maximise: bool) -> float:
    """Run the operations from `op` to `last`. If those are all, returns the logarithm of the sum, or of the maximum."""
    short_loops()
    log_scale, peak = 0.0, 1.0
    while op <= last:
        left, right = operand(pool, op + t.LEFT, bases), operand(pool, op + t.RIGHT, bases)
        out, size, states = field(pool, op + t.OUT), field(pool, op + t.OUT_SIZE), field(pool, op + t.STATES)
        left_stride, right_stride = field(pool, op + t.LEFT_STRIDE), field(pool, op + t.RIGHT_STRIDE)
        length, left_step, right_step = last_axis(pool, op, counter)
        cell, peak = out, 0.0
        while cell < out + size:
            for place in range(length):
                a, b = left + place * left_step, right + place * right_step
                total = values[index(a)] * values[index(b)]
                for _ in range(1, states if maximise else 0):
                    a, b = a + left_stride, b + right_stride
                    total = max(total, values[index(a)] * values[index(b)])
                for _ in range(1, 0 if maximise else states):
                    a, b = a + left_stride, b + right_stride
                    total += values[index(a)] * values[index(b)]
                values[index(cell + place)] = total
                peak = max(peak, total)
            cell += length
            left, right = advance(pool, op, counter, left, right)
        if peak < 1e-305:
            return -math.inf
        values[out - 1] = 1.0
        if peak < 1e-12 or peak > 1e12:
            for cell in range(out, out + size):
                values[cell] /= peak
            log_scale += math.log(peak)
            values[out - 1], peak = peak, 1.0
        op += t.OP + t.AXIS * field(pool, op + t.N_AXES)
    return log_scale + math.log(peak)


@kernel
def spread(
    pool: Array, plan: int, stop: int, values: Array, posterior: Array, bases: Array, counter: Array, maximise: bool,
    weight: float, marginals: Array, row: int, columns: Array,
) -> None:  # fmt: skip
    """Add each table's posterior, times `weight`, to its cells in `posterior`, back to the operation `stop`."""
    short_loops()
    op = field(pool, plan + t.LAST_OP)
    posterior[field(pool, op + t.OUT)] = weight
    while op >= stop:
        left, right = operand(pool, op + t.LEFT, bases), operand(pool, op + t.RIGHT, bases)
        out, size, states = field(pool, op + t.OUT), field(pool, op + t.OUT_SIZE), field(pool, op + t.STATES)
        left_stride, right_stride = field(pool, op + t.LEFT_STRIDE), field(pool, op + t.RIGHT_STRIDE)
        length, left_step, right_step = last_axis(pool, op, counter)
        column = columns[field(pool, op + t.NODE)] if row >= 0 and field(pool, op + t.NODE) >= 0 else -1
        cell, scale, plain = out, values[index(out - 1)], column < 0 and not maximise
        while cell < out + size:
            for place in range(length):
                share, total = posterior[index(cell + place)], values[index(cell + place)] * scale
                if share <= 0.0 or total < 1e-290:
                    continue
                a, b, ratio = left + place * left_step, right + place * right_step, share / total
                for state in range(0 if plain else states):
                    own_a, own_b = index(a + state * left_stride), index(b + state * right_stride)
                    mass = values[own_a] * values[own_b] * ratio
                    posterior[own_a] = max(posterior[own_a], mass) if maximise else posterior[own_a] + mass
                    posterior[own_b] = max(posterior[own_b], mass) if maximise else posterior[own_b] + mass
                    if column >= 0:
                        marginals[index(row), index(column + state)] += mass
                for _ in range(states if plain else 0):
                    mass = values[index(a)] * values[index(b)] * ratio
                    posterior[index(a)] += mass
                    posterior[index(b)] += mass
                    a, b = a + left_stride, b + right_stride
            cell += length
            left, right = advance(pool, op, counter, left, right)
        op = field(pool, op + t.PREVIOUS)


@inlined
def cells_at(pool: Array, op: int, bases: Array, state: Array) -> tuple[int, int]:
    """The operands' cells for the current states of the result's axes."""
    left, right = operand(pool, op + t.LEFT, bases), operand(pool, op + t.RIGHT, bases)
    for axis in range(field(pool, op + t.N_AXES)):
        at = op + t.OP + axis * t.AXIS
        left += state[field(pool, at + t.AXIS_NODE)] * field(pool, at + t.AXIS_LEFT)
        right += state[field(pool, at + t.AXIS_NODE)] * field(pool, at + t.AXIS_RIGHT)
    return left, right


@kernel
def choose(odds: Array, count: int, maximise: bool, random: Array) -> tuple[int, float]:
    """An index in proportion to `odds`, or that of the first largest, and its probability."""
    total, best = 0.0, 0
    for option in range(count):
        total += odds[option]
        if odds[option] > odds[best] * (1 + 1e-12):
            best = option
    if total <= 0.0:
        return 0, 1.0
    if not maximise:
        left = uniform(random) * total
        for option in range(count):
            left -= odds[option]
            if left < 0.0:
                return option, odds[option] / total
    return best, odds[best] / total


@kernel
def pick(
    pool: Array, plan: int, values: Array, bases: Array, state: Array, odds: Array, maximise: bool, random: Array
) -> float:
    """Give each member a state, the last eliminated first. Returns the probability of those choices, as a logarithm."""
    op, fresh, log_chance = field(pool, plan + t.LAST_OP), True, 0.0
    while op >= 0:
        if field(pool, op + t.NODE) >= 0:
            left, right = cells_at(pool, op, bases, state)
            for option in range(field(pool, op + t.STATES)):
                product = (
                    values[left + option * field(pool, op + t.LEFT_STRIDE)]
                    * values[right + option * field(pool, op + t.RIGHT_STRIDE)]
                )
                odds[option] = product if fresh else odds[option] * product
            fresh = field(pool, op + t.OPENS) != 0  # a split bucket draws once, from all its parts
            if fresh:
                chosen, chance = choose(odds, field(pool, op + t.STATES), maximise, random)
                state[field(pool, op + t.NODE)] = chosen
                if field(pool, plan + t.FLAGS) & t.SAMPLED:
                    log_chance += math.log(chance)
        op = field(pool, op + t.PREVIOUS)
    return log_chance


@kernel
def credit(pool: Array, plan: int, values: Array, posterior: Array, bases: Array, state: Array, weight: float) -> float:
    """Add `weight` to each input's cell for the current states. Returns the logarithm of those cells' product."""
    op, log_product, product = field(pool, plan + t.LAST_OP), 0.0, 1.0
    while op >= 0:
        left, right = cells_at(pool, op, bases, state)
        own = state[field(pool, op + t.NODE)] if field(pool, op + t.NODE) >= 0 else 0
        for side in range(2):
            if pool[op + t.LEFT + side] > 0:
                cell = (right if side else left) + own * pool[op + t.LEFT_STRIDE + side]
                posterior[cell] += weight
                product *= values[cell]
                if 0.0 < product < 1e-100 or product > 1e100:
                    log_product, product = log_product + math.log(product), 1.0
        op = field(pool, op + t.PREVIOUS)
    return log_product + math.log(product) if product > 0.0 else -math.inf
