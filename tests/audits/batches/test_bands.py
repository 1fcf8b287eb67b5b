"""Bands on made-up series, which need no SQL."""

import numpy as np

from sqlaudit.audits.batches import metrics
from sqlaudit.audits.batches.bands import backtest, extrapolate
from sqlaudit.audits.batches.facets import Facet
from sqlaudit.audits.batches.histograms import Histogram


def tracks(metric, series):
    return [metrics.Track(metrics.NAMED[metric], Facet("row", ()), one) for one in series]


def test_a_noisy_volume_seldom_alerts_and_its_half_mostly_does():
    rows = np.random.default_rng(0).lognormal(6, 0.18, (200, 60))
    rows[:, -1] /= 2
    alerts = backtest(tracks("rows", map(metrics.volume, rows)), (7,), (), 15).alerts
    assert alerts[:, 15:-1].mean() < 0.01 and alerts[:, -1].mean() >= 0.7


def test_nulls_may_drift_only_with_time_and_where_they_are_usual():
    def fails(usual, now, ahead):
        nulls = metrics.share(np.array([usual] * 24 + [now]), np.full(25, 1000))
        return extrapolate(tracks("nulls", [nulls]), np.zeros(24, bool), ahead).alerts[0, -1]

    assert not fails(200, 450, ahead=3)
    assert fails(200, 450, ahead=0) and fails(200, 700, ahead=3) and fails(0, 50, ahead=3)


def failing(tracks):
    return np.flatnonzero(backtest(tracks, (), (), 8).alerts.any(axis=0)).tolist()


def measured(metric, facet, counts, values):
    rows, labels = counts.sum(axis=1), [*map(str, range(counts.shape[1]))]
    buckets = np.arange(1.0, len(labels) + 1)
    found = Histogram(facet, buckets, labels, counts, values, values, 0 * rows, 0 * rows, rows)
    return [track for track in metrics.measure([found]) if track.metric.name == metric]


def sizes(metric, levels, bend=1.0):
    """Each period has 100 rows at each of 21 values around its level."""
    values = levels[:, None] * np.linspace(0.8, 1.2, 21)
    facet = Facet("number", ("x",), centre=6, width=1, bend=bend)
    return measured(metric, facet, np.full(values.shape, 100.0), values)


def test_a_pause_passes_only_if_such_pauses_are_frequent():
    def last_fails(pauses, *last):
        rows = np.array([*[0 if at in pauses else 500 for at in range(70)], *last], float)
        return len(rows) - 1 in failing(tracks("rows", [metrics.volume(rows)]))

    often = (12, 21, 33, 40, 52, 63)
    assert not last_fails(often, 0)
    assert last_fails(often[:2], 0) and last_fails(often, 0, 0)
    assert last_fails(often, 250) and last_fails(often, 0, 250)


def test_a_value_may_leave_where_others_of_its_size_do():
    def last_fails(turnover, leaving):
        counts = np.full((21, 31), 40.0)
        counts[:, 0] = 200
        counts[:, 10:] *= np.eye(21) * turnover  # in each period one comes, and one goes
        counts[-1, leaving] = 0
        found = measured("share", Facet("category", ("team",)), counts, counts)
        return 20 in failing([track for track in found if track.detail == str(leaving)])

    assert not last_fails(turnover=True, leaving=1)
    assert last_fails(turnover=False, leaving=1) and last_fails(turnover=True, leaving=0)


def test_growth_is_judged_by_ratios_from_its_beginning():
    levels = np.cumprod(np.resize([1.0, 1, 1, 1, 3, 0.7], 60))
    assert not failing(sizes("median", levels, bend=levels[-1]))
    levels[-1] *= 100
    assert failing(sizes("median", levels, bend=levels[-1])) == [59]


def test_sizes_may_swing_together_but_not_trade_places():
    shares = np.random.default_rng(0).lognormal(5, 0.5, 40)
    shares[-6:] = 150
    likes = 3 * shares

    def fails(last_shares, last_likes):
        shares[-1], likes[-1] = last_shares, last_likes
        return failing(sizes("magnitude", shares) + sizes("magnitude", likes))

    assert not fails(450, 1350) and not fails(50, 150)
    assert fails(450, 150) == [39]
