"""The alerts and the metrics as tables that a dashboard can read."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches.alerts import Alert
from sqlaudit.audits.batches.bands import Bands
from sqlaudit.audits.batches.metrics import Track

_FIGURES = ("value", "expected", "low", "high")
_ALERTS = [
    *((name, pa.string()) for name in ("column_name", "metric", "detail")),
    *((name, pa.float64()) for name in _FIGURES),
    *((name, pa.string()) for name in ("other_columns", "segment", "query")),
]


def alerts_table(periods: pa.Array, found: Mapping[int, Sequence[Alert]]) -> pa.Table:
    """The latest period's come first."""
    records = [
        {
            "period": periods[at].as_py(),
            "column_name": alert.column,
            "metric": alert.metric,
            "detail": alert.detail,
            **{name: _finite(getattr(alert, name)) for name in _FIGURES},
            "other_columns": ", ".join(other.column for other in alert.also if other.column)
            or None,
            "segment": alert.segment and alert.segment["description"],
            "query": alert.query,
        }
        for at in sorted(found, reverse=True)
        for alert in found[at]
    ]
    return pa.Table.from_pylist(records, pa.schema([("period", periods.type), *_ALERTS]))


def _finite(figure: float | None) -> float | None:
    return None if figure is None or not np.isfinite(figure) else float(figure)


def metrics_table(periods: pa.Array, tracks: Sequence[Track], bands: Bands) -> pa.Table:
    values = np.array([track.series.values[: len(periods)] for track in tracks], float)
    track_of, at = np.nonzero(np.isfinite(values))
    figures = {"value": values}
    for name in _FIGURES[1:]:
        edges = getattr(bands, name)
        figures[name] = np.array(
            [t.series.scale.unwarp(x) for t, x in zip(tracks, edges, strict=True)]
        )
    labels = {
        "column_name": [track.facet.column for track in tracks],
        "metric": [track.metric.name for track in tracks],
        "detail": [track.detail for track in tracks],
    }
    kept = {name: matrix[track_of, at] for name, matrix in figures.items()}
    return pa.table(
        {
            "period": periods.take(at),
            **{name: pa.array(of, pa.string()).take(track_of) for name, of in labels.items()},
            **{name: pa.array(x, mask=~np.isfinite(x)) for name, x in kept.items()},
            "alerted": bands.alerts[track_of, at],
        }
    )
