import numpy as np
import pytest
from scipy import stats

from sqlaudit.stats.extremes import count_extremes, extreme_from


def largest_first(values):
    return np.sort(np.abs(values - np.median(values)))[::-1]


@pytest.mark.parametrize("count", [1, 3, 10])
def test_counts_planted_values(count):
    values = np.random.default_rng(count).normal(size=2000)
    values[:count] = 50 + np.arange(count)
    assert count_extremes(largest_first(values), len(values)) == count


def test_at_most_one_row_in_a_hundred_is_extreme():
    values = np.random.default_rng(0).normal(size=250)
    values[:3] = 50
    assert count_extremes(largest_first(values), 250) == 0
    assert count_extremes(largest_first(values), 300) == 3


def test_the_threshold_is_the_f_quantile():
    d = 1000 / np.arange(1.0, 40)
    mean = np.mean([(j + 2) * np.log(d[j] / d[j + 1]) for j in range(30)])
    assert extreme_from(d, 0.01) == pytest.approx(d[0] * np.exp(stats.f.ppf(0.99, 2, 60) * mean))


def test_a_power_law_passes_the_threshold_at_the_level_asked():
    random = np.random.default_rng(0)
    tails = np.sort(1 / random.random((3000, 60)))[:, ::-1]
    assert 0.035 < np.mean([d[0] >= extreme_from(d[1:], 0.05) for d in tails]) < 0.065


@pytest.mark.parametrize(("top", "count"), [(2, 0), (3, 0), (99, 1)])
def test_the_next_step_of_a_count_is_not_extreme(top, count):
    assert count_extremes(np.array([top] + [1] * 60), 1000) == count


def test_too_few_distances_give_no_verdict():
    assert count_extremes(np.array([1000.0, 1, 1, 0, 0] + [0] * 40), 1000) == 0
    assert count_extremes(np.array([]), 1000) == 0
