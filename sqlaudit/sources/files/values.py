"""Each column of text gets the type that all its values fit, or stays text."""

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.files.options import ReadOptions
from sqlaudit.sources.files.shapes import GAPS, NUMBERS, UNITS, Survey, survey_columns

_ISO = {"iso zone": "timestamptz", "iso time": "timestamp", "iso date": "date"}
_DAYS = {True: "%d/%m/%Y", False: "%m/%d/%Y"}
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y"]


class _Unsettled(Exception):
    """Why a column that looks like numbers or dates stays text."""


class Typist:
    def __init__(
        self, local: DuckDB, rows: Expr, options: ReadOptions, decimal: str | None
    ) -> None:
        self.local, self.rows, self.options = local, rows, options
        self.notes: list[str] = []
        self.surveys = survey_columns(local, rows)
        numeric = [survey for survey in self.surveys.values() if survey.shapes <= NUMBERS]
        marks = {mark for survey in numeric for mark in survey.marks}
        self._usual = decimal
        self.decimal = decimal or (marks.pop() if len(marks) == 1 else None)
        """The decimal mark for a column that does not settle its own."""

    def is_empty(self, column: str) -> bool:
        return not any(self.surveys[column].examples.values())

    def is_dated(self, column: str) -> bool:
        shapes = self.surveys[column].shapes
        return bool(shapes) and shapes <= {*_ISO, "date", "time"}

    def typed(self, column: str, name: str) -> Expr:
        """The expression for a column, which notes call `name`."""
        survey, value = self.surveys[column], sql.column(column)
        if survey.untidy:
            value = sql.fill("nfc_normalize(TRIM($x))", x=value)
        if "total" in survey.shapes:
            self.notes.append(
                f"{name} holds {survey.examples['total']!r}. If such rows are sums of others, "
                "leave them out with a SELECT."
            )
        try:
            typed = self._convert(value, survey)
        except _Unsettled as reason:
            self.notes.append(f"{name} is kept as text: {reason}.")
            typed = None
        if typed is None:
            return self._text(value, survey)
        if example := self._read_two_ways(survey):
            mark = self._mark(survey) or "."
            self.notes.append(f"{name} holds {example!r}, read with {mark!r} as its decimal mark.")
        if survey.units == {"%"}:
            self.notes.append(f"{name} is read in percent: 12% is 12.")
        return typed

    def _mark(self, survey: Survey) -> str | None:
        return next(iter(survey.marks), self.options.decimal or self.decimal)

    def _read_two_ways(self, survey: Survey) -> str | None:
        """A number whose reading neither the option, its column nor the file's format settles."""
        if self.options.decimal or (survey.marks and self._usual in (None, *survey.marks)):
            return None
        doubtful = ["1,5"] if self._usual else ["1.234", "1,234"]
        return next((survey.examples[shape] for shape in doubtful if shape in survey.shapes), None)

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
        if "text" in shapes and 2 * survey.count(NUMBERS) > survey.count(shapes):
            stray = survey.examples["text"][:40]
            raise _Unsettled(f"most of its values are numbers, but not {stray!r}")
        return None

    def _text(self, value: Expr, survey: Survey) -> Expr:
        # Some programs quote every field, so "" is empty text only beside true NULLs.
        if survey.examples.get("missing") == "" and not self._ask("BOOL_OR($x IS NULL)", x=value):
            return sql.fill("NULLIF($x, '')", x=value)
        return value

    def _number(self, value: Expr, survey: Survey) -> Expr | None:
        shapes = survey.shapes
        if len(survey.units) > 1:
            units = " and ".join(unit or "none" for unit in sorted(survey.units))
            raise _Unsettled(f"its numbers have different units ({units})")
        if len(survey.marks) > 1:
            raise _Unsettled("some of its numbers have a decimal point, and some a decimal comma")
        mark = self._mark(survey)
        if not mark and "1,234" in shapes:
            raise _Unsettled(
                "no row says whether its commas mark decimals or thousands (--decimal)"
            )
        # The decimal mark comes first and becomes a point; the rest is dropped.
        marks = (",." if mark == "," else ".,") + UNITS + GAPS
        plain = sql.fill("translate($x, $marks, '.')", x=value, marks=marks)
        if shapes - {"whole", "long"} or survey.units != {""}:
            # Cleaning is slow, and most values with a decimal point need none.
            value = plain if mark == "," else sql.fill(_CLEAN_IF_NEEDED, x=value, plain=plain)
        fractions = {"1,5", "1.5", "not finite", "1,234" if mark == "," else "1.234"}
        if shapes & fractions:
            return _try_cast(value, "double")
        casts = [_try_cast(value, kind) for kind in ("bigint", "ubigint")]
        if shapes == {"whole"}:
            return casts[0]
        return next((cast for cast in casts if self._loses_nothing(cast, survey)), None)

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
_PARSE_DATE = "try_strptime(translate($x, '.-', '//'), [$forms])"
