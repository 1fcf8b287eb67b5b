"""What the values of each text column look like, counted in SQL over all rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr

UNITS = "%$€£¥₹"
GAPS = " '\u2019\u00a0\u202f"
"""What may stand between thousands, besides a comma or a point."""

_LEAD = r"[-+]?[1-9]\d{0,2}"
_DAY = r"\d\d?[-/.]\d\d?[-/.]\d{4}"


def _fraction(mark: str, thousands: str) -> str:
    plain = rf"[-+]?((0|[1-9]\d*)({mark}\d*)?|{mark}\d+)([eE][-+]?\d{{1,3}})?"
    return rf"{plain}|{_LEAD}([{thousands}{GAPS}]\d{{3}})+{mark}\d+"


# A value has the first shape that it matches.
_SHAPES = {
    "whole": r"[-+]?(0|[1-9]\d{0,6})|-?[1-9]\d{7,14}",
    "long": r"-?[1-9]\d{15,}([.,]0+)?",  # a DOUBLE may round it
    "code": r"[-+]?\d+|\d+[eE]\d{3,}",  # 01234, +4930123456 or 12E345
    "12E3": r"[1-9]\d*[eE]\d\d?",
    "1.234": rf"{_LEAD}\.\d{{3}}",
    "1.5": _fraction(r"\.", ","),
    "1,234": rf"{_LEAD},\d{{3}}",
    "1.234,5": rf"{_LEAD}(\.\d{{3}})+,\d+",
    "1,5": _fraction(",", "."),
    "1,234,567": rf"{_LEAD}(,\d{{3}})+",
    "1.234.567": rf"{_LEAD}(\.\d{{3}})+",
    "1 234": rf"{_LEAD}([{GAPS}]\d{{3}})+",
    "missing": r"(?i)|n/?a|nan|null|\?|<na>|\\N|#(n/a|div/0!|value!|ref!|num!|name\?|null!)",
    "not finite": r"(?i)[-+]?(inf|infinity)",
    "boolean": r"(?i)true|false",
    "iso date": r"\d{4}[-/]\d\d?[-/]\d\d?",
    "iso time": r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?",
    "iso zone": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[-+]\d\d(:?\d\d)?)",
    "date": rf"{_DAY}|\d\d?[- ]\pL+[- ]\d{{4}}|\pL+ \d\d?, \d{{4}}",
    "time": rf"{_DAY} \d\d?:\d\d(:\d\d)?( [AP]M)?",
    "short date": r"\d\d?/\d\d?/\d\d",
    "total": r"(?i)(grand |sub-?)?totals?:?",
}

NUMBERS = {"whole", "long", "not finite", *(shape for shape in _SHAPES if shape[0] == "1")}
NUMBER = "|".join(_SHAPES[shape] for shape in _SHAPES if shape in NUMBERS - {"not finite"})
MISSING = _SHAPES["missing"]

_PLAIN = r"-?(?:0|[1-9]\d{0,14})(?:\.(?:\d\d?|\d{4,}(?:e-\d+)?))?"
_UNIT = rf"^([-+]?)[{UNITS[1:]}] ?|[{GAPS}]?[{UNITS}]$"

# A typeset minus, or an accountant's: (7.50) and 7.50-, but not the footnote (1) or the grade 2-.
NEGATIVE = r"^(?:\x{2212}(.+)|\((.*\d[.,]\d.*)\)|(.*\d[.,]\d.*)-)$"

# Each distinct value is looked at once, and one stands in for all the plainest numbers.
_SURVEY = f"""
SELECT name, unit,
  CASE {" ".join(f"WHEN regexp_full_match(bare, $s{at}) THEN {at}" for at in range(len(_SHAPES)))}
  END AS shape, CAST(SUM(n) AS BIGINT) AS n, MIN(tidy) AS example, BOOL_OR(tidy <> value) AS untidy,
  BOOL_OR(suffix(tidy, '0') AND NOT suffix(tidy, '.0')) AS padded,
  BOOL_OR(signed <> tidy) AS negative
