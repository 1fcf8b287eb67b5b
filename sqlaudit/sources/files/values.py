"""The type of each column of text, decided in SQL from all its rows."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.files.options import ReadOptions

_MISSING = r"(?i)|n/?a|null|none|\?|<na>|\\N|#(n/a|div/0!|value!|ref!|num!|name\?|null!)"
_GAP = "[ '\u2019\u00a0\u202f]"
_WHOLE = r"[-+]?(0|[1-9]\d{0,6})|-?[1-9]\d{7,17}"  # +4930123456 is a telephone number
_GROUPED = r"[-+]?[1-9]\d{0,2}"


def _fraction(mark: str, thousands: str) -> str:
    plain = rf"[-+]?((0|[1-9]\d*)({mark}\d*)?|{mark}\d+)([eE][-+]?\d{{1,3}})?"
    return rf"{plain}|{_GROUPED}(({thousands}|{_GAP})\d{{3}})+({mark}\d+)?"


# A value has the first shape that it matches. The commonest come first.
_SHAPES = {
    "whole": _WHOLE,
    "long": r"-?[1-9]\d{18,19}",
    "code": r"[-+]?\d+",
    "point or thousands": rf"{_GROUPED}\.\d{{3}}",
    "comma or thousands": rf"{_GROUPED},\d{{3}}",
    "grouped": rf"{_GROUPED}({_GAP}\d{{3}})+",
    "point": _fraction(r"\.", ","),
    "comma": _fraction(",", r"\."),
    "not finite": r"(?i)[-+]?(nan|inf|infinity)",
    "boolean": r"(?i)true|false",
    "iso date": r"\d{4}[-/]\d\d?[-/]\d\d?",
    "iso time": r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?",
    "iso zone": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[-+]\d\d(:?\d\d)?)",
    "date": r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?[- ]\pL+[- ]\d{4}|\pL+ \d\d?, \d{4}",
    "time": r"\d\d?[-/.]\d\d?[-/.]\d{4} \d\d?:\d\d(:\d\d)?( [AP]M)?",
}
_NUMBERS = {*list(_SHAPES)[:9]} - {"code"}
_ISO = {"iso zone": "TIMESTAMPTZ", "iso time": "TIMESTAMP", "iso date": "DATE"}
_UNIT = r"^([-+]?)([$€£¥₹]) ?|[ \x{a0}]?([%$€£])$"

_SURVEY = f"""
SELECT name, unit,
  CASE WHEN regexp_full_match(value, $missing) THEN 'missing'
  {" ".join(f"WHEN regexp_full_match(bare, $s{at}) THEN $n{at}" for at in range(len(_SHAPES)))}
  ELSE 'text' END AS shape, CAST(SUM(n) AS BIGINT) AS n, MIN(value) AS example
FROM (
  SELECT *, CASE WHEN marked THEN regexp_replace(value, $unit, '\\1') ELSE value END AS bare,
    CASE WHEN marked THEN regexp_replace(value, '[^%$€£¥₹]', '', 'g') ELSE '' END AS unit
  FROM (
    SELECT name, value, n, regexp_matches(value, $unit) AS marked FROM (
      SELECT name, TRIM(value) AS value, COUNT(*) AS n
      FROM (SELECT * FROM $rows) UNPIVOT (value FOR name IN (COLUMNS(*))) AS t
      GROUP BY name, t.value
    ) AS t
  ) AS t
) AS t GROUP BY ALL ORDER BY ALL
"""


@dataclass
class Survey:
    """What one column holds."""

    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    examples: dict[str, str] = field(default_factory=dict)
    units: set[str] = field(default_factory=set)

    @property
    def shapes(self) -> set[str]:
        return self.examples.keys() - {"missing"}

    @property
    def mark(self) -> str | None:
        """The decimal mark, if the column's own values settle it."""
        marks = self.shapes & {"point", "comma"}
        if len(marks) != 1 or not self.shapes <= _NUMBERS:
            return None
        return "." if "point" in marks else ","


