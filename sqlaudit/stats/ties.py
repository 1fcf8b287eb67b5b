"""Float sums change with the order of rows and threads, and that noise must break no tie."""

import numpy as np

TIE = 1e-9  # relative
LAST_DIGITS = 1e-14  # of a value whose constant part was kept out of the sums


def ranked(scores: np.ndarray) -> np.ndarray:
    """Positions from the highest score down. Of those that tie, the earlier one leads."""
    order = np.argsort(-scores)
    falling = scores[order]
    apart = ~np.isclose(falling[1:], falling[:-1], rtol=TIE, atol=0, equal_nan=True)
    places = np.append(0, apart.cumsum())[: len(order)]
    return np.sort(places * len(order) + order) % len(order)
