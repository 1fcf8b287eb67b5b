"""Findings as plain text, 80 columns wide."""

import re
import textwrap

from sqlaudit.report.blocks import Block, Code, Heading, Item, Paragraph, Section, Table

WIDTH = 80

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?[%x]?|n/a|-?")


def literal(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal obeys none."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def render(sections: list[Section]) -> str:
    parts = []
    if len(sections) > 1:
        ranked = sorted(sections, key=lambda section: -section.level)
        parts.append("\n".join(_wrap(section.answer, "* ", "  ") for section in ranked))
    for section in sections:
        if len(sections) > 1:
            parts.append(f"{_wrap(section.title)}\n{'=' * min(WIDTH, len(section.title))}")
        parts.append(_wrap(section.answer))
        parts += [_block(block) for block in section.blocks if not block.page_only]
    return "\n\n".join(filter(None, parts))


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{_wrap(text)}\n{'-' * min(WIDTH, len(text))}"
        case Paragraph(text):
            return _wrap(text)
        case Item(title, lines):
            return "\n".join([_wrap(title, "", "   "), *(_wrap(x, "   ", "   ") for x in lines)])
        case Code(text):
            return "\n".join(f"    {literal(line)}" for line in text.split("\n"))
        case Table(columns, rows):
            return _table([[literal(cell) for cell in row] for row in [columns, *rows]])
    return ""


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        literal(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _table(rows: list[list[str]]) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for title, *cells in zip(*rows, strict=True):
        numeric = all(_NUMBER.fullmatch(cell) for cell in cells)
        grid.add_column(
            Text(title),
            justify="right" if numeric else "left",
            overflow="fold",
            min_width=max(map(len, cells), default=0) if numeric else None,
        )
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
