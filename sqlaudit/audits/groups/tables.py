"""Groups as the rows of a result table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.scan import Scan
from sqlaudit.audits.groups.scores import auc
from sqlaudit.search.breakdown import Parts
from sqlaudit.search.design_effects import Effects
from sqlaudit.search.expectations import Worse
from sqlaudit.search.finder import Found
from sqlaudit.search.leads import Lead, patterns_of
from sqlaudit.search.quantities import amount, divided

# Shown beside each lead. Of the ratios with one name, a model has the quantities of one at most.
_CONTEXT = [
    ("base_rate", "positive", "rows"),
    ("base_rate", "actual", "rows"),
    ("base_rate", "confirmed", "rows"),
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


def aucs(outcome: Outcome, parts: Parts) -> np.ndarray:
    """Each pattern's AUC and its standard error."""
    if "promised" not in outcome.quantities:
        return np.full((len(parts.matches), 2), np.nan)
    classes = [amount(outcome.quantities[name], parts.sums) for name in ("positive", "negative")]
    found = [auc(*(parts.by_key(x * inside) for x in classes)) for inside in parts.matches]
    return np.reshape(found, (-1, 2))


def listing(
    scan: Scan, found: Found, effects: Effects, p_values: np.ndarray | None = None
) -> pa.Table:
    """`p_values` replace those of the search, for groups that were not picked by it."""
    check, sums, search = found.check, found.sums, scan.search
    total = scan.total if p_values is not None else search.total
    if p_values is None:
        p_values = np.minimum(effects.p_value(check, sums, total) * search.tests(found.patterns), 1)
    value, ends = check.value(sums), np.array(check.interval(sums))
    low, high = np.where(effects.factor > 1, value + (ends - value) * np.sqrt(effects.factor), ends)
    if scan.outcome.is_share(check):
        low, high = np.clip([low, high], 0, 1)
    numbers = {
        "value": value,
        "overall": np.full(len(sums), check.value(total)),
        "low": low,
        "high": high,
        "p_value": p_values,
        "excess": check.excess(sums, total),
    }
    return pa.table(
        {
            **scan.items.spell(found.patterns, also=scan.outcome.known),
            "size": scan.outcome.source.as_sizes(amount(search.size, sums)),
            "measure": pa.repeat(check.measure, len(sums)),
            "rate": pa.repeat(check.name, len(sums)),
            **nullable(numbers),
        }
    )


def of_leads(scan: Scan, some: Sequence[Lead]) -> pa.Table:
    """Leads with what their owner would ask next."""
    outcome, search = scan.outcome, scan.search
    none = listing(scan, scan.found[0].take([]), Effects.none(0))
    table = pa.concat_tables([none, *(listing(scan, x.found, x.effects) for x in some)])
    parts = scan.parts(patterns_of(some))
    sums, wrong = parts.matches @ parts.sums, outcome.quantities.get("wrong", 0 * search.size)
    numbers = context(outcome, sums) | {
        "error_share": divided(amount(wrong, sums), amount(wrong, scan.total)),
        "auc": aucs(outcome, parts)[:, 0],
        "before": np.array(
            [
                x.check.before(x.found.sums[0]) if isinstance(x.check, Worse) else np.nan
                for x in some
            ]
        ),
    }
    confused = _confusions(outcome, parts)
    texts = {
        "measures": [",".join(_reasons(scan, lead)) for lead in some],
        "confused_actual": [pair[0] for pair in confused],
        "confused_predicted": [pair[1] for pair in confused],
        "query": [_query(outcome, row) for row in table.select(["condition", "rate"]).to_pylist()],
    }
    columns = nullable(numbers) | {name: pa.array(x, pa.string()) for name, x in texts.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def _reasons(scan: Scan, lead: Lead) -> list[str]:
    """The check that found a lead, and the others that it fails."""
    given = lead.found.patterns, lead.found.sums, scan.search.total, lead.effects
    failed = [check for check in scan.checks if scan.search.qualifies(check, *given)[0]]
    return list(dict.fromkeys(check.reason or check.name for check in [lead.check, *failed]))


def _confusions(outcome: Outcome, parts: Parts) -> list[tuple[str | None, str | None]]:
    """Each pattern's commonest wrong pair of an actual and a predicted class."""
    if not outcome.pairs or not len(parts.labels):
        return [(None, None)] * len(parts.matches)
    sizes = [parts.by_key(parts.sums[:, 0] * inside) for inside in parts.matches]
    pairs = [outcome.pairs[int(label)] for label in parts.labels.to_pylist()]
    return [pairs[size.argmax()] if size.any() else (None, None) for size in sizes]


def _query(outcome: Outcome, lead: dict) -> str:
    """For a lead's wrong rows. Where its scores are at fault, no one row is wrong."""
    source = outcome.source
    query = f"SELECT * FROM {source.from_sql} WHERE {lead['condition']}"
    if outcome.wrong is None or (
        lead["rate"] == "calibration" and "promised" in outcome.quantities
    ):
        return query
    wrong = source.engine.render(source.as_written(outcome.wrong))
    is_amount = outcome.kind in ("regression", "loss")
    return f"{query} ORDER BY {wrong} DESC" if is_amount else f"{query} AND {wrong}"


def nullable(numbers: dict[str, np.ndarray]) -> dict[str, pa.Array]:
    return {name: pa.array(x, pa.float64(), mask=np.isnan(x)) for name, x in numbers.items()}
