"""The figures that are followed from period to period. Each is a line of `METRICS`."""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sqlaudit.audits.batches.facets import OFF_STEP, SIZES, TRAITS, Facet
from sqlaudit.audits.batches.histograms import Histogram

_ERRORS = 3.5  # standard errors that sampling may move a figure by
# The Poisson means at which 1, 2, 3 and 4 rows are telling: once in 1,000 times; and for a value
# that a settled list has never had, once in 30.
_RARE, _UNLISTED = (0, 0.045, 0.19, 0.43), (0.03, 0.27, 0.66, 1.15)
_FOLLOWED_VALUES = 12
_BEGINNING = 8  # periods
_DECADE = 3653  # days


@dataclass(frozen=True)
class Scale:
    """Where a figure's errors are about as large at every level, and even on both sides."""

    warp: Callable[[np.ndarray], np.ndarray]
    unwarp: Callable[[np.ndarray], np.ndarray]


SHARE = Scale(lambda p: np.arcsin(np.sqrt(p)), lambda y: np.sin(np.clip(y, 0, np.pi / 2)) ** 2)
COUNT = Scale(np.log1p, lambda y: np.expm1(np.clip(y, 0, 50)))


@dataclass
class Series:
    """A figure for each period; NaN where it has none."""

    values: np.ndarray
    scale: Scale
    noise: tuple[np.ndarray, np.ndarray]
    """How far sampling alone may have moved it down and up, on its scale."""
    unit: float = 1.0
    """What its metric's floor is a multiple of."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What it is about. An array, or a function of the position, differs by period."""

    def facts_at(self, position: int) -> dict[str, Any]:
        return {
            name: of(position) if callable(of) else of[position] if np.ndim(of) else of
            for name, of in self.facts.items()
        }


def share(count: np.ndarray, total: np.ndarray, means: tuple = _RARE, **facts: Any) -> Series:
    total = np.where(total > 0, total, np.nan)
    noise = _ERRORS / 2 / np.sqrt(total)
    # Of what has hardly ever been seen, fewer rows are telling than the normal curve allows.
    count_before, total_before = (np.nancumsum(x) - np.nan_to_num(x) for x in (count, total))
    mean = total * (count_before + 0.5) / np.maximum(total_before, 1)
    telling = 1 + np.searchsorted(means, mean)
    few = np.where(telling > len(means), np.inf, SHARE.warp(np.fmin((telling - 0.5) / total, 1)))
    return Series((count / total).clip(0, 1), SHARE, (noise, np.fmin(noise, few)), facts=facts)


def volume(rows: np.ndarray) -> Series:
    """Rows may come by chance or by the dozen, so only their history says how they vary."""
    return Series(rows, COUNT, (np.zeros(len(rows)),) * 2)


def _nulls(h: Histogram) -> Iterator[Series]:
    yield share(h.nulls, h.rows)


def _broken(h: Histogram) -> Iterator[Series]:
    yield share(h.counts @ h.buckets, h.rows)


def _earlier(counts: np.ndarray) -> np.ndarray:
    """In how many earlier periods each bucket had rows. The first period has to stand in for its
    own past, so that its values seen once count as new (Good and Turing)."""
    earlier = (counts > 0).cumsum(axis=0) - (counts > 0)
    earlier[0] = counts[0] > 1
    return earlier


def _regular(h: Histogram) -> np.ndarray:
    """The commonest values, from when on they have been in over half of the earlier periods."""
    periods = np.maximum((h.known > 0).cumsum() - 1, 1)
    regular = 2 * _earlier(h.counts) > periods[:, None]
    commonest = np.argsort(-(h.counts * regular).sum(axis=0), kind="stable")
    regular[:, commonest[_FOLLOWED_VALUES:]] = False
    return regular


def _value(h: Histogram, bucket: int | np.integer) -> Any:
    return h.labels[bucket] if h.facet.kind == "category" else h.buckets[bucket]


