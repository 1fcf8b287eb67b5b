"""Numbers and dates that stand clear of the rest of their column."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.levels import as_text, plain
from sqlaudit.stats.extremes import NEEDED, count_extremes, extreme_from


@dataclass(frozen=True)
class Tails:
    """Values `below` or further under the median, or `above` or further over it, are extreme."""

    median: float
    below: float
    above: float
    reason: str

    def extreme(self, column: pa.Array | pa.ChunkedArray) -> np.ndarray:
        offsets = _numbers(plain(column)) - self.median
        return (offsets <= -self.below) | (offsets >= self.above)


def find_tails(column: pa.ChunkedArray, level: float) -> Tails | None:
    """Where a column's tails end, each tested at `level`. None for other types."""
    values = plain(column)
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if not any(is_kind(values.type) for is_kind in kinds) and not _is_date(values.type):
        return None
    numbers = _numbers(values)
    finite = np.flatnonzero(np.isfinite(numbers))
    if not len(finite):
        return Tails(0.0, np.inf, np.inf, "it is infinite")
    order = finite[np.argsort(numbers[finite])]
    median = float(numbers[order[len(order) // 2]])
    offsets = numbers[order] - median
    # Rows at the median are in neither tail, which sets a dominant value such as zero aside.
    lower, upper = -offsets[offsets < 0], offsets[offsets > 0][::-1]
    both = np.sort(np.concatenate([lower, upper]))[::-1]
    below, above = (
        _fence(tail if len(tail) >= NEEDED else both, len(order), level) for tail in (lower, upper)
    )
    ordinary = order[(offsets > -below) & (offsets < above)]
    low, high = as_text(values.take(ordinary[[0, -1]])).to_pylist()
    return Tails(median, below, above, f"it is far from the other values, {low} to {high}")


def _fence(distances: np.ndarray, rows: int, level: float) -> float:
    """The least distance that is extreme, also for a row that the sample did not hold."""
    count = count_extremes(distances, rows, level)
    if not count and len(distances):
        # A placeholder such as -999 may fill many rows. It is tested as if it filled one.
        repeats = int(np.sum(distances == distances[0]))
        if repeats <= rows // 100 and distances[0] >= extreme_from(distances[repeats:], level):
            count = repeats
    fence = extreme_from(distances[count:], level)
    return min(fence, float(distances[count - 1])) if count else fence


def _is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _numbers(values: pa.Array) -> np.ndarray:
    if _is_date(values.type):
        zone = getattr(values.type, "tz", None)
        values = values.cast(pa.timestamp("ms", zone), safe=False).cast(pa.int64())
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
