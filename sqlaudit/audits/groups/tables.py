"""Groups as the rows of a result table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.counting.items import Items
from sqlaudit.search.checks import amount, divided
from sqlaudit.search.finder import Found
from sqlaudit.stats.ties import ranked

# Shown beside each lead: a name, and the quantities that give it for each kind of model.
_CONTEXT = {
    "base_rate": [("positive", "rows"), ("mean actual", "rows")],
    "predicted_rate": [("selected", "rows"), ("mean predicted", "rows")],
    "false_positive_rate": [("fp", "negative")],
    "false_negative_rate": [("fn", "positive")],
}


def context(outcome: Outcome, sums: np.ndarray) -> dict[str, np.ndarray]:
    """NaN where the model has no such rate."""
    forms, rates = outcome.forms, {}
    for name, ways in _CONTEXT.items():
        rates[name] = np.full(len(sums), np.nan)
        for top, bottom in ways:
            if top in forms:
                rates[name] = divided(amount(forms[top], sums), amount(forms[bottom], sums))
    return rates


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
    wrong = outcome.forms.get("wrong", 0 * outcome.forms["rows"])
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
    later = np.repeat(
        [t.num_rows and t["measure"][0].as_py() != "calibration" for t in tables],
        [len(t) for t in tables],
    )
    return table.take(order[np.argsort(later[order], kind="stable")])


def _nullable(numbers: dict[str, np.ndarray]) -> dict[str, pa.Array]:
    return {name: pa.array(values, mask=np.isnan(values)) for name, values in numbers.items()}
