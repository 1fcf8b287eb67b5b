import numpy as np

from sqlaudit.stats.ranks import count_below


def test_ties_are_not_below():
    values = np.array([2, np.inf, 0, 1, 2.5, 2])
    assert count_below(np.array([1.0, 2, 2, 3]), values).tolist() == [1, 4, 0, 0, 3, 1]
