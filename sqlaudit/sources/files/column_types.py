"""Each column of text gets the type that all its values fit, or stays text."""

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.files.read_options import ReadOptions
from sqlaudit.sources.files.shapes import (
    GAPS,
    MISSING,
    NEGATIVE,
    NUMBER,
    NUMBERS,
    UNITS,
    Survey,
    survey_columns,
)

_ISO = {"iso zone": "timestamptz", "iso time": "timestamp", "iso date": "date"}
_DAYS = {True: "%d/%m/%Y", False: "%m/%d/%Y"}
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y"]
_STRAYS = 0.1  # the share of words up to which audits read a column as numbers


class _Unsettled(Exception):
    """Why a column that looks like numbers or dates stays text."""


class ColumnTypes:
    def __init__(
        self, local: DuckDB, rows: Expr, options: ReadOptions, decimal: str | None
    ) -> None:
        self.local, self.rows, self.options = local, rows, options
        self.notes: list[str] = []
        self.surveys = survey_columns(local, rows)
        numeric = [survey for survey in self.surveys.values() if survey.shapes <= NUMBERS]
        marks = {mark for survey in numeric for mark in survey.marks}
        european = marks == {","} and any("1.234,5" in survey.shapes for survey in numeric)
        self._usual = None if european else decimal
        self.decimal = options.decimal or self._usual or (marks.pop() if len(marks) == 1 else None)
        """The decimal mark for a column that does not settle its own."""

    def is_dated(self, column: str) -> bool:
        shapes = self.surveys[column].shapes
        return bool(shapes) and shapes <= {*_ISO, "date", "time"}

    def typed(self, column: str, name: str) -> Expr:
        """The expression for a column, which notes call `name`."""
        survey, value = self.surveys[column], sql.column(column)
        if survey.untidy:
            value = sql.fill("nfc_normalize(TRIM($x))", x=value)
        declared = self.options.type_of(name)
        if "total" in survey.shapes:
            self.notes.append(
                f"{name} holds {survey.examples['total']!r}. If such rows are sums of others, "
                "leave them out with a SELECT."
            )
        if declared in ("number", "boolean", "date"):
            value = sql.fill(_UNLESS_MISSING, x=value, missing=MISSING)
        try:
            typed = None if declared == "text" else self._convert(value, survey)
        except _Unsettled as reason:
            self.notes += [f"{name} is kept as text: {reason}."] * (not declared)
            typed = None
        if typed is None:
            return self._text(value, survey)
        if example := self._read_two_ways(survey):
            mark = self._mark(survey) or "."
            self.notes.append(f"{name} holds {example!r}, read with {mark!r} as its decimal mark.")
        if not declared and (example := self._rewritten(value, survey)):
            self.notes.append(
                f"{name} holds {example!r}, read as a number. If it is a code, "
                f"give --types {name}=text."
            )
        if survey.units == {"%"}:
            self.notes.append(f"{name} is read in percent: 12% is 12.")
        return typed

    def _mark(self, survey: Survey) -> str | None:
        return next(iter(survey.marks), self.decimal)

    def _read_two_ways(self, survey: Survey) -> str | None:
        """A number whose reading neither the option, its column nor the file's format settles."""
        if self.options.decimal or (survey.marks and self._usual in (None, *survey.marks)):
            return None
        doubtful = {".": ["1,5"], ",": ["1.234"], None: ["1.234", "1,234"]}[self._usual]
        return next((survey.examples[shape] for shape in doubtful if shape in survey.shapes), None)

    def _rewritten(self, value: Expr, survey: Survey) -> str | None:
        """A value that is another thing as a number: 12E3, 3.10 beside 3.1, or a rounded id."""
        if "12E3" in survey.shapes:
            return survey.examples["12E3"]
        if "long" in survey.shapes and self._has_fractions(value, survey):
            return survey.examples["long"]
        twin = sql.fill(_TWIN, x=value, rows=self.rows)
        return self.local.fetch_row(twin)[0] if survey.padded else None

    def _convert(self, value: Expr, survey: Survey) -> Expr | None:
        shapes = survey.shapes
        if not shapes - {"not finite"}:
            return None
        if shapes <= NUMBERS:
            return self._number(value, survey)
        if shapes == {"boolean"}:
            return _try_cast(value, "boolean")
        if shapes <= _ISO.keys():
            dates = _try_cast(value, next(_ISO[shape] for shape in _ISO if shape in shapes))
            if not self._loses_nothing(dates, survey):
                raise _Unsettled("some of its dates do not exist")
            return dates
        if shapes <= {"date", "time"}:
            return self._date(value, survey)
        if shapes == {"short date"}:
            raise _Unsettled("its dates have no century")
        words = survey.count(shapes - NUMBERS)
        if shapes - NUMBERS <= {"text", "total"} and words <= _STRAYS * survey.count(shapes):
            known = sql.fill(_UNLESS_MISSING, x=value, missing=MISSING)
            plain = self._plain(value, survey)
            signed = sql.fill(_SIGNED, x=known, negative=NEGATIVE)
            bare = sql.fill("translate($x, $units, '')", x=signed, units=UNITS)
            return sql.fill(_AMONG_WORDS, x=known, bare=bare, number=NUMBER, plain=plain)
        if "text" in shapes and 2 * survey.count(NUMBERS) > survey.count(shapes):
            stray = survey.examples["text"][:40]
            raise _Unsettled(f"most of its values are numbers, but not {stray!r}")
        return None

    def _text(self, value: Expr, survey: Survey) -> Expr:
        # Some programs quote every field, so "" is empty text only beside true NULLs.
        if survey.examples.get("missing") == "" and not self._ask("BOOL_OR($x IS NULL)", x=value):
            return sql.fill("NULLIF($x, '')", x=value)
        return value

    def _plain(self, value: Expr, survey: Survey) -> Expr:
        """Numbers without units and thousands marks, and with a decimal point."""
        if len(survey.units) > 1:
            units = " and ".join(unit or "none" for unit in sorted(survey.units))
            raise _Unsettled(f"its numbers have different units ({units})")
        if len(survey.marks) > 1:
            raise _Unsettled("some of its numbers have a decimal point, and some a decimal comma")
        mark = self._mark(survey)
        if not mark and "1,234" in survey.shapes:
            raise _Unsettled(
                "no row says whether its commas mark decimals or thousands (--decimal)"
            )
        # The decimal mark comes first and becomes a point; the rest is dropped.
        marks = (",." if mark == "," else ".,") + UNITS + GAPS
        if survey.negative:
            value = sql.fill(_SIGNED, x=value, negative=NEGATIVE)
        return sql.fill("translate($x, $marks, '.')", x=value, marks=marks)

    def _number(self, value: Expr, survey: Survey) -> Expr | None:
        shapes, plain = survey.shapes, self._plain(value, survey)
        if "long" in shapes:
            plain = self._plain(sql.fill(_WITHOUT_ZEROS, x=value), survey)
        elif shapes == {"whole"} and survey.units == {""} and not survey.negative:
            plain = value
        elif self._mark(survey) != ",":  # cleaning is slow, and most such values need none
            plain = sql.fill(_CLEAN_IF_NEEDED, x=value, plain=plain)
        if self._has_fractions(value, survey):
            return _try_cast(plain, "double")
        casts = [_try_cast(plain, kind) for kind in ("bigint", "ubigint")]
        return next(
            (x for x in casts if shapes == {"whole"} or self._loses_nothing(x, survey)), None
        )

    def _has_fractions(self, value: Expr, survey: Survey) -> bool:
        """Beside long ids, 7.0 is a whole number that a program wrote as a float."""
        if "long" in survey.shapes and "not finite" not in survey.shapes:
            number = _try_cast(self._plain(value, survey), "double")
            return bool(self._ask("BOOL_OR($x <> FLOOR($x) AND isfinite($x))", x=number))
        either = "1,234" if self._mark(survey) == "," else "1.234"
        return bool(survey.shapes & {"1,5", "1.5", "1.234,5", "12E3", "not finite", either})

    def _date(self, value: Expr, survey: Survey) -> Expr:
        timed = "time" in survey.shapes
        readings = []
        for day_first, day in _DAYS.items():
            forms = [day + clock for clock in (_CLOCKS if timed else [""])] + _NAMED_MONTHS
            dates = sql.fill(_PARSE_DATE, x=value, forms=[sql.literal(form) for form in forms])
            if self._loses_nothing(dates, survey):
                readings.append(dates if timed else sql.cast(dates, "date"))
                if day_first == self.options.day_first:
                    return readings[-1]
        if not readings:
            raise _Unsettled("no one order of day and month fits all its dates")
        if self._ask("BOOL_OR($a <> $b)", a=readings[0], b=readings[-1]):
            raise _Unsettled(
                "no row says whether its dates have the day or the month first "
                "(--day-first or --month-first)"
            )
        return readings[0]

    def _loses_nothing(self, typed: Expr, survey: Survey) -> bool:
        return self._ask("COUNT($x)", x=typed) == survey.count(survey.shapes)

    def _ask(self, aggregate: str, **parts: Expr) -> object:
        query = sql.select([sql.fill(aggregate, **parts)], self.rows.copy())
        return self.local.fetch_row(query)[0]


def _try_cast(value: Expr, kind: str) -> Expr:
    return sql.fill(f"TRY_CAST($x AS {kind})", x=value)


_CLEAN_IF_NEEDED = "CASE WHEN TRY_CAST($x AS DOUBLE) IS NULL THEN $plain ELSE $x END"
_SIGNED = r"regexp_replace($x, $negative, '-\1\2\3')"
_WITHOUT_ZEROS = r"regexp_replace($x, '(\d{16})[.,]0+', '\1')"
_UNLESS_MISSING = "CASE WHEN NOT regexp_full_match($x, $missing) THEN $x END"
_AMONG_WORDS = "CASE WHEN regexp_full_match(TRIM($bare), $number) THEN $plain ELSE $x END"
_TWIN = """
SELECT MIN($x) FROM $rows AS t
WHERE $x LIKE '%.%0' AND RTRIM($x, '0') IN (SELECT $x FROM $rows AS t)
"""
_PARSE_DATE = "try_strptime(translate($x, '.-', '//'), [$forms])"
