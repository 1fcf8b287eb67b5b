"""A label as a JSON document, which answers for a table without it."""

import datetime
import json
import math
import os
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from sqlaudit.counting.attributes import Value
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results.outputs import label_file
from sqlaudit.sources.names import one_or_several

FORMAT = "sqlaudit label"
VERSION = 1


def entry(value: Value, count: float) -> dict[str, Any]:
    """One value of an attribute as the document holds it."""
    ends = {"low": value.low, "high": value.high}
    details = {end: Value(edge).shown for end, edge in ends.items() if edge is not None}
    if value.pooled:
        details["pooled"] = value.pooled
    return {"value": value.shown, "count": count, **details}


class Label:
    """The count of each value, and of each combination over a few attributes."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.rows: float = document["rows"]
        self.attributes: list[str] = document["attributes"]
        self._columns: dict[str, dict] = document["columns"]
        table = np.array(document["patterns"], dtype=float).reshape(-1, len(self.attributes) + 1)
        self._codes, self._counts = table[:, :-1].astype(int), table[:, -1]

    def estimate(self, pattern: Mapping[str, Any]) -> float:
        """About how many rows match. A number or date means its range, and a list sums."""
        inside, outside = self._parts(self._shares(pattern))
        return inside * math.prod(count / self.rows for count in outside)

    def bounds(self, pattern: Mapping[str, Any]) -> tuple[float, float]:
        """The least and the most rows that the stored counts allow."""
        shares = self._shares(pattern)
        inside, outside = self._parts({name: share == 1 for name, share in shares.items()})
        least = max(0, inside - sum(self.rows - count for count in outside))
        inside, outside = self._parts({name: share > 0 for name, share in shares.items()})
        most = min([inside, *outside, *(self._most(n, share) for n, share in shares.items())])
        return least, most

    def write(self, path: str | os.PathLike) -> None:
        """Writes the JSON file, whole or not at all."""
        label_file(path).write(json.dumps(self.document, ensure_ascii=False) + "\n")

    def describe(self, pattern: Mapping[str, Any]) -> str:
        """The stored values and ranges that a pattern stands for."""
        parts = []
        for name, share in self._shares(pattern).items():
            values = [
                self._columns[name]["values"][code]["value"] for code in np.flatnonzero(share)
            ]
            shown = " or ".join("NULL" if value is None else str(value) for value in values)
            parts.append(f"{name}: {shown or 'no such value'}")
        return "; ".join(parts) or "all rows"

    def lists(self, name: str, value: Any) -> bool:
        """Whether an attribute has this very value."""
        column = self._columns[find_name(name, self._columns, "attribute")]
        return any(known["value"] == value for known in column["values"])

    def _sizes(self, name: str) -> np.ndarray:
        return np.array([known["count"] for known in self._columns[name]["values"]], dtype=float)

    def _parts(self, shares: dict[str, np.ndarray]) -> tuple[float, list[float]]:
        """The count for the conditions on the label's attributes, and for each other one."""
        matching = self._counts if self.attributes else np.array([self.rows])
        for position, name in enumerate(self.attributes):
            if name in shares:
                matching = matching * shares[name][self._codes[:, position]]
        others = (name for name in shares if name not in self.attributes)
        return float(matching.sum()), [float(self._sizes(name) @ shares[name]) for name in others]

    def _most(self, name: str, share: np.ndarray) -> float:
        """No pooled value is commoner than the rarest listed one."""
        values, sizes = self._columns[name]["values"], self._sizes(name)
        listed = [v["count"] for v in values if v["value"] is not None and "pooled" not in v]
        caps = [
            round(part * known["pooled"]) * min(listed, default=math.inf) if 0 < part < 1 else size
            for known, part, size in zip(values, share, sizes, strict=True)
        ]
        return float(np.minimum(caps, sizes) @ (share > 0))

    def _shares(self, pattern: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """For each attribute named, how much of each stored value the pattern takes in."""
        shares = {}
        for given, wanted in pattern.items():
            name = find_name(given, self._columns, "attribute")
            values = self._columns[name]["values"]
            share = np.zeros(len(values))
            for value in dict.fromkeys(one_or_several(wanted)):
                if (code := self._code(name, value)) is not None:
                    share[code] = 1
                elif value is not None:
                    for code, known in enumerate(values):
                        if pooled := known.get("pooled"):  # it may be any one of them
                            share[code] = min(share[code] + 1 / (pooled + 1e-9), 1 - 1e-12)
            shares[name] = share
        return shares

    def _code(self, name: str, value: Any) -> int | None:
        kind, values = self._columns[name]["kind"], self._columns[name]["values"]
        shown = [known["value"] for known in values]
        if value is None or (isinstance(value, str) and value in shown):
            return shown.index(value) if value in shown else None
        try:
            point = _comparable(value, kind)
        except (ValueError, TypeError, ArithmeticError):
            raise AuditError(f"{value!r} is not a value that {name!r} can hold ({kind}).") from None
        if point != point:
            return self._code(name, None)
        for code, known in enumerate(values):
            low, high = (
                _comparable(known[end], kind) if end in known else None for end in ("low", "high")
            )
            if low is not None or high is not None:
                if (low is None or low <= point) and (high is None or point < high):
                    return code
            elif known["value"] is not None and _comparable(known["value"], kind) == point:
                return code
        return None


def _comparable(value: Any, kind: str) -> Any:
    if kind == "date":
        moment = datetime.datetime.fromisoformat(str(value))
        return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)
    if kind == "boolean":
        return ["false", "true", "0", "1"].index(str(value).lower()) % 2
    if kind == "text":
        return str(value)
    return Decimal(str(int(value) if isinstance(value, bool) else value))


def load_label(path: str | os.PathLike) -> Label:
    """Open a label file. It needs no database."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != FORMAT:
            raise ValueError
        if document["version"] > VERSION:
            raise AuditError(
                f"{name} is a label of format version {document['version']}, and this sqlaudit "
                f"reads up to {VERSION}. Upgrade sqlaudit."
            )
        return Label(document)
    except OSError as error:
        raise AuditError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise AuditError(f"{name} is not a label. `sqlaudit label --write` makes one.") from None
