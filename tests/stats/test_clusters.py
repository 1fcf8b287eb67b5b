import numpy as np
import pytest
from scipy import stats

from sqlaudit.stats.clusters import mean_gap, ratio_gap, total_gap
from sqlaudit.stats.trends import single_step, slope_of


def test_units_of_one_row_give_welchs_interval():
    rng = np.random.default_rng(0)
    y, first = rng.normal(size=30) * np.linspace(1, 3, 30), np.arange(30) < 12
    counts = np.column_stack([first, ~first]).astype(float)
    gap = ratio_gap(y[:, None] * counts, counts)
    expected = stats.ttest_ind(y[first], y[~first], equal_var=False).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx(tuple(expected))


def test_units_on_both_sides_give_the_paired_interval():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(20, 2)) + 100 * rng.normal(size=(20, 1))
    expected = tuple(stats.ttest_rel(*y.T).confidence_interval())
    gap = ratio_gap(y, np.ones_like(y))
    assert (gap.low, gap.high) == pytest.approx(expected)
    gap = total_gap(y.sum(axis=0) - 1e4, y - y.mean(axis=0), np.ones_like(y, bool))
    assert (gap.low / 20, gap.high / 20) == pytest.approx(expected)


def test_the_error_is_that_of_leaving_out_each_unit():
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 9, 19), 300)[:, None] * np.eye(2)[np.arange(20) % 2]
    sums = sizes * rng.normal(size=(20, 1))
    without = (sums.sum(axis=0) - sums) / (sizes.sum(axis=0) - sizes)
    moves = without - sums.sum(axis=0) / sizes.sum(axis=0)
    assert ratio_gap(sums, sizes).error == pytest.approx(np.sqrt(0.9 * (moves**2).sum()))


def test_days_are_paired_by_their_season():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(2, 7)) + 50 * rng.normal(size=7)
    shares = np.repeat(np.eye(2), 7, axis=0) / 7
    pulls = shares * (y - y.mean(axis=1, keepdims=True)).reshape(-1, 1)
    gap = mean_gap((y[0] - y[1]).mean(), pulls, shares, np.arange(14) % 7)
    assert (gap.low, gap.high) == pytest.approx(tuple(stats.ttest_rel(*y).confidence_interval()))


def test_a_slope_is_that_of_least_squares_and_a_step_is_told_from_it():
    noise = np.random.default_rng(0).normal(size=12)
    line, expected = slope_of(noise + 1.7e9), stats.linregress(range(12), noise)
    assert (line.value, line.error) == pytest.approx((expected.slope, expected.stderr), rel=1e-4)
    assert single_step(noise + 10 * (np.arange(12) >= 8)) == 8
    assert single_step(noise + np.arange(12)) is None
