"""Findings as plain text, 80 columns wide."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import Any

from sqlaudit.report.blocks import Block, Code, Heading, Item, Level, Paragraph, Section, Table

WIDTH = 80

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FIGURE = r"[-+<]?[\d.,]+(e[-+]?\d+)?[%x]?\*?"
_NUMBER = re.compile(rf"{_FIGURE}( (to|and) {_FIGURE})?|n/a|NULL|-?")
_CODE_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|[^ ])+""")
_LONGEST_WORD = 26
_LONGEST_TEXT = 1_000
_LONGEST_LINE_OF_SQL = 10_000


def escaped(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal obeys none."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shortened(text: str, length: int = _LONGEST_TEXT) -> str:
    """A sentence that quotes a vast value keeps its start and its end."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 :]}"


def is_numeric(cells: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells)


def render(sections: list[Section]) -> str:
    """Of several sections: every answer, worst first, then the evidence for what is wrong."""
    if len(sections) == 1:
        return _joined([wrap(sections[0].answer), *_evidence(sections[0])])
    ranked = sorted(sections, key=lambda section: -section.level)
    margin = max(len(section.level.name) for section in ranked) + 2
    answers = [wrap(x.answer, x.level.name.title().ljust(margin), " " * margin) for x in ranked]
    parts = ["\n".join(answers)]
    for section in ranked:
        if section.level > Level.NOTE and (evidence := _evidence(section)):
            parts += [f"{wrap(section.title)}\n{'=' * min(WIDTH, len(section.title))}", *evidence]
    if any(section.level <= Level.NOTE and section.blocks for section in ranked):
        parts.append("For the details of every part, add --html FILE (to_html in Python).")
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _evidence(section: Section) -> list[str]:
    return [*filter(None, (_block(block) for block in section.blocks if not block.page_only))]


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{wrap(text)}\n{'-' * min(WIDTH, len(text))}"
        case Paragraph(text):
            return wrap(text)
        case Item(title, lines, aside=aside):
            title += f" ({aside})" if aside else ""
            return "\n".join([wrap(title, "", "   "), *(wrap(x, "   ", "   ") for x in lines)])
        case Code(text):
            return "\n".join(_code(line) for line in text.split("\n"))
        case Table(columns, rows):
            return _table([[escaped(shortened(cell)) for cell in row] for row in [columns, *rows]])
    return ""


def wrap(text: str, first: str = "", rest: str = "") -> str:
    text = escaped(shortened(text))
    wrapper = textwrap.TextWrapper(WIDTH, first, rest, break_on_hyphens=False)
    lines = wrapper.wrap(text)
    while any(_width(line) > WIDTH for line in lines):  # some characters take two columns
        wrapper.width -= 4
        lines = wrapper.wrap(text)
    return "\n".join(lines)


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def _code(line: str) -> str:
    """Broken only between words outside quotes, so that it still runs when pasted."""
    line = escaped(shortened(line, _LONGEST_LINE_OF_SQL))
    end = " \\" if line.startswith("sqlaudit ") else ""
    indent = " " * (4 + len(line) - len(line.lstrip()))
    first, *rest = _CODE_WORD.findall(line) or [""]
    lines = [indent + first]
    for word in rest:
        if _width(f"{lines[-1]} {word}{end}") > WIDTH:
            lines.append(f"{indent}  {word}")
        else:
            lines[-1] += f" {word}"
    return f"{end}\n".join(lines).rstrip()


def _records(rows: list[list[str]]) -> str:
    """For a table with more columns than fit: a row at a time."""
    names, *body = rows
    return "\n\n".join(
        "\n".join(
            wrap(f"{name}: {cell}", "", "    ") for name, cell in zip(names, row, strict=True)
        )
        for row in body
    )


def _fit(columns: list[tuple[str, ...]]) -> list[int] | None:
    """Widths that fit, taken from the widest columns first, and never by breaking a number."""
    widths = [max(1, *map(_width, column)) for column in columns]
    least = [
        min(_LONGEST_WORD, max(map(_width, " ".join(column).split()), default=1))
        for column in columns
    ]
    room = WIDTH - 2 * (len(columns) - 1)
    if sum(least) > room:
        return None
    widths = [min(width, room) for width in widths]
    while sum(widths) > room:
        slack = [width - floor for width, floor in zip(widths, least, strict=True)]
        widths[slack.index(max(slack))] -= 1
    return widths


def _table(rows: list[list[str]]) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    columns = list(zip(*rows, strict=True))
    widths = _fit(columns)
    if widths is None:
        return _records(rows) or wrap(", ".join(rows[0]))
    for (title, *cells), width in zip(columns, widths, strict=True):
        side: Any = "right" if is_numeric(cells) else "left"
        grid.add_column(Text(title), justify=side, overflow="fold", width=width)
    for row in rows[1:]:
        grid.add_row(*map(Text, row))
    console = Console(width=WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def render_rows(columns: list[str], rows: list[list]) -> str:
    """Any query's result, as a table."""
    cells = [["NULL" if value is None else str(value) for value in row] for row in rows]
    return _block(Table(columns, cells))
