"""A fitted model as JSON text. Only the parts listed here are built, so it cannot run code."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from sqlaudit.audits.flags.encoding import Column
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.audits.flags.judges.categories import CategoryJudge, NoveltyJudge
from sqlaudit.audits.flags.judges.factors import Factor
from sqlaudit.audits.flags.judges.lookups import LookupJudge
from sqlaudit.audits.flags.judges.numbers import NumberJudge
from sqlaudit.audits.flags.judges.quantiles import QuantileJudge
from sqlaudit.audits.flags.judges.residuals import Tail
from sqlaudit.audits.flags.judges.summands import Term
from sqlaudit.audits.flags.novelty import Clusters
from sqlaudit.audits.flags.recurring import Recurring
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.errors import AuditError

FORMAT = 2

# Each tag's builder and keys. Users' files hold these words, so they never change: where Python's
# name for a key is another, it follows a colon.
_PARTS: dict[str, tuple[Callable[..., Any], str]] = {
    "Model": (Fitted, "scorer rules gate summary"),
    "Scorer": (
        Scorer,
        "columns edges boundaries judges threshold held_out growing clusters recurring",
    ),
    "Recurring": (Recurring, "column category values pairs"),
    "Clusters": (Clusters, "columns scales centres shares distances mean variances"),
    "Column": (
        Column,
        "name kind levels counts continuous knots centre spread step bend since closed",
    ),
    "CategoryJudge": (CategoryJudge, "column context classes prior factors"),
    "LookupJudge": (LookupJudge, "column context keys values unless score"),
    "NoveltyJudge": (NoveltyJudge, "column context"),
    "NumberJudge": (NumberJudge, "column context warped intercept terms scatter tails"),
    "QuantileJudge": (QuantileJudge, "column context trees margin half_width"),
    "Factor": (Factor, "columns table"),
    "Tail": (Tail, "scale freedom"),
    "Term": (Term, "kind columns weights layer"),
    # Only format 1 has these.
    "Fitted": (
        lambda scorer, profiles, summary: Fitted(scorer, [], {"profiles": profiles}, summary),
        "scorer profiles summary",
    ),
    "Profile": (dict, "null_share median spread mode mode_share"),
}
_TAGS = {build: tag for tag, (build, _) in _PARTS.items()}


def to_text(model: Fitted) -> str:
    return json.dumps({"format": FORMAT, "model": _encode(model)}, separators=(",", ":"))


def from_text(text: str) -> Fitted:
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise AuditError("A newer sqlaudit saved this model. Upgrade, or fit it again.")
        return _decode(stored["model"])
    except (ValueError, KeyError, TypeError):
        raise AuditError("The saved model is damaged. Fit it again.") from None


def _attributes(tag: str) -> dict[str, str]:
    return {key.split(":")[0]: key.split(":")[-1] for key in _PARTS[tag][1].split()}


def _encode(value: Any) -> Any:
    """Every object has one key, its tag, so users' column names are never taken for tags."""
    if isinstance(value, dict):
        return {"dict": {key: _encode(item) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if tag := _TAGS.get(type(value)):
        return {tag: {key: _encode(getattr(value, name)) for key, name in _attributes(tag).items()}}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "array":
        return np.array(content)
    if tag == "dict":
        return {key: _decode(item) for key, item in content.items()}
    names = _attributes(tag)  # an earlier format lacks the keys that have defaults
    return _PARTS[tag][0](**{names[key]: _decode(item) for key, item in content.items()})
