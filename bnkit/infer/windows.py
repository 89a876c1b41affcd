"""A long series as overlapping windows, which threads can share and which stay in the processor's cache.

Beliefs forget, so a window needs only a margin of its neighbours' rows. That is checked, not assumed: neighbours must
reach the same belief at their border, to rounding error, or the series is run whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnkit.data.partition import Partition
from bnkit.infer.recording import Message
from bnkit.runtime import limits

CORE, MARGIN = 4096, limits.LAGS + 4  # a margin must outlast the longest lag
_NEXT_TO_NOTHING = 1e-30  # the weight of a margin; the engine divides by weights


class Window(NamedTuple):
    rows: Partition
    core: slice
    memo: dict[str, Any]  # shared by the windows whose blanks lie alike, which have the same plans

    @property
    def borders(self) -> tuple[int, int]:
        """The rows that send messages into the core and out of it."""
        return max(self.core.start - 1, 0), self.core.stop - 1


def windows_of(part: Partition) -> list[Window]:
    """None, unless some series is long."""
    if "windows" not in part.memo:
        found, memos = [], dict[bytes, dict[str, Any]]()
        for first in range(0, len(part), CORE) if part.steps.max(initial=0) > 2 * CORE else ():
            start = max(first - MARGIN, 0)
            rows = part.take(slice(start, first + CORE + MARGIN), first)
            core = slice(first - start, min(first - start + CORE, len(rows)))
            weights = rows.weights * _NEXT_TO_NOTHING
            weights[core] = rows.weights[core]
            steps = np.minimum(rows.steps, np.arange(len(rows), dtype=np.int32))
            pattern = np.packbits(rows.codes < 0).tobytes() + steps.tobytes()
            found.append(Window(replace(rows, weights=weights, steps=steps), core, memos.setdefault(pattern, {})))
        part.memo["windows"] = found
    return part.memo["windows"]


def agree(ours: Sequence[Message], theirs: Sequence[Message]) -> bool:
    if [message[:2] for message in ours] != [message[:2] for message in theirs]:
        return False
    for a, b in zip(ours, theirs, strict=True):
        left, right = (m.values if m.continuous else m.values / (m.values.sum() or 1.0) for m in (a, b))
        if not np.allclose(left, right, rtol=1e-9, atol=1e-12 * min(np.abs(left).max(), 1.0)):
            return False
    return True
