"""The range that a metric's own history allows it. Matrices are tracks by periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlaudit.audits.batches.metrics import Track
from sqlaudit.audits.batches.schedule import LEAST_HISTORY

_MEMORY = 56  # periods whose errors make the band
_USUAL = 0.9  # the quantile of those errors that is their scale
_OFTEN = 0.05  # of the periods: a pause that begins as often is the table's habit
_DRIFT = 0.15  # what a mix may move by unforeseen, in as long again as its history
_WANDERS = 1.7  # at which half of a deviation lasts into the next period
_NOISE_AT_USUAL = 0.47  # the part of the sampling margin that such an error takes up


@dataclass
class Bands:
    """On each track's scale; NaN where a period is not judged."""

    values: np.ndarray
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    lasting: np.ndarray
    """Outside the band, but only as the period before was."""
    drifting: np.ndarray
    """The tracks that move with time, or keep bringing new values."""

    @cached_property
    def alerts(self) -> np.ndarray:
        return ((self.values < self.low) | (self.values > self.high)) & ~self.lasting


class _Tracks:
    def __init__(self, tracks: Sequence[Track]) -> None:
        series = [track.series for track in tracks]
        self.values = np.array([s.scale.warp(s.values) for s in series])
        self.down, self.up = (np.array([s.noise[side] for s in series]) for side in (0, 1))
        self.floor = np.array([t.metric.floor * t.series.unit for t in tracks])
        self.falls, self.mix, self.may_last, self.scales = (
            np.array([getattr(track.metric, name) for track in tracks])
            for name in ("falls", "mix", "may_last", "scales")
        )
        names = np.array([track.metric.name for track in tracks])
        self.is_volume, self.is_nulls, self.is_mean, self.is_new = (
            names == name for name in ("rows", "nulls", "magnitude", "new_values")
        )
        self.noise = np.fmin(self.down, self.up)
        self.noise[np.isinf(self.noise)] = 0

    def reach(
        self, errors: np.ndarray, at: int, floor: np.ndarray, wander: np.ndarray | float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far below and above its forecast a period may lie. The `errors` of the periods just
        before hold their own sampling noise, for which this period's is put."""
        count = np.maximum(np.isfinite(errors).sum(axis=1), 1)
        noise = self.noise[:, at - errors.shape[1] : at]
        beyond_noise = _quantile(errors**2 - (_NOISE_AT_USUAL * noise) ** 2, _USUAL)
        spread = (1 + 3 / count) * wander * np.sqrt(np.fmax(beyond_noise, 0))
        # Where the same shops or cities come each period, a mean moves less than a sample's would.
        spared = np.fmax(-beyond_noise, 0) / (_NOISE_AT_USUAL * (1 + 3 / count)) ** 2
        spared *= self.is_mean & (count >= LEAST_HISTORY)
        down, up = (
            np.sqrt((scales * spread) ** 2 + np.maximum(side[:, at] ** 2 - spared, 0) + floor**2)
            for scales, side in ((self.falls, self.down), (self.scales, self.up))
        )
        return np.where(self.falls, down, np.inf), up

    def bands(self) -> Bands:
        expected, low, high = np.full((3, *self.values.shape), np.nan)
        lasting, drifting = np.zeros(self.values.shape, bool), np.zeros(len(self.values), bool)
        return Bands(self.values, expected, low, high, lasting, drifting)


def backtest(
    tracks: Sequence[Track], seasons: Sequence[int], year: Sequence[int], start: int
) -> Bands:
    """Judges each period from `start` on by those before it. `year` lists how many periods
    back the same holiday may lie."""
    of = _Tracks(tracks)
    bands, forecaster = of.bands(), _Forecaster(of.values, seasons)
    accepted, past_errors = np.full_like(of.values, np.nan), np.full_like(of.values, np.nan)
    left = shifted = np.full(len(tracks), np.nan)  # the error of the last period, if it was out
    paused = np.zeros(of.values.shape, int)  # for how many periods rows were due, and none came
    for at, values in enumerate(of.values.T):
        expected, errors = forecaster.forecast(at)
        error = past_errors[:, at] = values - expected
        down, up = of.reach(errors, at, of.floor)
        if year and at > max(year):  # a holiday may swing as it did then, and a little more
            then = 1.5 * past_errors[:, at - np.array(year)]
            down, up = np.fmax(down, -np.fmin.reduce(then, 1)), np.fmax(up, np.fmax.reduce(then, 1))
        seen = np.where(of.is_volume[:, None], np.nan, accepted[:, max(at - _MEMORY, 0) : at + 1])
        low = np.fmin(expected - down, np.fmin.reduce(seen, axis=1))
        high = np.fmax(expected + up, np.fmax.reduce(seen, axis=1))
        judged = (at >= start) & (np.isfinite(errors).sum(axis=1) >= LEAST_HISTORY - 1)
        out = judged & ((values < low) | (values > high))
        stays = out & (error / left > 0) & (error / left < 2)
        returns = out & (np.abs(error + shifted) < np.fmin(down, up))
        empty = out & of.is_volume & (values == 0)
        lasting = (stays | returns) & of.may_last & ~empty
        if empty.any():
            paused[empty, at] = paused[empty, at - 1] + 1
            recent = paused[:, max(at - 2 * _MEMORY, 0) : at]
            as_long = (recent == paused[:, at, None]).sum(axis=1)
            low[empty & (as_long >= max(3, _OFTEN * recent.shape[1]))] = 0
        shift = np.where(lasting, error, 0)
        forecaster.learn(at, np.where(empty, np.nan, values), out & ~lasting, shift)
        left = np.where(out & ~lasting & ~empty, error, np.nan)
        shifted = np.where(lasting, np.where(returns, np.nan, error), shifted)
        accepted[:, at] = np.where(judged & ~out, values, np.nan)
        bands.lasting[:, at] = lasting
        for matrix, edge in ((bands.expected, expected), (bands.low, low), (bands.high, high)):
            matrix[judged, at] = edge[judged]
    _part_swapped(of, bands)
    return bands


def _part_swapped(of: _Tracks, bands: Bands) -> None:
    """Two sizes that have kept their order may swing together, but not each to the other's place.
    Where they do, their bands end halfway at the latest."""
    least = np.hypot(of.floor[:, None], of.noise)
    moved = of.is_mean[:, None] & (np.abs(of.values - bands.expected) > least)
    for at in np.flatnonzero(moved.sum(axis=0) > 1).tolist():
        some = np.flatnonzero(moved[:, at])
        due, past = bands.expected[:, at], of.values[:, max(at - _MEMORY // 2, 0) : at]
        gaps = due[some, None] - due[some]
        near = 3 * np.abs(of.values[some, at, None] - due[some]) < np.abs(gaps)
        for i, j in some[np.argwhere(near & near.T & (gaps > 0))]:
            if not (past[i] <= past[j]).any():
                bands.low[i, at] = max(bands.low[i, at], (due[i] + due[j]) / 2)
                bands.high[j, at] = min(bands.high[j, at], (due[i] + due[j]) / 2)


class _Forecaster:
    """The last value, the recent level, the lasting one and each season, weighted by how little
    each has erred. It forgets an alert's value, and moves its whole past by a change that lasts."""

    def __init__(self, values: np.ndarray, seasons: Sequence[int]) -> None:
        self._seasons = [season for season in seasons if season < values.shape[1]]
        self._past = np.full_like(values, np.nan)
        self._errors = np.full((3 + len(self._seasons), *values.shape), np.nan)
        self._offsets = np.full((len(self._seasons), *values.shape), np.nan)

    def forecast(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        """The forecast, and the errors that its weights would have made lately."""
        past = self._past[:, :at]
        level = _quantile(past[:, -5:], 0.5)
        self._patterns = [
            _quantile(past[:, at % season :: season][:, -4:], 0.5) for season in self._seasons
        ]
        seasonal = [
            np.where(np.isnan(pattern), level, pattern)
            + np.nan_to_num(_quantile(offsets[:, max(at - 7, 0) : at], 0.5))
            for pattern, offsets in zip(self._patterns, self._offsets, strict=True)
        ]
        last = past[:, -1] if at else level
        self._forecasts = np.array([_quantile(past[:, -28:], 0.5), level, last, *seasonal])
        errors = self._errors[:, :, max(at - _MEMORY, 0) : at]
        loss = np.nansum(np.abs(errors), axis=2) + 1e-12
        weights = (loss.min(axis=0) / loss) ** 4
        weights /= weights.sum(axis=0)
        self._expected = level + (weights * (self._forecasts - level)).sum(axis=0)
        return self._expected, np.einsum("ft,ftp->tp", weights, errors)

    def learn(self, at: int, values: np.ndarray, alerts: np.ndarray, shift: np.ndarray) -> None:
        self._errors[:, :, at] = np.where(shift, np.nan, values - self._forecasts)
        self._past[shift != 0, :at] += shift[shift != 0, None]
        self._past[:, at] = np.where(alerts | np.isnan(values), self._expected, values)
        for offsets, pattern in zip(self._offsets, self._patterns, strict=True):
            offsets[:, at] = self._past[:, at] - pattern - shift


def extrapolate(tracks: Sequence[Track], in_season: np.ndarray, ahead: float) -> Bands:
    """Judges the last period by all the others, which lie `ahead` times their span behind it.

    `in_season` marks those at the same place in their season, such as the same weekday.
    """
    of = _Tracks(tracks)
    bands, past = of.bands(), of.values[:, :-1]
    expected = _quantile(past, 0.5)
    errors = past - expected[:, None]
    if in_season.sum() >= 3:  # a volume is judged among its like, and with their errors
        expected = np.where(of.is_volume, _quantile(past[:, in_season], 0.5), expected)
        errors[of.is_volume] = np.where(in_season, past - expected[:, None], np.nan)[of.is_volume]
    noise, periods = _quantile(of.noise[:, :-1], 0.5), np.isfinite(past).sum(axis=1)
    # A metric whose neighbouring periods are alike is on its way somewhere.
    steps, spread = (np.nansum(x**2, axis=1) for x in (np.diff(errors, axis=1), errors))
    wander = np.where(of.mix, np.clip(2 * spread / (steps + 1e-12) - 1, 1, 9), 1) ** 0.5
    # A short history says little of how periods vary, and has sampling errors of its own.
    floor = of.floor * (1 + 1 / np.maximum(periods, 1)) + noise / np.maximum(periods, 1) / 2
    down, up = of.reach(errors, past.shape[1], floor, wander)
    drift = _DRIFT * min(ahead, 9) ** 0.5
    # NULLs drift with the kinds of rows too, but only as far as the column is used to them.
    drift = np.where(of.is_nulls, np.fmin(drift, expected), drift * (of.mix | of.is_volume))
    down, up = down + drift, up + drift
    seen = np.where(of.is_volume[:, None], np.nan, past)
    bands.expected[:, -1] = expected
    bands.low[:, -1] = np.fmin(expected - down, _quantile(seen, 0.05))
    bands.high[:, -1] = np.fmax(expected + up, _quantile(seen, 0.95))
    now, margin = of.values[:, -1], np.fmin(of.down, of.up)[:, -1]
    beyond = (now < _quantile(past, 0.1) - margin) | (now > _quantile(past, 0.9) + margin)
    moves = of.mix & (beyond | (wander > _WANDERS)) | of.is_new & (expected > of.floor)
    bands.drifting = (periods >= LEAST_HISTORY) & moves
    return bands


def _quantile(matrix: np.ndarray, share: float) -> np.ndarray:
    """Of each row, without its NaNs. NumPy's own takes a hundred times as long."""
    if not matrix.shape[1]:
        return np.full(len(matrix), np.nan)
    ordered, rows = np.sort(matrix, axis=1), np.arange(len(matrix))
    place = share * np.maximum((ordered == ordered).sum(axis=1) - 1, 0)
    low, high = ordered[rows, place.astype(int)], ordered[rows, np.ceil(place).astype(int)]
    return low + (high - low) * (place % 1)