FROM (
  SELECT *, CASE WHEN marked THEN regexp_replace(signed, $unit, '\\1') ELSE tidy END AS bare,
    CASE WHEN marked THEN regexp_replace(tidy, '[^{UNITS}]', '', 'g') ELSE '' END AS unit
  FROM (
    SELECT *, regexp_matches(tidy, '[{UNITS})\u2212]|-$') AS marked,
      CASE WHEN marked THEN regexp_replace(tidy, $negative, '-\\1\\2\\3') END AS signed
    FROM (
      SELECT name, value, nfc_normalize(TRIM(value)) AS tidy, COUNT(*) AS n FROM (
        SELECT name, CASE WHEN strlen(cell) < 5 OR NOT regexp_full_match(cell, $plain) THEN cell
          WHEN NOT contains(cell, '.') THEN '1' WHEN suffix(cell, '0') AND NOT suffix(cell, '.0')
          THEN '1.50' ELSE '1.5' END AS value
        FROM (SELECT * FROM $rows) UNPIVOT (cell FOR name IN (COLUMNS(*))) AS t
      ) AS t GROUP BY name, value
    ) AS t
  ) AS t
) AS t GROUP BY ALL ORDER BY ALL
"""


@dataclass
class Survey:
    """What one column holds, besides NULL."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    """The least value of each shape."""
    units: set[str] = field(default_factory=set)
    untidy: bool = False
    """Some value has spaces round it, or an accent as a separate character."""
    padded: bool = False
    """Some fraction ends in a zero that it does not need."""
    negative: bool = False
    """Some number is NEGATIVE."""

    @property
    def shapes(self) -> set[str]:
        return self.examples.keys() - {"missing"}

    @property
    def marks(self) -> set[str]:
        """The decimal marks that the values imply."""
        implied = {"1.5": ".", "1,234,567": ".", "1,5": ",", "1.234,5": ",", "1.234.567": ","}
        return {implied[shape] for shape in self.shapes & implied.keys()}

    def count(self, shapes: set[str]) -> int:
        return sum(self.counts[shape] for shape in shapes)


def decimal_mark(texts: Iterable[str]) -> str:
    """A comma, if some of the texts are numbers that need it and none needs a point."""
    shapes = ("whole", "code", "1.234", "1.5", "1,234", "1,5")
    number = re.compile("|".join(f"(?P<s{at}>{_SHAPES[x]})" for at, x in enumerate(shapes)))
    matches = (number.fullmatch(text.strip(UNITS + GAPS)) for text in texts)
    found = {shapes[int(str(match.lastgroup)[1:])] for match in matches if match}
    return "," if "1,5" in found and "1.5" not in found else "."


def survey_columns(local: DuckDB, rows: Expr) -> dict[str, Survey]:
    patterns = {f"s{at}": pattern for at, pattern in enumerate(_SHAPES.values())}
    patterns |= {"unit": _UNIT, "plain": _PLAIN, "negative": NEGATIVE}
    shapes = dict(enumerate(_SHAPES))
    surveys: dict[str, Survey] = defaultdict(Survey)
    for found in local.fetch(sql.fill(_SURVEY, rows=rows, **patterns)).to_pylist():
        survey, shape = surveys[found["name"]], shapes.get(found["shape"], "text")
        if found["unit"] and (shape not in NUMBERS or shape == "not finite"):
            shape = "text"
        survey.counts[shape] += found["n"]
        survey.examples.setdefault(shape, found["example"])
        survey.untidy |= found["untidy"]
        survey.padded |= found["padded"] and shape in ("1.5", "1.234")
        if shape in NUMBERS - {"not finite"}:
            survey.units.add(found["unit"])
            survey.negative |= bool(found["negative"])
    return surveys
