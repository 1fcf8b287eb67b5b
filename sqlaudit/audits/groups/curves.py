"""Step functions of a prediction, fitted to a sample and written as SQL."""

import numpy as np
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

_SAMPLED = 30_000, 300_000


def sample(source: Source, x: Expr, y: Expr, rows: float = 0) -> list[np.ndarray]:
    """Two numbers and the weight, of about so many rows."""
    values = (sql.cast(value, "double") for value in (x, y, source.weight or sql.literal(1)))
    query = source.select(*map(sql.named, values, "xyw"))
    chosen = Source.of(source.engine, source.local, query, source.name).sized_as(source)
    return [c.to_numpy() for c in chosen.sample("xyw", int(np.clip(rows, *_SAMPLED))).columns]


def quantiles(values: np.ndarray, weights: np.ndarray, parts: int) -> np.ndarray:
    """The distinct values that cut the weight into about equal parts."""
    if not len(values):
        return values
    shares = np.arange(1, parts) / parts
    return np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))


def steps(x: Expr, edges: np.ndarray, values: np.ndarray) -> Expr:
    """The value of the range that x lies in. Each edge starts a range."""
    if (values == values[0]).all():
        return sql.cast(sql.literal(values[0]), "double")
    half = len(values) // 2
    below = exp.LT(this=x.copy(), expression=sql.literal(edges[half - 1]))
    lower = exp.If(this=below, true=steps(x, edges[: half - 1], values[:half]))
    return exp.Case(ifs=[lower], default=steps(x, edges[half:], values[half:]))
