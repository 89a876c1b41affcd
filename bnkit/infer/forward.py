"""Forward sampling, and likelihood weighting, which is forward sampling around the evidence."""

import math
from dataclasses import replace

import numpy as np

from bnkit.data.partition import Partition
from bnkit.infer.gaussians import density
from bnkit.runtime.kernels import index, inlined, kernel, runner
from bnkit.runtime.random import derived
from bnkit.stats.layout import INTERCEPT, SLOPES, VARIANCE, Layout
from bnkit.variables import Array

_TILE = 1024  # static rows that are drawn together, a variable at a time


@inlined
def draw_variable(
    layout: Layout, values: Array, family: int, codes: Array, reals: Array, first: int, noise: Array, blocks: Array,
    log_weights: Array,
) -> None:  # fmt: skip
    """For as many rows from `first` on as there are `blocks`. `noise` is uniform for a label, and else normal."""
    count = layout.order.shape[1]
    split, last = layout.split[family], layout.first[family + 1] - 1
    child, states = index(layout.members[last]), layout.sizes[family]
    for at in range(len(blocks)):
        blocks[at] = layout.address[family]
    for member in range(layout.first[family], min(split, last)):
        lag, parent = divmod(layout.members[member], count)
        for at in range(len(blocks)):
            blocks[at] += int(codes[index(parent), index(first + at - lag)]) * layout.strides[member]
    for at in range(len(blocks) if states else 0):
        row, block = index(first + at), blocks[at]
        if codes[child, row] >= 0:
            chance = values[block + codes[child, row]]
            log_weights[row] += math.log(chance) if chance > 0.0 else -math.inf
            continue
        left, chosen = noise[child, row], 0
        for state in range(states):
            chance = values[index(block + state)]
            chosen += (state - chosen) * ((left >= 0.0) & (chance > 0.0))  # a branch would often be mispredicted
            left -= chance
        codes[child, row] = chosen
    for at in range(0 if states else len(blocks)):
        row, block = index(first + at), blocks[at]
        mean = values[index(block + INTERCEPT)]
        for member in range(split, last):
            node = layout.members[index(member)]
            lag = node // count if node >= count else 0
            slope = values[index(block + SLOPES + member - split)]
            mean += slope * reals[index(node - lag * count), index(first + at - lag)]
        if codes[child, row] >= 0:
            log_weights[row] += density(values, block, reals[child, row], mean)
        else:
            codes[child, row] = 0
            reals[child, row] = mean + math.sqrt(values[index(block + VARIANCE)]) * noise[child, row]


@kernel
def draw_blanks(
    layout: Layout, values: Array, codes: Array, reals: Array, steps: Array, noise: Array, blocks: Array,
    log_weights: Array,
) -> None:  # fmt: skip
    slices, count = layout.order.shape
    for first in range(0, len(steps), len(blocks)):
        step, own = min(int(steps[first]), slices - 1), blocks[: len(steps) - first]
        for place in range(count):
            family = step * count + layout.order[step, place]
            draw_variable(layout, values, family, codes, reals, first, noise, own, log_weights)


def forward_sample(layout: Layout, values: Array, part: Partition, seed: int) -> tuple[Partition, Array]:
    """Draw each blank given its parents alone. Also returns each row's log-likelihood of its observed cells."""
    filled, log_weights = replace(part, codes=part.codes.copy(), reals=part.reals.copy()), np.zeros(len(part))
    random, noise = np.random.default_rng(derived(seed, part.key)), np.empty(part.codes.shape)
    for place in range(len(noise)):
        (random.random if layout.sizes[place] else random.standard_normal)(out=noise[place])
    blocks = np.zeros(1 if part.steps.any() else _TILE, dtype=np.int64)
    draw = runner(draw_blanks, 10 * len(part) * len(layout.members))
    draw(layout, values, filled.codes, filled.reals, part.steps, noise, blocks, log_weights)
    return filled, log_weights