def _shares(h: Histogram) -> Iterator[Series]:
    """A value's absence is not judged where others of its size have often left, as teams do."""
    regular, shares = _regular(h), h.counts / np.maximum(h.known, 1)[:, None]
    missed = (h.counts[1:] == 0) & (np.fmin(h.counts[:-1], shares[:-1] * h.known[1:, None]) > 5)
    left = np.append([0, 0], (shares[:-1] * missed).max(axis=1))[:-1]  # in the period before
    for bucket in np.flatnonzero(regular.any(axis=0)):
        there = h.counts[:, bucket] > 0
        departures = (1.5 * left > np.median(shares[there, bucket])).cumsum()
        turnover = departures > 1 + np.arange(len(left)) / 4
        total = np.where(regular[:, bucket] & (there | ~turnover), h.known, 0)
        yield share(h.counts[:, bucket], total, of=_value(h, bucket))


def _rare(h: Histogram) -> Iterator[Series]:
    counts = np.where(_regular(h), 0, h.counts)
    yield share(counts.max(axis=1), h.known, rare=lambda at: _value(h, counts[at].argmax()))


def _new(h: Histogram) -> Iterator[Series]:
    is_new = _earlier(h.counts) == 0

    def values(at: int) -> list:
        counts = h.counts[at] * is_new[at]
        return [
            _value(h, i) for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ]

    yield share(h.known - (h.counts * ~is_new).sum(axis=1), h.known, _UNLISTED, values=values)


def _spike(h: Histogram) -> Iterator[Series]:
    """The fullest of the narrow buckets. One that always is full, as 0 among tips, is apart."""
    shares = h.counts / np.maximum(h.known, 1)[:, None]
    standing = np.median(shares[:-1] if len(shares) > 1 else shares, axis=0) > 0.1
    standing &= np.fmin.reduce(h.lows[:-1], initial=np.inf) == np.fmax.reduce(
        h.highs[:-1], initial=-np.inf
    )
    narrow = h.highs - h.lows <= 0.1 * h.facet.width * np.abs(h.lows)
    counts = h.counts * (~standing & narrow)
    fullest = np.arange(len(shares)), counts.argmax(axis=1)
    yield share(counts[fullest], h.known, least=h.lows[fullest], most=h.highs[fullest])
    for bucket in np.flatnonzero(standing):
        value = np.nanmin(h.lows[:-1, bucket])
        yield share(h.counts[:, bucket], h.known, of=value, least=value, most=value)


def _quantile(level: float, h: Histogram) -> Iterator[Series]:
    """Of a column that is mostly 0, such as tips, it is that of the other values."""
    facet, zeros = h.facet, h.counts @ (h.buckets == 0)
    sparse = facet.kind == "number" and 2 * zeros[:-1].sum() > h.known[:-1].sum()
    if sparse and h.buckets.any():
        kept = h.buckets != 0
        parts = {name: getattr(h, name)[:, kept] for name in ("counts", "lows", "highs")}
        h = replace(h, **parts, rows=h.rows - zeros)
    # A column that has grown from small beginnings moved by ratios then too.
    first = np.fmax.reduce(np.abs(h.quantile(0.5)[:-1][:_BEGINNING]), initial=0)
    bend = min(first or np.inf, facet.bend)
    scale = Scale(
        lambda x: np.arcsinh(x / bend),
        lambda y: np.sinh(np.where(abs(y) > 700, np.copysign(np.inf, y), y)) * bend,
    )
    values, angle = h.quantile(level), SHARE.warp(np.array(level))
    reach = _ERRORS / 2 / np.sqrt(np.maximum(h.known, 1))
    # Where the rows are too few to bound the true quantile, no move that way means anything.
    above = np.where(angle + reach < np.pi / 2, h.quantile(SHARE.unwarp(angle + reach)), np.inf)
    below = np.where(angle > reach, h.quantile(SHARE.unwarp(angle - reach)), -np.inf)
    y = scale.warp(values)
    noise = scale.warp(above + facet.step) - y, y - scale.warp(below - facet.step)
    unit = np.clip(facet.scatter, 0.1 if facet.kind == "length" else 1e-9, 1)
    yield Series(values, scale, noise, unit, {"zeros_aside": bool(sparse)})


