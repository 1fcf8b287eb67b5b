"""pandas, Polars and Arrow tables become Arrow."""

from typing import Any

import pyarrow as pa

from sqlaudit.errors import AuditError


def is_frame(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__")


def to_arrow(frame: Any) -> pa.Table:
    try:
        return pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise AuditError(f"Cannot read the frame: {error}") from None
