"""Bands on made-up series, which need no SQL."""

import numpy as np

from sqlaudit.audits.batches import metrics
from sqlaudit.audits.batches.bands import backtest, extrapolate
from sqlaudit.audits.batches.facets import Facet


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
