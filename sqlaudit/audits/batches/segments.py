"""The segment in which an incident lies."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.audits.batches.alerts import Alert
from sqlaudit.audits.batches.facets import REPEATS, Facet
from sqlaudit.audits.batches.metrics import LEVELS, NAMED
from sqlaudit.audits.batches.sampling import SAMPLED_ROWS, among, local_source, thinned
from sqlaudit.audits.batches.schedule import Schedule
from sqlaudit.counting.columns import ColumnOptions, choose_columns
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.search.drivers import find_drivers
from sqlaudit.sources.source import Source

_EXPLAINED = 3  # incidents of a period
_ATTRIBUTES = 15
_COMPARED_PERIODS = 4
_LEAST_ROWS = 10
_ELSE = "CASE WHEN $now = 1 THEN $x ELSE $usual END"


def against_earlier(
    source: Source,
    alerts: Sequence[Alert],
    facets: Sequence[Facet],
    schedule: Schedule,
    numbers: np.ndarray,
) -> None:
    """Gives segments to the last period's alerts, by comparing it with a few like it. One scan."""
    step = schedule.seasons[0] if schedule.every in ("hour", "day") else 1
    chosen = numbers[::-1][::step][: _COMPARED_PERIODS + 1][::-1]
    sizes = schedule.rows(chosen)
    if not (sizes[-1] and sizes[:-1].any()):
        return
    now = schedule.periods.within(source, numbers[-1])
    rows = thinned(
        among(source, schedule, chosen), facets[0].columns, sizes.sum(), 2 * SAMPLED_ROWS
    )
    marked = _marked(
        rows, alerts, facets, lambda alert: alert.condition(source, source.filter(now)), now
    )
    for i, alert in enumerate(alerts[:_EXPLAINED]):
        if alert.metric == "rows":
            each = 1 / np.count_nonzero(sizes[:-1])
            share = sql.fill(_ELSE, now=sql.column("$now"), x=1, usual=each)
            _locate(source, marked, alert, share, None)
        elif f"${i}" in marked.column_names:
            share = sql.fill("$x + 1e-3", x=sql.column(f"${i}"))  # a ratio needs something before
            _locate(source, marked, alert, share, sql.literal(1))


def within_batch(
    sample: Source,
    alerts: Sequence[Alert],
    facets: Sequence[Facet],
    flagged: Callable[[], np.ndarray] | None,
    usually_flagged: float,
) -> None:
    """With no earlier rows at hand, they are taken to be these, each at fault as often as usual."""
    rows = _marked(
        sample, alerts, facets, lambda alert: alert.condition(sample, sample), exp.true()
    )
    if not len(rows):
        return
    earlier = rows.set_column(0, "$now", pa.repeat(0, len(rows)).cast(rows[0].type))
    both = pa.concat_tables([earlier, rows])

    def locate(alert: Alert, marks: np.ndarray, usual: float | None) -> None:
        if not alert.segment:
            marked = both.append_column("$x", pa.array(np.tile(marks, 2).astype(int)))
            parts = {"now": sql.column("$now"), "x": sql.column("$x")}
            # Added to 1, the change is a difference. A ratio of the few marks elsewhere is noise.
            share = sql.fill(f"1 + {_ELSE}", **parts, usual=usual or 0.0)
            _locate(sample, marked, alert, share, sql.literal(1))

    for i, alert in enumerate(alerts[:_EXPLAINED]):
        marks = rows[f"${i}"].to_numpy() if f"${i}" in rows.column_names else None
        if marks is not None and alert.rose and not NAMED[alert.metric].mix:
            locate(alert, marks, alert.expected)
        # Some segments always lie high or low. The model knows them, so its flags tell which moved.
        if flagged and marks is not None and alert.metric in LEVELS:
            locate(alert, marks * flagged(), usually_flagged / 2)
        elif flagged and any(each.metric == "flagged" for each in (alert, *alert.also)):
            locate(alert, flagged(), usually_flagged)


def _marked(
    rows: Source,
    alerts: Sequence[Alert],
    facets: Sequence[Facet],
    condition: Callable[[Alert], Expr | None],
    now: Expr,
) -> pa.Table:
    """The rows' categories, with `$now` and each alert's number as marks."""
    kinds = ("category", "level")
    names = [facet.columns[0] for kind in kinds for facet in facets if facet.kind == kind]
    marks = {
        f"${i}": condition(alert)
        for i, alert in enumerate(alerts[:_EXPLAINED])
        if alert.facet and alert.facet.kind not in REPEATS
    }
    columns = {
        name: sql.indicator(x) for name, x in {"$now": now, **marks}.items() if x is not None
    }
    if not (names and alerts):
        return pa.table({})
    columns |= {name: sql.column(name) for name in names[:_ATTRIBUTES]}
    aliased = (sql.named(x, f"c{i}") for i, x in enumerate(columns.values()))
    return rows.engine.fetch(rows.select(*aliased)).rename_columns(list(columns))


def _locate(
    source: Source, marked: pa.Table, alert: Alert, numerator: Expr, denominator: Expr | None
) -> None:
    own = {each.column for each in (alert, *alert.also) if each.metric in ("nulls", alert.metric)}
    names = [name for name in marked.column_names if name[0] != "$" and name not in own]
    if not (names and len(marked)):
        return
    local = local_source(source, marked)
    attributes = choose_columns(local, ColumnOptions(names)).attributes(most_values=250)
    later = sql.fill("$now = 1", now=sql.column("$now"))
    for driver in find_drivers(local, attributes, later, numerator, denominator)[:1]:
        rows = np.bincount(marked[0].to_numpy().astype(int), minlength=2)
        side = int(alert.metric != "rows")  # rows that are gone have their size from before
        if (
            driver.size[side] >= _LEAST_ROWS
            and driver.share > 1 / 2 > driver.size[side] / rows[side]
        ):
            spelt = Items(attributes, source.engine).spell(driver.pattern[None])
            alert.segment = {name: spelt[name][0].as_py() for name in ("description", "condition")}
            alert.segment |= {"size": driver.size[side] / rows[side], "share": driver.share}
