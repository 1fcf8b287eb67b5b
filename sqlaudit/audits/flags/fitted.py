"""A fitted model with all that it remembers of its reference, and its form as JSON text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.columns import Column
from sqlaudit.audits.flags.gate import Profile
from sqlaudit.audits.flags.judges.categories import CategoryJudge, NoveltyJudge
from sqlaudit.audits.flags.judges.factors import Factor
from sqlaudit.audits.flags.judges.lookups import LookupJudge
from sqlaudit.audits.flags.judges.numbers import NumberJudge
from sqlaudit.audits.flags.judges.quantiles import QuantileJudge
from sqlaudit.audits.flags.judges.tails import Tail
from sqlaudit.audits.flags.judges.terms import Term
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.errors import AuditError

FORMAT = 1


@dataclass
class Fitted:
    scorer: Scorer
    profiles: dict[str, Profile]
    summary: dict[str, Any]

    def tables(self) -> dict[str, Any]:
        boundaries = self.scorer.boundaries
        listed = [", ".join(boundary) for boundary in boundaries.values()]
        return {
            "edges": edge_table(self.scorer.edges),
            "boundaries": pa.table({"column_name": list(boundaries), "boundary": listed}),
        }

    def to_text(self) -> str:
        return json.dumps({"format": FORMAT, "model": _encode(self)}, separators=(",", ":"))

    @staticmethod
    def from_text(text: str) -> "Fitted":
        """Builds only the classes listed here, so a stored model cannot run code."""
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise AuditError("A newer sqlaudit saved this model. Upgrade, or fit it again.")
            return _decode(stored["model"])
        except (ValueError, KeyError, TypeError):
            raise AuditError("The saved model is damaged. Fit it again.") from None


def edge_table(edges: Sequence[tuple[str, str]]) -> pa.Table:
    ends = [pa.array([edge[end] for edge in edges], pa.string()) for end in (0, 1)]
    return pa.table(ends, names=["cause", "effect"])


_JUDGES = (CategoryJudge, LookupJudge, NoveltyJudge, NumberJudge, QuantileJudge)
_CLASSES = {c.__name__: c for c in (Fitted, Scorer, Column, Profile, Factor, Tail, Term, *_JUDGES)}


def _encode(value: Any) -> Any:
    """Every object has one key, which names its type, so users' column names are never tags."""
    if is_dataclass(value):
        state = {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
        return {type(value).__name__: state}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "array":
        return np.array(content)
    state = {key: _decode(item) for key, item in content.items()}
    return state if tag == "dict" else _CLASSES[tag](**state)