def _magnitude(h: Histogram) -> Iterator[Series]:
    """The squared mean root of the sizes but 0. Other units move it alike in any distribution, and
    neither a long tail nor values near 0 sway it."""
    counts, width = h.counts * (h.buckets != 0), h.facet.width
    sizes = np.fmin(np.abs(h.lows + h.highs) / 2, np.exp(h.facet.centre + 4 * width))
    total = np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
    values, noise = (
        ((counts * np.sqrt(sizes)).sum(axis=1) / total) ** 2,
        _ERRORS * width / total**0.5,
    )
    yield Series(values, Scale(np.log, np.exp), (noise, noise), min(width, 1))


def _record(values: np.ndarray) -> np.ndarray:
    """The greatest of each period's forerunners, but for a few that may have been incidents."""
    seen: list[float] = []
    records = values.copy()
    for position, value in enumerate(values.tolist()):
        if seen:
            records[position] = seen[-1 - (len(seen) + 40) // 50]
        if value == value:
            insort(seen, value)
    return records


def _far(h: Histogram) -> Iterator[Series]:
    """Beyond the usual extremes by as much again. A whole period that moves takes them along."""
    high, low = _record(np.fmax.reduce(h.highs, axis=1)), -_record(-np.fmin.reduce(h.lows, axis=1))
    now = h.quantile(0.5)
    middle = np.clip(np.nancumsum(now) / np.maximum(np.isfinite(now).cumsum(), 1), low, high)
    if h.facet.kind == "date":
        below, above = low - _DECADE, high + 5 * _DECADE
    elif h.facet.kind == "length":
        below, above = low * 0.8, 2 * high - low
    else:
        reach = np.maximum(high - middle, middle - low)
        above = np.maximum(high, now + high - middle) + reach
        below = np.minimum(low, now + low - middle) - reach
        ratio = low / np.where(low > 0, middle, 1)
        below = np.where(low < 0, below, np.maximum(below, np.clip(now, 0, middle) * ratio**2))
    below = np.where(low > 0, np.maximum(below, 1e-300), below)
    beyond = _part_above(h.lows, h.highs, above) + _part_above(-h.highs, -h.lows, -below)
    yield share(np.nansum(h.counts * beyond, axis=1), h.known, below=below, above=above)


def _part_above(lows: np.ndarray, highs: np.ndarray, limit: np.ndarray) -> np.ndarray:
    over = highs - limit[:, None]
    return np.where(over > 0, over / np.maximum(highs - lows, np.maximum(over, 1e-300)), 0)


def _traits(h: Histogram) -> Iterator[Series]:
    for bit, trait in enumerate(TRAITS):
        if (having := h.counts @ (h.buckets.astype(int) >> bit & 1)).any():
            yield share(having, h.known, of=trait)


def _repeated(h: Histogram) -> Iterator[Series]:
    """Of the distinct values, so that one large party with rows all alike counts once."""
    distinct = h.counts / np.maximum(h.buckets, 1)
    series = share(distinct @ (h.buckets > 1), distinct.sum(axis=1))
    # Rows that are alike by chance are so more often in a larger period.
    before = np.nan_to_num(np.append(series.values[0], series.values[:-1]))
    growth = np.maximum(h.known / np.maximum(np.append(h.known[0], h.known[:-1]), 1), 1)
    slack = SHARE.warp(1 - (1 - before) ** growth) - SHARE.warp(before)
    series.noise = series.noise[0], series.noise[1] + slack
    yield series


def _first_seen(new: bool, h: Histogram) -> Iterator[Series]:
    """The share of the distinct values that no earlier period had, or that one had."""
    if h.marked.any():
        distinct = h.counts @ (1 / np.maximum(h.buckets, 1))
        yield share(h.marked if new else np.round(distinct) - h.marked, distinct)


def _decimals(h: Histogram) -> Iterator[Series]:
    if h.facet.step:
        yield share(h.marked, h.known, step=h.facet.step)


def _commonest(h: Histogram) -> Iterator[Series]:
    copies = ((h.counts > 0) * h.buckets).max(axis=1)
    yield share(copies, h.known, copies=copies)


@dataclass(frozen=True)
class Metric:
    name: str
    facets: tuple[str, ...]
    measure: Callable[[Histogram], Iterable[Series]] | None
    floor: float
    """The least change that matters, on its scale. For a share, 0.1 is from none to 1%, or from
    50% to 60%; for a quantile, it is in standard deviations of the values."""
    rows: str = ""
    """The rows that raise it, where `$x` is the facet's expression."""
    falls: float = 0
    """As `scales`, for a fall; 0 if that is no fault."""
    mix: bool = False
    """Whether it moves whenever the kinds of rows do, and so often with another's fault."""
    may_last: bool = True
    """Whether a change that stays becomes the usual."""
    scales: float = 3.0
    """How many times its usual error is too great a rise."""


_VALUES = ("category", "level")
_COPIES = "$x IN (SELECT $x FROM $rows AS t GROUP BY $x HAVING COUNT(*) >= $copies)"
_EARLIER = "(SELECT $x FROM $earlier AS t WHERE $x IS NOT NULL)"
_quantiles = partial(Metric, facets=SIZES, falls=3, mix=True)

# Of a column's alerts, the first in this order is the one that is told.
METRICS = [
    Metric("rule", ("rule",), _broken, 0, "$x = 1", may_last=False),
    Metric("repeated_rows", ("row",), _repeated, 0.08, may_last=False, scales=2.5),
    Metric("repeated_keys", ("key",), _repeated, 0.08, _COPIES, may_last=False),
    Metric(
        "reused_keys",
        ("key",),
        partial(_first_seen, False),
        0.15,
        f"$x IN {_EARLIER}",
        may_last=False,
    ),
    Metric("rows", (), None, 0.2, falls=1.5, scales=2),
    Metric("silence", (), None, 0.15, mix=True),
    Metric(
        "nulls",
        ("presence", "number", "date", "key", "unit", *_VALUES),
        _nulls,
        0.1,
        "$x IS NULL",
        scales=2.5,
    ),
    Metric("spike", ("number", "lag"), _spike, 0.2, "$x BETWEEN $least AND $most"),
    Metric("commonest", ("unit",), _commonest, 0.15, _COPIES),
    Metric("new_values", _VALUES, _new, 0.1, "$x IN ($values)"),
    Metric("rare_value", _VALUES, _rare, 0.2, "$x = $rare"),
    Metric("shape", ("shape",), _traits, 0.15, falls=3),
    _quantiles("median", measure=partial(_quantile, 0.5), floor=0.25),
    Metric("out_of_range", (*SIZES, "date"), _far, 0.03, "$x < $below OR $x > $above"),
    Metric("decimals", ("number",), _decimals, 0.15, OFF_STEP),
    Metric("learned_rule", ("learned_rule",), _broken, 0.2, "$x = 1"),
    Metric("new_ids", ("unit",), partial(_first_seen, True), 0.2, f"NOT $x IN {_EARLIER}"),
    Metric("share", _VALUES, _shares, 0.15, "$x = $of", falls=3, mix=True),
    Metric("magnitude", ("number",), _magnitude, 0.25, falls=3, mix=True),
    _quantiles("p95", measure=partial(_quantile, 0.95), floor=0.4),
    _quantiles("p05", measure=partial(_quantile, 0.05), floor=0.4),
    Metric("flagged", (), None, 0.04, mix=True),
]
NAMED = {metric.name: metric for metric in METRICS}
LEVELS = ("median", "magnitude", "p95", "p05")
"""These are in their column's units."""


@dataclass
class Track:
    """A metric of one facet."""

    metric: Metric
    facet: Facet
    series: Series

    @property
    def detail(self) -> str | None:
        """What tells it from the same metric's other tracks of its column."""
        about = self.series.facts.get("of", self.facet.declared or self.facet.learned or None)
        if about is None and self.facet.kind in ("length", "lag"):
            return self.facet.kind
        return f"{about:.15g}" if isinstance(about, float) else about


def measure(histograms: Iterable[Histogram]) -> list[Track]:
    with np.errstate(invalid="ignore", over="ignore"):
        return [
            Track(metric, histogram.facet, series)
            for histogram in histograms
            for metric in METRICS
            if metric.measure and histogram.facet.kind in metric.facets
            for series in metric.measure(histogram)
        ]