class Typist:
    """Gives each column of `rows` the type that all its values fit, or leaves it as text."""

    def __init__(self, local: DuckDB, rows: Expr, options: ReadOptions, decimal: str | None):
        self.local, self.rows, self.options = local, rows, options
        self.notes: list[str] = []
        self.surveys = self._survey()
        marks = {survey.mark for survey in self.surveys.values()} - {None}
        self.decimal = marks.pop() if len(marks) == 1 else decimal
        """The decimal mark for a column that does not settle its own."""

    def _survey(self) -> dict[str, Survey]:
        parts = {f"s{at}": pattern for at, pattern in enumerate(_SHAPES.values())}
        parts |= {f"n{at}": shape for at, shape in enumerate(_SHAPES)}
        query = sql.fill(_SURVEY, rows=self.rows, missing=_MISSING, unit=_UNIT, **parts)
        surveys: dict[str, Survey] = defaultdict(Survey)
        for found in self.local.fetch(query).to_pylist():
            survey, shape = surveys[found["name"]], found["shape"]
            survey.counts[shape] += found["n"]
            survey.examples.setdefault(shape, found["example"])
            if shape not in ("missing", "not finite"):
                survey.units.add(found["unit"])
        return surveys

    def is_empty(self, column: str) -> bool:
        return not any(self.surveys[column].examples.values())

    def typed(self, column: str, name: str) -> Expr:
        """The expression for a column, which notes call `name`."""
        survey, raw = self.surveys[column], sql.column(column)
        shapes, typed = survey.shapes, None
        if shapes - {"not finite"} and shapes <= _NUMBERS and len(survey.units) == 1:
            typed = self._number(raw, survey, name)
        elif shapes == {"boolean"} and survey.units == {""}:
            typed = sql.fill("TRY_CAST(TRIM($x) AS BOOLEAN)", x=raw)
        elif shapes and shapes <= _ISO.keys():
            kind = next(kind for shape, kind in _ISO.items() if shape in shapes)
            typed = self._whole_column(survey, sql.fill(f"TRY_CAST(TRIM($x) AS {kind})", x=raw))
        elif shapes and shapes <= {"date", "time"}:
            typed = self._date(raw, survey, name)
        else:
            self._note_strays(survey, name)
        return self._text(raw, survey) if typed is None else typed

    def _text(self, raw: Expr, survey: Survey) -> Expr:
        text = sql.fill("nfc_normalize(TRIM($x))", x=raw)
        if survey.examples.get("missing") != "":
            return text
        # "" is empty text only beside true NULLs: some programs quote every field.
        nulls = sql.fill("SELECT COUNT(*) - COUNT($x) FROM $rows", x=raw, rows=self.rows)
        return text if self.local.fetch_row(nulls)[0] else sql.fill("NULLIF($x, '')", x=text)

    def _number(self, raw: Expr, survey: Survey, name: str) -> Expr | None:
        shapes, [unit] = survey.shapes, survey.units
        mark = self.options.decimal or survey.mark or self.decimal
        if {"point", "comma"} <= shapes or ("comma or thousands" in shapes and not mark):
            example = survey.examples.get("comma") or survey.examples["comma or thousands"]
            self.notes.append(
                f"{name} is kept as text: its decimal mark is unclear ({example!r}; see --decimal)."
            )
            return None
        mark = survey.mark or mark or "."
        own, other = ("point", "comma") if mark == "." else ("comma", "point")
        if unit or mark == "," or shapes - {"whole", "long", "point or thousands", "not finite"}:
            noise = f"[{',' if mark == '.' else '.'}%$€£¥₹]|{_GAP}"
            plain = "REPLACE(regexp_replace($x, $noise, '', 'g'), ',', '.')"
            bare = sql.fill(plain, x=raw, noise=noise)
            # Most values need no cleaning, and cleaning is the slow part.
            raw = bare if mark == "," else sql.fill(_UNLESS_NUMBER, x=raw, bare=bare)
        if unit == "%":
            self.notes.append(f"{name} is read in percent: 12% is 12.")
        if shapes & {own, f"{own} or thousands", "not finite"}:
            return sql.fill("TRY_CAST($x AS DOUBLE)", x=raw)
        if "long" not in shapes:
            return sql.fill("TRY_CAST($x AS BIGINT)", x=raw)
        casts = (sql.fill(f"TRY_CAST($x AS {kind})", x=raw) for kind in ("BIGINT", "UBIGINT"))
        return next(filter(None, (self._whole_column(survey, cast) for cast in casts)), None)

    def _date(self, raw: Expr, survey: Survey, name: str) -> Expr | None:
        example = survey.examples[min(survey.shapes)]
        orders = {True: "%d/%m/%Y", False: "%m/%d/%Y"}
        days = [form for first, form in orders.items() if self.options.day_first in (None, first)]
        times = [""] + [" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"] * (
            "time" in survey.shapes
        )
        readings = []
        for day in days:
            forms = [day.replace("%Y", "%y"), *(day + time for time in times), *_NAMED_MONTHS]
            listed = sql.fill("[$forms]", forms=[sql.literal(form) for form in forms])
            parsed = sql.fill(_PARSE_DATE, x=raw, forms=listed)
            parsed = parsed if "time" in survey.shapes else sql.cast(parsed, "date")
            readings += filter(None, [self._whole_column(survey, parsed)])
        if len(readings) == 2:
            differ = "SELECT BOOL_OR($a <> $b) FROM $rows"
            if self.local.fetch_row(sql.fill(differ, a=readings[0], b=readings[1], rows=self.rows))[
                0
            ]:
                self.notes.append(
                    f"{name} is kept as text: no row says whether {example!r} has the day or the "
                    "month first. Settle it with --day-first or --month-first."
                )
                return None
        return readings[0] if readings else None

    def _whole_column(self, survey: Survey, typed: Expr) -> Expr | None:
        """The expression, unless it loses a value."""
        [kept] = self.local.fetch_row(sql.fill("SELECT COUNT($x) FROM $t", x=typed, t=self.rows))
        return typed if kept == sum(survey.counts[shape] for shape in survey.shapes) else None

    def _note_strays(self, survey: Survey, name: str) -> None:
        numbers = sum(survey.counts[shape] for shape in survey.shapes & _NUMBERS)
        if "text" in survey.shapes and numbers > survey.counts["text"] + survey.counts["code"]:
            self.notes.append(
                f"{name} is kept as text: most of its values are numbers, but not "
                f"{survey.examples['text'][:40]!r}."
            )


_UNLESS_NUMBER = "CASE WHEN TRY_CAST($x AS DOUBLE) IS NULL THEN $bare ELSE $x END"
_PARSE_DATE = "try_strptime(translate(TRIM($x), '.-', '//'), $forms)"
_NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y"]
