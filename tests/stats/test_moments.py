import numpy as np
import pytest

from sqlaudit.stats.moments import between


@pytest.mark.parametrize(("weights", "variance"), [([1, 1, 0], 1), ([0, 0, 0], 0)])
def test_rows_with_no_weight_add_no_variance(weights, variance):
    assert between(np.array([[1.0], [3.0], [9.0]]), np.array([weights]).T) == variance
