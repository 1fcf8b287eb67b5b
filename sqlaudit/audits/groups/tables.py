"""Groups as the rows of a result table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.counting.items import Items
from sqlaudit.search.finder import Found
from sqlaudit.search.quantities import amount, divided
from sqlaudit.stats.ties import ranked

# Shown beside each lead. Of two ratios with one name, a model has the quantities of one at most.
_CONTEXT = [
    ("base_rate", "positive", "rows"),
    ("base_rate", "actual", "rows"),
    ("predicted_rate", "selected", "rows"),
    ("predicted_rate", "predicted", "rows"),
    ("false_positive_rate", "fp", "negative"),
    ("false_negative_rate", "fn", "positive"),
]


def context(outcome: Outcome, sums: np.ndarray) -> dict[str, np.ndarray]:
    """NaN where the model has no such rate."""
    amounts = {name: amount(quantity, sums) for name, quantity in outcome.quantities.items()}
    return {name: np.full(len(sums), np.nan) for name, *_ in _CONTEXT} | {
        name: divided(amounts[top], amounts[per]) for name, top, per in _CONTEXT if top in amounts
    }


def listing(
    outcome: Outcome, items: Items, found: Found, total: np.ndarray, p_values: np.ndarray
) -> pa.Table:
    check, sums = found.check, found.sums
    spelled = items.spell(found.patterns, also=outcome.known)
    low, high = check.interval(sums)
    numbers = {
        "value": check.value(sums),
        "overall": np.full(len(sums), check.value(total)),
        "low": low,
        "high": high,
        "p_value": p_values,
        "excess": check.excess(sums, total),
    }
    return pa.table(
        {
            **spelled,
            "size": outcome.source.as_sizes(sums[:, 0]),
            "measure": pa.repeat(check.measure, len(sums)),
            "rate": pa.repeat(check.name, len(sums)),
            **_nullable(numbers),
        }
    )


def with_evidence(
    table: pa.Table, outcome: Outcome, sums: np.ndarray, total: np.ndarray
) -> pa.Table:
    """A list of leads with what their owner would ask next."""
    numbers = context(outcome, sums)
    wrong = outcome.quantities.get("wrong", 0 * outcome.quantities["rows"])
    numbers["error_share"] = divided(amount(wrong, sums), amount(wrong, total))
    for name, values in _nullable(numbers).items():
        table = table.append_column(name, values)
    queries = [_wrong_rows(outcome, condition) for condition in table["condition"].to_pylist()]
    return table.append_column("query", pa.array(queries, pa.string()))


def _wrong_rows(outcome: Outcome, condition: str) -> str:
    source = outcome.source
    query = f"SELECT * FROM {source.from_sql} WHERE {condition}"
    if outcome.wrong is None:
        return query
    if outcome.kind in ("regression", "loss"):
        return f"{query} ORDER BY {source.engine.render(outcome.wrong)} DESC"
    return f"{query} AND {source.engine.render(outcome.wrong)}"


def by_importance(tables: Sequence[pa.Table]) -> pa.Table:
    """Calibration first, since there the model could do better; then by excess errors."""
    table = pa.concat_tables(tables)
    order = ranked(table["excess"].to_numpy())
    later = table["measure"].to_numpy() != "calibration"
    return table.take(order[np.argsort(later[order], kind="stable")])


def _nullable(numbers: dict[str, np.ndarray]) -> dict[str, pa.Array]:
    return {name: pa.array(values, mask=np.isnan(values)) for name, values in numbers.items()}
