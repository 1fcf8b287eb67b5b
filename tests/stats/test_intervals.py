import numpy as np
import pytest
from scipy import stats

from sqlaudit.stats.intervals import critical


@pytest.mark.parametrize(
    ("groups", "freedom"), [(10, 5), (2, 7), (3, 1), (4, 2.5), (50, 30), (1000, 3), (10, np.inf)]
)
def test_tukeys_factor_is_scipys(groups, freedom):
    expected = stats.studentized_range.ppf(0.95, groups, freedom) / np.sqrt(2)
    assert critical(groups, freedom) == pytest.approx(expected, rel=2e-3)
