"""Findings as one self-contained HTML page, or as a notebook's cell."""

import base64
import hashlib
from dataclasses import replace
from functools import cache
from importlib import metadata, resources
from itertools import count
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from sqlaudit.report import words
from sqlaudit.report.blocks import SMALL_GROUP, Block, Heading, Paragraph, Section
from sqlaudit.report.sections import sections
from sqlaudit.report.text import clipped, escaped, is_numeric, shortened
from sqlaudit.results.findings import Findings

BUDGET = 1_800_000
"""Bytes for all blocks, so that a page stays under 2 MB."""

_LONGEST_SQL = 100_000
_NO_PASS = Markup('<meta name="sqlaudit" content="no pass">')
_CUT = Paragraph("The rest is left out to keep this page small; the result's tables have it all.")


def of(findings: Findings, row_values: bool = True, whole_page: bool = True) -> str:
    summary = findings.summary
    described = sections(findings if row_values else _without_small_groups(findings))
    return render(described, summary.get("table"), row_values, whole_page, summary.get("passed"))


def may_have_passed(html: str) -> bool:
    return bool(html) and _NO_PASS not in html


def render(
    sections: list[Section],
    subject: str | None,
    row_values: bool = True,
    whole_page: bool = True,
    passed: bool | None = None,
) -> str:
    if not row_values:
        sections = [replace(part, answer=part.shared_answer or part.answer) for part in sections]
    ranked = sorted(sections, key=lambda section: -section.level)
    serial = count()
    parts = [
        (section, _draw(_shown(section, row_values), BUDGET // len(ranked), serial))
        for section in ranked
    ]
    script = _asset("copy.js")
    template = _templates().get_template("page.html" if whole_page else "report.html")
    return template.render(
        subject=subject or ranked[0].title,
        parts=parts,
        row_values=row_values,
        no_pass="" if passed else _NO_PASS,
        version=metadata.version("sqlaudit-engine"),
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _without_small_groups(findings: Findings) -> Findings:
    tables = dict(findings.tables)
    for name, rows in tables.items():
        if isinstance(rows, pa.Table) and {"description", "size"} <= set(rows.column_names):
            tables[name] = rows.filter(pc.field("size") >= SMALL_GROUP)
    return Findings(findings.kind, findings.summary | {"withheld": True}, tables)


def _shown(section: Section, row_values: bool) -> list[Block]:
    """The blocks that may be shown, without the headings that then head nothing."""
    kept = [x for x in section.blocks if not x.terminal_only and (row_values or not x.row_level)]
    return [
        block
        for block, after in zip(kept, [*kept[1:], Heading("")], strict=False)
        if not (isinstance(block, Heading) and isinstance(after, Heading))
    ]


def _draw(blocks: list[Block], budget: int, serial: count) -> list[Markup]:
    macros: Any = _templates().get_template("blocks.html").module
    drawn: list[Markup] = []
    for block in blocks:
        if macro := getattr(macros, type(block).__name__, None):
            html = macro(block)
        else:
            from sqlaudit.report.page.charts import draw

            html = macros.Chart(block, draw(block, next(serial)))
        budget -= len(html.encode())
        if budget < 0:
            return [*drawn, macros.Paragraph(_CUT)]
        drawn.append(html)
    return drawn


def _visible(value: Any) -> Any:
    """Everything that a template prints passes here before it is escaped."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return escaped(shortened(value))


def _code(text: str) -> Markup:
    """Whole and with its line breaks, since it is there to be copied."""
    return Markup("\n").join(map(escaped, shortened(text, _LONGEST_SQL).split("\n")))


def _asset(name: str) -> Markup:
    return Markup(resources.files(__name__).joinpath(name).read_text("utf-8"))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: str(_asset(name))),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        code=_code, number=words.number, percent=words.percent, clipped=clipped
    )
    environment.tests["numeric"] = is_numeric
    return environment
